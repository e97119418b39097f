import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { promisify } from 'node:util';
import { expect, test, vi } from 'vitest';
import { Reader } from '../../src/source/reader.ts';
import { berth, projectPath } from '../support/cli.ts';
import { scratchFolder } from '../support/files.ts';
import { configMap, errorsOf, problemsOf, read, treeOf, useBuildTools } from './support.ts';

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

const filled = (name, count, item = {}) =>
  JSON.stringify({ apiVersion: 'example.com/v1', kind: 'Big', metadata: { name }, spec: Array(count).fill(item) });
const planAt1GB = (files) => berth(['plan', scratchFolder(files)], { nodeArgs: ['--max-old-space-size=1024'] });

test.each([
  ['JSON', (n) => filled(`b${n}`, 150_000)],
  ['YAML', (n) => configMap(`b${n}`, `x:\n${'- {}\n'.repeat(140_000)}`)],
  ['a List', (n) => `{"kind":"List","items":[${['a', 'b', 'c'].map((name) => filled(name + n, 50_000))}]}`],
])('120 files of small values, each inside every limit, are refused under a 1 GB heap: %s', async (_, content) => {
  const { status, stdout } = await planAt1GB(many(120, content));
  expect([status, stdout]).toEqual([1, expect.stringContaining('past the limit of 5,000,000 values in total')]);
});

test('a repository just inside the limit on values is read, and a warm read refuses one more file', async () => {
  const files = many(33, (n) => filled(`b${n}`, 150_000, 0));
  files['data.json'] = JSON.stringify({ rows: [{ kind: 'a' }, ...Array(100_000).fill(0)] });
  const reader = new Reader();
  expect(problemsOf(await reader.read(treeOf(files)))).toEqual([]);
  const more = { ...files, 'more.json': filled('more', 100_000, 0) };
  expect(errorsOf(await reader.read(treeOf(more)))).toEqual([expect.stringContaining('5,000,000 values')]);
});

test('a commit that is in force is not held to the limit on values, and a refused read is not kept', async () => {
  const tree = treeOf(many(34, (n) => filled(`b${n}`, 150_000, 0)));
  const read = vi.spyOn(tree, 'read');
  const reader = new Reader();
  expect(errorsOf(await reader.read(tree))).toEqual([expect.stringContaining('5,000,000 values')]);
  expect(problemsOf(await reader.read(tree, { isInForce: true }))).toEqual([]);
  expect(read).toHaveBeenCalledTimes(2 * 34);
});

test("a build's input and output count too", async () => {
  await useBuildTools();
  const inputs = many(14, (n) => filled(`b${n}`, 150_000, 0));
  const built = await read({ ...inputs, 'kustomization.yaml': `resources: [${Object.keys(inputs)}]` });
  expect(errorsOf(built)).toEqual([expect.stringMatching(/^The inputs of kustomization.yaml .* 2,000,000 values/)]);
  const rendered = await read({
    ...many(33, (n) => filled(`b${n}`, 150_000, 0)),
    'berth.yaml': 'charts: [{path: chart}]',
    'chart/Chart.yaml': 'apiVersion: v2\nname: chart\nversion: 1.0.0',
    'chart/templates/a.yaml': configMap('a', 'x: [{{ repeat 100000 "{}, " }}{}]'),
  });
  expect(errorsOf(rendered)).toEqual([expect.stringContaining('5,000,000 values')]);
});

const tiny = (prefix, count) => Array.from({ length: count }, (_, n) => configMap(`${prefix}-${n}`)).join('---\n');

test('too many objects are refused, however small', async () => {
  const { status, stdout } = await planAt1GB(many(3, (n) => tiny(`c${n}`, 90_000)));
  expect([status, stdout]).toEqual([1, expect.stringContaining('limit of 250,000 objects')]);
});

test('the refusal of 100,001 documents is one error', async () => {
  const { status, stdout, stderr } = await planAt1GB({ 'a.yaml': tiny('c', 100_001) });
  expect([status, stdout]).toEqual([1, expect.stringContaining('limit of 100,000 documents')]);
  expect(stdout.length + stderr.length).toBeLessThan(1000);
});

test('past 500 problems of a severity, the rest are counted, and warnings never crowd out an error', async () => {
  const errors = errorsOf(await read(many(700, () => configMap('Bad'))));
  expect([errors.length, errors[0]]).toEqual([501, '200 more errors are not shown.']);
  const doubtful = many(501, (n) => configMap(`c${n}`, 'data: {}\ndata: {}'));
  const repository = await read({ ...doubtful, 'z.yaml': configMap('Bad') });
  expect([repository.problems.length, errorsOf(repository).length]).toEqual([502, 1]);
  expect(problemsOf(repository)).toContain('1 more warning is not shown.');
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
