import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { toYaml } from '../../src/api/yaml.ts';
import { itemsOf } from '../../src/source/documents.ts';
import { deployment, useBuildTools } from '../source/support.ts';
import { scratchFolder } from '../support/files.ts';
import { config, init, REPO } from './support.ts';

beforeAll(useBuildTools);

const HERE = { server: 'https://kubernetes.default.svc' };
const specOf = (source, destination = HERE) => ({
  project: 'default',
  destination,
  syncPolicy: { automated: { prune: true, selfHeal: true } },
  ...(Array.isArray(source) ? { sources: source } : { source: { repoURL: REPO, ...source } }),
});
const argo = (kind, name, spec) => ({ apiVersion: 'argoproj.io/v1alpha1', kind, metadata: { name }, spec });
const application = (name, source, destination) => argo('Application', name, specOf(source, destination));
const applicationSet = (name, generator, template, more = {}) =>
  argo('ApplicationSet', name, { generators: [generator], template, ...more });
const template = (name, source, destination) => ({ metadata: { name }, spec: specOf(source, destination) });
const chart = (folder) => ({
  [`${folder}/Chart.yaml`]: 'apiVersion: v2\nname: echo\nversion: 1.0.0',
  [`${folder}/templates/echo.yaml`]:
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\ndata: {values: {{ toJson .Values | quote }} }',
});

test('follows an app of apps, in which an app that another includes stays one', async () => {
  const job = (name, hook) => ({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { generateName: `${name}-`, annotations: { 'argocd.argoproj.io/hook': hook } },
  });
  const children = [
    application('web', { path: 'web' }, { ...HERE, namespace: 'one' }),
    application(
      'copy',
      { path: 'copy', directory: { recurse: false, jsonnet: {} } },
      { name: 'Edge 1', namespace: 'two' },
    ),
    application('plain', { path: 'plain', directory: { exclude: 'skip*' } }, { ...HERE, namespace: 'REPLACE' }),
    application('code', { path: 'code' }),
    application('plugin', { path: 'web', plugin: { name: 'x' } }),
    application('pinned', { path: 'web', targetRevision: 'v1' }),
    application('foreign', { path: 'web', repoURL: 'https://git.example.com/other/thing' }),
  ];
  const result = await init({
    'root.yaml': application('root', { path: 'apps', helm: { valuesObject: { namespace: 'set-by-root' } } }),
    'apps/Chart.yaml': 'apiVersion: v2\nname: apps\nversion: 1.0.0',
    'apps/values.yaml': 'namespace: unset',
    'apps/templates/all.yaml': children.map(toYaml).join('---\n').replace('REPLACE', '{{ .Values.namespace }}'),
    'web/kustomization.yaml': 'resources: [web.yaml]',
    'web/web.yaml': config('web'),
    'copy/kustomization.yaml': 'namePrefix: copy-\nresources: [../web]',
    'plain/a.yaml': [config('a'), job('migrate', 'PreSync'), job('alarm', 'SyncFail')],
    'plain/skipped.yaml': config('skipped'),
    'plain/deep/b.yaml': config('deep'),
    'code/main.jsonnet': '{}',
  });
  expect(result.clusters()).toEqual(['edge-1', 'in-cluster']);
  expect((await result.plan()).status).toBe(0);
  expect(Object.keys(await result.dataOn('in-cluster')).sort()).toEqual([
    'one/web',
    'set-by-root/a',
    'set-by-root/migrate',
  ]);
  expect(await result.dataOn('edge-1')).toEqual({ 'two/copy-web': {} });
  expect(result.stdout.replace(/\s+/g, ' ')).toMatch(
    /Jsonnet.* - Application code .*plugin.* - Application plugin .*at v1.* - Application pinned .*other\/thing. - Application foreign .*hook of SyncFail. - \S+ Job set-by-root\/alarm/,
  );
});

