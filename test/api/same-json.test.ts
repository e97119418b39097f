import fc from 'fast-check';
import { expect, test } from 'vitest';
import { canonicalJson, sameJson } from '../../src/api/object.ts';

// Few keys and few values, so that pairs are often the same or nearly so.
const key = fc.constantFrom('a', 'constructor', 'toString', '__proto__');
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom(undefined, null, Number.NaN, Infinity, 0, -0, '0', '', false),
    fc.array(tie('value'), { maxLength: 2 }),
    fc.array(fc.tuple(key, tie('value')), { maxLength: 2 }).map((entries) => Object.fromEntries(entries)),
  ),
}));

test('two values are the same exactly when their JSON is', () => {
  fc.assert(
    fc.property(value, value, (a, b) => sameJson(a, b) === (canonicalJson(a) === canonicalJson(b))),
    { seed: 1, numRuns: 20_000 },
  );
});

test.each(['constructor', 'toString', '__proto__'])('a new key named %s is a change', (name) => {
  const added = Object.fromEntries([[name, {}]]);
  expect([sameJson({}, added), sameJson(added, {})]).toEqual([false, false]);
});
