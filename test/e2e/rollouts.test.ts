import { once } from 'node:events';
import http from 'node:http';
import { describe, expect } from 'vitest';
import { standInKubelet } from '../../src/sandbox/kubelet.ts';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { berth } from '../support/cli.ts';
import { buildAsFlux } from '../support/flux-stand-in.ts';
import { startPrometheus } from '../support/prometheus.ts';
import { newKey, secret } from '../support/sops.ts';
import { standInForPods, startControllers } from './controllers.ts';
import { statusWhere } from './daemon.ts';
import { fleetOf, soon } from './fleet.ts';
import { cluster } from './objects.ts';
import { cloneDeployBranch, keepPulling } from './puller.ts';

const MEMBERS = ['ash', 'birch', 'cedar'];
const test = fleetOf(...MEMBERS);
const CANARY = { name: 'canary', clusters: { clusterNames: ['ash'] } };
const imageIn = (pod) => pod.spec.containers[0].image;
const passwordOf = (version) => `the-password-of-${version}`;

/** A rollout policy, and the ways to follow and steer its rollout. */
function rolloutIn({ repo, namespace, object }) {
  const name = `${namespace}/careful`;
  repo.git('config', 'user.name', 'On call');
  repo.git('config', 'user.email', 'on-call@example.com');
  const order = async (...args) => {
    const { status, stderr } = await berth([...args, repo.work, '--push']);
    expect(status, stderr).toBe(0);
  };
  return {
    careful: (...stages) => object('berth.dev/v1alpha1', 'RolloutPolicy', 'careful', { spec: { stages } }),
    /** The rollout, once the report of the last push says this of it. */
    async reaches(state, message = /./) {
      const tip = repo.remote('rev-parse', 'main');
      const isThere = ({ revision, rollouts: [rollout] }) =>
        revision === tip && rollout.state === state && message.test(rollout.message);
      return (await statusWhere(repo, `a rollout that is ${state}, with ${message}`, isThere)).rollouts[0];
    },
    ask: (verb) => order('rollout', verb, name),
    approve: async () => order('approve', (await statusWhere(repo, 'a hold', ({ holds }) => holds[0])).holds[0].id),
    shown: (...flags) => berth(['rollout', 'status', name, repo.work, ...flags]),
  };
}

/** Replaces the branch with one commit of the same files, and has the remote forget the rest. */
function dropHistory(repo) {
  const former = repo.git('rev-parse', 'HEAD');
  repo.git('reset', '-q', repo.git('commit-tree', '-m', 'Start again', 'HEAD^{tree}'));
  repo.git('push', '-q', '--force', 'origin', 'HEAD');
  repo.remote('prune', '--expire=now');
  expect(() => repo.remote('cat-file', '-e', former)).toThrow();
}

const DELIVERIES = {
  direct: { start: (world) => world.elect(['--lease-duration', '4s']) },
  git: {
    begin: (world) => keepPulling(world, MEMBERS),
    start: (world) => world.start(['--deliver', 'git', '--members', world.sandbox.kubeconfig(MEMBERS)]),
    /** Here Berth repairs only the branch. */
    damage(world, name) {
      const clone = cloneDeployBranch(world);
      world.repo.git('-C', clone, 'rm', '-qr', `clusters/${name}`);
      world.repo.git('-C', clone, 'commit', '-qm', 'Tidy up');
      world.repo.git('-C', clone, 'push', '-q');
    },
  },
};

