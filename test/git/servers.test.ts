import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { connectForge } from '../../src/forge/forge.ts';
import { parseLocation } from '../../src/git/location.ts';
import { FLUSH, packet } from '../../src/git/packets.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { contentsOf, importCommits, openStore, serve, times } from './support.ts';

afterEach(() => vi.unstubAllEnvs());

/** A first fetch, a later one, a missing branch and a push. */
async function expectToWork(repo, url) {
  const store = await openStore(url);
  importCommits(repo, times(60));
  expect(await store.fetch('main')).toBe(repo.remote('rev-parse', 'main'));
  const tip = importCommits(repo, [{ files: { a: '2' } }]);
  expect(await store.fetch('main')).toBe(tip);
  expect(await contentsOf(store.tree(tip))).toEqual({ a: '2' });
  expect(await store.fetch('mai')).toBeUndefined();
  await store.publish('berth/status', new Map([['README.md', 'hi']]), { message: 'Report', owns: () => true });
  expect(repo.remote('show', 'berth/status:README.md')).toBe('hi');
}

/** Another loopback address for a server. It compresses the Response that `answer(body, passOn)` gives. */
async function inFrontOf(behind, answer, port = 0) {
  const server = http.createServer(async (request, response) => {
    const body = request.method === 'POST' ? Buffer.concat(await request.toArray()) : undefined;
    const headers = { 'content-type': request.headers['content-type'] ?? '' };
    const passOn = () => fetch(new URL(request.url, behind), { method: request.method, headers, body });
    const given = await answer(body, passOn);
    const bytes = Buffer.from(await given.arrayBuffer());
    const zips = request.headers['accept-encoding'] === 'gzip';
    response.writeHead(given.status, {
      'content-type': given.headers.get('content-type'),
      ...(zips && { 'content-encoding': 'gzip' }),
    });
    response.end(zips ? gzipSync(bytes) : bytes);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}${new URL(behind).pathname}`;
}

// The rule and its message: https://github.com/go-git/go-git/issues/64 and ConfigButler/gitops-reverser, issue 288.
test('a stand-in for Azure DevOps, which refuses a fetch without multi_ack, is fetched from', async () => {
  const repo = scratchRepository({ a: '1' });
  const url = await inFrontOf((await serve(repo)).url, (body, passOn) =>
    /^....want (?!.* multi_ack\b)/.test(body ?? '')
      ? new Response('TF401041: Clients must support multi-ack.', { status: 400 })
      : passOn(),
  );
  await expectToWork(repo, url);
});

test('Git and a forge are reached on port 10080, which fetch() refuses', async ({ skip }) => {
  const repo = scratchRepository({ a: '1' });
  const answer = (body, passOn) => (`${body}`.includes('berth/preview') ? Response.json({}) : passOn());
  const url = await inFrontOf((await serve(repo)).url, answer, 10080).catch((error) => {
    skip(error.code === 'EADDRINUSE', 'Another program has the port.');
    throw error;
  });
  await expectToWork(repo, url);
  const forge = connectForge({ kind: 'gitea', api: new URL(url).origin, project: 'a/b' }, { token: async () => 'any' });
  await forge.setStatus('a', { context: 'berth/preview', state: 'success', description: '' });
});

describe.each([1, 2])('a real Git that is set up to speak version %i', (version) => {
  test('works over HTTP', async () => {
    const repo = scratchRepository({ a: '1' });
    const intercept = ({ headers }) => void Object.assign(headers, { 'git-protocol': `version=${version}` });
    await expectToWork(repo, (await serve(repo, { intercept })).url);
  });

  test('works over a pipe, as behind sshd', async () => {
    const repo = scratchRepository({ a: '1' });
    const ssh = `for last; do :; done; GIT_PROTOCOL=version=${version} exec sh -c "git \${last#git-}"`;
    vi.stubEnv('GIT_SSH_COMMAND', `sh ${scratchFolder({ ssh })}/ssh`);
    await expectToWork(repo, `git.example:${repo.bare}`);
  });
});

test.each([
  ['version 3', /speaks version 3/],
  ['welcome', /not in Git's protocol/],
])('the greeting "%s" is an error, and not a missing branch', async (line, cause) => {
  const headers = { 'content-type': 'application/x-git-upload-pack-advertisement' };
  const intercept = (_, response) => response.writeHead(200, headers).end(packet(line) + FLUSH);
  const store = await openStore((await serve(scratchRepository(), { intercept })).url);
  await expect(store.fetch('main')).rejects.toThrow(cause);
});

test('a redirect that goes round in a circle ends', async () => {
  const intercept = ({ url }, response) => response.writeHead(302, { location: url }).end();
  const store = await openStore((await serve(scratchRepository(), { intercept })).url);
  await expect(store.fetch('main')).rejects.toThrow(/redirected more than 10 times/);
});

test.each([
  'git@[git.example:2222]:acme/fleet.git',
  '[git@git.example:2222]:acme/fleet.git',
  '[git.example:2222]:/srv/fleet.git',
  'git@[::1]:acme/fleet.git',
  'git@[2001:db8::22]:acme/fleet.git',
  'ssh://git@[::1]:2222/acme/fleet.git',
  'git@git.example:2222/fleet.git',
])('%s has the user, host, port and path that Git gives ssh', (address) => {
  const dir = scratchFolder({ ssh: 'echo "$@" > "$0.args"' });
  const env = { ...process.env, GIT_SSH_COMMAND: `sh ${dir}/ssh`, GIT_SSH_VARIANT: 'ssh' };
  spawnSync('git', ['-c', 'protocol.version=0', 'ls-remote', address], { env });
  const { user, host, port, path: where } = parseLocation(address);
  expect(fs.readFileSync(path.join(dir, 'ssh.args'), 'utf8')).toBe(
    `${port ? `-p ${port} ` : ''}${user ? `${user}@` : ''}${host} git-upload-pack '${where}'\n`,
  );
});
