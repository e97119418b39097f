import { describe, expect } from 'vitest';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { berth } from '../support/cli.ts';
import { EVERY_SECOND, problemLike, statusAt, statusWhere } from './daemon.ts';
import { fleetOf, soon } from './fleet.ts';
import { cluster, clusterPolicy, on } from './objects.ts';

const test = fleetOf('ash', 'birch');
const heldIn = async (repo, revision) =>
  (await statusWhere(repo, 'a hold', (status) => status.revision === revision && status.holds.length)).holds[0];
const APPROVER = {
  GIT_AUTHOR_NAME: 'Test',
  GIT_AUTHOR_EMAIL: 'test@example.com',
  GIT_COMMITTER_NAME: 'Test',
  GIT_COMMITTER_EMAIL: 'test@example.com',
};

describe('the removal gate', () => {
  test('holds a mass removal through restarts, lets the rest go, and yields to a revert or an approval', async ({
    world,
  }) => {
    const { repo, ash, configMap, policy } = world;
    const maps = Array.from({ length: 10 }, (_, index) => configMap(`map-${index}`));
    const names = async () =>
      (await ash.get(pathOf({ ...maps[0], metadata: { namespace: world.namespace } }))).items.map(
        ({ metadata }) => metadata.name,
      );
    const start = repo.push({ 'base.yaml': [...world.clusters, policy('all', maps[0], on('ash'))], 'maps.yaml': maps });
    let daemon = world.run();
    await statusAt(repo, start);
    const uids = await Promise.all(maps.map(world.uids));

    const emptied = await heldIn(repo, repo.push({ 'maps.yaml': null }));
    expect(emptied.reason).toContain('no workloads');
    expect(emptied.items).toHaveLength(10);
    expect((await statusAt(repo, repo.push({ 'maps.yaml': maps }))).holds).toEqual([]);

    const hold = await heldIn(repo, repo.push({ 'maps.yaml': configMap('map-0', { a: 'changed' }) }));
    expect(hold.items).toHaveLength(9);
    await daemon.says('held for approval', { id: hold.id });
    expect(await world.across(maps[0], ({ data }) => data.a)).toEqual({ ash: 'changed' });
    expect(await (await daemon.get('/metrics')).text()).toContain('berth_held_removals 9');

    await daemon.kill();
    const wrong = repo.push({}, `Approve something else\n\nBerth-Approve: ${emptied.id}`);
    daemon = world.run();
    expect((await heldIn(repo, wrong)).id).toBe(hold.id);
    expect(await Promise.all(maps.map(world.uids))).toEqual(uids);

    const approval = await berth(['approve', hold.id], { cwd: repo.work, env: APPROVER });
    expect(approval.status, approval.stderr).toBe(0);
    repo.push({ 'notes.txt': 'A later commit must not hide the approval.' });
    await soon(names).toEqual(['map-0']);
    await statusWhere(repo, 'no hold', ({ holds, counts }) => holds.length === 0 && counts.bindings === 1);
  });

  test('releases what holds data or was to be preserved, and takes it back later', async ({ world }) => {
    const { repo, ash, configMap, deployment, claim, policy, namespace } = world;
    const space = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels: { team: 'a' } } };
    const [data, scratch] = [claim('data'), claim('scratch', { annotations: { 'berth.dev/on-removal': 'delete' } })];
    const handedBack = configMap('handed-back', { a: '1' }, { annotations: { 'berth.dev/on-removal': 'release' } });
    const [stays, kept] = [configMap('stays'), deployment('kept', 1)];
    const leaving = [space, data, scratch, handedBack, kept];
    const policies = [
      policy('all', [data, stays], on('ash')),
      policy('kept', kept, on('ash'), { preserveResourcesOnDeletion: true }),
      clusterPolicy('space', space, on('ash')),
    ];
    const start = repo.push({ 'base.yaml': [...world.clusters, stays, ...policies], 'leaving.yaml': leaving });
    world.run();
    await statusAt(repo, start);
    const survivors = [space, data, handedBack, kept];
    const uids = await Promise.all(survivors.map(world.uids));

    repo.push({ 'leaving.yaml': null });
    await statusWhere(repo, 'one binding', ({ counts }) => counts.bindings === 1);
    expect(await world.holders(scratch)).toEqual([]);
    expect(await world.holders(stays)).toEqual(['ash']);
    for (const survivor of survivors) {
      const { metadata } = await ash.get(pathOf(survivor));
      expect(metadata.deletionTimestamp).toBeUndefined();
      expect(metadata.labels?.['berth.dev/managed']).toBeUndefined();
      expect(metadata.managedFields.map(({ operation }) => operation)).not.toContain('Apply');
    }
    expect((await ash.get(pathOf(space))).metadata.labels.team).toBe('a');

    const back = await statusAt(repo, repo.push({ 'leaving.yaml': leaving }));
    expect(back.problems).toEqual([]);
    expect(await Promise.all(survivors.map(world.uids))).toEqual(uids);
    expect((await ash.get(pathOf(kept))).metadata.labels['berth.dev/managed']).toBe('true');
  });

  test('an object that passes to another policy is untouched, and one with no policy goes', async ({ world }) => {
    const { repo, configMap, service, policy } = world;
    const [settings, front] = [configMap('settings'), service('web')];
    const start = repo.push({
      'all.yaml': [...world.clusters, settings, front],
      'policy.yaml': policy('first', [settings, front], on('ash')),
    });
    world.run();
    await statusAt(repo, start);
    const writes = await world.watchWrites(['ash']);
    repo.push({ 'policy.yaml': policy('second', settings, on('ash')) });
    await statusWhere(repo, 'one binding', ({ counts }) => counts.bindings === 1);
    expect(await writes()).toEqual([`ash delete ${pathOf(front)}`]);
  });

  test('removes nothing that has only its label, or that took the name of its copy', async ({ world }) => {
    const { repo, ash, configMap, policy } = world;
    const [stays, replaced] = [configMap('stays'), configMap('replaced')];
    repo.push({ 'all.yaml': [...world.clusters, stays, policy('all', stays, on('ash'))], 'replaced.yaml': replaced });
    await world.run(['--once']).exited;
    const { labels, annotations } = (await ash.get(pathOf(replaced))).metadata;
    await ash.remove(pathOf(replaced));
    const lookalikes = ['replaced', 'copied'].map((name) => configMap(name, { a: '1' }, { labels, annotations }));
    for (const lookalike of lookalikes) await ash.apply(lookalike);

    repo.push({ 'replaced.yaml': null });
    const writes = await world.watchWrites(['ash']);
    expect((await world.run(['--once']).exited).status).toBe(0);
    expect(await writes()).toEqual([]);
    expect(await world.binding(replaced)).toBeUndefined();
  });

  test('a removed cluster is emptied before it leaves the hub', async ({ world }) => {
    const { repo, hub, configMap, policy } = world;
    const settings = configMap('settings', { a: '1' }, { finalizers: ['example.com/hold'] });
    repo.push({ 'clusters.yaml': world.clusters, 'all.yaml': [settings, policy('all', settings)] });
    const daemon = world.run(EVERY_SECOND);
    await soon(() => world.holders(settings)).toEqual(['ash', 'birch']);

    repo.push({ 'clusters.yaml': cluster('ash') });
    await soon(async () => (await world.birch.get(pathOf(settings))).metadata.deletionTimestamp).toBeDefined();
    await daemon.passes(1);
    expect((await world.binding(settings)).spec.gracefulEvictionTasks).toMatchObject([{ fromCluster: 'birch' }]);
    expect(await hub.find(pathOf(cluster('birch')))).toBeDefined();
    await world.birch.merge(pathOf(settings), { metadata: { finalizers: null } });
    await soon(() => hub.find(pathOf(cluster('birch')))).toBeUndefined();
    expect((await world.binding(settings)).spec.gracefulEvictionTasks ?? []).toEqual([]);
  });
});

