import { describe, expect, test } from 'vitest';
import { timestamp } from '../../src/api/object.ts';
import { diffMarkdown } from '../../src/report/diff-document.ts';
import {
  aimedAt,
  cluster,
  configMap,
  DEPLOYMENTS,
  EQUAL,
  from,
  karmada,
  object,
  on,
  policy,
  policyFor,
  selecting,
} from '../plan/support.ts';
import { START } from '../support/clock.ts';
import { app, CANARY, careful, EUROPE, FLEET, job, MINUTE, rolloutFleet, withConfig } from './rollout-fleet.ts';

const SOAKING = { stages: [{ ...CANARY, soak: '10m' }, EUROPE] };
const said = (verb, more) => ({ directives: [{ verb, namespace: 'shop', policy: 'careful', by: 'on-call', ...more }] });

/** A fleet on which version v1 is complete. `release(image)` gives a commit's objects. */
async function atV1(spec = {}, { objectsOf = (image) => [app(image), policy()], ...options } = {}) {
  const world = rolloutFleet(options);
  const release = (image, ...more) => [...FLEET, careful(spec), ...objectsOf(image, ...more)];
  await world.push([...FLEET, ...objectsOf('v1')]);
  await world.merge(release('v1'));
  world.writes.length = 0;
  return { ...world, release };
}

