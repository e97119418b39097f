import { beforeAll, expect, test } from 'vitest';
import { configMap, deployment, errorsOf, problemsOf, read, readChange, useBuildTools } from './support.ts';

beforeAll(useBuildTools);

const SHOP = {
  'kustomization.yaml': 'namespace: shop\nresources: [web.yaml, old]',
  'web.yaml': deployment('web'),
  'old/kustomization.yaml': 'resources: [old.yaml]',
  'old/old.yaml': deployment('old'),
};
const DROPPED = { 'kustomization.yaml': 'namespace: shop\nresources: [web.yaml]' };
const OLD_GONE = { 'old/kustomization.yaml': null, 'old/old.yaml': null };
const OVERLAY = {
  'base/kustomization.yaml': 'resources: [web.yaml]',
  'base/web.yaml': deployment('web'),
  'prod/kustomization.yaml': 'resources: [../base]\nreplicas: [{name: web, count: 9}]',
};
const COMPONENT = 'apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n';
const WITH_COMPONENT = {
  'app/kustomization.yaml': 'namespace: shop\nresources: [web.yaml]\ncomponents: [../extra]',
  'app/web.yaml': deployment('web'),
  'extra/kustomization.yaml': `${COMPONENT}resources: [flags.yaml]`,
  'extra/flags.yaml': configMap('flags'),
};
const NO_COMPONENT = { 'app/kustomization.yaml': 'namespace: shop\nresources: [web.yaml]' };
const CHART = {
  'berth.yaml': 'charts: [{path: chart, namespace: shop}]',
  'chart/Chart.yaml': 'apiVersion: v2\nname: chart\nversion: 1.0.0',
  'chart/templates/a.yaml': configMap('a'),
};

test('a folder that its parent stops listing is an error that says what to do', async () => {
  expect(problemsOf(await readChange(SHOP, DROPPED))).toEqual([
    'old/kustomization.yaml belonged to kustomization.yaml in the commit in force, and would now be built on its own ' +
      'and deploy Deployment default/old. Delete the folder or list it under ignore in berth.yaml. If it is meant to ' +
      'stand alone, add "!old/kustomization.yaml" there instead.',
  ]);
});

test('with no commit in force, it is a warning that can be silenced', async () => {
  const files = { ...SHOP, ...DROPPED };
  expect((await read(files)).problems).toMatchObject([{ severity: 'warning', file: 'old/kustomization.yaml' }]);
  expect((await read({ ...files, 'berth.yaml': 'ignore: ["!old/kustomization.yaml"]' })).problems).toEqual([]);
});

test.each([
  ['a base whose last overlay goes', OVERLAY, { 'prod/kustomization.yaml': null }, /^base\/kus.* change Deployment/],
  [
    'a base whose last overlay is ignored',
    OVERLAY,
    { 'berth.yaml': 'ignore: [prod]' },
    /^base\/kus.* belonged to prod/,
  ],
  [
    'a folder that is moved aside',
    SHOP,
    {
      ...DROPPED,
      ...OLD_GONE,
      'archive/old/kustomization.yaml': SHOP['old/kustomization.yaml'],
      'archive/old/old.yaml': SHOP['old/old.yaml'],
    },
    /^archive\/old\/kustomization.yaml .* deploy Deployment default\/old/,
  ],
  [
    'a file outside the folder of the build that drops it',
    {
      ...WITH_COMPONENT,
      'app/kustomization.yaml': 'namespace: shop\nresources: [../a.yaml]',
      'a.yaml': configMap('a'),
    },
    NO_COMPONENT,
    /^a.yaml belonged to app\/kustomization.yaml .* read on its own and deploy ConfigMap default\/a/,
  ],
  [
    'the files of a deleted kustomization',
    { ...WITH_COMPONENT, ...NO_COMPONENT },
    { 'app/kustomization.yaml': null },
    /^app\/web.yaml belonged to app\/kustomization.yaml/,
  ],
  [
    'a patch of a deleted kustomization',
    {
      ...OVERLAY,
      'prod/kustomization.yaml': 'resources: [../base]\npatches: [{path: patch.yaml}]',
      'prod/patch.yaml': deployment('web', 9),
    },
    {
      'prod/kustomization.yaml': null,
      'base/kustomization.yaml': null,
      'base/web.yaml': null,
      'prod/patch.yaml': deployment('web'),
    },
    /^prod\/patch.yaml belonged to prod\/kustomization.yaml/,
  ],
  [
    'a file that a deleted kustomization never listed',
    { 'a/kustomization.yaml': 'resources: [a.yaml]', 'a/a.yaml': configMap('a'), 'a/draft.yaml': configMap('draft') },
    { 'a/kustomization.yaml': null },
    /^a\/draft.yaml /,
  ],
  [
    'a component that becomes a kustomization',
    WITH_COMPONENT,
    { ...NO_COMPONENT, 'extra/kustomization.yaml': 'resources: [flags.yaml]' },
    /^extra\/kustomization.yaml belonged to app/,
  ],
  [
    'the files of a deleted component',
    WITH_COMPONENT,
    { ...NO_COMPONENT, 'extra/kustomization.yaml': null },
    /^extra\/flags.yaml belonged to extra/,
  ],
  [
    'a build that only an unused component includes',
    OVERLAY,
    { 'extra/kustomization.yaml': `${COMPONENT}resources: [../prod]` },
    /^prod\/kustomization.yaml gave 1 object/,
  ],
  ['a chart dropped from berth.yaml', CHART, { 'berth.yaml': null }, /^chart\/Chart.yaml .* delete the chart/],
  [
    'the templates of a deleted Chart.yaml',
    CHART,
    { 'berth.yaml': null, 'chart/Chart.yaml': null },
    /^chart\/templates\/a.yaml belonged to chart\/Chart.yaml/,
  ],
])('refuses %s', async (_, files, edits, error) => {
  expect(errorsOf(await readChange(files, edits))).toEqual([expect.stringMatching(error)]);
});

test.each([
  ['deleting the folder', SHOP, { ...DROPPED, ...OLD_GONE }],
  ['ignoring it', SHOP, { ...DROPPED, 'berth.yaml': 'ignore: [old/]' }],
  ['taking it back with !', SHOP, { ...DROPPED, 'berth.yaml': 'ignore: ["!old/"]' }],
  [
    'a split that gives the same objects',
    SHOP,
    { ...DROPPED, 'old/kustomization.yaml': 'namespace: shop\nresources: [old.yaml]' },
  ],
  ['an orphan that is in force', { ...SHOP, ...DROPPED }, { 'old/old.yaml': deployment('old', 3) }],
  ['dropping a component, which is never built alone', WITH_COMPONENT, NO_COMPONENT],
  [
    "dropping a file of the kustomization's folder",
    SHOP,
    { 'kustomization.yaml': 'namespace: shop\nresources: [old]' },
  ],
  [
    "an empty kustomization's first object",
    { 'kustomization.yaml': 'resources: []' },
    { 'kustomization.yaml': 'resources: [a.yaml]', 'a.yaml': configMap('a') },
  ],
  ['mending a kustomization', { 'kustomization.yaml': 'resources: [a.yaml]' }, { 'a.yaml': configMap('a') }],
])('accepts %s', async (_, files, edits) => {
  expect(errorsOf(await readChange(files, edits))).toEqual([]);
});

test('a parent that cannot be read is the only error', async () => {
  const errors = errorsOf(await readChange(SHOP, { 'kustomization.yaml': 'resources: [' }));
  expect(errors).toEqual([expect.stringMatching(/^kustomization.yaml:1 This is not valid YAML/)]);
});
