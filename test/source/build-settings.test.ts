import { beforeAll, describe, expect, test } from 'vitest';
import { toYaml } from '../../src/api/yaml.ts';
import { Reader } from '../../src/source/reader.ts';
import { runJson } from '../cli/run.ts';
import { scratchFolder } from '../support/files.ts';
import {
  configMap,
  deployment,
  errorsOf,
  namesOf,
  objectsOf,
  problemsOf,
  read,
  readChange,
  SAVED_AS,
  treeOf,
  useBuildTools,
} from './support.ts';

beforeAll(useBuildTools);

const settings = (...sources) => toYaml({ sources: sources.map((one) => ({ name: 'app', path: 'app', ...one })) });
const readSource = (source, files) => read({ 'berth.yaml': settings(source), ...files });
const ref = (name) => `\${${name}}`;

describe('kustomize', () => {
  test("writes its fields into the folder's own kustomization", async () => {
    const repository = await readSource(
      {
        kustomize: {
          namespace: 'shop',
          namePrefix: 'eu-',
          components: ['../extra'],
          images: [{ name: 'app', newTag: '3' }],
          replicas: [{ name: 'web', count: 7 }],
          labels: [{ pairs: { team: 'a' }, includeSelectors: true }],
          commonAnnotations: { added: 'b' },
          patches: [{ target: { kind: 'Deployment' }, patch: '- {op: replace, path: /spec/paused, value: false}' }],
        },
      },
      {
        'app/kustomization.yaml': toYaml({
          resources: ['web.yaml'],
          NamePrefix: 'own-',
          namespace: 'own',
          commonAnnotations: { own: 'a' },
          replicas: [{ name: 'web', count: 3 }],
          images: [{ name: 'app', newName: 'mirror/app', digest: `sha256:${'0'.repeat(64)}` }],
          patches: [{ target: { kind: 'Deployment' }, patch: '- {op: add, path: /spec/paused, value: true}' }],
        }),
        'app/web.yaml': deployment('web'),
        'app/unlisted/kustomization.yaml': 'resources: [nowhere.yaml]',
        'extra/kustomization.yaml': 'kind: Component\nresources: [flags.yaml]',
        'extra/flags.yaml': configMap('flags'),
      },
    );
    expect(problemsOf(repository)).toEqual([]);
    expect(objectsOf(repository)).toMatchObject([
      { metadata: { name: 'eu-flags', namespace: 'shop' } },
      {
        metadata: { name: 'eu-web', namespace: 'shop', annotations: { own: 'a', added: 'b' } },
        spec: {
          replicas: 7,
          paused: false,
          selector: { matchLabels: { team: 'a' } },
          template: { spec: { containers: [{ image: 'app:3' }] } },
        },
      },
    ]);
    expect(repository.objects.map(({ file, sourceName }) => `${sourceName} ${file}`)).toEqual([
      'app extra/flags.yaml',
      'app app/web.yaml',
    ]);
  });

  test('walks a folder that has no kustomization', async () => {
    const repository = await readSource(
      { kustomize: { nameSuffix: '-x' }, ignore: ['old/'] },
      {
        'app/deep/a.yml': SAVED_AS['UTF-16 and CRLF'](configMap('a')),
        'app/built/kustomization.yaml': 'resources: [b.yaml]',
        'app/built/b.yaml': configMap('b'),
        'app/built/unlisted.yaml': configMap('unlisted'),
        'app/built/inner/kustomization.yaml': 'resources: [../unlisted.yaml]',
        'app/dashboard.json': '{"kind": "chart"}',
        'app/old/c.yaml': configMap('c'),
      },
    );
    expect(problemsOf(repository)).toEqual([]);
    expect(namesOf(repository)).toEqual(['a-x', 'b-x']);
  });

  test.each([
    [{ components: ['../gone'] }, 'berth.yaml:6 sources[0].kustomize.components[0] "../gone" does not exist'],
    [{ components: ['https://example.invalid/c'] }, 'is remote. Copy it into the repository'],
    [
      { patches: [{ path: '/etc/hostname' }] },
      'berth.yaml:6 sources[0].kustomize.patches[0].path "/etc/hostname" is outside',
    ],
    [{ patches: [{ patch: 'a: [' }] }, 'berth.yaml:6 sources[0].kustomize.patches[0].patch cannot be read.'],
    [{ patches: [{}] }, 'needs either patch or path.'],
    [
      { replicas: [{ name: 'none', count: 1 }] },
      'berth.yaml:4 sources[0].kustomize does not build with app/kustomization.yaml:',
    ],
  ])('%j is an error in berth.yaml', async (kustomize, expected) => {
    const repository = await readSource({ kustomize }, { 'app/a.yaml': configMap('a') });
    expect(errorsOf(repository)).toEqual([expect.stringContaining(expected)]);
  });
});