describe('stages', () => {
  test('each starts when the one before is healthy at this version and has soaked', async () => {
    const { merge, release, images, set, clock, rollout } = await atV1(SOAKING);
    const { preview } = await merge(release('slow2'));
    expect(preview.rollouts).toMatchObject([
      {
        policy: 'careful',
        namespace: 'shop',
        leastSeconds: 600,
        stages: [
          { name: 'canary', clusters: ['ash'] },
          { name: 'europe', clusters: ['birch', 'cedar'] },
          { name: '(rest)', clusters: ['dogwood'] },
        ],
      },
    ]);
    expect(diffMarkdown(preview)).toContain('In stages, at least 10 minutes');
    await clock.advance(5 * MINUTE);
    expect(images()).toBe('slow2 v1 v1 v1');
    expect(rollout()).toMatchObject({
      state: 'Progressing',
      stage: 'canary',
      revision: 'r3',
      message: 'ash has no healthy Deployment shop/web.',
    });
    await set('slow2 ash', 'Healthy');
    await clock.advance(9 * MINUTE);
    expect(images()).toBe('slow2 v1 v1 v1');
    await clock.advance(MINUTE);
    expect(images()).toBe('slow2 slow2 slow2 v1');
    await set('slow2 birch', 'Healthy');
    expect(images()).toBe('slow2 slow2 slow2 v1');
    await set('slow2', 'Healthy');
    expect([images(), rollout().state]).toEqual(['slow2 slow2 slow2 slow2', 'Complete']);
  });

  test('a soak starts again after a relapse, and a cluster that keeps relapsing runs out of time', async () => {
    const { push, release, images, set, clock, rollout } = await atV1(SOAKING);
    await push(release('v2'));
    for (let round = 0; round < 3; round++) {
      await clock.advance(8 * MINUTE);
      expect(images()).toBe('v2 v1 v1 v1');
      await set('v2', 'Progressing');
      await clock.advance(4 * MINUTE);
      await set('v2', 'Healthy');
    }
    expect([images(), rollout().state]).toEqual(['v1 v1 v1 v1', 'RolledBack']);
  });

  test.each([
    ['Git', 'Healthy', 'v2 v2 v2 v2'],
    ['an autoscaler', 'Healthy', 'v2 v2 v2 v2'],
    ['an autoscaler', 'Progressing', 'v1 v1 v1 v1'],
  ])('scaling by %s starts no soak again, but its pods have to turn ready: %s', async (by, last, outcome) => {
    let live = 2;
    const { push, release, images, set, states, clock } = await atV1(
      { stages: [{ ...CANARY, soak: '20m' }] },
      { objectsOf: (image, replicas) => [app(image, { replicas }), policy()], statusOf: () => ({ replicas: live }) },
    );
    await push(release('v2'));
    for (const replicas of [3, 4, 5]) {
      await set('v2', 'Healthy');
      states.set('v2', 'Progressing');
      if (by !== 'Git') live = replicas;
      await push(release('v2', by === 'Git' ? replicas : 2));
      await clock.advance(7 * MINUTE);
    }
    expect(images()).toBe('v2 v1 v1 v1');
    await set('v2', last);
    await clock.advance(3 * MINUTE);
    expect(images()).toBe(outcome);
  });

  test.each([1, '50%', '10%'])('maxClusters: %s', async (maxClusters) => {
    const { push, release, images, set } = await atV1({ stages: [{ ...EUROPE, maxClusters }] });
    await push(release('slow2'));
    expect(images()).toBe('v1 slow2 v1 v1');
    await set('slow2 birch', 'Healthy');
    expect(images()).toBe('v1 slow2 slow2 v1');
  });

  test('an unreachable cluster is waited for by name, and its time does not run', async () => {
    const { push, release, images, clock, rollout, setReady } = await atV1(SOAKING);
    await push(release('v2'));
    await setReady('ash', false);
    await clock.advance(60 * MINUTE);
    expect(rollout()).toMatchObject({ state: 'Waiting', message: 'ash cannot be reached.' });
    await setReady('ash', true);
    await clock.advance(9 * MINUTE);
    expect(images()).toBe('v2 v1 v1 v1');
    await clock.advance(MINUTE);
    expect(images()).toBe('v2 v2 v2 v2');
  });

  test('so is a paused one', async () => {
    const { push, release, images, clock, rollout, memory } = await atV1();
    memory.stored = {
      ...memory.stored,
      pauses: [{ cluster: 'cedar', by: 'on-call', since: '', until: timestamp(START + 60 * MINUTE) }],
    };
    await push(release('v2'));
    await clock.advance(30 * MINUTE);
    expect([images(), rollout().state, rollout().message]).toEqual(['v2 v2 v1 v1', 'Waiting', 'cedar is paused.']);
    await clock.advance(31 * MINUTE);
    expect(images()).toBe('v2 v2 v2 v2');
  });

  test('one with no copy is skipped, and a preview warns if it is the first', async () => {
    const objectsOf = (image) => [app(image), policy(on('birch', 'dogwood'))];
    const { merge, release, images, rollout } = await atV1(SOAKING, { objectsOf });
    const { preview } = await merge(release('slow2'));
    expect(preview.problems.map(({ message }) => message)).toEqual([
      expect.stringContaining('its first stage, canary, holds no replica'),
    ]);
    expect([images(), rollout().stages.map(({ state }) => state)]).toEqual([
      'slow2 v1',
      ['Skipped', 'Current', 'Pending'],
    ]);
  });

  test('one that matches no cluster refuses its commit, and stops a rollout if the fleet brings that about', async () => {
    const { merge, push, release, images, rollout } = await atV1();
    const typo = careful({ stages: [{ name: 'canary', clusters: { clusterNames: ['ahs'] } }] });
    const { preview } = await merge([...FLEET, typo, app('v2'), policy()]);
    expect(preview.refused).toBe(true);
    expect(preview.problems[0].message).toMatch(/stages\[0\]\.clusters matches no cluster.*Did you mean ash/);
    expect([images(), rollout().state]).toEqual(['v1 v1 v1 v1', 'Waiting']);
    await push(release('v2'));
    expect(images()).toBe('v2 v2 v2 v2');
  });

  test('a load balancer that has never had an address holds up neither a stage nor the removal of old config', async () => {
    const balancer = object('v1', 'Service', 'door', { spec: { type: 'LoadBalancer' } });
    const objectsOf = (image) => [...withConfig(image), balancer, policyFor(balancer)];
    const healthOf = (_cluster, { kind }) => (kind === 'Service' ? 'Progressing' : 'Healthy');
    const patienceOf = ({ kind }) => (kind === 'Service' ? 5 * MINUTE : undefined);
    const { push, release, images, holders } = await atV1({ timeout: '1m' }, { objectsOf, healthOf, patienceOf });
    await push(release('v2'));
    expect([images(), holders('config-v1')]).toEqual(['v2 v2 v2 v2', '']);
  });

  test('a ClusterRolloutPolicy covers each namespace by itself', async () => {
    const { push, images, rollout } = rolloutFleet();
    const everywhere = policy({}, { kind: 'ClusterPropagationPolicy' });
    const release = (web, api) => [
      ...FLEET,
      careful({}, { kind: 'ClusterRolloutPolicy' }),
      everywhere,
      app(web),
      app(api, { name: 'api', namespace: 'tools' }),
    ];
    await push(release('v1', 'v1'));
    await push(release('bad2', 'v2'));
    expect([images(), images('api'), rollout(0).state, rollout(1).state]).toEqual([
      'v1 v1 v1 v1',
      'v2 v2 v2 v2',
      'RolledBack',
      'Complete',
    ]);
  });
});