describe.each(Object.entries(DELIVERIES))('--deliver %s', (_mode, { begin, start, damage }) => {
  test('a bad image goes back from the canary, and a good one outlives the daemon and the history', async ({
    world,
  }) => {
    const { repo, ash, birch, cedar, namespace, deployment, configMap, secret, policy } = world;
    const { careful, reaches, ask, approve, shown } = rolloutIn(world);
    const release = (version, replicas = 2) => {
      const envFrom = [{ configMapRef: { name: `config-${version}` } }, { secretRef: { name: 'login' } }];
      const web = deployment('web', replicas, { image: `web:${version}`, container: { envFrom } });
      if (version === 'bad') web.spec.progressDeadlineSeconds = 1;
      return { 'app.yaml': [web, configMap(`config-${version}`), secret('login', { password: passwordOf(version) })] };
    };
    const listed = async (server, group, plural) =>
      (await server.get(`${group}/namespaces/${namespace}/${plural}`)).items;
    const objectsOn = (server) =>
      Promise.all([
        listed(server, '/apis/apps/v1', 'deployments'),
        listed(server, '/api/v1', 'configmaps'),
        listed(server, '/api/v1', 'secrets'),
      ]);
    const runs = async (server) => {
      const [[web], configs, [login]] = await objectsOn(server);
      const names = configs.map(({ metadata }) => metadata.name);
      return [web && imageIn(web.spec.template), web?.spec.replicas, names, login && atob(login.data.password)];
    };
    const fleet = () => Promise.all([ash, birch, cedar].map(runs));
    const whole = (version, replicas = 2) => [`web:${version}`, replicas, [`config-${version}`], passwordOf(version)];
    /** Any write to config changes its resourceVersion. A Deployment's also changes with its status. */
    const identities = async () =>
      (await Promise.all([birch, cedar].map(objectsOn)))
        .flat(2)
        .map(({ metadata: { uid, generation, resourceVersion } }) => [uid, generation ?? resourceVersion]);

    // On the canary, the real controllers say how a Deployment is doing.
    await startControllers(world, ash, ['deployment', 'replicaset']);
    standInForPods(world, ash, (pod) => imageIn(pod) !== 'web:bad');
    for (const server of [birch, cedar]) world.after(standInKubelet(server).stop);
    begin?.(world);
    const placement = policy('web', deployment('web'), {}, { propagateDeps: true });
    repo.push({ 'fleet.yaml': [...world.clusters, placement], 'rollout.yaml': careful(CANARY), ...release(1) });
    const daemons = [start(world)];
    await reaches('Complete');
    await soon(fleet).toEqual([whole(1), whole(1), whole(1)]);
    const untouched = await identities();

    const second = { name: 'second', clusters: { clusterNames: ['birch'] } };
    const stages = [{ ...CANARY, soak: '1h' }, second, { name: 'rest', approval: true }];
    const bad = repo.push({ 'rollout.yaml': careful(...stages), ...release('bad') });
    const failure = await reaches('RolledBack', /^ash has a failed Deployment .*ProgressDeadlineExceeded/);
    expect(failure).toMatchObject({ revision: bad, stage: 'canary' });
    await soon(fleet).toEqual([whole(1), whole(1), whole(1)]);
    expect(await shown()).toMatchObject({ status: 1, stdout: expect.stringMatching(/Rolled back.*canary/) });

    const tries = async () =>
      (await ash.writes()).filter(
        ({ uri, code }) => uri.includes(`${namespace}/configmaps/config-bad`) && code === 201,
      );
    const unrelated = { ...configMap('notes'), metadata: { name: 'notes', namespace: `${namespace}-other` } };
    repo.push({ 'notes.yaml': unrelated });
    expect([await reaches('RolledBack'), (await tries()).length]).toEqual([failure, 1]);
    await ask('retry');
    await soon(tries).toHaveLength(2);
    await reaches('RolledBack');
    await soon(fleet).toEqual([whole(1), whole(1), whole(1)]);

    repo.push(release(2));
    const soaking = await reaches('Progressing', /soaks until/);
    await soon(fleet).toEqual([whole(2), whole(1), whole(1)]);
    expect(await identities()).toEqual(untouched);

    // The next daemon has an empty state folder, and Git no longer has version 1.
    await daemons[0].kill();
    dropHistory(repo);
    damage?.(world, 'cedar');
    await cedar.apply(deployment('web', 2, { image: 'web:by-hand' }));
    for (const object of [configMap('config-1'), secret('login')]) await cedar.remove(pathOf(object));
    daemons.push(start(world));
    await soon(fleet).toEqual([whole(2), whole(1), whole(1)]);
    expect(await reaches('Progressing', /soaks until/)).toEqual(soaking);
    repo.push(release(2, 3));
    await soon(fleet).toEqual([whole(2, 3), whole(1, 3), whole(1, 3)]);
    await soon(async () => (await ash.get(pathOf(deployment('web')))).status.readyReplicas).toBe(3);
    expect(await reaches('Progressing', /soaks until/)).toEqual(soaking);

    await ask('expedite');
    const waiting = await reaches('Waiting', /waits for approval/);
    expect(waiting).toMatchObject({ stage: 'rest', expeditedBy: expect.stringContaining('On call') });
    await approve();
    await reaches('Complete');
    await soon(fleet).toEqual([whole(2, 3), whole(2, 3), whole(2, 3)]);
    expect(JSON.parse((await shown('-o', 'json')).stdout).rollouts).toMatchObject([{ state: 'Complete' }]);

    const published = daemons.map((daemon) => daemon.output()).join() + repo.remote('log', '-p', 'berth/status');
    for (const password of [1, 'bad', 2].map(passwordOf)) {
      expect(published).not.toContain(password);
      expect(published).not.toContain(btoa(password));
    }
  }, 240_000);
});

