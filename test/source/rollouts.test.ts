// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Berth's placeholders
import { expect, test } from 'vitest';
import { errorsOf, objectsOf, problemsOf, read, readFolder, SAVED_AS, useBuildTools } from './support.ts';

/** `spec` starts on line 5. */
const policy = (spec, kind = 'RolloutPolicy', apiVersion = 'berth.dev/v1alpha1') =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {name: careful, namespace: shop}\nspec:\n  ${spec}\n`;
const stage = (field) => `stages:\n    - name: all\n      ${field}`;
const check = (query) => stage(`checks:\n        - name: errors\n          prometheus: ${query}`);
const freeze = (field, value) => {
  const { [field]: _, ...rest } = { schedule: '0 16 * * 5', duration: '64h' };
  return `freezes:\n    - ${field}: ${value}${Object.entries(rest)
    .map(([key, one]) => `\n      ${key}: ${one}`)
    .join('')}`;
};

const WHOLE = policy(`resourceSelectors: []
  stages:
    - name: canary
      clusters: {clusterNames: [ash]}
      soak: 10m
      checks: [{name: errors, prometheus: 'error_ratio{cluster="\${cluster.name}"} < 0.01'}]
    - {name: europe, clusters: {labelSelector: {matchLabels: {geo: eu}}}, maxClusters: 25%}
    - {name: rest, approval: true, maxClusters: 2, soak: 0s}
  timeout: 1h30m
  onFailure: Rollback
  freezes: [{schedule: "0 16 * * 5", duration: 64h, timezone: Europe/Dublin}]`);

test.each(Object.keys(SAVED_AS))('a policy with every field is read, saved with %s', async (how) => {
  const repository = await read({ 'a.yaml': SAVED_AS[how](WHOLE) });
  expect(problemsOf(repository)).toEqual([]);
  expect(objectsOf(repository)[0].spec.stages.map(({ maxClusters }) => maxClusters)).toEqual([undefined, '25%', 2]);
});

test.each([
  freeze('schedule', '"@weekly"'),
  freeze('schedule', '0 0 29 feb *'),
  freeze('schedule', '0  18 * * MON-FRI'),
  freeze('timezone', 'UTC'),
  stage('maxClusters: 100%'),
  stage('soak:'),
  stage('clusters: {}'),
])('%j is fine', async (spec) => {
  expect(problemsOf(await read({ 'a.yaml': policy(spec) }))).toEqual([]);
});

test.each([
  ['stages: []', 5, 'spec.stages needs at least one stage, unless the policy has freezes.'],
  ['', 4, 'spec.stages needs at least one stage'],
  ['stages:\n    - name: Canary 1', 6, 'name cannot be "Canary 1". Use lower-case letters'],
  ['stages:\n    - name: (rest)', 6, 'name cannot be "(rest)"'],
  ['stages:\n    - {name: a, clusters: {exclude: [ash]}}\n    - name: a', 7, 'stages[1].name repeats "a".'],
  ['stages:\n    - name: a\n    - name: b', 6, 'stages[0] has no clusters, so it takes every cluster that is left'],
  [`${stage('clusters: {clusterNames: []}')}\n    - name: b`, 7, 'clusters is empty, so the stage takes every'],
  [stage('clusters: {labelSelector: {matchExpressions: [{key: a, operator: In}]}}'), 7, 'needs at least one value'],
  [`${stage('')}\n  resourceSelectors: [{kind: Deployment}]`, 8, 'resourceSelectors[0].apiVersion is required.'],
  [stage('soak: 600'), 7, 'soak cannot be 600. Write a time of up to a year with its unit'],
  [stage('soak: 10 minutes'), 7, 'soak cannot be "10 minutes". Write a time'],
  [stage('soak: -5m'), 7, 'soak cannot be "-5m". Write a time'],
  [stage('soak: [5m]'), 7, 'soak has to be a single value. Write a time'],
  [stage('saok: 5m'), 7, 'saok is not a field. Did you mean soak?'],
  [`${stage('')}\n  timeout: 0s`, 8, 'timeout is zero, so no cluster could turn healthy in time.'],
  [`${stage('')}\n  timeout: 0`, 8, 'timeout cannot be 0. Write a time'],
  [`${stage('')}\n  onFailure: rollback`, 8, 'Did you mean Rollback?'],
  ...['0', '-1', '0.25', '0%', '101%', '2.5%', '25 %', '"3"', 'all', 'true'].map((value) => [
    stage(`maxClusters: ${value}`),
    7,
    'Write a count from 1, without quotes, or a whole percentage from 1% to 100%.',
  ]),
  [stage('checks: [{name: a, prometheus: up}, {name: a, prometheus: up}]'), 7, 'checks[1].name repeats "a".'],
  [stage('checks: [{name: "", prometheus: up}]'), 7, 'name has to have from 1 to 63 characters.'],
  [check('" "'), 9, 'prometheus is empty.'],
  [check('"# to do"'), 9, 'prometheus is empty.'],
  [check('up > ${cluster.labels.least}'), 9, 'Put it inside double quotes'],
  [check('up{c="${cluster.nmae}"}'), 9, 'has "${cluster.nmae}", which is no placeholder. Write ${cluster.name}'],
  [check('u'.repeat(4097)), 9, 'is longer than 4096 characters.'],
  [`stages: [${Array(101).fill('{name: a}')}]`, 5, 'spec.stages has 101 items, past the limit of 100.'],
  [freeze('schedule', '"2030-12-24T00:00:00"'), 6, 'It is a date or a time, and not a cron expression.'],
  [freeze('schedule', '"2030-12-24"'), 6, 'It is a date or a time'],
  [freeze('schedule', '0 0 16 * * 5'), 6, 'It has 6 fields, but a freeze takes no seconds or year.'],
  [freeze('schedule', '0 0 16 * * 5 2030'), 6, 'It has 7 fields'],
  [freeze('schedule', 'CRON_TZ=UTC 0 16 * * 5'), 6, 'Put the time zone in timezone.'],
  [freeze('schedule', '0 0 30 2 *'), 6, 'No date matches it, so it would never begin.'],
  [freeze('schedule', '0 24 * * 5'), 6, 'Invalid value for hour: 24.'],
  [freeze('schedule', 'fridays'), 6, 'Write minute, hour, day, month and weekday'],
  [freeze('schedule', '"@reboot"'), 6, 'Write minute, hour, day, month and weekday'],
  [freeze('schedule', '""'), 6, 'Write minute, hour, day, month and weekday'],
  [freeze('timezone', 'Europe/Dubiln'), 6, 'timezone cannot be "Europe/Dubiln". Did you mean Europe/Dublin?'],
  [freeze('timezone', 'BST'), 6, 'An abbreviation or an offset does not say when the clocks change.'],
  [freeze('timezone', '"+01:00"'), 6, 'An abbreviation or an offset'],
  [freeze('timezone', '""'), 6, 'Write an IANA time zone'],
  [freeze('duration', '64'), 6, 'duration cannot be 64. Write a time'],
  [freeze('duration', '0h'), 6, 'duration is zero, so nothing would ever be frozen.'],
  ['freezes: [{schedule: 0 16 * * 5}]', 5, 'duration is required.'],
])('mistake %# is one error, on its line', async (spec, line, advice) => {
  for (const kind of ['RolloutPolicy', 'ClusterRolloutPolicy']) {
    const { problems } = await read({ 'a.yaml': policy(spec, kind) });
    expect(problems).toMatchObject([
      { severity: 'error', file: 'a.yaml', line, message: expect.stringContaining(advice) },
    ]);
  }
});

test.each([
  ['berth.dev/v1alpha1', 'RolloutPolcy', 'RolloutPolicy'],
  ['berth.dev/v1alpha1', 'clusterrolloutpolicy', 'ClusterRolloutPolicy'],
  ...['berth.dev/v1', 'berth.dev', 'breth.dev/v1alpha1', 'berth.io/v1alpha1', 'policy.karmada.io/v1alpha1', 'v1'].map(
    (apiVersion) => [apiVersion, 'RolloutPolicy', 'berth.dev/v1alpha1'],
  ),
])('%s %s is a slip for %s', async (apiVersion, kind, meant) => {
  const errors = errorsOf(await read({ 'a.yaml': policy(stage(''), kind, apiVersion) }));
  expect(errors).toEqual([expect.stringContaining(`Did you mean ${meant}?`)]);
});

test.each([
  ['earth.dev/v1', 'Cluster'],
  ['earth.dev/v1', 'Service'],
  ['perth.dev/v1', 'OverridePolicies'],
  ['berth.dev/v1alpha1', 'PlacementDecision'],
  ['example.com/v1', 'RolloutPolicy'],
])('%s %s is delivered like any custom kind', async (apiVersion, kind) => {
  const repository = await read({ 'a.yaml': policy('any: thing', kind, apiVersion) });
  expect([errorsOf(repository), objectsOf(repository).length]).toEqual([[], 1]);
});

test("a kustomization's namespace does not narrow a ClusterRolloutPolicy", async () => {
  await useBuildTools();
  const repository = await readFolder({
    'kustomization.yaml': 'namespace: prod\nresources: [a.yaml, b.yaml]\n',
    'a.yaml': policy(stage(''), 'ClusterRolloutPolicy'),
    'b.yaml': policy(stage('')),
  });
  const namespaces = Object.fromEntries(objectsOf(repository).map(({ kind, metadata }) => [kind, metadata.namespace]));
  expect(namespaces).toStrictEqual({ ClusterRolloutPolicy: undefined, RolloutPolicy: 'prod' });
});
