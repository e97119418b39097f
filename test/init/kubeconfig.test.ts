import path from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { parseYaml } from '../../src/api/yaml.ts';
import { reservePort } from '../../src/sandbox/ports.ts';
import { startSandbox } from '../../src/sandbox/sandbox.ts';
import { writeKubeconfig } from '../../src/sandbox/server.ts';
import { config, init } from './support.ts';

const sandbox = await startSandbox(['member']);
const closed = await reservePort();
afterAll(() => {
  closed.release();
  return sandbox.stop();
});
const { member } = sandbox.servers;
const ARN = 'arn:aws:eks:eu-west-1:123456789012:cluster/Production';

for (const [index, zone] of ['eu-west-1b', 'eu-west-1a', 'eu-west-1a'].entries()) {
  const labels = { 'topology.kubernetes.io/region': 'eu-west-1', 'topology.kubernetes.io/zone': zone };
  const spec = { providerID: `aws:///${zone}/i-${index}` };
  await member.send('POST', '/api/v1/nodes', {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name: `n${index}`, labels },
    spec,
  });
}
const { url, ca, token } = member;
const kubeconfig = writeKubeconfig(path.join(sandbox.dir, 'contexts'), [
  { name: 'down', url: `https://user:hunter22@127.0.0.1:${closed.port}`, ca, token },
  { name: ARN, url, ca, token },
  { name: 'admin@down', url, ca, token: 'not-the-token' },
]);

test('each context becomes a Cluster, with what its nodes say and no credential', async () => {
  const result = await init({ 'envs/production/a.yaml': config('a') }, '--from-kubeconfig', kubeconfig);
  expect(result.status).toBe(0);
  expect(result.clusters()).toEqual(['admin-down', 'down', 'production']);
  const files = result.clusters().map((name) => result.read(`berth/clusters/${name}.yaml`));
  const [, down, production] = files.map(parseYaml);
  expect(production).toMatchObject({
    metadata: { labels: { env: 'production' } },
    spec: { apiEndpoint: url, provider: 'aws', region: 'eu-west-1', zones: ['eu-west-1a', 'eu-west-1b'] },
  });
  expect(down.spec).toEqual({ syncMode: 'Push', apiEndpoint: `https://127.0.0.1:${closed.port}` });
  expect(result.stdout).toMatch(/could not be listed.*\s+- admin@down \(.*\)\s+- down \(.*\)/);
  expect(result.stdout).toContain(`- ${ARN} to production`);
  expect(result.stdout).toMatch(/No source selects these Clusters.*\s+- admin-down\s+- down/);
  for (const secret of [token, 'not-the-token', 'hunter22']) expect(files.join() + result.stdout).not.toContain(secret);
  expect(await result.dataOn('production')).toEqual({ 'default/a': {} });

  const again = await init(result.folder, '--from-kubeconfig', kubeconfig);
  expect(again.stderr).toContain('have a Cluster already');
  expect(again.clusters()).toHaveLength(3);
});

test('Clusters are added beside a berth.yaml that exists, and a missing kubeconfig stops everything', async () => {
  const result = await init({ 'berth.yaml': '# mine' }, '--from-kubeconfig', member.kubeconfig);
  expect([result.status, result.clusters(), result.read('berth.yaml')]).toEqual([0, ['member'], '# mine']);
  await expect(init({ 'a.yaml': config('a') }, '--from-kubeconfig', `${kubeconfig}.gone`)).rejects.toThrow(
    'does not exist',
  );
});
