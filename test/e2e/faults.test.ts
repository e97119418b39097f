import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { describe, expect } from 'vitest';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { serveGit } from '../support/git-server.ts';
import { proxyTo } from '../support/proxy.ts';
import { EVERY_SECOND, problemLike, statusAt, statusWhere } from './daemon.ts';
import { conditionOf, fleetOf, soon } from './fleet.ts';
import { cluster, clusterPolicy, crd, on, remedy, weighted } from './objects.ts';

const test = fleetOf('ash', 'birch');

/** A real admission webhook that mirrors each image and adds a sidecar. It borrows its server's certificate. */
async function mutateDeployments(world, server) {
  const key = fs.readFileSync(path.join(path.dirname(server.kubeconfig), 'apiserver.key'));
  const webhook = https.createServer({ key, cert: server.ca }, async (request, response) => {
    const review = await json(request);
    const { spec } = review.request.object.spec.template;
    const image = spec.containers[0].image.replace(/^(mirror.example.com\/)?/, 'mirror.example.com/');
    const value = [
      { ...spec.containers[0], image },
      { name: 'sidecar', image: 'sidecar:1' },
    ];
    const patch = btoa(JSON.stringify([{ op: 'replace', path: '/spec/template/spec/containers', value }]));
    const verdict = { uid: review.request.uid, allowed: true, patchType: 'JSONPatch', patch };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ ...review, request: undefined, response: verdict }));
  });
  await once(webhook.listen(0, '127.0.0.1'), 'listening');
  const configuration = await server.apply({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'mirror' },
    webhooks: [
      {
        name: 'mirror.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: { url: `https://127.0.0.1:${webhook.address().port}`, caBundle: btoa(server.ca) },
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': world.namespace } },
        rules: [{ apiGroups: ['apps'], apiVersions: ['v1'], operations: ['*'], resources: ['deployments'] }],
      },
    ],
  });
  world.after(() => server.remove(pathOf(configuration)).finally(() => webhook.close()));
  await world.makeNamespace(server);
  const trial = world.deployment('trial', 1);
  const dryRun = () => server.send('POST', `${path.dirname(pathOf(trial))}?dryRun=All`, trial);
  await soon(async () => (await dryRun()).spec.template.spec.containers).toHaveLength(2);
}

