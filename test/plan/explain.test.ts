import { expect, test } from 'vitest';
import { run, runJson } from '../cli/run.ts';
import { scratchFolder } from '../support/files.ts';
import { CONTAINER, cluster, configMap, DYNAMIC, deployment, karmada, object, policy, policyFor } from './support.ts';

const pod = { containers: [CONTAINER], volumes: [{ name: 'v', configMap: { name: 'settings' } }] };
const huge = deployment('huge', 99);
const files = {
  'clusters.yaml': [
    cluster('ash', { cpu: 20 }),
    cluster('birch', { cpu: 10 }),
    cluster('cedar', { taints: [{ key: 'full', effect: 'NoSchedule' }] }),
    cluster('elm'),
  ],
  'apps.yaml': [deployment('web', 3, { pod }), huge, configMap('settings'), configMap('stray')],
  'other.yaml': deployment('web', 1, { namespace: 'lab' }),
  'policies.yaml': [
    policy({ ...DYNAMIC, clusterAffinity: { exclude: ['elm'] } }, { name: 'high', priority: 2, propagateDeps: true }),
    policy({}, { name: 'low' }),
    karmada('OverridePolicy', 'arm', {
      targetCluster: { clusterNames: ['birch'] },
      overriders: { imageOverrider: [{ component: 'Tag', operator: 'add', value: '-arm' }] },
    }),
  ],
};
const folder = scratchFolder(files);

test('the text gives the policies, each cluster and the overrides', async () => {
  const { stdout, status } = await run('explain', 'deploy/web', folder, '-n', 'shop');
  expect(status).toBe(0);
  const lines = stdout.split('\n').map((line) => line.replace(/ +/g, ' ').replace(/:\d+\b(?!\.)/, ''));
  expect(lines).toEqual(
    expect.arrayContaining([
      '- Selected by PropagationPolicy shop/high in policies.yaml',
      '- 3 replicas, by the strategy dynamic-weight',
      'ash placed 20 20 2',
      'birch placed 10 10 1',
      'cedar rejected taint has the taint full:NoSchedule',
      'elm rejected exclude is excluded',
      'PropagationPolicy shop/low policies.yaml its priority is lower',
      'arm /spec/template/spec/containers/0/image to registry.example/shop/app:1.0-arm birch',
    ]),
  );
});

test('the JSON agrees with the plan', async () => {
  const { bindings } = await runJson('plan', folder);
  expect(bindings).toHaveLength(3);
  for (const { resource, clusters, policy, scheduled, reason, message } of bindings) {
    const why = await runJson('explain', `${resource.kind}/${resource.name}`, folder, '-n', 'shop');
    expect(why).toMatchObject({ resource, policy, scheduled, reason, message });
    expect(why.clusters.filter(({ placed }) => placed)).toMatchObject(clusters);
  }
});

test.each([
  ['cm/settings', 0, 'Goes along with Deployment shop/web'],
  ['configmaps/stray', 0, 'No policy selects it'],
  ['deployments.apps/huge', 1, 'Too little room: it needs 99 replicas, and its clusters can hold 30.'],
])('%s needs no namespace, and exits with %i', async (name, status, text) => {
  expect(await run('explain', name, folder)).toMatchObject({ status, stdout: expect.stringContaining(text) });
});

test.each([
  [['web'], 'Name the object as KIND/NAME'],
  [['deployment/web'], 'could be any of: Deployment.apps/web -n lab, Deployment.apps/web -n shop.'],
  [['deployment/wbe', '-n', 'shop'], 'no Deployment shop/wbe. Did you mean web?'],
  [['deployment/huge', '-n', 'lab'], 'There is Deployment.apps/huge -n shop.'],
  [['deploymnet/web'], 'Did you mean Deployment?'],
])('%j is a wrong call', async ([name, ...flags], message) => {
  await expect(run('explain', name, folder, ...flags)).rejects.toThrow(message);
});

test("a plugin's words are cleared of Secret values", async () => {
  const secret = object('v1', 'Secret', 'keys', { stringData: { password: 'hunter2-hunter2' } });
  const leaky = scratchFolder({
    'all.yaml': [cluster('ash'), secret, policyFor(secret)],
    'leak.mjs': "export default { name: 'leak', filter: ({ object }) => object.stringData.password };",
  });
  for (const format of ['text', 'json']) {
    const { stdout } = await run('explain', 'secret/keys', leaky, '--plugin', `${leaky}/leak.mjs`, '-o', format);
    expect(stdout).toContain('is rejected by leak: [redacted]');
    expect(stdout).not.toContain('hunter2');
  }
});
