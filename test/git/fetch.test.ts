import fs from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { watchLocalRepository } from '../../src/git/watch.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { contentsOf, failureOf, importCommits, openStore, serve, times } from './support.ts';

const TOKEN = 'tok-3e1f9a77c2';

describe.each([
  ['a bare repository', async (repo) => repo.bare],
  ['a file URL', async (repo) => pathToFileURL(repo.bare).href],
  ['a working clone', async (repo) => repo.work],
  ['smart HTTP', async (repo) => (await serve(repo)).url],
])('%s', (_, urlOf) => {
  test('gives each push, a force-push, a rewind and a missing branch', async () => {
    const repo = scratchRepository({ 'a.yaml': 'one', 'dir with space/ü.yaml': 'two' });
    const store = await openStore(await urlOf(repo));
    const first = await store.fetch('main');
    expect(first).toBe(repo.git('rev-parse', 'HEAD'));

    const second = repo.push({ 'a.yaml': null, 'b.yaml': 'three' });
    expect(await store.fetch('main')).toBe(second);
    expect(await contentsOf(store.tree(second))).toEqual({ 'b.yaml': 'three', 'dir with space/ü.yaml': 'two' });
    expect(await contentsOf(store.tree(first, 'dir with space/'))).toEqual({ 'ü.yaml': 'two' });

    repo.git('update-ref', '-d', 'HEAD');
    const unrelated = repo.push({ 'b.yaml': 'four' });
    expect(await store.fetch('main')).toBe(unrelated);
    expect(await store.readText(unrelated, 'b.yaml')).toBe('four');
    expect(await store.readText(unrelated, 'dir with space/ü.yaml')).toBe('two');

    repo.git('reset', '--hard', first);
    repo.git('push', '--force', 'origin', 'main');
    expect(await store.fetch('main')).toBe(first);
    expect(await store.fetch('absent')).toBeUndefined();
  });
});

test('an empty repository has no branch, and a path that is no repository is an error', async () => {
  expect(await (await openStore(scratchRepository().bare)).fetch('main')).toBeUndefined();
  const store = await openStore(scratchFolder());
  await expect(store.fetch('main')).rejects.toThrow(/Cannot fetch main from .* does not appear to be a git repo/);
});

test('a shallow clone and a linked worktree can be followed', async () => {
  const repo = scratchRepository({ a: '1' });
  const tip = repo.push({ a: '2' });
  const [shallow, linked] = [scratchFolder(), scratchFolder()];
  repo.git('clone', '--depth=1', pathToFileURL(repo.bare).href, shallow);
  repo.git('worktree', 'add', '--detach', linked);
  for (const url of [shallow, linked]) {
    const store = await openStore(url);
    expect(await contentsOf(store.tree(await store.fetch('main')))).toEqual({ a: '2' });
    expect(await store.has(tip)).toBe(true);
  }
});

test('a SHA-256 repository is named as the cause', async () => {
  const repo = scratchRepository();
  const other = scratchFolder();
  repo.git('init', '--object-format=sha256', '-b', 'main', other);
  repo.git('-C', other, 'commit', '--allow-empty', '-m', 'Start');
  await expect((await openStore(other)).fetch('main')).rejects.toThrow(/SHA-256/);
});

