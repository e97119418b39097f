import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { connect } from 'node:net';
import { afterAll, describe, expect, test } from 'vitest';
import { SandboxClient } from '../../src/sandbox/client.ts';
import { standInKubelet } from '../../src/sandbox/kubelet.ts';
import { claim, reservePort } from '../../src/sandbox/ports.ts';
import { pathOf, startSandbox } from '../../src/sandbox/sandbox.ts';
import { until } from '../../src/sandbox/until.ts';
import { projectPath } from '../support/cli.ts';

const object = (apiVersion, kind, name, fields) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: 'default' },
  ...fields,
});
const pod = { metadata: { labels: { app: 'a' } }, spec: { containers: [{ name: 'a', image: 'a' }] } };
const workload = (kind, name, spec) =>
  object('apps/v1', kind, name, { spec: { selector: { matchLabels: { app: 'a' } }, template: pod, ...spec } });

describe('a sandbox', async () => {
  const sandbox = await startSandbox(['ash']);
  const { ash } = sandbox.servers;
  const refused = new Set();
  const statusOf = async (manifest) => (await ash.get(pathOf(manifest))).status;
  const reaches = (manifest, status) =>
    expect.poll(() => statusOf(manifest), { timeout: 30_000 }).toMatchObject(status);

  const kubelet = standInKubelet(ash, { ready: ({ metadata }) => !refused.has(metadata.name) });
  afterAll(async () => {
    await kubelet.stop();
    await sandbox.stop();
  });

  test("lists clients' writes and not the server's own", async () => {
    const map = object('v1', 'ConfigMap', 'notes', { data: { text: 'a\u0085b\u007f' } });
    expect((await ash.apply(map)).data).toEqual(map.data);
    await ash.remove(pathOf(map));
    expect(await ash.find(pathOf(map))).toBeUndefined();
    await expect
      .poll(() => ash.writes())
      .toMatchObject([
        { verb: 'patch', user: 'admin', userAgent: 'sandbox', code: 201 },
        { verb: 'delete', uri: pathOf(map), code: 200 },
      ]);
  });

  test('enforces RBAC', async () => {
    const account = object('v1', 'ServiceAccount', 'nobody');
    await ash.apply(account);
    const { status } = await ash.send('POST', `${pathOf(account)}/token`, { spec: {} });
    const nobody = new SandboxClient(() => ({ url: ash.url, ca: ash.ca, token: status.token }));
    await expect(nobody.get('/api/v1/secrets')).rejects.toMatchObject({ status: 403 });
    nobody.disconnect();
  });

  test('has a stand-in kubelet for each kind that it follows', async () => {
    const loadBalancer = { ingress: [{ ip: ash.address }] };
    const resources = { requests: { storage: '1Gi' } };
    const cases = [
      [workload('Deployment', 'a', { replicas: 3 }), { observedGeneration: 1, availableReplicas: 3 }],
      [workload('StatefulSet', 'a', { replicas: 2 }), { observedGeneration: 1, readyReplicas: 2 }],
      [workload('DaemonSet', 'a'), { observedGeneration: 1, numberAvailable: 1 }],
      [
        object('batch/v1', 'Job', 'a', {
          spec: { completions: 4, template: { spec: { ...pod.spec, restartPolicy: 'Never' } } },
        }),
        { succeeded: 4 },
      ],
      [
        object('v1', 'PersistentVolumeClaim', 'a', { spec: { accessModes: ['ReadWriteOnce'], resources } }),
        { phase: 'Bound' },
      ],
      [object('v1', 'Service', 'a', { spec: { type: 'LoadBalancer', ports: [{ port: 80 }] } }), { loadBalancer }],
      [
        object('networking.k8s.io/v1', 'Ingress', 'a', {
          spec: { defaultBackend: { service: { name: 'a', port: { number: 80 } } } },
        }),
        { loadBalancer },
      ],
    ];
    for (const [manifest, status] of cases) {
      await ash.apply(manifest);
      await reaches(manifest, status);
    }
  });

  test('leaves unready what is refused, and asks again', async () => {
    const web = (replicas) => workload('Deployment', 'web', { replicas });
    await ash.apply(web(2));
    await reaches(web(), { readyReplicas: 2 });
    refused.add('web');
    await reaches(web(), { unavailableReplicas: 2 });
    refused.delete('web');
    await reaches(web(), { readyReplicas: 2 });
    await ash.apply(web(5));
    await reaches(web(), { observedGeneration: 2, readyReplicas: 5 });
  });

  test('answers nothing while frozen', async () => {
    ash.freeze();
    const answer = ash.get('/version');
    await expect(until('an answer', () => answer, 300)).rejects.toThrow('Timed out waiting for an answer');
    ash.thaw();
    expect(await answer).toMatchObject({ major: '1' });
  });

  test('keeps its data and address over a restart, and the kubelet carries on', async () => {
    const { metadata } = await ash.apply(workload('Deployment', 'kept', { replicas: 1 }));
    await ash.kill();
    await expect(ash.get('/version')).rejects.toThrow('ECONNREFUSED');
    await ash.start();
    const scaled = await ash.apply(workload('Deployment', 'kept', { replicas: 4 }));
    expect(scaled.metadata.uid).toBe(metadata.uid);
    await reaches(scaled, { readyReplicas: 4 });
  });
});

test('programs and folders go when their owner is killed', async () => {
  const script = `
    import { OwnedProcess, ownedFolder } from './src/sandbox/owned.ts';
    const { path } = ownedFolder('berth-test-');
    const serve = 'require("net").createServer().listen(process.argv[1], "127.0.0.1")';
    new OwnedProcess(process.execPath, ['-e', serve, process.argv[1]], path + '/server.log');
    console.log(path);`;
  const { port, release } = await reservePort();
  const owner = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script, String(port)], {
    cwd: projectPath('.'),
  });
  const folder = String(await once(owner.stdout, 'data')).trim();
  const listening = () =>
    new Promise((resolve) => {
      const socket = connect(port, '127.0.0.1', () => resolve(socket.destroy() && true));
      socket.on('error', () => resolve(false));
    });
  await until('the program to listen', listening);
  expect(fs.existsSync(folder)).toBe(true);
  owner.kill('SIGKILL');
  await until('both to go', async () => !(await listening()) && !fs.existsSync(folder));
  release();
});

test('a reserved port cannot be claimed twice', async () => {
  const { port, release } = await reservePort();
  expect(await claim(port)).toBeUndefined();
  release();
});

test.each([
  [{ apiVersion: 'v1', kind: 'Endpoints', metadata: { namespace: 'a' } }, '/api/v1/namespaces/a/endpoints'],
  [{ apiVersion: 'g/v1', kind: 'NetworkPolicy', metadata: { name: 'a:b' } }, '/apis/g/v1/networkpolicies/a%3Ab'],
  [{ apiVersion: 'g/v1', kind: 'Gateway' }, '/apis/g/v1/gateways'],
  [{ apiVersion: 'g/v1', kind: 'Ingress' }, '/apis/g/v1/ingresses'],
])('pathOf %j', (manifest, path) => expect(pathOf(manifest)).toBe(path));
