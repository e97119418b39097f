import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { StaleTipError } from '../../src/git/store.ts';
import { scratchRepository } from '../support/files.ts';
import { contentsOf, importCommits, openStore, serve } from './support.ts';

const BRANCH = 'berth/status';
const publish = (store, files, options) =>
  store.publish(BRANCH, new Map(Object.entries(files)), {
    message: 'Report',
    owns: (file) => !file.startsWith('theirs'),
    ...options,
  });
const isPush = ({ url }) => url.endsWith('/git-receive-pack');

test('starts a branch, changes only what differs, and makes no commit for the same files', async () => {
  const repo = scratchRepository({ a: '1' });
  const store = await openStore(repo.bare);
  const first = await publish(store, { 'README.md': 'hi', 'b/one': '1', 'b/two': '2', 'c/gone': '3' });
  expect(first).toEqual({ tip: repo.remote('rev-parse', BRANCH), committed: true });
  const files = { 'README.md': 'hi', 'b/one': '1', 'b/two': 'ü' };
  const second = await publish(store, files, { message: 'Move web\n\nBecause.' });
  expect(repo.remote('diff', '--name-status', first.tip, second.tip)).toBe('M\tb/two\nD\tc/gone');
  expect(repo.remote('log', '-1', '--format=%an|%s|%b', BRANCH)).toBe('Berth|Move web|Because.');
  expect(await publish(store, files)).toEqual({ tip: second.tip, committed: false });
  expect(await publish(await openStore(repo.bare), files)).toEqual({ tip: second.tip, committed: false });
});

test('whatever is published is what Git reads back, in trees that it finds sound', async () => {
  const repo = scratchRepository();
  const store = await openStore(repo.bare);
  const name = fc.constantFrom('a', 'a.b', 'a-b', 'a0', 'é', '日本', '😀', 'Ａ', 'A b');
  const file = fc.array(name, { minLength: 1, maxLength: 3 }).map((parts) => parts.join('/'));
  const sets = fc.sample(fc.array(fc.tuple(file, fc.string()), { maxLength: 12 }), { seed: 7, numRuns: 15 });
  for (const entries of sets) {
    const files = Object.fromEntries(
      entries.filter(([one]) => !entries.some(([other]) => other.startsWith(`${one}/`))),
    );
    const { tip } = await publish(store, files);
    const listed = repo.remote('ls-tree', '-rz', '--name-only', BRANCH).split('\0').filter(Boolean);
    expect(listed.sort()).toEqual(Object.keys(files).sort());
    expect(await contentsOf(store.tree(tip))).toEqual(files);
  }
  expect(repo.remote('fsck', '--strict', '--no-dangling')).toBe('');
});

test('when someone else pushes first, both commits survive', async () => {
  const repo = scratchRepository();
  let theirs = null;
  const intercept = (request) => {
    if (isPush(request)) theirs ??= importCommits(repo, [{ files: { 'theirs.md': 'note' } }], BRANCH);
  };
  await publish(await openStore(repo.bare), { ours: '1' });
  const store = await openStore((await serve(repo, { intercept })).url);
  const { tip } = await publish(store, { ours: '2' });
  expect(repo.remote('rev-parse', `${BRANCH}^`)).toBe(theirs);
  expect(await contentsOf(store.tree(tip))).toEqual({ ours: '2', 'theirs.md': 'note' });
});

test('writers that race each land a commit', async () => {
  const repo = scratchRepository();
  const names = ['a', 'b', 'c'];
  const write = async (name) =>
    publish(await openStore(repo.bare), { [name]: name }, { owns: (file) => file === name });
  await Promise.all(names.map(write));
  expect(repo.remote('ls-tree', '--name-only', BRANCH).split('\n')).toEqual(names);
  expect(repo.remote('rev-list', '--count', BRANCH)).toBe('3');
});

test('files worked out from an older tip are refused', async () => {
  const repo = scratchRepository();
  const store = await openStore(repo.bare);
  const tip = await store.edit(BRANCH, undefined, new Map([['ours', '1']]), 'One\n');
  const moved = importCommits(repo, [{ files: { ours: 'newer' } }], BRANCH);
  const error = await store.edit(BRANCH, tip, new Map([['ours', '2']]), 'Two\n').catch((thrown) => thrown);
  expect(error).toBeInstanceOf(StaleTipError);
  expect([error.tip, repo.remote('rev-parse', BRANCH)]).toEqual([moved, moved]);
});

test('a push whose answer is lost is not made twice', async () => {
  const repo = scratchRepository();
  const server = await serve(repo, { cut: (body, request) => (isPush(request) ? body.subarray(0, 3) : body) });
  const result = await publish(await openStore(server.url), { ours: '1' });
  expect(result).toEqual({ tip: repo.remote('rev-parse', BRANCH), committed: true });
  expect(repo.remote('rev-list', '--count', BRANCH)).toBe('1');
});

test("a protected branch gives the server's reason, after one try", async () => {
  const repo = scratchRepository();
  const hook = '#!/bin/sh\necho "Pushes need a review." >&2\nexit 1\n';
  fs.writeFileSync(path.join(repo.bare, 'hooks', 'pre-receive'), hook, { mode: 0o755 });
  const server = await serve(repo);
  await expect(publish(await openStore(server.url), { ours: '1' })).rejects.toThrow(
    /Cannot push berth\/status to .*pre-receive hook declined.*Pushes need a review/,
  );
  expect(server.requests.filter((request) => request.path.endsWith('/git-receive-pack'))).toHaveLength(1);
});

test('a branch that was deleted, and collected, starts again', async () => {
  const repo = scratchRepository({ a: '1' });
  const store = await openStore(repo.bare);
  await publish(store, { 'b/ours': '1' });
  repo.remote('branch', '-D', BRANCH);
  repo.remote('gc', '--prune=now');
  expect((await publish(store, { 'b/ours': '1' })).committed).toBe(true);
  expect(repo.remote('show', `${BRANCH}:b/ours`)).toBe('1');
});

test('a branch that stands in the way of the name is named', async () => {
  const repo = scratchRepository({ a: '1' });
  repo.remote('branch', 'berth', 'main');
  await expect(publish(await openStore(repo.bare), { ours: '1' })).rejects.toThrow(/refs\/heads\/berth' exists/);
});

test.each(['../out', '.git/config', 'a//b', '/a'])('the path %s is refused', async (file) => {
  const store = await openStore(scratchRepository().bare);
  await expect(publish(store, { [file]: '1' })).rejects.toThrow('is not a path that Git can store');
});
