import fc from 'fast-check';
import { expect, test } from 'vitest';
import { configSchema } from '../../src/api/config.ts';
import { linearPattern } from '../../src/lib/cel/pattern.ts';
import { compilePredicate, ExpressionError, variablesOf } from '../../src/lib/cel/predicate.ts';
import { OwnRules } from '../../src/members/health/own-rules.ts';
import { assess, NOT_SEEN } from '../../src/members/health.ts';
import { errorsOf, read } from '../source/support.ts';

const GADGET = { apiVersion: 'example.com/v1', kind: 'Gadget' };
const STATUS = {
  phase: 'Up',
  ready: 3,
  load: 0.5,
  token: 's3cr3t',
  constructor: 'own',
  conditions: [
    { type: 'Ready', status: 'False' },
    { type: 'Synced', status: 'True', reason: 'Done' },
  ],
  many: Array.from({ length: 200 }, (_, index) => index),
  long: `${'a'.repeat(5000)}!`,
};
const gadget = (status = undefined) => ({
  ...GADGET,
  metadata: { name: 'one', generation: 2 },
  spec: { size: 3 },
  status,
});
const configWith = (health, type = GADGET) => configSchema.parse({ kinds: [{ ...type, health }] });
async function judged(health, object = gadget(STATUS)) {
  const { health: state, reason } = assess(object, undefined, (await new OwnRules().of(configWith(health)))(object));
  return reason ? `${state}: ${reason}` : state;
}

test.each([
  "status.conditions.filter(c, c.type == 'Synced').all(c, c.status == 'True')",
  "status.?absent.orValue([]).all(c, false) && status.?phase.orValue('') == 'Up'",
  'status.ready == spec.size && status.ready / 2 == 1 && status.ready > 2.5 && status.load < 1 && -status.ready < -2',
  'has(status.phase) && !has(status.absent) && has(status.conditions[1].reason) && !has(status.?absent.deeper)',
  "status.absent == 1 || status['constructor'] == 'own'",
  "status.conditions.exists(c, c.reason == 'Done') && status.conditions.exists_one(c, c.type == 'Ready')",
  "kind == 'Gadget' && status.phase in ['Up', 'Degraded'] && {'Up': true}[status.phase] // a comment",
  "status.phase.matches('^[A-Z][a-z]{1,62}$') && !matches(status.long, r'^(a+)+$')",
  "status.conditions.map(c, c.type).join(',').replace(',', '+').lowerAscii() == 'ready+synced'",
  'sets.contains(status.many, [1, 2]) && !sets.intersects(status.many, [-1]) && sets.equivalent([1, 1], [1])',
  "status.ready > 5 ? false : timestamp('2030-01-01T00:00:00Z') - timestamp('2029-01-01T00:00:00Z') > duration('1h')",
  "status.token.contains('cr') && int('3') == status.ready && status.phase.split('p')[0] == 'U'",
  '(1 + 2) * 3 == 9 && 7 - (2 - 1) == 6 && ("a") + (("b")) == """ab"""',
])('%s holds, whatever Ready says', async (current) => expect(await judged({ current })).toBe('Healthy'));

test.each([
  [{ inProgress: 'true', failed: 'true', current: 'true' }, 'Progressing: it is not ready'],
  [{ inProgress: 'false', failed: 'true', current: 'true' }, 'Failed: health.failed'],
  [{ inProgress: '', failed: 'false', current: 'true' }, 'Healthy'],
  [{ current: 'false' }, 'Progressing: it is not ready'],
  [{ failed: 'status.absent', current: 'true' }, 'Progressing: it is not ready (health.failed finds no absent)'],
])("%j is asked in Flux's order", async (health, expected) => expect(await judged(health)).toBe(expected));

test('a generation is compared first, if it is a number', async () => {
  expect(await judged({ current: 'true' }, gadget({ observedGeneration: 1 }))).toBe(`Progressing: ${NOT_SEEN}`);
  expect(await judged({ current: 'true' }, gadget({ observedGeneration: '1' }))).toBe('Healthy');
  expect(await judged({ current: 'has(status.phase)' }, gadget())).toContain('(health.current finds no status)');
});

const TOO_DEAR = 'takes more than 100,000 steps';
const doubled = (times, twice) => `[status.long]${`.map(x, ${twice})`.repeat(times)}.size() == 1`;