describe('drift', () => {
  test("a mutating webhook's changes are not fought, after a restart either", async ({ world }) => {
    const { repo, ash, deployment, policy } = world;
    await mutateDeployments(world, ash);
    const web = deployment('web', 1);
    const writes = await world.watchWrites(['ash']);
    const start = repo.push({ 'all.yaml': [...world.clusters, web, policy('all', web, on('ash'))] });
    const daemon = world.run(EVERY_SECOND);
    await statusAt(repo, start);
    await daemon.passes(2);
    await daemon.kill();
    await world.run(['--once']).exited;
    const { containers } = (await ash.get(pathOf(web))).spec.template.spec;
    expect(containers.map(({ image }) => image)).toEqual(['mirror.example.com/web:1', 'sidecar:1']);
    expect(await writes()).toEqual([`ash patch ${pathOf(web)}`]);
  });

  test('edits and deletions are put back, and what others add stays', async ({ world }) => {
    const { repo, ash, deployment, secret, object, policy } = world;
    const web = deployment('web', 2, {
      container: { ports: [{ containerPort: 80 }], resources: { limits: { cpu: 0.5 } } },
    });
    const password = secret('password', { a: 'first-value' });
    const gadgets = crd('drift.example.com', 'Gadget');
    const gadget = object('drift.example.com/v1', 'Gadget', 'one', { spec: { size: 1 } });
    const policies = [policy('all', [web, password, gadget], on('ash')), clusterPolicy('kinds', gadgets, on('ash'))];
    const start = repo.push({ 'all.yaml': [...world.clusters, web, password, gadgets, gadget, ...policies] });
    const daemon = world.run();
    await daemon.says('delivered', { revision: start });

    const patch = {
      metadata: { annotations: { note: 'mine' } },
      spec: { template: { spec: { containers: [{ name: 'main', image: 'evil:1' }] } } },
    };
    await ash.send('PATCH', pathOf(web), patch, 'application/strategic-merge-patch+json');
    await soon(async () => (await ash.get(pathOf(web))).spec.template.spec.containers[0].image).toBe('web:1');
    await ash.merge(`${pathOf(web)}/scale`, { spec: { replicas: 7 } });
    await soon(() => world.replicas(web)).toEqual({ ash: 2 });
    await ash.merge(pathOf(web), { metadata: { labels: null } });
    await soon(async () => (await ash.get(pathOf(web))).metadata.labels).toEqual({ 'berth.dev/managed': 'true' });
    expect((await ash.get(pathOf(web))).metadata.annotations.note).toBe('mine');
    await ash.merge(pathOf(password), { data: { a: 'eA==' } });
    await soon(async () => atob((await ash.get(pathOf(password))).data.a)).toBe('first-value');
    await ash.remove(pathOf(password));
    await soon(() => world.holders(password)).toEqual(['ash']);

    await daemon.kill();
    await ash.merge(pathOf(gadget), { spec: { size: 2 } });
    const writes = await world.watchWrites(['ash']);
    await world.run(['--once']).exited;
    expect(await writes()).toEqual([`ash patch ${pathOf(gadget)}`]);
    expect((await ash.get(pathOf(gadget))).spec.size).toBe(1);
  });

  test('backs off from something that keeps fighting, and names it', async ({ world }) => {
    const { repo, ash, configMap, policy } = world;
    const settings = configMap('settings');
    repo.push({ 'all.yaml': [...world.clusters, settings, policy('all', settings, on('ash'))] });
    const daemon = world.run();
    for (let round = 0; round < 5; round++) {
      await soon(() => world.across(settings, ({ data }) => data.a)).toEqual({ ash: '1' });
      await ash.apply(configMap('settings', { a: 'theirs' }), { manager: 'stubborn-operator' });
    }
    await problemLike(repo, /settings on ash keeps being changed by stubborn-operator/);
    const times = daemon.logged('put back').map(({ time }) => Date.parse(time));
    expect(times[3] - times[2]).toBeGreaterThanOrEqual(990);
  });
});

