import fs from 'node:fs';
import { describe, expect, test } from 'vitest';
import { openCheckout } from '../../src/git/checkout.ts';
import { folderTree } from '../../src/source/folder.ts';
import { Reader } from '../../src/source/reader.ts';
import { scratchFolder, scratchRepository, writeFiles } from '../support/files.ts';
import { configMap, errorsOf, namesOf, objectsOf, problemsOf, read, treeOf } from './support.ts';

describe('the cache', () => {
  const files = { 'a.yaml': configMap('a'), 'b.yaml': 'apiVersion: a.io/v1\nkind: B\nmetadata: {name: b}' };

  test('hands back the same objects for unchanged files, and reads only what changed', async () => {
    const reader = new Reader();
    const before = await reader.read(treeOf({ ...files, 'c.yaml': configMap('c') }));
    const tree = treeOf({ ...files, 'c.yaml': configMap('d') });
    const opened = [];
    const after = await reader.read({ ...tree, read: (entry) => opened.push(entry.path) && tree.read(entry) });
    expect(after.objects.map((sourced, index) => sourced === before.objects[index])).toEqual([true, true, false]);
    expect(opened).toEqual(['c.yaml']);
  });

  test('follows a change of scope in another file', async () => {
    const reader = new Reader();
    await reader.read(treeOf(files));
    const after = await reader.read(
      treeOf({ ...files, 'berth.yaml': 'kinds: [{apiVersion: a.io/v1, kind: B, scope: Cluster}]' }),
    );
    expect(objectsOf(after)[1].metadata).toEqual({ name: 'b' });
  });

  test.each([
    [3, true],
    [5, false],
  ])('after %i reads of other trees, still holds a file: %s', async (reads, held) => {
    const reader = new Reader();
    const before = await reader.read(treeOf(files));
    for (let n = 0; n < reads; n++) await reader.read(treeOf({ 'a.yaml': configMap(`a${n}`) }));
    expect((await reader.read(treeOf(files))).objects[0] === before.objects[0]).toBe(held);
  });

  test('does not keep a failure to read', async () => {
    const reader = new Reader();
    const failed = await reader.read({ ...treeOf(files), read: () => Promise.reject(new Error('the disk failed')) });
    expect([failed.transient, errorsOf(failed)[0]]).toEqual([true, 'a.yaml cannot be read: the disk failed']);
    expect(await reader.read(treeOf(files))).toMatchObject({ transient: false, problems: [] });
  });

  test('sees an edit that keeps the size and the time', async () => {
    const [reader, folder] = [new Reader(), scratchFolder({ 'a.yaml': configMap('a') })];
    fs.utimesSync(`${folder}/a.yaml`, 1, 1);
    await reader.read(folderTree(folder));
    fs.renameSync(`${scratchFolder({ 'a.yaml': configMap('b') })}/a.yaml`, `${folder}/a.yaml`);
    fs.utimesSync(`${folder}/a.yaml`, 1, 1);
    expect(namesOf(await reader.read(folderTree(folder)))).toEqual(['b']);
  });
});

test('a long read reports progress and lets timers run', async () => {
  const tree = treeOf(Object.fromEntries(Array.from({ length: 50 }, (_, n) => [`${n}.yaml`, configMap(`c${n}`)])));
  const events = [];
  setImmediate(() => events.push('other work'));
  const onProgress = (done, total) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    events.push(`${done}/${total}`);
  };
  await new Reader().read(tree, { onProgress });
  expect(events).toContain('other work');
  expect(events.at(-1)).toBe('50/50');
});

describe('a file that gave objects in the commit in force', () => {
  const next = async (files) => errorsOf(await read(files, { inForce: await read({ 'app/a.yaml': configMap('a') }) }));

  test.each(['', '# apiVersion: v1\n', 'replicas: 2', 'apiVersion: v1\nkind: List\nitems: []'])(
    'may not become %j',
    async (text) => {
      expect(await next({ 'app/a.yaml': text })).toEqual([
        expect.stringMatching(/^app\/a.yaml gave 1 object in the commit in force and now gives none/),
      ]);
    },
  );

  test('may not vanish into an unlisted chart', async () => {
    expect(await next({ 'app/a.yaml': configMap('a'), 'app/Chart.yaml': '' })).toEqual([
      expect.stringContaining('now gives none'),
    ]);
  });

  test.each([
    ['deleted', {}],
    ['ignored', { 'app/a.yaml': configMap('a'), 'berth.yaml': 'ignore: [app]' }],
    ['emptied into another', { 'app/a.yaml': '', 'b.yaml': configMap('a') }],
  ])('may be %s', async (_, files) => {
    expect(await next(files)).toEqual([]);
  });
});

