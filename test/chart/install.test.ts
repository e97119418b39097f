import fs from 'node:fs';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { hubCrds } from '../../src/api/crds.ts';
import { KINDS } from '../../src/api/kinds.ts';
import { SandboxClient } from '../../src/sandbox/client.ts';
import { standInKubelet } from '../../src/sandbox/kubelet.ts';
import { pathOf, startSandbox } from '../../src/sandbox/sandbox.ts';
import { statusOf } from '../e2e/daemon.ts';
import { projectPath } from '../support/cli.ts';
import { scratchRepository } from '../support/files.ts';
import { serveGit } from '../support/git-server.ts';
import { helm, parseAll } from './helm.ts';
import { startPod, tokenOf } from './pod.ts';

const sandbox = await startSandbox(['hub', 'ash']);
afterAll(() => sandbox.stop());
const { hub, ash } = sandbox.servers;
// With a node, the daemon also lists pods.
const room = { cpu: '4', memory: '8Gi', pods: '100' };
await ash.send('POST', '/api/v1/nodes', {
  metadata: { name: 'node' },
  status: { capacity: room, allocatable: room, conditions: [{ type: 'Ready', status: 'True' }] },
});

const objectsIn = (file) => parseAll(fs.readFileSync(projectPath(file), 'utf8'));
const core = (kind, namespace, name, fields) => ({ apiVersion: 'v1', kind, metadata: { namespace, name }, ...fields });
const karmada = (kind, metadata, spec) => ({ apiVersion: KINDS[kind].apiVersion, kind, metadata, spec });
const createNamespace = (name, labels) =>
  hub.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });

const [checkout] = objectsIn('example-repo/apps/checkout/base/deployment.yaml');
checkout.metadata.namespace = 'shop';
// A commit that leaves no workload at all would be held for approval.
const staying = { ...checkout, metadata: { ...checkout.metadata, name: 'staying' } };
const resource = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'checkout' };
const binding = karmada('ResourceBinding', { namespace: 'shop', name: 'checkout-deployment' });
const policy = karmada('PropagationPolicy', { namespace: 'shop', name: 'all' }, { resourceSelectors: [resource] });
const cluster = (spec) => karmada('Cluster', { name: 'ash' }, spec);

/** How many requests RBAC has refused on each server. The daemon passes over some refused reads in silence. */
const refusals = () =>
  Promise.all(
    [hub, ash].map(async (server) => {
      const metrics = await server.get('/metrics');
      return Number(metrics.match(/^authorization_attempts_total\{result="no-opinion"\} (\d+)/m)?.[1] ?? 0);
    }),
  );

