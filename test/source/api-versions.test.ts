import { expect, test } from 'vitest';
import { deployment, errorsOf, problemsOf, read, readChange } from './support.ts';

const [OLD, NEW, MOVED] = ['example.com/v1beta1', 'example.com/v1', 'example.io/v1'];
const widget = (apiVersion, name = 'web', kind = 'Widget') =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {name: ${name}}\n`;
const selector = (apiVersion, rest = 'kind: Widget') => `    - {apiVersion: ${apiVersion}, ${rest}}\n`;
/** The first selector is on line 6. */
const policyOf = (kind, name, selectors, rest) =>
  `apiVersion: policy.karmada.io/v1alpha1\nkind: ${kind}\nmetadata: {name: ${name}}\nspec:\n` +
  `  resourceSelectors:\n${selectors}  ${rest}\n`;
const placing = (selectors, name = 'web', cluster = 'ash', kind = 'PropagationPolicy') =>
  policyOf(kind, name, selectors, `placement: {clusterAffinity: {clusterNames: [${cluster}]}}`);
const overriding = (selectors, name = 'tier') =>
  policyOf('OverridePolicy', name, selectors, 'overriders: {labelsOverrider: [{operator: add, value: {a: b}}]}');
const fallback = (cluster) => placing(selector(NEW), 'rest', cluster, 'ClusterPropagationPolicy');
const kinds = (...versions) =>
  `kinds:\n${versions.map((version) => `  - {apiVersion: ${version}, kind: Widget, replicasPath: /spec/size}\n`).join('')}`;

const FILES = { 'web.yaml': widget(OLD), 'policy.yaml': placing(selector(OLD)) };
const RAISED = { 'web.yaml': widget(NEW) };
const BOTH = { ...RAISED, 'policy.yaml': placing(selector(NEW)) };
const OVERRIDE = { 'override.yaml': overriding(selector(OLD)) };
const WEB = 'kind: Widget, name: web';

test('an object that is raised without its selector is an error that names the selector', async () => {
  expect(problemsOf(await readChange(FILES, RAISED))).toEqual([
    `policy.yaml:6 PropagationPolicy default/web: spec.resourceSelectors[0].apiVersion is ${OLD}, but that of Widget ` +
      `default/web is ${NEW}. No policy would select it, and what runs would be removed. Change both in one commit, ` +
      'or add a second selector. If that is meant, remove this selector or narrow it.',
  ]);
  expect(errorsOf(await read({ ...FILES, ...RAISED }))).toEqual([]);
});

test.each([
  ['the selector raised first', {}, { 'policy.yaml': placing(selector(NEW)) }, /^policy.yaml:6 .*would be removed/],
  ['one of two objects raised', { 'api.yaml': widget(OLD, 'api') }, RAISED, /^policy.yaml:6 .*default\/web is/],
  [
    'many objects raised',
    { 'api.yaml': widget(OLD, 'api') },
    { ...RAISED, 'api.yaml': widget(NEW, 'api') },
    /The same goes for 1 more/,
  ],
  ['a policy renamed too', {}, { ...RAISED, 'policy.yaml': placing(selector(OLD), 'new') }, /Policy default\/new:/],
  ['a change of group', {}, { 'web.yaml': widget(MOVED) }, /^policy.yaml:6 .* is example.io\/v1\./],
  ["a change of the selector's group", {}, { 'policy.yaml': placing(selector(MOVED)) }, /^policy.yaml:6 /],
  ['a fall to another policy', { 'rest.yaml': fallback('birch') }, RAISED, /fall to ClusterPropagationPolicy rest/],
  [
    'a fall that a less exact selector does not stop',
    {
      'policy.yaml': placing(selector(NEW) + selector(OLD, WEB)),
      'rest.yaml': placing(selector(NEW), 'all', 'birch'),
    },
    RAISED,
    /^policy.yaml:7 .*fall to PropagationPolicy default\/all/,
  ],
  ["an override's selector left behind", OVERRIDE, BOTH, /^override.yaml:6 .*would stop applying/],
  ["an override's selector raised first", OVERRIDE, { 'override.yaml': overriding(selector(NEW)) }, /^override.yaml:6/],
  [
    'a workload that becomes another kind',
    { 'web.yaml': deployment('web'), 'policy.yaml': placing(selector('apps/v1', 'kind: Deployment')) },
    { 'web.yaml': deployment('web').replace('Deployment', 'StatefulSet') },
    /^policy.yaml:6 .*\[0\].kind is Deployment, but that of StatefulSet default\/web is StatefulSet/,
  ],
  ['a kinds entry left behind', { 'berth.yaml': kinds(OLD) }, BOTH, /^berth.yaml:2 kinds\[0\].apiVersion is/],
  ['a kinds entry raised first', { 'berth.yaml': kinds(OLD) }, { 'berth.yaml': kinds(NEW) }, /^berth.yaml:2 /],
  [
    'a kinds entry left in the old group',
    { 'berth.yaml': kinds(OLD) },
    { 'web.yaml': widget(MOVED), 'policy.yaml': placing(selector(MOVED)) },
    /^berth.yaml:2 /,
  ],
])('refuses %s', async (_, files, edits, error) => {
  expect(errorsOf(await readChange({ ...FILES, ...files }, edits))).toEqual([expect.stringMatching(error)]);
});

test.each([
  ['both raised', {}, BOTH],
  ['a selector for each version', {}, { ...RAISED, 'policy.yaml': placing(selector(OLD) + selector(NEW)) }],
  ['the policy deleted', {}, { ...RAISED, 'policy.yaml': null }],
  ['the selector narrowed', {}, { ...RAISED, 'policy.yaml': placing(selector(OLD, 'kind: Widget, name: api')) }],
  ['a policy written for the new version', {}, { ...RAISED, 'rest.yaml': fallback('birch') }],
  ['a fall to a policy that places alike', { 'rest.yaml': fallback('ash') }, RAISED],
  ['a policy that had lost anyway', { 'rest.yaml': placing(selector(OLD), 'z', 'birch') }, BOTH],
  ['a twin of the override', OVERRIDE, { ...BOTH, 'twin.yaml': overriding(selector(NEW), 'twin') }],
  ['a mismatch that is in force', RAISED, { 'policy.yaml': placing(selector(OLD), 'web', 'birch') }],
  [
    'a new object that nothing selects',
    {},
    { 'api.yaml': widget(NEW, 'api'), 'policy.yaml': `${FILES['policy.yaml']}#` },
  ],
  [
    "dropping a selector beside one for another project's kind",
    { 'policy.yaml': placing(selector(OLD) + selector(MOVED)) },
    { 'policy.yaml': placing(selector(MOVED)) },
  ],
  ['a kinds entry for each version', { 'berth.yaml': kinds(OLD) }, { ...BOTH, 'berth.yaml': kinds(OLD, NEW) }],
  ['a kinds entry removed', { 'berth.yaml': kinds(OLD) }, { ...BOTH, 'berth.yaml': null }],
])('accepts %s', async (_, files, edits) => {
  expect(problemsOf(await readChange({ ...FILES, ...files }, edits))).toEqual([]);
});

