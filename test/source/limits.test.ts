import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { Reader } from '../../src/source/reader.ts';
import { projectPath } from '../support/cli.ts';
import { scratchFolder } from '../support/files.ts';
import { configMap, errorsOf, read } from './support.ts';

const MiB = 2 ** 20;
const aliasBomb = (levels) =>
  Array.from({ length: levels }, (_, n) => `a${n}: &a${n} [${Array(9).fill(n ? `*a${n - 1}` : '{}')}]\n`).join('');
const many = (count, content) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`${n}.yaml`, content(n)]));

test('input past each limit is refused under a 300 MB heap', async () => {
  const one = (rest) => scratchFolder({ 'a.yaml': configMap('a', rest) });
  const sparse = (count, size) => {
    const folder = scratchFolder(many(count, () => ''));
    for (const name of fs.readdirSync(folder)) fs.truncateSync(`${folder}/${name}`, size);
    return folder;
  };
  const cases = {
    'limit of 16 MiB a file': sparse(1, 4096 * MiB),
    'limit of 128 MiB in total': sparse(100, 15 * MiB),
    'aliases in this file expand past the limit': one(aliasBomb(20)),
    '128 MiB in total': scratchFolder(many(100, (n) => configMap(`c${n}`, aliasBomb(5)))),
    'deeper than the limit of 100 levels': one(`x: ${'['.repeat(MiB)}`),
    'limit of 100 levels': scratchFolder({ 'a.json': `{"kind":${'['.repeat(100_000)}${']'.repeat(100_000)}}` }),
    'limit of 600,000 tokens': one(`x: [${'1,'.repeat(MiB)}]`),
    'limit of 4 MiB': one(`x: "${'a'.repeat(15 * MiB)}"`),
    'limit of 100,000 documents': scratchFolder({ 'a.yaml': `kind: List\nitems: [${'1,'.repeat(100_001)}]` }),
  };
  const script = `
    import { folderTree } from './src/source/folder.ts';
    import { Reader } from './src/source/reader.ts';
    for (const folder of process.argv.slice(1)) {
      console.log((await new Reader().read(folderTree(folder))).problems[0]?.message);
    }`;
  const node = ['--max-old-space-size=300', '--import', 'tsx', '--input-type=module', '--eval', script];
  const { stdout } = await promisify(execFile)(process.execPath, [...node, ...Object.values(cases)], {
    cwd: projectPath(''),
  });
  expect(stdout.trim().split('\n')).toEqual(Object.keys(cases).map((message) => expect.stringContaining(message)));
});

test('too many files are refused before any is read', async () => {
  const tree = { list: async () => Array(500_001).fill({ path: 'a.yaml', type: 'file', id: 'a' }) };
  expect(errorsOf(await new Reader().read(tree))).toEqual(['The repository is past the limit of 500,000 files.']);
});

test('an alias bomb never reaches kustomize', async () => {
  const repository = await read({
    'kustomization.yaml': 'resources: [a.yaml]',
    'a.yaml': configMap('a', aliasBomb(20)),
  });
  expect(errorsOf(repository)).toEqual([expect.stringMatching(/^a.yaml:\d+ The aliases in this file expand/)]);
});

test.each(['Bad', 'twice'])('a file of a thousand mistakes gives a few hundred errors (%s)', async (name) => {
  const { length } = errorsOf(await read({ 'a.yaml': configMap(name, '---\n').repeat(1000) }));
  expect([200, 201]).toContain(length);
});

test('a Kubernetes object of the largest size, nested 100 deep, is within the limits', async () => {
  const rest = `data:\n  a: "${'a\\n'.repeat(MiB / 2)}"\nx: ${'['.repeat(99)}${']'.repeat(99)}`;
  expect(await read({ 'a.yaml': configMap('a', rest) })).toMatchObject({ problems: [], objects: [{}] });
});
