import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { isCurrent } from '../../src/decide/karmada-rollouts/reflected.ts';
import { karmadaRolloutProblems } from '../../src/plan/rollouts/karmada-problems.ts';
import {
  aimedAt,
  cluster,
  configMap,
  DEPLOYMENTS,
  EQUAL,
  from,
  karmada,
  on,
  policy,
  policyFor,
  selecting,
} from '../plan/support.ts';
import { karmadaControllers } from './karmada-controllers.ts';
import { repositoryOf } from './rig.ts';
import { app, CANARY, careful, EUROPE, FLEET, imageOf, job, MINUTE, rolloutFleet } from './rollout-fleet.ts';

const CONFIG_MAPS = { apiVersion: 'v1', kind: 'ConfigMap' };
const JOBS = { apiVersion: 'batch/v1', kind: 'Job' };
const SOAKING = { stages: [{ ...CANARY, soak: '5m' }, EUROPE] };
const said = (verb, namespace = 'shop') => ({ directives: [{ verb, namespace, policy: 'careful', by: 'on-call' }] });
const placeAll = (placement, more) => policy(placement, { resourceSelectors: [DEPLOYMENTS, CONFIG_MAPS], ...more });
const imageOverride = (value, resourceSelectors = [selecting(app(''))]) => {
  const plaintext = [{ path: '/spec/template/spec/containers/0/image', operator: 'replace', value }];
  return karmada('OverridePolicy', 'image', { resourceSelectors, overrideRules: [{ overriders: { plaintext } }] });
};

/** A fleet under Karmada on which version v1 is complete. `release(image)` gives a commit's objects. */
async function atV1({ kind, ...spec } = {}, objectsOf = (image) => [app(image), placeAll()], settings = {}) {
  const controllers = karmadaControllers();
  const world = rolloutFleet({ mode: 'karmada', controllers });
  const release = (image, ...more) => [...FLEET, careful(spec, { kind }), ...objectsOf(image, ...more)];
  await world.push([...FLEET, ...objectsOf('v1')], settings);
  await world.clock.advance(MINUTE);
  world.writes.length = 0;
  await world.merge(release('v1'), settings);
  expect(world.writes).toEqual([]);
  controllers.sent.length = 0;
  const copiesOf = (name) => [...controllers.copies].filter(([id]) => id.includes(`/${name}/`)).sort();
  const template = (name) => [...world.running].find(([id]) => id.includes(`/${name}/`))?.[1].manifest;
  return {
    ...world,
    release,
    template,
    stopped: controllers.stopped,
    images: (name = 'web') =>
      copiesOf(name)
        .map(([, { manifest }]) => imageOf(manifest) ?? manifest.data.image)
        .join(' '),
    holders: (name) =>
      copiesOf(name)
        .map(([, copy]) => copy.cluster)
        .join(' '),
    suspended: (name = 'place') => template(name).spec.suspension?.dispatchingOnClusters?.clusterNames.join(' '),
    /** The clusters that have ever been sent an image. */
    reached: (image) =>
      controllers.sent
        .filter(({ manifest }) => imageOf(manifest) === image)
        .map((one) => one.cluster)
        .join(' '),
  };
}

