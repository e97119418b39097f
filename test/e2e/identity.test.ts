import fs from 'node:fs';
import { describe, expect } from 'vitest';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { proxyTo } from '../support/proxy.ts';
import { EVERY_SECOND, problemLike, statusAt, statusOf, statusWhere } from './daemon.ts';
import { fleetOf, soon } from './fleet.ts';
import { cluster, on, weighted } from './objects.ts';
import { foldersWith } from './puller.ts';

const test = fleetOf('ash', 'birch');
const ONE_CLUSTER = { spreadConstraints: [{ spreadByField: 'cluster', minGroups: 1, maxGroups: 1 }] };

/** A kubeconfig that gives each server the names that a test chooses. */
function contexts(servers) {
  const configs = Object.entries(servers).map(([name, { kubeconfig }]) => [
    name,
    JSON.parse(fs.readFileSync(kubeconfig, 'utf8')),
  ]);
  const config = {
    contexts: configs.map(([name]) => ({ name, context: { cluster: name, user: name } })),
    clusters: configs.map(([name, { clusters }]) => ({ ...clusters[0], name })),
    users: configs.map(([name, { users }]) => ({ ...users[0], name })),
  };
  return `${scratchFolder({ kubeconfig: JSON.stringify(config) })}/kubeconfig`;
}

async function once(daemon, expected = 0) {
  const { status, stderr } = await daemon.exited;
  expect(status, stderr).toBe(expected);
  return stderr;
}

describe('a cluster is known by its kube-system UID', () => {
  const placedOn = ({ deployment, policy }, ...names) => {
    const web = deployment('web', 4);
    return {
      'all.yaml': [...names.map((name) => cluster(name)), web, policy('web', web, { ...on(...names), ...weighted() })],
    };
  };

  test('direct: a rename touches nothing, and a second name is an error', async ({ world }) => {
    const { repo, hub, ash, birch } = world;
    repo.push(placedOn(world, 'ash', 'birch'));
    await once(world.run(['--once']));
    const writes = await world.watchWrites(['ash', 'birch']);

    repo.push(placedOn(world, 'oak', 'birch'));
    const daemon = world.run(['--members', contexts({ oak: ash, elm: ash, birch }), ...EVERY_SECOND]);
    await soon(() => hub.find(pathOf(cluster('ash')))).toBeUndefined();
    expect((await world.binding(world.deployment('web'))).spec.clusters.map(({ name }) => name)).toEqual([
      'birch',
      'oak',
    ]);

    repo.push(placedOn(world, 'oak', 'elm', 'birch'));
    await problemLike(repo, /The Cluster elm is the same server as oak/);
    const revision = repo.push(placedOn(world, 'elm', 'birch'));
    await statusWhere(repo, 'no problem', (status) => status.revision === revision && !status.problems.length);
    await daemon.passes(2);
    expect(await writes()).toEqual([]);
  });

  test('git: the folder of the former name goes on holding the same manifests', async ({ world }) => {
    const { repo, ash } = world;
    const run = (members) => once(world.start(['--once', '--members', contexts(members)]));
    repo.push(placedOn(world, 'ash'));
    await run({ ash });
    const before = repo.remote('rev-parse', 'berth/deploy:clusters/ash');
    repo.push(placedOn(world, 'oak'));
    for (const _ of ['the rename', 'a restart']) {
      await run({ oak: ash });
      expect(['ash', 'oak'].map((name) => repo.remote('rev-parse', `berth/deploy:clusters/${name}`))).toEqual([
        before,
        before,
      ]);
    }
    expect(statusOf(repo)).toMatchObject({ holds: [], moves: [], clusters: [{ name: 'oak' }] });
  });
});