test.each([
  [{}, ['a', 'b']],
  [{ recurse: true }, ['a', 'b', 'c', 'd']],
  [{ recurse: true, include: '*.yaml' }, ['a', 'c', 'd']],
  [{ recurse: true, include: '{a.yaml,x/*}', exclude: '*/d.yaml' }, ['a', 'c']],
])('directory %j reads %j', async (directory, names) => {
  const repository = await read({
    'berth.yaml': `ignore: [app]\n${settings({ directory })}`,
    'app/a.yaml': configMap('a'),
    'app/b.yml': configMap('b'),
    'app/x/c.yaml': configMap('c'),
    'app/x/kustomization.yaml': 'namePrefix: no-\nresources: [c.yaml]',
    'app/x/y/d.yaml': configMap('d'),
  });
  expect(problemsOf(repository)).toEqual([]);
  expect(namesOf(repository)).toEqual(names);
});

describe('postBuild', () => {
  const secret = 'apiVersion: v1\nkind: Secret\nmetadata: {name: vars}\ndata: {B: c2VjcmV0}\nstringData: {C: c}';
  const uses = configMap('uses', `data: {all: "${ref('A')} ${ref('B')} ${ref('C')}"}`);
  const from = (...substituteFrom) => ({ postBuild: { substituteFrom } });

  test('makes valid what was not, also after kustomize', async () => {
    const web = deployment(ref('APP'), `"${ref('N')}"`);
    const postBuild = { substitute: { APP: 'web', N: '4' } };
    for (const kustomize of [undefined, { namespace: 'shop' }]) {
      const repository = await readSource({ postBuild, kustomize }, { 'app/web.yaml': web });
      expect(problemsOf(repository)).toEqual([]);
      expect(repository.objects).toMatchObject([
        { file: 'app/web.yaml', line: 1, object: { metadata: { name: 'web' }, spec: { replicas: 4 } } },
      ]);
    }
  });

  test('checks the result, warns of what is unset, and keeps a fault in the file', async () => {
    const many = Array.from({ length: 300 }, (_, index) => configMap(`${ref('A')}${index}`)).join('---\n');
    const repository = await readSource(
      { postBuild: { substitute: { A: 'many' } } },
      {
        'app/a.yaml': deployment('a', ref('A')),
        'app/b.yaml': configMap('b', `data:\n  url: http://${ref('HOST')}/`),
        'app/c.yaml': configMap('c', `data:\n  script: echo ${ref('list[@]')}`),
        'app/d.yaml': `${many}---\nbroken: [`,
      },
    );
    expect(problemsOf(repository)).toEqual([
      'app/a.yaml:6 Deployment a: spec.replicas has to be a whole number, but is a string.',
      expect.stringMatching(/^app\/c.yaml:6 ConfigMap c: data.script has a "\$\{" that is no variable/),
      expect.stringMatching(/^app\/d.yaml:150\d /),
      expect.stringMatching(/^app\/b.yaml:6 ConfigMap b: data.url has \$\{HOST\}, which postBuild does not set/),
    ]);
  });

  test('changes nothing when there are no variables, unless told to', async () => {
    const files = { 'app/a.yaml': configMap('a', `data:\n  a: ${ref('A:=x')}`) };
    const dataWith = async (postBuild) => objectsOf(await readSource({ postBuild }, files))[0].data.a;
    expect(await dataWith({ substituteFrom: [{ kind: 'Secret', name: 'gone', optional: true }] })).toBe(ref('A:=x'));
    expect(await dataWith({ substituteStrategy: 'Always' })).toBe('x');
  });

  test('takes variables from the root, other sources and its own, and the last wins', async () => {
    const substituteFrom = [
      { kind: 'ConfigMap', name: 'own' },
      { kind: 'ConfigMap', name: 'vars', source: 'eu' },
      { kind: 'Secret', name: 'vars' },
    ];
    const region = (name) => ({ name, path: 'vars', postBuild: { substitute: { REGION: name } } });
    const repository = await read({
      'berth.yaml': settings(
        { postBuild: { substituteFrom, substitute: { C: 'inline' } } },
        region('eu'),
        region('us'),
      ),
      'secret.yaml': secret,
      'vars/vars.yaml': configMap('vars', `data: {A: "${ref('REGION')}", B: lost}`),
      'app/own.yaml': configMap('own', 'data: {A: lost}'),
      'app/uses.yaml': uses,
    });
    expect(problemsOf(repository)).toEqual([]);
    expect(objectsOf(repository).find(({ data }) => data.all).data.all).toBe('eu secret inline');
  });

  test.each([
    [{ name: 'gone' }, 'names the ConfigMap "gone", which is not in the repository.'],
    [{ name: 'twice' }, 'names the ConfigMap "twice", of which there are several.'],
    [{ name: 'twice', namespace: 'b' }, 'whose key "a.b" is not a name for a variable.'],
    [{ name: 'twice', source: 'apps' }, 'source cannot be "apps". No source has that name. Did you mean app?'],
  ])('substituteFrom %j is an error', async (reference, expected) => {
    const repository = await readSource(from({ kind: 'ConfigMap', ...reference }), {
      'a.yaml': configMap('twice', '  namespace: a\ndata: {A: a}'),
      'b.yaml': configMap('twice', '  namespace: b\ndata: {a.b: a}'),
      'app/uses.yaml': uses,
    });
    expect(errorsOf(repository)).toEqual([expect.stringContaining(expected)]);
    expect(errorsOf(repository)[0]).toMatch(/^berth.yaml:\d+ sources\[0\].postBuild.substituteFrom\[0\]/);
  });

  test('gives the very same objects until a variable changes', async () => {
    const reader = new Reader();
    const readWith = async (A, comment = '') => {
      const source = {
        ...from({ kind: 'ConfigMap', name: 'vars' }),
        kustomize: {},
        commonMetadata: { labels: { a: 'b' } },
      };
      const vars = configMap('vars', `data: {A: ${A}, B: b, C: c}`);
      const files = { 'berth.yaml': comment + settings(source), 'vars.yaml': vars, 'app/uses.yaml': uses };
      return (await reader.read(treeOf(files))).objects.find(({ sourceName }) => sourceName);
    };
    const first = await readWith('one');
    expect(await readWith('one', '# moved down\n')).toBe(first);
    expect((await readWith('two')).object.data.all).toBe('two b c');
    expect(await readWith('one')).toBe(first);
  });
});

