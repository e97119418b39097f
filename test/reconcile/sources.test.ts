import { describe, expect, test } from 'vitest';
import { controlPlaneProblems } from '../../src/plan/sources/control-plane.ts';
import { aimedAt, cluster, configMap, deployment, EQUAL, from, karmada, object, policy } from '../plan/support.ts';
import { repositoryOf, rig } from './rig.ts';

const inEnv = (name, env, spec = {}) => cluster(name, { labels: { env }, ...spec });
const DRAINED = { taints: [{ key: 'drain', effect: 'NoExecute' }] };
const [ASH, BIRCH, CEDAR] = [inEnv('ash', 'staging'), inEnv('birch', 'production'), inEnv('cedar', 'production')];
const FLEET = [ASH, BIRCH, CEDAR];
const settings = { sources: [aimedAt('staging'), aimedAt('production')] };
const STAGING = from('staging', deployment('web', 1));

describe('sources that share a name do not wait for each other', () => {
  const PRODUCTION = from('production', deployment('web', 4), policy(EQUAL));

  test("a drain in production waits for production's health, and not for staging's", async () => {
    const failing = new Set(['ash', 'cedar']);
    const { merge, wake, where } = rig({ healthOf: (name) => (failing.has(name) ? 'Failed' : 'Healthy') });
    await merge([...FLEET, ...STAGING, ...PRODUCTION], settings);
    await merge([ASH, inEnv('birch', 'production', DRAINED), CEDAR, ...STAGING, ...PRODUCTION], settings);
    expect(where('web')).toEqual({ ash: 1, birch: 2, cedar: 4 });
    failing.delete('cedar');
    await wake();
    expect(where('web')).toEqual({ ash: 1, cedar: 4 });
  });

  test("one source's suspension stops only its own copies", async () => {
    const { merge, where } = rig();
    await merge([...FLEET, ...STAGING, ...PRODUCTION], settings);
    const suspended = from('production', deployment('web', 8), policy(EQUAL, { suspension: { dispatching: true } }));
    await merge([...FLEET, ...from('staging', deployment('web', 2)), ...suspended], settings);
    expect(where('web')).toEqual({ ash: 2, birch: 2, cedar: 2 });
  });

  test('what production asked for still protects its copies after its source drops them', async () => {
    const pod = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
    const withData = rig();
    await withData.merge([...FLEET, ...STAGING, ...from('production', deployment('web', 4, { pod }))], settings);
    const { holds } = await withData.merge([...FLEET, ...STAGING], settings);
    expect([holds.length, (await withData.wake()).holds, withData.where('web')]).toEqual([
      1,
      holds,
      { ash: 1, birch: 4, cedar: 4 },
    ]);

    const marked = deployment('web', 4, { annotations: { 'berth.dev/on-removal': 'release' } });
    for (const kept of [[marked], [deployment('web', 4), policy({}, { preserveResourcesOnDeletion: true })]]) {
      const { merge, writes } = rig();
      await merge([...FLEET, ...STAGING, ...from('production', kept)], settings);
      await merge([...FLEET, ...STAGING], settings);
      expect(writes.slice(3)).toEqual(['release web on birch', 'release web on cedar']);
    }
  });
});

describe.each(['direct', 'git'])('a preview under %s', (mode) => {
  const WEBS = [...STAGING, ...from('production', deployment('web', 4))];

  test('shows each change under its source, and none for a rename', async () => {
    const { merge, writes } = rig({ mode });
    await merge([...FLEET, ...WEBS], settings);
    const scaled = [...STAGING, ...from('production', deployment('web', 5))];
    const { preview } = await merge([...FLEET, ...scaled], settings);
    expect(preview.changes).toMatchObject([
      { source: 'production', cause: 'scaled from 4 to 5', after: [{ name: 'birch' }, { name: 'cedar' }] },
    ]);
    const count = writes.length;
    const renamed = scaled.map((one) => ({ ...one, sourceName: `new-${one.sourceName}` }));
    const rename = await merge([...FLEET, ...renamed], {
      sources: ['staging', 'production'].map((env) => aimedAt(`new-${env}`, env)),
    });
    expect([rename.preview.changes, writes.length]).toEqual([[], count]);
  });

  test('refuses a commit that makes sources collide, as the daemon does, but not one that finds them so', async () => {
    const { push, merge, reconciler, where } = rig({ mode });
    await merge([...FLEET, ...WEBS], settings);
    const colliding = { sources: [{ name: 'staging', path: 'staging' }, aimedAt('production')] };
    const commit = (objects, config) => ({ repository: repositoryOf([...FLEET, ...objects], config) });
    const refusal = await reconciler.refusalOf(commit(WEBS, colliding), commit(WEBS, settings));
    expect(refusal).toMatchObject([{ clusters: ['birch', 'cedar'] }]);
    const { preview } = await merge([...FLEET, ...WEBS], colliding);
    expect([preview.refused, where('web')]).toEqual([true, { ash: 1, birch: 4, cedar: 4 }]);

    const unrelated = [...WEBS, ...from('staging', configMap('more'))];
    expect(await reconciler.refusalOf(commit(unrelated, colliding), commit(WEBS, colliding))).toEqual([]);
    expect((await merge([...FLEET, ...unrelated], colliding)).preview.refused).toBe(false);
    expect((await push([...FLEET, ...unrelated], settings)).problems).toEqual([]);
  });
});

