import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { openCheckout } from '../../src/git/checkout.ts';
import { mergeLines } from '../../src/git/merge-lines.ts';
import { Reader } from '../../src/source/reader.ts';
import { berth } from '../support/cli.ts';
import { scratchFolder, scratchRepository, writeFiles } from '../support/files.ts';
import { contentsOf, failureOf, openStore, times } from './support.ts';

const lines = (changes = {}) => times(9, (n) => `${changes[n] ?? `line ${n}`}\n`).join('');

/** A repository on the branch topic, which is behind main. */
function diverged(start, onMain, onTopic) {
  const repo = scratchRepository(start);
  repo.git('branch', 'topic');
  repo.push(onMain);
  repo.git('switch', 'topic');
  repo.push(onTopic);
  return repo;
}

function cloneOf(repo, ...flags) {
  const clone = scratchFolder();
  repo.git('clone', ...flags, pathToFileURL(repo.bare).href, clone);
  return clone;
}

const readAt = async (folder, ref) => {
  const checkout = await openCheckout(folder);
  return contentsOf(checkout.tree(await checkout.resolve(ref), checkout.folder));
};

test('a commit is read from a packed clone, a linked worktree and a clone that borrows its objects', async () => {
  const repo = scratchRepository({ 'fleet/a': '1' });
  repo.git('tag', '-a', '-m', 'One', 'v1');
  repo.push({ 'fleet/a': '2' });
  repo.git('gc');
  const [linked, borrowing] = [scratchFolder(), scratchFolder()];
  repo.git('worktree', 'add', '--detach', linked);
  repo.git('clone', '--shared', repo.work, borrowing);
  for (const root of [repo.work, linked, borrowing]) {
    expect(await readAt(path.join(root, 'fleet'), 'v1')).toEqual({ a: '1' });
  }
  expect(await openCheckout(scratchFolder())).toBeUndefined();
});

test('a clone that lacks something names the cause', async () => {
  const repo = diverged({ a: '1' }, { a: '2' }, { b: '1' });
  const shallow = await openCheckout(cloneOf(repo, '--depth=1', '--no-single-branch'));
  expect(await failureOf(shallow.resolve('HEAD~1'))).toMatch(/This clone is shallow/);
  expect(await failureOf(shallow.resolve('topic'))).toMatch(/Did you mean origin\/topic\?/);
  expect(await failureOf(shallow.resolve('--all'))).toMatch(/is not a branch, tag or commit/);
  expect(await failureOf(shallow.mergedTree('main', 'origin/topic'))).toMatch(/no commit in common.*is shallow/);
  repo.remote('config', 'uploadpack.allowFilter', 'true');
  expect(await failureOf(readAt(cloneOf(repo, '--filter=blob:none'), 'HEAD~1'))).toMatch(/partial clone/);
});

test('a submodule and an LFS pointer are named, in a clone and in the cache alike', async () => {
  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 12\n`;
  const repo = scratchRepository({ 'big.yaml': pointer });
  fs.mkdirSync(path.join(repo.work, 'vendor'));
  repo.git('update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},vendor`);
  const tip = repo.push({});
  const store = await openStore(repo.bare);
  await store.fetch('main');
  for (const history of [store, await openCheckout(repo.work)]) {
    expect((await new Reader().read(history.tree(tip))).problems).toMatchObject([
      { file: 'big.yaml', message: expect.stringContaining('LFS') },
      { file: 'vendor', message: expect.stringContaining('submodule') },
    ]);
  }
});

test("a branch's tip is the newest of the local and the fetched one", async () => {
  const repo = scratchRepository({ a: '1' });
  const pushed = repo.push({ a: '2' });
  repo.git('reset', '--hard', 'HEAD~1');
  const checkout = await openCheckout(repo.work);
  expect([await checkout.branchTip('main'), await checkout.branchTip('absent')]).toEqual([pushed, undefined]);
});

