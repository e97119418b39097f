import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BadSubstitution, envsubst } from '../../src/source/finish/envsubst.ts';
import { withVariables } from '../../src/source/finish/post-build.ts';
import { runs } from './support.ts';

const variables = new Map(Object.entries({ A: 'one.two.three', UP: 'ABC', EMPTY: '', N: '3', Q: '"', P: 'a/b' }));
/** `@` stands for `$`, which the linter would take for a mistake in a plain string. */
const dollars = (text) => text.replaceAll('@', '$');

test.each([
  ['@{A} @A @ @@{A} @@@{N} a@@b', 'one.two.three @A @ @{A} @3 a@b'],
  ['[@{NONE}]', '[]'],
  ['@{NONE:=a} @{EMPTY:-b} @{NONE=c} @{N:-d} @{NONE:=x@{N}y}', 'a b c 3 x3y'],
  ['@{N:+a} @{NONE:?b}', '3 b'],
  ['@{#A} @{A^} @{A^^} @{UP,} @{UP,,}', '13 One.two.three ONE.TWO.THREE aBC abc'],
  ['@{A:4} @{A:4:3} @{A:99} @{A:x} @{A:0:@{N}}', 'two.three two  one.two.three one'],
  ['@{A#*.} @{A##*.} @{A%.*} @{A%%.*} @{A#[m-p]?} @{A#x}', 'two.three three one.two one e.two.three one.two.three'],
  ['@{A/./-} @{A//./} @{A/#one/1} @{A/%three/3} @{P/\\//-}', 'one-two.three onetwothree 1.two.three one.two.3 a-b'],
  [
    '@{cluster.labels.a/b:-c} @{NONE:=@{cluster.name}} @@{cluster.name}',
    '@{cluster.labels.a/b:-c} @{cluster.name} @{cluster.name}',
  ],
])('%s gives %s', (text, expected) => {
  expect(envsubst(dollars(text), { variables })).toBe(dollars(expected));
});

test.each(['@{', '@{}', '@{A', '@{A-b}', '@{a.b}', '@{A:=x', '@{A/x}', '@{A:='.repeat(30)])('%s is refused', (text) => {
  expect(() => envsubst(dollars(text), { variables })).toThrow(BadSubstitution);
});

test('a text cannot grow without limit', () => {
  const text = dollars(`${'@{BIG//a/'.repeat(5)}a${'}'.repeat(5)}`);
  expect(() => envsubst(text, { variables: new Map([['BIG', 'a'.repeat(1000)]]) })).toThrow('past the limit');
});

test('any text is expanded or refused, and doubling each $ keeps it', () => {
  const pieces = fc.constantFrom(...'$${}{:=-/#%*[]\\,^', 'A', 'N', '${', '${A', ' ', 'é');
  const texts = fc.array(pieces, { maxLength: 14 }).map((parts) => parts.join(''));
  fc.assert(
    fc.property(texts, (text) => {
      expect(envsubst(text.split('$').join('$$'), { variables })).toBe(text);
      const { value, faults } = withVariables({ text, other: 'kept' }, { variables, perCluster: false });
      expect(Object.keys(value)).toEqual(['text', 'other']);
      if (faults.length > 0) expect(value.text).toBe(text);
    }),
    runs(2000),
  );
});

test('only what Flux would print without quotes is read again as YAML', () => {
  const fill = (document, perCluster = false) =>
    JSON.parse(
      JSON.stringify(
        withVariables(JSON.parse(dollars(JSON.stringify(document))), { variables, perCluster }).value,
      ).replaceAll('$', '@'),
    );
  expect(
    fill({
      n: '@{N}',
      quoted: '@{Q}@{N}@{Q}',
      list: ['@{X:=[a]}'],
      none: '@{EMPTY}',
      block: '@{N}\n',
      '@{UP}': '*@{N}',
    }),
  ).toEqual({ n: 3, quoted: '3', list: [['a']], none: null, block: '3\n', ABC: '*3' });
  const optedOut = { metadata: { labels: { 'kustomize.toolkit.fluxcd.io/substitute': 'disabled' } }, n: '@{N}' };
  expect(fill(optedOut)).toEqual(optedOut);
  expect(fill({ text: '@@{cluster.name}' }, true)).toEqual({ text: '@@{cluster.name}' });
});