describe('what a version is', () => {
  const override = (path, value, target = 'dogwood') =>
    karmada('OverridePolicy', 'tune', {
      resourceSelectors: [DEPLOYMENTS],
      overrideRules: [
        {
          targetCluster: { clusterNames: [target] },
          overriders: { plaintext: [{ operator: 'replace', path, value }] },
        },
      ],
    });
  const IMAGE = '/spec/template/spec/containers/0/image';

  test('scaling and placement are no part of it, by an override either', async () => {
    const { merge, rollout, where, running } = await atV1(SOAKING);
    const { preview } = await merge([
      ...FLEET,
      careful(SOAKING),
      app('v1', { replicas: 7 }),
      policy(on('birch', 'dogwood')),
      override('/spec/replicas', 3),
    ]);
    expect([preview.rollouts, rollout().state, where('web')]).toEqual([[], 'Complete', { birch: 7, dogwood: 7 }]);
    expect(running.get('dogwood shop/web/Deployment/apps').manifest.spec.replicas).toBe(3);
  });

  test('an override is, and an older version keeps its own', async () => {
    const objectsOf = (image) => [app('base'), policy(), override(IMAGE, image)];
    const { push, release, images, clock } = await atV1(SOAKING, { objectsOf });
    await push(release('v2'));
    expect(images()).toBe('base base base v1');
    await clock.advance(10 * MINUTE);
    expect(images()).toBe('base base base v2');
  });

  test('pods restart for the config that their own cluster has', async () => {
    const annotations = { 'berth.dev/restart-on-change': 'true' };
    const objectsOf = (text) => [
      app('same', { config: 'config', annotations }),
      configMap('config', { text }),
      policy({}, { propagateDeps: true }),
    ];
    const { push, release, writes } = await atV1(SOAKING, { objectsOf });
    await push(release('v2'));
    expect(writes).toEqual(['apply config on ash', 'apply web on ash']);
  });

  test('its id says nothing of a decrypted value, and is the same without the key', async () => {
    const idOf = async (value, file, plain) => {
      const { push, rollout } = rolloutFleet();
      const secret = object('v1', 'Secret', 'login', { stringData: { password: value } });
      const encrypted = [
        { file: 'login.yaml', version: file, use: 'manifest', format: 'yaml', values: {}, metadata: {}, plain },
      ];
      await push([...FLEET, careful(), { object: secret, encrypted }, policyFor(secret)]);
      return rollout().version;
    };
    const first = await idOf('hunter2', 'a', ['hunter2']);
    expect([await idOf('letmein', 'a', ['letmein']), await idOf(`encrypted${'0'.repeat(23)}`, 'a')]).toEqual([
      first,
      first,
    ]);
    expect(await idOf('hunter2', 'b', ['hunter2'])).not.toBe(first);
  });
});