describe('an installation knows what is its own', () => {
  const fleetWith = ({ deployment, policy }, name, image = undefined) => {
    const app = deployment(name, 1, { image });
    return { 'all.yaml': [cluster('ash'), app, policy('all', app)] };
  };

  test('a Berth for another repository, branch or folder refuses the hub, until it is told of a move', async ({
    world,
  }) => {
    const { repo, deployment } = world;
    repo.push({ ...fleetWith(world, 'web'), 'other/README.md': '' });
    const first = world.elect();
    await soon(() => world.holders(deployment('web'))).toEqual(['ash']);
    const other = scratchRepository(fleetWith(world, 'api'));
    const writes = await world.watchWrites(['ash']);
    const attempts = [
      ['--repo', other.bare],
      ['--repo', other.bare, '--deliver', 'git'],
      ['--repo', other.bare, '--namespace', 'elsewhere'],
      ['--path', 'other'],
      ['--branch', 'next'],
    ];
    for (const flags of attempts) expect(await once(world.elect(flags), 2)).toContain('start once with --repo-moved');
    const underKarmada = ['--repo', other.bare, '--deliver', 'karmada', '--kubeconfig', world.hub.kubeconfig];
    expect(await once(world.start(underKarmada), 2)).toContain('start once with --repo-moved');
    await first.stop();

    await once(world.run(['--once', '--repo', `file://${repo.bare}/`]));
    const moved = scratchRepository(fleetWith(world, 'web'));
    await once(world.run(['--once', '--repo', moved.bare, '--repo-moved']));
    await once(world.run(['--once', '--repo', moved.bare]));
    expect(await writes()).toEqual([]);
  });

  test("git: another installation's deploy branch or status branch is refused", async ({ world }) => {
    const { repo } = world;
    repo.push({ ...fleetWith(world, 'web'), 'other/README.md': '' });
    await once(world.start(['--once']));
    const other = scratchRepository(fleetWith(world, 'api'));
    for (const flags of [
      ['--repo', other.bare, '--deploy-repo', repo.bare],
      ['--path', 'other'],
    ]) {
      expect(await once(world.start(['--once', ...flags]), 2)).toContain('start once with --repo-moved');
    }
    expect(foldersWith(world, 'web')).toEqual(['ash']);
  });

  test('of two hubs that place one name on a member, the second is blocked and names the first', async ({ world }) => {
    const { repo, ash, birch, deployment } = world;
    repo.push(fleetWith(world, 'web', 'web:first'));
    await once(world.run(['--once']));
    const { metadata } = await ash.get(pathOf(deployment('web')));
    const other = scratchRepository(fleetWith(world, 'web', 'web:second'));
    const second = () => world.run(['--once', '--repo', other.bare, '--kubeconfig', birch.kubeconfig]);
    await once(second(), 1);
    expect(statusOf(other).problems[0].message).toContain(
      `another Berth installation (${metadata.annotations['berth.dev/installation']})`,
    );

    other.push(fleetWith(world, 'api'));
    await once(second());
    await once(world.run(['--once']));
    expect((await ash.get(pathOf(deployment('web')))).metadata.resourceVersion).toBe(metadata.resourceVersion);
    expect([statusOf(repo).problems, statusOf(other).problems]).toEqual([[], []]);
  });
});

