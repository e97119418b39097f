import { once } from 'node:events';
import http from 'node:http';
import { afterEach, beforeAll, expect, test, vi } from 'vitest';
import { Reader } from '../../src/source/reader.ts';
import { scratchFolder, writeFiles } from '../support/files.ts';
import { configMap, errorsOf, namesOf, objectsOf, problemsOf, read, treeOf, useBuildTools } from './support.ts';

beforeAll(useBuildTools);
afterEach(() => vi.unstubAllEnvs());

const chartFile = (name, rest = '') => `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n${rest}`;
const chart = (files = {}, listing = '[{path: charts/web}]') => ({
  'berth.yaml': `charts: ${listing}`,
  'charts/web/Chart.yaml': chartFile('shop-web'),
  'charts/web/values.yaml': 'a: chart\nb: chart\nc: chart\n',
  'charts/web/templates/main.yaml': configMap('{{ .Release.Name }}', 'data: {{ toJson .Values }}\n'),
  ...files,
});

test('renders each listing with its values, release and namespace', async () => {
  const listing =
    '[{path: charts/web}, {path: charts/web, release: two, namespace: shop, valuesFiles: [prod.yaml], values: {c: "no"}}]';
  const repository = await read(chart({ 'prod.yaml': 'b: file\nc: file\nkind: blue' }, listing));
  expect([problemsOf(repository), repository.skipped]).toEqual([[], []]);
  expect(objectsOf(repository).map(({ metadata, data }) => [metadata, data])).toEqual([
    [
      { name: 'web', namespace: 'default' },
      { a: 'chart', b: 'chart', c: 'chart' },
    ],
    [
      { name: 'two', namespace: 'shop' },
      { a: 'chart', b: 'file', c: 'no', kind: 'blue' },
    ],
  ]);
});

test('renders again only when the chart or its values change', async () => {
  const reader = new Reader();
  const withValues = (text, more) =>
    treeOf(chart({ 'v.yaml': text, ...more }, '[{path: charts/web, valuesFiles: [v.yaml]}]'));
  const first = await reader.read(withValues('a: one'));
  expect((await reader.read(withValues('a: one', { 'README.md': '' }))).objects[0]).toBe(first.objects[0]);
  expect(objectsOf(await reader.read(withValues('a: two')))[0].data.a).toBe('two');
});

test('takes CRDs, linked files and file:// dependencies, and leaves tests and hooks out', async () => {
  const hook = (name, when) => configMap(name, `  annotations: {helm.sh/hook: ${when}}\n`);
  const files = {
    'charts/web/Chart.yaml': chartFile('web', 'dependencies: [{name: lib, version: 1.0.0, repository: file://../lib}]'),
    'charts/web/templates/main.yaml': { to: '../../../shared/main.tpl' },
    'shared/main.tpl': configMap('v{{ .Capabilities.KubeVersion.Minor }}'),
    'charts/web/crds/a.yaml':
      'apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: crd}\n',
    'charts/web/templates/hooks.yaml': [
      hook('migrate', 'pre-upgrade'),
      hook('probe', 'test'),
      hook('tidy', 'pre-delete'),
    ].join('---\n'),
    'charts/lib/Chart.yaml': chartFile('lib'),
    'charts/lib/templates/a.yaml': configMap('lib'),
  };
  const plain = await read(chart(files, '[{path: charts/web, kubeVersion: "1.29"}]'));
  expect(namesOf(plain)).toEqual(['crd', 'lib', 'v29']);
  expect(problemsOf(plain)).toEqual([
    expect.stringContaining('hooks.yaml ConfigMap migrate: left out, because it is a Helm hook'),
  ]);
  const hooked = await read(chart(files, '[{path: charts/web, kubeVersion: "1.29", hooks: true}]'));
  expect([namesOf(hooked), hooked.problems]).toEqual([['crd', 'lib', 'migrate', 'v29'], []]);
  // The planner orders hooks within their release.
  expect([plain, hooked].map(({ objects }) => objects[0].release)).toEqual([undefined, 'default/web']);
});

test('warns of a chart that renders differently each time', async () => {
  const { problems } = await read(
    chart({ 'charts/web/templates/main.yaml': configMap('a', 'data: {a: x{{ randAlpha 16 }} }') }),
  );
  expect(problems).toMatchObject([
    { severity: 'warning', message: expect.stringContaining('renders differently each time') },
  ]);
});

const template = (text) =>
  chart({ 'charts/web/templates/main.yaml': text, 'charts/web/values.yaml': 'password: hunter2' });

test.each([
  [
    template(configMap('{{ .Values.a.b }}')),
    /^charts\/web\/templates\/main.yaml:4 Helm cannot render the release web: .*nil pointer/,
  ],
  [template('{{ fail .Values.password }}'), /^(?!.*hunter2).*Helm cannot render/],
  [
    template(configMap('Bad')),
    /^charts\/web\/templates\/main.yaml ConfigMap Bad: metadata.name .*Built by the release web/,
  ],
  [chart({ 'charts/web/values.yaml': 'a:\n  b: 1\n c: 2' }), /^charts\/web\/values.yaml:3 This is not valid YAML/],
  [
    chart({ 'charts/web/values.schema.json': '{"required": ["image"]}' }),
    /^charts\/web\/Chart.yaml Helm cannot render .*image/,
  ],
  [
    chart({ 'charts/web/Chart.yaml': chartFile('web', 'dependencies: [{name: db, version: 1.0.0}]') }),
    /Commit the dependencies/,
  ],
  [
    chart({ 'charts/web/files/key': { to: '../../../../key' } }),
    /symbolic link charts\/web\/files\/key, which leaves the repository/,
  ],
  [chart({}, '[{path: charts/wbe}]'), /^berth.yaml:1 charts\[0\].path "charts\/wbe" does not exist/],
  [chart({}, '[{path: charts}]'), /has no Chart.yaml/],
  [
    chart({}, '[{path: charts/web, valuesFiles: [../v.yaml]}]'),
    /valuesFiles\[0\] "..\/v.yaml" is outside the repository/,
  ],
])('mistake %# is one clear error', async (files, expected) => {
  expect(errorsOf(await read(files))).toEqual([expect.stringMatching(expected)]);
});

test('a values file outside is read afresh once that is allowed', async () => {
  const [outside, reader] = [scratchFolder(), new Reader({ allowOutside: true })];
  for (const a of ['one', 'two']) {
    writeFiles(outside, { 'v.yaml': `a: ${a}` });
    const repository = await reader.read(treeOf(chart({}, `[{path: charts/web, valuesFiles: [${outside}/v.yaml]}]`)));
    expect(objectsOf(repository)[0].data.a).toBe(a);
  }
});

test("a values schema's remote reference is fetched only when that is allowed", async () => {
  let requests = 0;
  const server = http.createServer((_, response) => response.end(`{"title": "${++requests}"}`)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const files = chart({
    'charts/web/values.schema.json': `{"$ref": "http://127.0.0.1:${server.address().port}/s.json"}`,
  });
  try {
    expect([namesOf(await read(files)), requests]).toEqual([['web'], 0]);
    await read(files, { allowRemoteBases: true });
    expect(requests).toBeGreaterThan(0);
  } finally {
    server.close();
  }
});

test('without helm, the error says what to install', async () => {
  vi.stubEnv('PATH', scratchFolder());
  expect(errorsOf(await read(chart()))).toEqual([expect.stringMatching(/helm is not on PATH. Install Helm/)]);
});
