import { once } from 'node:events';
import http from 'node:http';
import fc from 'fast-check';
import { afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { capabilitiesOf } from '../../src/api/capabilities.ts';
import { redactorFor } from '../../src/report/outcome.ts';
import { satisfies } from '../../src/source/charts/versions.ts';
import { Reader } from '../../src/source/reader.ts';
import { cluster } from '../preview/support.ts';
import {
  configMap,
  errorsOf,
  namesOf,
  objectsOf,
  problemsOf,
  read,
  runs,
  treeOf,
  useBuildTools,
} from '../source/support.ts';
import { berth } from '../support/cli.ts';
import { scratchFolder } from '../support/files.ts';
import { chartFile, chartFiles, packaged, under } from './support.ts';

beforeAll(useBuildTools);
afterEach(() => vi.unstubAllEnvs());

const local = (template, { listed = {}, files = {} } = {}) => ({
  'berth.yaml': JSON.stringify({ charts: [{ path: 'web', namespace: 'shop', ...listed }] }),
  ...under('web', chartFiles('web', '1.0.0', { 'templates/main.yaml': template, ...files })),
});

test('a range means to Berth what it means to Helm', async () => {
  const digit = fc.constantFrom(0, 1, 2);
  const core = fc.tuple(digit, digit, digit).map((numbers) => numbers.join('.'));
  const version = fc
    .tuple(core, fc.constantFrom('', '', '', '-rc.1', '-rc.10', '-0', '+b'))
    .map((parts) => parts.join(''));
  const short = fc.tuple(fc.array(digit, { minLength: 1, maxLength: 2 }), fc.constantFrom('', '.x', '.*'));
  const bound = fc.oneof(
    core,
    short.map(([numbers, tail]) => numbers.join('.') + tail),
  );
  const term = fc
    .tuple(fc.constantFrom('', '=', '>', '<', '>= ', '<=', '~', '^', '~>', '!='), bound)
    .map((parts) => parts.join(''));
  const joined = (part, ...words) => fc.tuple(part, fc.constantFrom(...words), part).map((parts) => parts.join(''));
  const early = fc
    .tuple(fc.constantFrom('>=', '<', '^', '~', ''), core, fc.constantFrom('-0', '-rc.2'))
    .map((parts) => parts.join(''));
  const range = fc.oneof(term, early, fc.constant('*'), joined(term, ' ', ', ', ' || '), joined(bound, ' - '));
  // Helm's releases disagree on whether a prerelease passes !=.
  const cases = fc
    .sample(fc.tuple(version, range), runs(1500))
    .filter(([one, other]) => !(one.includes('-') && other.includes('!=')));
  const template = configMap(
    'a',
    'data: {said: "{{ range .Values.cases }}{{ semverCompare (index . 1) (index . 0) }} {{ end }}"}',
  );
  const [{ data }] = objectsOf(await read(local(template, { listed: { values: { cases } } })));
  const said = data.said.trim().split(' ');
  expect(cases.filter(([one, other], index) => String(satisfies(one, other)) !== said[index])).toEqual([]);
});

test('helmCharts finds a chart in chartHome, passes no name on to Helm, and leaves out uninstall hooks', async () => {
  const hook = (name, when) => configMap(name, `  annotations: {helm.sh/hook: ${when}}\n`);
  const hooks = { 'templates/hooks.yaml': `${hook('migrate', 'pre-upgrade')}---\n${hook('wipe', 'pre-delete')}` };
  const entry = { name: 'web', releaseName: 'one', additionalValuesFiles: ['a,b.yaml'], valuesInline: { b: 'inline' } };
  const repository = await read({
    'app/kustomization.yaml': JSON.stringify({
      helmGlobals: { chartHome: '../vendor', configHome: '.' },
      helmCharts: [entry],
    }),
    'app/a,b.yaml': 'a: file',
    ...under('vendor/web', chartFiles('web', '1.0.0', hooks)),
  });
  expect([problemsOf(repository), namesOf(repository)]).toEqual([[], ['migrate', 'one-web']]);
  expect(objectsOf(repository).find(({ data }) => data).data).toEqual({ version: '1.0.0', a: 'file', b: 'inline' });
  expect(repository.skipped).toEqual([{ file: 'app/kustomization.yaml', reason: 'a Helm hook' }]);
});

test("under kustomize, a chart's schema reaches no server, and its failure shows no value", async () => {
  let requests = 0;
  const server = http.createServer((_, response) => response.end(`{"title": "${++requests}"}`)).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const files = {
    'values.schema.json': `{"$ref": "http://127.0.0.1:${server.address().port}/s.json"}`,
    'templates/main.yaml': '{{ fail (print "wrong: " .Values.password) }}',
  };
  const repository = await read({
    'kustomization.yaml': 'helmCharts: [{name: web, valuesInline: {password: hunter2}}]',
    ...under('charts/web', chartFiles('web', '1.0.0', files)),
  });
  expect(errorsOf(repository)).toEqual([expect.stringMatching(/cannot build this: .*main.yaml.*wrong: \[redacted\]$/)]);
  expect([requests, repository.transient]).toEqual([0, false]);
});

const MONITORING = { groupVersion: 'monitoring.coreos.com/v1', resources: [{ name: 'probes', kind: 'Probe' }] };
const running = (name, kubernetesVersion, ...apiEnablements) => ({
  ...cluster(name, 'eu'),
  status: { kubernetesVersion, apiEnablements },
});
const [OLD, NEW, WATCHED] = [
  running('ash', 'v1.30.2'),
  running('birch', 'v1.33.1'),
  running('cedar', 'v1.33.1', MONITORING),
];
const idOf = (one) => capabilitiesOf(one)?.id ?? '';
const MINOR = configMap('minor', 'data: {minor: "{{ .Capabilities.KubeVersion.Minor }}"}\n');
const IF_WATCHED = `{{ if .Capabilities.APIVersions.Has "monitoring.coreos.com/v1/Probe" }}\n${configMap('probe')}{{ end }}`;
const readFor = (files, clusters, reader = new Reader(), inForce = undefined) =>
  reader.read(treeOf(files), { clusters, inForce });
const renditionsOf = ({ objects }, name, clusters) => {
  const { renditions } = objects.find(({ object }) => object.metadata.name === name);
  return clusters.map((one) => renditions[idOf(one)]);
};

test.each([
  ['berth.yaml', local(`${MINOR}---\n${IF_WATCHED}`)],
  [
    'an archived dependency under kustomize',
    {
      'berth.yaml': 'sources: [{name: app, path: app, namespace: shop}]',
      'app/kustomization.yaml': 'helmCharts: [{name: web}]',
      ...under('app/charts/web', chartFiles('web', '1.0.0')),
      'app/charts/web/charts/sub-1.0.0.tgz': packaged(
        'sub',
        chartFiles('sub', '1.0.0', { 'templates/main.yaml': `${MINOR}---\n${IF_WATCHED}` }),
      ),
    },
  ],
])("a chart in %s follows each cluster's version and APIs", async (_, files) => {
  const fleet = [OLD, NEW, WATCHED];
  const repository = await readFor(files, fleet);
  expect(problemsOf(repository)).toEqual([]);
  const minors = renditionsOf(repository, 'minor', fleet);
  expect(minors.map(({ metadata, data }) => `${metadata.namespace} ${data.minor}`)).toEqual([
    'shop 30',
    'shop 33',
    'shop 33',
  ]);
  expect(minors[1]).toBe(minors[2]);
  expect(renditionsOf(repository, 'probe', [...fleet, running('new', 'v1.34.0')])).toMatchObject([
    null,
    null,
    { metadata: { namespace: 'shop' } },
    undefined,
  ]);
});

const BUDGET = configMap(
  'budget',
  'data: {api: policy/{{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" | ternary "v1" "v1beta1" }}}\n',
);

test.each([
  ['berth.yaml', local(BUDGET)],
  [
    'helmCharts',
    {
      'app/kustomization.yaml': 'namespace: shop\nhelmCharts: [{name: web}]',
      ...under('app/charts/web', chartFiles('web', '1.0.0', { 'templates/main.yaml': BUDGET })),
    },
  ],
])("a chart in %s sees a current Kubernetes where a cluster's APIs are not known", async (_, files) => {
  const versionOnly = { ...NEW, status: { kubernetesVersion: 'v1.33.1' } };
  for (const clusters of [[], [versionOnly]])
    expect((await readFor(files, clusters)).objects.map(({ object }) => object.data)).toEqual([{ api: 'policy/v1' }]);
});

test('clusters that a chart cannot tell apart share one render, which is kept', async () => {
  const files = local(configMap('a', 'data: {a: "{{ .Capabilities.KubeVersion.Minor }} {{ randAlpha 16 }}"}'));
  const reader = new Reader();
  const first = await readFor(files, [NEW, WATCHED], reader);
  const [one, other] = renditionsOf(first, 'a', [NEW, WATCHED]);
  expect(one).toEqual(other);
  expect((await readFor(files, [WATCHED, NEW], reader)).objects[0]).toBe(first.objects[0]);
  expect(renditionsOf(await readFor(files, [OLD, NEW], reader), 'a', [NEW])).toEqual([one]);
});

test("a Secret's values are hidden in every rendition", async () => {
  const secret =
    '{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: "hunter{{ .Capabilities.KubeVersion.Minor }}"}}';
  expect(redactorFor(await readFor(local(secret), [OLD, NEW])).text('hunter30 hunter33')).toBe('[redacted] [redacted]');
});

test('a chart that cannot tell, or is given its version, is the same everywhere', async () => {
  for (const files of [local(configMap('a')), local(MINOR, { listed: { kubeVersion: '1.29' } })]) {
    const { objects, capabilities } = await readFor(files, [OLD, NEW]);
    expect([objects.length, objects[0].renditions, capabilities]).toEqual([1, undefined, undefined]);
  }
});

test('a cluster that a chart refuses keeps what it has, and a chart that fits none is an error', async () => {
  const needing = (range) =>
    local(`${MINOR}---\n${IF_WATCHED}`, {
      files: { 'Chart.yaml': chartFile('web', '1.0.0', `kubeVersion: "${range}"`) },
    });
  const inForce = await readFor(needing('<1.34'), [OLD, WATCHED]);
  expect(problemsOf(inForce)).toEqual([]);
  const upgraded = running('cedar', 'v1.34.0', MONITORING);
  const partly = await readFor(needing('<1.34'), [OLD, upgraded], undefined, inForce);
  expect(partly.problems).toMatchObject([
    { severity: 'warning', message: expect.stringMatching(/incompatible.*For clusters at v1.34.0/) },
  ]);
  for (const name of ['minor', 'probe']) expect(renditionsOf(partly, name, [upgraded])).toEqual([undefined]);
  expect(errorsOf(await readFor(needing('>=1.31'), [OLD]))).toEqual([
    expect.stringMatching(/incompatible with Kubernetes v1.30.2.* give the chart kubeVersion/),
  ]);
});

test('berth render gives each cluster its own, whether Git or live state describes it', async () => {
  const charts = [{ path: 'web' }];
  const folder = scratchFolder({
    ...local(MINOR),
    'berth.yaml': { sources: [{ name: 'web', charts }] },
    'clusters.yaml': [running('ash', 'v1.30.2'), cluster('birch', 'eu')],
  });
  const live = scratchFolder({ 'clusters.yaml': running('birch', 'v1.33.1') });
  const render = (name) => berth(['render', folder, '--live', live, '--cluster', name]);
  const results = await Promise.all(['ash', 'birch'].map(render));
  expect(results.map(({ stdout, stderr }) => /minor: "(\d+)"/.exec(stdout)?.[1] ?? stderr)).toEqual(['30', '33']);
});