describe('the old version stays whole', () => {
  const objectsOf = (image, options) => withConfig(image, options);

  test('it is repaired and scaled, and its config stays until its cluster is healthy without it', async () => {
    const { push, release, images, holders, running, wake, where, set, writes } = await atV1({}, { objectsOf });
    await push(release('slow2'));
    expect(writes).toEqual(['apply config-slow2 on ash', 'apply web on ash']);
    for (const id of [...running.keys()].filter((one) => one.startsWith('cedar'))) running.delete(id);
    await wake();
    await push(release('slow2', { replicas: 5 }));
    expect([images(), where('web')]).toEqual(['slow2 v1 v1 v1', { ash: 5, birch: 5, cedar: 5, dogwood: 5 }]);
    expect([holders('config-v1'), holders('config-slow2')]).toEqual(['ash birch cedar dogwood', 'ash']);
    await set('slow2 ash', 'Healthy');
    expect([holders('config-v1'), holders('config-slow2')]).toEqual(['birch cedar dogwood', 'ash birch cedar']);
    const { changes } = await set('slow2', 'Healthy');
    expect([holders('config-v1'), changes.bindings.map(({ resource }) => resource.name)]).toEqual([
      '',
      ['config-slow2', 'web'],
    ]);
  });

  test('a drain and a join are served at the version of their stage', async () => {
    const spec = { stages: [CANARY, { ...EUROPE, soak: '1h' }] };
    const placed = (image, ...names) => withConfig(image, { placement: { ...on(...names), ...EQUAL }, replicas: 6 });
    const { push, images, holders, where } = await atV1(spec, {
      objectsOf: (image) => placed(image, 'ash', 'birch', 'dogwood'),
    });
    const joined = [...FLEET, cluster('elm', { labels: { geo: 'eu' } }), cluster('fir'), careful(spec)];
    await push([...FLEET, careful(spec), ...placed('v2', 'ash', 'birch', 'dogwood')]);
    await push([...joined, ...placed('v2', 'elm', 'fir')]);
    expect([where('web'), images()]).toEqual([{ elm: 3, fir: 3 }, 'v2 v1']);
    expect([holders('config-v1'), holders('config-v2')]).toEqual(['fir', 'elm']);
  });

  test('a workload that leaves Git with its policy goes stage by stage, at its last count', async () => {
    const worker = (replicas) => [
      app('worker', { name: 'worker', replicas }),
      policyFor(app('', { name: 'worker' }), { ...on('ash', 'dogwood'), ...EQUAL }),
    ];
    const { push, release, where, clock } = await atV1(SOAKING, {
      objectsOf: (image) => [app(image), policy(), ...(image === 'v1' ? worker(2) : [])],
    });
    await push([...FLEET, careful(SOAKING), app('v1'), policy(), ...worker(8)]);
    await push(release('v2'));
    expect(where('worker')).toEqual({ dogwood: 4 });
    await push(release('v2'), said('abort'));
    expect(where('worker')).toEqual({ ash: 4, dogwood: 4 });
    await push(release('v2'), said('retry'));
    await clock.advance(10 * MINUTE);
    expect(where('worker')).toEqual({});
  });

  test('so do all of its objects, and then the rollout is forgotten', async () => {
    const other = [app('v1', { name: 'api', namespace: 'tools' }), policy({}, { kind: 'ClusterPropagationPolicy' })];
    const { push, holders, clock, memory } = await atV1(SOAKING, { objectsOf: (image) => [app(image), ...other] });
    await push([...FLEET, careful(SOAKING), ...other]);
    expect(holders('web')).toBe('birch cedar dogwood');
    await clock.advance(11 * MINUTE);
    expect([holders('web'), memory.stored.state.rollouts, (await memory.read()).versions?.size ?? 0]).toEqual([
      '',
      undefined,
      0,
    ]);
  });

  test('config that the policy does not select is warned of, and stays until the rollout ends', async () => {
    const { merge, release, holders, clock } = await atV1(
      { ...SOAKING, resourceSelectors: [DEPLOYMENTS] },
      { objectsOf },
    );
    const { problems } = await merge(release('v2'));
    expect(problems[0].message).toContain('is not in the same rollout as the ConfigMap config-v2');
    expect(holders('config-v1')).toBe('ash birch cedar dogwood');
    await clock.advance(11 * MINUTE);
    expect(holders('config-v1')).toBe('');
  });

  test('a restart with nothing but the store writes nothing, and keeps the timers', async () => {
    const first = await atV1(SOAKING, { objectsOf });
    await first.push(first.release('v2'));
    await first.clock.advance(6 * MINUTE);
    const { push, writes, clock, images, running, wake, holders } = await first.restarted();
    await push(first.release('v2'));
    expect(writes).toEqual([]);
    running.delete('cedar shop/config-v1/ConfigMap/');
    await wake();
    await clock.advance(3 * MINUTE);
    expect([images(), holders('config-v1')]).toEqual(['v2 v1 v1 v1', 'birch cedar dogwood']);
    await clock.advance(MINUTE);
    expect(images()).toBe('v2 v2 v2 v2');
  });

  test.each([
    ['its versions', (stored) => ({ ...stored, versions: new Map() })],
    ['its record', (stored) => ({ ...stored, state: { ...stored.state, rollouts: undefined } })],
  ])('the loss of %s releases nothing and removes nothing', async (_what, lose) => {
    const first = await atV1({}, { objectsOf });
    await first.push(first.release('slow2'));
    const { push, writes, set, images, holders } = await first.restarted(lose);
    const { problems } = await push(first.release('slow2'));
    expect([writes, problems.map(({ message }) => message)]).toEqual([
      [],
      [expect.stringContaining('has lost an older version')],
    ]);
    await set('slow2', 'Healthy');
    expect([images(), holders('config-v1')]).toEqual(['slow2 slow2 slow2 slow2', '']);
  });
});