describe('stages under Karmada', () => {
  test('suspend the clusters that wait, and leave the policy as Git has it', async () => {
    const { merge, release, images, set, clock, rollout, suspended, template, writes } = await atV1(SOAKING);
    const before = template('place');
    const { preview } = await merge(release('slow2'));
    expect(preview.rollouts).toMatchObject([
      {
        leastSeconds: 300,
        stages: [{ clusters: ['ash'] }, { clusters: ['birch', 'cedar'] }, { clusters: ['dogwood'] }],
      },
    ]);
    expect([images(), suspended()]).toEqual(['slow2 v1 v1 v1', 'birch cedar dogwood']);
    expect(rollout()).toMatchObject({ state: 'Progressing', message: 'ash has no healthy Deployment shop/web.' });
    await set('slow2 ash', 'Healthy');
    await clock.advance(4 * MINUTE);
    expect(images()).toBe('slow2 v1 v1 v1');
    await clock.advance(MINUTE);
    expect([images(), suspended()]).toEqual(['slow2 slow2 slow2 v1', 'dogwood']);
    await set('slow2', 'Healthy');
    expect([images(), rollout().state]).toEqual(['slow2 slow2 slow2 slow2', 'Complete']);
    expect(template('place')).toEqual(before);
    writes.length = 0;
    await clock.advance(60 * MINUTE);
    expect(writes).toEqual([]);
  });

  test('a template and its override go only once the bindings show the suspension', async () => {
    const { push, release, stopped, writes, rollout, clock, wake, images } = await atV1(SOAKING);
    stopped.add('detector');
    await push([...release('v2'), imageOverride('v2-patched')]);
    await clock.advance(30 * MINUTE);
    expect(writes).toEqual(['apply place on the hub']);
    expect(rollout()).toMatchObject({
      state: 'Waiting',
      message: 'ash waits for Karmada to suspend Deployment shop/web.',
    });
    stopped.clear();
    await wake();
    expect(writes.slice(1)).toEqual(['apply image on the hub', 'apply web on the hub']);
    expect(images()).toBe('v2-patched v1 v1 v1');
  });

  test("Git's own suspension stays, and the rollout names it", async () => {
    const suspension = { dispatchingOnClusters: { clusterNames: ['cedar'] } };
    const { push, release, suspended, rollout } = await atV1();
    await push([...release('v2').slice(0, -1), placeAll({}, { suspension })]);
    expect(suspended()).toBe('cedar dogwood');
    expect(rollout().message).toBe('cedar does not get Deployment shop/web, because dispatching is suspended.');
  });

  test('nothing is suspended while the first stage waits, so the old version is still scaled', async () => {
    const objectsOf = (image, replicas) => [app(image, { replicas }), placeAll()];
    const world = await atV1(
      {
        stages: [
          { ...CANARY, approval: true },
          { ...EUROPE, approval: true },
        ],
      },
      objectsOf,
    );
    const { merge, release, images, suspended, template } = world;
    const first = await merge(release('v2', 5));
    expect([images(), suspended(), template('web').spec.replicas]).toEqual(['v1 v1 v1 v1', undefined, 5]);
    const second = await world.push(release('v2', 5), { approvals: [first.holds[0].id] });
    expect([images(), second.holds.length]).toEqual(['v2 v1 v1 v1', 1]);
  });

  test('a first version is staged, though it has no binding to go by, and halts', async () => {
    const world = await atV1({}, (image) => (image === 'v1' ? [] : [app(image), placeAll()]));
    await world.merge(world.release('bad2'));
    await world.clock.advance(11 * MINUTE);
    expect([world.holders('web'), world.rollout().state]).toEqual(['ash', 'Halted']);
  });

  test('a new object does not skip a stage in which only it has a copy', async () => {
    const { push, release, holders } = await atV1({}, (image) => [app(image), policyFor(app(''), on('dogwood'))]);
    const api = app('slow2', { name: 'api' });
    await push([...release('v1'), api, policyFor(api)]);
    expect(holders('api')).toBe('ash');
  });

  test('a newer version starts from the first stage, and clusters keep what they have', async () => {
    const { push, release, images, set } = await atV1();
    await set('slow2 ash', 'Healthy');
    await push(release('slow2'));
    await push(release('slow3'));
    expect(images()).toBe('slow3 slow2 slow2 v1');
  });

  test("another scheduler's bindings are staged by the clusters that it has chosen", async () => {
    const objectsOf = (image) => [app(image), placeAll({}, { schedulerName: 'default-scheduler' })];
    const { push, release, memory, wake, images, set } = await atV1({}, objectsOf);
    const [binding] = memory.bindings.values();
    await memory.bindings.put({
      ...binding,
      spec: { ...binding.spec, clusters: [{ name: 'birch' }, { name: 'dogwood' }] },
    });
    await wake();
    await push(release('slow2'));
    expect(images()).toBe('slow2 v1');
    await set('slow2', 'Healthy');
    expect(images()).toBe('slow2 slow2');
  });

  test('a restart changes nothing on the control plane', async () => {
    const { push, release, restarted, images, suspended } = await atV1(SOAKING);
    await push(release('v2'));
    const next = await restarted();
    await next.push(release('v2'));
    expect([next.writes, images(), suspended()]).toEqual([[], 'v2 v1 v1 v1', 'birch cedar dogwood']);
    await next.clock.advance(5 * MINUTE);
    expect(images()).toBe('v2 v2 v2 v2');
  });

  test('a lost record does not pass for a finished rollout', async () => {
    const { push, release, restarted, images } = await atV1(SOAKING);
    await push(release('slow2'));
    const next = await restarted((stored) => ({ ...stored, state: { ...stored.state, rollouts: undefined } }));
    await next.push(release('slow2'));
    expect(images()).toBe('slow2 v1 v1 v1');
  });

  test('a move waits until its new cluster may have the version', async () => {
    const objectsOf = (image, last = 'cedar') => [app(image), placeAll({ ...on('ash', last), ...EQUAL })];
    const { push, release, holders, set } = await atV1({}, objectsOf);
    await push(release('slow2'));
    await push(release('slow2', 'dogwood'));
    expect(holders('web')).toBe('ash cedar');
    await set('slow2', 'Healthy');
    expect(holders('web')).toBe('ash dogwood');
  });

  test('an unreachable canary is not skipped once a failover has left it', async () => {
    const objectsOf = (image, placement = on('ash', 'birch')) => [app(image), placeAll(placement)];
    const { push, release, setReady, memory, rollout, images } = await atV1({}, objectsOf);
    await setReady('ash', false);
    const taints = [{ key: 'down', effect: 'NoExecute' }];
    await push([cluster('ash', { taints }), ...release('v2').slice(1)]);
    expect(memory.bindings.values()[0].spec.clusters).toMatchObject([{ name: 'birch' }]);
    expect([images(), rollout().message]).toEqual([
      'v1',
      'ash cannot be reached, and nothing else in the stage has a copy.',
    ]);
  });
});

