import { addAbortListener } from 'node:events';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type { Dispatcher } from 'undici';
import { obtain } from './collections.ts';
import { type ProxySetting, proxyFor } from './proxy.ts';

export interface HttpRequest {
  readonly method: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: Buffer | string;
  readonly signal: AbortSignal;
  /** For a server beside the daemon, which the environment's proxy is not meant for. */
  readonly direct?: boolean;
}

export interface HttpAnswer {
  readonly status: number;
  header(name: string): string | undefined;
  /** To be read to its end, or destroyed. */
  readonly body: Readable;
}

const TUNNEL_TIMEOUT_MS = 30_000;
const PROXY_REFUSAL = /^Proxy (?:response|Authentication Required) \((\d+)\)/;

const dispatchers = new Map<string, Promise<Dispatcher>>();

/**
 * One request, by default through the environment's proxy. It follows no redirect. fetch() would not
 * do, since it takes no proxy and refuses the ports that browsers do, such as 10080.
 */
export async function send(url: URL, { headers, signal, direct, ...rest }: HttpRequest): Promise<HttpAnswer> {
  const proxy = direct ? undefined : proxyFor(url);
  const dispatcher = await obtain(dispatchers, JSON.stringify(proxy ?? null), () => dispatcherFor(proxy));
  const target = { origin: url.origin, path: url.pathname + url.search };
  const asking = dispatcher.request({ ...target, ...rest, headers: { ...headers, 'accept-encoding': 'gzip' }, signal });
  const answer = await unlessAborted(asking, signal).catch((error) => {
    const [, status] = PROXY_REFUSAL.exec(error?.message) ?? [];
    if (!status) throw error;
    const advice = /^40[17]$/.test(status) ? ' Check the user and password in its address.' : '';
    throw new Error(`the proxy ${proxy?.origin} answered HTTP ${status}.${advice}`);
  });
  const header = (name: string) => answer.headers[name]?.toString();
  const body = header('content-encoding') === 'gzip' ? pipeline(answer.body, createGunzip(), () => {}) : answer.body;
  // Whoever reads the body still gets its errors. One that is dropped must not end the process.
  return { status: answer.statusCode, header, body: body.on('error', () => {}) };
}

/** The import takes a tenth of a second, so only commands that make a request pay for it. */
async function dispatcherFor(proxy: ProxySetting | undefined): Promise<Dispatcher> {
  // A bundler gives a CommonJS library no named exports.
  const { Agent, EnvHttpProxyAgent, Pool } = (await import('undici')).default;
  if (!proxy) return new Agent();
  return new EnvHttpProxyAgent({
    httpProxy: proxy.origin,
    httpsProxy: proxy.origin,
    noProxy: proxy.noProxy,
    token: proxy.authorization,
    // Proxies commonly allow a tunnel only to port 443.
    proxyTunnel: false,
    clientFactory: (origin, options) => new Pool(origin, { ...options, headersTimeout: TUNNEL_TIMEOUT_MS }),
  });
}

/** The library heeds a signal only once it has a connection. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason));
    work.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}
