import { describe, expect, test } from 'vitest';
import { configMap, deployment, errorsOf, namesOf, objectsOf, policy, problemsOf, read, utf16 } from './support.ts';

const json = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });
const object = (apiVersion, kind, rest = '') =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: x\n${rest}`;

describe('files that give objects', () => {
  test('any letter case of the endings, Lists, and streams of JSON', async () => {
    const repository = await read({
      'A.YAML': configMap('a'),
      'deep/b.Yml': `${configMap('b')}---\n${configMap('c')}`,
      'd.JSON': JSON.stringify(json('d'), null, '\t'),
      'list.yaml': `apiVersion: v1\nkind: List\nitems:\n- ${JSON.stringify(json('e'))}\n- ${JSON.stringify(json('f'))}`,
      'stream.json': `${JSON.stringify(json('g'))}\n${JSON.stringify(json('h'))}\n`,
      'typed.json': '{"apiVersion":"v1","kind":"ConfigMapList","items":[{"metadata":{"name":"i"}}]}',
    });
    expect(problemsOf(repository)).toEqual([]);
    expect(namesOf(repository).join('')).toBe('abcdefghi');
  });

  test('a long List keeps its line numbers', async () => {
    const items = Array.from(
      { length: 2000 },
      (_, n) => `- ${configMap(n === 1500 ? 'Bad' : `c${n}`).replace(/\n(?=.)/g, '\n  ')}`,
    );
    const repository = await read({ 'all.yaml': `apiVersion: v1\nitems:\n${items.join('')}kind: List\n` });
    expect(repository.objects).toHaveLength(1999);
    expect(problemsOf(repository)).toEqual([expect.stringMatching(/^all.yaml:6006 ConfigMap Bad: metadata.name/)]);
  });

  test('a map merged from an anchor is a copy', async () => {
    const text = object('a.io/v1', 'A', 'one: &shared {limits: {cpu: 1}}\ntwo: {<<: *shared, more: 1}');
    const [{ one, two }] = objectsOf(await read({ 'a.yaml': text }));
    expect(two).toEqual({ limits: { cpu: 1 }, more: 1 });
    expect(two.limits).not.toBe(one.limits);
  });

  test('scope comes from the catalogue, a CRD or berth.yaml', async () => {
    const crd = 'spec: {group: a.io, scope: Cluster, names: {kind: FromCrd}}';
    const repository = await read({
      'berth.yaml': 'kinds: [{apiVersion: a.io/v1, kind: Listed, scope: Cluster}]',
      'a.yaml': [
        configMap('x'),
        object('rbac.authorization.k8s.io/v1', 'ClusterRole', '  namespace: shop\n'),
        object('cert-manager.io/v1', 'ClusterIssuer'),
        ...['FromCrd', 'Listed', 'Unknown'].map((kind) => object('a.io/v1', kind)),
      ].join('---\n'),
      'z.yaml': object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', crd),
    });
    const namespaced = objectsOf(repository).filter(({ metadata }) => 'namespace' in metadata);
    expect(repository.objects).toHaveLength(7);
    expect(namespaced.map(({ kind, metadata }) => `${kind} ${metadata.namespace}`)).toEqual([
      'ConfigMap default',
      'Unknown default',
    ]);
  });

  test('what a server filled in is dropped, and what its controllers made is left out', async () => {
    const served = `  uid: u-1
  resourceVersion: "7"
  creationTimestamp: "2026-01-01T00:00:00Z"
  managedFields: [{manager: kubectl}]
`;
    const repository = await read({
      'service.yaml': object(
        'v1',
        'Service',
        `${served}  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"ports":[{"nodePort":30001},{}]}}'
spec:
  clusterIP: 10.0.0.7
  clusterIPs: [10.0.0.7]
  ports: [{port: 1, nodePort: 30001}, {port: 2, nodePort: 31999}]
