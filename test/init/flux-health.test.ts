import { expect, test } from 'vitest';
import { parseYaml } from '../../src/api/yaml.ts';
import { config, init } from './support.ts';

const kustomization = (name, ...healthCheckExprs) => ({
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
  kind: 'Kustomization',
  metadata: { name, namespace: 'flux-system' },
  spec: { path: `./${name}`, wait: true, sourceRef: { kind: 'GitRepository', name: 'flux-system' }, healthCheckExprs },
});
const type = (kind) => ({ apiVersion: 'example.com/v1', kind });
const health = { current: "status.phase == 'Up' &&\n  status.ready > 0\n", failed: "status.phase == 'Down'" };

test('carries over healthCheckExprs, and names those that it cannot', async () => {
  const { read, plan } = await init({
    'clusters/prod/all.yaml': [
      kustomization('apps', { ...type('Gadget'), ...health }, { ...type('Widget'), current: 'status.isUp()' }),
      kustomization('infra', { ...type('Gadget'), ...health }, { apiVersion: 'example.com/v1', current: 'true' }),
      kustomization('tools', { ...type('Gadget'), current: 'true' }),
    ],
    ...Object.fromEntries(['apps', 'infra', 'tools'].map((name) => [`${name}/config.yaml`, config(name)])),
  });
  const text = read('berth.yaml');
  expect(parseYaml(text).kinds).toEqual([{ ...type('Gadget'), health }]);
  expect(text).toMatch(/current cannot be evaluated: .*isUp.*\n.*flux-system\/apps \(Widget\)/);
  expect(text).toMatch(/needs one kind.*\n.*flux-system\/infra \(example.com\/v1\)/);
  expect(text).toMatch(/other expressions for this kind.\n.*flux-system\/tools \(Gadget\)/);
  expect(text).not.toContain('infra (Gadget)');
  expect((await plan()).status).toBe(0);
});
