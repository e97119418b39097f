import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext, type SecureContext } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import type { Access, Credentials } from './credentials.ts';
import { ApiError, hasStatus } from './errors.ts';

export interface Call {
  readonly method: string;
  readonly path: string;
  readonly body?: string;
  readonly headers?: Record<string, string>;
  /** For the whole exchange, the answer's body included. */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  /** Told the ETag of a successful answer. */
  readonly onTag?: (tag: string | undefined) => void;
}

export interface ConnectionOptions {
  /** Called just before each write leaves. It throws to stop the write. */
  readonly beforeWrite?: () => void;
  /** Told of each token, so that it can be kept out of logs. */
  readonly onToken?: (token: string) => void;
}

const TIMEOUT_MS = 30_000;
const ACCESS_LIFE_MS = 5000;
const MOST_ATTEMPTS = 4;
const LONGEST_WAIT_MS = 120_000;

/** HTTP to one API server, over kept-alive connections, with a deadline on everything. */
export class Connection {
  readonly #agents = { 'http:': new http.Agent({ keepAlive: true }), 'https:': new https.Agent({ keepAlive: true }) };
  readonly #open = new Set<(error: Error) => void>();
  #access?: { until: number; value: Promise<Access> };
  #tls?: { from: object; context: SecureContext };
  #rejected = false;
  #notBefore = 0;
  #closed = false;

  constructor(
    private readonly credentials: Credentials,
    private readonly options: ConnectionOptions = {},
  ) {}

  /** The answer as JSON, or as text where it is none. */
  async send<T>(call: Call): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      // One 429 holds back every request to this server.
      const wait = this.#notBefore - performance.now();
      if (wait > 0) await sleep(wait, undefined, { ref: false });
      try {
        return (await bodyOf(await this.stream(call))) as T;
      } catch (error) {
        const throttled = hasStatus(error, 429);
        if (throttled) this.#notBefore = performance.now() + (error.retryAfterMs ?? 1000);
        const renewable = attempt === 1 && hasStatus(error, 401);
        if (attempt === MOST_ATTEMPTS || !(throttled || renewable || error instanceof StaleSocketError)) throw error;
      }
    }
  }

  /** A successful answer, whose body is yet to be read. */
  async stream(call: Call): Promise<IncomingMessage> {
    const response = await this.#exchange(call);
    const status = response.statusCode ?? 0;
    if (status < 300) {
      call.onTag?.(response.headers.etag);
      return response;
    }
    if (status === 401) {
      this.#rejected = true;
      this.#access = undefined;
    }
    const seconds = Number(response.headers['retry-after']);
    const retryAfterMs = seconds >= 0 ? Math.min(seconds * 1000, LONGEST_WAIT_MS) : undefined;
    throw new ApiError(status, await bodyOf(response), retryAfterMs);
  }

  close(): void {
    this.#closed = true;
    for (const fail of this.#open) fail(new Error('The connection was closed.'));
    for (const agent of Object.values(this.#agents)) agent.destroy();
  }

  #currentAccess(): Promise<Access> {
    if (this.#access && performance.now() < this.#access.until) return this.#access.value;
    // The time starts when the credentials arrive, so that a slow exec plugin is not started twice over.
    const access = { until: performance.now() + TIMEOUT_MS, value: this.credentials(this.#rejected) };
    this.#rejected = false;
    this.#access = access;
    access.value.then(
      ({ options }) => {
        access.until = performance.now() + ACCESS_LIFE_MS;
        const { Authorization } = (options.headers ?? {}) as Record<string, string | undefined>;
        if (Authorization) this.options.onToken?.(Authorization.replace(/^Bearer /, ''));
      },
      () => {
        access.until = 0;
      },
    );
    return access.value;
  }

  /** By itself Node would parse the certificates again for each connection, and keep a copy with each. */
  #secureContext({ ca, cert, key, pfx, passphrase }: https.RequestOptions): SecureContext {
    const from = { ca, cert, key, pfx, passphrase };
    if (!this.#tls || !isDeepStrictEqual(this.#tls.from, from))
      this.#tls = { from, context: createSecureContext(from) };
    return this.#tls.context;
  }

  #exchange({ method, path, body, headers, timeoutMs = TIMEOUT_MS, signal }: Call): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      let request: http.ClientRequest | undefined;
      let response: IncomingMessage | undefined;
      const finish = () => {
        clearTimeout(deadline);
        signal?.removeEventListener('abort', abort);
        this.#open.delete(fail);
      };
      const fail = (error: Error) => {
        finish();
        (response ?? request)?.destroy(error);
        reject(error);
      };
      const abort = () => fail(new Error('The request was cancelled.'));
      const deadline = setTimeout(() => {
        this.#dropIdleSockets();
        fail(new Error(`The API server gave no answer in ${Math.round(timeoutMs / 1000)} s.`));
      }, timeoutMs);
      this.#open.add(fail);
      signal?.addEventListener('abort', abort);
      if (this.#closed || signal?.aborted) return abort();

      const start = ({ server, options }: Access) => {
        if (!this.#open.has(fail)) return;
        if (method !== 'GET') this.options.beforeWrite?.();
        const plain = server.protocol === 'http:';
        const sent = (plain ? http : https).request(server, {
          ...options,
          ...(!plain && { secureContext: this.#secureContext(options) }),
          agent: options.agent ?? this.#agents[plain ? 'http:' : 'https:'],
          method,
          path: server.pathname.replace(/\/$/, '') + path,
          headers: {
            accept: 'application/json',
            'user-agent': 'berth',
            ...(body !== undefined && { 'content-length': Buffer.byteLength(body) }),
            ...options.headers,
            ...headers,
          },
        });
        request = sent;
        sent.on('response', (answer) => {
          response = answer;
          resolve(answer.on('close', finish));
        });
        sent.on('error', (error: NodeJS.ErrnoException) => {
          const stale = !response && sent.reusedSocket && error.code === 'ECONNRESET';
          fail(stale ? new StaleSocketError(error.message) : error);
        });
        sent.end(body);
      };
      this.#currentAccess().then(start).catch(fail);
    });
  }

  /** Where one connection died without a sound, its idle neighbours most likely did too. */
  #dropIdleSockets(): void {
    for (const agent of Object.values(this.#agents)) {
      for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
    }
  }
}

/** The server closed an idle connection just as it was used again. */
class StaleSocketError extends Error {}

async function bodyOf(response: IncomingMessage): Promise<unknown> {
  const body = await text(response);
  const isJson = response.statusCode !== 304 && response.headers['content-type']?.startsWith('application/json');
  return isJson ? JSON.parse(body) : body;
}
