import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { findTool } from '../../src/sandbox/tools.ts';
import { runTool } from '../../src/source/build/tool.ts';
import { Reader } from '../../src/source/reader.ts';
import { scratchFolder } from '../support/files.ts';
import {
  configMap,
  deployment,
  errorsOf,
  namesOf,
  objectsOf,
  problemsOf,
  read,
  readFolder,
  treeOf,
  useBuildTools,
} from './support.ts';

beforeAll(useBuildTools);
afterEach(() => vi.unstubAllEnvs());

const OVERLAY = {
  'base/kustomization.yaml': 'resources: [web.yaml]',
  'base/web.yaml': `# The shop front.\n${deployment('web')}`,
  'prod/kustomization.yaml': 'namespace: shop\nnamePrefix: prod-\nresources: [../base]',
};
const kustomization = (text, files = {}) => ({
  'app/kustomization.yaml': text,
  'app/a.yaml': configMap('a'),
  ...files,
});
const builtIn = (kind, rest) => `apiVersion: builtin\nkind: ${kind}\nmetadata: {name: p}\n${rest}`;

test('gives what kustomize itself builds; bases, components and inputs are not read alone', async () => {
  const files = {
    ...OVERLAY,
    'prod/kustomization.yaml': `${OVERLAY['prod/kustomization.yaml']}
components: [../debug]
patches: [{path: scale.yaml}]
patchesStrategicMerge: ['{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {a: b}}}']
transformers: [prefix.yaml, ../labels]
configMapGenerator: [{name: conf, files: [app.ini, renamed=app.ini], envs: [.env]}]
secretGenerator: [{name: db, literals: [password=hunter2]}]`,
    'prod/scale.yaml': 'apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 5}',
    'prod/prefix.yaml': builtIn('PatchTransformer', 'path: pause.json\ntarget: {kind: Deployment}'),
    'prod/pause.json': '[{"op": "add", "path": "/spec/paused", "value": true}]',
    'prod/app.ini': 'a=1\r\n',
    'prod/.env': 'MODE=live\n',
    'prod/unlisted.yaml': configMap('unlisted'),
    'labels/kustomization.yaml': 'resources: [team.yaml]',
    'labels/team.yaml': builtIn(
      'LabelTransformer',
      'labels: {team: a}\nfieldSpecs: [{path: metadata/labels, create: true}]',
    ),
    'debug/kustomization.yaml': 'apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [a.yaml]',
    'debug/a.yaml': configMap('debug'),
  };
  const built = execFileSync('kustomize', ['build', `${scratchFolder(files)}/prod`], { stdio: 'pipe' });
  const repository = await read(files);
  expect(problemsOf(repository)).toEqual([]);
  expect(repository.objects).toHaveLength(4);
  expect(objectsOf(repository)).toEqual(objectsOf(await read({ 'built.yaml': built })));
  expect(repository.skipped).toEqual([{ file: 'prod/unlisted.yaml', reason: 'not listed in prod/kustomization.yaml' }]);
});

test('a policy that the kustomization above it does not list is named, unless it is ignored', async () => {
  const files = {
    'kustomization.yaml': 'resources: [a.yaml]',
    'a.yaml': configMap('a'),
    'b.yaml': configMap('b'),
    'fleet/ash.json': '{"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster"}',
    'fleet/all.yaml': 'apiVersion: policy.karmada.io/v1alpha1\nkind: PropagationPolicy',
  };
  const message = expect.stringContaining('kustomization.yaml does not list it');
  expect((await read(files)).problems).toEqual(
    ['fleet/all.yaml', 'fleet/ash.json'].map((file) => ({ severity: 'warning', file, message })),
  );
  expect((await read({ ...files, 'berth.yaml': 'ignore: [fleet/]' })).problems).toEqual([]);
});

