import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { Redactor } from '../../src/lib/redact.ts';

const base64 = (text) => Buffer.from(text).toString('base64');
const object = (kind, name, namespace) => ({ apiVersion: 'v1', kind, metadata: { name, namespace } });
const secret = (stringData, name = 'login') => ({ ...object('Secret', name, 'shop'), stringData });

function redactorOf(...objects) {
  const redactor = new Redactor();
  for (const each of objects) redactor.learnFrom(each);
  return redactor;
}

describe('a value that is also a name', () => {
  const redactor = redactorOf(
    secret({ password: 'postgres', stage: 'production', team: 'payments', other: 'hunter22' }),
    object('Deployment', 'postgres', 'shop'),
    object('Service', 'postgres-primary', 'payments'),
    object('Cluster', 'production'),
  );

  test.each([
    'Deployment shop/postgres on ash',
    'Deployment shop/postgres: no policy selects it.',
    'StatefulSet shop/postgres-invalid: spec.replicas has to be a number.',
    'It follows Service payments/postgres-primary.',
    'its backend, the Service postgres-primary, is placed nowhere.',
    'deployments.apps "postgres" is forbidden',
    'shop/postgres',
    'shop/postgres/Deployment/apps',
    '/production/Cluster/cluster.karmada.io',
    'It is also in apps/postgres/postgres-deployment.yaml:12.',
    'Deployment shop/web stays on ash, production, which is not ready.',
    'No cluster fits: production is excluded; ash is excluded.',
    'There is no Job in the namespace payments.',
    'production',
    '{"key":"shop/postgres/Deployment/apps","cluster":"production","name":"postgres"}',
    ' metadata:\n+  name: postgres\n+  namespace: payments',
  ])('is readable in %j', (text) => expect(redactor.text(text)).toBe(text));

  test.each([
    ['Deployment shop/postgres: bad line password: postgres', 'Deployment shop/postgres: bad line password: #'],
    [
      '+  name: postgres\n+  password: postgres\n+  username: postgres',
      '+  name: postgres\n+  password: #\n+  username: #',
    ],
    ['{"name":"postgres","password":"postgres"}', '{"name":"postgres","password":"#"}'],
    ['Invalid value: "postgres"', 'Invalid value: "#"'],
    ['the password production is too short', 'the password # is too short'],
    ['PGPASSWORD=postgres', 'PGPASSWORD=#'],
    ['postgres', '#'],
    ['mysql://app:postgres@db/shop?password=postgres', 'mysql://app@db/shop?password=#'],
    ['https://db/shop/postgres', 'https://db/shop/#'],
    ['https://db/postgres.json', 'https://db/#.json'],
    ['on production:production@db', 'on #:#@db'],
    [`name: ${base64('postgres')}`, 'name: #'],
    ['name: hunter22', 'name: #'],
    ['Deployment hunter22 on hunter22, hunter22.yaml', 'Deployment # on #, #.yaml'],
    ['Bearer abc/postgres', 'Bearer abc/#'],
  ])('is hidden in %j', (text, clean) => expect(redactor.text(text)).toBe(clean.replaceAll('#', '[redacted]')));

  test.each([
    ['name', 'postgres'],
    ['path', 'shop/postgres'],
    ['file', 'postgres.yaml'],
  ])('is hidden where the Secret itself reads as a name, in %s: %s', (key, value) => {
    const quoting = redactorOf(secret({ [key]: value }), object('Deployment', 'postgres', 'shop'));
    expect(quoting.text(`${key}: ${value}`)).toBe(`${key}: [redacted]`);
  });

  test("is hidden in a name too, if it is one of the operator's credentials", () => {
    const operators = redactorOf(object('Deployment', 'abcdef123', 'shop'), secret({ copy: 'abcdef123' }));
    operators.learn('abcdef');
    expect(operators.text('Deployment shop/abcdef123')).toBe('Deployment shop/[redacted]123');
  });
});

describe('many values', () => {
  /** Looks for each value at each place, and gives overlapping finds one mask. */
  function naive(values, text) {
    let [clean, hiddenUntil] = ['', 0];
    for (let at = 0; at < text.length; at++) {
      const ends = values.filter((value) => value.length >= 6 && text.startsWith(value, at)).map((v) => at + v.length);
      if (at >= hiddenUntil) clean += ends.length > 0 ? '[redacted]' : text[at];
      hiddenUntil = Math.max(hiddenUntil, ...ends);
    }
    return clean;
  }

  test('are hidden as if each were searched for alone, whenever they were learned', () => {
    const word = fc.string({ unit: fc.constantFrom('a', 'a', 'a', 'b', 'é'), minLength: 4, maxLength: 12 });
    const property = fc.property(fc.array(fc.tuple(word, fc.boolean(), word), { size: 'medium' }), (steps) => {
      const redactor = new Redactor();
      const text = steps.map(([value, , filler]) => value + filler).join('');
      const known = [];
      for (const [value, inSecret] of steps.slice(0, 25)) {
        if (inSecret) redactor.learnFrom(secret({ value }));
        else redactor.learn(value);
        known.push(value, base64(value));
        expect(redactor.text(text)).toBe(naive(known, text));
      }
    });
    fc.assert(property, { seed: 12, numRuns: 60 });
  });

  test('leave no part showing where two overlap', () => {
    expect(redactorOf(secret({ a: 'red-green', b: 'green-blue' })).text('<red-green-blue>')).toBe('<[redacted]>');
  });

  test('take no more searches of a text for 1,000 Secrets than for 10, even with one prefix', () => {
    const searchesWith = (count) => {
      const secrets = Array.from({ length: count }, (_, index) => secret({ a: `password-${index}!` }, `s${index}`));
      const redactor = redactorOf(...secrets);
      const methods = ['replaceAll', 'replace', 'indexOf', 'includes', 'startsWith', 'slice'];
      const spies = methods.map((method) => vi.spyOn(String.prototype, method));
      const clean = redactor.text('It quotes password-7! and password-none.');
      const searches = spies.reduce((sum, spy) => sum + spy.mock.calls.length, 0);
      for (const spy of spies) spy.mockRestore();
      expect(clean).toBe('It quotes [redacted] and password-none.');
      return searches;
    };
    expect(searchesWith(1000)).toBeLessThanOrEqual(2 * searchesWith(10));
  });
});
