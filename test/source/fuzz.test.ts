import fs from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatImage, parseImage } from '../../src/api/image.ts';
import { parseQuantity } from '../../src/api/quantity.ts';
import { parseInFull } from '../../src/api/yaml/documents.ts';
import { AliasBudget } from '../../src/api/yaml/limits.ts';
import { parseSimple } from '../../src/api/yaml/simple.ts';
import { parseYaml } from '../../src/api/yaml.ts';
import { projectPath } from '../support/cli.ts';
import { deployment, read, runs } from './support.ts';

const example = projectPath('example-repo');
const SAMPLES = fs
  .readdirSync(example, { recursive: true, encoding: 'utf8' })
  .filter((name) => /^(apps|clusters|platform)\/.*\.yaml$/.test(name) && !/kustomization|values/.test(name))
  .sort()
  .flatMap((name) => fs.readFileSync(`${example}/${name}`, 'utf8').split(/^---\n/m));

const PIECES = [
  ...' \n\t#:-"\'\\|>&*!%?{}[],~0a\xa0\ufeff',
  '  ',
  ': ',
  '- ',
  ' #',
  '\n  ',
  '\n    ',
  '|\n',
  '|-\n',
  '&a ',
  '*a',
  '<<: ',
  'no',
  '__proto__',
  '\n---\n',
];

/** A sample with a few pieces put in or cut out. */
const mangled = (samples, pieces = PIECES) =>
  fc
    .tuple(
      fc.constantFrom(...samples),
      fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(3), fc.constantFrom('', ...pieces)), { maxLength: 4 }),
    )
    .map(([sample, edits]) =>
      edits.reduce((text, [seed, cut, piece]) => {
        const at = seed % (text.length + 1);
        return text.slice(0, at) + piece + text.slice(at + cut);
      }, sample),
    );

test('whatever the quick parser accepts, the full parser reads the same and without a doubt', () => {
  const small = [
    'a: |\n  x\n\n   y\nb: |-\n  z\n',
    'a:\n- b: 1\n  c:\n  - d\n- |\n  e\n- "f\\n" # g\nh:\n',
    "a: {b: [1, 'c', d e], \"f\": {}, g: -1}\n'h': x:y\n",
    'a:\n  b:\n    - c\n  # d\n  e: f #g\ni: [j]',
  ];
  let accepted = 0;
  const agree = (text) => {
    const value = text.includes('\n---') ? undefined : parseSimple(text);
    if (value === undefined) return;
    accepted++;
    expect(JSON.stringify(parseInFull({ text, line: 1 }, new AliasBudget()))).toBe(
      JSON.stringify({ value, doubts: [] }),
    );
  };
  fc.assert(fc.property(mangled(small), agree), runs(15_000));
  fc.assert(fc.property(mangled(SAMPLES), agree), runs(1000));
  expect(accepted).toBeGreaterThan(3000);
  expect([...small, ...SAMPLES].filter((text) => !parseSimple(text)).length).toBeLessThan(3);
});

function expectClean({ problems, objects }, lines = Infinity) {
  for (const { file, line = 1, message } of problems) {
    expect(file).toBeDefined();
    expect(line).toBeLessThanOrEqual(lines);
    expect(message).not.toMatch(/undefined|\[object|\n|is not valid\.$|hunter2/);
  }
  for (const { object } of objects) expect(object.metadata.name).toMatch(/^[a-z0-9]/);
}

test('mangled text gives objects or clean errors', async () => {
  const check = async (text) => expectClean(await read({ 'a.yaml': text }), text.split('\n').length);
  await fc.assert(fc.asyncProperty(mangled(SAMPLES), check), runs(1000));
});

test('a mangled Secret is never quoted', async () => {
  const [head, tail] = [
    'apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: ',
    '\n  user: app\n',
  ];
  const around = fc.string({ unit: fc.constantFrom(...PIECES.filter((piece) => !piece.includes('\n'))), maxLength: 3 });
  const check = async (before, after) =>
    expectClean(await read({ 'a.yaml': `${head}${before}hunter2${after}${tail}` }));
  await fc.assert(fc.asyncProperty(around, around, check), runs(500));
});

test('any value in any field gives objects or clean errors', async () => {
  const config = {
    ignore: ['a'],
    kinds: [{ apiVersion: 'a.io/v1', kind: 'A', replicasPath: '/a' }],
    removals: { maxObjects: 1 },
  };
  const slotsOf = (holder) =>
    Object.entries(holder).flatMap(([key, value]) => [
      [holder, key],
      ...(value && typeof value === 'object' ? slotsOf(value) : []),
    ]);
  const odd = fc.constantFrom(null, '', 'x', -1, 1.5, 1e21, true, [], [null], [[]], {}, { toString: 1 }, [
    { toString: 1 },
  ]);
  const check = async (sample, seed, value) => {
    const object = sample ? parseYaml(sample) : structuredClone(config);
    const slots = slotsOf(object);
    const [holder, key] = slots[seed % slots.length];
    holder[key] = value;
    expectClean(await read({ [sample ? 'a.json' : 'berth.yaml']: JSON.stringify(object) }));
  };
  await fc.assert(fc.asyncProperty(fc.constantFrom('', ...SAMPLES), fc.noBias(fc.nat()), odd, check), runs(2000));
});

test('random bytes give clean errors', async () => {
  const check = async (bytes) =>
    expectClean(await read({ 'a.yaml': Buffer.concat([bytes, Buffer.from(deployment('web'))]) }));
  await fc.assert(fc.asyncProperty(fc.uint8Array(), check), runs(200));
});

test.each([
  ['quantity', ['250m', '1.5Gi', '1e3'], (text) => Number.isFinite(parseQuantity(text))],
  ['image', ['a.io:5000/b/c:1', `b@sha256:${'a'.repeat(64)}`], (text) => formatImage(parseImage(text)) === text],
])('a mangled %s is read soundly or refused cleanly', (what, samples, isSound) => {
  const check = (text) => {
    try {
      return isSound(text);
    } catch (error) {
      return error.constructor === Error && error.message.includes(what);
    }
  };
  fc.assert(fc.property(mangled(samples, [...'./:@-+eEiK9 \n', '999']), check), runs(2000));
});
