import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { contentsOf, importCommits, openStore, serve } from './support.ts';

const filesIn = (dir, ending = '') =>
  fs.readdirSync(dir).flatMap((name) => (name.endsWith(ending) ? path.join(dir, name) : []));

test('a pinned commit can be read after a restart while Git is down', async () => {
  const repo = scratchRepository({ a: '1' });
  const server = await serve(repo);
  const dir = scratchFolder();
  const store = await openStore(server.url, { dir });
  await store.pin('in-force', await store.fetch('main'));
  await store.close();
  await server.down();
  const again = await openStore(server.url, { dir });
  await expect(again.fetch('main')).rejects.toThrow(/ECONNREFUSED/);
  expect(await contentsOf(again.tree(await again.pinned('in-force')))).toEqual({ a: '1' });
  expect(await (await openStore(repo.bare, { dir })).pinned('in-force')).toBeUndefined();
});

test.each([
  ['a pack is cut short', (dir) => fs.truncateSync(filesIn(dir, '.pack')[0], 40)],
  ['an index is overwritten', (dir) => fs.writeFileSync(filesIn(dir, '.idx')[1], 'junk')],
  ['a pack is gone', (dir) => fs.rmSync(filesIn(dir, '.pack')[2])],
  ['the manifest is empty', (dir) => fs.writeFileSync(path.join(dir, 'cache.json'), '')],
  ['the folder is gone', (dir) => fs.rmSync(dir, { recursive: true })],
])('the cache heals when %s', async (_, damage) => {
  const repo = scratchRepository();
  const dir = scratchFolder();
  const store = await openStore(repo.bare, { dir });
  for (const name of ['a', 'b', 'c']) {
    importCommits(repo, [{ files: { [name]: name } }]);
    await store.fetch('main');
  }
  await store.close();
  damage(dir);
  const healed = await openStore(repo.bare, { dir });
  const tip = await healed.fetch('main');
  expect(await contentsOf(healed.tree(tip))).toEqual({ a: 'a', b: 'b', c: 'c' });
  await healed.close();
  expect(await contentsOf((await openStore(repo.bare, { dir })).tree(tip))).toEqual({ a: 'a', b: 'b', c: 'c' });
});

test('many pushes leave few packs, and pins and held trees stay readable', async () => {
  const repo = scratchRepository({ kept: 'same', n: 'first' });
  const dir = scratchFolder();
  const store = await openStore(repo.bare, { dir });
  await store.pin('in-force', await store.fetch('main'));
  let held = null;
  for (let n = 0; n < 70; n++) {
    const tip = importCommits(repo, [{ files: { n: `${n}` } }]);
    await store.fetch('main');
    held ??= store.tree(tip);
    expect(await contentsOf(store.tree(tip))).toEqual({ kept: 'same', n: `${n}` });
  }
  await store.close();
  expect(filesIn(dir, '.pack').length).toBeLessThan(12);
  expect(await contentsOf(held)).toEqual({ kept: 'same', n: '0' });
  const again = await openStore(repo.bare, { dir });
  expect(await contentsOf(again.tree(await again.pinned('in-force')))).toEqual({ kept: 'same', n: 'first' });
});

test('what force-pushes leave behind is dropped', async () => {
  const repo = scratchRepository();
  repo.remote('config', 'core.compression', '0');
  const dir = scratchFolder();
  const store = await openStore(repo.bare, { dir });
  const MiB = 2 ** 20;
  for (let round = 0; round < 9; round++) {
    repo.remote('update-ref', '-d', 'refs/heads/main');
    importCommits(repo, [{ files: { blob: randomBytes(1.5 * MiB).toString('hex') } }]);
    await store.fetch('main');
  }
  await store.close();
  expect(filesIn(dir).reduce((sum, file) => sum + fs.statSync(file).size, 0)).toBeLessThan(10 * MiB);
});
