import { execFileSync } from 'node:child_process';
import { afterAll, expect, test } from 'vitest';
import { pathOf, startSandbox } from '../../src/sandbox/sandbox.ts';
import { findTool } from '../../src/sandbox/tools.ts';
import { CURRENT_APIS } from '../../src/source/build/current-apis.ts';
import { berth } from '../support/cli.ts';

const program = await findTool('kubectl');
const sandbox = await startSandbox(['hub']);
afterAll(() => sandbox.stop());
const { hub } = sandbox.servers;
const kubectl = (args, input) =>
  execFileSync(program, ['--kubeconfig', hub.kubeconfig, '--cache-dir', `${sandbox.dir}/kubectl`, ...args], {
    input,
    encoding: 'utf8',
  });
const table = (...args) =>
  kubectl(['get', ...args])
    .trim()
    .split('\n')
    .map((line) => line.split(/ +/).slice(0, -1));

kubectl(['apply', '--server-side', '-f', '-'], (await berth(['crds', '--decisions'])).stdout);
kubectl(['wait', '--for=condition=Established', 'crd', '--all']);

const cluster = (fields) => ({
  apiVersion: 'cluster.karmada.io/v1alpha1',
  kind: 'Cluster',
  metadata: { name: 'ash' },
  ...fields,
});
const binding = (fields) => ({
  apiVersion: 'work.karmada.io/v1alpha2',
  kind: 'ResourceBinding',
  metadata: { name: 'web-deployment', namespace: 'default' },
  ...fields,
});
const resource = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'default', name: 'web' };
const holds = (type) => ({ type, status: 'True' });

test("each CRD is marked as Berth's, and the short names work", () => {
  expect(kubectl(['get', 'crd', '-l', 'berth.dev/managed=true', '-o', 'name']).trim().split('\n')).toHaveLength(6);
  expect(JSON.parse(kubectl(['get', 'rb,crb,mcs,mci', '-o', 'json'])).kind).toBe('List');
});

test('a Cluster needs no spec, and two writers keep their own conditions', async () => {
  await hub.apply(cluster());
  const write = (manager, status) => hub.apply(cluster({ status }), { manager, subresource: 'status', force: false });
  await write('heartbeat', { conditions: [holds('ServiceDomainNameResolutionReady')] });
  const resourceSummary = { allocatable: { cpu: 0.5, memory: '1Gi', pods: 110 } };
  const { status } = await write('berth', { conditions: [holds('Ready')], resourceSummary });
  expect(status).toEqual({ conditions: [holds('ServiceDomainNameResolutionReady'), holds('Ready')], resourceSummary });
});

test('a binding keeps what the schema leaves open, and kubectl shows where it is placed', async () => {
  const spec = {
    resource,
    replicas: 2,
    clusters: [{ name: 'ash', replicas: 2 }],
    replicaRequirements: { resourceRequest: { cpu: '1' }, nodeClaim: { nodeSelector: { disk: 'ssd' } } },
    components: [{ name: 'worker', replicas: 1 }],
  };
  await hub.apply(binding({ spec }));
  const status = { conditions: [holds('Scheduled'), holds('FullyApplied')] };
  const stored = await hub.apply(binding({ status }), { subresource: 'status' });
  expect(stored.spec).toEqual(spec);
  expect(stored.metadata.generation).toBe(1);
  expect(table('rb')).toEqual([
    ['NAME', 'REPLICAS', 'SCHEDULED', 'FULLYAPPLIED', 'CLUSTERS'],
    ['web-deployment', '2', 'True', 'True', '[{"name":"ash","replicas":2}]'],
  ]);
});

test('the server refuses what the schemas refuse', async () => {
  await expect(hub.apply(binding({ spec: { resource, replicas: -1 } }))).rejects.toThrow('spec.replicas');
  await expect(hub.apply(cluster({ spec: { taints: [{ key: 'a', effect: 'Never' }] } }))).rejects.toThrow('effect');
  await expect(hub.apply(cluster({ spec: { regoin: 'a' } }))).rejects.toThrow('regoin');
});

test('one write creates a decision with its clusters', async () => {
  const decision = {
    apiVersion: 'berth.dev/v1alpha1',
    kind: 'PlacementDecision',
    metadata: { name: 'web', namespace: 'default' },
    status: { clusters: [{ name: 'ash', replicas: 2 }, { name: 'birch' }] },
  };
  await hub.apply(decision);
  expect((await hub.get(pathOf(decision))).status).toEqual(decision.status);
});

test('the APIs that charts are told of by default are ones that a real server has', async () => {
  const versions = CURRENT_APIS.filter((api) => /v\d$/.test(api));
  const served = await Promise.all(
    versions.map(async (version) => {
      const { resources } = await hub.get(`/${version === 'v1' ? 'api' : 'apis'}/${version}`);
      return [version, ...resources.map(({ kind }) => `${version}/${kind}`)];
    }),
  );
  expect(CURRENT_APIS.filter((api) => !served.flat().includes(api))).toEqual([]);
});