describe('a merge', () => {
  test('gives what git merge gives', async () => {
    const repo = diverged(
      { both: lines(), moved: lines({ 0: 'moves' }), gone: 'x', dropped: 'y' },
      { both: lines({ 1: 'main' }), moved: null, 'dir/moved': lines({ 0: 'moves' }), gone: null, new: 'same' },
      { both: lines({ 7: 'topic' }), moved: lines({ 0: 'moves', 4: 'topic' }), dropped: null, new: 'same' },
    );
    const { tree, conflicts } = await (await openCheckout(repo.work)).mergedTree('main', 'topic');
    repo.git('merge', '--no-edit', 'main');
    expect([await contentsOf(tree), conflicts]).toEqual([await readAt(repo.work, 'HEAD'), []]);
  });

  test('lists each kind of conflict', async () => {
    const repo = diverged(
      { edited: lines(), deleted: lines({ 0: 'other' }) },
      { edited: lines({ 3: 'main' }), deleted: null, added: 'main', clash: 'file' },
      { edited: lines({ 4: 'topic' }), deleted: 'topic', added: 'topic', 'clash/inside': 'folder' },
    );
    const { conflicts } = await (await openCheckout(repo.work)).mergedTree('main', 'topic');
    expect(conflicts).toEqual(['added', 'clash', 'deleted', 'edited']);
  });

  test('of the working tree takes edits, new files and deletions, and no ignored file', async () => {
    const repo = diverged({ '.gitignore': 'scratch', a: lines(), b: '1' }, { a: lines({ 1: 'main' }) }, { c: '1' });
    writeFiles(repo.work, { a: lines({ 7: 'unsaved' }).replaceAll('\n', '\r\n'), b: null, d: 'new', scratch: 'no' });
    const { tree } = await (await openCheckout(repo.work)).mergedTree('main', undefined);
    const a = lines({ 1: 'main', 7: 'unsaved' });
    expect(await contentsOf(tree)).toEqual({ '.gitignore': 'scratch', a, c: '1', d: 'new' });
  });

  test('of lines agrees with git merge-file', () => {
    const edits = fc.dictionary(fc.nat(8).map(String), fc.constantFrom('edit', 'drop', 'add'), { maxKeys: 3 });
    const edited = (changes, side) =>
      times(9, (n) => {
        const own = `${side} ${n}\n`;
        return { edit: own, drop: '', add: `line ${n}\n${own}` }[changes[n]] ?? `line ${n}\n`;
      }).join('');
    const outcomes = new Set();
    const agrees = (ours, theirs) => {
      const files = { ancestor: lines(), base: edited(ours, 'base'), head: edited(theirs, 'head') };
      const git = spawnSync('git', ['merge-file', '-p', 'base', 'ancestor', 'head'], { cwd: scratchFolder(files) });
      const { bytes, clean } = mergeLines(...Object.values(files).map((text) => Buffer.from(text)));
      expect(clean && `${bytes}`).toBe(git.status === 0 && `${git.stdout}`);
      outcomes.add(clean);
    };
    fc.assert(fc.property(edits, edits, agrees), { seed: 11, numRuns: 120 });
    expect(outcomes.size).toBe(2);
  });
});

test('berth approve pushes an empty commit that the cache reads, and leaves staged work alone', async () => {
  const repo = scratchRepository({ a: '1' });
  repo.git('config', 'user.name', 'Test');
  repo.git('config', 'user.email', 'test@example.com');
  writeFiles(repo.work, { a: 'staged' });
  repo.git('add', 'a');
  const [done, wrong] = await Promise.all([
    berth(['approve', '3F9C01AB', '--push'], { cwd: repo.work }),
    berth(['approve', '3f9c', repo.work]),
  ]);
  expect(done).toMatchObject({ status: 0, stdout: expect.stringMatching(/^Approved 3f9c01ab .* Pushed to origin/) });
  expect(wrong).toMatchObject({ status: 2, stderr: expect.stringContaining('8 hexadecimal digits') });
  const store = await openStore(repo.bare);
  const tip = await store.fetch('main');
  expect([[...(await store.approvals(tip))], await store.readText(tip, 'a')]).toEqual([['3f9c01ab'], '1']);
  expect(repo.git('status', '--short')).toBe('M  a');
});
