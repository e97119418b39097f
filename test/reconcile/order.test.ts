import { describe, expect, test } from 'vitest';
import {
  aimedAt,
  CONTAINER,
  cluster,
  clusters,
  configMap,
  deployment,
  EQUAL,
  from,
  object,
  on,
  policy,
  policyFor,
} from '../plan/support.ts';
import { rig } from './rig.ts';

const FLEET = clusters('ash', 'birch', 'cedar');
const podOf = (image) => ({ containers: [{ ...CONTAINER, image }] });
const app = (name, image, annotations, replicas = 2) => deployment(name, replicas, { pod: podOf(image), annotations });
const job = (name, image, annotations, spec = {}) =>
  object('batch/v1', 'Job', name, { spec: { template: { spec: podOf(image) }, ...spec } }, { annotations });
const imageOf = (manifest) => manifest.spec?.template?.spec.containers[0].image;
const RERUN = { 'berth.dev/rerun': 'on-change' };
const after = (names) => ({ 'berth.dev/depends-on': names });

/** A fleet on which nothing turns healthy until `finish` says so, unless it has no pods. */
function fleet(options = {}) {
  const states = options.states ?? new Map();
  const healthOf = (cluster, manifest) =>
    states.get(`${imageOf(manifest)} ${cluster}`) ??
    states.get(imageOf(manifest)) ??
    (manifest.kind === 'Deployment' ? 'Progressing' : 'Healthy');
  const made = rig({ healthOf, ...options });
  return {
    ...made,
    states,
    finish: (image, state = 'Healthy') => states.set(image, state) && made.wake(),
    images: (name) =>
      [...made.running]
        .filter(([id]) => id.includes(`/${name}/`))
        .sort()
        .map(([, { manifest, replicas }]) => `${imageOf(manifest)}×${replicas}`),
    /** Another process on the same store and members, which has read only the newest commit. */
    async restarted() {
      await made.reconciler.stop();
      return fleet({
        ...options,
        states,
        running: made.running,
        stored: JSON.parse(JSON.stringify(await made.memory.read())),
      });
    },
  };
}

