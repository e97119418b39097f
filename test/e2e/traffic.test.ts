import { describe, expect } from 'vitest';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { EVERY_SECOND, problemLike, statusAt, statusWhere } from './daemon.ts';
import { fleetOf, soon } from './fleet.ts';
import { cluster, crd, on, remedy, weighted } from './objects.ts';

const test = fleetOf('ash', 'birch', 'cedar');
const DRAINED = { taints: [{ key: 'maintenance', effect: 'NoExecute' }] };

/** Stands in for the EndpointSlice controller, which does not run here. */
async function serveFrom(world, server, ...addresses) {
  await world.makeNamespace(server);
  const labels = {
    'kubernetes.io/service-name': 'web',
    'endpointslice.kubernetes.io/managed-by': 'endpointslice-controller.k8s.io',
  };
  const endpoints = addresses.map((address) => ({
    addresses: [address],
    conditions: { ready: true },
    nodeName: 'worker',
  }));
  await server.apply(
    world.object(
      'discovery.k8s.io/v1',
      'EndpointSlice',
      'web-abcde',
      { addressType: 'IPv4', endpoints, ports: [{ port: 8080 }] },
      { labels },
    ),
  );
}

const copiesOn = async (world, server) =>
  (await server.get(`/apis/discovery.k8s.io/v1/namespaces/${world.namespace}/endpointslices`)).items.filter(
    ({ metadata }) => metadata.name !== 'web-abcde',
  );
const importsOf = (world, server) => async () =>
  (await copiesOn(world, server)).flatMap(({ endpoints }) => endpoints.flatMap(({ addresses }) => addresses)).sort();

