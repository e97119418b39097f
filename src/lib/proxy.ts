import { BlockList, isIP } from 'node:net';
import { unescape as decode } from 'node:querystring';
import { Redactor } from './redact.ts';

export interface ProxySetting {
  /** With no credentials in it. */
  readonly origin: string;
  /** The value of Proxy-Authorization. */
  readonly authorization?: string;
  readonly noProxy: string;
}

const LOOPBACK = ['127.0.0.0/8', '::1/128'];

/** Upper case wins, as it does for Helm, which reads the same variables itself. */
function variable(name: string): string {
  return (process.env[name] || process.env[name.toLowerCase()] || '').trim();
}

/** The proxy for an address. The names in `noProxy` are left for the HTTP library to match. */
export function proxyFor(url: URL): ProxySetting | undefined {
  const name = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const [text, noProxy] = [variable(name), variable('NO_PROXY')];
  if (!text || isExempt(url.hostname.replace(/^\[|\]$/g, ''), noProxy.split(/[,\s]+/))) return undefined;
  const proxy = URL.parse(text.includes('://') ? text : `http://${text}`);
  // A slash, ? or # in a password ends the host early, so that the user's name would be taken for the host.
  if (!proxy || !/^https?:$/.test(proxy.protocol) || proxy.pathname !== '/' || proxy.search || proxy.hash) {
    throw new Error(`${name} has to be an http:// or https:// address with no path. Percent-encode a password in it.`);
  }
  const pair = Buffer.from(`${decode(proxy.username)}:${decode(proxy.password)}`).toString('base64');
  return { origin: proxy.origin, authorization: proxy.username ? `Basic ${pair}` : undefined, noProxy };
}

/** What Helm exempts and the library would not: this machine, ranges of addresses, and a `*` among other entries. */
function isExempt(host: string, entries: readonly string[]): boolean {
  if (host === 'localhost' || entries.includes('*')) return true;
  if (!isIP(host)) return false;
  const familyOf = (address: string) => (isIP(address) === 6 ? 'ipv6' : 'ipv4');
  const ranges = new BlockList();
  for (const entry of [...LOOPBACK, ...entries]) {
    const [, address = '', bits] = /^([^/]+)(?:\/(\d+))?$/.exec(entry) ?? [];
    const most = isIP(address) === 6 ? 128 : 32;
    if (isIP(address) && Number(bits ?? 0) <= most) ranges.addSubnet(address, Number(bits ?? most), familyOf(address));
  }
  return ranges.check(host, familyOf(host));
}

/** A redactor that knows the proxies' credentials, which an error page or another program may quote. */
export function proxyRedactor(): Redactor {
  const redactor = new Redactor();
  for (const name of ['HTTPS_PROXY', 'https_proxy', 'HTTP_PROXY', 'http_proxy']) {
    const [, user, password = ''] = /^(?:\w+:\/\/)?([^:]*)(?::(.*))?@/.exec(process.env[name]?.trim() ?? '') ?? [];
    if (user === undefined) continue;
    const secret = password || user;
    for (const form of [secret, decode(secret), decode(`${user}:${password}`)]) redactor.learn(form);
  }
  return redactor;
}