/** Installs a release into a namespace that admits only restricted pods, and serves it a repository over HTTP. */
async function install(namespace, files, values) {
  const repository = scratchRepository(files);
  const server = await serveGit(repository.bare, { token: 'git-token' });
  onTestFinished(() => server.close());
  await createNamespace(namespace, { 'pod-security.kubernetes.io/enforce': 'restricted' });
  await hub.apply(core('Secret', namespace, 'git', { stringData: { token: 'git-token\n', secret: 'hook-secret' } }));
  const git = { url: server.url, interval: '1s', tokenSecret: { name: 'git' } };
  await helm('install berth', { git, ...values }, '--namespace', namespace, '--kubeconfig', hub.kubeconfig);
  const deployment = await hub.get(`/apis/apps/v1/namespaces/${namespace}/deployments/berth`);
  const user = `system:serviceaccount:${namespace}:berth`;
  const status = () => statusOf(repository);
  const refusedBefore = await refusals();
  return {
    repository,
    deployment,
    status,
    async may(verb, resource, attributes) {
      const spec = { user, resourceAttributes: { verb, resource, ...attributes } };
      return (await hub.send('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).status.allowed;
    },
    async expectNoRefusal(...pods) {
      expect((await hub.writes()).filter((write) => write.user === user)).not.toEqual([]);
      for (const text of [JSON.stringify(status()), ...pods.map((pod) => pod.log())]) {
        expect(text).not.toMatch(/forbidden/i);
      }
      expect(await refusals()).toEqual(refusedBefore);
    },
  };
}

/** Applies a sample role to the member, and gives a token of its account. */
async function enrol(sample, account) {
  for (const object of objectsIn(`charts/berth/samples/${sample}`)) await ash.apply(object);
  return tokenOf(ash, 'kube-system', account);
}

test('git: it commits manifests and publishes decisions, and reads a member with the read-only role', async () => {
  await createNamespace('argocd');
  const members = JSON.parse(fs.readFileSync(ash.kubeconfig, 'utf8'));
  members.users[0].user.token = await enrol('member-read-only.yaml', 'berth-reader');
  await createNamespace('pulled');
  await hub.apply(core('Secret', 'pulled', 'members', { stringData: { kubeconfig: JSON.stringify(members) } }));
  const values = { deliver: 'git', decisionsNamespace: 'argocd', members: { kubeconfigSecret: { name: 'members' } } };
  const release = await install('pulled', { 'fleet.yaml': [cluster(), policy, checkout] }, values);
  const pod = await startPod(hub, release.deployment);

  const [applicationSet, lookup] = objectsIn('example-repo/consumers/argocd/decisions.yaml');
  const { name } = applicationSet.spec.generators[0].clusterDecisionResource;
  const decision = `/apis/${lookup.data.apiVersion}/namespaces/argocd/${lookup.data.kind}/${name}`;
  const { status } = await pod.waitFor('the decision that the example reads', () => hub.find(decision));
  expect(status[lookup.data.statusListKey]).toEqual([{ [lookup.data.matchKey]: 'ash', replicas: '1' }]);
  expect(release.repository.remote('grep', 'shop/checkout:', 'berth/deploy')).toContain('clusters/ash/');
  await pod.waitFor('a report', () => release.status().counts.readyClusters === 1);
  // As Argo CD would.
  await ash.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } });
  await ash.apply({ ...checkout, spec: { ...checkout.spec, replicas: 1 } });
  const kubelet = standInKubelet(ash);
  await pod.waitFor('health', () => release.status().counts.healthy === 1).finally(kubelet.stop);
  await ash.remove(pathOf(checkout));

  await release.expectNoRefusal(pod);
  const reader = new SandboxClient(() => ({ url: ash.url, ca: ash.ca, token: members.users[0].user.token }));
  const [, before] = await refusals();
  await expect(reader.get('/api/v1/secrets')).rejects.toMatchObject({ status: 403 });
  expect((await refusals())[1]).toBe(before + 1);
  expect(await release.may('create', 'namespaces')).toBe(false);
  expect(await release.may('list', 'resourcebindings', { group: 'work.karmada.io' })).toBe(false);
  expect(await pod.stop()).toBe(0);
});