test('an Application that is not valid YAML is named with its line, and a file that is no manifest is not', async () => {
  const [broken, sound] = ['broken', 'sound'].map((name) => toYaml(application(name, { path: name })));
  const result = await init({
    'apps.yaml': `${broken.replace('  name:', '\tname:')}---\n${sound}`,
    'notes.yaml': 'a: [',
    'broken/a.yaml': config('a'),
    'sound/b.yaml': config('b'),
  });
  expect(result.sources().map(({ name }) => name)).toEqual(['sound']);
  for (const text of [result.stdout, result.read('berth.yaml')]) {
    expect(text).toMatch(/cannot be read.*[\s#-]+apps.yaml:4 .*a tab is used/);
    expect(text).not.toContain('notes.yaml');
  }
});

test("Helm's hooks outside a chart are named, and one for uninstalling is not delivered", async () => {
  const hook = (name, more = {}) => config(name, {}, { annotations: { 'helm.sh/hook': name, ...more } });
  const result = await init({
    'app.yaml': application('web', { path: 'web' }),
    'web/all.yaml': [
      ...['pre-upgrade', 'pre-delete', 'crd-install'].map((name) => hook(name)),
      hook('post-install', { 'argocd.argoproj.io/hook': 'PostSync' }),
    ],
  });
  expect(Object.keys(await result.dataOn('in-cluster'))).toEqual(
    ['crd-install', 'post-install', 'pre-upgrade'].map((name) => `default/${name}`),
  );
  expect(result.stdout.replace(/\s+/g, ' ')).toMatch(
    /ordinary objects\..*sync-wave\. - ConfigMap default\/pre-upgrade Helm's test.* left out\. - ConfigMap default\/pre-delete [^-]/,
  );
});

test("gives what Argo CD's kustomize edit commands give", async () => {
  const files = {
    'web/kustomization.yaml': toYaml({
      namePrefix: 'own-',
      resources: ['a.yaml', 'b.yaml', 'c.yaml'],
      commonLabels: { app: 'own' },
      images: ['a', 'b', 'c'].map((name) => ({ name, newName: `mirror/${name}`, newTag: 'own' })),
    }),
    ...Object.fromEntries(
      ['a', 'b', 'c'].map((name) => [`web/${name}.yaml`, deployment(name).replace('app:1', `${name}:1`)]),
    ),
  };
  const images = ['a:2', 'b=host:5000/b', 'c=*:3'];
  const kustomize = {
    namePrefix: 'eu-',
    namespace: 'shop',
    images,
    replicas: [{ name: 'a', count: '5' }],
    commonLabels: { app: '$ARGOCD_APP_NAME' },
    forceCommonLabels: true,
    commonAnnotations: { note: 'x' },
  };
  const cwd = path.join(scratchFolder(files), 'web');
  const run = (...args) => execFileSync('kustomize', args, { cwd, encoding: 'utf8', stdio: 'pipe' });
  for (const edit of [
    'set nameprefix eu-',
    'set namespace shop',
    `set image ${images.join(' ')}`,
    'set replicas a=5',
    'add label --force app:web',
    'add annotation note:x',
  ]) {
    run('edit', ...edit.split(' '));
  }
  const result = await init({
    ...files,
    'web/.argocd-source-web.yaml': toYaml({ kustomize: { namespace: 'shop' } }),
    'app.yaml': application('web', { path: 'web', kustomize: { ...kustomize, namespace: 'overridden' } }),
  });
  expect(await result.render('in-cluster')).toEqual([...itemsOf(run('build'))].map(({ value }) => value));
});

test('carries Helm settings and several sources, and downloads nothing', async () => {
  let requests = 0;
  const server = http.createServer((_, response) => response.end(String(++requests)));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const repo = `http://127.0.0.1:${server.address().port}`;
  const helm = {
    releaseName: 'named',
    valueFiles: ['eu.yaml', '$values/values/all.yaml', 'gone.yaml'],
    ignoreMissingValueFiles: true,
    values: 'c: inline\nd: inline',
    parameters: [
      { name: 'd', value: 'x,y' },
      { name: 'list[1]', value: '7' },
      { name: 'text', value: '7', forceString: true },
    ],
    fileParameters: [{ name: 'file', path: '/values/note.txt' }],
    skipCrds: true,
    version: 'v3',
  };
  const own = { repoURL: REPO, ref: 'values' };
  const result = await init({
    ...chart('echo'),
    'echo/crds/a.yaml': config('from-crds'),
    'echo/eu.yaml': 'a: eu\nb: eu\nlist: [one, two]',
    'values/all.yaml': 'b: all\nc: all',
    'values/note.txt': 'a note',
    'first/a.yaml': [config('shared', { from: 'first' }), config('first')],
    'last/a.yaml': config('shared', { from: 'last' }),
    'apps.yaml': [
      application('local', [{ repoURL: REPO, path: 'echo', helm }, own], { ...HERE, namespace: 'shop' }),
      application(
        'both',
        ['first', 'last'].map((folder) => ({ repoURL: REPO, path: folder })),
      ),
      application('remote', [
        {
          repoURL: repo,
          chart: 'far',
          targetRevision: '1.2.3',
          helm: { valueFiles: ['values.yaml', '$values/values/all.yaml'] },
        },
        own,
      ]),
    ],
  }).finally(() => server.close());
  expect(requests).toBe(0);
  expect(result.stdout).toMatch(/^remote +far +in-cluster +not tried$/m);
  expect(result.stdout).toMatch(/helm.version: Berth has no such setting.\s+- Application local/);
  const sources = result.sources();
  expect(sources.pop().charts).toEqual([
    { repo, chart: 'far', version: '1.2.3', release: 'remote', valuesFiles: ['values/all.yaml'], hooks: true },
  ]);
  fs.writeFileSync(path.join(result.folder, 'berth.yaml'), toYaml({ ignore: ['/*', '!/berth/'], sources }));
  const { 'shop/named': named, ...rest } = await result.dataOn('in-cluster');
  expect(JSON.parse(named.values)).toEqual({
    a: 'eu',
    b: 'all',
    c: 'inline',
    d: 'x,y',
    list: ['one', 7],
    text: '7',
    file: 'a note',
  });
  expect(rest).toEqual({ 'default/first': {}, 'default/shared': { from: 'last' } });
});

test.each([
  {
    goTemplate: false,
    name: '{{path.basename}}-{{ env }}',
    folder: '{{path[0]}}/{{path.basename}}',
    whole: '{{path}}',
    server: '{{url}}',
  },
  {
    goTemplate: true,
    name: '{{ .path.basename | upper | normalize }}-{{ .env }}',
    folder: '{{ index .path.segments 0 }}/{{ .path.basename }}',
    whole: '{{ .path.path }}',
    server: '{{ .url }}',
  },
])('expands a matrix of list and directory generators: $name', async ({ goTemplate, name, folder, whole, server }) => {
  const list = { elements: ['eu', 'us'].map((env) => ({ env, url: `https://${env}.example.com` })) };
  const git = {
    repoURL: REPO,
    revision: 'HEAD',
    directories: [{ path: 'apps/*' }, { path: 'apps/old', exclude: true }],
  };
  const result = await init({
    'sets.yaml': [
      applicationSet(
        'apps',
        { matrix: { generators: [{ list }, { git }] } },
        template(name, { path: folder }, { server, namespace: name }),
        { goTemplate },
      ),
      applicationSet('unset', { git }, template(goTemplate ? '{{ .nope }}' : '{{nope}}', { path: whole }), {
        goTemplate,
      }),
      applicationSet('reviews', { pullRequest: {} }, template('x', { path: 'apps/a' })),
    ],
    'apps/a/a.yaml': config('a'),
    'apps/b/deep/kustomization.yaml': 'resources: []',
    'apps/b/b.yaml': config('b'),
    'apps/old/old.yaml': config('old'),
  });
  expect(result.clusters()).toEqual(['eu-example-com', 'us-example-com']);
  expect(result.read('berth/clusters/us-example-com.yaml')).toContain('apiEndpoint: https://us.example.com');
  expect(await result.dataOn('us-example-com')).toEqual({ 'a-us/a': {}, 'b-us/b': {} });
  expect(result.stdout).toMatch(/names a parameter that has no value.*\s+- Application .* of ApplicationSet unset/);
  expect(result.stdout).toMatch(/pullRequest generator is not followed.*\s+- ApplicationSet reviews/);
});

test('a cluster generator gives one source where it can, and one for each cluster where it cannot', async () => {
  const secret = (name, env) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, labels: { 'argocd.argoproj.io/secret-type': 'cluster', env } },
    stringData: { name, server: `https://${name}.example.com`, config: '{"bearerToken": "top-secret"}' },
  });
  const clusters = (env, more) => ({ clusters: { selector: { matchLabels: { env } }, ...more } });
  const there = { server: '{{ .server }}' };
  const result = await init({
    ...chart('echo'),
    'clusters.yaml': [secret('ash', 'prod'), secret('elm', 'prod'), secret('oak', 'dev')],
    'agent/a.yaml': config('agent'),
    'sizes/big/config.json': '{"size": 9}',
    'sets.yaml': [
      applicationSet('agent', clusters('prod'), template('{{ .name }}-agent', { path: 'agent' }, there), {
        goTemplate: true,
      }),
      applicationSet('later', clusters('qa'), template('later-{{name}}', { path: 'agent' }, { name: '{{name}}' })),
      applicationSet(
        'echo',
        {
          matrix: {
            generators: [
              clusters('prod', { values: { tier: '{{ .metadata.labels.env }}' } }),
              { git: { repoURL: REPO, files: [{ path: 'sizes/**/config.json' }] } },
            ],
          },
        },
        template('echo-{{ .name }}', { path: 'echo' }, there),
        {
          goTemplate: true,
          templatePatch: 'spec: {source: {helm: {valuesObject: {tier: {{ .values.tier }}, size: {{ .size }} }}}}',
        },
      ),
    ],
  });
  expect(result.sources().map(({ name, clusters }) => [name, clusters])).toEqual([
    ['agent', { labelSelector: { matchLabels: { env: 'prod' } } }],
    ['later', { labelSelector: { matchLabels: { env: 'qa' } } }],
    ['echo-ash', { clusterNames: ['ash'] }],
    ['echo-elm', { clusterNames: ['elm'] }],
  ]);
  expect(result.clusters()).toEqual(['ash', 'elm', 'env-qa', 'oak']);
  expect(await result.dataOn('elm')).toEqual({
    'default/agent': {},
    'default/echo-elm': { values: '{"size":9,"tier":"prod"}' },
  });
  const written = ['berth.yaml', ...result.clusters().map((name) => `berth/clusters/${name}.yaml`)].map(result.read);
  expect(written.join() + result.stdout).not.toContain('top-secret');
});

test('overlays of the same Applications are each for an Argo CD of its own', async () => {
  const overlay = (name) =>
    toYaml({
      resources: ['../../base'],
      patches: [
        { target: { kind: 'Application' }, patch: `- {op: add, path: /spec/destination/namespace, value: ${name}}` },
      ],
    });
  const result = await init({
    'argocd/base/kustomization.yaml': 'resources: [web.yaml]',
    'argocd/base/web.yaml': application('web', { path: 'web' }),
    'argocd/overlays/eu/kustomization.yaml': overlay('eu'),
    'argocd/overlays/us/kustomization.yaml': overlay('us'),
    'web/web.yaml': config('web'),
  });
  expect(result.clusters()).toEqual(['eu', 'us']);
  expect(await result.dataOn('us')).toEqual({ 'us/web': {} });
});