describe("an old version's health", () => {
  test.each([
    ['a template', (image) => [app(image), placeAll()]],
    ['an override alone', (image) => [app('base'), imageOverride(image), placeAll()]],
  ])('does not pass for the change of %s', async (_, objectsOf) => {
    const { push, release, stopped, rollout, clock, wake, images } = await atV1({}, objectsOf);
    stopped.add('delivery');
    await push(release('v2'));
    await clock.advance(5 * MINUTE);
    expect(rollout()).toMatchObject({ stage: 'canary', message: 'ash has no healthy Deployment shop/web.' });
    stopped.clear();
    await wake();
    expect([images(), rollout().state]).toEqual(['v2 v2 v2 v2', 'Complete']);
  });

  test('nor does an old pod that Karmada counts as available', async () => {
    const { push, release, images, memory } = await atV1({}, (image) => [app(image, { replicas: 1 }), placeAll()]);
    await push(release('bad2'));
    expect(memory.bindings.values()[0].status.aggregatedStatus[0].health).toBe('Healthy');
    expect(images()).toBe('bad2 v1 v1 v1');
  });

  test('a kind that shows no version is given time to arrive in each stage', async () => {
    const { push, release, images, clock } = await atV1({}, (image) => [configMap('web', { image }), placeAll()]);
    await push(release('v2'));
    expect(images()).toBe('v2 v1 v1 v1');
    await clock.advance(10_000);
    expect(images()).toBe('v2 v2 v2 v1');
  });
});

