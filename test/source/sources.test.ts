import { describe, expect, test } from 'vitest';
import { Reader } from '../../src/source/reader.ts';
import { configMap, deployment, errorsOf, problemsOf, read, readChange, SAVED_AS, treeOf } from './support.ts';

const SETTINGS = `sources:
  - name: staging
    path: apps/staging
    namespace: shop
  - name: production
    path: apps/production
`;
const FILES = {
  'berth.yaml': SETTINGS,
  'apps/staging/web.yaml': deployment('web', 1),
  'apps/production/web.yaml': deployment('web', 3),
  'shared.yaml': configMap('shared'),
};
const CLUSTER = 'apiVersion: cluster.karmada.io/v1alpha1\nkind: Cluster\nmetadata: {name: ash}';
const listed = ({ objects }) =>
  objects.map(
    ({ sourceName = 'root', object: { metadata } }) => `${sourceName} ${metadata.namespace}/${metadata.name}`,
  );
const LISTED = ['root default/shared', 'staging shop/web', 'production default/web'];

describe('reading sources', () => {
  test('each has its own objects and namespace, and the rest is the root', async () => {
    const repository = await read(FILES);
    expect([listed(repository), repository.problems]).toEqual([LISTED, []]);
  });

  test.each(Object.keys(SAVED_AS))('berth.yaml saved with %s gives the same', async (way) => {
    expect(listed(await read({ ...FILES, 'berth.yaml': SAVED_AS[way](SETTINGS) }))).toEqual(LISTED);
  });

  test.each(['./apps/staging/', 'apps//staging', 'apps/production/../staging'])(
    'the path %s is the same',
    async (path) => {
      expect(listed(await read({ ...FILES, 'berth.yaml': SETTINGS.replace('apps/staging', path) }))).toEqual(LISTED);
    },
  );

  test("the root's ignore hides nothing from a source, and what a source ignores is not the root's", async () => {
    const settings = `ignore: [apps/, web.yaml]\n${SETTINGS}    ignore: [/a.yaml, apps/production/b.yaml, '*.json']`;
    const extra = { 'a.yaml': configMap('a'), 'b.yaml': configMap('b'), 'deep/c.json': configMap('c') };
    const files = Object.fromEntries(Object.entries(extra).map(([name, text]) => [`apps/production/${name}`, text]));
    expect(listed(await read({ ...FILES, ...files, 'berth.yaml': settings }))).toEqual(LISTED);
    expect(listed(await read({ ...FILES, ...files, 'berth.yaml': settings.replace(/^.*\n/, '') }))).toEqual(LISTED);
  });

  test('several may share a path, and an unchanged file gives each the very same object again', async () => {
    const tree = treeOf({ ...FILES, 'berth.yaml': SETTINGS.replace('apps/production', 'apps/staging') });
    const reader = new Reader();
    const [first, second] = [await reader.read(tree), await reader.read(tree)];
    expect(listed(first)).toEqual(['root default/web', ...LISTED]);
    for (const [index, one] of first.objects.entries()) expect(second.objects[index]).toBe(one);
  });

  test('a source may lie beside the folder that is read', async () => {
    const files = { 'fleet/berth.yaml': 'sources: [{name: web, path: ../.web}]', '.web/web.yaml': deployment('web') };
    const repository = await read(files, { folder: 'fleet' });
    expect([listed(repository), repository.objects[0].file]).toEqual([['web default/web'], '../.web/web.yaml']);
  });

  test('Clusters come only from the root, which has what a source at "." ignores', async () => {
    const files = { 'web.yaml': deployment('web'), 'fleet/ash.yaml': CLUSTER };
    expect(errorsOf(await read({ ...files, 'berth.yaml': 'sources: [{name: all, path: .}]' }))).toEqual([
      'fleet/ash.yaml:1 Cluster ash: is in the source all, but concerns the whole fleet. Move it out of every source.',
    ]);
    const repository = await read({ ...files, 'berth.yaml': 'sources: [{name: all, path: ., ignore: [fleet]}]' });
    expect([listed(repository), repository.problems]).toEqual([['root undefined/ash', 'all default/web'], []]);
  });

  test.each([
    ['path: apps/stagin', /^berth.yaml:3 sources\[0\].path "apps\/stagin" does not exist/],
    ['path: shared.yaml', /is a file/],
    ['path: ../elsewhere', /is outside the repository/],
    ['path: apps\\staging', /has a backslash/],
    ['path:', /sources\[0\] needs a path, or charts/],
    ['paht: apps/staging', /Did you mean path/],
    [
      'path: apps/staging\n    clusters: {labelSelector: {matchExpressions: [{key: a, operator: In}]}}',
      /needs at least one/,
    ],
  ])('%j is an error, and never an empty source', async (line, message) => {
    const errors = errorsOf(await read({ ...FILES, 'berth.yaml': SETTINGS.replace('path: apps/staging', line) }));
    expect(errors).toEqual([expect.stringMatching(message)]);
  });

  test('two sources cannot have one name, nor one source two of an object', async () => {
    const settings = SETTINGS.replace('name: production', 'name: staging');
    expect(errorsOf(await read({ ...FILES, 'berth.yaml': settings }))).toEqual([
      expect.stringMatching(/repeats "staging"/),
    ]);
    const twice = errorsOf(await read({ ...FILES, 'apps/staging/again.yaml': deployment('web') }));
    expect(twice).toEqual([expect.stringMatching(/shop\/web: is defined twice/)]);
  });
});