test('omit and commonMetadata apply to files and charts alike, for their own source alone', async () => {
  const commonMetadata = { labels: { team: 'a' }, annotations: { note: 'b' } };
  const omit = [{ group: 'argoproj.io' }, { kind: 'ConfigMap', labelSelector: { matchLabels: { drop: 'it' } } }];
  const repository = await read({
    'berth.yaml': settings({ commonMetadata, omit, charts: [{ path: 'chart' }] }, { name: 'plain' }),
    'app/web.yaml': `${deployment('web')}---\n${configMap('dropped', '  labels: {drop: it}')}`,
    'chart/Chart.yaml': 'apiVersion: v2\nname: chart\nversion: 1.0.0',
    'chart/templates/a.yaml': `${configMap('rendered')}---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}`,
  });
  expect(problemsOf(repository)).toEqual([]);
  expect(repository.objects.map(({ sourceName, object: { metadata } }) => [sourceName, metadata])).toEqual([
    ['app', { name: 'web', namespace: 'default', ...commonMetadata }],
    ['app', { name: 'rendered', namespace: 'default', ...commonMetadata }],
    ['plain', { name: 'web', namespace: 'default' }],
    ['plain', { name: 'dropped', namespace: 'default', labels: { drop: 'it' } }],
  ]);
  expect(repository.objects[0].object.spec.template.metadata).toBeUndefined();
});

test('a hook with only a generateName is named after it, and any other such object is an error', async () => {
  const job = (metadata) => toYaml({ apiVersion: 'batch/v1', kind: 'Job', metadata });
  const annotations = { 'argocd.argoproj.io/hook': 'PreSync' };
  const repository = await readSource(
    {},
    { 'app/a.yaml': job({ generateName: 'migrate-', annotations }), 'app/b.yaml': job({ generateName: 'other-' }) },
  );
  expect(namesOf(repository)).toEqual(['migrate']);
  expect(errorsOf(repository)).toEqual([expect.stringMatching(/^app\/b.yaml:4 .*generateName/)]);
});

