import { proxyRedactor } from '../lib/proxy.ts';
import { type Location, parseLocation } from './location.ts';
import { FLUSH, PacketReader, packet } from './packets.ts';
import {
  type FetchRequest,
  fetchPack,
  type Greeting,
  readBands,
  readGreeting,
  readLines,
  type SendPackets,
} from './protocol.ts';
import { type GitCredentials, httpTransport, networkReason, processTransport, type Service } from './transport.ts';

export interface RemoteOptions {
  url: string;
  username?: string;
  /** Asked before every exchange, so that a token may be rotated. */
  token?: () => Promise<string | undefined>;
  /** How long the remote may stay silent. */
  silenceMs?: number;
}

export type { FetchRequest };

interface Exchange extends Greeting {
  send: SendPackets;
}

const SILENCE_MS = 30_000;
const DEADLINE_MS = 600_000;
const SLOWEST_UPLOAD_BYTES_PER_MS = 50;
const NO_COMMIT = '0'.repeat(40);

/**
 * Moves packs to and from one repository. isomorphic-git's own fetch cannot leave out huge files, and its push walks
 * both whole trees and cannot say which tip it expects, so the two requests are made here.
 */
export class Remote {
  readonly location: Location;

  /** `closing` ends the exchange that is under way, and refuses later ones. */
  constructor(
    private readonly options: RemoteOptions,
    private readonly closing: AbortSignal,
  ) {
    this.location = parseLocation(options.url);
  }

  /** Finds a ref's tip, and downloads it if `requestFor` asks. */
  download(
    ref: string,
    requestFor: (tip: string) => Promise<FetchRequest | undefined>,
  ): Promise<{ tip?: string; pack?: Buffer }> {
    return this.#exchange('upload-pack', ref, async (exchange) => {
      const { tip, send } = exchange;
      const request = tip && (await requestFor(tip));
      return request ? { tip, pack: await fetchPack(exchange, request, send) } : { tip };
    });
  }

  /** Begins a push and sends nothing. It fails where the credentials may not push at all. */
  rehearsePush(ref: string): Promise<void> {
    return this.#exchange('receive-pack', ref, async () => {});
  }

  /** Moves a ref to `to` only if it is still at `from`. */
  upload(ref: string, from: string | undefined, to: string, pack: Buffer): Promise<void> {
    return this.#exchange('receive-pack', ref, async ({ tip, capabilities, send }) => {
      if (tip !== from) throw new Error('the branch has moved.');
      const banded = capabilities.has('side-band-64k');
      const command = packet(`${from ?? NO_COMMIT} ${to} ${ref}\0 report-status${banded ? ' side-band-64k' : ''}`);
      const answer = send(Buffer.concat([Buffer.from(command + FLUSH), pack]));
      const bands = banded ? await readBands(answer) : undefined;
      const report = await readLines(bands ? new PacketReader([bands.data].values()) : answer);
      if (report.includes(`ok ${ref}`)) return;
      const reasons = report.filter((line) => line !== 'unpack ok').map((line) => line.replace(`ng ${ref} `, ''));
      throw new Error(`the remote refused it (${reasons.join('; ')}). ${bands?.remarks ?? ''}`.trim());
    });
  }

  async #exchange<T>(service: Service, ref: string, talk: (exchange: Exchange) => Promise<T>): Promise<T> {
    const redactor = proxyRedactor();
    try {
      const credentials = await this.#credentials();
      redactor.learn(credentials?.password || credentials?.username);
      this.closing.throwIfAborted();
      return await this.#connect(service, ref, credentials, talk);
    } catch (error) {
      const name = ref.replace(/^refs\/heads\//, '');
      const doing = service === 'upload-pack' ? `fetch ${name} from` : `push ${name} to`;
      const reason = networkReason(error).replace(/\p{Cc}+/gu, ' ');
      throw new Error(redactor.text(`Cannot ${doing} ${this.location.display}: ${reason}`));
    }
  }

  async #connect<T>(
    service: Service,
    ref: string,
    credentials: GitCredentials | undefined,
    talk: (exchange: Exchange) => Promise<T>,
  ): Promise<T> {
    const controller = new AbortController();
    const { signal } = controller;
    const silenceMs = this.options.silenceMs ?? SILENCE_MS;
    const giveUp = (ms: number, why: string) => setTimeout(() => controller.abort(new Error(why)), ms);
    const deadline = giveUp(DEADLINE_MS, `it took more than ${DEADLINE_MS / 60_000} minutes.`);
    let silence: NodeJS.Timeout | undefined;
    const expectData = (extraMs = 0) => {
      clearTimeout(silence);
      silence = giveUp(silenceMs + extraMs, `the remote was silent for ${silenceMs / 1000} seconds.`);
    };
    const transport =
      this.location.kind === 'http'
        ? httpTransport(this.location.url, service, credentials, signal)
        : processTransport(this.location, service, signal);
    const stop = () => controller.abort(this.closing.reason);
    this.closing.addEventListener('abort', stop);
    try {
      expectData();
      const greeting = new PacketReader(transport.greeting(), expectData);
      const send: SendPackets = (body, version) => {
        expectData(body.length / SLOWEST_UPLOAD_BYTES_PER_MS);
        const answer = transport.request(body, version);
        return answer ? new PacketReader(answer, expectData) : greeting;
      };
      return await talk({ ...(await readGreeting(greeting, ref, send)), send });
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      clearTimeout(deadline);
      clearTimeout(silence);
      this.closing.removeEventListener('abort', stop);
      transport.close();
    }
  }

  async #credentials(): Promise<GitCredentials | undefined> {
    if (this.location.kind !== 'http') return undefined;
    const { username, password } = this.location;
    const token = (await this.options.token?.())?.trim();
    if (token) return { username: this.options.username || username || 'x-access-token', password: token };
    return username || password ? { username, password } : undefined;
  }
}
