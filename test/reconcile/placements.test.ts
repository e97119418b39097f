import { describe, expect, test } from 'vitest';
import { keyOf } from '../../src/api/object.ts';
import { compare } from '../../src/preview/comparison.ts';
import { placesOf } from '../../src/report/health.ts';
import { recordFiles } from '../../src/report/status-files.ts';
import { cluster, objectsIn, on, weighted } from '../e2e/objects.ts';
import { shares } from '../report/fixtures.ts';
import { START } from '../support/clock.ts';
import { repositoryOf, rig } from './rig.ts';

const { deployment, service, configMap, policy, object } = objectsIn('shop');
const NAMES = ['ash', 'birch', 'cedar', 'elm'];
const TWO = [cluster('ash'), cluster('birch')];
const ONE = { spreadConstraints: [{ spreadByField: 'cluster', minGroups: 1, maxGroups: 1 }] };

const job = (spec) =>
  object('batch/v1', 'Job', 'batch', { spec: { template: deployment('batch').spec.template, ...spec } });
const override = (targetCluster, overriders) =>
  object('policy.karmada.io/v1alpha1', 'OverridePolicy', 'local', {
    spec: { overrideRules: [{ targetCluster, overriders }] },
  });

/** A daemon's pass, where each commit is previewed first and has to do what the preview said. */
function previewed(mode) {
  const daemon = rig({ mode });
  const placements = ({ bindings }) =>
    Object.fromEntries(bindings.map((binding) => [keyOf(binding.spec.resource), shares(placesOf(binding))]));
  const messagesOf = ({ problems }) => problems.map(({ message }) => message).sort();
  let base = [];
  async function commit(...parts) {
    const objects = parts.flat();
    const live = await daemon.memory.read();
    const state = JSON.parse(recordFiles(live, live.state, mode).get('state.json'));
    const preview = compare({ base: repositoryOf(base), merged: repositoryOf(objects), live, state, mode, now: START });
    const decision = await daemon.push(objects);
    const stored = await daemon.memory.read();
    const foretold = (side) => Object.fromEntries(preview.changes.map((to) => [keyOf(to.resource), shares(to[side])]));
    expect(placements(stored)).toEqual({ ...placements(live), ...foretold('after') });
    if (base.length > 0) expect(placements(live)).toMatchObject(foretold('before'));
    expect(messagesOf(decision)).toEqual(messagesOf(preview));
    base = objects;
    const where = (name, kind) =>
      shares(
        placesOf(stored.bindings.find(({ spec: { resource } }) => resource.name === name && resource.kind === kind)),
      );
    return { preview, where, warnings: messagesOf(decision) };
  }
  const manifestOn = (name, key) => daemon.running.get(`${name} ${key}`).manifest;
  return { ...daemon, commit, manifestOn };
}

