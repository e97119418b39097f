import { expect, test } from 'vitest';
import { isPulled } from '../../src/members/pulled.ts';
import { objectsIn } from '../e2e/objects.ts';

const { deployment } = objectsIn('shop');
const REPLICAS = ['spec', 'replicas'];
const web = (container, replicas = 2) => deployment('web', replicas, { image: 'acme/web:2', container });
const ENV = { env: [{ name: 'MODE', value: 'fast' }] };

test.each([
  ['another count', web({}, 9), web({})],
  ['defaults', web({ imagePullPolicy: 'IfNotPresent' }), web({})],
  ['a mirrored and pinned image', web({ image: 'mirror.example.com/acme/web:2@sha256:00' }), web({})],
  [
    'a respelled quantity',
    web({ resources: { limits: { cpu: '500m' } } }),
    web({ resources: { limits: { cpu: 0.5 } } }),
  ],
  ['a variable that a webhook added', web(ENV), web({})],
])('%s is still this version', (_, live, manifest) => expect(isPulled(live, manifest, REPLICAS)).toBe(true));

const lastApplied = (object) => ({
  ...object,
  metadata: { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(object) } },
});
const container = { 'k:{"name":"main"}': { '.': {}, 'f:env': { 'k:{"name":"MODE"}': {} } } };
const fieldsV1 = { 'f:spec': { 'f:template': { 'f:spec': { 'f:containers': container } } } };
const byFlux = (object) => ({
  ...object,
  metadata: { managedFields: [{ manager: 'kustomize-controller', operation: 'Apply', fieldsV1 }] },
});

test.each([
  ['an older image', web({ image: 'acme/web:1' }), web({})],
  ['a longer tag', web({ image: 'acme/web:20' }), web({})],
  ['a missing variable', web({}), web(ENV)],
  ['other arguments', web({ args: ['a', 'b'] }), web({ args: ['b', 'a'] })],
  ['a dropped variable that Argo CD applied', lastApplied(web(ENV)), web({})],
  ['a dropped variable that Flux applied', byFlux(web(ENV)), web({})],
])('%s is another version', (_, live, manifest) => expect(isPulled(live, manifest, REPLICAS)).toBe(false));

test('what either tool applied last is this version', () => {
  expect([lastApplied, byFlux].map((applied) => isPulled(applied(web(ENV)), web(ENV), REPLICAS))).toEqual([true, true]);
});