test('links and submodules are listed as such, and a wrong folder is named', async () => {
  const repo = scratchRepository({ 'a.yaml': 'one' });
  fs.symlinkSync('a.yaml', path.join(repo.work, 'link'));
  fs.mkdirSync(path.join(repo.work, 'vendor'));
  repo.git('update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},vendor`);
  const tip = repo.push({});
  const store = await openStore(repo.bare);
  await store.fetch('main');
  const types = (await store.tree(tip).list()).map((entry) => `${entry.path} ${entry.type}`);
  expect(types).toEqual(['a.yaml file', 'link symlink', 'vendor submodule']);
  await expect(store.tree(tip, 'vendor').list()).rejects.toThrow('is a submodule, not a folder');
  await expect(store.tree(tip, 'fleet').list()).rejects.toThrow('The folder fleet does not exist');
});

test('a poll downloads nothing, and a small push only what changed', async () => {
  const repo = scratchRepository();
  const files = Object.fromEntries(times(2000, (n) => [`apps/${n % 40}/${n}.yaml`, `name: app-${n}`]));
  importCommits(repo, [{ files }, ...times(60)]);
  const server = await serve(repo);
  const store = await openStore(server.url);
  await store.fetch('main');
  await store.fetch('main');
  expect(server.requests.map(({ method }) => method)).toEqual(['GET', 'POST', 'GET']);
  const tip = importCommits(repo, [{ files: { 'apps/0/0.yaml': 'changed' } }]);
  await store.fetch('main');
  expect(server.requests.at(-1).bytes).toBeLessThan(server.requests[1].bytes / 20);
  expect(await contentsOf(store.tree(tip))).toEqual({ ...files, 'apps/0/0.yaml': 'changed' });
});

describe('over HTTP', () => {
  test('a token is sent, may be rotated, and reaches no error', async () => {
    const repo = scratchRepository({ a: '1' });
    const server = await serve(repo, { token: TOKEN });
    let token = 'expired-token';
    const store = await openStore(server.url, { token: async () => token });
    expect(await failureOf(store.fetch('main'))).toBe(
      `Cannot fetch main from ${server.url}: the server answered HTTP 401. Give a token that is valid for this repository.`,
    );
    token = `${TOKEN}\n`;
    expect(await store.fetch('main')).toBe(repo.git('rev-parse', 'HEAD'));
  });

  test.each([`me:${TOKEN}@`, `${TOKEN}@`])('the credentials %s in a URL reach no error and no file', async (pair) => {
    const repo = scratchRepository({ a: '1' });
    let echo = false;
    const intercept = (_, response) => {
      if (!echo) return false;
      const line = `ERR no access for ${TOKEN}`;
      response.writeHead(200, { 'content-type': 'application/x-git-upload-pack-advertisement' });
      return response.end((line.length + 4).toString(16).padStart(4, '0') + line);
    };
    const server = await serve(repo, { token: TOKEN, intercept });
    const dir = scratchFolder();
    const store = await openStore(server.url.replace('//', `//${pair}`), { dir });
    expect(await store.fetch('main')).toBeDefined();
    echo = true;
    expect(await failureOf(store.fetch('main'))).toBe(`Cannot fetch main from ${server.url}: no access for [redacted]`);
    await server.down();
    expect(await failureOf(store.fetch('main'))).not.toContain(TOKEN);
    expect(fs.readFileSync(path.join(dir, 'cache.json'), 'utf8')).not.toContain(TOKEN);
  });

  test('a redirect to another host is followed without the token', async () => {
    const repo = scratchRepository({ a: '1' });
    const seen = [];
    const moved = await serve(repo, { intercept: ({ headers }) => void seen.push(headers.authorization) });
    const location = (request) => new URL(request.url, moved.url).href;
    const old = await serve(repo, {
      intercept: (request, response) => response.writeHead(301, { location: location(request) }).end(),
    });
    const store = await openStore(old.url, { token: async () => TOKEN });
    expect(await store.fetch('main')).toBe(repo.git('rev-parse', 'HEAD'));
    expect(seen).toEqual([undefined, undefined]);
  });

  test.each([
    ['cut short', (body) => body.subarray(0, -30), /closed before the answer was complete/],
    ['damaged', (body) => Buffer.from(body).fill(1, body.length - 60, body.length - 50), /damaged/],
  ])('a download that is %s is an error, and the next one works', async (_, spoil, message) => {
    const repo = scratchRepository({ a: '1' });
    let broken = true;
    const server = await serve(repo, { cut: (body, { method }) => (broken && method === 'POST' ? spoil(body) : body) });
    const store = await openStore(server.url);
    await expect(store.fetch('main')).rejects.toThrow(message);
    broken = false;
    expect(await contentsOf(store.tree(await store.fetch('main')))).toEqual({ a: '1' });
  });

  test('a login page, a silent server and a stop each end the fetch with their cause', async () => {
    const repo = scratchRepository({ a: '1' });
    const login = await serve(repo, { intercept: (_, response) => response.end('<html>Sign in</html>') });
    await expect((await openStore(login.url)).fetch('main')).rejects.toThrow(/may be a login page/);
    const silent = await serve(repo, { intercept: () => true });
    await expect((await openStore(silent.url, { silenceMs: 50 })).fetch('main')).rejects.toThrow(/was silent/);
    const store = await openStore(silent.url);
    const failure = failureOf(store.fetch('main'));
    await vi.waitFor(() => expect(silent.requests).toHaveLength(2), 10_000);
    await store.close();
    expect(await failure).toMatch(/Berth is stopping/);
  });
});

test('a watch on a local repository sees every push, to a new branch and after refs are packed', async () => {
  const repo = scratchRepository({ a: '1' });
  let seen = '';
  const tip = () => repo.remote('for-each-ref', '--format=%(objectname)', 'refs/heads/fleet/prod');
  const watcher = await watchLocalRepository(repo.bare, 'fleet/prod', () => {
    seen = tip();
  });
  onTestFinished(watcher.close);
  for (let round = 0; round < 6; round++) {
    const pushed = repo.commit({ a: `${round}` });
    repo.git('push', 'origin', 'HEAD:refs/heads/fleet/prod');
    await vi.waitFor(() => expect(seen).toBe(pushed), 10_000);
    if (round % 2) repo.remote('pack-refs', '--all');
  }
  expect(await watchLocalRepository('https://git.example.com/fleet.git', 'main', () => {})).toBeUndefined();
});