describe('services and ingress', () => {
  test('each source has its own endpoints and hosts, under one name', async ({ world }) => {
    const { repo, hub, ash, birch, cedar, service, multiService, multiIngress } = world;
    world.kubelets();
    const definition = crd('externaldns.k8s.io', 'DNSEndpoint', { version: 'v1alpha1' });
    const annotations = { 'api-approved.kubernetes.io': 'unapproved, a stand-in for the real CRD' };
    await hub.apply({ ...definition, metadata: { ...definition.metadata, annotations } });
    await serveFrom(world, ash, '10.1.0.1');
    await serveFrom(world, birch, '10.2.0.1');
    const aims = { staging: ['ash'], production: ['birch', 'cedar'] };
    const filesOf = (name) => {
      const [rule] = multiIngress('web', 'web').spec.rules;
      const ingress = multiIngress('web', 'web', { rules: [{ ...rule, host: `${name}.example.com` }] });
      return { [`${name}/all.yaml`]: [service('web'), multiService('web'), ingress] };
    };
    const sources = Object.entries(aims).map(([name, clusterNames]) => ({
      name,
      path: name,
      clusters: { clusterNames },
    }));
    repo.push({
      'berth.yaml': { sources },
      'clusters.yaml': world.clusters,
      ...filesOf('staging'),
      ...filesOf('production'),
    });
    world.run();
    const records = async () =>
      (await hub.find(pathOf(world.object('externaldns.k8s.io/v1alpha1', 'DNSEndpoint', 'web'))))?.spec.endpoints;
    await soon(records).toEqual([
      { dnsName: 'production.example.com', recordType: 'A', targets: [birch.address, cedar.address].sort() },
      { dnsName: 'staging.example.com', recordType: 'A', targets: [ash.address] },
    ]);
    await soon(importsOf(world, cedar)).toEqual(['10.2.0.1']);
    expect([await importsOf(world, ash)(), await importsOf(world, birch)()]).toEqual([[], []]);
    expect((await hub.get(pathOf(multiIngress('web.staging', 'web')))).spec.rules[0].host).toBe('staging.example.com');
  });

  test('endpoints follow pods, joins and lists, with no pass and no copy of a copy', async ({ world }) => {
    const { repo, hub, ash, birch, cedar, service, multiService } = world;
    await serveFrom(world, ash, '10.1.0.1');
    await serveFrom(world, birch, '10.2.0.1');
    const start = repo.push({
      'base.yaml': [cluster('ash'), cluster('birch'), service('web'), service('other'), multiService('other')],
      'shared.yaml': multiService('web'),
    });
    const daemon = world.run();
    await soon(importsOf(world, birch)).toEqual(['10.1.0.1']);
    await soon(importsOf(world, ash)).toEqual(['10.2.0.1']);
    const [copy] = await copiesOn(world, birch);
    expect(copy.metadata.labels).toMatchObject({
      'kubernetes.io/service-name': 'web',
      'endpointslice.kubernetes.io/managed-by': 'berth.dev',
      'berth.dev/source-cluster': 'ash',
    });
    expect(copy).toMatchObject({ ports: [{ port: 8080 }], endpoints: [{ conditions: { ready: true } }] });
    expect(copy.endpoints[0].nodeName).toBeUndefined();

    await statusAt(repo, start);
    const quiet = () => [daemon.logged('planned').length, repo.remote('rev-parse', 'berth/status')];
    const before = quiet();
    await serveFrom(world, ash, '10.1.0.1', '10.1.0.2');
    await soon(importsOf(world, birch)).toEqual(['10.1.0.1', '10.1.0.2']);
    await birch.remove(pathOf({ ...copy, apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice' }));
    await soon(importsOf(world, birch)).toEqual(['10.1.0.1', '10.1.0.2']);
    expect(quiet()).toEqual(before);

    await hub.apply(cluster('cedar'));
    await soon(importsOf(world, cedar)).toEqual(['10.1.0.1', '10.1.0.2', '10.2.0.1']);
    await soon(() => world.holders(service('web'))).toEqual(['ash', 'birch', 'cedar']);

    repo.push({
      'shared.yaml': multiService('web', {
        providerClusters: [{ name: 'birch' }],
        consumerClusters: [{ name: 'cedar' }],
      }),
    });
    await soon(importsOf(world, cedar)).toEqual(['10.2.0.1']);
    await soon(importsOf(world, ash)).toEqual([]);
    repo.push({ 'shared.yaml': null });
    await soon(importsOf(world, cedar)).toEqual([]);
    await soon(() => hub.find(pathOf(multiService('web')))).toBeUndefined();
  });

  test('a Remedy withdraws and restores endpoints, addresses and the DNS record, but never all of them', async ({
    world,
  }) => {
    const { repo, hub, ash, birch, cedar, deployment, service, secret, policy, multiService, multiIngress } = world;
    world.kubelets();
    const definition = crd('externaldns.k8s.io', 'DNSEndpoint', { version: 'v1alpha1' });
    const annotations = { 'api-approved.kubernetes.io': 'unapproved, a stand-in for the real CRD' };
    await hub.apply({ ...definition, metadata: { ...definition.metadata, annotations } });
    await serveFrom(world, ash, '10.1.0.1');
    await serveFrom(world, birch, '10.2.0.1');
    const [web, certificate] = [
      deployment('web', 2),
      secret('certificate', { 'tls.crt': 'certificate', 'tls.key': 'private key' }),
    ];
    const names = (...clusters) => clusters.map((name) => ({ name }));
    const shared = multiService('web', {
      types: ['CrossCluster', 'LoadBalancer'],
      providerClusters: names('ash', 'birch'),
      consumerClusters: names('cedar'),
    });
    const ingress = multiIngress('web', 'web', { tls: [{ hosts: ['shop.example.com'], secretName: 'certificate' }] });
    repo.push({
      'all.yaml': [
        ...world.clusters,
        web,
        service('web', { type: 'LoadBalancer' }),
        certificate,
        shared,
        ingress,
        policy('web', web, on('ash', 'birch')),
        remedy(undefined, 'DnsReady'),
      ],
    });
    world.run();

    const ips = async (object) => (await hub.find(pathOf(object)))?.status?.loadBalancer?.ingress?.map(({ ip }) => ip);
    const record = async () =>
      (await hub.find(pathOf(world.object('externaldns.k8s.io/v1alpha1', 'DNSEndpoint', 'web'))))?.spec.endpoints;
    const expectServing = async (servers, endpoints, balancers) => {
      const addresses = (of) => of.map(({ address }) => address).sort();
      await soon(importsOf(world, cedar)).toEqual(endpoints);
      await soon(() => ips(ingress)).toEqual(addresses(servers));
      await soon(record).toEqual([{ dnsName: 'shop.example.com', recordType: 'A', targets: addresses(servers) }]);
      await soon(() => ips(shared)).toEqual(addresses(balancers));
    };
    await expectServing([ash, birch, cedar], ['10.1.0.1', '10.2.0.1'], [ash, birch]);
    expect(await world.holders(certificate)).toEqual(['ash', 'birch', 'cedar']);
    expect((await ash.get(pathOf(world.object('networking.k8s.io/v1', 'Ingress', 'web')))).spec).toEqual(ingress.spec);

    await world.setCondition('ash', 'DnsReady', 'False');
    await expectServing([birch, cedar], ['10.2.0.1'], [birch]);
    expect(await world.replicas(web)).toEqual({ ash: 2, birch: 2 });

    for (const name of ['birch', 'cedar']) await world.setCondition(name, 'DnsReady', 'False');
    await problemLike(repo, /MultiClusterIngress.*keeps serving/);
    await problemLike(repo, /MultiClusterService.*with endpoints.*keeps serving/);
    await expectServing([ash, birch, cedar], ['10.1.0.1', '10.2.0.1'], [ash, birch]);

    await world.setCondition('ash', 'DnsReady', 'True');
    await expectServing([ash], ['10.1.0.1'], [ash]);
    for (const name of ['birch', 'cedar']) await world.setCondition(name, 'DnsReady', 'True');
    await expectServing([ash, birch, cedar], ['10.1.0.1', '10.2.0.1'], [ash, birch]);
  });
});

describe('moves', () => {
  test('a drain waits for health, through a restart, and ready replicas never fall short', async ({ world }) => {
    const { repo, deployment, configMap, policy } = world;
    let growthIsHealthy = true;
    world.kubelets((_name, { spec }) => growthIsHealthy || spec.replicas === 2);
    const [web, settings] = [
      deployment('web', 6, { container: { envFrom: [{ configMapRef: { name: 'settings' } }] } }),
      configMap('settings'),
    ];
    repo.push({
      'clusters.yaml': world.clusters,
      'web.yaml': [web, settings, policy('web', web, weighted(), { propagateDeps: true })],
    });
    const first = world.run();
    await statusWhere(repo, 'all healthy', ({ counts }) => counts.healthy === 2);

    const samples = [];
    let sampling = true;
    const sampler = (async () => {
      while (sampling) {
        // ash is read first: it only shrinks and the others only grow, so no sample can fall short by its timing.
        let ready = 0;
        for (const name of ['ash', 'birch', 'cedar'])
          ready += (await world[name].find(pathOf(web)))?.status.readyReplicas ?? 0;
        samples.push(ready);
      }
    })();
    world.after(() => {
      sampling = false;
    });
    growthIsHealthy = false;
    const writes = await world.watchWrites(['ash']);
    repo.push({ 'clusters.yaml': [cluster('ash', DRAINED), cluster('birch'), cluster('cedar')] });
    await statusWhere(repo, 'a move that waits', ({ moves }) =>
      moves.some(({ waitingFor }) => waitingFor === 'birch, cedar to turn healthy'),
    );
    await first.kill();
    await world.run(EVERY_SECOND).passes(3);
    expect(await world.replicas(web)).toEqual({ ash: 2, birch: 3, cedar: 3 });

    growthIsHealthy = true;
    await soon(() => world.holders(settings)).toEqual(['birch', 'cedar']);
    sampling = false;
    await sampler;
    expect(Math.min(...samples)).toBe(6);
    await soon(writes).toEqual([`ash delete ${pathOf(web)}`, `ash delete ${pathOf(settings)}`]);
  });

  test('purgeMode Directly does not wait, and Never leaves the old copy', async ({ world }) => {
    const { repo, hub, deployment, policy } = world;
    world.kubelets((name, { metadata }) => name === 'ash' && metadata.name !== 'sick');
    const [quick, sick] = [deployment('quick', 1), deployment('sick', 1)];
    const groups = {
      clusterAffinities: ['ash', 'birch'].map((name) => ({ affinityName: name, clusterNames: [name] })),
    };
    const policyFor = ({ metadata: { name } }, failover) =>
      policy(name, quick, groups, {
        failover,
        propagateDeps: true,
        resourceSelectors: [{ apiVersion: 'apps/v1', kind: 'Deployment', name }],
      });
    const application = { decisionConditions: { tolerationSeconds: 2 }, purgeMode: 'Never' };
    repo.push({
      'all.yaml': [
        ...world.clusters,
        quick,
        sick,
        policyFor(quick, { cluster: { purgeMode: 'Directly' } }),
        policyFor(sick, { application }),
      ],
    });
    world.run();
    await soon(() => world.holders(sick)).toEqual(['ash', 'birch']);
    expect((await world.binding(sick)).spec).toMatchObject({
      clusters: [{ name: 'birch' }],
      gracefulEvictionTasks: [{ fromCluster: 'ash', purgeMode: 'Never', reason: 'ApplicationFailure' }],
    });

    expect(await world.holders(quick)).toEqual(['ash']);
    await hub.merge(pathOf(cluster('ash')), { spec: DRAINED });
    await soon(() => world.holders(quick)).toEqual(['birch']);
    expect(await world.holders(sick)).toEqual(['ash', 'birch']);
  });

  test('a killed member fails over, keeps its endpoints, comes back clean, and gets work again at a rebalance', async ({
    world,
  }) => {
    const { repo, hub, ash, birch, deployment, service, policy, multiService } = world;
    world.kubelets();
    await serveFrom(world, ash, '10.1.0.1');
    const web = deployment('web', 6);
    const store = deployment('store', 3, {
      pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
    });
    const when = (...statusValues) => [{ conditionType: 'Ready', operator: 'In', statusValues }];
    const outage = {
      apiVersion: 'policy.karmada.io/v1alpha1',
      kind: 'ClusterTaintPolicy',
      metadata: { name: 'outage' },
      spec: {
        addOnConditions: when('False', 'Unknown'),
        removeOnConditions: when('True'),
        taints: [{ key: 'down', effect: 'NoExecute' }],
      },
    };
    const clusterTolerations = [{ key: 'down', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 3 }];
    repo.push({
      'all.yaml': [
        ...world.clusters,
        outage,
        web,
        store,
        service('web'),
        multiService('web'),
        policy('all', web, { ...weighted(), clusterTolerations }),
      ],
    });
    const flags = ['--interval', '300ms'];
    const first = world.run(flags);
    await statusWhere(repo, 'all healthy', ({ counts }) => counts.healthy === 3);
    await soon(importsOf(world, birch)).toEqual(['10.1.0.1']);
    const storeUids = await world.uids(store);

    await ash.kill();
    const taintOn = async () => (await hub.get(pathOf(cluster('ash')))).spec.taints?.[0];
    await soon(taintOn).toMatchObject({ key: 'down' });
    const { timeAdded } = await taintOn();
    await first.kill();
    const second = world.run([...flags, ...EVERY_SECOND]);
    await soon(async () => (await birch.get(pathOf(web))).spec.replicas).toBe(3);
    expect((await taintOn()).timeAdded).toBe(timeAdded);
    expect(Date.parse(second.logged('moved').concat(first.logged('moved'))[0].time)).toBeGreaterThanOrEqual(
      Date.parse(timeAdded) + 3000,
    );
    expect((await world.binding(store)).spec.clusters).toHaveLength(3);
    expect(await importsOf(world, birch)()).toEqual(['10.1.0.1']);

    await ash.start();
    await soon(() => world.replicas(web)).toEqual({ birch: 3, cedar: 3 });
    await soon(taintOn).toBeUndefined();
    await second.passes(2);
    expect(await world.replicas(web)).toEqual({ birch: 3, cedar: 3 });
    expect(await world.uids(store)).toEqual(storeUids);

    repo.push({ 'berth.yaml': 'rebalance:\n  schedule: "* * * * * *"\n  maxWorkloads: 1\n' });
    await soon(() => world.replicas(web)).toEqual({ ash: 2, birch: 2, cedar: 2 });
  });
});