describe('a release with a migration', () => {
  const release = (version, replicas = 2, migration = `migrate:${version}`) => {
    const migrate = job('migrate', migration, RERUN, { ttlSecondsAfterFinished: 0 });
    return [
      ...FLEET,
      migrate,
      policyFor(migrate, on('ash')),
      app('web', `web:${version}`, after('Job/migrate'), replicas),
      app('other', `other:${version}`),
      policy(),
    ];
  };
  async function atFirstVersion(options) {
    const world = fleet(options);
    await world.merge(release(1));
    expect([world.images('migrate'), world.images('web')]).toEqual([['migrate:1×1'], []]);
    await world.finish('migrate:1', 'Complete');
    await world.finish('web:1');
    return world;
  }

  test('holds the new image on every cluster, and nothing else, until the Job completes on its one', async () => {
    const { merge, images, finish, writes } = await atFirstVersion();
    const { preview, changes } = await merge(release(2));
    expect(
      preview.order.map(({ objects }) => objects.map(({ resource, clusters }) => [resource.name, clusters.length])),
    ).toEqual([[['migrate', 1]], [['web', 3]]]);
    expect([images('migrate'), images('web'), images('other')]).toEqual([
      ['migrate:2×1'],
      Array(3).fill('web:1×2'),
      Array(3).fill('other:2×2'),
    ]);
    expect(changes.bindings.find(({ waitingFor }) => waitingFor).waitingFor).toBe(
      'Job shop/migrate to complete on ash',
    );
    await finish('migrate:2', 'Complete');
    expect(images('web')).toEqual(Array(3).fill('web:2×2'));
    expect(writes.filter((write) => write.includes('migrate'))).toEqual(
      ['apply', 'clear', 'apply'].map((verb) => `${verb} migrate on ash`),
    );
  });

  test('a failed Job holds it and says so, while the running version is scaled and repaired, across a restart', async () => {
    let world = await atFirstVersion();
    await world.push(release(2));
    const { problems } = await world.finish('migrate:2', 'Failed');
    expect(problems).toMatchObject([
      { severity: 'error', message: expect.stringMatching(/Job shop\/migrate has failed on ash/) },
    ]);
    world = await world.restarted();
    world.running.delete('birch shop/web/Deployment/apps');
    await world.push(release(2, 5));
    expect(world.images('web')).toEqual(Array(3).fill('web:1×5'));
    await world.push(release(2, 5, 'migrate:mended'));
    const decision = await world.finish('migrate:mended', 'Complete');
    expect([world.images('web'), decision.problems]).toEqual([Array(3).fill('web:2×5'), []]);
    expect(JSON.stringify((await world.memory.read()).bindings)).not.toContain('berth.dev/running');
  });

  test.each([false, true])(
    'a crash at any write runs the Job once (it ends while Berth is down: %s)',
    async (endsMeanwhile) => {
      for (let crashAt = 1, hasCrashed = true; hasCrashed; crashAt++) {
        let left = Infinity;
        // Each write is a moment to die both before and after it.
        const mortal =
          (write) =>
          async (...args) => {
            if (--left <= 0) throw new Error('Killed.');
            const result = await write(...args);
            if (--left <= 0) throw new Error('Killed.');
            return result;
          };
        const wrap = (store) => {
          for (const [owner, name] of [
            [store, 'saveState'],
            [store, 'flush'],
            [store.bindings, 'put'],
          ])
            owner[name] = mortal(owner[name].bind(owner));
          return store;
        };
        const first = await atFirstVersion({ wrap });
        left = crashAt;
        await first.push(release(2));
        const hasStarted = () => first.images('migrate')[0] === 'migrate:2×1';
        if (left > 0 || (endsMeanwhile && hasStarted())) await first.finish('migrate:2', 'Complete');
        hasCrashed = left <= 0;
        await first.reconciler.stop();
        left = Infinity;
        const second = await first.restarted();
        await second.push(release(2));
        if (!second.states.has('migrate:2')) expect(second.images('web')).toEqual(Array(3).fill('web:1×2'));
        await second.finish('migrate:2', 'Complete');
        const starts = [...first.writes, ...second.writes].filter((write) => write === 'apply migrate on ash');
        expect([starts.length, second.images('web')]).toEqual([2, Array(3).fill('web:2×2')]);
        expect(hasCrashed || crashAt > 10).toBe(true);
        await second.reconciler.stop();
      }
    },
  );

  test('a running Job is not killed for its next version', async () => {
    const { push, images, finish } = await atFirstVersion();
    await push(release(2));
    await push(release(3));
    expect(images('migrate')).toEqual(['migrate:2×1']);
    await finish('migrate:2', 'Complete');
    expect([images('migrate'), images('web')[0]]).toEqual([['migrate:3×1'], 'web:1×2']);
  });

  test('a finished Job that is deleted does not run again, restart or not, and still counts as complete', async () => {
    let world = await atFirstVersion();
    world.running.delete('ash shop/migrate/Job/batch');
    await world.wake();
    world = await world.restarted();
    await world.push(release(2, 2, 'migrate:1'));
    expect([world.images('migrate'), world.images('web')[0]]).toEqual([[], 'web:2×2']);
  });

  test('one that is deleted before it ends has failed, and is not made again', async () => {
    const { push, running, wake, images } = await atFirstVersion();
    await push(release(2));
    running.delete('ash shop/migrate/Job/batch');
    const { problems } = await wake();
    expect([images('migrate'), images('web')[0], problems[0].message]).toEqual([
      [],
      'web:1×2',
      expect.stringMatching(/deleted before/),
    ]);
  });

  test('a version that has gone through is repaired though its dependency has since turned unhealthy', async () => {
    const { push, finish, running, wake, images } = fleet();
    await push([...FLEET, app('db', 'db:1'), app('web', 'web:1', after('Deployment/db')), policy()]);
    await finish('db:1 ash');
    expect(images('web')).toEqual(['web:1×2']);
    await finish('db:1 ash', 'Failed');
    running.delete('ash shop/web/Deployment/apps');
    await wake();
    expect(images('web')).toEqual(['web:1×2']);
  });

  test('an object that gains a dependency with its new image keeps its old one meanwhile', async () => {
    const { push, images } = fleet();
    await push([...FLEET, app('web', 'web:1', undefined, 3), policy(EQUAL)]);
    const next = (replicas) => [
      ...FLEET,
      app('db', 'db:1'),
      app('web', 'web:2', after('deployment/db'), replicas),
      policy(EQUAL),
    ];
    await push(next(3));
    await push([...next(6), configMap('unrelated')]);
    expect(images('web')).toEqual(Array(3).fill('web:1×2'));
  });

  test('removal goes in the opposite order, whatever the kinds', async () => {
    const { push, finish, writes } = fleet();
    const instance = object('example.com/v1', 'Database', 'orders', {}, { annotations: after('Deployment/operator') });
    const all = [
      app('operator', 'operator:1'),
      instance,
      app('web', 'web:1', after('Database/orders')),
      configMap('plain'),
    ];
    await push([cluster('ash'), ...all, ...all.map((one) => policyFor(one))]);
    await finish('operator:1');
    await push([cluster('ash'), app('stays', 'stays:1'), policy()]);
    expect(writes.slice(5)).toEqual(['web', 'orders', 'operator', 'plain'].map((name) => `remove ${name} on ash`));
  });
});

