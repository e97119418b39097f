import fc from 'fast-check';
import { expect, test } from 'vitest';
import { layersOf } from '../../src/plan/order/graph.ts';
import { errorsOf, namesOf, problemsOf, read } from '../source/support.ts';
import { cluster, from, Hub, object } from './support.ts';

const thing = (name, annotations, kind = 'ConfigMap', metadata = {}) =>
  object(kind === 'Job' ? 'batch/v1' : 'v1', kind, name, {}, { annotations, ...metadata });
const after = (names) => ({ 'berth.dev/depends-on': names });
const planOf = (...objects) =>
  new Hub({ config: { sources: [{ name: 'all', path: '.' }] } }).plan([cluster('ash'), ...from('all', objects)]);

test.each([
  [after('ConfigMap/near'), ['ConfigMap shop/near']],
  [after(' configmap/near,\n db/Secret/far , Namespace/db,'), ['ConfigMap shop/near', 'Secret db/far', 'Namespace db']],
  [after('Job.batch/run'), ['Job shop/run']],
  [
    { 'config.kubernetes.io/depends-on': '/namespaces/db/Secret/far,batch/namespaces/shop/Job/run,/Namespace/db' },
    ['Secret db/far', 'Job shop/run', 'Namespace db'],
  ],
])('%j is understood', (annotations, waitsFor) => {
  const others = [
    thing('near'),
    thing('far', {}, 'Secret', { namespace: 'db' }),
    thing('db', {}, 'Namespace', { namespace: undefined }),
    thing('run', {}, 'Job'),
  ];
  const result = planOf(thing('web', annotations), ...others);
  expect([result.explain('web').waitsFor, result.warnings]).toEqual([waitsFor, []]);
});

test.each([
  [
    [thing('web', after('ConfigMap/setings')), thing('settings')],
    /not in the plan: ConfigMap shop\/web → ConfigMap\/setings. Did you mean settings/,
  ],
  [[thing('web', after('Secret/far')), thing('far', {}, 'Secret', { namespace: 'db' })], /There is Secret db\/far/],
  [[thing('web', after('migrate'))], /"migrate", which is not Kind\/name or namespace\/Kind\/name/],
  [[thing('web', after('ConfigMap/web'))], /waits for itself: ConfigMap shop\/web → ConfigMap shop\/web/],
  [
    [
      thing('a', after('ConfigMap/b')),
      thing('b', after('ConfigMap/c')),
      thing('c', after('ConfigMap/a')),
      thing('d', after('ConfigMap/a')),
    ],
    /ConfigMap shop\/a → ConfigMap shop\/b → ConfigMap shop\/c → ConfigMap shop\/a/,
  ],
  [
    [thing('a', after('ConfigMap/b')), thing('b', { 'argocd.argoproj.io/sync-wave': '1' })],
    /shop\/a → ConfigMap shop\/b → wave 0 → ConfigMap shop\/a/,
  ],
])('a plan error shows the chain (%#)', (objects, message) => {
  expect(planOf(...objects).plan.problems).toMatchObject([
    { severity: 'error', message: expect.stringMatching(message) },
  ]);
});

test.each([
  [{ 'berth.dev/rerun': 'always' }, 'Job', /its only value is on-change/],
  [{ 'berth.dev/rerun': 'on-change' }, 'ConfigMap', /it is for a Job/],
  [{ 'berth.dev/restart-on-change': 'yes' }, 'Job', /takes "true" or "false"/],
  [{ 'berth.dev/restart-on-change': 'true' }, 'Pod', /with a pod template/],
  [{ 'argocd.argoproj.io/sync-wave': 'first' }, 'Job', /counts as 0/],
  [{ 'argocd.argoproj.io/hook': 'PreSync,SyncFail' }, 'Job', /SyncFail has no effect/],
  [
    { 'argocd.argoproj.io/hook': 'Sync', 'argocd.argoproj.io/hook-delete-policy': 'HookSucceeded' },
    'Job',
    /HookSucceeded has no effect/,
  ],
  [{ 'helm.sh/hook': 'pre-install' }, 'Job', /outside a chart/],
])('%j on a %s is warned of by name', (annotations, kind, message) => {
  expect(planOf(thing('web', annotations, kind)).warnings).toEqual([expect.stringMatching(message)]);
});

test('a hook that Berth does not run is left out of a source, and not applied as an ordinary object', async () => {
  const hook = (name, when) => JSON.stringify(thing(name, { 'argocd.argoproj.io/hook': when }));
  const files = {
    'app/a.json': hook('cleanup', 'PostDelete'),
    'app/b.json': hook('first', 'PreSync'),
    'root.json': hook('root', 'Skip'),
  };
  const repository = await read({ ...files, 'berth.yaml': 'sources: [{name: app, path: app}]' });
  expect([namesOf(repository), problemsOf(repository)]).toEqual([
    ['first', 'root'],
    [expect.stringMatching(/cleanup: left out.*PostDelete/)],
  ]);
});

test.each([
  ['[{name: a, path: a, dependsOn: [bb]}, {name: b, path: a}]', /dependsOn\[0\] names no source/],
  ['[{name: a, path: a, dependsOn: [b]}, {name: b, path: a, dependsOn: [a]}]', /leads back to it: a → b → a/],
])('the sources %s are refused', async (sources, message) => {
  expect(errorsOf(await read({ 'berth.yaml': `sources: ${sources}`, 'a/x.yaml': '' }))).toEqual([
    expect.stringMatching(message),
  ]);
});

test('in any graph, a node is deeper than all that it needs, unless it is behind a cycle that is reported', () => {
  const edges = fc.array(fc.tuple(fc.nat(7), fc.nat(7)), { maxLength: 12 });
  const property = fc.property(edges, (pairs) => {
    const needsOf = (node) => pairs.filter(([from]) => from === node).map(([, to]) => to);
    const nodes = [...new Set(pairs.flat())];
    const { depths, cycles, groups } = layersOf(nodes, needsOf, () => 1);
    for (const [node, needed] of pairs) {
      if (depths.has(node)) expect(depths.get(node)).toBeGreaterThan(depths.get(needed));
      expect(groups.find((group) => group.includes(node))).toContain(needed);
    }
    expect(cycles.length > 0).toBe(depths.size < nodes.length);
    for (const cycle of cycles)
      for (const [index, node] of cycle.slice(1).entries()) expect(needsOf(cycle[index])).toContain(node);
  });
  fc.assert(property, { seed: 15, numRuns: 500 });
});

test('a chain of 20,000 is no trouble', () => {
  const { depths } = layersOf(
    [20_000],
    (node) => (node > 0 ? [node - 1] : []),
    () => 1,
  );
  expect(depths.get(20_000)).toBe(20_000);
});
