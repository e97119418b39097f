import { execFileSync } from 'node:child_process';
import { renameSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { findTool } from '../../src/sandbox/tools.ts';
import { run, runJson } from '../cli/run.ts';
import { EVERY_SECOND, startDaemon, statusAt, statusOf, statusWhere } from '../e2e/daemon.ts';
import { fleetOf, soon } from '../e2e/fleet.ts';
import { standInKarmada } from '../e2e/karmada-stand-in.ts';
import { cluster, on, weighted } from '../e2e/objects.ts';
import { berth } from '../support/cli.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { FORMATS, releaseAt } from './releases.ts';

const releases = await Promise.all(FORMATS.map(async (row) => ({ ...row, ...(await releaseAt(row.commit)) })));
const test = fleetOf('ash', 'birch');

/** One test for each format. `old` is the option that starts the release which wrote it. */
function fromEachFormat(title, body) {
  for (const { format, entry, missing } of releases) {
    test(`from format ${format}, ${title}`, { timeout: 180_000 }, ({ world, skip }) => {
      skip(missing !== undefined, missing);
      return body(world, { entry });
    });
  }
}

const maps = (world, prefix, length) => Array.from({ length }, (_, index) => world.configMap(`${prefix}-${index}`));

/** A policy for exactly these objects. */
const place = (world, name, objects, placement) =>
  world.policy(name, [], placement, {
    resourceSelectors: objects.map(({ apiVersion, kind, metadata }) => ({ apiVersion, kind, name: metadata.name })),
  });

/** Every object of these kinds in the world's namespace, with what would show that it was made anew or changed. */
async function identities({ namespace }, servers, collections) {
  const lists = servers.flatMap((server) =>
    collections.map(async ([group, plural]) => {
      const { items } = await server.get(`${group}/namespaces/${namespace}/${plural}`);
      return items.map(({ metadata: { name, uid, generation } }) => [
        `${server.name} ${plural} ${name}`,
        { uid, generation },
      ]);
    }),
  );
  return Object.fromEntries((await Promise.all(lists)).flat());
}
const WORKLOADS = [
  ['/apis/apps/v1', 'deployments'],
  ['/api/v1', 'services'],
  ['/api/v1', 'configmaps'],
  ['/api/v1', 'secrets'],
];
const BINDINGS = ['/apis/work.karmada.io/v1alpha2', 'resourcebindings'];
const POLICIES = ['/apis/policy.karmada.io/v1alpha1', 'propagationpolicies'];

const inProgress = ({ holds, moves }) => ({
  holds: holds.map(({ id, items }) => ({ id, items })),
  moves: moves.map(({ resource, from, to }) => ({ name: resource.name, from, to })),
});

async function json(...args) {
  const { status, stdout, stderr } = await berth([...args, '-o', 'json']);
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

/**
 * Stops the old daemon, and has today's commands read what it left. Then starts today's daemon, with an empty state
 * folder, and expects its own report to show the same things in progress. Gives the result of `berth diff`.
 */
async function upgrade({ repo }, oldDaemon, start) {
  await oldDaemon.passes(2);
  expect((await oldDaemon.stop()).status).toBe(0);
  const left = statusOf(repo);
  repo.git('fetch', '-q', 'origin');
  const [status, diff] = await Promise.all([
    json('status', '--repo', repo.bare),
    json('diff', repo.work, '--base', 'origin/main'),
  ]);
  expect(status).toMatchObject({ revision: left.revision, mode: left.mode });
  expect(inProgress(status)).toEqual(inProgress(left));
  expect(status.bindings).toHaveLength(left.counts.bindings);
  expect(diff).toMatchObject({ live: { name: 'berth/status' }, changes: [] });

  const daemon = await start();
  await daemon.passes(3);
  // Only a report of a new revision is sure to be today's.
  await statusAt(repo, repo.push({}));
  await daemon.passes(2);
  expect(inProgress(statusOf(repo))).toEqual(inProgress(left));
  expect(statusOf(repo).problems.filter(({ severity }) => severity === 'error')).toEqual([]);
  return diff;
}

/** A new policy takes what runs for a complete version. */
async function addRolloutPolicy({ repo, object }) {
  const stages = [{ name: 'canary', clusters: { clusterNames: ['birch'] }, soak: '1h' }];
  const policy = object('berth.dev/v1alpha1', 'RolloutPolicy', 'careful', { spec: { stages } });
  const before = inProgress(statusOf(repo));
  const status = await statusAt(repo, repo.push({ 'rollout.yaml': policy }));
  expect([inProgress(status), status.rollouts]).toMatchObject([before, [{ state: 'Complete' }]]);
}

const approve = ({ repo }, { id }) => repo.push({}, `Approve\n\nBerth-Approve: ${id}`);

/**
 * Has the old daemon hold the removal of seven ConfigMaps from birch, and move `web` from ash to birch, where it does
 * not get ready. `deliver` is whatever else has to happen for a commit to reach the members.
 */
async function holdAndMove(world, startOld, deliver = async () => {}) {
  const { repo, deployment } = world;
  const web = deployment('web', 4);
  const steady = [deployment('api', 3), world.service('api'), world.secret('api', { password: 'hunter22' })];
  const [doomed, later] = [maps(world, 'doomed', 7), maps(world, 'later', 24)];
  let isWebReadyOnBirch = false;
  world.kubelets((member, { metadata }) => member === 'ash' || metadata.name !== 'web' || isWebReadyOnBirch);
  const push = async (files) => {
    await statusAt(repo, repo.push(files));
    await deliver();
  };
  // `--deliver git` does not look at the Secret.
  const healthy = (count) =>
    statusWhere(
      repo,
      `${count} healthy`,
      ({ mode, counts }) => counts.healthy === (mode === 'git' ? count - 1 : count),
    );

  repo.push({ 'clusters.yaml': world.clusters });
  const daemon = startOld();
  await push({
    'steady.yaml': [...steady, place(world, 'steady', steady, weighted({ ash: 2, birch: 1 }))],
    'web.yaml': [web, place(world, 'web', [web], on('ash'))],
    'maps.yaml': world.policy('maps', doomed[0], on('birch')),
    'doomed.yaml': doomed,
  });
  await healthy(11);
  await push({ 'doomed.yaml': null, 'web.yaml': [web, place(world, 'web', [web], on('birch'))] });
  // With these, the seven are under a quarter of birch's objects, so only the stored hold keeps them.
  await push({ 'later.yaml': later });
  await soon(() => world.replicas(web)).toEqual({ ash: 4, birch: 4 });
  await healthy(27);
  const status = statusOf(repo);
  expect(inProgress(status)).toEqual({
    holds: [{ id: expect.any(String), items: doomed.map(() => expect.stringMatching(/doomed-\d on birch/)) }],
    moves: [{ name: 'web', from: ['ash'], to: ['birch'] }],
  });
  const makeWebReady = () => {
    isWebReadyOnBirch = true;
  };
  return { daemon, web, doomed, hold: status.holds[0], makeWebReady };
}

describe('--deliver direct', () => {
  fromEachFormat(
    'no member is written to, nor for a new RolloutPolicy, and a hold and a move carry on',
    async (world, old) => {
      const { repo, hub, ash, birch } = world;
      const { daemon, web, doomed, hold, makeWebReady } = await holdAndMove(world, () =>
        world.elect(EVERY_SECOND, old),
      );
      const state = () =>
        Promise.all([identities(world, [ash, birch], WORKLOADS), identities(world, [hub], [BINDINGS])]);
      let [before, writes] = [];
      const diff = await upgrade(world, daemon, async () => {
        [before, writes] = [await state(), await world.watchWrites(['ash', 'birch'])];
        return world.elect(EVERY_SECOND);
      });
      expect(diff.holds).toMatchObject([{ id: hold.id, new: false }]);
      await addRolloutPolicy(world);
      expect(await writes()).toEqual([]);
      expect(await state()).toEqual(before);

      makeWebReady();
      await soon(() => world.replicas(web)).toEqual({ birch: 4 });
      expect((await statusWhere(repo, 'no move', ({ moves }) => moves.length === 0)).holds).toMatchObject([
        { id: hold.id },
      ]);
      approve(world, hold);
      await statusWhere(repo, 'no hold', ({ holds }) => holds.length === 0);
      const deletions = [
        `ash delete /apis/apps/v1/namespaces/${world.namespace}/deployments/web`,
        ...doomed.map(
          ({ metadata }) => `birch delete /api/v1/namespaces/${world.namespace}/configmaps/${metadata.name}`,
        ),
      ];
      await soon(async () => (await writes()).sort()).toEqual(deletions);

      const idOnBirch = async () =>
        (await world.across(web, ({ metadata }) => metadata.annotations['berth.dev/installation'])).birch;
      expect(await idOnBirch()).toBeUndefined();
      repo.push({
        'web.yaml': [world.deployment('web', 4, { image: 'web:2' }), place(world, 'web', [web], on('birch'))],
      });
      await soon(idOnBirch).toBe(JSON.parse(repo.remote('show', 'berth/status:state.json')).installation);
    },
  );

  /** Has the release deliver one repository, and makes another for the same clusters. */
  async function besideAnother(world, old) {
    const fleetWith = (app) => ({ 'all.yaml': [...world.clusters, app, world.policy('all', app)] });
    world.repo.push(fleetWith(world.deployment('web', 1)));
    await world.run(['--once'], old).exited;
    const writes = await world.watchWrites(['ash', 'birch']);
    const other = scratchRepository(fleetWith(world.deployment('api', 1)));
    return { other, writes };
  }

  fromEachFormat("its hub is refused to another repository's Berth", async (world, old) => {
    const { other, writes } = await besideAnother(world, old);
    const { status, stderr } = await world.run(['--once', '--repo', other.bare]).exited;
    expect([status, stderr, await writes()]).toEqual([2, expect.stringContaining('--repo-moved'), []]);
  });

  fromEachFormat('its hub is refused to a Berth whose repository answers late', async (world, old) => {
    const { other, writes } = await besideAnother(world, old);
    const late = `${scratchFolder()}/late.git`;
    const daemon = world.run(['--repo', late, ...EVERY_SECOND]);
    // Time for it to read the hub.
    await soon(() => daemon.logged('cannot fetch').length).toBeGreaterThan(8);
    renameSync(other.bare, late);
    await soon(() => daemon.child.exitCode ?? daemon.logged('planned')[0]).toBe(2);
    expect([(await daemon.exited).stderr, await writes()]).toEqual([expect.stringContaining('--repo-moved'), []]);
  });

  fromEachFormat('its hub is refused to a Berth that has a status branch of its own', async (world, old) => {
    const { other, writes } = await besideAnother(world, old);
    for (const writer of [old, {}]) {
      const elsewhere = await startDaemon(['--once', '--repo', other.bare, '--deliver', 'git'], writer).exited;
      const { status, stderr } = await world.run(['--once', '--repo', other.bare]).exited;
      expect([elsewhere.status, status, await writes()]).toEqual([0, 2, []]);
      expect(stderr).toContain('--repo-moved');
    }
  });

  fromEachFormat('its own repository is let in after a force-push has dropped the commit', async (world, old) => {
    const { writes } = await besideAnother(world, old);
    world.repo.git('commit', '-q', '--amend', '-m', 'Reworded');
    world.repo.git('push', '-q', '--force', world.repo.bare, 'HEAD:main');
    const { status } = await world.run(['--once']).exited;
    const head = world.repo.remote('rev-parse', 'main').trim();
    expect([status, statusOf(world.repo).revision, await writes()]).toEqual([0, head, []]);
  });
});

describe('--deliver git', () => {
  /** Stands in for Argo CD or Flux: builds each cluster's folder with the real kustomize, and applies it. */
  async function pull({ repo, sandbox }) {
    const folder = scratchFolder();
    repo.git('clone', '-q', '--branch', 'berth/deploy', repo.bare, folder);
    for (const name of ['ash', 'birch']) {
      const input = execFileSync(await findTool('kustomize'), ['build', `${folder}/clusters/${name}`]);
      const server = ['--kubeconfig', sandbox.servers[name].kubeconfig, '--cache-dir', sandbox.dir];
      const apply = ['apply', '--server-side', '--validate=false', '--field-manager=kustomize-controller', '-f', '-'];
      execFileSync(await findTool('kubectl'), [...server, ...apply], { input, stdio: 'pipe' });
    }
  }

  fromEachFormat('the deploy branch gets no commit, and a hold and a move carry on', async (world, old) => {
    const { repo, ash, birch, namespace } = world;
    const flags = ['--deliver', 'git', '--members', world.sandbox.kubeconfig(['ash', 'birch']), ...EVERY_SECOND];
    const writes = await world.watchWrites();
    const startOld = () => world.start(flags, old);
    const { daemon, doomed, hold, makeWebReady } = await holdAndMove(world, startOld, () => pull(world));
    const state = async () => [
      repo.remote('rev-parse', 'berth/deploy'),
      await identities(world, [ash, birch], WORKLOADS),
    ];
    let before;
    const diff = await upgrade(world, daemon, async () => {
      before = await state();
      return world.start(flags);
    });
    expect(diff.holds).toMatchObject([{ id: hold.id, new: false }]);
    await pull(world);
    expect(await state()).toEqual(before);

    const changed = () =>
      repo
        .remote('diff', '--name-status', before[0], 'berth/deploy')
        .split('\n')
        .filter((line) => !line.endsWith('/kustomization.yaml'));
    const webLeft = `D\tclusters/ash/${namespace}/deployment.apps/web.yaml`;
    makeWebReady();
    await soon(changed).toEqual([webLeft]);
    expect((await statusWhere(repo, 'no move', ({ moves }) => moves.length === 0)).holds).toMatchObject([
      { id: hold.id },
    ]);
    approve(world, hold);
    await statusWhere(repo, 'no hold', ({ holds }) => holds.length === 0);
    await soon(changed).toEqual([
      webLeft,
      ...doomed.map(({ metadata }) => `D\tclusters/birch/${namespace}/configmap/${metadata.name}.yaml`),
    ]);
    expect(await writes()).toEqual([]);
  });
});

// Last, since the stand-in replaces the hub's CRDs.
describe('--deliver karmada, against a stand-in', () => {
  fromEachFormat('no template is written, and holds on templates and on a move carry on', async (world, old) => {
    const { repo, hub, namespace } = world;
    world.after(await standInKarmada(hub));
    for (const name of ['ash', 'birch']) await hub.apply(cluster(name, { syncMode: 'Push' }));
    const flags = ['--deliver', 'karmada', '--kubeconfig', hub.kubeconfig, ...EVERY_SECOND];
    const [web, doomed, moving] = [world.deployment('web', 6), maps(world, 'doomed', 7), maps(world, 'moving', 7)];
    const placesOf = (objects) =>
      Promise.all(
        objects.map(async (object) => (await world.binding(object))?.spec.clusters?.map(({ name }) => name).join()),
      );
    const all = (value) => Array(7).fill(value);

    repo.push({
      'web.yaml': [web, place(world, 'web', [web], weighted({ ash: 2, birch: 1 }))],
      'moving.yaml': [...moving, place(world, 'moving', moving, on('ash'))],
      'policy.yaml': place(world, 'doomed', doomed, on('birch')),
      'doomed.yaml': doomed,
    });
    const daemon = world.start(flags, old);
    await soon(() => placesOf([web, ...moving, ...doomed])).toEqual(['ash,birch', ...all('ash'), ...all('birch')]);
    repo.push({ 'doomed.yaml': null, 'moving.yaml': [...moving, place(world, 'moving', moving, on('birch'))] });
    const { holds } = await statusWhere(
      repo,
      'two holds',
      (status) => status.holds.filter(({ items }) => items.length === 7).length === 2,
    );
    const holdOn = (prefix) => holds.find(({ items }) => items.every((item) => item.includes(`/${prefix}-`)));

    const state = () => identities(world, [hub], [...WORKLOADS, POLICIES, BINDINGS]);
    let [before, writes] = [];
    const diff = await upgrade(world, daemon, async () => {
      [before, writes] = [await state(), await world.watchWrites()];
      return world.start(flags);
    });
    expect(diff.holds).toContainEqual(expect.objectContaining({ id: holdOn('moving').id, new: false }));
    // Karmada would pass a write of a template or a policy on to members.
    const templateWrites = async () =>
      (await writes()).filter(
        (write) => write.includes(`/${namespace}/`) && !/\/(resourcebindings|events)\b/.test(write),
      );
    expect(await templateWrites()).toEqual([]);
    expect(await state()).toEqual(before);
    expect(await placesOf(moving)).toEqual(all('ash'));

    approve(world, holdOn('moving'));
    await soon(() => placesOf(moving)).toEqual(all('birch'));
    await soon(() => statusOf(repo).holds).toMatchObject([{ id: holdOn('doomed').id }]);
    expect(await templateWrites()).toEqual([]);
    approve(world, holdOn('doomed'));
    await statusWhere(repo, 'no hold', (status) => status.holds.length === 0);
    await soon(async () => (await templateWrites()).sort()).toEqual(
      doomed.map(({ metadata }) => `hub delete /api/v1/namespaces/${namespace}/configmaps/${metadata.name}`),
    );
  });
});

fromEachFormat('berth log and --at read what it reported, and berth wait asks for an upgrade', async (world, old) => {
  const { repo, deployment, policy } = world;
  const once = async (options) => expect((await world.start(['--once'], options).exited).status).toBe(0);
  const placed = (name) => ({ 'web.yaml': [deployment('web', 2), policy('web', deployment('web'), on(name))] });
  const first = repo.push({ 'clusters.yaml': world.clusters, ...placed('ash') });
  await once(old);
  const second = repo.push(placed('birch'));
  await once(old);
  await expect(run('wait', repo.work)).rejects.toThrow('Upgrade it');
  await once();
  expect((await run('wait', repo.work)).status).toBe(0);
  const entries = (await runJson('log', 'deploy/web', repo.work)).filter(({ type }) => type !== 'health');
  expect(entries).toMatchObject([
    { revision: second, before: [{ name: 'ash' }], after: [{ name: 'birch' }], reason: 'its policy changed' },
    { revision: first, before: [], after: [{ name: 'ash', replicas: 2 }] },
  ]);
  expect(await runJson('status', repo.work, '--at', first)).toMatchObject({
    bindings: [{ clusters: [{ name: 'ash' }] }],
  });
});