test('a kinds entry that misses in the commit in force is a warning', async () => {
  const { problems } = await readChange({ ...BOTH, 'berth.yaml': kinds(OLD) }, { 'api.yaml': widget(NEW, 'api') });
  expect(problems).toMatchObject([{ severity: 'warning', file: 'berth.yaml', line: 2 }]);
});

const staging = (selectors, name = 'careful', rest = 'stages: [{name: a, soak: 5m}]') =>
  policyOf('RolloutPolicy', name, selectors, rest).replace('policy.karmada.io', 'berth.dev');
const STAGED = { ...FILES, 'rollout.yaml': staging(selector(OLD)) };

test.each([
  ['the object raised first', {}, BOTH, /^rollout.yaml:6 RolloutPolicy default\/careful: .*every cluster at once/],
  ['the selector raised first', {}, { 'rollout.yaml': staging(selector(NEW)) }, /^rollout.yaml:6 .*at once/],
  [
    'a fall to a hastier one',
    { 'b.yaml': staging(selector(NEW), 'hasty', 'stages: [{name: a}]') },
    BOTH,
    /to RolloutPolicy/,
  ],
])("a rollout policy's selector that loses its object is an error: %s", async (_, more, change, error) => {
  expect(errorsOf(await readChange({ ...STAGED, ...more }, change))).toEqual([expect.stringMatching(error)]);
});

test.each([
  ['is raised with it', { 'rollout.yaml': staging(selector(NEW)) }],
  ['has both versions', { 'rollout.yaml': staging(selector(OLD) + selector(NEW)) }],
  ['goes', { 'rollout.yaml': null }],
])('a rollout policy that %s is no error', async (_, change) => {
  expect(errorsOf(await readChange(STAGED, { ...BOTH, ...change }))).toEqual([]);
});