describe('the source folder', () => {
  const files = {
    'prod/berth.yaml': 'ignore: [old]',
    'prod/a.yaml': configMap('a'),
    'prod/old/b.yaml': configMap('b'),
    'prod2/c.yaml': configMap('c'),
  };

  test.each(['prod', './prod/', '/prod'])('%s has its own berth.yaml and names', async (folder) => {
    expect((await read(files, { folder })).objects.map(({ file }) => file)).toEqual(['a.yaml']);
  });

  test.each(['prdo', 'prod/a.yaml', '..'])('%s is an error, and not an empty repository', async (folder) => {
    expect(errorsOf(await read(files, { folder }))).toEqual([
      expect.stringContaining(`${folder} is the folder to read, but it`),
    ]);
  });
});

describe('a working tree and its commit read the same', () => {
  async function readBoth(files, prepare) {
    const repository = scratchRepository();
    writeFiles(repository.work, files);
    prepare?.(repository);
    const commit = repository.commit({});
    const fromCommit = await new Reader().read((await openCheckout(repository.work)).tree(commit), { folder: 'fleet' });
    const fromFolder = await new Reader().read(folderTree(repository.work), { folder: 'fleet' });
    expect([objectsOf(fromFolder), fromFolder.problems]).toEqual([objectsOf(fromCommit), fromCommit.problems]);
    return fromFolder;
  }

  test('without what Git ignores', async () => {
    const files = { '.gitignore': 'out/', 'fleet/ä b.yaml': configMap('a'), 'fleet/out/b.yaml': configMap('b') };
    expect(namesOf(await readBoth(files))).toEqual(['a']);
  });

  test('with links followed inside the repository and never out of it', async () => {
    const outside = scratchFolder({ 'x.yaml': configMap('outside') });
    const links = {
      'file.yaml': '../shared/b.yaml',
      folder: '../more',
      'again.yaml': 'a.yaml',
      up: '..',
      'absolute.yaml': `${outside}/x.yaml`,
      out: `../../${outside.split('/').at(-1)}`,
      'loop.yaml': 'loop.yaml',
    };
    const files = {
      'fleet/a.yaml': configMap('a'),
      'shared/b.yaml': configMap('b'),
      'more/c.yaml': configMap('c'),
      'd.yaml': configMap('d'),
    };
    const repository = await readBoth(files, ({ work }) => {
      for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, `${work}/fleet/${name}`);
    });
    expect(namesOf(repository)).toEqual(['a', 'b', 'c']);
    expect(problemsOf(repository)).toEqual(
      ['absolute.yaml', 'loop.yaml', 'out'].map(
        (name) => `${name} is a symbolic link whose target leaves the repository or loops. It is not read.`,
      ),
    );
  });

  test('with a submodule named', async () => {
    const { bare } = scratchRepository({ 'b.yaml': configMap('b') });
    const repository = await readBoth({ 'fleet/a.yaml': configMap('a') }, ({ git }) =>
      git('-c', 'protocol.file.allow=always', 'submodule', 'add', bare, 'fleet/vendor'),
    );
    expect(namesOf(repository)).toEqual(['a']);
    expect(problemsOf(repository)).toEqual([expect.stringContaining('vendor is a Git submodule')]);
  });
});

describe('Git as it is found', () => {
  const readAt = (folder) => new Reader().read(folderTree(folder));
  const start = () => scratchRepository({ 'a.yaml': configMap('a'), 'app/b.yaml': configMap('b') });

  test('a linked worktree and a shallow clone, with uncommitted edits', async () => {
    const { git, bare } = start();
    const [linked, shallow] = [scratchFolder(), scratchFolder()];
    git('worktree', 'add', '--detach', linked);
    git('clone', '--depth=1', `file://${bare}`, shallow);
    for (const folder of [linked, shallow]) {
      writeFiles(folder, { 'a.yaml': null, 'c.yaml': configMap('c') });
      expect(namesOf(await readAt(folder))).toEqual(['b', 'c']);
    }
  });

  test('a sparse checkout is not taken for a removal', async () => {
    const { git, work } = start();
    git('sparse-checkout', 'set', 'other');
    expect(errorsOf(await readAt(work))).toEqual([
      expect.stringContaining('app/b.yaml cannot be read: this sparse checkout'),
    ]);
  });

  test('a tracked folder that became a link out is not read', async () => {
    const { work } = start();
    writeFiles(work, { app: null });
    fs.symlinkSync(scratchFolder({ 'b.yaml': configMap('outside') }), `${work}/app`);
    expect(namesOf(await readAt(work))).toEqual(['a']);
  });
});