describe('going back under Karmada', () => {
  test.each([
    ['a template', (image) => [app(image), placeAll()]],
    ['a changed override', (image) => [app('base'), imageOverride(image), placeAll()]],
    ['an added override', (image) => [app('v1'), ...(image === 'v1' ? [] : [imageOverride(image)]), placeAll()]],
    ['a removed override', (image) => [app('bad2'), ...(image === 'v1' ? [imageOverride(image)] : []), placeAll()]],
  ])('puts back %s before it lifts the suspension', async (_, objectsOf) => {
    const { merge, release, images, clock, rollout, suspended, reached, writes } = await atV1({}, objectsOf);
    await merge(release('bad2'));
    expect(images()).toBe('bad2 v1 v1 v1');
    await clock.advance(10 * MINUTE);
    expect([images(), rollout().state, suspended()]).toEqual(['v1 v1 v1 v1', 'RolledBack', undefined]);
    expect([reached('bad2'), writes.at(-1)]).toEqual(['ash', 'apply place on the hub']);
  });

  test('an override that was widened still serves its other objects', async () => {
    const other = app('base', { name: 'other' });
    const objectsOf = (image) => [
      app('v1'),
      other,
      policyFor(other),
      policyFor(app('')),
      imageOverride('bad', image === 'v1' ? [selecting(other)] : [DEPLOYMENTS]),
    ];
    const { push, release, images, clock } = await atV1({ resourceSelectors: [selecting(app(''))] }, objectsOf);
    await push(release('v2'));
    expect(images()).toBe('bad v1 v1 v1');
    await clock.advance(10 * MINUTE);
    expect([images(), images('other')]).toEqual(['v1 v1 v1 v1', 'bad bad bad bad']);
  });

  test.each([
    ['a revert', (release) => [release('v1')]],
    ['an abort', (release) => [release('slow2'), said('abort')]],
    ['a fix that also removes the policy', (release) => [release('v3').filter(({ kind }) => kind !== 'RolloutPolicy')]],
  ])('%s keeps the suspension while the template cannot be replaced', async (_, commitOf) => {
    const { push, release, memory, wake, suspended, reached } = await atV1();
    await push(release('slow2'));
    memory.stored = { ...memory.stored, pauses: [{ cluster: 'dogwood', by: 'on-call', since: '' }] };
    await push(...commitOf(release));
    expect(suspended()).toBe('birch cedar dogwood');
    memory.stored = { ...memory.stored, pauses: [] };
    await wake();
    expect([suspended(), reached('slow2')]).toEqual([undefined, 'ash']);
  });

  test('Halt stays suspended, and a retry goes on', async () => {
    const { push, release, images, clock, set, rollout } = await atV1({ onFailure: 'Halt' });
    await push(release('slow2'));
    await clock.advance(11 * MINUTE);
    await set('slow2', 'Healthy');
    expect([images(), rollout().state]).toEqual(['slow2 v1 v1 v1', 'Halted']);
    await push(release('slow2'), said('retry'));
    expect(images()).toBe('slow2 slow2 slow2 slow2');
  });

  const withConfig = (image) => [
    app(image, { config: `config-${image}` }),
    configMap(`config-${image}`, { image }),
    placeAll(),
  ];

  test('a template that the commit removes stays until the rollout is complete', async () => {
    const { merge, release, holders, set, clock } = await atV1({}, withConfig);
    await merge(release('slow2'));
    expect([holders('config-v1'), holders('config-slow2')]).toEqual(['ash birch cedar dogwood', 'ash']);
    await set('slow2', 'Healthy');
    await clock.advance(MINUTE);
    expect([holders('config-v1'), holders('config-slow2')]).toEqual(['', 'ash birch cedar dogwood']);
  });

  test('removing everything is staged too, and held only at the end', async () => {
    const { merge, holders, clock, reconciler } = await atV1(SOAKING);
    const { preview, holds } = await merge([...FLEET, careful(SOAKING), placeAll()]);
    expect([holds, preview.rollouts[0].stages[0].clusters]).toEqual([[], ['ash']]);
    await clock.advance(6 * MINUTE);
    expect([holders('web'), reconciler.last.decision.holds.length]).toEqual(['ash birch cedar dogwood', 1]);
  });

  test('a held removal keeps no suspension once the rollout is complete', async () => {
    const settings = { removals: { maxObjects: 0, maxPercent: 0 } };
    const objectsOf = (image) => [app(image), ...(image === 'v1' ? [configMap('old')] : []), placeAll(on('ash'))];
    const { push, release, suspended } = await atV1({}, objectsOf, settings);
    const { holds, rollouts } = await push(release('v2'), settings);
    expect([rollouts[0].state, holds.length, suspended()]).toEqual(['Complete', 1, undefined]);
  });

  test('what only a replaced version had reaches no later stage', async () => {
    const { push, release, reached, images } = await atV1();
    await push([...release('v2'), app('bad-extra', { name: 'extra' })]);
    await push(release('v3'));
    expect([images(), reached('bad-extra')]).toEqual(['v3 v3 v3 v3', 'ash']);
  });

  test('a template that a failed version added goes', async () => {
    const { push, release, holders, template, clock, reached, suspended } = await atV1({}, withConfig);
    await push([...release('bad2'), app('extra', { name: 'extra' })]);
    await clock.advance(11 * MINUTE);
    expect([template('config-bad2'), template('extra'), suspended()]).toEqual([undefined, undefined, undefined]);
    expect([holders('config-v1'), reached('extra')]).toEqual(['ash birch cedar dogwood', 'ash']);
  });
});