describe('under Karmada', () => {
  const errorsOf = (...objects) =>
    controlPlaneProblems(repositoryOf(objects.flat(), settings), 'berth').map(({ message }) => message);

  test('one template serves the sources that agree on it, and Berth keeps it to their clusters', async () => {
    const { merge, memory, running } = rig({ mode: 'karmada' });
    const fleet = [...FLEET, inEnv('dogwood', 'test')];
    const objects = [...STAGING, ...from('production', deployment('web', 1), configMap('only'))];
    const { preview, problems } = await merge([...fleet, ...objects], settings);
    const placed = (await memory.read()).bindings.map(({ spec }) => [
      spec.resource.name,
      spec.clusters.map(({ name }) => name),
    ]);
    expect(Object.fromEntries(placed)).toEqual({ web: ['ash', 'birch', 'cedar'], only: ['birch', 'cedar'] });
    expect([preview.refused, problems]).toEqual([false, []]);
    const generated = [...running.values()].find(({ manifest }) => manifest.kind === 'PropagationPolicy').manifest;
    expect([generated.spec.schedulerName, generated.spec.resourceSelectors.map(({ name }) => name)]).toEqual([
      'berth',
      ['only', 'web'],
    ]);
  });

  const needy = deployment('api', 1, { pod: { volumes: [{ name: 'v', configMap: { name: 'settings' } }] } });
  test.each([
    [
      'two versions',
      [STAGING, from('production', deployment('web', 4))],
      /one template for a name, since it differs in the source staging and the source production/,
    ],
    [
      'values',
      [{ ...from('staging', configMap('web', { a: `\${cluster.name}` }))[0], substitute: true }],
      /fills in no cluster's values/,
    ],
    [
      "another source's policy",
      [STAGING, from('production', policy())],
      /it would apply PropagationPolicy shop\/place, where the source staging gives it no policy/,
    ],
    [
      'a division for each',
      [STAGING, from('production', deployment('web', 1)), policy(EQUAL)],
      /cannot divide or spread it separately/,
    ],
    [
      'another scheduler',
      [STAGING, policy({}, { schedulerName: 'default-scheduler' })],
      /since default-scheduler schedules it/,
    ],
    [
      'a dependency',
      [needy, from('staging', configMap('settings')), policy({}, { propagateDeps: true })],
      /past its source's clusters/,
    ],
    [
      'a MultiClusterService',
      from(
        'staging',
        object('v1', 'Service', 'web'),
        karmada('MultiClusterService', 'web', { types: ['CrossCluster'] }),
      ),
      /whose own scheduler places it/,
    ],
  ])('%s is refused, with the reason', (_name, objects, reason) => {
    expect(errorsOf(...objects)).toEqual([expect.stringMatching(reason)]);
  });

  test('a preview refuses it, and a template that is there already stays as it is', async () => {
    const { merge, writes } = rig({ mode: 'karmada' });
    await merge([...FLEET, ...STAGING], settings);
    const count = writes.length;
    const { preview } = await merge(
      [...FLEET, ...from('staging', deployment('web', 2)), ...from('production', deployment('web', 4))],
      settings,
    );
    expect([preview.refused, writes.length]).toEqual([true, count]);
  });
});