test('a source folder reaches a base beside it, and files and links anywhere in the repository', async () => {
  const files = {
    ...OVERLAY,
    'prod/kustomization.yaml': 'resources: [link, ../shared/a.yaml]',
    'prod/link': { to: '../base' },
    'shared/a.yaml': configMap('a'),
  };
  const places = ({ objects }) => objects.map(({ file, line }) => `${file}:${line}`);
  expect(places(await read(files, { folder: 'prod' }))).toEqual(['../shared/a.yaml:1', '../base/web.yaml:2']);
  expect(problemsOf(await read(files))).toEqual([]);
});

test('builds again only when an input changes', async () => {
  const reader = new Reader();
  const first = await reader.read(treeOf(OVERLAY));
  expect((await reader.read(treeOf({ ...OVERLAY, 'base/README.md': 'Hello' }))).objects[0]).toBe(first.objects[0]);
  const changed = await reader.read(treeOf({ ...OVERLAY, 'base/web.yaml': deployment('web', 7) }));
  expect(objectsOf(changed)).toMatchObject([{ metadata: { name: 'prod-web' }, spec: { replicas: 7 } }]);
});

test('a file may move into a build, but may not drop out of one unlisted', async () => {
  const inForce = await read({ 'app/a.yaml': configMap('a'), 'app/b.yaml': configMap('b') });
  const files = kustomization('namePrefix: x-\nresources: [a.yaml]', { 'app/b.yaml': configMap('b') });
  expect(errorsOf(await read(files, { inForce }))).toEqual([expect.stringMatching(/^app\/b.yaml gave 1 object/)]);
});

test.each([
  [
    { ...OVERLAY, 'base/web.yaml': deployment('web', -1) },
    /^base\/web.yaml:6 Deployment shop\/prod-web: spec.replicas .*Built by prod\/kust/,
  ],
  [{ ...OVERLAY, 'base/web.yaml': configMap('a', ' data: {}') }, /^base\/web.yaml:5 This is not valid YAML/],
  [
    { ...OVERLAY, 'copy/Kustomization': OVERLAY['prod/kustomization.yaml'] },
    /defined twice, at .*built by copy\/Kust.*built by prod\/kust/,
  ],
  [
    kustomization('resources:\n- a.yaml\n- b.yaml'),
    /^app\/kustomization.yaml:3 resources\[1\] "b.yaml" does not exist/,
  ],
  [kustomization('resource: [a.yaml]'), /:1 resource is not a field. Did you mean resources\?/],
  [kustomization('resources: [.]'), /includes itself/],
  [kustomization(''), /is empty/],
  [kustomization('helmCharts: [{name: a}]'), /helmCharts\[0\].name has no repo/],
  [kustomization('resources: [a.yaml]', { 'app/kustomization.yml': '' }), /takes only one/],
  [
    kustomization('resources: [a.yaml]\nreplicas: [{name: b, count: 1}]'),
    /^app\/kustomization.yaml kustomize cannot build this: resource with name b [^/]*$/,
  ],
  [
    kustomization('resources: [out.yaml]', { 'app/out.yaml': { to: '../../x.yaml' } }),
    /goes through the symbolic link app\/out.yaml/,
  ],
])('mistake %# is one clear error', async (files, expected) => {
  expect(errorsOf(await read(files))).toEqual([expect.stringMatching(expected)]);
});

test.each([
  kustomization('secretGenerator: [{name: db, literals: [hunter2]}]'),
  kustomization('secretGenerator: [{name: db, literals: [a=hunter2, a=hunter2]}]'),
  kustomization('resources: [s.yaml]', { 'app/s.yaml': 'apiVersion: v1\nkind: Secret\nstringData: {a: hunter2}' }),
  kustomization('resources: [a.yaml]\npatches: [{patch: "{kind: Secret, stringData: {a: hunter2}}"}]'),
])('a failure does not quote a secret (%#)', async (files) => {
  expect(errorsOf(await read(files))).toEqual([expect.stringMatching(/^(?!.*hunter2).*kustomize cannot build/)]);
});