describe('failure', () => {
  const objectsOf = (image) => withConfig(image);

  test('takes every cluster that was reached back, and the version is not tried again', async () => {
    const { push, merge, release, images, holders, rollout, writes, set, states } = await atV1({}, { objectsOf });
    states.set('v2 birch', 'Progressing');
    await push(release('v2'));
    expect(holders('config-v1')).toBe('birch dogwood');
    await set('v2 birch', 'Failed');
    expect([images(), holders('config-v1'), holders('config-v2')]).toEqual([
      'v1 v1 v1 v1',
      'ash birch cedar dogwood',
      '',
    ]);
    expect(rollout()).toMatchObject({
      state: 'RolledBack',
      stage: 'europe',
      message: 'birch has a failed Deployment shop/web.',
    });

    writes.length = 0;
    await push([...release('v2'), cluster('unrelated', { taints: [{ key: 'new', effect: 'NoSchedule' }] })]);
    await push(release('v1'));
    expect(rollout().state).toBe('Complete');
    const { preview } = await merge(release('v2'));
    expect([writes, rollout().state, preview.rollouts[0].course]).toEqual([[], 'RolledBack', 'stopped']);

    states.clear();
    await push(release('v2'), said('retry'));
    expect([images(), rollout().state]).toEqual(['v2 v2 v2 v2', 'Complete']);
  });

  test('a cluster that does not turn healthy in time is one, and so is a canary that fails later', async () => {
    const { push, release, images, clock, rollout, set } = await atV1({
      timeout: '5m',
      stages: [CANARY, { ...EUROPE, approval: true }],
    });
    await push(release('slow2'));
    await clock.advance(4 * MINUTE);
    expect(images()).toBe('slow2 v1 v1 v1');
    await clock.advance(MINUTE);
    expect([images(), rollout().message]).toEqual([
      'v1 v1 v1 v1',
      'ash ran out of its 5m: it has no healthy Deployment shop/web.',
    ]);
    await push(release('v3'));
    const { holds } = await set('v3', 'Failed');
    expect([images(), holds]).toEqual(['v1 v1 v1 v1', []]);
  });

  test('Halt stops where it is, whatever heals, until someone aborts', async () => {
    const { push, release, images, rollout, set } = await atV1({ onFailure: 'Halt' });
    await push(release('bad2'));
    await set('bad2', 'Healthy');
    await push(release('bad2'), said('retry', { policy: 'another' }));
    expect([images(), rollout().state]).toEqual(['bad2 v1 v1 v1', 'Halted']);
    await push(release('bad2'), said('abort'));
    expect([images(), rollout().message]).toEqual(['v1 v1 v1 v1', 'It was aborted by on-call.']);
  });

  test('after a halt, a version that mends only the config gives the failed workload time to heal', async () => {
    const objectsOf = (image, text) => [
      app(image, { config: 'config' }),
      configMap('config', { text }),
      policy({}, { propagateDeps: true }),
    ];
    const { push, release, images, rollout, set } = await atV1({ onFailure: 'Halt' }, { objectsOf });
    await push(release('bad2', 'wrong'));
    await push(release('bad2', 'right'));
    expect(rollout().state).toBe('Progressing');
    await set('bad2', 'Healthy');
    expect(images()).toBe('bad2 bad2 bad2 bad2');
  });

  test('a first version halts', async () => {
    const { push, images, rollout, memory } = rolloutFleet();
    await push([...FLEET, careful(), app('bad1'), policy()]);
    expect([images(), rollout().state]).toEqual(['bad1', 'Halted']);
    expect(memory.bindings.values()[0].spec.clusters).toEqual([{ name: 'ash', replicas: 2 }]);
    await push([...FLEET, careful(), app('v2'), policy()]);
    expect(images()).toBe('v2 v2 v2 v2');
  });

  test('a newer version starts from the first stage, and its failure takes back the one that it replaced too', async () => {
    const { push, merge, release, images, set } = await atV1({ stages: [CANARY, { ...EUROPE, soak: '1h' }] });
    await push(release('v2'));
    const { preview } = await merge(release('slow3'));
    expect([images(), preview.rollouts[0].note]).toEqual(['slow3 v2 v2 v1', expect.stringContaining('replaces')]);
    await set('slow3', 'Failed');
    expect(images()).toBe('v1 v1 v1 v1');
  });

  test('a revert to the last complete version goes at once', async () => {
    const { push, merge, release, images } = await atV1({ stages: [CANARY, { ...EUROPE, soak: '1h' }] });
    await push(release('v2'));
    const { preview } = await merge(release('v1'));
    expect([images(), preview.rollouts[0].course]).toEqual(['v1 v1 v1 v1', 'atOnce']);
  });
});

describe('checks', () => {
  const checks = [{ name: 'errors', prometheus: `errors{cluster="\${cluster.name}"} < 1` }];
  const CHECKED = { stages: [{ ...CANARY, soak: '10m', checks }] };

  /** Prometheus is a stand-in, which gives `answer.now`. */
  async function checked() {
    const [answer, asked] = [{ now: 'data' }, []];
    const ask = async (query) => {
      asked.push(query);
      if (answer.now === 'down') throw new Error('connection refused');
      return answer.now;
    };
    return { ...(await atV1(CHECKED, { ask })), answer, asked };
  }

  test('are asked once the cluster is healthy, throughout the soak, and no longer', async () => {
    const { push, release, images, clock, asked, set } = await checked();
    await push(release('slow2'));
    expect(asked).toEqual([]);
    await set('slow2', 'Healthy');
    await clock.advance(30 * MINUTE);
    expect([images(), new Set(asked)]).toEqual(['slow2 slow2 slow2 slow2', new Set(['errors{cluster="ash"} < 1'])]);
    expect(asked.length).toBeGreaterThan(20);
    expect(asked.length).toBeLessThan(24);
  });

  test('no data, even once and late, fails the version', async () => {
    const { push, release, images, clock, answer, rollout } = await checked();
    await push(release('v2'));
    await clock.advance(9.9 * MINUTE);
    answer.now = 'empty';
    await clock.advance(MINUTE);
    expect([images(), rollout().message]).toEqual(['v1 v1 v1 v1', 'ash failed the check errors, which gave no data.']);
  });

  test('no answer starts the soak again, and fails the version only at the timeout', async () => {
    const { push, release, images, clock, answer, rollout } = await checked();
    await push(release('v2'));
    for (const [now, minutes] of [
      ['data', 8],
      ['down', 5],
      ['data', 9],
    ]) {
      answer.now = now;
      await clock.advance(minutes * MINUTE);
      expect(images()).toBe('v2 v1 v1 v1');
    }
    answer.now = 'down';
    await clock.advance(6 * MINUTE);
    expect(rollout()).toMatchObject({
      state: 'RolledBack',
      message: expect.stringContaining('has no answer to the check errors (connection refused)'),
    });
  });

  test('one that needs a label which a cluster lacks is a plan error', async () => {
    const { merge } = await checked();
    const lacking = [{ name: 'errors', prometheus: `up{team="\${cluster.labels.team}"}` }];
    const { preview } = await merge([
      ...FLEET,
      careful({ stages: [{ ...CANARY, checks: lacking }] }),
      app('v1'),
      policy(),
    ]);
    expect([preview.refused, preview.problems[0].message]).toEqual([
      true,
      expect.stringContaining('the cluster has no label team'),
    ]);
  });
});