test.each([
  ['spec[status.token] == 1', 'finds no such key'],
  ['int(status.token) == 1', 'fails with int_conversion_error'],
  ['status.token', 'gives neither true nor false'],
  ['status.many.all(a, status.many.all(b, status.many.all(c, true))) || true', TOO_DEAR],
  ['status.many.exists(a, status.many.exists(b, status.absent))', TOO_DEAR],
  [doubled(25, 'x + x'), TOO_DEAR],
  [doubled(25, '[x, x]'), TOO_DEAR],
  ["status.long.lastIndexOf(status.long + 'b') > 0", TOO_DEAR],
  [`duration('${'1'.repeat(3000)}') > duration('1s')`, TOO_DEAR],
  ["status.long.replace('a', status.long) != ''", TOO_DEAR],
])('fault %# is not healthy, and quotes no value', async (current, fault) => {
  expect(await judged({ current })).toBe(`Progressing: it is not ready (health.current ${fault})`);
});

test.each([
  ['status.phase ==', /is not valid CEL: .*, at character 16/],
  ['status.phase.isUp()', /cannot be evaluated: .*isUp/],
  ['status.many.all(n, even(n))', /cannot be evaluated: .*even/],
  ['has(status)', /cannot be evaluated: has/],
  ['size(status.many)', /has to give true or false, but gives int/],
  [`${'('.repeat(40)}true${')'.repeat(40)}`, /maxDepth/],
  [`'${'a'.repeat(5000)}' == ''`, /past the limit of 4,096 characters/],
  ['status.phase.matches(status.token)', /one quoted string/],
  ["status.phase.matches(r'(a)\\1')", /linear time/],
  ["status.phase.matches('[[:alpha:]]')", /named classes/],
])('refusal %#', (text, message) => expect(() => compilePredicate(text)).toThrow(message));

test('a fault is an error at its line of berth.yaml', async () => {
  const text = `kinds:\n  - apiVersion: example.com/v1\n    kind: Gadget\n    health:\n      current: ''\n      failed: 1 + 1\n`;
  expect(errorsOf(await read({ 'berth.yaml': text }))).toEqual([
    'berth.yaml:5 kinds[0].health.current is empty. Say when an object is healthy.',
    'berth.yaml:6 kinds[0].health.failed has to give true or false, but gives int.',
  ]);
});

test('a rule holds for every version of its kind, and is kept while its text is', async () => {
  const rules = new OwnRules();
  const first = await rules.of(configWith({ current: 'true' }));
  expect(first({ ...GADGET, apiVersion: 'other.com/v1' })).toBeUndefined();
  expect(first({ ...GADGET, apiVersion: 'example.com/v2' })).toBeTypeOf('function');
  expect((await rules.of(configWith({ current: 'true' })))(GADGET)).toBe(first(GADGET));
  expect((await rules.of(configWith({ current: 'false' })))(GADGET)).not.toBe(first(GADGET));
});

test('any text is refused by name, or gives true, false or a named fault', () => {
  const words = [
    'status',
    '.phase',
    '.?x',
    '[0]',
    '(',
    ')',
    'has(',
    '.all(c,',
    '.map(',
    'c',
    '==',
    '&&',
    '!',
    '-',
    '1',
    "'a'",
    '?',
    ':',
    ',',
    '[',
    ']',
    '.matches(',
    'sets',
    '.size()',
    'true',
  ];
  const variables = variablesOf(gadget(STATUS));
  const attempt = (parts) => {
    try {
      expect(compilePredicate(parts.join(' '))(variables)).toBeTypeOf('boolean');
    } catch (error) {
      expect(error).toBeInstanceOf(ExpressionError);
    }
  };
  fc.assert(fc.property(fc.array(fc.constantFrom(...words), { maxLength: 6 }), attempt), { seed: 1, numRuns: 2000 });
});

test('a long count matches what it would in any engine', () => {
  const count = fc.nat(50);
  const agrees = (least, more, length, form) => {
    const pattern = `^[a\\]]{${[least, `${least},`, `${least},${least + more}`][form]}}$`;
    expect(linearPattern(pattern).test('a'.repeat(length))).toBe(new RegExp(pattern).test('a'.repeat(length)));
  };
  fc.assert(fc.property(count, count, count, fc.nat(2), agrees), { seed: 1, numRuns: 300 });
});