describe('isolation', () => {
  test('a refused object keeps its UID, is not sent again, and blocks nothing else', async ({ world }) => {
    const { repo, ash, configMap, deployment, policy } = world;
    const web = deployment('web', 1);
    const start = repo.push({
      'base.yaml': [...world.clusters, policy('all', [web, configMap('x')], on('ash'))],
      'web.yaml': web,
    });
    const daemon = world.run();
    await statusAt(repo, start);
    const uids = await world.uids(web);

    const writes = await world.watchWrites(['ash']);
    const relabelled = { ...deployment('other', 1), metadata: web.metadata };
    repo.push({
      'web.yaml': relabelled,
      'typo.yaml': deployment('typo', 1, { pod: { nodeSelektor: {} } }),
      'fine.yaml': configMap('fine'),
    });
    expect(await problemLike(repo, /web on ash: .*field is immutable/)).toMatchObject({
      severity: 'error',
      file: 'web.yaml',
    });
    await problemLike(repo, /typo on ash: .*nodeSelektor/);
    await daemon.says('planned', { revision: repo.push({ 'later.yaml': configMap('later') }) });
    await soon(() => world.holders(configMap('later'))).toEqual(['ash']);
    expect((await writes()).filter((write) => write.includes('deployments'))).toHaveLength(2);
    expect(await world.uids(web)).toEqual(uids);
    expect(await world.holders(configMap('fine'))).toEqual(['ash']);
    expect(conditionOf(await world.binding(web), 'FullyApplied').status).toBe('False');

    await ash.remove(pathOf(web));
    await soon(() => world.across(web, ({ spec }) => spec.selector.matchLabels.app)).toEqual({ ash: 'other' });
  });

  test('an object waits for its CRD, however slowly that is created or changed', async ({ world }) => {
    const { repo, ash, object, policy } = world;
    const isCrdWrite = ({ method, url }) => method === 'PATCH' && url.pathname.includes('/customresourcedefinitions/');
    const proxy = await proxyTo(ash, (request) => (isCrdWrite(request) ? 2500 : 0));
    world.after(proxy.close);
    for (const spec of [{ size: 1 }, { size: 1, weight: 2 }]) {
      const properties = Object.fromEntries(Object.keys(spec).map((field) => [field, { type: 'integer' }]));
      const schema = { type: 'object', properties: { spec: { type: 'object', properties } } };
      const parcels = crd('slow.example.com', 'Parcel', { schema });
      const parcel = object('slow.example.com/v1', 'Parcel', 'one', { spec });
      repo.push({
        'all.yaml': [cluster('ash'), parcels, parcel, policy('all', parcel), clusterPolicy('kinds', parcels)],
      });
      const daemon = world.run(['--once', '--members', proxy.kubeconfig]);
      expect([(await daemon.exited).status, daemon.logged('not delivered')]).toEqual([0, []]);
      expect((await ash.get(pathOf(parcel))).spec).toEqual(spec);
    }
  });

  test('a hanging member delays no other, loses nothing, and catches up', async ({ world }) => {
    const { repo, hub, birch, configMap, policy } = world;
    const pinned = world.secret('pinned', { a: 'only on birch' });
    const settings = (a) => configMap('settings', { a });
    const start = repo.push({
      'base.yaml': [...world.clusters, pinned, policy('all', settings('1')), policy('pinned', pinned, on('birch'))],
      'settings.yaml': settings('1'),
    });
    world.run(['--interval', '500ms']);
    await statusAt(repo, start);
    const uids = await world.uids(pinned);

    birch.freeze();
    repo.push({ 'settings.yaml': settings('2') });
    await soon(async () => (await world.ash.get(pathOf(settings()))).data.a).toBe('2');
    // It got there before Berth had even given up on birch.
    const readiness = async () => conditionOf(await hub.get(pathOf(cluster('birch'))), 'Ready').status;
    expect(await readiness()).toBe('True');
    await soon(readiness).toBe('False');
    await soon(async () => (await world.binding(pinned)).status.aggregatedStatus).toMatchObject([
      { clusterName: 'birch', health: 'Unknown' },
    ]);

    birch.thaw();
    await soon(() => world.across(settings(), ({ data }) => data.a)).toEqual({ ash: '2', birch: '2' });
    await statusWhere(repo, 'all healthy', ({ counts }) => counts.healthy === 2);
    expect(await world.uids(pinned)).toEqual(uids);
  });
});