describe('a migration', () => {
  const migrating =
    (where) =>
    (image, migration = `migrate-${image}`) => {
      const migrate = job('migrate', migration, { 'berth.dev/rerun': 'on-change' });
      return [
        migrate,
        policyFor(migrate, on(where)),
        app(image, { annotations: { 'berth.dev/depends-on': 'Job/migrate' } }),
        policy(),
      ];
    };
  const runs = (writes) => writes.filter((write) => write.startsWith('apply migrate')).length;

  test.each(['ash', 'dogwood'])(
    'on %s runs once before the canary, and neither a rollback, a revert nor a retry runs one again',
    async (where) => {
      const { push, release, images, set, states, writes, rollout } = await atV1({}, { objectsOf: migrating(where) });
      states.set('migrate-v2', 'Healthy').set('v2', 'Failed');
      await push(release('v2'));
      expect([images('migrate'), images()]).toEqual(['migrate-v2', 'v1 v1 v1 v1']);
      await set('migrate-v2', 'Complete');
      expect([rollout().state, images()]).toEqual(['RolledBack', 'v1 v1 v1 v1']);
      await push(release('v1'));
      states.delete('v2');
      await push(release('v2'), said('retry'));
      expect([images(), runs(writes)]).toEqual(['v2 v2 v2 v2', 1]);
    },
  );

  describe('whose version is replaced while the next waits for approval', () => {
    async function gated(where) {
      const world = await atV1({ stages: [{ ...CANARY, approval: true }] }, { objectsOf: migrating(where) });
      const approved = async (...version) => {
        const { holds } = await world.push(world.release(...version));
        await world.push(world.release(...version), { approvals: holds.map(({ id }) => id) });
      };
      return { ...world, approved };
    }

    test.each([
      ['ash', 'migrate-v3'],
      ['dogwood', 'migrate-v3'],
      ['dogwood', 'migrate-v2'],
    ])('still holds its workload while it runs on %s, and the next has %s', async (where, next) => {
      const { push, release, approved, images, states, set } = await gated(where);
      states.set('migrate-v2', 'Healthy');
      await approved('v2');
      await push(release('v3', next));
      expect([images('migrate'), images()]).toEqual(['migrate-v2', 'v1 v1 v1 v1']);
      await set('migrate-v2', 'Complete');
      await approved('v3', next);
      expect([images('migrate'), images()]).toEqual([next, 'v3 v3 v3 v3']);
    });

    test.each(['ash', 'dogwood'])('and that has not begun on %s is not taken for done', async (where) => {
      const { push, release, approved, images, states, set } = await gated(where);
      states.set('migrate-v2', 'Healthy').set('migrate-v3', 'Healthy');
      await approved('v2');
      await approved('v3');
      await push(release('v4'));
      await set('migrate-v2', 'Complete');
      expect([images('migrate'), images()]).toEqual(['migrate-v2', 'v1 v1 v1 v1']);
      await approved('v3');
      expect([images('migrate'), images()]).toEqual(['migrate-v3', 'v1 v1 v1 v1']);
      await set('migrate-v3', 'Complete');
      expect(images()).toBe('v3 v3 v3 v3');
    });

    test('and that has completed lets its workload follow a move', async () => {
      const first = { name: 'first', clusters: { clusterNames: ['ash', 'birch'] }, approval: true };
      const objectsOf = (image, where = 'ash') => migrating('dogwood')(image).with(-1, policy(on(where, 'cedar')));
      const { push, release, images, holders } = await atV1(
        { stages: [first, { name: 'rest', approval: true }] },
        { objectsOf },
      );
      const { holds } = await push(release('v2'));
      await push(release('v2'), { approvals: [holds[0].id] });
      await push(release('v3'));
      await push(release('v3', 'birch'));
      expect([holders('web'), images()]).toEqual(['birch cedar', 'v2 v1']);
    });
  });

  test.each(['Rollback', 'Halt'])('that fails stops the rollout, and runs again on a retry: %s', async (onFailure) => {
    const { push, release, images, states, writes, rollout, running } = await atV1(
      { onFailure },
      { objectsOf: migrating('dogwood') },
    );
    states.set('migrate-v2', 'Failed');
    await push(release('v2'));
    expect([rollout().message, images(), runs(writes)]).toEqual([
      'dogwood has a failed Job shop/migrate.',
      'v1 v1 v1 v1',
      1,
    ]);
    const failed = running.get('dogwood shop/migrate/Job/batch');
    states.get = (id) =>
      id === 'migrate-v2' && running.get('dogwood shop/migrate/Job/batch') === failed ? 'Failed' : undefined;
    await push(release('v2'), said('retry'));
    expect([images(), runs(writes)]).toEqual(['v2 v2 v2 v2', 2]);
  });

  test('with a name for each version stays until the rollout ends, so that going back does not make it again', async () => {
    const objectsOf = (image) => [
      job(`migrate-${image}`, 'migrate'),
      policyFor(job(`migrate-${image}`), on('ash')),
      app(image),
      policy(),
    ];
    const { push, release, states, writes, holders } = await atV1({}, { objectsOf });
    states.set('v2 dogwood', 'Failed');
    await push(release('v2'));
    expect(writes.filter((write) => write.includes('migrate'))).toEqual([
      'apply migrate-v2 on ash',
      'remove migrate-v2 on ash',
    ]);
    await push(release('v3'));
    expect([holders('migrate-v1'), holders('migrate-v3')]).toEqual(['', 'ash']);
  });

  test('what depends on an object of a rollout waits for that rollout to reach its cluster', async () => {
    const api = (image) => app(image, { name: 'api', annotations: { 'berth.dev/depends-on': 'Deployment/web' } });
    const objectsOf = (image) => [app(image), api(image), policy()];
    const { push, release, images, clock } = await atV1(
      { ...SOAKING, resourceSelectors: [selecting(app())] },
      { objectsOf },
    );
    await push(release('v2'));
    expect(images('api')).toBe('v2 v1 v1 v1');
    await clock.advance(11 * MINUTE);
    expect(images('api')).toBe('v2 v2 v2 v2');
  });
});