describe('hands off', () => {
  test('a suspended cluster gets no write of any kind', async ({ world }) => {
    const { repo, birch, configMap, policy } = world;
    const [changed, dropped, added] = ['changed', 'dropped', 'added'].map((name) => configMap(name));
    const start = repo.push({
      'base.yaml': world.clusters,
      'policy.yaml': policy('all', changed),
      'maps.yaml': [changed, dropped],
    });
    const daemon = world.run(EVERY_SECOND);
    await statusAt(repo, start);

    const writes = await world.watchWrites(['birch']);
    const suspension = { dispatchingOnClusters: { clusterNames: ['birch'] } };
    await statusAt(
      repo,
      repo.push({
        'policy.yaml': policy('all', changed, {}, { suspension }),
        'maps.yaml': [configMap('changed', { a: '2' }), added],
      }),
    );
    await birch.merge(pathOf(changed), { data: { a: 'by hand' } });
    await daemon.passes(2);
    expect(await writes()).toEqual([]);
    expect([await world.holders(dropped), await world.holders(added)]).toEqual([['birch'], ['ash']]);

    repo.push({ 'policy.yaml': policy('all', changed) });
    await soon(() => world.across(changed, ({ data }) => data.a)).toEqual({ ash: '2', birch: '2' });
    await soon(() => world.holders(dropped)).toEqual([]);
  });

  test('pause and resume, for the fleet, for one cluster and for a while', async ({ world }) => {
    const { repo, hub, configMap, policy } = world;
    const version = (a) => ({ 'settings.yaml': configMap('settings', { a }) });
    const values = () => world.across(configMap('settings'), ({ data }) => data.a);
    const command = (...args) => berth([...args, '--kubeconfig', hub.kubeconfig]);
    const start = repo.push({
      'base.yaml': [...world.clusters, policy('all', configMap('settings'))],
      ...version('1'),
    });
    const daemon = world.run(EVERY_SECOND);
    await statusAt(repo, start);

    expect((await command('pause', '--reason', 'incident')).stdout).toBe('The fleet is paused by admin: incident\n');
    await statusWhere(repo, 'the pause', ({ pauses }) => pauses[0]?.by === 'admin');
    const writes = await world.watchWrites(['ash', 'birch']);
    await statusAt(repo, repo.push({ ...version('2'), 'more.yaml': configMap('more') }));
    await daemon.passes(1);
    expect(await writes()).toEqual([]);
    expect(await world.binding(configMap('more'))).toBeUndefined();

    const typo = await command('pause', 'brich');
    expect(typo).toMatchObject({ status: 2, stderr: expect.stringContaining('Did you mean birch?') });
    await command('pause', 'birch', '--by', 'on-call');
    expect((await command('resume')).stdout).toBe('Cluster birch is paused by on-call.\n');
    await soon(values).toEqual({ ash: '2', birch: '1' });

    await command('pause', '--cluster', 'birch', '--for', '1s');
    await soon(values).toEqual({ ash: '2', birch: '2' });
    await statusWhere(repo, 'no pause', ({ pauses }) => pauses.length === 0);
  });

  test('a dry run says what it would do and writes nothing', async ({ world }) => {
    const { repo, configMap, policy, namespace } = world;
    const [same, changed, dropped] = ['same', 'changed', 'dropped'].map((name) => configMap(name));
    repo.push({
      'base.yaml': [...world.clusters, policy('all', same, on('ash'))],
      'maps.yaml': [same, changed, dropped],
    });
    await world.run(['--once']).exited;
    repo.push({ 'maps.yaml': [same, configMap('changed', { a: '2' }), configMap('added')] });
    const refs = repo.remote('show-ref');
    const allWrites = () => Promise.all([world.hub, world.ash].map(async (server) => (await server.writes()).length));
    const before = await allWrites();

    const { status, stdout } = await world.elect(['--once', '--dry-run']).exited;
    expect(status).toBe(0);
    expect(
      stdout
        .split('\n')
        .filter((line) => line.endsWith(' on ash'))
        .sort(),
    ).toEqual([
      `Would create ConfigMap ${namespace}/added on ash`,
      `Would remove ConfigMap ${namespace}/dropped on ash`,
      `Would update ConfigMap ${namespace}/changed on ash`,
    ]);
    expect(await allWrites()).toEqual(before);
    expect(repo.remote('show-ref')).toBe(refs);
  });
});

