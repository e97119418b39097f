import { Redactor } from '../lib/redact.ts';
import { type Location, parseLocation } from './location.ts';
import { MAX_BLOB_BYTES, SHA256_UNSUPPORTED } from './objects.ts';
import { FLUSH, PacketReader, packet } from './packets.ts';
import { type GitCredentials, httpTransport, networkReason, processTransport, type Service } from './transport.ts';

export interface RemoteOptions {
  url: string;
  username?: string;
  /** Asked before every exchange, so that a token may be rotated. */
  token?: () => Promise<string | undefined>;
  /** How long the remote may stay silent. */
  silenceMs?: number;
}

/** What to ask for, given the commits that are already here and those among them whose parents are not. */
export interface FetchRequest {
  depth: number;
  haves: readonly string[];
  shallows: readonly string[];
}

interface Exchange {
  tip: string | undefined;
  capabilities: ReadonlySet<string>;
  send(body: Buffer): PacketReader;
}

const SILENCE_MS = 30_000;
const DEADLINE_MS = 600_000;
const SLOWEST_UPLOAD_BYTES_PER_MS = 50;
const MAX_PACK_BYTES = 512 * 2 ** 20;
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
    return this.#exchange('upload-pack', ref, async ({ tip, capabilities, send }) => {
      const request = tip && (await requestFor(tip));
      if (!request) return { tip };
      const asked = ['side-band-64k', 'ofs-delta', 'no-progress', 'filter'].filter((name) => capabilities.has(name));
      const shallow = capabilities.has('shallow');
      const wants = [
        `want ${tip} ${asked.join(' ')}`,
        ...(shallow ? [...request.shallows.map((oid) => `shallow ${oid}`), `deepen ${request.depth}`] : []),
        ...(capabilities.has('filter') ? [`filter blob:limit=${MAX_BLOB_BYTES + 1}`] : []),
      ];
      const haves = shallow || request.shallows.length === 0 ? request.haves.map((oid) => `have ${oid}`) : [];
      const answer = send(Buffer.from([...wants.map(packet), FLUSH, ...haves.map(packet), packet('done')].join('')));
      // The new edge of history comes first. It is not kept, since the commits themselves show it.
      while (shallow && (await answer.next()));
      return { tip, pack: (await readBands(answer)).data };
    });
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
    const redactor = new Redactor();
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
      const send = (body: Buffer) => {
        expectData(body.length / SLOWEST_UPLOAD_BYTES_PER_MS);
        const answer = transport.request(body);
        return answer ? new PacketReader(answer, expectData) : greeting;
      };
      return await talk({ ...(await readGreeting(greeting, ref)), send });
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

async function readGreeting(reader: PacketReader, ref: string): Promise<Omit<Exchange, 'send'>> {
  let line = await reader.next();
  if (line?.toString().startsWith('# service=')) line = (await reader.next()) ?? (await reader.next());
  const capabilities = new Set(line?.toString().split('\0')[1]?.trim().split(' '));
  if (capabilities.has('object-format=sha256')) throw new Error(SHA256_UNSUPPORTED);
  let tip: string | undefined;
  for (; line; line = await reader.next()) {
    const [, oid, name] = /^([0-9a-f]{40}) ([^\0\n]+)/.exec(line.toString()) ?? [];
    if (name === ref) tip = oid;
  }
  return { tip, capabilities };
}

/** Splits an answer into its data and the server's remarks. Acknowledgements belong to no band, and are passed over. */
async function readBands(reader: PacketReader): Promise<{ data: Buffer; remarks: string }> {
  const chunks: Buffer[] = [];
  let size = 0;
  let remarks = '';
  for (let next = await reader.next(); next; next = await reader.next()) {
    const [band, content] = [next[0], next.subarray(1)];
    if (band === 1) chunks.push(content);
    if (band === 2) remarks = (remarks + content).slice(-1000);
    if (band === 3) throw new Error(`${remarks} ${content}`.trim());
    size += content.length;
    if (size > MAX_PACK_BYTES) throw new Error(`the download is larger than ${MAX_PACK_BYTES / 2 ** 20} MiB.`);
  }
  return { data: Buffer.concat(chunks), remarks };
}

async function readLines(reader: PacketReader): Promise<string[]> {
  const lines: string[] = [];
  for (let line = await reader.next(); line; line = await reader.next()) lines.push(line.toString().trim());
  return lines;
}