test('at the root a hook is named under syncWaves, and in a chart that runs its hooks', async () => {
  const job = (generateName, annotations) =>
    toYaml({ apiVersion: 'batch/v1', kind: 'Job', metadata: { generateName, annotations } });
  const files = {
    'job.yaml': job('migrate-', { 'argocd.argoproj.io/hook': 'PreSync' }),
    'chart/Chart.yaml': 'apiVersion: v2\nname: chart\nversion: 1.0.0',
    'chart/templates/job.yaml': job('seed-', { 'helm.sh/hook': 'post-install' }),
  };
  const charts = [{ path: 'chart', hooks: true }];
  const following = await read({ ...files, 'berth.yaml': toYaml({ charts, syncWaves: true }) });
  expect([namesOf(following), errorsOf(following)]).toEqual([['migrate', 'seed'], []]);
  const plain = await read({ ...files, 'berth.yaml': toYaml({ charts }) });
  expect([namesOf(plain), errorsOf(plain)]).toEqual([['seed'], [expect.stringMatching(/^job.yaml:4 .*generateName/)]]);
});

test.each([
  [{ fileParameters: [{ name: 'a=values.yaml,b', path: 'berth.yaml' }] }, 'fileParameters[0].name cannot be'],
  [{ fileParameters: [{ name: 'a', path: '../a' }] }, 'fileParameters[0].path "../a" is outside the repository.'],
  [{ parameters: [{ name: 'a', value: 'a'.repeat(30_000) }] }, 'past the limit of 30,000 characters.'],
])("a chart's parameters are checked: %#", async (fields, expected) => {
  const files = { 'chart/Chart.yaml': 'apiVersion: v2\nname: chart\nversion: 1.0.0' };
  const repository = await readSource({ path: undefined, charts: [{ path: 'chart', ...fields }] }, files);
  expect(errorsOf(repository)).toEqual([expect.stringContaining(expected)]);
});

test("a cluster's values pass through postBuild, and a chart's renditions through commonMetadata", async () => {
  const cluster = (name, kubernetesVersion) =>
    toYaml({
      apiVersion: 'cluster.karmada.io/v1alpha1',
      kind: 'Cluster',
      metadata: { name },
      status: { kubernetesVersion },
    });
  const files = {
    'berth.yaml': settings({
      substitute: true,
      postBuild: { substitute: { HOST: `${ref('cluster.name')}.example.com` } },
      commonMetadata: { labels: { team: 'a' } },
      charts: [{ path: 'chart' }],
    }),
    'clusters.yaml': `${cluster('ash', 'v1.31.0')}---\n${cluster('elm', 'v1.33.0')}`,
    'app/a.yaml': configMap('a', `data:\n  text: ${ref('HOST')} $${ref('cluster.name')}`),
    'chart/Chart.yaml': 'apiVersion: v2\nname: chart\nversion: 1.0.0',
    'chart/templates/b.yaml': configMap('b', 'data: {text: "{{ .Capabilities.KubeVersion.Minor }}"}'),
  };
  const { items } = await runJson('render', scratchFolder(files), '--cluster', 'elm');
  expect(items.map(({ metadata, data }) => [metadata.labels.team, data.text])).toEqual([
    ['a', `elm.example.com ${ref('cluster.name')}`],
    ['a', '33'],
  ]);
  const reader = new Reader();
  const [first, second] = [await reader.read(treeOf(files)), await reader.read(treeOf(files))];
  expect(second.objects.filter((sourced) => !first.objects.includes(sourced))).toEqual([]);
});

test('a source may gain and lose build settings while it is in force', async () => {
  const [plain, built] = [settings({}), settings({ kustomize: { namePrefix: 'eu-' }, omit: [{ name: 'eu-b' }] })];
  const files = { 'app/a.yaml': configMap('a'), 'app/b.yaml': configMap('b') };
  expect(problemsOf(await readChange({ ...files, 'berth.yaml': plain }, { 'berth.yaml': built }))).toEqual([]);
  const alone = settings({ kustomize: {} });
  expect(problemsOf(await readChange({ ...files, 'berth.yaml': alone }, { 'berth.yaml': plain }))).toEqual([]);
});
