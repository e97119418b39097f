import fs from 'node:fs';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { configSchema, DEFAULT_CONFIG } from '../../src/api/config.ts';
import { projectPath } from '../support/cli.ts';
import { configMap, errorsOf, namesOf, read } from './support.ts';

test('berth.schema.json is what the schema gives (UPDATE_SCHEMA=1 rewrites it)', () => {
  const file = projectPath('berth.schema.json');
  const schema = { title: 'berth.yaml', ...z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' }) };
  if (process.env.UPDATE_SCHEMA) fs.writeFileSync(file, `${JSON.stringify(schema, null, 2)}\n`);
  expect(JSON.parse(fs.readFileSync(file, 'utf8'))).toEqual(schema);
});

test('the berth.yaml in the manual is valid and has every setting', async () => {
  const [, text] = /```yaml\n(# yaml-language-server.*?)```/s.exec(
    fs.readFileSync(projectPath('docs/repository.md'), 'utf8'),
  );
  const { problems } = await read({ 'berth.yaml': text });
  expect(problems.map(({ message }) => message)).toEqual([
    expect.stringMatching(/^sources.*does not exist/),
    expect.stringMatching(/^charts.*does not exist/),
    expect.stringMatching(/^charts.*does not exist/),
  ]);
  for (const setting of Object.keys(configSchema.shape)) expect(text).toContain(`\n${setting}:`);
});

test.each(['', '# later\n', 'ignore:\ncharts:\n'])('%j gives the defaults', async (text) => {
  expect(await read({ 'berth.yaml': text })).toMatchObject({ config: DEFAULT_CONFIG, problems: [] });
});

test.each([
  ['ignored: [a]', 'berth.yaml:1 ignored is not a field. Did you mean ignore?'],
  ['ignore: a', 'berth.yaml:1 ignore has to be a list, but is a string. Start each item with "- ".'],
  ['ignore: [a\\b]', 'has a backslash'],
  ['removals:\n  maxPercent: 120', 'berth.yaml:2 removals.maxPercent has to be at most 100.'],
  ['rebalance:\n  schedule: "61 * * * *"', 'berth.yaml:2 rebalance.schedule cannot be "61 * * * *".'],
  ['rebalance:\n  schedule: nightly', 'Write a cron expression'],
  [
    'rebalance:\n  schedule: 0 3 * * *\n  timezone: Europe/Dublim',
    'berth.yaml:3 rebalance.timezone cannot be "Europe/Dublim".',
  ],
  ['kinds: [{apiVersion: a.io/v1, kind: A, replicasPath: spec.size}]', 'kinds[0].replicasPath has to start with /.'],
  ['ignore: []\n---\ncharts: []', 'berth.yaml:3 A second document starts here.'],
  ['- a', 'The file has to be a map'],
])('%j is an error', async (text, expected) => {
  expect(errorsOf(await read({ 'berth.yaml': text }))).toEqual([expect.stringContaining(expected)]);
});

test('two settings files are an error', async () => {
  expect(errorsOf(await read({ 'berth.yaml': '', 'berth.yml': '' }))).toEqual([
    'berth.yaml has berth.yml beside it. Keep only one.',
  ]);
});

test("a custom kind's replica count is checked", async () => {
  const repository = await read({
    'berth.yaml': 'kinds: [{apiVersion: a.io/v1, kind: A, replicasPath: /spec/size}]',
    'a.yaml': 'apiVersion: a.io/v1\nkind: A\nmetadata: {name: a}\nspec:\n  size: -1',
  });
  expect(errorsOf(repository)).toEqual(['a.yaml:5 A default/a: spec.size has to be a whole number from 0, but is -1.']);
});

test.each([
  ['a.yaml', ['b']],
  ['/a.yaml', ['b', 'deep']],
  ['x', ['a']],
  ['x/**', ['a']],
  ['./x/y', ['a', 'b']],
  ['*.yml', ['a', 'deep']],
])('ignoring %s leaves %j', async (pattern, names) => {
  const files = { 'a.yaml': configMap('a'), 'x/b (1).yml': configMap('b'), 'x/y/a.yaml': configMap('deep') };
  expect(namesOf(await read({ ...files, 'berth.yaml': `ignore: ['${pattern}']` }))).toEqual(names);
});
