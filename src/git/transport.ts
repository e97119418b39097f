import { spawn } from 'node:child_process';
import { messageOf } from '../api/problem.ts';
import { type HttpAnswer, send } from '../lib/http.ts';
import { gitEnvironment, notInstalled } from './command.ts';
import type { Location } from './location.ts';

export type Service = 'upload-pack' | 'receive-pack';

/** One exchange with a remote: it lists its refs, then answers one request, or several in version 2. */
export interface Transport {
  greeting(): AsyncIterator<Uint8Array>;
  /** Without it the answer continues the greeting's stream. */
  request(body: Buffer, version?: number): AsyncIterator<Uint8Array> | undefined;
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

const REDIRECTS = [301, 302, 303, 307, 308];
const MAX_REDIRECTS = 10;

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

  /** Once a redirect has left the origin, the credentials stay behind, even if another leads back. */
  let authorization =
    credentials && `Basic ${Buffer.from(`${credentials.username}:${credentials.password}`).toString('base64')}`;

  async function follow(suffix: string, headers: Record<string, string>, body?: Buffer): Promise<HttpAnswer> {
    let target = new URL(base + suffix);
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const response = await send(target, {
        method: body ? 'POST' : 'GET',
        headers: { 'user-agent': 'git/berth', accept: '*/*', ...headers, ...(authorization && { authorization }) },
        body,
        signal: done.signal,
      });
      const location = REDIRECTS.includes(response.status) && response.header('location');
      if (!location) return response;
      response.body.destroy();
      const next = URL.parse(location, target.href);
      if (!next || !/^https?:$/.test(next.protocol)) throw new Error('the server redirected to no HTTP address.');
      target = next;
      if (target.origin !== url.origin) authorization = undefined;
      // A renamed repository redirects the first request, and the second has to follow it.
      if (target.href.endsWith(suffix)) base = target.href.slice(0, -suffix.length);
    }
    throw new Error(`the server redirected more than ${MAX_REDIRECTS} times.`);
  }

  async function* exchange(suffix: string, answer: string, headers = {}, request?: Buffer): AsyncGenerator<Uint8Array> {
    const { status, header, body } = await follow(suffix, headers, request);
    if (status >= 300) throw new Error(`the server answered HTTP ${status}. ${HTTP_ADVICE.get(status) ?? ''}`.trim());
    if (!header('content-type')?.startsWith(`application/x-git-${service}-${answer}`)) {
      throw new Error("the server does not speak Git's smart HTTP protocol at this URL. It may be a login page.");
    }
    yield* body;
  }

  return {
    greeting: () => exchange(`/info/refs?service=git-${service}`, 'advertisement'),
    request(body, version) {
      const headers = {
        'content-type': `application/x-git-${service}-request`,
        ...(version === 2 && { 'git-protocol': 'version=2' }),
      };
      return exchange(`/git-${service}`, 'result', headers, body);
    },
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
    request: (body, version) => void (version === 2 ? child.stdin.write(body) : child.stdin.end(body)),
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