describe.each(['direct', 'git', 'karmada'])('--deliver %s', (mode) => {
  // Under Karmada, the members' manifests are Karmada's to make.
  const renders = mode !== 'karmada';

  test("a Service and its pods' config go where the pods go, also after a drain", async () => {
    const { commit } = previewed(mode);
    const apps = ['web', 'api', 'cart', 'pay', 'mail', 'docs'];
    const objects = apps.flatMap((name) => [
      deployment(name, 2, { container: { envFrom: [{ configMapRef: { name } }] } }),
      service(name),
      configMap(name),
    ]);
    const all = [...objects, policy('all', objects.slice(0, 3), ONE)];
    const homesAfter = async (drained) => {
      const taints = [{ key: 'drain', effect: 'NoExecute' }];
      const { where, warnings } = await commit(
        NAMES.map((name) => cluster(name, name === drained ? { taints } : {})),
        all,
      );
      const homes = apps.map((name) => where(name, 'Deployment').replace(' 2', ''));
      expect(apps.map((name) => where(name, 'Service'))).toEqual(homes);
      expect(apps.map((name) => where(name, 'ConfigMap'))).toEqual(homes);
      expect(warnings).toEqual([]);
      return homes;
    };
    const first = await homesAfter();
    // One app's three objects are within the removal budget.
    const lonely = first.find((name) => first.indexOf(name) === first.lastIndexOf(name));
    expect(NAMES).toContain(lonely);
    const second = await homesAfter(lonely);
    expect(second.map((name, index) => name === first[index])).toEqual(first.map((name) => name !== lonely));
  });

  test('policies that part a Service or config from the pods are warned of', async () => {
    const web = deployment('web', 1, { container: { envFrom: [{ configMapRef: { name: 'web' } }] } });
    const rest = [service('web'), configMap('web')];
    const policies = [policy('pods', web, on('ash')), policy('rest', rest, on('birch'))];
    expect((await previewed(mode).commit(TWO, web, rest, policies)).warnings).toEqual([
      expect.stringContaining('Deployment shop/web: is on ash without its ConfigMap web'),
      expect.stringContaining('Service shop/web: is on birch without the pods that it selects'),
    ]);
  });

  test('a divided Job stays as it was delivered when a cluster is added', async () => {
    const { commit, writes, manifestOn } = previewed(mode);
    const batch = job({ parallelism: 4, completions: 8 });
    const objects = [batch, policy('all', batch, weighted())];
    await commit(TWO, objects);
    const written = writes.length;
    const { where, preview } = await commit(TWO, cluster('cedar'), objects);
    expect([where('batch', 'Job'), preview.changes, writes.length]).toEqual(['ash 2, birch 2', [], written]);
    if (renders) expect(manifestOn('ash', keyOf({ ...batch, ...batch.metadata })).spec.completions).toBe(4);
  });

  test('an Indexed Job is not divided, and the plan says so', async () => {
    const batch = job({ parallelism: 4, completions: 8, completionMode: 'Indexed' });
    const { where, warnings } = await previewed(mode).commit(TWO, batch, policy('all', batch, weighted()));
    expect(where('batch', 'Job')).toMatch(/^\w+ 4$/);
    expect(warnings).toEqual([expect.stringContaining('is not divided, because it is Indexed')]);
  });

  test('a Registry override that misses an init container gives the predicate to add', async () => {
    const { commit, manifestOn } = previewed(mode);
    const web = deployment('web', 1, { pod: { initContainers: [{ name: 'wait', image: 'busybox:1' }] } });
    const imageOverrider = [{ component: 'Registry', operator: 'replace', value: 'mirror.example' }];
    const { warnings } = await commit(
      TWO,
      web,
      policy('all', web),
      override(on('ash').clusterAffinity, { imageOverrider }),
    );
    expect(warnings).toEqual([
      expect.stringContaining('predicate: {path: /spec/template/spec/initContainers/0/image}'),
    ]);
    if (!renders) return;
    expect(manifestOn('ash', keyOf({ ...web, ...web.metadata })).spec.template.spec).toMatchObject({
      containers: [{ image: 'mirror.example/web:1' }],
      initContainers: [{ image: 'busybox:1' }],
    });
  });

  test('a targetCluster that matches no cluster is warned of', async () => {
    const web = deployment('web', 1);
    const nowhere = override({ labelSelector: { matchLabels: { env: 'prdo' } } }, {});
    expect((await previewed(mode).commit(TWO, web, policy('all', web), nowhere)).warnings).toEqual([
      expect.stringContaining('spec.overrideRules[0].targetCluster matches no cluster'),
    ]);
  });

  const counts = [
    ['sets', { operator: 'replace', value: 1 }],
    ['removes', { operator: 'remove' }],
  ].map(([verb, edit]) => [
    verb,
    override({ clusterNames: ['birch'] }, { plaintext: [{ path: '/spec/replicas', ...edit }] }),
  ]);

  test.each(counts)('an override that %s the count shows as delivered, and leaves the shares alone', async (_, pin) => {
    const { commit, memory } = previewed(mode);
    const web = deployment('web', 20);
    const objects = [web, policy('all', web, weighted())];
    await commit(TWO, objects);
    const pinned = await commit(TWO, objects, pin);
    expect(pinned.where('web', 'Deployment')).toBe('ash 10, birch 1');
    expect(pinned.preview.changes).toMatchObject([{ cause: 'an override sets its replicas' }]);
    expect(shares(memory.bindings.values()[0].spec.clusters)).toBe('ash 10, birch 10');
    expect((await commit(TWO, objects, pin)).preview.changes).toEqual([]);
    expect((await commit(TWO, objects)).where('web', 'Deployment')).toBe('ash 10, birch 10');
  });

  test.each(counts)('a move ends on a cluster where an override %s the count', async (_, pin) => {
    const { commit, memory } = previewed(mode);
    const web = deployment('web', 10);
    await commit(TWO, web, pin, policy('all', web, on('ash')));
    const { where } = await commit(TWO, web, pin, policy('all', web, on('birch')));
    expect(where('web', 'Deployment')).toBe('birch 1');
    expect(memory.bindings.values()[0].spec.gracefulEvictionTasks).toBeUndefined();
  });
});