status: {loadBalancer: {}}`,
      ),
      'child.yaml': object('apps/v1', 'ReplicaSet', `${served}  ownerReferences: [{controller: true}]`),
    });
    expect(objectsOf(repository)).toEqual([
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name: 'x', namespace: 'default' },
        spec: { ports: [{ port: 1, nodePort: 30001 }, { port: 2 }] },
      },
    ]);
    expect(problemsOf(repository)).toEqual([
      'child.yaml:1 ReplicaSet x: left out, because a controller made it, and will make it again.',
    ]);
  });

  test('two apps may declare the same namespace', async () => {
    const repository = await read({ 'a.yaml': object('v1', 'Namespace'), 'b.yaml': object('v1', 'Namespace') });
    expect([namesOf(repository), problemsOf(repository)]).toEqual([['x'], []]);
  });
});

test('other files are skipped and listed', async () => {
  const repository = await read({
    'web.yaml': deployment('web'),
    'values.yaml': 'replicaCount: 2\nservice:\n  kind: ClusterIP',
    'openapi.json': '{"a": {"kind": "x"}}',
    'workflow.yaml': 'steps:\n  - run: {{ not YAML',
    'empty.yaml': '# nothing yet\n',
    'kind.yaml': 'kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4',
    'README.md': configMap('a'),
    '.github/ci.yaml': configMap('b'),
    'chart/Chart.yaml': 'apiVersion: v2\nname: chart',
    'chart/templates/a.yaml': configMap('{{ .Release.Name }}'),
    'old/c.yaml': configMap('c'),
    'old/keep.yaml': configMap('keep'),
    'berth.yaml': 'ignore: [old/, "!keep.yaml"]',
  });
  expect([namesOf(repository), problemsOf(repository)]).toEqual([['keep', 'web'], []]);
  expect(repository.skipped.map(({ file, reason }) => `${file}: ${reason}`)).toEqual([
    '.github/ci.yaml: hidden',
    'README.md: not YAML or JSON',
    'chart/Chart.yaml: in a chart that berth.yaml does not list',
    'chart/templates/a.yaml: in a chart that berth.yaml does not list',
    'empty.yaml: empty',
    "kind.yaml: another tool's settings",
    'old/c.yaml: ignored by berth.yaml',
    'openapi.json: not a Kubernetes manifest',
    'values.yaml: not a Kubernetes manifest',
    'workflow.yaml: not a Kubernetes manifest',
  ]);
});

describe('errors', () => {
  const cluster = (spec) => object('cluster.karmada.io/v1alpha1', 'Cluster', `spec: ${spec}`);
  const override = (overriders) =>
    object('policy.karmada.io/v1alpha1', 'OverridePolicy', `spec: {overriders: ${overriders}}`);

  test.each([
    [
      policy('clusterAfinity: {}'),
      ':10 PropagationPolicy shop/web: spec.placement.clusterAfinity is not a field. Did you mean clusterAffinity?',
    ],
    [policy('clusterNames: [ash]'), 'Check its indentation: spec.placement.clusterAffinity.clusterNames is one.'],
    [policy('replicaScheduling: {replicaSchedulingType: divided}'), 'cannot be "divided". Did you mean Divided?'],
    [policy('clusterAffinity: {clusterNames: ash}'), 'has to be a list, but is a string.'],
    [policy('{clusterAffinity: {}, clusterAffinities: [{affinityName: a}]}'), 'cannot be used with clusterAffinity'],
    [policy('clusterAffinities: [{affinityName: a}, {affinityName: a}]'), '[1].affinityName repeats "a"'],
    [policy('spreadConstraints: [{minGroups: 3, maxGroups: 2}]'), 'minGroups is 3, above maxGroups (2).'],
    [
      policy('clusterAffinity: {labelSelector: {matchExpressions: [{key: a, operator: In}]}}'),
      'needs at least one value',
    ],
    [
      policy('{}').replace('PropagationPolicy', 'PropogationPolicy'),
      ':2 PropogationPolicy shop/web: kind cannot be "PropogationPolicy". Did you mean PropagationPolicy?',
    ],
    [policy('{}').replace('v1alpha1', 'v1'), 'Did you mean policy.karmada.io/v1alpha1?'],
    [cluster('{apiEndpoint: "ash:6443"}'), 'spec.apiEndpoint has to be a URL'],
    [override('{plaintext: [{path: spec.replicas, operator: add}]}'), 'has to be a JSON pointer'],
    [object('apps/v1', 'deployment'), 'Did you mean Deployment?'],
    [object('v1', 'Deployment'), 'Did you mean apps/v1?'],
    [deployment('Web_1'), ':4 Deployment Web_1: metadata.name cannot be "Web_1".'],
    [
      deployment('web', '"2"'),
      ':6 Deployment web: spec.replicas has to be a whole number, but is a string. Remove the quotes.',
    ],
    [deployment('web', 1_000_001), 'spec.replicas is past the limit of 1,000,000.'],
    [deployment('web').replace('replicas', 'replica'), 'Did you mean replicas?'],
    [
      deployment('web').replace('250m', '1GB'),
      ':13 Deployment web: spec.template.spec.containers[0].resources.requests.cpu cannot be "1GB".',
    ],
    [configMap('a', '  labels: {on: yes}'), 'has to be a string, but is a boolean. Put it in quotes.'],
    ['kind: ConfigMap\nmetadata: {name: a}', ':1 ConfigMap a: apiVersion is required.'],
    ['apiVersion: v1\nmetadata: {name: a}', 'kind is required.'],
    [configMap('a') + configMap('b'), ':6 kind is given twice in one document. Put a --- line between two objects.'],
    [`${configMap('a')}---\ndata: {a: b}`, ':6 This document has no apiVersion and kind.'],
    [configMap('a', '<<<<<<< HEAD\ndata: {}\n=======\n>>>>>>> b\n'), ':5 This is not valid YAML'],
    [`\`\`\`yaml\n${configMap('a')}\`\`\`\n`, ':1 This is not valid YAML: this is a Markdown code fence.'],
    [configMap('a').replace('kind: ', 'kind:\u00a0'), ':2 This is not valid YAML: a no-break space'],
    [configMap('a', 'data:\n\u00a0\u00a0k: v\n'), ':6 This line is not indented as it looks: a no-break space'],
    ['apiVersion: tool.example.com/v1\nkind: Setup', 'metadata is required. If this file is not a manifest, list it'],
    [JSON.stringify([json('a')]), 'This is a bare list of objects.'],
    [Buffer.from(configMap('a', 'data: {a: é}'), 'latin1'), ':5 This is not UTF-8 text'],
    [utf16(configMap('a')).subarray(2), ':1 This is not UTF-8 text'],
    [
      object('v1', 'Secret', 'data: {a: "ENC[AES256_GCM,data:x]"}\nsops: {mac: x}'),
      ':6 Secret x: sops shows that this is encrypted with SOPS',
    ],
    ['version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n', ' is a Git LFS pointer'],
  ])('mistake %#', async (text, expected) => {
    expect(errorsOf(await read({ 'a.yaml': text }))).toEqual([expect.stringContaining(expected)]);
  });

  test('come all at once, and the sound files are still read', async () => {
    const repository = await read({
      'a.yaml': `${configMap('a', ' data: {}\n')}---\n${policy('x: 1\n    z: 2')}`,
      'b.yaml': configMap('b'),
      'c.yaml': `\n${configMap('b', '  namespace: default')}`,
    });
    expect(repository.problems.map(({ file, line }) => `${file}:${line}`)).toEqual([
      'a.yaml:5',
      'a.yaml:16',
      'a.yaml:17',
      'c.yaml:2',
    ]);
    expect(repository.problems[3].message).toContain(
      'ConfigMap default/b: is defined twice, at b.yaml:1 and at c.yaml:2.',
    );
    expect(namesOf(repository)).toEqual(['b']);
  });

  test('two folders that define one object may be two environments', async () => {
    const repository = await read({ 'prod/a.yaml': configMap('a'), 'staging/a.yaml': configMap('a') });
    expect(errorsOf(repository)).toEqual([expect.stringContaining('read one folder, or list the other under ignore')]);
  });

  test('a no-break space in a value is kept', async () => {
    const { problems, objects } = await read({ 'a.yaml': configMap('a', 'data:\n  k: >-\n    \u00a0a:\u00a0b\n') });
    expect([problems, objects[0].object.data]).toEqual([[], { k: '\u00a0a:\u00a0b' }]);
  });

  test('what kubectl accepts but was hardly meant is a warning', async () => {
    const { problems, objects } = await read({ 'a.yaml': configMap('a', 'data:\n  k: a\n  k: b\n') });
    expect(problems).toMatchObject([{ severity: 'warning', line: 7 }]);
    expect(objects[0].object.data).toEqual({ k: 'b' });
  });
});
