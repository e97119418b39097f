import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { z } from 'zod';
import { parseStored } from '../api/stored.ts';
import { networkReason } from '../git/transport.ts';
import { systemClock } from '../lib/clock.ts';
import { type HttpAnswer, send } from '../lib/http.ts';
import { proxyRedactor } from '../lib/proxy.ts';
import { backoff } from '../lib/retry.ts';

export interface ClientOptions {
  /** Asked before every request, so that a token may be rotated. */
  token: () => Promise<string | undefined>;
  signal?: AbortSignal;
  /** Told before each wait for a rate limit. */
  onWait?: (seconds: number) => void;
  /** How long GitLab is given to start a merge request's pipeline. */
  pipelineWaitMs?: number;
}

export class ForgeError extends Error {
  constructor(
    message: string,
    /** Absent when no answer came. */
    readonly status?: number,
  ) {
    super(message);
  }

  /** The request may have taken effect, and may work if it is made again. */
  get passing(): boolean {
    return this.status === undefined || this.status >= 500 || this.status === 409;
  }
}

interface ForgeResponse extends Omit<HttpAnswer, 'body'> {
  text: string;
}

const DEADLINE_MS = 30_000;
const ATTEMPTS = 4;
const LONGEST_WAIT_MS = 300_000;
const MAX_PAGES = 200;

/** JSON over HTTP, as all three forges speak it. It follows no address that an answer gives. */
export class ForgeClient {
  /** A rate limit is on the token, so it delays every request. */
  #notBefore = 0;

  constructor(
    private readonly headersFor: (token: string) => Record<string, string>,
    /** What a token needs on this forge, said when one is refused. */
    private readonly rights: string,
    private readonly options: ClientOptions,
  ) {}

  async read<T>(url: string, schema: z.ZodType<T>, body?: object): Promise<T> {
    return parse(await this.#send(body ? 'POST' : 'GET', url, body), schema, url);
  }

  async *pages<T>(url: string, schema: z.ZodType<T>): AsyncGenerator<T> {
    for (let page = 1; page <= MAX_PAGES; page++) {
      const answer = await this.#send('GET', `${url}&page=${page}`);
      yield* parse(answer, schema.array(), url);
      if (!answer.header('x-next-page') && !/rel="?next/.test(answer.header('link') ?? '')) return;
    }
    throw new Error(`${url} has more than ${MAX_PAGES} pages.`);
  }

  /** For a write that does no harm if it happens twice. */
  async write(method: string, url: string, body?: object): Promise<void> {
    await this.#send(method, url, body);
  }

  /** Not repeated after an unclear failure, since the thing may exist by then. */
  async create(url: string, body: object): Promise<void> {
    await this.#send('POST', url, body, false);
  }

  async #send(method: string, url: string, body?: object, repeatable = true): Promise<ForgeResponse> {
    for (let attempt = 1; ; attempt++) {
      await this.#waitForLimit();
      try {
        return await this.#exchange(method, url, body, attempt);
      } catch (error) {
        const again = error instanceof ForgeError && (error.status === 429 || (repeatable && error.passing));
        if (!again || attempt === ATTEMPTS) throw error;
        if (error.status === 429) continue;
        await sleep(backoff(systemClock, attempt, LONGEST_WAIT_MS), undefined, { signal: this.options.signal });
      }
    }
  }

  async #exchange(method: string, url: string, body: object | undefined, attempt: number): Promise<ForgeResponse> {
    const token = (await this.options.token())?.trim();
    if (!token) throw new Error('There is no token for the forge. Set BERTH_FORGE_TOKEN.');
    if (!/^[!-~]+$/.test(token)) throw new Error('The token for the forge has a space or another stray character.');
    const redactor = proxyRedactor();
    redactor.learn(token);
    const failure = (reason: string, status?: number) =>
      new ForgeError(redactor.text(`${method} ${url} ${reason}`), status);
    const deadline = AbortSignal.timeout(DEADLINE_MS);
    const answer = await send(new URL(url), {
      method,
      headers: { 'user-agent': 'berth', 'content-type': 'application/json', ...this.headersFor(token) },
      body: body && JSON.stringify(body),
      signal: AbortSignal.any([deadline, this.options.signal ?? deadline]),
    })
      .then(async ({ body, ...response }) => ({ ...response, text: await readText(body) }))
      .catch((error) => {
        this.options.signal?.throwIfAborted();
        // Naming `deadline` here also keeps it alive: Node 20 collects one that only `AbortSignal.any` refers to.
        throw failure(
          deadline.aborted ? `got no answer in ${DEADLINE_MS / 1000} s` : `failed: ${networkReason(error)}`,
        );
      });
    if (answer.status < 300) return answer;
    const waitMs = rateLimitWait(answer, attempt);
    if (waitMs !== undefined) this.#notBefore = Date.now() + waitMs;
    // Secrets go first, since the cut could leave part of one.
    const said = redactor
      .text(answer.text.replaceAll(token, ''))
      .replace(/[\p{Cc}\s]+/gu, ' ')
      .slice(0, 300)
      .trim();
    const status = waitMs === undefined ? answer.status : 429;
    throw failure(`gave HTTP ${answer.status}: ${said} ${this.#advice(status)}`.trim(), status);
  }

  #advice(status: number): string {
    if (status < 400) return 'The repository or the forge has moved. Use its present URL.';
    return [401, 403, 404].includes(status) ? this.rights : '';
  }

  async #waitForLimit(): Promise<void> {
    const waitMs = this.#notBefore - Date.now();
    if (waitMs <= 0) return;
    if (waitMs > LONGEST_WAIT_MS) {
      throw new ForgeError(
        `The forge's rate limit is used up for the next ${Math.ceil(waitMs / 60_000)} minutes.`,
        429,
      );
    }
    this.options.onWait?.(Math.ceil(waitMs / 1000));
    await sleep(waitMs, undefined, { signal: this.options.signal });
  }
}

/** How long a refusal asks us to wait. Undefined when it is not about a rate limit. */
function rateLimitWait({ status, header, text }: ForgeResponse, attempt: number): number | undefined {
  const retryAfter = header('retry-after');
  const exhausted = header('x-ratelimit-remaining') === '0';
  if (status !== 429 && !(status === 403 && (retryAfter || exhausted || /rate limit/i.test(text)))) return undefined;
  const reset = header(exhausted ? 'x-ratelimit-reset' : 'ratelimit-reset');
  const asked = [
    retryAfter && Number(retryAfter) * 1000,
    retryAfter && Date.parse(retryAfter) - Date.now(),
    reset && Number(reset) * 1000 - Date.now(),
  ].find((ms): ms is number => Number.isFinite(ms));
  return Math.max(0, asked ?? 60_000 * 2 ** (attempt - 1));
}

function parse<T>({ text, status }: ForgeResponse, schema: z.ZodType<T>, url: string): T {
  const value = parseStored(schema, text);
  if (value !== undefined) return value;
  throw new ForgeError(`${url} did not answer as this kind of forge does. Check --forge and --forge-url.`, status);
}

/** A status description that a forge with this limit takes. GitHub also refuses characters outside the basic plane. */
export function fitted(description: string, limit: number): string {
  const line = description.replace(/[\p{Cc}\p{Cs}\s\u{10000}-\u{10ffff}]+/gu, ' ').trim();
  return line.length > limit ? `${line.slice(0, limit - 1)}…` : line;
}