describe('what users already wrote', () => {
  const settings = { sources: [{ name: 'shop', path: 'shop' }] };
  const wave = (number) => ({ 'argocd.argoproj.io/sync-wave': String(number) });
  const hook = (phase) => ({ 'argocd.argoproj.io/hook': phase });
  const namesIn = (writes) => writes.splice(0).map((write) => write.split(' ').slice(0, 2).join(' '));

  test("Argo CD's phases and waves go in order, and a wave waits for all below it", async () => {
    const { push, finish, writes } = fleet();
    const objects = (version) =>
      from(
        'shop',
        job('smoke', `smoke:${version}`, hook('PostSync')),
        app('web', `web:${version}`, wave(1)),
        app('api', 'api:1'),
        app('db', `db:${version}`, wave(-1)),
        job('pre', `pre:${version}`, { ...hook('PreSync'), ...wave(5) }),
      );
    await push([cluster('ash'), ...objects(1)], settings);
    for (const [name, state] of [['pre', 'Complete'], ['db'], ['api'], ['web'], ['smoke', 'Complete']]) {
      expect(namesIn(writes)).toEqual([`apply ${name}`]);
      await finish(`${name}:1`, state);
    }
    await push([cluster('ash'), ...objects(2)], settings);
    await finish('pre:2', 'Complete');
    expect(namesIn(writes)).toEqual(['clear pre', 'apply pre', 'apply db']);
    await finish('db:2');
    expect(namesIn(writes)).toEqual(['apply web']);
  });

  test('at the root they count only with syncWaves', async () => {
    const objects = [cluster('ash'), app('db', 'db:1'), app('web', 'web:1', wave(1)), policy()];
    const [plain, waved] = [fleet(), fleet()];
    const { problems } = await plain.push(objects);
    await waved.push(objects, { syncWaves: true });
    expect([plain.writes.length, waved.writes.length, problems[0].message]).toEqual([
      2,
      1,
      expect.stringMatching(/set syncWaves: true/),
    ]);
  });

  test("Helm's hooks go by weight, and install and upgrade hooks each on their own occasion", async () => {
    const { push, finish, writes } = fleet();
    const helm = (hooks, weight = 0) => ({ 'helm.sh/hook': hooks, 'helm.sh/hook-weight': String(weight) });
    const chart = (version) =>
      from(
        'shop',
        job('a-both', `both:${version}`, helm('pre-install,pre-upgrade', 5)),
        job('create', `create:${version}`, helm('pre-install', -5)),
        job('backup', `backup:${version}`, helm('pre-upgrade')),
        job('seed', `seed:${version}`, helm('post-install')),
        app('web', `web:${version}`),
      ).map((one) => ({ ...one, release: 'shop/web' }));
    await push([cluster('ash'), ...chart(1)], settings);
    for (const image of ['create', 'both']) await finish(`${image}:1`, 'Complete');
    await finish('web:1');
    await finish('seed:1', 'Complete');
    expect(namesIn(writes)).toEqual(['apply create', 'apply a-both', 'apply web', 'apply seed']);
    await push([cluster('ash'), ...chart(2)], settings);
    for (const image of ['backup', 'both']) await finish(`${image}:2`, 'Complete');
    await finish('web:2');
    expect(namesIn(writes)).toEqual(['apply backup', 'clear a-both', 'apply a-both', 'apply web']);
  });

  test.each([
    [undefined, []],
    [false, ['web:1×2', 'web:1×2']],
  ])("Flux's dependsOn holds a source on each cluster by itself (wait: %s)", async (wait, atOnce) => {
    const { push, finish, images } = fleet();
    const sources = [
      { name: 'infra', path: 'infra', wait },
      { name: 'apps', path: 'apps', dependsOn: ['infra'] },
    ];
    const shared = object('v1', 'Namespace', 'shop', {}, { namespace: undefined });
    await push(
      [
        ...clusters('ash', 'birch'),
        ...from('infra', app('mesh', 'mesh:1'), shared),
        ...from('apps', app('web', 'web:1'), shared),
      ],
      { sources },
    );
    expect(images('web')).toEqual(atOnce);
    await finish('mesh:1 birch');
    expect(images('web')).toHaveLength(atOnce.length || 1);
  });

  test("a dependency is found in the object's own source, so production does not wait for staging", async () => {
    const { push, finish, images } = fleet();
    const environment = (name) =>
      from(name, job('migrate', `migrate:${name}`, RERUN), app('web', `web:${name}`, after('Job/migrate')));
    const inventory = [
      cluster('ash', { labels: { env: 'staging' } }),
      cluster('birch', { labels: { env: 'production' } }),
    ];
    await push([...inventory, ...environment('staging'), ...environment('production')], {
      sources: [aimedAt('staging'), aimedAt('production')],
    });
    await finish('migrate:production', 'Complete');
    expect(images('web')).toEqual(['web:production×2']);
  });
});

