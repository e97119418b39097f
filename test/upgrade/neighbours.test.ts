import { expect } from 'vitest';
import { problemLike, statusAt } from '../e2e/daemon.ts';
import { fleetOf, soon } from '../e2e/fleet.ts';
import { crd, on } from '../e2e/objects.ts';
import { FORMATS, releaseAt } from './releases.ts';

const { entry, missing } = await releaseAt(FORMATS[0].commit);
const test = fleetOf('ash', 'birch');

/** A stand-in for topologyModeFromHints in Kubernetes' pkg/proxy/topology.go: where a node sends a Service's traffic. */
function routedFrom({ node, zone }, endpoints) {
  for (const [field, own] of Object.entries({ forNodes: node, forZones: zone })) {
    const close = endpoints.filter(({ hints }) => hints?.[field]?.some(({ name }) => name === own));
    if (close.length > 0 && endpoints.every(({ hints }) => hints?.[field])) return addressesOf(close);
  }
  return addressesOf(endpoints);
}

/** A stand-in for findServices in CoreDNS's plugin/kubernetes: a pod's name gives each endpoint with that hostname. */
const resolved = (name, endpoints) => addressesOf(endpoints.filter(({ hostname }) => hostname === name));
const addressesOf = (endpoints) => endpoints.flatMap(({ addresses }) => addresses).sort();

/** A stand-in for Argo CD's applicationset/generators/duck_type.go before 0aa8c41, whose casts panic. */
function generated({ status }) {
  if (status.parameters.flatMap(Object.values).some((value) => typeof value !== 'string')) throw new Error('panic');
  return status.parameters;
}

test('what the first format left for kube-proxy, ExternalDNS and Argo CD is mended in place', {
  timeout: 240_000,
}, async ({ world, skip }) => {
  skip(missing !== undefined, missing);
  const { repo, hub, ash, birch, namespace, service, multiService, multiIngress, deployment, policy } = world;
  world.kubelets();
  const definition = crd('externaldns.k8s.io', 'DNSEndpoint', { version: 'v1alpha1' });
  const annotations = { 'api-approved.kubernetes.io': 'unapproved, a stand-in for the real CRD' };
  await hub.apply({ ...definition, metadata: { ...definition.metadata, annotations } });
  await world.makeNamespace(hub);
  const labels = {
    'kubernetes.io/service-name': 'db',
    'endpointslice.kubernetes.io/managed-by': 'endpointslice-controller.k8s.io',
  };
  for (const [server, pods] of [
    [ash, { 'db-0': '10.1.0.1', 'db-1': '10.1.0.2' }],
    [birch, { 'db-0': '10.2.0.1' }],
  ]) {
    const hints = { forZones: [{ name: `${server.name}-a` }], forNodes: [{ name: 'worker' }] };
    const endpoints = Object.entries(pods).map(([hostname, address]) => ({ addresses: [address], hostname, hints }));
    await world.makeNamespace(server);
    await server.apply(
      world.object('discovery.k8s.io/v1', 'EndpointSlice', 'db-abcde', { addressType: 'IPv4', endpoints }, { labels }),
    );
  }
  const [front, api, web] = [service('front'), service('api'), deployment('web', 2)];
  const place = (object, ...clusters) =>
    policy(object.metadata.name, [], on(...clusters), {
      resourceSelectors: [{ apiVersion: object.apiVersion, kind: object.kind, name: object.metadata.name }],
    });
  const timed = multiIngress('api', 'api');
  timed.metadata.annotations = { 'external-dns.alpha.kubernetes.io/ttl': '1m' };
  const ingresses = [front, api, place(front, 'ash'), place(api, 'birch'), multiIngress('front', 'front'), timed];
  repo.push({
    'all.yaml': [...world.clusters, service('db'), multiService('db'), web, ...ingresses],
    'web.yaml': place(web, 'ash'),
  });

  const list = async (server, version, plural) =>
    (await server.get(`/apis/${version}/namespaces/${namespace}/${plural}`)).items;
  const slices = () => list(birch, 'discovery.k8s.io/v1', 'endpointslices');
  const records = () => list(hub, 'externaldns.k8s.io/v1alpha1', 'dnsendpoints');
  const decisions = () => list(hub, 'berth.dev/v1alpha1', 'placementdecisions');
  const endpoints = async () => (await slices()).flatMap((slice) => slice.endpoints);
  const decision = async () => (await decisions()).find(({ metadata }) => metadata.name.endsWith('web-deployment'));
  const uids = async () =>
    [...(await slices()), ...(await records()), ...(await decisions())].map(({ metadata }) => metadata.uid);
  const flags = ['--decisions-namespace', namespace];

  const old = world.run(flags, { entry });
  await soon(async () => resolved('db-0', await endpoints())).toEqual(['10.1.0.1', '10.2.0.1']);
  await soon(records).toHaveLength(2);
  await soon(decision).toBeDefined();
  // An unschedulable binding's decision is left as it is stored.
  await statusAt(repo, repo.push({ 'web.yaml': place(web, 'nowhere') }));
  await old.stop();
  const before = await uids();

  // As if someone else had installed the CRD.
  const decisionCrd = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/placementdecisions.berth.dev';
  const installedBy = (release) => ({ metadata: { annotations: { 'meta.helm.sh/release-name': release } } });
  await hub.merge(decisionCrd, installedBy('crds'));
  const hindered = world.run(flags);
  await problemLike(repo, /PlacementDecision.*CRD is an earlier release's/);
  await hindered.stop();
  await hub.merge(decisionCrd, installedBy(null));
  world.run(flags);

  await soon(async () => resolved('db-0', await endpoints())).toEqual(['10.2.0.1']);
  const all = await endpoints();
  expect([resolved('db-0-ash', all), resolved('db-1', all)]).toEqual([['10.1.0.1'], ['10.1.0.2']]);
  expect(routedFrom({ node: 'worker' }, all)).toEqual(['10.2.0.1']);
  expect(routedFrom({ node: 'other', zone: 'birch-a' }, all)).toEqual(['10.2.0.1']);
  expect(routedFrom({ node: 'other', zone: 'birch-b' }, all)).toHaveLength(3);

  // ExternalDNS keeps one resource's records for a name (PerResource in plan/conflict.go), so either has to do.
  const record = {
    dnsName: 'shop.example.com',
    recordType: 'A',
    targets: [ash.address, birch.address].sort(),
    recordTTL: 60,
  };
  await soon(async () => (await records()).map(({ spec }) => spec.endpoints)).toEqual([[record], [record]]);

  await soon(async () => generated(await decision())).toEqual([{ name: 'ash', replicas: '2' }]);
  expect((await decision()).status.clusters).toEqual([{ name: 'ash', replicas: 2 }]);
  expect(await uids()).toEqual(before);

  // birch is to have a db-1 of its own, so ash's gives up the name before that has started.
  const db = { ...deployment('db', 2), kind: 'StatefulSet' };
  repo.push({ 'db.yaml': [db, place(db, 'ash', 'birch')] });
  await soon(async () => resolved('db-1-ash', await endpoints())).toEqual(['10.1.0.2']);
});