describe('order under Karmada', () => {
  const dependsOn = (name) => ({ annotations: { 'berth.dev/depends-on': name } });
  const migrate = (image) => job('migrate', image, { 'berth.dev/rerun': 'on-change' });
  const migrating = (image, migration = `migrate-${image}`) => [
    migrate(migration),
    app(image, dependsOn('Job/migrate')),
    placeAll(),
    policy(on('dogwood'), { name: 'jobs', resourceSelectors: [JOBS] }),
  ];

  test('a migration runs ahead of its stage, and the old one never again', async () => {
    const { push, release, images, set, clock, reached, rollout } = await atV1({}, migrating);
    await push(release('bad2', 'slow-migration'));
    expect([images('migrate'), images()]).toEqual(['slow-migration', 'v1 v1 v1 v1']);
    await set('slow-migration', 'Complete');
    expect(images()).toBe('bad2 v1 v1 v1');
    await clock.advance(10 * MINUTE);
    expect([images(), rollout().state]).toEqual(['v1 v1 v1 v1', 'RolledBack']);
    await push(release('v1'));
    expect([rollout().state, reached('migrate-v1')]).toEqual(['Complete', '']);
  });

  test('a migration that fails stops the rollout at once', async () => {
    const { push, release, reached, rollout, suspended } = await atV1({}, migrating);
    await push(release('v2', 'bad-migration'));
    expect(rollout()).toMatchObject({ state: 'RolledBack', message: 'dogwood has a failed Job shop/migrate.' });
    expect([reached('v2'), suspended()]).toEqual(['', undefined]);
  });

  test('so does a staged Job that fails, whatever Karmada calls it', async () => {
    const { push, release, reached, rollout } = await atV1();
    await push([...release('v1'), job('once', 'bad-job'), policy({}, { name: 'jobs', resourceSelectors: [JOBS] })]);
    expect([rollout().message, reached('bad-job')]).toEqual(['ash has a failed Job shop/once.', 'ash']);
  });

  test('workloads that are suspended together do not wait for each other', async () => {
    const objectsOf = (image) => [app(image, { name: 'db' }), app(image, dependsOn('Deployment/db')), placeAll()];
    const { push, release, images, clock } = await atV1(SOAKING, objectsOf);
    await push(release('v2'));
    expect([images('db'), images()]).toEqual(['v2 v1 v1 v1', 'v2 v1 v1 v1']);
    await clock.advance(6 * MINUTE);
    expect(images()).toBe('v2 v2 v2 v2');
  });
});

