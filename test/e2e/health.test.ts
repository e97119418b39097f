import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { run } from '../cli/run.ts';
import { fleetOf, soon } from './fleet.ts';
import { crd, on } from './objects.ts';

// No controller or kubelet runs. The tests write the ReplicaSets, pods and statuses that they would.
const test = fleetOf('ash');

const REVISION = 'deployment.kubernetes.io/revision';
const waiting = (reason) => ({
  containerStatuses: [
    { name: 'main', image: 'web', imageID: '', ready: false, restartCount: 0, state: { waiting: { reason } } },
  ],
});
const setStatus = (server, object, status) => server.merge(`${pathOf(object)}/status`, { status });
const copyOf = async (world, object) => (await world.binding(object))?.status?.aggregatedStatus?.[0];
const withRule = (current) => ({
  'berth.yaml': JSON.stringify({ kinds: [{ apiVersion: 'example.com/v1', kind: 'Gadget', health: { current } }] }),
});

/** One revision of a Deployment, with one pod. */
async function revisionOf({ ash, object }, live, revision, status) {
  const { name, uid } = live.metadata;
  const labels = { app: name, 'pod-template-hash': `h${revision}` };
  const template = { ...live.spec.template, metadata: { labels } };
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name, uid }];
  const metadata = { labels, annotations: { [REVISION]: revision }, ownerReferences };
  await ash.apply(
    object(
      'apps/v1',
      'ReplicaSet',
      `${name}-${revision}`,
      { spec: { selector: { matchLabels: labels }, template } },
      metadata,
    ),
  );
  const pod = await ash.apply(object('v1', 'Pod', `${name}-${revision}`, { spec: template.spec }, { labels }));
  await setStatus(ash, pod, status);
  return pod;
}

async function observed(server, object, status = {}) {
  await soon(() => server.find(pathOf(object))).toBeDefined();
  const { metadata } = await server.get(pathOf(object));
  return setStatus(server, object, { observedGeneration: metadata.generation, ...status });
}

test("direct: names the cause from the current version's pods, and follows a changed rule", async ({ world }) => {
  const { repo, ash, object, deployment, policy, namespace } = world;
  const web = deployment('web', 1, { metadata: { annotations: { [REVISION]: '2' } } });
  const db = { ...deployment('db', 1), kind: 'StatefulSet' };
  const gadget = object('example.com/v1', 'Gadget', 'one');
  await ash.apply(crd('example.com', 'Gadget'));
  repo.push({
    'all.yaml': [...world.clusters, web, db, gadget, policy('all', [web, db, gadget], on('ash'))],
    ...withRule("status.phase == 'Up'"),
  });
  const daemon = world.run();

  await soon(() => ash.find(pathOf(web))).toBeDefined();
  const live = await ash.merge(pathOf(web), { metadata: { annotations: { [REVISION]: '2' } } });
  const pod = await revisionOf(world, live, '2', waiting('ErrImagePull'));
  await revisionOf(world, live, '1', waiting('InvalidImageName'));
  await observed(ash, web, { replicas: 2, updatedReplicas: 1 });
  const { apiVersion, kind, metadata } = await observed(ash, db, { replicas: 0, updateRevision: 'db-1' });
  const involvedObject = { apiVersion, kind, namespace, name: 'db', uid: metadata.uid };
  const message = 'pods "db-0" is forbidden: exceeded quota: small';
  await ash.apply(
    object('v1', 'Event', 'db.1', {
      involvedObject,
      reason: 'FailedCreate',
      message,
      lastTimestamp: metadata.creationTimestamp,
    }),
  );

  await soon(() => copyOf(world, gadget)).toMatchObject({
    health: 'Unhealthy',
    status: { cause: 'health.current finds no status' },
  });
  await setStatus(ash, gadget, { phase: 'Up' });
  await soon(() => copyOf(world, gadget)).toMatchObject({ health: 'Healthy' });
  repo.push(withRule("status.phase == 'Open'"));
  await soon(() => copyOf(world, gadget)).toMatchObject({ health: 'Unhealthy' });
  repo.push({ 'berth.yaml': null });
  await soon(() => copyOf(world, gadget)).toMatchObject({ applied: true, health: 'Healthy' });

  await soon(() => copyOf(world, db)).toMatchObject({ status: { cause: 'FailedCreate: exceeded quota' } });
  const shown = '0 of 1 ready (ImagePullBackOff)';
  await soon(() => repo.remote('show', 'berth/status:README.md')).toContain('ImagePullBackOff');
  repo.git('fetch', '-q');
  expect((await run('status', repo.work)).stdout).toContain(shown);
  expect((await run('explain', 'deployment/web', repo.work, '-n', namespace)).stdout).toContain(shown);
  expect(await (await daemon.get('/')).text()).toContain('ImagePullBackOff');

  await setStatus(ash, pod, waiting('CreateContainerConfigError'));
  await soon(() => copyOf(world, web)).toMatchObject({ status: { cause: 'CreateContainerConfigError' } });
  await observed(ash, web, { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 });
  await soon(async () => (await copyOf(world, web)).status).toEqual({ replicas: 1, readyReplicas: 1 });
});

test('git: credentials that may not list pods lose only the cause', async ({ world }) => {
  const { repo, ash, object, deployment, policy, namespace, sandbox } = world;
  const web = deployment('web', 1);
  const rbac = 'rbac.authorization.k8s.io';
  const allow = (...resources) =>
    ash.apply({
      apiVersion: `${rbac}/v1`,
      kind: 'ClusterRole',
      metadata: { name: 'reader' },
      rules: [{ apiGroups: ['*'], resources, verbs: ['list', 'watch'] }],
    });
  await world.makeNamespace(ash);
  const account = await ash.apply(object('v1', 'ServiceAccount', 'reader'));
  await allow('deployments');
  await ash.apply({
    apiVersion: `${rbac}/v1`,
    kind: 'ClusterRoleBinding',
    metadata: { name: 'reader' },
    roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'reader' },
    subjects: [{ kind: 'ServiceAccount', name: 'reader', namespace }],
  });
  const { token } = (await ash.send('POST', `${pathOf(account)}/token`, { spec: {} })).status;
  const members = path.join(sandbox.dir, 'reader.kubeconfig');
  fs.writeFileSync(members, fs.readFileSync(ash.kubeconfig, 'utf8').replace(ash.token, token));

  const live = await ash.apply(web);
  await revisionOf(world, live, '1', waiting('ImagePullBackOff'));
  await observed(ash, web, { replicas: 1 });
  const kinds = [
    { apiVersion: 'apps/v1', kind: 'Deployment', health: { failed: '!has(status.readyReplicas)', current: 'true' } },
  ];
  repo.push({ 'all.yaml': [...world.clusters, web, policy('web', web)], 'berth.yaml': JSON.stringify({ kinds }) });
  const once = async () => {
    await world.start(['--deliver', 'git', '--members', members, '--once']).exited;
    repo.git('fetch', '-q');
    return (await run('status', repo.work)).stdout;
  };

  expect(await once()).toMatch(/failed \(health.failed\), 0 of 1 ready$/m);
  await allow('deployments', 'pods');
  // A single pass asks only about a workload that has been unhealthy for a moment.
  await soon(once).toContain('failed (health.failed), 0 of 1 ready (ImagePullBackOff)');
});
