import { expect, test } from 'vitest';
import { objectsOf, problemsOf, read, SAVED_AS } from './support.ts';

/** `spec` starts on line 5. */
const quota = (spec) =>
  `apiVersion: policy.karmada.io/v1alpha1\nkind: FederatedResourceQuota\nmetadata: {name: team, namespace: shop}\nspec:\n  ${spec}\n`;
const assigning = (overall, ...entries) =>
  `overall: ${overall}\n  staticAssignments:${entries.map(([name, hard]) => `\n    - {clusterName: ${name}, hard: ${hard}}`).join('')}`;

test.each(Object.keys(SAVED_AS))('a quota is read, saved with %s', async (how) => {
  const overall =
    '{cpu: 0.3, limits.memory: 1Gi, requests.nvidia.com/gpu: "2", hugepages-2Mi: 1Gi, count/jobs.batch: 1k}';
  const text = quota(assigning(overall, ['ash', '{cpu: 0.1}'], ['birch', '{cpu: 200m}']));
  const repository = await read({ 'a.yaml': SAVED_AS[how](`${text}status: {overallUsed: {cpu: 1}}\n`) });
  expect(problemsOf(repository)).toEqual([]);
  expect(objectsOf(repository)[0].spec.overall).toMatchObject({ cpu: 0.3, 'limits.memory': '1Gi' });
});

test.each([
  ['overall: {cpus: 4}', 5, 'is not a resource that a quota can limit. Did you mean cpu?'],
  ['overall: {gpu: 4}', 5, 'is not a resource that a quota can limit'],
  ['overall: {memory: 4GB}', 5, 'Write a quantity'],
  ['overall: {cpu: -1}', 5, 'Write a quantity'],
  ['overall: {pods: 1.5}', 5, 'Write a whole number'],
  ['overall: {requests.nvidia.com/gpu: 500m}', 5, 'Write a whole number'],
  ['overall:\n    cpu:\n    pods: 3', 6, 'cpu'],
  ['staticAssignments: []', 4, 'spec.overall is required'],
  [assigning('{memory: 1Gi}', ['ash', '{memory: 1Gi}'], ['birch', '{memory: 512Mi}']), 5, 'add up to 1536Mi'],
  [assigning('{cpu: 4}', ['ash', '{requests.cpu: 1}']), 7, 'is not in spec.overall'],
  [assigning('{cpu: 4}', ['ash', '{cpu: 1}'], ['ash', '{cpu: 1}']), 8, 'repeats "ash"'],
])('%s is refused', async (spec, line, text) => {
  const { problems } = await read({ 'a.yaml': quota(spec) });
  expect(problems).toMatchObject([{ severity: 'error', line, message: expect.stringContaining(text) }]);
});