describe('off unless the operator turns it on', () => {
  test('remote files, however they are named', async () => {
    let requests = 0;
    const server = http
      .createServer((_, response) => response.end(configMap(`remote${++requests}`)))
      .listen(0, '127.0.0.1');
    await once(server, 'listening');
    const url = `http://127.0.0.1:${server.address().port}/a.yaml`;
    try {
      for (const text of [
        `resources: [${url}]`,
        `Resources: [${url}]`,
        `patches: [{PATH: ${url}}]`,
        `configMapGenerator: [{name: a, files: [a=${url}]}]`,
        `transformers: [${url}]`,
        `transformers: [${JSON.stringify(builtIn('PatchTransformer', `path: ${url}`))}]`,
      ]) {
        expect(errorsOf(await read(kustomization(text)))).toEqual([
          expect.stringContaining('pass --allow-remote-bases'),
        ]);
      }
      expect(requests).toBe(0);
      const [reader, tree] = [new Reader({ allowRemoteBases: true }), treeOf(kustomization(`resources: [${url}]`))];
      expect([namesOf(await reader.read(tree)), namesOf(await reader.read(tree))]).toEqual([['remote1'], ['remote2']]);
    } finally {
      server.close();
    }
  });

  test('paths outside the repository', async () => {
    const outside = scratchFolder({ 'kustomization.yaml': 'resources: [x.yaml]', 'x.yaml': configMap('x') });
    for (const reference of [`${outside}/x.yaml`, `../../${outside.split('/').at(-1)}`]) {
      const files = kustomization(`resources: [${reference}]`);
      expect(errorsOf(await readFolder(files))).toEqual([expect.stringContaining('pass --allow-outside')]);
      expect(namesOf(await readFolder(files, { allowOutside: true }))).toEqual(['x']);
    }
  });

  test("exec plugins, which do not see Berth's tokens", async () => {
    vi.stubEnv('BERTH_GIT_TOKEN', '-token');
    const mark = `${scratchFolder()}/ran`;
    const files = kustomization('generators: [plugin.yaml]', {
      'app/plugin.yaml':
        'apiVersion: a.io/v1\nkind: A\nmetadata:\n  name: a\n  annotations:\n    config.kubernetes.io/function: "exec: {path: ./make.sh}"',
      'app/make.sh': `#!/bin/sh\ncat > ${mark}\necho "${configMap('made$BERTH_GIT_TOKEN')}"`,
    });
    expect(errorsOf(await read(files))).toEqual([expect.stringContaining('pass --allow-exec')]);
    expect(fs.existsSync(mark)).toBe(false);
    expect(namesOf(await read(files, { allowExec: true }))).toEqual(['made']);

    const bin = scratchFolder();
    fs.symlinkSync(await findTool('kubectl'), `${bin}/kubectl`);
    vi.stubEnv('PATH', bin);
    const withKubectl = await read(files, { allowExec: true });
    expect([withKubectl.transient, errorsOf(withKubectl)]).toEqual([
      true,
      [expect.stringMatching(/kubectl cannot run plugins.*Install/)],
    ]);
    expect(namesOf(await read(OVERLAY, { allowExec: true }))).toEqual(['prod-web']);
  });
});

test('without kustomize, kubectl builds; without either, the error says what to install', async () => {
  const [kubectl, bin, reader] = [await findTool('kubectl'), scratchFolder(), new Reader()];
  vi.stubEnv('PATH', bin);
  const missing = await reader.read(treeOf(OVERLAY));
  expect([missing.transient, errorsOf(missing)]).toEqual([true, [expect.stringMatching(/kustomize.*Install.*https:/)]]);
  fs.symlinkSync(kubectl, `${bin}/kubectl`);
  expect(namesOf(await reader.read(treeOf(OVERLAY)))).toEqual(['prod-web']);
});

test('a tool is stopped at the limits of time and output', async () => {
  await expect(runTool('sleep', ['60'], scratchFolder(), 50)).rejects.toThrow('ran past the limit');
  await expect(runTool('yes', [], scratchFolder())).rejects.toThrow('past the limit of 32 MiB');
});
