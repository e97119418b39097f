// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Berth's placeholders
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { substituted } from '../../src/api/substitution.ts';
import { cluster, configMap, from, Hub, karmada, object, policyFor } from './support.ts';

const ASH = {
  name: 'ash',
  provider: 'aws',
  labels: { 'example.com/tier': 'gold', empty: '' },
  annotations: { host: 'a.example' },
};

test.each([
  ['${cluster.name}-${cluster.provider}', 'ash-aws'],
  ['${cluster.labels.example.com/tier} ${cluster.annotations.host}', 'gold a.example'],
  ['${cluster.region:-none} ${cluster.labels.empty:-x}[${cluster.labels.empty}] ${cluster.labels.no:-}.', 'none x[] .'],
  ['${cluster.labels.constructor:-a:-b $&}', 'a:-b $&'],
  ['$${cluster.name} $${HOME} $$ $${', '${cluster.name} ${HOME} $$ ${'],
  ['${HOME} ${cluster} ${cluster.zone} ${cluster.name', '${HOME} ${cluster} ${cluster.zone} ${cluster.name'],
])('%s gives %s', (text, result) => {
  expect(substituted({ [text]: [text, 1, null] }, ASH)).toEqual({ [text]: [result, 1, null] });
});

test("a cluster's text arrives as it is, whatever it looks like", () => {
  const awkward = fc.array(
    fc.oneof(fc.string(), fc.constantFrom('${cluster.name}', '$${', '$&', '\n  a: b', '", "c": "')),
  );
  const property = fc.property(awkward, (pieces) => {
    const note = pieces.join('');
    expect(substituted({ a: '<${cluster.annotations.note}>' }, { ...ASH, annotations: { note } })).toEqual({
      a: `<${note}>`,
    });
  });
  fc.assert(property, { seed: 14 });
});

const FLEET = [cluster('ash', { labels: { tier: 'gold' } }), cluster('birch')];
const hubOf = (options) => new Hub({ config: { sources: [{ name: 'apps', path: 'apps' }] }, ...options });
const substituting = (...objects) => from('apps', objects).map((one) => ({ ...one, substitute: true }));
const annotated = (text, value) =>
  object('v1', 'ConfigMap', 'web', { data: { text } }, { annotations: { 'berth.dev/substitute': value } });

test("it is asked for by a source or by the object's annotation, which has the last word", () => {
  const textIn = (objects) =>
    hubOf()
      .plan([...FLEET, ...objects])
      .render('ash').manifest.data.text;
  const plain = configMap('web', { text: '${cluster.name}' });
  const [yes, no] = ['true', 'false'].map((value) => annotated('${cluster.name}', value));
  expect([substituting(plain), [yes, policyFor(yes)], from('apps', plain), substituting(no)].map(textIn)).toEqual([
    'ash',
    'ash',
    '${cluster.name}',
    '${cluster.name}',
  ]);
});

test('a missing value is an error that names the cluster, and holds only that copy', () => {
  const result = hubOf().plan([...FLEET, ...substituting(configMap('web', { tier: '${cluster.labels.tier}' }))]);
  expect(result.plan.problems).toMatchObject([
    {
      severity: 'error',
      file: 'apps/web.yaml',
      message: expect.stringMatching(/held on birch.*has no label tier.*tier:-text/),
    },
  ]);
  expect([result.render('ash').manifest.data, 'held' in result.render('birch')]).toEqual([{ tier: 'gold' }, true]);
});

test('a misspelt placeholder is warned of, and one in a name is refused', () => {
  const role = object('rbac.authorization.k8s.io/v1', 'Role', 'on-${cluster.name}');
  const { warnings } = hubOf().plan([
    ...FLEET,
    ...substituting(role, configMap('web', { a: '${cluster.label.tier}' })),
  ]);
  expect(warnings).toEqual([
    expect.stringMatching(/name has to be the same/),
    expect.stringMatching(/cluster.label.tier… stays/),
  ]);
});

test("a changed label gives a new binding and manifest, and an override's values are filled in too", () => {
  const hub = hubOf({ restarts: false });
  const overriders = { annotationsOverrider: [{ operator: 'add', value: { on: '${cluster.name}' } }] };
  const objects = substituting(
    configMap('web', { tier: '${cluster.labels.tier:-none}' }),
    karmada('OverridePolicy', 'mark', { overrideRules: [{ overriders }] }),
  );
  hub.plan([...FLEET, ...objects]);
  const before = hub.plan([...FLEET, ...objects]);
  const after = hub.plan([FLEET[0], cluster('birch', { labels: { tier: 'silver' } }), ...objects]);
  expect(after.binding()).not.toBe(before.binding());
  expect(after.render('birch').manifest).toMatchObject({
    data: { tier: 'silver' },
    metadata: { annotations: { on: 'birch' } },
  });
});