describe('outages', () => {
  test('a failed list of Clusters removes nothing, and a watch that dies unheard costs one list', async ({ world }) => {
    const { repo, hub, configMap, policy } = world;
    const settings = configMap('settings');
    repo.push({ 'all.yaml': [settings, policy('all', settings)] });
    await world.run(['--once']).exited;
    await hub.apply(cluster('ash'));
    await world.run(['--once']).exited;
    expect(await world.holders(settings)).toEqual(['ash']);

    const proxy = await proxyTo(hub);
    world.after(proxy.close);
    const writes = await world.watchWrites(['ash']);
    proxy.failOnce(({ url }) => url.pathname.endsWith('/clusters'), 500);
    await world.run(['--kubeconfig', proxy.kubeconfig, '--interval', '1s']).says('delivered');
    expect(proxy.lists('clusters')).toHaveLength(2);

    proxy.silenceWatches();
    await hub.apply(cluster('birch'));
    await soon(() => world.holders(settings)).toEqual(['ash', 'birch']);
    expect(proxy.lists('clusters')).toHaveLength(3);
    expect(await writes()).toEqual([]);
  });

  test('with Git down the last good commit stays in force across a restart, and joins and remedies work', async ({
    world,
  }) => {
    const { repo, hub, deployment, policy } = world;
    world.kubelets();
    const server = await serveGit(repo.bare);
    world.after(server.close);
    const web = deployment('web', 4);
    const good = repo.push({
      'all.yaml': [cluster('ash'), web, policy('web', web, weighted()), remedy(undefined, 'DnsReady')],
    });
    const flags = ['--repo', server.url, '--interval', '300ms'];
    const first = world.run(flags);
    await soon(() => world.replicas(web)).toEqual({ ash: 4 });
    await first.says('commit refused', { revision: repo.push({ 'broken.yaml': 'kind: [' }) });
    await server.down();
    await first.kill();

    const blank = world.run(flags);
    await blank.says('cannot fetch');
    expect((await blank.get('/readyz')).status).toBe(503);
    await blank.stop();
    expect(await world.replicas(web)).toEqual({ ash: 4 });

    const second = world.run(flags, { stateDir: first.stateDir });
    await second.says('commit in force', { revision: good });
    await hub.apply(cluster('birch'));
    await soon(() => world.replicas(web)).toEqual({ ash: 2, birch: 2 });
    await world.setCondition('ash', 'DnsReady', 'False');
    await soon(async () => (await hub.get(pathOf(cluster('ash')))).status.remedyActions).toEqual(['TrafficControl']);

    await second.kill();
    await server.up();
    await world.run(flags).says('commit in force', { revision: good });
    await statusWhere(
      repo,
      'both clusters',
      ({ revision, refused, counts }) => revision === good && refused && counts.clusters === 2,
    );
  });

  test('a restart of the hub removes nothing, and watches and rotated tokens carry on', async ({ world }) => {
    const { repo, hub, birch, configMap, policy } = world;
    const settings = configMap('settings');
    const start = repo.push({ 'all.yaml': [cluster('ash'), settings, policy('all', settings)] });
    const kubeconfig = JSON.parse(fs.readFileSync(world.sandbox.kubeconfig(['ash', 'birch']), 'utf8'));
    const [tokenFile, members] = ['token', 'members.json'].map((name) => `${world.sandbox.dir}/${name}`);
    kubeconfig.users[1].user = {
      exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'cat', args: [tokenFile] },
    };
    const issue = (token) =>
      fs.writeFileSync(
        tokenFile,
        JSON.stringify({ kind: 'ExecCredential', status: { token, expirationTimestamp: '2999-01-01T00:00:00Z' } }),
      );
    issue('an-expired-token');
    fs.writeFileSync(members, JSON.stringify(kubeconfig));
    const daemon = world.run(['--members', members, '--interval', '500ms', ...EVERY_SECOND]);
    await statusAt(repo, start);
    const writes = await world.watchWrites(['ash']);

    await hub.kill();
    await daemon.says('pass failed');
    await hub.start();
    await hub.apply(cluster('birch'));
    await daemon.says('cluster is not ready', { cluster: 'birch' });
    issue(birch.token);
    await soon(() => world.holders(settings)).toEqual(['ash', 'birch']);
    expect(await writes()).toEqual([]);
  });

  test('one of two replicas leads, and a leader that has lost the Lease writes nothing more', async ({ world }) => {
    const { repo, configMap, policy } = world;
    const version = (a) => ({ 'settings.yaml': configMap('settings', { a }) });
    const values = () => world.across(configMap('settings'), ({ data }) => data.a);
    repo.push({ 'base.yaml': [...world.clusters, policy('all', configMap('settings'), on('ash'))], ...version('1') });
    const flags = ['--lease-duration', '4s'];
    const first = world.elect(flags);
    await soon(values).toEqual({ ash: '1' });
    const second = world.elect(flags);
    await second.says('standing by');
    expect((await second.get('/readyz')).status).toBe(200);
    expect(await (await second.get('/metrics')).text()).toContain('berth_leader 0');

    first.child.kill('SIGSTOP');
    repo.push(version('2'));
    await soon(values).toEqual({ ash: '2' });
    const writes = await world.watchWrites(['ash']);
    first.child.kill('SIGCONT');
    await first.says('lost the lease');
    await first.says('standing by');
    expect(await writes()).toEqual([]);

    expect((await second.stop()).status).toBe(0);
    repo.push(version('3'));
    await soon(values).toEqual({ ash: '3' });
  });
});