describe('people', () => {
  const GATED = { stages: [CANARY, { name: 'rest', approval: true }] };

  test('an approval releases the version that it names, and no later one', async () => {
    const { push, release, images, rollout } = await atV1(GATED);
    const [second] = (await push(release('v2'))).holds;
    expect([rollout().state, second.items.length]).toEqual(['Waiting', 3]);
    const [third] = (await push(release('v3'), { approvals: [second.id] })).holds;
    expect(images()).toBe('v3 v1 v1 v1');
    await push(release('v3'), { approvals: [third.id] });
    expect(images()).toBe('v3 v3 v3 v3');
  });

  test("a preview gives the id of a first stage's approval", async () => {
    const { merge, release, images } = await atV1({ stages: [{ ...CANARY, approval: true }] });
    const { holds } = await merge(release('v2'));
    expect([holds.length, images()]).toEqual([1, 'v1 v1 v1 v1']);
  });

  // The clock starts on a Tuesday at midnight.
  const FROZEN = { ...SOAKING, freezes: [{ schedule: '5 1 * * 2', duration: '2h', timezone: 'Europe/Berlin' }] };

  test('a freeze stops new versions, and neither a rollback nor a move', async () => {
    const { push, merge, release, images, clock, rollout, set, holders } = await atV1(FROZEN);
    await push(release('v2'));
    await clock.advance(20 * MINUTE);
    expect([images(), rollout().state, rollout().message]).toEqual([
      'v2 v1 v1 v1',
      'Waiting',
      'A freeze lasts until 2030-01-01T02:05:00Z.',
    ]);
    await set('v2', 'Failed');
    const { preview } = await merge([...FLEET, cluster('elm'), careful(FROZEN), app('v3'), policy()]);
    expect([images(), holders('web'), preview.rollouts[0].note]).toEqual([
      'v1 v1 v1 v1 v1',
      'ash birch cedar dogwood elm',
      expect.stringContaining('A freeze'),
    ]);
    await clock.advance(105 * MINUTE);
    expect(images()).toBe('v3 v1 v1 v1 v1');
  });

  test('expedite skips soaks and freezes, for one version, and names who asked', async () => {
    const { push, release, images, clock, rollout, set } = await atV1(FROZEN);
    await clock.advance(10 * MINUTE);
    await push(release('slow2'), said('expedite'));
    expect(images()).toBe('slow2 v1 v1 v1');
    await set('slow2', 'Healthy');
    expect(rollout()).toMatchObject({ state: 'Complete', expeditedBy: 'on-call' });
    await push(release('v3'));
    expect([images(), rollout().expeditedBy]).toEqual(['slow2 slow2 slow2 slow2', undefined]);
  });
});

