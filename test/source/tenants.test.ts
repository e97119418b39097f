import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { matchesPattern, sharedPatterns } from '../../src/api/tenancy.ts';
import { WholeReader } from '../../src/source/whole.ts';
import { crd } from '../e2e/objects.ts';
import { newKey, PASSWORD, secret } from '../support/sops.ts';
import { configMap, errorsOf, namesOf, treeOf, useBuildTools } from './support.ts';

const SHOP = 'name: shop, path: teams/shop, namespaces: [shop, shop-*], namespace: shop';
const BLOG = 'name: blog, path: teams/blog, namespaces: [blog], namespace: blog';
const settings = (...sources) => `sources:\n${sources.map((one) => `  - {${one}}\n`).join('')}`;
const FILES = {
  'berth.yaml': settings(SHOP, BLOG),
  'teams/shop/own.yaml': configMap('own'),
  'teams/blog/theirs.yaml': configMap('theirs'),
};
const read = (files, { folder, ...options } = {}) =>
  new WholeReader(options).read(treeOf({ ...FILES, ...files }), {
    folder,
  });
const errors = async (...given) => errorsOf(await read(...given));
const manifest = (apiVersion, kind, rest = '') =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: x\n${rest}`;
const POLICY = 'policy.karmada.io/v1alpha1';
const SELECTORS = 'spec:\n  resourceSelectors:\n    - {apiVersion: v1, kind: ConfigMap}\n';

beforeAll(useBuildTools);

describe('berth.yaml', () => {
  const A = 'name: a, path: a';
  test.each([
    [`${A}, namespaces: []`, 'namespaces is empty'],
    [`${A}, namespaces: [Shop]`, 'namespaces[0] cannot be "Shop"'],
    [`${A}, namespaces: ["a?"]`, 'namespaces[0] cannot be "a?"'],
    [`${A}, namespaces: [a], namespace: b`, 'namespace cannot be "b"'],
    [`${A}, namespaces: ["*-prod"]`, 'namespaces has *-prod, and the tenant shop has shop-* on the same clusters'],
    [`${A}, shared: [base]`, 'shared is for a tenant'],
    [`${A}, namespaces: [a], shared: [base], repo: /a.git`, 'shared is for the main repository'],
    [`${A}, serviceAccount: deployer`, 'serviceAccount is for a tenant'],
    [`${A}, namespaces: [a], serviceAccount: "a:b"`, 'serviceAccount cannot be "a:b"'],
    [`${A}, branch: main`, 'branch is for another repository'],
    [`${A}, repo: /a.git, branch: "a..b"`, 'branch cannot be "a..b"'],
    [`${A}, removals: {maxObjects: 1}`, 'removals is for a tenant'],
    [`${A}, repo: "ftp://git.example/a"`, 'repo cannot be used'],
    [`${A}, repo: "https://me:hunter2@git.example/a"`, 'repo holds a password'],
    [`${A}, repo: "https://hunter2@git.example/a"`, 'repo holds a password'],
    [`${A}, repo: "ssh://me:hunter2@git.example/a"`, 'repo cannot be used'],
    ['name: a, path: link, namespaces: [a]', 'path goes through a symbolic link'],
    [`${A}, namespaces: [a], shared: [teams]`, 'shared has "teams", which reaches into the folder of the tenant shop'],
    [
      `${A}, namespaces: [a], shared: [a/../teams/shop/own.yaml]`,
      'shared has "a/../teams/shop/own.yaml", which reaches',
    ],
    [`${A}, namespaces: [a], shared: [.]`, 'shared has ".", which holds all of the root'],
    [`${A}, dependsOn: [shop]`, 'dependsOn[0] cannot be "shop"'],
    [`${A}, namespaces: [a], dependsOn: [shop]`, 'dependsOn[0] cannot be "shop"'],
    [
      `${A}, postBuild: {substituteFrom: [{kind: ConfigMap, name: own, source: shop}]}`,
      'postBuild.substituteFrom[0].source',
    ],
  ])('refuses {%s}', async (source, text) => {
    const found = await errors({ 'berth.yaml': settings(SHOP, source), 'a/a.yaml': configMap('a'), link: { to: 'a' } });
    expect(found).toEqual([expect.stringContaining(`berth.yaml:3 sources[1].${text}`)]);
    expect(found[0]).not.toContain('hunter2');
  });

  test.each(['teams', 'teams/shop', 'teams/shop/deep', 'link'])(
    "refuses a source in %s beside a tenant's folder",
    async (path) => {
      const files = { 'berth.yaml': settings(SHOP, `name: a, path: ${path}`), link: { to: 'teams/shop' } };
      expect(await errors(files)).toEqual([
        expect.stringContaining('berth.yaml:2 sources[0].path overlaps the folder of the source a'),
      ]);
    },
  );

  test.each(['.', '..', '../fleet'])('refuses a tenant in %s, which would have berth.yaml', async (path) => {
    const files = { 'fleet/berth.yaml': settings(`name: a, path: ${path}, namespaces: [a]`) };
    expect(await errors(files, { folder: 'fleet' })).toEqual([
      expect.stringContaining('berth.yaml:2 sources[0].path holds berth.yaml'),
    ]);
  });

  test('takes no values across the border where no source is named', async () => {
    const taking = (name) => `postBuild: {substituteFrom: [{kind: ConfigMap, name: ${name}}]}`;
    const files = { 'a/a.yaml': configMap('roots') };
    expect(
      await errors({
        ...files,
        'berth.yaml': settings(`${SHOP}, ${taking('roots')}`, BLOG, `name: a, path: a, ${taking('theirs')}`),
      }),
    ).toEqual([
      expect.stringMatching(/^berth.yaml:2 .*"roots", which is not in the source shop/),
      expect.stringMatching(/^berth.yaml:4 .*"theirs", which is not in the repository/),
    ]);
  });

  test('lets a tenant wait for a source of the root, and share a base', async () => {
    const sources = settings(`${SHOP}, dependsOn: [infra], shared: [base]`, BLOG, 'name: infra, path: infra');
    const repository = await read({
      'berth.yaml': sources,
      'infra/a.yaml': configMap('infra'),
      'base/b.yaml': configMap('base'),
      'base/kustomization.yaml': 'resources: [b.yaml]',
      'teams/shop/kustomization.yaml': 'resources: [own.yaml, ../../base]',
    });
    expect([errorsOf(repository), namesOf(repository)]).toEqual([[], ['base', 'infra', 'own', 'theirs']]);
  });

  test('two patterns meet exactly when some name matches both', () => {
    const words = (letters, length) =>
      length === 0
        ? ['']
        : ['', ...words(letters, length - 1).flatMap((word) => letters.map((letter) => word + letter))];
    const [patterns, names] = [words(['a', 'b', '*'], 3).slice(1), words(['a', 'b'], 6)];
    for (const [one, other] of patterns.flatMap((a) => patterns.map((b) => [a, b]))) {
      const meet = names.some((name) => matchesPattern(one, name) && matchesPattern(other, name));
      expect([one, other, !!sharedPatterns({ namespaces: [one] }, { namespaces: [other] })]).toEqual([
        one,
        other,
        meet,
      ]);
    }
  });
});

describe("a tenant's files are read only as its own", () => {
  test.each([
    [{ 'all/kustomization.yaml': 'resources: [../teams/shop/own.yaml]' }, 'all/kustomization.yaml:1'],
    [{ 'link.yaml': { to: 'teams/shop/own.yaml' } }, 'link.yaml'],
  ])('not through %j', async (files, place) => {
    expect(await errors(files)).toEqual([expect.stringMatching(`^${place} .*is in the folder of the tenant shop`)]);
  });

  test('not through a link to the folder above', async () => {
    const { objects } = await read({
      'berth.yaml': settings(SHOP, BLOG, 'name: a, path: a'),
      'a/all': { to: '../teams' },
    });
    expect(objects.map(({ sourceName }) => sourceName)).toEqual(['shop', 'blog']);
  });

  test('not by its neighbour in another repository, though both may read the rest', async () => {
    const other = {
      'base/b.yaml': configMap('base'),
      'base/kustomization.yaml': 'resources: [b.yaml]',
      'teams/shop/kustomization.yaml': 'resources: [../blog]',
      'teams/blog/kustomization.yaml': 'resources: [../../base]',
    };
    const sources = settings(`${SHOP}, repo: /teams.git`, `${BLOG}, repo: /teams.git`);
    const repository = await new WholeReader().read(treeOf({ 'berth.yaml': sources }), {
      treeOf: async () => ({ tree: treeOf(other) }),
    });
    expect(errorsOf(repository)).toEqual([
      expect.stringMatching(/^teams\/shop\/kustomization.yaml:1 .*folder of another tenant/),
    ]);
    expect(namesOf(repository)).toEqual(['base']);
  });
});

describe("a tenant's objects", () => {
  const override = (rule) => manifest(POLICY, 'OverridePolicy', `spec:\n  overriders:\n    ${rule}\n`);
  test.each([
    [
      configMap('x', '  namespace: blog\n'),
      5,
      'ConfigMap blog/x: is outside the namespaces of the tenant shop: shop, shop-*.',
    ],
    [configMap('x', `  namespace: shop-\${cluster.name}\n`), 5, 'metadata.namespace cannot be'],
    [manifest('v1', `\${cluster.labels.kind:-ConfigMap}`), 2, 'kind cannot be'],
    [
      `apiVersion: v1\nkind: List\nitems:\n  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n`,
      4,
      'is cluster-scoped',
    ],
    [manifest('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', '  namespace: shop\n'), 2, 'is cluster-scoped'],
    [manifest('cert-manager.io/v1', 'ClusterIssuer', '  namespace: shop\n'), 2, 'is cluster-scoped'],
    [manifest('example.com/v1', 'Widget', '  namespace: shop\n'), 2, 'not known to be namespaced'],
    [
      manifest(POLICY, 'ClusterPropagationPolicy', `${SELECTORS}  placement: {}\n`),
      2,
      'Use the kind PropagationPolicy.',
    ],
    [
      manifest(POLICY, 'PropagationPolicy', `${SELECTORS.replace('}', ', namespace: blog}')}  placement: {}\n`),
      7,
      'is outside',
    ],
    [override('plaintext: [{path: /metadata/namespace, operator: replace, value: blog}]'), 7, 'could change'],
    [override('plaintext: [{path: /metadata, operator: replace, value: {}}]'), 7, 'could change'],
    [
      manifest(
        'apps.karmada.io/v1alpha1',
        'WorkloadRebalancer',
        'spec:\n  workloads:\n    - {apiVersion: apps/v1, kind: Deployment, name: web, namespace: blog}\n',
      ),
      7,
      'spec.workloads[0] is outside',
    ],
  ])('%j is refused at its line, and only that tenant is unread', async (text, line, message) => {
    const repository = await read({ 'teams/shop/x.yaml': text });
    expect(repository.problems).toMatchObject([
      { severity: 'error', source: 'shop', file: 'teams/shop/x.yaml', line, message: expect.stringContaining(message) },
    ]);
    expect(namesOf(repository)).toEqual(['theirs']);
  });

  test('only the root can say that a kind is namespaced', async () => {
    const widget = { 'teams/shop/x.yaml': manifest('example.com/v1', 'Widget') };
    const listed = (rest) => ({
      ...widget,
      'berth.yaml': `${FILES['berth.yaml']}kinds: [{apiVersion: example.com/v1, kind: Widget${rest}}]`,
    });
    const definition = JSON.stringify(crd('example.com', 'Widget'));
    expect(await errors(listed(', scope: Namespaced'))).toEqual([]);
    expect(await errors({ ...widget, 'crd.json': definition })).toEqual([]);
    expect(await errors(listed(''))).toEqual([expect.stringContaining('not known to be namespaced')]);
    expect(await errors({ ...widget, 'teams/shop/crd.json': definition })).toHaveLength(2);
  });

  test('are judged after kustomize, Helm and postBuild', async () => {
    expect(await errors({ 'teams/shop/kustomization.yaml': 'namespace: blog\nresources: [own.yaml]' })).toEqual([
      expect.stringMatching(/^teams\/shop\/own.yaml:\d+ ConfigMap blog\/own: is outside/),
    ]);
    expect(
      await errors({
        'berth.yaml': settings(`${SHOP}, postBuild: {substitute: {NS: blog}}`),
        'teams/shop/own.yaml': configMap('own', `  namespace: \${NS}\n`),
      }),
    ).toEqual([expect.stringMatching(/^teams\/shop\/own.yaml:5 ConfigMap blog\/own: is outside/)]);
    const old = `{{ if semverCompare "<1.30-0" .Capabilities.KubeVersion.Version }}blog{{ else }}shop{{ end }}`;
    const at = (name, version) => ({
      apiVersion: 'cluster.karmada.io/v1alpha1',
      kind: 'Cluster',
      metadata: { name },
      status: { kubernetesVersion: version },
    });
    expect(
      await errors({
        'berth.yaml': settings(`${SHOP}, charts: [{path: teams/shop/chart}]`),
        'ash.json': JSON.stringify(at('ash', 'v1.33.0')),
        'birch.json': JSON.stringify(at('birch', 'v1.29.0')),
        'teams/shop/chart/Chart.yaml': 'apiVersion: v2\nname: web\nversion: 1.0.0\n',
        'teams/shop/chart/templates/x.yaml': configMap('x', `  namespace: ${old}\n`),
      }),
    ).toEqual([expect.stringMatching(/^teams\/shop\/chart\/templates\/x.yaml.* ConfigMap blog\/x: is outside/)]);
  });

  test("are bounded in number, and so are its rollouts under the root's policy", async () => {
    const many = (count, make) => ({
      'teams/shop/own.yaml': Array.from({ length: count }, (_, at) => make(at)).join('---\n'),
    });
    expect(await errors(many(5001, (at) => configMap(`c${at}`)))).toEqual([
      'teams/shop/own.yaml:25001 ConfigMap shop/c5000: takes the tenant shop past its limit of 5,000 objects.',
    ]);
    const spread = (count) => ({
      ...many(count, (at) => configMap('c', `  namespace: shop-${at}\n`)),
      'careful.yaml': manifest('berth.dev/v1alpha1', 'ClusterRolloutPolicy', 'spec: {stages: [{name: all}]}'),
    });
    expect(await errors(spread(50))).toEqual([]);
    expect(await errors(spread(51))).toEqual([expect.stringContaining('past its limit of 50 rollouts')]);
  });
});

test("another's encrypted manifest is refused, however a build would rename or wrap it", async () => {
  const key = await newKey();
  vi.stubEnv('SOPS_AGE_KEY_FILE', key.env.SOPS_AGE_KEY_FILE);
  onTestFinished(() => vi.unstubAllEnvs());
  const plain = (namespace) => secret('db', `  namespace: ${namespace}\nstringData:\n  password: ${PASSWORD}\n`);
  const built = (text, kustomization = 'resources: [own.yaml]') =>
    errors(
      { 'teams/shop/own.yaml': text, 'teams/shop/kustomization.yaml': `namespace: shop\n${kustomization}` },
      { sops: 'decrypt' },
    );
  const refused = (place) => [
    expect.stringMatching(`^teams/shop/${place} was encrypted for a namespace that is outside`),
  ];
  const theirs = key.seal(plain('blog'));
  expect(await built(key.seal(plain('shop-a')))).toEqual([]);
  expect(await built(theirs)).toEqual(refused('own.yaml:5'));
  expect(await built(key.encrypt(plain('blog')))).toEqual(refused('own.yaml:5'));
  expect(await built(theirs, 'secretGenerator: [{name: loot, files: [own.yaml]}]')).toEqual(refused('\\S+'));
  expect(await built(theirs.replace('namespace: blog', 'namespace: shop'))).toEqual([
    expect.stringContaining('its MAC is wrong'),
  ]);
});
