import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseYaml, toYaml, toYamlDocuments } from '../../src/api/yaml.ts';
import { findTool } from '../../src/sandbox/tools.ts';
import { errorsOf, objectsOf, read, runs, SAVED_AS } from './support.ts';

let kubectl: string;
beforeAll(async () => {
  kubectl = await findTool('kubectl');
});

/** The specs of a file's objects, as kubectl reads them with no server. */
function readByKubectl(input) {
  const args = ['label', '--local', '-f', '-', '-o', 'json', 'seen=yes'];
  const env = { KUBECONFIG: '/dev/null', KUBERC: 'off' };
  const output = execFileSync(kubectl, args, { input, env, encoding: 'utf8', stdio: 'pipe', maxBuffer: 1 << 28 });
  return output.split(/^(?=\{)/m).map((text) => JSON.parse(text).spec);
}

async function readByBerth(input) {
  const repository = await read({ 'a.yaml': input });
  expect(errorsOf(repository)).toEqual([]);
  return objectsOf(repository).map(({ spec }) => spec);
}

const thing = (spec, index = 0) =>
  `apiVersion: example.com/v1\nkind: Thing\nmetadata:\n  name: t${index}\nspec:${spec}\n`;
const things = (specs) => specs.map(thing).join('---\n');

const SCALARS =
  `0644 0400 0o644 0O17 08 09.5 00 -0 +1 -017 0x1F 0X1f -0x1f 0b101 0b2 0x 1e3 1E3 1e+3 1e-3 e3 1e 1_000 _1 1_ 1__0 0_8
  1. .5 -.5 +.5 . .. ._5 1.5.2 1.10 1.0 1,000 12:30 190:20:30 2001-01-01 2001-01-01T10:00:00Z yes Yes YES yEs no No NO on On ON oN
  off Off OFF y Y n N true True TRUE tRUE false null Null NULL nULL ~ ~a inf NaN .Nan 100m 1Gi 1e999 9007199254740991 = a#b a:b
  -a --a ?a :a 1.2e3 ٣ é 1/2 $(A) http://a/b?c=d#e`.split(/\s+/);

const STRUCTURES = [
  '\n  base: &b {x: 1, z: 2}\n  copy:\n    <<: *b\n    z: 3',
  '\n  a: &a {k: 1}\n  b: &b {k: 2, j: 2}\n  c: {<<: [*a, *b]}',
  '\n  a: &a {k: 1}\n  c:\n    k: 2\n    <<: *a',
  '\n  k: 1\n  k: 2',
  '\n  list: [a,\n b,\nc]',
  '\n  text: "a\n b"',
  '\n  text: a\n    b\n\n    c',
  '\n  a: |\n    x\n\n     y\n    # z\n\n  b: |-\n    x\n  c: |+\n    x\n\n  d: >\n    x\n    y\n  e: |2\n      x\n',
  '\n  on: 1\n  0644: 2\n  1.5: 3\n  "no": 4',
  '\n  constructor: 1\n  toString: 2\n  __proto__: {polluted: true}',
  '\n  a: !!str 1\n  b: !!int "2"\n  c: !!binary aGk=\n  d: !!float 1\n  e: !Ref x',
  "\n  a: \"\\u00e9\\x41\\t\\e\\0\\U0001F600\"\n  b: 'it''s'",
  '\n  a:\n  - b\n  -\n  - - c\n  - d: 1\n    e:\n  f:\t1',
  '\n  a: {b: , c}\n  d: [e: 1]\n  ? f\n  : g',
  `\n  a: &a x\n  b: [${Array(120).fill('*a')}]`,
];

describe('what kubectl reads, Berth reads the same', () => {
  test('scalars, in blocks and in flow', async () => {
    const flow = SCALARS.filter((text) => !/^[?:]|[,?]/.test(text));
    const input = things([...SCALARS.map((text) => `\n  v: ${text}`), ...flow.map((text) => ` [${text}]`)]);
    expect(await readByBerth(input)).toEqual(readByKubectl(input));
  });

  test('random scalars that look like numbers', async () => {
    const digits = fc.string({ unit: fc.constantFrom(...'00112789_.+-eExXobB'), minLength: 2, maxLength: 6 });
    const input = thing(
      fc
        .sample(digits, runs(3000))
        .map((text) => `\n- ${text}`)
        .join(''),
    );
    const withoutSignedZero = (value) => JSON.parse(JSON.stringify(value));
    expect(withoutSignedZero(await readByBerth(input))).toEqual(withoutSignedZero(readByKubectl(input)));
  });

  test('anchors, merges, tags, blocks and loose indentation', async () => {
    const input = things(STRUCTURES);
    expect(await readByBerth(input)).toEqual(readByKubectl(input));
    expect({}.polluted).toBeUndefined();
  });

  test.each(Object.keys(SAVED_AS))('a file saved with %s', async (form) => {
    const input = SAVED_AS[form](things(['\n  a: |\n    é\n    b', '\n  a: 1']));
    expect(await readByBerth(input)).toEqual([{ a: 'é\nb\n' }, { a: 1 }]);
    expect(readByKubectl(input)).toEqual([{ a: 'é\nb\n' }, { a: 1 }]);
  });

  test.each(['\n  a: 1\n b: 2', '\n\ta: 1', ' "a', ' *a', ' .inf', '\n  a: b: c', ' {{ a }}', ' @a'])(
    'both refuse %j',
    async (spec) => {
      expect(() => readByKubectl(thing(spec))).toThrow(/error/);
      expect(errorsOf(await read({ 'a.yaml': thing(spec) }))).toEqual([expect.stringMatching(/^a\.yaml:[5-7] /)]);
    },
  );
});

describe('what Berth writes, kubectl and Berth read back', () => {
  const awkward = fc.constantFrom(
    ...SCALARS,
    ...' \n\t\r#:-"\'\\|>&*!%@`{}[],\0\x7f\x85\xa0\u2028\ufeff\uffff😀',
    '<<',
    '---',
    '...',
    ': ',
  );
  const text = fc.oneof(awkward, fc.string({ unit: awkward, maxLength: 5 }), fc.string({ unit: 'binary' }));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.constantFrom(null, true, false, 0.5, 1e-7, 1e21, 2 ** 53 - 1, 'k'.repeat(2000)),
      fc.integer(),
      fc.array(tie('value'), { maxLength: 4 }),
      fc.dictionary(text, tie('value'), { maxKeys: 4, noNullPrototype: true }),
    ),
  }));

  test('awkward and random values', async () => {
    const specs = [SCALARS, { ['k'.repeat(2000)]: 1 }, ...fc.sample(value, runs(1000))].map((v) => ({ v }));
    const input = toYamlDocuments(
      specs.map((spec, index) => ({
        apiVersion: 'example.com/v1',
        kind: 'Thing',
        metadata: { name: `t${index}` },
        spec,
      })),
    );
    expect(readByKubectl(input)).toEqual(specs);
    expect(await readByBerth(input)).toEqual(specs);
  });

  test('the string "no" stays a string, and modes stay numbers', () => {
    expect(toYaml(parseYaml('a: "no"\nb: 0644\nc: 0400'))).toBe('a: "no"\nb: 420\nc: 256\n');
  });
});