test('a real Prometheus passes a stage and fails one, and an abort takes a version back', async ({ world }) => {
  const { repo, configMap, policy } = world;
  const { careful, reaches, ask } = rolloutIn(world);
  let errors = 0;
  const exporter = http.createServer((_request, response) => {
    response.setHeader('content-type', 'text/plain; version=0.0.4');
    response.end(`error_ratio{cluster="ash"} ${errors}\nerror_ratio{cluster="birch"} 0\n`);
  });
  await once(exporter.listen(0, '127.0.0.1'), 'listening');
  world.after(() => exporter.close().closeAllConnections());
  const prometheus = await startPrometheus([`127.0.0.1:${exporter.address().port}`]);
  world.after(prometheus.stop);
  const setErrors = (ratio) => {
    errors = ratio;
    const scraped = async () => (await prometheus.query('error_ratio{cluster="ash"}')).data.result[0]?.value[1];
    return soon(scraped).toBe(String(ratio));
  };
  const checks = [{ name: 'errors', prometheus: `error_ratio{cluster="\${cluster.name}"} < 0.01` }];
  const release = (a, soak) => ({
    'app.yaml': configMap('settings', { a }),
    'rollout.yaml': careful({ ...CANARY, soak, checks }),
  });
  const values = async () => Object.values(await world.across(configMap('settings'), ({ data }) => data.a)).join(' ');

  await setErrors(0);
  repo.push({ 'fleet.yaml': [...world.clusters, policy('all', configMap('settings'))], ...release('1', '1s') });
  world.run(['--prometheus-url', prometheus.url]);
  await reaches('Complete');
  expect(await values()).toBe('1 1 1');

  await setErrors(0.5);
  repo.push(release('2', '1h'));
  await reaches('RolledBack', /^ash failed the check errors/);
  await soon(values).toBe('1 1 1');

  await setErrors(0.001);
  await ask('retry');
  await reaches('Progressing', /soaks until/);
  expect(await values()).toBe('2 1 1');
  await ask('abort');
  await reaches('RolledBack', /aborted by On call/);
  await soon(values).toBe('1 1 1');
});

test('--deliver git without --members: soaks and approvals gate, and Flux can decrypt the older Secret', async ({
  world,
}) => {
  const { repo, namespace } = world;
  const { careful, reaches, approve } = rolloutIn(world);
  const key = await newKey();
  const release = (version) => ({
    'app/kustomization.yaml': `namespace: ${namespace}\nresources: [db.yaml]\nsecretGenerator: [{name: env, envs: [a.env]}]`,
    'app/db.yaml': key.seal(secret('db', `stringData: {password: ${passwordOf(version)}}`)),
    'app/a.env': key.encrypt(`password=${passwordOf(version)}`, 'dotenv'),
  });
  const passwordsOn = (name) =>
    buildAsFlux(`${cloneDeployBranch(world)}/clusters/${name}`, key)
      .filter(({ kind }) => kind === 'Secret')
      .map(({ data, stringData }) => stringData?.password ?? atob(data.password));
  const both = (version) => [passwordOf(version), passwordOf(version)];
  const start = () => world.start(['--deliver', 'git'], { env: key.env });

  repo.push({
    'berth.yaml': 'sources: [{name: app, path: app}]',
    'clusters.yaml': [cluster('ash'), cluster('birch')],
    'rollout.yaml': careful(CANARY),
    ...release(1),
  });
  const daemons = [start()];
  await reaches('Complete');
  repo.push({ 'rollout.yaml': careful({ ...CANARY, soak: '1s' }, { name: 'rest', approval: true }), ...release(2) });
  const waiting = await reaches('Waiting', /waits for approval/);
  expect([passwordsOn('ash'), passwordsOn('birch')]).toEqual([both(2), both(1)]);

  // A cluster that joins now can be served from nothing but the stored version.
  await daemons[0].kill();
  repo.commit({ 'cedar.yaml': cluster('cedar') });
  dropHistory(repo);
  daemons.push(start());
  expect((await reaches('Waiting')).message).toBe(waiting.message);
  expect([passwordsOn('birch'), passwordsOn('cedar')]).toEqual([both(1), both(1)]);

  await approve();
  await reaches('Complete');
  await soon(() => passwordsOn('cedar')).toEqual(both(2));
  const branches = repo.remote('log', '-p', '--text', 'berth/status', 'berth/deploy');
  expect(branches + daemons.map((daemon) => daemon.output())).not.toMatch(
    new RegExp([1, 2].flatMap((version) => [passwordOf(version), btoa(passwordOf(version))]).join('|')),
  );
});