describe('berth.dev/restart-on-change', () => {
  const pod = {
    containers: [{ ...CONTAINER, envFrom: [{ configMapRef: { name: 'settings' } }, { secretRef: { name: 'key' } }] }],
  };
  const web = deployment('web', 1, { pod, annotations: { 'berth.dev/restart-on-change': 'true' } });
  const commit = (level, key, extra = {}) => [
    cluster('ash'),
    web,
    object('v1', 'ConfigMap', 'settings', { data: { level } }, extra),
    object('v1', 'Secret', 'key', key),
    policy({}, { propagateDeps: true }),
  ];
  const hashIn = ({ running }) =>
    [...running.values()].find(({ manifest }) => manifest.kind === 'Deployment').manifest.spec.template.metadata
      .annotations['berth.dev/config-hash'];
  const installed = (salt, mode) => rig({ mode, installation: { id: 'test', follows: {}, salt } });

  test.each(['direct', 'git', 'karmada'])(
    'changes the pod template with the data, and only then, under %s',
    async (mode) => {
      const world = installed('one', mode);
      const hashes = [];
      for (const objects of [
        commit('info', { stringData: { a: 'b' } }),
        commit('info', { data: { a: 'Yg==' } }, { labels: { team: 'shop' } }),
        commit('debug', { data: { a: 'Yg==' } }),
        commit('debug', { stringData: { a: 'c' } }),
      ]) {
        await world.push(objects);
        hashes.push(hashIn(world));
      }
      expect([hashes[0] === hashes[1], new Set(hashes).size]).toEqual([true, 3]);
    },
  );

  test("cannot be worked out without the installation's salt, which is kept, and no preview shows it", async () => {
    const objects = commit('info', { stringData: { a: 'b' } });
    const [one, other] = [installed('one'), installed('other')];
    await Promise.all([one.push(objects), other.push(objects)]);
    expect(hashIn(one)).not.toBe(hashIn(other));
    const later = rig({ stored: await one.memory.read(), installation: { id: 'test', follows: {}, salt: 'new' } });
    await later.push(objects);
    expect(hashIn(later)).toBe(hashIn(one));
    const { preview } = await one.merge(commit('info', { stringData: { a: 'c' } }));
    expect(JSON.stringify(preview)).toMatch(/config-hash: \(its config changed/);
    expect(JSON.stringify(preview)).not.toContain(hashIn(one));
  });
});

test('a preview warns of an edit to a Job that the cluster will refuse', async () => {
  const { merge } = rig();
  const commit = (image, annotations) => [cluster('ash'), job('once', image, annotations), policyFor(job('once', ''))];
  await merge(commit('once:1'));
  expect((await merge(commit('once:2'))).preview.problems).toMatchObject([
    { message: expect.stringMatching(/spec.template cannot change.*rerun: on-change/) },
  ]);
  expect((await merge(commit('once:3', RERUN))).preview.problems).toEqual([]);
});
