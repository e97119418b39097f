import { describe, expect, test } from 'vitest';
import { diffMarkdown } from '../../src/report/diff-document.ts';
import { cluster, objectsIn, on } from '../e2e/objects.ts';
import { rig } from './rig.ts';

const { deployment, configMap, object, policy } = objectsIn('shop');
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const apps = (count) => many(count, (index) => deployment(`app-${index}`, 1));
const maps = (count) => many(count, (index) => configMap(`map-${index}`));
const database = (annotations = undefined) => {
  const { spec } = deployment('db', 1);
  const volumeClaimTemplates = [{ metadata: { name: 'data' } }];
  return object('apps/v1', 'StatefulSet', 'db', { spec: { ...spec, volumeClaimTemplates } }, { annotations });
};
const KINDS = [deployment('x'), configMap('x'), database()];
const CLUSTERS = [cluster('ash'), cluster('birch')];
const fleet = (objects, placement = on('ash'), spec = {}) => [
  ...CLUSTERS,
  policy('all', KINDS, placement, spec),
  ...objects,
];

describe.each(['direct', 'git', 'karmada'])('%s', (mode) => {
  const start = async (objects, settings = {}) => {
    const made = rig({ mode });
    await made.push(objects, settings);
    const count = (prefix) => [...made.running.keys()].filter((id) => id.includes(`/${prefix}`)).length;
    const copiesOn = async (name) =>
      (await made.memory.read()).bindings.filter(({ spec }) =>
        [...(spec.clusters ?? []), ...(spec.gracefulEvictionTasks ?? [])].some(
          (to) => (to.name ?? to.fromCluster) === name,
        ),
      ).length;
    return { ...made, count, copiesOn };
  };

  describe('the removal budget', () => {
    test('counts the last ten minutes, and a hold outlasts them', async () => {
      const { merge, count, wake } = await start(fleet(apps(30)));
      for (const left of [25, 20, 15, 10, 5, 1]) await merge(fleet(apps(left)));
      expect(count('app-')).toBe(25);
      const [hold] = (await wake(3_600_000).then(() => wake())).holds;
      expect([count('app-'), hold.items.length]).toEqual([25, 24]);
      await merge(fleet(apps(1)), { approvals: [hold.id] });
      expect(count('app-')).toBe(1);
    });

    test('forgets what went earlier than that', async () => {
      const { merge, count, clock } = await start(fleet(apps(30)));
      await merge(fleet(apps(25)));
      await clock.advance(600_000);
      await merge(fleet(apps(20)));
      expect(count('app-')).toBe(20);
      expect((await merge(fleet(apps(15)))).holds[0].reason).toContain('after 5 in the last ten minutes');
    });

    test('does not count what was approved, nor config that each release replaces', async () => {
      const release = (name) => [
        configMap(name),
        deployment('web', 1, { container: { envFrom: [{ configMapRef: { name } }] } }),
      ];
      const { merge, count } = await start(fleet([...apps(8), ...release('settings-0')]));
      const [{ id }] = (await merge(fleet(release('settings-0')))).holds;
      await merge(fleet(release('settings-0')), { approvals: [id] });
      for (let index = 1; index <= 8; index++)
        expect((await merge(fleet(release(`settings-${index}`)))).holds).toEqual([]);
      expect([count('app-'), count('settings-')]).toEqual([0, 1]);
    });

    test('is for workloads by themselves too', async () => {
      const { merge, count } = await start(fleet([...apps(10), ...maps(30)]));
      const { holds } = await merge(fleet(maps(30)));
      expect([count('app-'), holds[0].reason]).toEqual([10, expect.stringContaining('more than 5 workloads')]);
    });

    test.each([
      ['raises', {}, { removals: { maxObjects: 100 } }],
      ['lowers', { removals: { maxPercent: 100 } }, {}],
    ])('is the stricter of the two when a commit %s it', async (_, before, after) => {
      const { merge, count } = await start(fleet(maps(55)), before);
      await merge(fleet(maps(15)), after);
      await merge(fleet(maps(15)), after);
      expect(count('map-')).toBe(55);
    });

    test('is the stricter of the two for a move as well', async () => {
      const { merge, copiesOn } = await start(fleet(maps(20)));
      await merge(fleet(maps(20), on('birch')), { removals: { maxObjects: 100 } });
      expect(await copiesOn('ash')).toBe(20);
    });

    test('that an earlier commit raised lets them go', async () => {
      const { merge, count } = await start(fleet(maps(55)));
      const removals = { maxObjects: 100 };
      await merge(fleet(maps(55)), { removals });
      await merge(fleet(maps(15)), { removals });
      expect(count('map-')).toBe(15);
    });

    test('holds the rest of a hold that is partly reverted, until it is approved', async () => {
      const { merge, count } = await start(fleet(apps(12)));
      await merge(fleet(apps(2)));
      const [{ id, items }] = (await merge(fleet(apps(7)))).holds;
      expect([count('app-'), items.length]).toEqual([12, 5]);
      await merge(fleet(apps(7)), { approvals: [id] });
      expect(count('app-')).toBe(7);
    });

    test('holds the rest of a move that is partly reverted', async () => {
      const moved = (objects, placement) => [
        ...CLUSTERS,
        ...objects,
        policy('apps', deployment('x'), placement),
        policy('maps', configMap('x'), on('birch')),
      ];
      const objects = [...apps(7), ...maps(3)];
      const { merge, copiesOn } = await start([
        ...CLUSTERS,
        ...objects,
        policy('apps', deployment('x'), on('ash')),
        policy('maps', configMap('x'), on('ash')),
      ]);
      await merge(moved(objects, on('birch')));
      const [{ items }] = (await merge(moved(objects, on('ash')))).holds;
      expect(items.filter((item) => item.endsWith(' on ash'))).toHaveLength(3);
      expect(await copiesOn('ash')).toBe(10);
    });
  });

  test.each([
    [{ annotations: { 'helm.sh/resource-policy': 'keep' } }, 'release'],
    [{ annotations: { 'argocd.argoproj.io/sync-options': 'Validate=false, Prune=false' } }, 'release'],
    [{ annotations: { 'argocd.argoproj.io/sync-options': 'Delete=false' } }, 'release'],
    [{ annotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } }, 'release'],
    [{ labels: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } }, 'release'],
    [{ annotations: { 'cli-utils.sigs.k8s.io/on-remove': 'keep' } }, 'release'],
    [{ annotations: { 'argocd.argoproj.io/sync-options': 'PruneLast=true' } }, 'remove'],
    [{ annotations: { 'helm.sh/resource-policy': 'keep', 'berth.dev/on-removal': 'delete' } }, 'remove'],
  ])('an object marked %j leaves by %s', async (metadata, verb) => {
    const { merge, writes } = await start(fleet([...maps(1), configMap('marked', {}, metadata)]));
    const { preview } = await merge(fleet(maps(1)));
    expect(writes.at(-1)).toMatch(new RegExp(`^${verb} marked on `));
    expect(preview.removals).toMatchObject([{ release: verb === 'release' }]);
  });

  test('a preview says which workload replaced config waits for', async () => {
    const release = (name) =>
      fleet([configMap(name), deployment('web', 1, { container: { envFrom: [{ configMapRef: { name } }] } })]);
    const { merge } = await start(release('one'));
    const { preview } = await merge(release('two'));
    expect(preview.removals).toMatchObject([{ resource: { name: 'one' }, usedBy: { name: 'web' } }]);
    expect(diffMarkdown(preview)).toContain('once Deployment `shop/web` is healthy');
  });

  describe('a workload with claims', () => {
    const mounting = deployment('db', 1, {
      pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
    });
    const drained = [cluster('ash', { taints: [{ key: 'drain', effect: 'NoExecute' }] }), cluster('birch')];
    const anywhere = {
      ...on('ash', 'birch'),
      spreadConstraints: [{ spreadByField: 'cluster', maxGroups: 1, minGroups: 1 }],
    };

    test.each([
      ['a policy edit', database(), (db) => fleet([db], on('birch'))],
      ['a policy edit, for a Deployment', mounting, (db) => fleet([db], on('birch'))],
      ['a drain', database(), (db) => [...drained, policy('all', KINDS, anywhere), db]],
      ['the removal of its cluster', database(), (db) => fleet([db], anywhere).slice(1)],
      ['its deletion', database(), () => fleet(maps(1))],
    ])('is held on its cluster through %s, until that is approved', async (_, db, edit) => {
      const { merge, memory } = await start(fleet([db]));
      const isOnAsh = () =>
        JSON.stringify(memory.bindings.values().find(({ spec }) => spec.resource.name === 'db')?.spec ?? {}).match(
          /"(name|fromCluster)":"ash"/,
        ) !== null;
      const [hold] = (await merge(edit(db))).holds;
      expect([isOnAsh(), hold.reason]).toEqual([true, expect.stringMatching(/data stays behind.*shop\/db on /)]);
      await merge(edit(db), { approvals: [hold.id] });
      expect(isOnAsh()).toBe(false);
    });

    test('goes once it is annotated, or by a failover that its policy declares', async () => {
      const annotated = await start(fleet([database()]));
      await annotated.merge(fleet([database()], on('birch')));
      await annotated.merge(fleet([database({ 'berth.dev/on-removal': 'delete' })], on('birch')));
      const spec = { failover: { cluster: { purgeMode: 'Gracefully' } } };
      const declared = await start(fleet([database()], on('ash'), spec));
      await declared.merge(fleet([database()], on('ash', 'birch'), spec));
      await declared.merge([...drained, policy('all', KINDS, on('ash', 'birch'), spec), database()]);
      for (const { copiesOn } of [annotated, declared])
        expect([await copiesOn('ash'), await copiesOn('birch')]).toEqual([0, 1]);
    });
  });
});

describe('what old pods use', () => {
  const using = (name, image) =>
    deployment('web', 1, { image, pod: { volumes: [{ name: 'c', configMap: { name } }] } });
  const healthOf = (_, { kind, spec }) =>
    kind === 'Deployment' && spec.template.spec.containers[0].image === 'broken' ? 'Failed' : 'Healthy';

  test('stays until the workload is healthy, even if it leaves Git a commit later', async () => {
    const { push, where } = rig({ healthOf });
    await push(fleet([using('one'), configMap('one'), configMap('unused')]));
    await push(fleet([using('two', 'broken'), configMap('one'), configMap('two'), configMap('unused')]));
    const { changes } = await push(fleet([using('three', 'broken'), configMap('three')]));
    expect(['one', 'two', 'unused'].map(where)).toEqual([{ ash: true }, { ash: true }, {}]);
    expect(changes.bindings.find(({ resource }) => resource.name === 'one').waitingFor).toBe(
      'Deployment shop/web to turn healthy on ash',
    );
    await push(fleet([using('three'), configMap('three')]));
    expect(['one', 'two', 'three'].map(where)).toEqual([{}, {}, { ash: true }]);
  });
});
