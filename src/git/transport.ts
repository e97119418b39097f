import { spawn } from 'node:child_process';
import { messageOf } from '../api/problem.ts';
import { gitEnvironment, notInstalled } from './command.ts';
import type { Location } from './location.ts';

export type Service = 'upload-pack' | 'receive-pack';

/** One exchange with a remote: it lists its refs, then answers at most one request. */
export interface Transport {
  greeting(): AsyncIterator<Uint8Array>;
  /** Without it the answer continues the greeting's stream. */
  request(body: Buffer): AsyncIterator<Uint8Array> | undefined;
  close(): void;
}

export interface GitCredentials {
  username: string;
  password: string;
}

const HTTP_ADVICE = new Map([
  [401, 'Give a token that is valid for this repository.'],
  [403, 'The token lacks the right to do this.'],
  [404, 'Check the URL, and that the token may see the repository.'],
]);

const UNKNOWN_AUTHORITY = /^(self.signed|unable to (verify the first|get local issuer)) certificate/;

/** fetch() says only "fetch failed", and keeps the reason in its cause. */
export function networkReason(error: unknown): string {
  const cause = error instanceof TypeError && error.cause ? error.cause : error;
  const reason = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
  return UNKNOWN_AUTHORITY.test(reason) ? `${reason}. Name its authority's file in NODE_EXTRA_CA_CERTS.` : reason;
}

export function httpTransport(
  url: URL,
  service: Service,
  credentials: GitCredentials | undefined,
  signal: AbortSignal,
): Transport {
  let base = url.href.replace(/\/$/, '');
  const done = new AbortController();
  signal.addEventListener('abort', () => done.abort());

  async function* exchange(suffix: string, answer: string, body?: Buffer): AsyncGenerator<Uint8Array> {
    const headers = new Headers({ 'user-agent': 'git/berth' });
    if (credentials && new URL(base).origin === url.origin) {
      const pair = Buffer.from(`${credentials.username}:${credentials.password}`);
      headers.set('authorization', `Basic ${pair.toString('base64')}`);
    }
    if (body) headers.set('content-type', `application/x-git-${service}-request`);
    const response = await fetch(base + suffix, { method: body ? 'POST' : 'GET', headers, body, signal: done.signal });
    if (!response.ok) {
      throw new Error(`the server answered HTTP ${response.status}. ${HTTP_ADVICE.get(response.status) ?? ''}`.trim());
    }
    if (!response.headers.get('content-type')?.startsWith(`application/x-git-${service}-${answer}`)) {
      throw new Error("the server does not speak Git's smart HTTP protocol at this URL. It may be a login page.");
    }
    // A renamed repository redirects the first request, and the second has to follow it.
    if (response.url.endsWith(suffix)) base = response.url.slice(0, -suffix.length);
    yield* response.body ?? [];
  }

  return {
    greeting: () => exchange(`/info/refs?service=git-${service}`, 'advertisement'),
    request: (body) => exchange(`/git-${service}`, 'result', body),
    close: () => done.abort(),
  };
}

/** Talks to `git upload-pack` or `git receive-pack`, on this machine or through ssh. */
export function processTransport(
  location: Exclude<Location, { kind: 'http' }>,
  service: Service,
  signal: AbortSignal,
): Transport {
  const [program, ...args] = commandFor(location, service);
  // In a session of its own, ssh has no terminal to prompt on, and one signal reaches all that it started.
  const child = spawn(program, args, { detached: true, env: { ...gitEnvironment(), SSH_ASKPASS_REQUIRE: 'never' } });
  let said = '';
  let running = true;
  child.stderr.on('data', (chunk) => {
    said = (said + chunk).slice(-2000);
  });
  child.on('error', (error: NodeJS.ErrnoException) => {
    said = error.code === 'ENOENT' ? notInstalled(program) : error.message;
  });
  // A broken pipe means that the program has ended, and its own words say why.
  child.stdin.on('error', () => {});
  const closed = new Promise((resolve) => child.on('close', resolve)).then(() => {
    running = false;
  });
  const kill = () => {
    try {
      if (running && child.pid) process.kill(-child.pid, 'SIGTERM');
    } catch {
      // It ended by itself in the meantime.
    }
    child.stdout.destroy();
    child.stderr.destroy();
  };
  signal.addEventListener('abort', kill);

  return {
    async *greeting() {
      yield* child.stdout;
      await closed;
      const words = said.replace(/^fatal: /gm, '').trim();
      if (words) throw new Error(words);
    },
    request: (body) => void child.stdin.end(body),
    close() {
      if (!child.stdin.writableEnded) child.stdin.end('0000');
      const grace = setTimeout(kill, 5000).unref();
      void closed.then(() => clearTimeout(grace));
    },
  };
}

function commandFor(location: Exclude<Location, { kind: 'http' }>, service: Service): [string, ...string[]] {
  if (location.kind === 'local') return ['git', '-c', 'uploadpack.allowFilter=true', service, location.path];
  const args = [
    ...['-o', 'BatchMode=yes'],
    ...(location.port ? ['-p', location.port] : []),
    '--',
    location.user ? `${location.user}@${location.host}` : location.host,
    `git-${service} '${location.path.replace(/['!]/g, "'\\$&'")}'`,
  ];
  const { GIT_SSH_COMMAND, GIT_SSH } = process.env;
  return GIT_SSH_COMMAND ? ['sh', '-c', `${GIT_SSH_COMMAND} "$@"`, 'ssh', ...args] : [GIT_SSH || 'ssh', ...args];
}
