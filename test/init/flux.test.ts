import { beforeAll, expect, test, vi } from 'vitest';
import { toYaml } from '../../src/api/yaml.ts';
import { SAVED_AS } from '../source/support.ts';
import { scratchRepository } from '../support/files.ts';
import { newKey } from '../support/sops.ts';
import { config, init, REPO, ref } from './support.ts';

let key;
beforeAll(async () => {
  key = await newKey();
});

const kustomization = (name, path, spec = {}, namespace = 'flux-system') => ({
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
  kind: 'Kustomization',
  metadata: { name, namespace },
  spec: { path, prune: true, sourceRef: { kind: 'GitRepository', name: 'flux-system' }, ...spec },
});
const gitRepository = (name, url, branch = 'main') => ({
  apiVersion: 'source.toolkit.fluxcd.io/v1',
  kind: 'GitRepository',
  metadata: { name, namespace: 'flux-system' },
  spec: { url, ref: { branch } },
});
const from = (name, kind = 'GitRepository') => ({ sourceRef: { kind, name } });
const inFlux = { namespace: 'flux-system' };

test('follows each cluster through what its Kustomizations build', async () => {
  const cluster = (name) => ({
    [`clusters/${name}/flux-system/kustomization.yaml`]: 'resources: [gotk-components.yaml, gotk-sync.yaml]',
    [`clusters/${name}/flux-system/gotk-components.yaml`]: config(
      'controller',
      {},
      { labels: { 'app.kubernetes.io/part-of': 'flux' } },
    ),
    [`clusters/${name}/flux-system/gotk-sync.yaml`]: [
      gitRepository('flux-system', REPO),
      kustomization('flux-system', `./clusters/${name}`),
    ],
    [`clusters/${name}/vars.yaml`]: config('vars', { DOMAIN: `${name}.example.com` }, inFlux),
    [`clusters/${name}/apps.yaml`]: SAVED_AS['UTF-16 and CRLF'](
      toYaml(
        kustomization('apps', './apps', {
          dependsOn: [{ name: 'infra' }],
          patches: [
            { target: { kind: 'Kustomization' }, patch: `- {op: add, path: /spec/nameSuffix, value: -${name}}` },
          ],
        }),
      ),
    ),
    [`clusters/${name}/infra.yaml`]: kustomization('infra', './infra', {
      serviceAccountName: 'ops',
      targetNamespace: 'ops',
      commonMetadata: { labels: { team: 'ops' } },
    }),
  });
  const result = await init({
    ...cluster('production'),
    ...cluster('staging'),
    '.sourceignore': 'draft-*.yaml\r\n',
    'apps/shop/kustomization.yaml': 'namespace: flux-system\nresources: [web.yaml]',
    'apps/shop/web.yaml': kustomization(
      'web',
      'apps/shop/web',
      {
        targetNamespace: 'shop',
        components: ['../../../extra', '../../../gone'],
        ignoreMissingComponents: true,
        postBuild: { substitute: { APP: 'web' }, substituteFrom: [{ kind: 'ConfigMap', name: 'vars' }] },
      },
      'replaced',
    ),
    'apps/shop/web/web.yaml': config('web', { host: `${ref('APP')}.${ref('DOMAIN')}` }),
    'extra/kustomization.yaml': 'kind: Component\nresources: [flags.yaml]',
    'extra/flags.yaml': config(`${ref('APP')}-flags`),
    'infra/agent.yaml': config('agent'),
    'infra/draft-next.yaml': config('next'),
    'archive/old/web.yaml': config('old'),
  });
  expect(result.clusters()).toEqual(['production', 'staging']);
  expect(
    result
      .sources()
      .map(({ name }) => name)
      .sort(),
  ).toEqual(['infra', 'production', 'staging', 'web-production', 'web-staging']);
  expect(await result.plan()).toMatchObject({ status: 0, stdout: expect.not.stringMatching(/warning/i) });
  for (const name of result.clusters()) {
    expect(await result.dataOn(name)).toEqual({
      'flux-system/vars': { DOMAIN: `${name}.example.com` },
      'ops/agent': {},
      [`shop/web-${name}`]: { host: `web.${name}.example.com` },
      [`shop/web-flags-${name}`]: {},
    });
  }
  expect(await result.render('staging')).toContainEqual(
    expect.objectContaining({ metadata: expect.objectContaining({ name: 'agent', labels: { team: 'ops' } }) }),
  );
  for (const text of [result.stdout, result.read('berth.yaml')]) {
    expect(text).toMatch(/serviceAccountName: .*\s+.* Kustomization flux-system\/infra \(ops\)/);
    expect(text).toMatch(/No source reads these.*\s+.* archive\n/);
    expect(text).toContain('clusters/staging/flux-system/gotk-sync.yaml');
  }
});