describe('a lost record moves nothing', () => {
  /** Leaves each app on a cluster that a fresh plan would not choose for all of them. */
  async function settle(world) {
    const { repo, deployment, policy } = world;
    const apps = (image) => ['a', 'b', 'c', 'd'].map((name) => deployment(name, 2, { image }));
    const push = (placement, image = undefined) =>
      repo.push({
        'all.yaml': [...world.clusters, ...apps(image), policy('all', apps()[0], placement)],
        'berth.yaml': 'removals: {maxObjects: 50}',
      });
    world.kubelets();
    push(on('ash'));
    await once(world.run(['--once']));
    const backup = await Promise.all(apps().map(world.binding));
    const lagging = repo.remote('rev-parse', 'berth/status');
    push(on('birch'));
    const daemon = world.run();
    const holders = () => Promise.all(apps().map(world.holders));
    await soon(holders).toEqual(apps().map(() => ['birch']));
    const revision = push(ONE_CLUSTER);
    await statusWhere(repo, 'rest', (status) => status.revision === revision && status.counts.healthy === 4);
    const lose = () => Promise.all(apps().map((app) => world.hub.remove(world.bindingPath(app))));
    const restore = async () => {
      await lose();
      for (const { metadata, apiVersion, kind, spec } of backup) {
        const { name, namespace, labels, annotations } = metadata;
        await world.hub.apply(
          { apiVersion, kind, metadata: { name, namespace, labels, annotations }, spec },
          { manager: 'velero' },
        );
      }
    };
    const recorded = async () =>
      (await Promise.all(apps().map(world.binding))).map((binding) => binding?.spec.clusters);
    return { daemon, apps, push, holders, lose, restore, lagging, recorded };
  }
  const ON_BIRCH = Array(4).fill([{ name: 'birch', replicas: 2 }]);

  test('bindings that are deleted, or restored from a backup, with or without the status branch', async ({ world }) => {
    const { repo, hub } = world;
    const { daemon, lose, restore, lagging, recorded } = await settle(world);
    const writes = await world.watchWrites(['ash', 'birch']);
    await lose();
    await soon(recorded).toEqual(ON_BIRCH);
    await daemon.stop();

    const loseBranch = () => repo.remote('update-ref', '-d', 'refs/heads/berth/status');
    const setBranchBack = () => repo.remote('update-ref', 'refs/heads/berth/status', lagging);
    const loseState = () => hub.remove('/api/v1/namespaces/berth-system/configmaps/berth-state');
    for (const mishaps of [[lose], [restore], [restore, setBranchBack], [lose, loseState, loseBranch]]) {
      for (const mishap of mishaps) await mishap();
      await once(world.run(['--once']));
      expect([await recorded(), await writes(), statusOf(repo).problems]).toEqual([ON_BIRCH, [], []]);
    }
  });

  test('a switch of --deliver and back leaves no copy behind, and a copy with no record is reported', async ({
    world,
  }) => {
    const { repo, deployment } = world;
    const { daemon, apps, push, holders, lose } = await settle(world);
    await daemon.stop();
    await once(world.start(['--once']));
    expect(foldersWith(world, 'a')).toEqual(['birch']);
    push(on('ash'), 'web:2');
    await once(world.start(['--once']));
    const back = world.run();
    await soon(holders).toEqual(apps().map(() => ['ash']));
    await statusAt(repo, push(ONE_CLUSTER, 'web:3'));
    await back.stop();
    expect(await world.across(apps()[0], ({ spec }) => spec.template.spec.containers[0].image)).toEqual({
      ash: 'web:3',
    });

    push(on('birch'), 'web:3');
    await once(world.start(['--once']));
    await once(world.start(['--once']));
    expect(foldersWith(world, 'a')).toEqual(['birch']);

    await lose();
    repo.remote('update-ref', '-d', 'refs/heads/berth/status');
    repo.push({ 'all.yaml': [...world.clusters, deployment('other', 1), world.policy('all', apps()[0], on('birch'))] });
    await once(world.run(['--once']));
    expect(statusOf(repo).problems.map(({ message }) => message)).toContainEqual(
      expect.stringMatching(new RegExp(`^Deployment ${world.namespace}/a on ash: Berth applied it and has no record`)),
    );
    expect(await world.holders(apps()[0])).toEqual(['ash']);
  });
});

test("only Kubernetes' own NotFound counts as gone", async ({ world }) => {
  const { repo, deployment, configMap, policy } = world;
  const proxy = await proxyTo(world.ash);
  world.after(proxy.close);
  const [web, stays] = [deployment('web', 1), configMap('stays')];
  repo.push({ 'base.yaml': [cluster('ash'), stays, policy('all', [web, stays])], 'web.yaml': web });
  const daemon = world.run(['--members', proxy.kubeconfig, ...EVERY_SECOND]);
  await soon(() => world.holders(web)).toEqual(['ash']);

  let broken = /deployments\/web$/;
  const headers = { 'content-type': 'text/plain' };
  proxy.fail(({ url }) => broken?.test(url.pathname), 404, { body: '404 page not found', headers });
  repo.push({ 'web.yaml': null });
  await problemLike(repo, /web on ash: 404 page not found/);
  for (broken of [broken, /^\/apis\/apps/, /^\/apis/]) {
    await daemon.passes(2);
    expect((await world.binding(web)).spec.gracefulEvictionTasks).toMatchObject([{ fromCluster: 'ash' }]);
  }
  broken = undefined;
  await soon(() => world.holders(web)).toEqual([]);
  await soon(() => world.binding(web)).toBeUndefined();
});
