import { expect, test } from 'vitest';
import { withKarmadasHealth } from '../../src/decide/template-health.ts';
import { assess } from '../../src/members/health.ts';

const certificate = (status) => ({
  apiVersion: 'cert-manager.io/v1',
  kind: 'Certificate',
  metadata: { name: 'tls' },
  status,
});
const NOT_READY = { conditions: [{ type: 'Ready', status: 'False' }] };

test.each([
  ['Healthy', undefined, ['Healthy', 'Healthy']],
  ['Progressing', undefined, ['Healthy', 'Unhealthy']],
  ['Progressing', undefined, ['Healthy']],
  ['Progressing', NOT_READY, ['Healthy', 'Healthy']],
])('a template is %s with the status %j, where Karmada says %j of its two copies', (expected, status, said) => {
  const names = ['ash', 'birch'];
  const aggregatedStatus = said.map((health, index) => ({ clusterName: names[index], applied: true, health }));
  const binding = { spec: { clusters: names.map((name) => ({ name })) }, status: { aggregatedStatus } };
  const templates = new Map([['tls', assess(certificate(status), undefined)]]);
  expect(withKarmadasHealth(templates, new Map([['tls', binding]])).get('tls').health).toBe(expected);
});