describe('changing what a policy covers', () => {
  test('adding one, widening it, narrowing it and removing it write nothing', async () => {
    const { push, merge, writes, rollout } = rolloutFleet();
    const running = [...FLEET, app('v1'), app('v1', { name: 'api' }), policy()];
    await push(running);
    writes.length = 0;
    for (const resourceSelectors of [[selecting(app())], [], [selecting(app('', { name: 'api' }))]]) {
      const { preview } = await merge([...running, careful({ ...SOAKING, resourceSelectors })]);
      expect([rollout().state, preview.rollouts]).toEqual(['Complete', []]);
    }
    await merge(running);
    expect([writes, rollout()]).toEqual([[], undefined]);
  });

  test('a commit that adds one and changes an image is staged, and can be taken back', async () => {
    const { push, images, holders, set } = rolloutFleet();
    await push([...FLEET, ...withConfig('v1')]);
    await push([...FLEET, careful(), ...withConfig('slow2')]);
    expect(images()).toBe('slow2 v1 v1 v1');
    await set('slow2', 'Failed');
    expect([images(), holders('config-v1')]).toEqual(['v1 v1 v1 v1', 'ash birch cedar dogwood']);
  });

  test('removing one half-way is previewed as a release', async () => {
    const { push, merge, release, images } = await atV1(SOAKING);
    await push(release('v2'));
    const { preview } = await merge([...FLEET, app('v2'), policy()]);
    expect(preview.rollouts).toMatchObject([
      { course: 'atOnce', stages: [{ clusters: ['birch', 'cedar', 'dogwood'] }] },
    ]);
    expect(diffMarkdown(preview)).toContain('releases a version that is still on its way');
    expect(images()).toBe('v2 v2 v2 v2');
  });

  test('a renamed policy, a renamed source and a move into a source keep a bad version back', async () => {
    const { push, merge, release, images, writes, rollout } = await atV1();
    await push(release('bad2'));
    writes.length = 0;
    const renamed = careful({}, { name: 'slowly' });
    await merge([...FLEET, renamed, app('bad2'), policy()]);
    for (const name of ['live', 'production']) {
      const { preview } = await merge([...FLEET, renamed, policy(), ...from(name, app('bad2'))], {
        sources: [{ name, path: 'apps' }],
      });
      expect([rollout().source, rollout().state, preview.rollouts]).toEqual([name, 'RolledBack', []]);
    }
    expect([images(), writes]).toEqual(['v1 v1 v1 v1', []]);
  });

  test('each source rolls out by itself', async () => {
    const { push, images, holders, rollout } = rolloutFleet();
    const fleet = ['ash', 'birch', 'cedar'].map((name) =>
      cluster(name, { labels: { env: name === 'cedar' ? 'staging' : 'production' } }),
    );
    const sources = [aimedAt('production'), aimedAt('staging')];
    const release = (production, staging) => [
      ...fleet,
      careful({ stages: [{ ...CANARY, soak: '1h' }] }),
      ...from('production', withConfig(production).slice(0, 2)),
      ...from('staging', withConfig(staging).slice(0, 2)),
    ];
    await push(release('v1', 'v1'), { sources, ...said('expedite') });
    await push(release('v1', 'v2'), { sources });
    await push(release('v2', 'v2'), { sources });
    expect([images(), holders('config-v1'), holders('config-v2')]).toEqual(['v2 v1 v2', 'birch', 'ash cedar']);
    expect([rollout(0).state, rollout(1).state]).toEqual(['Progressing', 'Complete']);
  });
});

test('where health cannot be seen, soaks and approvals still gate', async () => {
  const checks = [{ name: 'errors', prometheus: 'up' }];
  const spec = {
    stages: [
      { ...CANARY, soak: '10m', checks },
      { ...EUROPE, maxClusters: 1 },
      { name: 'rest', approval: true },
    ],
  };
  const { push, release, images, clock, reconciler } = await atV1(spec, { mode: 'git' });
  await push(release('bad2'));
  expect(images()).toBe('bad2 v1 v1 v1');
  await clock.advance(10 * MINUTE);
  const { holds, checks: asked } = reconciler.last.decision;
  expect([images(), asked]).toEqual(['bad2 bad2 bad2 v1', []]);
  await push(release('bad2'), { approvals: [holds[0].id] });
  expect(images()).toBe('bad2 bad2 bad2 bad2');
});

test.each([[SOAKING.stages], [[CANARY, { name: 'rest', approval: true }]]])(
  'a pass keeps the record and the status of a rollout that waits, for the caches that go by them',
  async (stages) => {
    const { push, release, wake, rollout, reconciler } = await atV1({ stages });
    await push(release('v2'));
    const [status, record] = [rollout(), reconciler.state.rollouts[0]];
    await wake();
    expect([rollout() === status, reconciler.state.rollouts[0] === record]).toEqual([true, true]);
  },
);

test('a rollout that waits causes no pass', async () => {
  const { push, release, clock, reconciler } = await atV1({ stages: [CANARY, { name: 'rest', approval: true }] });
  await push(release('v2'));
  const { last } = reconciler;
  await clock.advance(24 * 60 * MINUTE);
  expect(reconciler.last).toBe(last);
});