describe('secrets and credentials', () => {
  test('a Secret that the API server quotes reaches no log, status, event or page', async ({ world }) => {
    const { repo, hub, ash, secret, policy, namespace } = world;
    const value = 'hunter2-very-secret';
    const rule = { expression: 'false', messageExpression: "'not allowed: ' + object.data.password.substring(0, 12)" };
    const resourceRules = [
      {
        apiGroups: [''],
        apiVersions: ['v1'],
        operations: ['CREATE'],
        resources: ['secrets'],
        resourceNames: ['quoted'],
      },
    ];
    const admission = (kind, spec) => ({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind,
      metadata: { name: 'quote' },
      spec,
    });
    await ash.apply(
      admission('ValidatingAdmissionPolicy', { matchConstraints: { resourceRules }, validations: [rule] }),
    );
    await ash.apply(
      admission('ValidatingAdmissionPolicyBinding', { policyName: 'quote', validationActions: ['Deny'] }),
    );
    const quoted = secret('quoted', { password: value });
    const fragment = Buffer.from(value).toString('base64').slice(0, 12);
    await world.makeNamespace(ash);
    await soon(() =>
      ash.send('POST', `/api/v1/namespaces/${namespace}/secrets?dryRun=All`, quoted).catch(({ message }) => message),
    ).toContain(fragment);

    const server = `https://robot:${value}-token@127.0.0.1:1/fleet.git`;
    repo.push({
      'all.yaml': [...world.clusters, quoted, secret('fine', { password: value }), policy('all', quoted, on('ash'))],
    });
    const daemon = world.run();
    await problemLike(repo, /refused the Secret/);
    await soon(async () => (await hub.get(`/api/v1/namespaces/${namespace}/events`)).items).toHaveLength(1);
    const failedFetch = await world.start(['--repo', server, '--once']).exited;
    expect(failedFetch.status).toBe(2);
    const everything = JSON.stringify([
      daemon.output(),
      failedFetch,
      repo.remote('log', '-p', 'berth/status'),
      await (await daemon.get('/')).text(),
      await hub.get(`/api/v1/namespaces/${namespace}/events`),
      await world.binding(quoted),
    ]);
    for (const hidden of [value, fragment, ash.token, hub.token]) expect(everything).not.toContain(hidden);
  });

  test("a commit that points a cluster's Secret at another address waits for approval", async ({ world }) => {
    const { repo, hub, ash, birch, configMap, policy } = world;
    await world.makeNamespace(hub);
    const credentials = (server) => world.secret('ash', { token: server.token, caBundle: ash.ca + birch.ca });
    await hub.apply(credentials(ash));
    const at = (name, { url }) =>
      cluster(name, { apiEndpoint: url, secretRef: { namespace: world.namespace, name: 'ash' } });
    const settings = configMap('settings');
    repo.push({ 'clusters.yaml': at('ash', ash), 'all.yaml': [settings, policy('all', settings)] });
    world.start(['--kubeconfig', hub.kubeconfig, '--interval', '500ms']);
    await soon(() => world.holders(settings)).toEqual(['ash']);

    const added = await heldIn(repo, repo.push({ 'clusters.yaml': [at('ash', ash), at('thief', birch)] }));
    expect(added.items[0]).toContain(birch.url);
    expect((await hub.get(pathOf(cluster('thief')))).spec.secretRef).toBeUndefined();

    repo.git('fetch', '-q');
    repo.commit({ 'clusters.yaml': at('ash', birch), 'more.yaml': configMap('more') });
    const preview = JSON.parse((await berth(['diff', repo.work, '--base', 'origin/main', '-o', 'json'])).stdout);
    const hold = await heldIn(repo, repo.push({}));
    expect(preview.holds).toEqual([{ ...hold, new: true }]);
    expect((await hub.get(pathOf(cluster('ash')))).spec.apiEndpoint).toBe(ash.url);
    expect(await world.holders(configMap('more'))).toEqual(['ash']);

    await hub.apply(credentials(birch));
    repo.push({}, `Move\n\nBerth-Approve: ${hold.id}`);
    await soon(() => world.holders(settings)).toEqual(['ash', 'birch']);
    expect((await statusAt(repo, repo.push({ 'later.txt': '' }))).holds).toEqual([]);
  });
});
