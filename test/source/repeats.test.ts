import { expect, test } from 'vitest';
import { deployment, errorsOf, problemsOf, read, readChange, useBuildTools } from './support.ts';

/** The first variable is on line 15. */
const withEnv = (...names) =>
  `${deployment('web')}          env:\n${names.map((name) => `            - {name: ${name}, value: hunter2}\n`).join('')}`;
const severities = ({ problems }) => problems.map(({ severity }) => severity);

test('a name given twice in env is named by file and line: an error when it is new, and otherwise a warning', async () => {
  const twice = { 'web.yaml': withEnv('A', 'B', 'A') };
  const problem = {
    file: 'web.yaml',
    line: 17,
    message:
      'Deployment default/web: spec.template.spec.containers[0].env[2] repeats the name "A" of env[0], which ' +
      'server-side apply refuses. Remove or change one of the two.',
  };
  expect((await read(twice)).problems).toEqual([{ ...problem, severity: 'warning' }]);
  expect((await readChange({ 'web.yaml': withEnv('A') }, twice)).problems).toEqual([{ ...problem, severity: 'error' }]);
  expect(severities(await readChange({}, twice))).toEqual(['error']);
});

test('a repeat in force stays a warning when it moves, and does not excuse another', async () => {
  const inForce = { 'web.yaml': withEnv('A', 'A') };
  const moved = withEnv('B', 'A', 'A').replace('containers:\n', 'containers:\n        - {name: first, image: a}\n');
  expect(severities(await readChange(inForce, { 'web.yaml': null, 'app/web.yaml': moved }))).toEqual(['warning']);
  expect(errorsOf(await readChange(inForce, { 'web.yaml': withEnv('A', 'A', 'B', 'B') }))).toEqual([
    expect.stringContaining('the name "B"'),
  ]);
});

test('mending an object that a base could not read does not make its repeat new', async () => {
  const broken = { 'web.yaml': withEnv('A', 'A').replace('replicas: 2', 'replicas: two') };
  expect(severities(await readChange(broken, { 'web.yaml': withEnv('A', 'A') }))).toEqual(['warning']);
});

test("a custom kind's pod template is checked, unless its CRD is there to decide", async () => {
  const files = {
    'berth.yaml': 'kinds: [{apiVersion: example.com/v1, kind: App, podTemplatePath: /spec/template}]',
    'web.yaml': withEnv('A', 'A').replace('apps/v1', 'example.com/v1').replace('Deployment', 'App'),
  };
  expect(errorsOf(await readChange({}, files))).toEqual([expect.stringMatching(/^web.yaml:16 App default\/web/)]);
  const crd = `apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: apps.example.com}
spec: {group: example.com, names: {kind: App}, versions: [{name: v1, schema: {openAPIV3Schema: {type: object}}}]}`;
  expect(problemsOf(await readChange({}, { ...files, 'crd.yaml': crd }))).toEqual([]);
});

test('a repeat that a patch makes is found in what is built', async () => {
  await useBuildTools();
  const patch = JSON.stringify([{ op: 'add', path: '/spec/template/spec/containers/0/env/-', value: { name: 'A' } }]);
  const files = { 'web.yaml': withEnv('A'), 'kustomization.yaml': 'resources: [web.yaml]' };
  const patched = `resources: [web.yaml]\npatches: [{target: {kind: Deployment}, patch: '${patch}'}]`;
  expect(errorsOf(await readChange(files, { 'kustomization.yaml': patched }))).toEqual([
    expect.stringMatching(/^web.yaml:14 .*env\[1\] repeats the name "A"/),
  ]);
});
