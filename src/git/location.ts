import path from 'node:path';
import { fileURLToPath } from 'node:url';

/** Where a repository is. `display` never contains a credential. */
export type Location =
  | { kind: 'http'; display: string; url: URL; username: string; password: string }
  | { kind: 'ssh'; display: string; host: string; user?: string; port?: string; path: string }
  | { kind: 'local'; display: string; path: string };

const SCHEME = /^([a-z][a-z0-9+.-]*):\/\//i;
const SCP_LIKE = /^(?:([^/@]+)@)?(\[[^\]/]+\]|[^/:]{2,}):(.*)$/s;
const SSH_URL = /^(?:([^/]+)@)?(\[[^\]/]+\]|[^/:]+)(?::(\d*))?(\/.*)$/s;

/** Reads a repository's address as Git does. No error quotes it, since it may contain a token. */
export function parseLocation(address: string): Location {
  const text = address.trim();
  if (!text || /\p{Cc}/u.test(text)) throw new Error('The repository URL is empty or has a control character.');
  const [prefix = '', scheme] = SCHEME.exec(text) ?? [];
  switch (scheme?.toLowerCase()) {
    case 'http':
    case 'https':
      return httpLocation(text);
    case 'ssh':
    case 'git+ssh':
    case 'ssh+git': {
      const [, user, host = '', port, where = ''] = SSH_URL.exec(text.slice(prefix.length)) ?? [];
      return sshLocation(user && decode(user), host, port, decode(where).replace(/^\/~/, '~'));
    }
    case 'file':
      return localLocation(fileURLToPath(text));
    case undefined: {
      // Git also takes the user inside the brackets.
      const [matched, user, host = '', where = ''] =
        SCP_LIKE.exec(text.replace(/^\[([^\]/]+@)(?=[^\]/]+\]:)/, '$1[')) ?? [];
      return matched ? sshLocation(user, host, undefined, where) : localLocation(text);
    }
    default:
      throw new Error(`Berth cannot fetch over ${scheme}://. Use https://, ssh://, user@host:path or a local path.`);
  }
}

function httpLocation(text: string): Location {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // A slash, ? or # in a password ends the host early, and would send the rest of the password elsewhere as a path.
  if (!url || url.search || url.hash || url.pathname.includes('@')) {
    throw new Error(
      'The repository URL is not valid. It takes no ? or #, and a password in it has to be percent-encoded.',
    );
  }
  const bare = new URL(url.origin + url.pathname.replace(/\/+$/, ''));
  return {
    kind: 'http',
    display: bare.href,
    url: bare,
    username: decode(url.username),
    password: decode(url.password),
  };
}

function sshLocation(user: string | undefined, bracketed: string, port: string | undefined, where: string): Location {
  // Brackets hold an IPv6 address, or else a host and its port.
  const [, named, innerPort] = (!port && /^\[([^:]+):(\d+)\]$/.exec(bracketed)) || [];
  const host = named ?? bracketed.replace(/^\[(.*)\]$/, '$1');
  // ssh_config may hand the user and host to a shell, by %r and %h.
  const plain = /^[\w:][\w.:-]*$/.test(host) && (user === undefined || /^\w[\w.@+-]*$/.test(user));
  if (!plain || !/^[^-:]/.test(where) || where.includes('://')) {
    throw new Error(
      'The repository URL is not a valid SSH address. Write user@host:path or ssh://user@host:port/path, with no password.',
    );
  }
  const display = `${user ? `${user}@` : ''}${bracketed}:${port ?? ''}${where}`;
  return { kind: 'ssh', display, host, user, port: port || innerPort, path: where };
}

function localLocation(where: string): Location {
  const absolute = path.resolve(where);
  return { kind: 'local', display: absolute, path: absolute };
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new Error('The repository URL has a stray %. Write it as %25.');
  }
}

/** The full name of a branch. A name that starts with refs/ is already one. */
export function refOf(branch: string): string {
  const ref = branch.startsWith('refs/') ? branch : `refs/heads/${branch}`;
  if (/[\p{Cc} ~^:?*[\\]|\.\.|@\{|\/[/.]|[/.]$|\.lock(\/|$)/u.test(ref)) {
    throw new Error(`${JSON.stringify(branch)} is not a valid branch name.`);
  }
  return ref;
}