test('direct: two replicas deliver with the sample role, and the standby takes over', async () => {
  const stringData = { token: await enrol('member.yaml', 'berth-member'), caBundle: ash.ca };
  for (const name of ['berth-members', 'berth-system']) await createNamespace(name);
  await hub.apply(core('Secret', 'berth-members', 'ash', { stringData }));
  const plugin = "export default { name: 'all', assign: ({ replicas }) => ({ ash: replicas }) };";
  await hub.apply(core('ConfigMap', 'berth-system', 'plugins', { data: { 'all.mjs': plugin } }));
  const assigned = structuredClone(policy);
  assigned.metadata.annotations = { 'berth.dev/assigner': 'all' };
  assigned.spec.placement = { replicaScheduling: { replicaSchedulingType: 'Divided' } };
  const [service, shared] = objectsIn('example-repo/apps/catalog/service.yaml');
  const ingress = karmada('MultiClusterIngress', shared.metadata, {
    defaultBackend: { service: { name: 'catalog', port: { number: 80 } } },
  });
  const member = cluster({ apiEndpoint: ash.url, secretRef: { namespace: 'berth-members', name: 'ash' } });
  assigned.spec.resourceSelectors.push({ ...resource, name: 'staying' });
  const files = { 'fleet.yaml': [member, service, assigned, staying], 'apps.yaml': [checkout, shared, ingress] };
  const release = await install('berth-system', files, {
    members: { secretNamespaces: ['berth-members'] },
    plugins: { configMap: 'plugins', files: ['all.mjs'] },
    webhook: { signingSecret: { name: 'git' }, ingress: { enabled: true, host: 'berth.example.com' } },
  });
  const { replicas, template } = release.deployment.spec;
  expect(replicas).toBe(2);
  expect(template.spec.containers[0].securityContext.readOnlyRootFilesystem).toBe(true);
  await hub.send('POST', '/api/v1/namespaces/berth-system/pods?dryRun=All', { ...template, metadata: { name: 'a' } });

  const leader = await startPod(hub, release.deployment);
  await leader.waitFor('the workload', () => ash.find(pathOf(checkout)));
  await leader.waitFor('the ingress', async () => (await hub.get(pathOf(ingress))).status.serviceLocations);
  await leader.waitFor('the binding', async () => (await hub.get(pathOf(binding))).status.aggregatedStatus);
  expect((await leader.request('/webhook', { method: 'POST', body: '{}' })).status).toBe(401);

  const metrics = await (await leader.request('/metrics')).text();
  const [{ groups }] = objectsIn('charts/berth/samples/alerts.yaml');
  for (const { expr } of groups[0].rules) {
    for (const name of expr.match(/berth_\w+/g)) expect(metrics).toMatch(new RegExp(`^${name}[ {]`, 'm'));
    const states = expr.match(/state=~?"(.*)"/)?.[1].split('|') ?? [];
    for (const state of states) expect(metrics).toContain(`${expr.match(/berth_\w+/)[0]}{state="${state}"}`);
  }

  const standby = await startPod(hub, release.deployment);
  expect(await (await standby.request('/metrics')).text()).toContain('\nberth_leader 0');
  expect(await leader.stop()).toBe(0);
  release.repository.push({ 'apps.yaml': null });
  for (const [server, object] of [
    [ash, checkout],
    [hub, binding],
    [hub, shared],
    [hub, ingress],
  ]) {
    await standby.waitFor(`the ${object.kind} to go`, async () => !(await server.find(pathOf(object))));
  }

  await release.expectNoRefusal(leader, standby);
  const own = { namespace: 'berth-system' };
  expect(await release.may('get', 'secrets', { namespace: 'berth-members' })).toBe(true);
  expect(await release.may('get', 'secrets', own)).toBe(false);
  for (const verb of ['list', 'watch', 'create', 'patch', 'delete'])
    expect(await release.may(verb, 'secrets', own)).toBe(true);
  expect(await release.may('patch', 'configmaps', { ...own, name: 'berth-rollouts' })).toBe(true);
  expect(await release.may('patch', 'configmaps', { ...own, name: 'plugins' })).toBe(false);
  expect(await release.may('create', 'deployments', { group: 'apps' })).toBe(false);
  expect(await release.may('create', 'customresourcedefinitions', { group: 'apiextensions.k8s.io' })).toBe(false);
  expect(await standby.stop()).toBe(0);
});

/** Stands in for the kind on a Karmada control plane. */
function looseCrd(kind) {
  const { apiVersion, plural, namespaced } = KINDS[kind];
  const [group, name] = apiVersion.split('/');
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name, served: true, storage: true, schema }];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: namespaced ? 'Namespaced' : 'Cluster', names: { kind, plural }, versions },
  };
}

test('karmada: it applies templates and policies, and schedules the binding that names it', async () => {
  for (const crd of [...hubCrds(), ...['PropagationPolicy', 'ClusterPropagationPolicy'].map(looseCrd)]) {
    await hub.apply(crd);
  }
  // What the direct release left.
  await hub.remove(pathOf({ ...binding, metadata: { namespace: 'shop' } }));
  const files = { 'fleet.yaml': [cluster({ syncMode: 'Push' }), policy, staying], 'checkout.yaml': checkout };
  const release = await install('scheduler', files, { deliver: 'karmada' });
  const pod = await startPod(hub, release.deployment);
  await pod.waitFor('the template', () => hub.find(pathOf(checkout)));
  const stored = await pod.waitFor('the policy', () => hub.find(pathOf(policy)));

  // As Karmada's controllers would.
  const conditions = [{ type: 'Ready', status: 'True' }];
  await hub.apply({ ...cluster(), status: { conditions } }, { subresource: 'status' });
  const { schedulerName } = stored.spec;
  await hub.apply({ ...binding, spec: { resource, replicas: 1, placement: {}, schedulerName } });
  await pod.waitFor('scheduling', async () => (await hub.get(pathOf(binding))).status.schedulerObservedGeneration);
  expect((await hub.get(pathOf(binding))).spec.clusters).toEqual([{ name: 'ash', replicas: 1 }]);
  release.repository.push({ 'checkout.yaml': null });
  await pod.waitFor('the template to go', async () => !(await hub.find(pathOf(checkout))));
  await pod.waitFor('a report', release.status);

  await release.expectNoRefusal(pod);
  expect(await release.may('delete', 'resourcebindings', { group: 'work.karmada.io' })).toBe(false);
  expect(await release.may('patch', 'clusters', { group: 'cluster.karmada.io', subresource: 'status' })).toBe(false);
  expect(await pod.stop()).toBe(0);
});