describe('a change to sources', () => {
  test("an emptied file is refused, though another source still has the object's name", async () => {
    const files = { ...FILES, 'berth.yaml': SETTINGS.replace('    namespace: shop\n', '') };
    expect(errorsOf(await readChange(files, { 'apps/production/web.yaml': '# later\n' }))).toEqual([
      expect.stringMatching(/^apps\/production\/web.yaml gave 1 object/),
    ]);
  });

  test.each([
    ['a rename', { 'berth.yaml': SETTINGS.replace('name: staging', 'name: qa') }],
    ['a move from the root', { 'shared.yaml': null, 'apps/production/shared.yaml': configMap('shared') }],
    [
      'a source that goes with its folder',
      { 'berth.yaml': SETTINGS.split('  - name: prod')[0], 'apps/production/web.yaml': null },
    ],
  ])('%s is no problem', async (_name, edits) => {
    expect(problemsOf(await readChange(FILES, edits))).toEqual([]);
  });
});

test("a MultiClusterIngress's host or backend cannot differ by cluster, though its other fields may", async () => {
  const ingress = (host, backend, annotations = {}) => `apiVersion: networking.karmada.io/v1alpha1
kind: MultiClusterIngress
metadata: {name: door, annotations: ${JSON.stringify(annotations)}}
spec:
  ingressClassName: \${cluster.provider}
  defaultBackend: {service: {name: "${backend}"}}
  rules:
    - host: "${host}"
      http: {paths: [{pathType: Prefix, backend: {service: {name: "${backend}"}}}]}
`;
  const inSource = async (text) =>
    errorsOf(await read({ 'berth.yaml': 'sources: [{name: a, path: a, substitute: true}]', 'a/door.yaml': text }));
  const host = `shop.\${cluster.labels.env:-dev}.example.com`;
  const refusal = expect.stringMatching(/door.yaml:8 .*rules\[0\].host cannot use \$\{cluster.labels.env\}.*DNS/);
  expect(await inSource(ingress('shop.example.com', 'web'))).toEqual([]);
  expect(await inSource(ingress(host, 'web'))).toEqual([refusal]);
  expect(await inSource(ingress('shop.example.com', `web-\${cluster.name}`))).toEqual([
    expect.stringMatching(/door.yaml:6 .*defaultBackend.service.name cannot use/),
    expect.stringMatching(/door.yaml:9 .*backend.service.name cannot use/),
  ]);
  const annotated = ingress(host, 'web', { 'berth.dev/substitute': 'true' });
  expect(errorsOf(await read({ 'door.yaml': annotated }))).toEqual([refusal]);
});
