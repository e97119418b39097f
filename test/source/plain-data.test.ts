import { expect, test } from 'vitest';
import { NO_LIVE_STATE, plan } from '../../src/index.ts';
import { deployment, policy, read } from './support.ts';

const CLUSTER = 'apiVersion: cluster.karmada.io/v1alpha1\nkind: Cluster\nmetadata: {name: ash}\nspec: {}\n';
const POLICY = policy('clusterAffinity:\n      clusterNames:\n        - ash\n        - brich');
const FILES = {
  'fleet.yaml': CLUSTER,
  'web.yaml': deployment('web\n  namespace: shop'),
  'list.yaml': `apiVersion: v1\nkind: List\nitems:\n  - ${POLICY.replace('web', 'listed').replaceAll('\n', '\n    ')}`,
  'policy.yaml': `# Two lines\n---\n${POLICY}`,
};

const planOf = (repository) => {
  const { render: _, trace: __, ...data } = plan({ repository, live: NO_LIVE_STATE, now: 0 });
  return data;
};
const linesOf = ({ problems }) => problems.map(({ file, line }) => `${file}:${line}`);

test('a clone of a repository gives the same plan, with warnings on the same lines, and the plan clones too', async () => {
  const repository = await read(FILES);
  const planned = planOf(structuredClone(repository));
  expect(planned.bindings).toHaveLength(1);
  expect(linesOf(planned)).toEqual(['list.yaml:16', 'policy.yaml:15']);
  expect(structuredClone(planned)).toEqual(planOf(repository));
});

test("a library user's own lineOf finds the line of a field", async () => {
  const { config, objects } = await read(FILES);
  const lineOf = (path) => (path.join('.') === 'spec.placement.clusterAffinity.clusterNames.1' ? 77 : undefined);
  const own = objects.map(({ object, file }) => ({ object, file, line: 1, lineOf }));
  expect(linesOf(planOf({ config, objects: own }))).toEqual(['list.yaml:77', 'policy.yaml:77']);
});
