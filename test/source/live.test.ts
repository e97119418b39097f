import { expect, test } from 'vitest';
import { readLive, readLivePath } from '../../src/source/live.ts';
import { scratchFolder } from '../support/files.ts';
import { configMap, treeOf, utf16 } from './support.ts';

const cluster = (rest = '') =>
  `apiVersion: cluster.karmada.io/v1alpha1\nkind: Cluster\nmetadata: {name: ash, generation: 3}\n${rest}`;
const binding = (replicas) => `apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {name: web-deployment, namespace: shop}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
  clusters: [{name: ash, replicas: ${replicas}}]
`;
const fromFile = (content) => readLivePath(`${scratchFolder({ live: content })}/live`);

test('keeps what the server set, and lets by fields and kinds that it does not know', async () => {
  const { clusters, bindings } = await fromFile(
    utf16([cluster('status: {newer: 1}\n'), binding(2), configMap('a')].join('---\n')),
  );
  expect(clusters).toMatchObject([{ metadata: { name: 'ash', generation: 3 } }]);
  expect(bindings).toMatchObject([{ spec: { clusters: [{ name: 'ash', replicas: 2 }] } }]);
});

test("a folder is read whole, and a status branch only for Berth's own files", async () => {
  const files = { 'clusters.yaml': cluster(), 'bindings/shop.yaml': binding(2), 'status.json': '{}', 'README.md': '{' };
  const live = await readLivePath(scratchFolder(files));
  expect([live.clusters.length, live.bindings.length]).toEqual([1, 1]);
  expect(await readLive(treeOf({ ...files, 'notes.yaml': binding(9) }))).toEqual(live);
});

test('an empty List is an empty fleet', async () => {
  expect(await fromFile('apiVersion: v1\nitems: []\nkind: List\n')).toEqual({ clusters: [], bindings: [] });
});

test.each([
  ['', 'holds no Clusters or bindings'],
  ['NAME  READY\nash   True\n', 'holds no Clusters or bindings'],
  [binding('two'), 'live:6 ResourceBinding shop/web-deployment: spec.clusters[0].replicas has to be a number'],
  [binding(2).slice(0, -5), 'live:6 This is not valid YAML'],
  [binding(2).replace('v1alpha2', 'v1alpha1'), 'apiVersion'],
  [`${binding(2)}---\n${binding(3)}`, 'differs from its other copy'],
  [cluster('status: {resourceSummary: {allocatable: {cpu: lots}}}'), 'Write a quantity'],
])('refuses bad state %#', async (text, message) => {
  await expect(fromFile(text)).rejects.toThrow(message);
});