test('carries dependsOn over, through Kustomizations that give no source', async () => {
  const needs = (...names) => ({ dependsOn: names.map((name) => (name.name ? name : { name })) });
  const leaf = (name, spec, namespace) => kustomization(name, `apps/${name}`, { ...spec, sourceRef }, namespace);
  const sourceRef = { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' };
  const names = ['crds', 'operator', 'db', 'web', 'late', 'hen', 'egg'];
  const cluster = (name) => [
    leaf('crds', { healthChecks: [] }),
    kustomization('platform', 'platform', { ...needs('crds'), wait: true }),
    kustomization('asleep', 'apps/late', { ...needs('platform'), suspend: true }),
    leaf('db', { healthChecks: [{ kind: 'StatefulSet', name: 'pg' }], namePrefix: `${name}-` }, 'data'),
    leaf('web', needs({ name: 'db', namespace: 'data' }, 'elsewhere')),
    leaf('late', needs('asleep')),
    leaf('hen', needs('egg')),
    leaf('egg', needs('hen')),
  ];
  const result = await init({
    'clusters/a/all.yaml': cluster('a'),
    'clusters/b/all.yaml': cluster('b'),
    'platform/operator.yaml': leaf('operator', { wait: true }),
    ...Object.fromEntries(names.map((name) => [`apps/${name}/it.yaml`, config(name)])),
  });
  const order = Object.fromEntries(result.sources().map(({ name, dependsOn, wait }) => [name, { dependsOn, wait }]));
  expect(order).toEqual({
    crds: { wait: false },
    operator: { dependsOn: ['crds'] },
    late: { dependsOn: ['crds', 'operator'] },
    'db-a': {},
    'db-b': {},
    'web-a': { dependsOn: ['db-a'] },
    'web-b': { dependsOn: ['db-b'] },
    egg: { dependsOn: ['hen'] },
    hen: { wait: false },
  });
  expect(result.stdout).toMatch(/nothing waits for these.*\s+.*flux-system\/asleep\s+.*flux-system\/elsewhere/);
  expect(result.stdout).toMatch(/wait for each other.*\s+.*egg → .*hen → .*egg/);
  expect(result.stdout).toMatch(/healthChecks: .*\s+.*data\/db/);
  expect((await result.plan()).status).toBe(0);
});

test('names what it cannot carry over, and the rest plans', async () => {
  const { work, git } = scratchRepository({
    'kubernetes/flux/cluster/all.yaml': [
      gitRepository('same', 'ssh://git@git.example.com/shop/fleet.git'),
      gitRepository('other', 'https://bot:hunter22@git.example.com/shop/other'),
      gitRepository('next', REPO, 'next'),
      kustomization('a', 'apps/a', from('same')),
      kustomization('rival', 'apps/rival'),
      kustomization('other', 'apps/a', from('other')),
      kustomization('next', 'apps/a', from('next')),
      kustomization('far', 'apps/a', { kubeConfig: { secretRef: { name: 'far' } } }),
      kustomization('asleep', 'apps/vars', { suspend: true }),
      kustomization('gone', 'apps/gone'),
      kustomization('broken', 'apps/broken'),
      kustomization('vars', 'apps/vars', { postBuild: { substituteFrom: [{ kind: 'Secret', name: 'by-hand' }] } }),
    ],
    'apps/a/a.yaml': config('a', { from: 'a' }),
    'apps/rival/a.yaml': [config('a', { from: 'rival' }), config('b')],
    'apps/broken/kustomization.yaml': 'resources: [nowhere.yaml]',
    'apps/vars/a.yaml': config('vars', { token: `x${ref('TOKEN')}` }),
  });
  git('remote', 'set-url', 'origin', REPO);
  const result = await init(work);
  expect((await result.plan()).status).toBe(0);
  expect(Object.keys(await result.dataOn('default')).sort()).toEqual([
    'default/a',
    'default/b',
    'flux-system/next',
    'flux-system/other',
    'flux-system/same',
  ]);
  const text = result.stdout.replace(/\s+/g, ' ');
  for (const expected of [
    'another repository, https://git.example.com/shop/other. - Kustomization flux-system/other',
    'at next, and Berth reads one branch of one repository. - Kustomization flux-system/next',
    'through kubeConfig. - Kustomization flux-system/far',
    'It is suspended.',
    'Its path apps/gone does not exist',
    '"nowhere.yaml" does not exist',
    'It needs variables from Secret flux-system/by-hand',
    'ConfigMap default/a (Kustomization flux-system/a, then Kustomization flux-system/rival)',
  ]) {
    expect(text).toContain(expected);
  }
  expect(result.read('berth.yaml')).toContain('  # - name: asleep\n  #   path: apps/vars\n');
  expect(result.read('berth.yaml') + text).not.toContain('hunter22');
});

test('sees through an ArtifactGenerator, and takes a shared folder for no cluster', async () => {
  const generator = {
    apiVersion: 'source.extensions.fluxcd.io/v1beta1',
    kind: 'ArtifactGenerator',
    metadata: { name: 'split', ...inFlux },
    spec: {
      sources: [{ alias: 'all', kind: 'GitRepository', name: 'flux-system' }],
      artifacts: [
        { name: 'apps', copy: [{ from: '@all/apps/eu/**', to: '@artifact/eu/' }] },
        { name: 'moved', copy: [{ from: '@all/apps/eu/**', to: '@artifact/us/' }] },
      ],
    },
  };
  const result = await init({
    'clusters/base/kustomization.yaml': 'resources: [all.yaml]',
    'clusters/base/all.yaml': [
      generator,
      kustomization('apps', './eu', from('apps', 'ExternalArtifact')),
      kustomization('moved', './us', from('moved', 'ExternalArtifact')),
    ],
    'clusters/eu/kustomization.yaml': 'resources: [../base, more.yaml]',
    'clusters/eu/more.yaml': kustomization('more', 'more'),
    'apps/eu/a.yaml': config('a'),
    'more/b.yaml': config('b'),
  });
  expect(result.clusters()).toEqual(['eu']);
  expect(await result.dataOn('eu')).toEqual({ 'default/a': {}, 'default/b': {} });
  expect(result.stdout).toContain('ExternalArtifact flux-system/moved, which filters, merges or rearranges files.');
});

test("variables may come from an encrypted Secret, and no Secret's value is written", async () => {
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'vars', ...inFlux },
    stringData: { HOST: 'hidden-host' },
  };
  const postBuild = { substituteFrom: [{ kind: 'Secret', name: 'vars' }] };
  vi.stubEnv('SOPS_AGE_KEY_FILE', key.env.SOPS_AGE_KEY_FILE);
  const result = await init({
    'clusters/eu/all.yaml': [
      kustomization('apps', 'apps', { postBuild }),
      kustomization('vars', 'vars', { decryption: { provider: 'sops' } }),
    ],
    'vars/secret.yaml': key.seal(toYaml(secret)),
    'apps/a.yaml': config('a', { url: `https://${ref('HOST')}` }),
    'apps/child.yaml': kustomization('child', 'child', { postBuild: { substitute: { COPY: ref('HOST') } } }),
    'child/b.yaml': config('b', { copy: ref('COPY') }),
  });
  expect(await result.dataOn('eu')).toEqual({ 'default/a': { url: 'https://hidden-host' }, 'flux-system/vars': {} });
  expect(result.stdout).toMatch(/has a Secret's value.*\s+- Kustomization flux-system\/child/);
  expect(result.read('berth.yaml')).not.toMatch(/hidden-host|COPY/);
  vi.unstubAllEnvs();
});

test('a source that spans the repository passes over the Clusters', async () => {
  const result = await init({ 'all.yaml': [kustomization('all', './'), config('a')] });
  expect(await result.dataOn('default')).toEqual({ 'default/a': {} });
  expect(result.stdout).toContain('has to pass over berth.yaml and berth/');
});