describe('rollouts that share a policy', () => {
  const kind = 'ClusterRolloutPolicy';
  const both = (image, other = image) => [
    app(image),
    app(other, { name: 'blog', namespace: 'blog' }),
    placeAll({}, { kind: 'ClusterPropagationPolicy' }),
  ];

  test('wait for each other by name, with no time running', async () => {
    const { push, release, images, rollout, clock, set } = await atV1({ kind, onFailure: 'Halt' }, both);
    await push(release('v2', 'slow2'));
    await clock.advance(60 * MINUTE);
    expect([images(), rollout(1).state]).toEqual(['v2 v1 v1 v1', 'Waiting']);
    expect(rollout(1).message).toContain(
      'birch is suspended for the rollout blog/careful, which shares ClusterPropagationPolicy place.',
    );
    await set('slow2', 'Healthy');
    await push(release('v2', 'slow2'), said('retry', 'blog'));
    expect([images(), images('blog')]).toEqual(['v2 v2 v2 v2', 'slow2 slow2 slow2 slow2']);
  });

  test('do not deadlock when they have admitted different clusters', async () => {
    const world = await atV1({ kind, stages: [{ ...EUROPE, maxClusters: 1 }] }, both);
    const { push, release, setReady, set, images } = world;
    await setReady('birch', false);
    await push(release('slow2', 'v1'));
    await setReady('birch', true);
    await push(release('slow2', 'slow2'));
    await set('slow2', 'Healthy');
    expect([images(), images('blog')]).toEqual(['slow2 slow2 slow2 slow2', 'slow2 slow2 slow2 slow2']);
  });

  test('sources share the generated policy, and suspend only their own clusters', async () => {
    const settings = {
      sources: [aimedAt('eu'), aimedAt('us')].map((one) => ({
        ...one,
        clusters: { labelSelector: { matchLabels: { geo: one.name } } },
      })),
    };
    const objectsOf = (image, other = image) => [...from('us', app(image)), ...from('eu', app(other, { name: 'api' }))];
    const { merge, release, images, suspended, rollout } = await atV1({}, objectsOf, settings);
    await merge(release('slow2', 'v2'), settings);
    expect([images(), images('api'), suspended('berth-sources')]).toEqual(['slow2 v1', 'v2 v2', 'dogwood']);
    expect([rollout(0), rollout(1)]).toMatchObject([
      { source: 'eu', state: 'Complete' },
      { source: 'us', stage: 'canary' },
    ]);
  });
});

test('whatever happens, and however Karmada lags, a bad image stays on the canary and all ends settled', async () => {
  const objectsOf = (image, other = image) => [
    app('base', { config: `config-${image}` }),
    imageOverride(image),
    configMap(`config-${image}`, { image }),
    app(other, { name: 'blog', namespace: 'blog' }),
    placeAll({}, { kind: 'ClusterPropagationPolicy' }),
  ];
  const events = fc.constantFrom(
    'good',
    'bad',
    'bad blog',
    'revert',
    'abort',
    'retry',
    'wait',
    'long wait',
    'detector',
    'delivery',
    'restart',
  );
  const history = fc.asyncProperty(
    fc.constantFrom('Rollback', 'Halt'),
    fc.array(events, { minLength: 5, maxLength: 14 }),
    async (onFailure, all) => {
      const first = await atV1({ kind: 'ClusterRolloutPolicy', onFailure }, objectsOf);
      const { release, stopped, clock, reached, images, suspended } = first;
      let [world, web, blog] = [first, 'v1', 'v1'];
      for (const [at, event] of all.entries()) {
        if (event === 'good') [web, blog] = [`v1.${at}`, `v1.${at}`];
        if (event === 'bad') web = `bad${at}`;
        if (event === 'bad blog') blog = `bad${at}`;
        if (event === 'revert') [web, blog] = ['v1', 'v1'];
        if (['detector', 'delivery'].includes(event) && !stopped.delete(event)) stopped.add(event);
        if (event === 'restart') world = await world.restarted();
        await world.push(release(web, blog), ['abort', 'retry'].includes(event) ? said(event) : {});
        await clock.advance({ wait: 12_000, 'long wait': 11 * MINUTE }[event] ?? 0);
      }
      stopped.clear();
      await world.push(release('last'));
      await clock.advance(5 * MINUTE);
      expect(all.map((_, at) => reached(`bad${at}`)).join(' ')).not.toMatch(/birch|cedar|dogwood/);
      expect([images(), images('blog'), suspended()]).toEqual([
        'last last last last',
        'last last last last',
        undefined,
      ]);
      expect(world.failures).toEqual([]);
      await world.reconciler.stop();
    },
  );
  await fc.assert(history, { seed: 1, numRuns: 15 });
});

describe('what Karmada cannot express', () => {
  const [web, api] = [app('v1', { config: 'settings' }), app('v1', { name: 'api' })];
  const only = (one, name) => careful({ resourceSelectors: [selecting(one)] }, { name });
  const migrate = job('migrate', 'v1', { 'berth.dev/rerun': 'on-change' });
  migrate.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: 'settings' } }];
  const settings = configMap('settings');
  const ERRORS = [
    [
      [only(web, 'one'), only(api, 'two'), web, api, placeAll()],
      /objects of RolloutPolicy shop\/one and RolloutPolicy shop\/two/,
    ],
    [[careful(), web, placeAll({}, { activationPreference: 'Lazy' })], /activationPreference: Lazy/],
    [
      [careful(), web, migrate, policy({}, { resourceSelectors: [DEPLOYMENTS, JOBS] })],
      /Job shop\/migrate could then never complete/,
    ],
  ];

  test.each([
    ...ERRORS.map((row) => ['error', ...row]),
    [
      'error',
      [careful(), ...from('eu', api), ...from('us', api)],
      /the source eu and the source us share its one template/,
    ],
    ['warning', [only(web), web, api, placeAll()], /also places Deployment shop\/api, outside any rollout/],
    [
      'warning',
      [careful(), web, settings, policy({}, { propagateDeps: true })],
      /settings: only follows by propagateDeps/,
    ],
    [
      'warning',
      [careful(), migrate, settings, placeAll(), policyFor(migrate)],
      /a change of ConfigMap shop\/settings waits/,
    ],
    ['warning', [only(web), web, api, imageOverride('v1', [DEPLOYMENTS])], /shop\/careful and objects in no rollout/],
  ])('%s %#', (severity, objects, message) => {
    const repository = repositoryOf(objects, { sources: [aimedAt('eu'), aimedAt('us')] });
    expect(karmadaRolloutProblems(repository)).toMatchObject([{ severity, message: expect.stringMatching(message) }]);
  });

  test.each([
    ...ERRORS,
    [
      [careful({ stages: [{ name: 'canary', clusters: { clusterNames: ['hsa'] } }] }), web, placeAll()],
      /matches no cluster/,
    ],
  ])('is refused by the daemon and by a preview alike %#', async (objects, message) => {
    const { merge, reconciler } = await atV1();
    const next = { repository: repositoryOf([...FLEET, ...objects]) };
    const expected = expect.arrayContaining([expect.objectContaining({ message: expect.stringMatching(message) })]);
    expect(await reconciler.refusalOf(next, reconciler.last.desired)).toEqual(expected);
    expect((await merge([...FLEET, ...objects])).preview).toMatchObject({ refused: true, problems: expected });
  });

  test('a preview gives the warnings too', async () => {
    const { merge } = await atV1();
    const { preview } = await merge([...FLEET, only(app('')), app('v1'), api, placeAll()]);
    expect(preview.problems.filter((one) => one.new)).toMatchObject([
      { message: expect.stringContaining('outside any rollout') },
    ]);
  });

  test('a policy that is not in Git holds the template, and says so', async () => {
    const { push, release, running, wake, images } = await atV1({}, (image) => [app(image), policyFor(app(''))]);
    const theirs = policyFor(app(''), {}, { name: 'theirs', priority: 9, schedulerName: 'berth' });
    running.set('the hub shop/theirs/PropagationPolicy/policy.karmada.io', { manifest: theirs });
    await wake();
    const { problems } = await push(release('v2'));
    expect(images()).toBe('v1 v1 v1 v1');
    expect(problems).toMatchObject([
      { message: expect.stringContaining('PropagationPolicy shop/theirs, which is not in Git') },
    ]);
  });
});

test.each([
  ['StatefulSet', { resourceTemplateGeneration: 3, generation: 8 }, undefined, true],
  ['StatefulSet', { resourceTemplateGeneration: 2, generation: 8 }, undefined, false],
  ['StatefulSet', undefined, undefined, false],
  ['DaemonSet', { resourceTemplateGeneration: 3, generation: 8, observedGeneration: 7 }, undefined, false],
  ['Database', { observedGeneration: 7 }, 7, false],
  ['Database', { observedGeneration: 8 }, 7, true],
  ['Database', { observedGeneration: 'a1b2' }, undefined, undefined],
])('whether a %s that reflects %j is of generation 3, and past its own %s', (kind, status, superseded, expected) => {
  const resource = { apiVersion: 'apps/v1', kind, name: 'db' };
  expect(isCurrent(resource, { clusterName: 'ash', status }, 3, superseded)).toBe(expected);
});
