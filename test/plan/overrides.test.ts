import { describe, expect, test } from 'vitest';
import {
  CONTAINER,
  clusters,
  configMap,
  DEPLOYMENTS,
  deployment,
  EQUAL,
  karmada,
  object,
  planOf,
  policy,
  policyFor,
  selecting,
} from './support.ts';

const fleet = clusters('ash', 'birch');
const containers = [
  { ...CONTAINER, command: ['serve', '--safe'], args: ['-v'] },
  { name: 'proxy', image: 'proxy' },
];
const web = deployment('web', 6, {
  pod: { containers },
  labels: { team: 'red', old: 'yes' },
  annotations: { note: 'plain', json: '{"a":{"b":1}}', yaml: 'a: [1]\n' },
});
const onAsh = (overriders, { kind = 'OverridePolicy', name = 'edit', ...spec } = {}) =>
  karmada(kind, name, { overrideRules: [{ targetCluster: { clusterNames: ['ash'] }, overriders }], ...spec });
const containersOf = ({ spec }) => spec.template.spec.containers;
const IMAGE = '/spec/template/spec/containers/0/image';

describe.each(['OverridePolicy', 'ClusterOverridePolicy'])('in a %s', (kind) => {
  const words = (containerName, operator, ...value) => ({ containerName, operator, value });
  test.each([
    [
      'imageOverrider',
      [{ component: 'Registry', operator: 'replace', value: 'mirror.example:5000' }],
      (manifest) => containersOf(manifest).map(({ image }) => image),
      ['mirror.example:5000/shop/app:1.0', 'mirror.example:5000/proxy'],
    ],
    [
      'commandOverrider',
      [words('app', 'remove', '--safe'), words('app', 'add', '--fast')],
      (manifest) => containersOf(manifest).map(({ command }) => command),
      [['serve', '--fast'], undefined],
    ],
    [
      'argsOverrider',
      [words('proxy', 'add', '-q'), words('app', 'remove', '-x')],
      (manifest) => containersOf(manifest).map(({ args }) => args),
      [['-v'], ['-q']],
    ],
    [
      'labelsOverrider',
      [
        { operator: 'add', value: { 'example.com/site': 'a' } },
        { operator: 'replace', value: { team: 'blue', absent: 'x' } },
        { operator: 'remove', value: { old: '', absent: '' } },
      ],
      ({ metadata }) => metadata.labels,
      { team: 'blue', 'example.com/site': 'a' },
    ],
    [
      'annotationsOverrider',
      [{ operator: 'replace', value: { note: 'edited', absent: 'x' } }],
      ({ metadata }) => metadata.annotations,
      { ...web.metadata.annotations, note: 'edited' },
    ],
    [
      'fieldOverrider',
      [
        { fieldPath: '/metadata/annotations/json', json: [{ subPath: '/a/b', operator: 'replace', value: 2 }] },
        { fieldPath: '/metadata/annotations/yaml', yaml: [{ subPath: '/a/-', operator: 'add', value: 'no' }] },
      ],
      ({ metadata: { annotations } }) => [annotations.json, annotations.yaml.replace(/\s+/g, ' ')],
      ['{"a":{"b":2}}', 'a: - 1 - "no" '],
    ],
    [
      'plaintext',
      [
        { path: '/metadata/labels/a~1b', operator: 'add', value: 'c' },
        { path: '/spec/template/spec/containers/0', operator: 'remove' },
      ],
      (manifest) => [manifest.metadata.labels['a/b'], containersOf(manifest)],
      ['c', [containers[1]]],
    ],
  ])('%s changes the copy of its cluster, and no other', (overrider, edits, read, expected) => {
    const before = structuredClone(web);
    const result = planOf(fleet, web, policy(), onAsh({ [overrider]: edits }, { kind }));
    expect(read(result.render('ash').manifest)).toEqual(expected);
    expect(result.render('birch').manifest).toEqual(before);
    expect(result.explain().overrides[0]).toMatchObject({ policy: { kind }, overrider, clusters: ['ash'] });
    expect(result.warnings).toEqual([]);
  });
});

const DIGEST = `sha256:${'a'.repeat(64)}`;
test.each([
  ['a.io/b/c:1', 'Registry', 'add', '.cn', 'a.io.cn/b/c:1'],
  ['localhost:5000/c', 'Registry', 'remove', undefined, 'c'],
  ['b/c:1', 'Repository', 'add', '-fips', 'b/c-fips:1'],
  ['a.io/b/c:1', 'Repository', 'replace', 'd', 'a.io/d:1'],
  ['c:1', 'Tag', 'add', '-arm', 'c:1-arm'],
  ['c:1', 'Tag', 'remove', undefined, 'c'],
  ['c:1', 'Tag', 'replace', DIGEST, `c@${DIGEST}`],
  [`c:1@${DIGEST}`, 'Tag', 'replace', '2', 'c:2'],
])('%s with %s %s %s is %s', (image, component, operator, value, expected) => {
  const app = deployment('web', 1, { pod: { containers: [{ name: 'app', image }, containers[1]] } });
  const edit = { predicate: { path: IMAGE }, component, operator, value };
  const { manifest } = planOf(fleet, app, policy(), onAsh({ imageOverrider: [edit] })).render('ash');
  expect(containersOf(manifest).map((each) => each.image)).toEqual([expected, 'proxy']);
});

test('an override that adds an env name which is there already gets a warning, and one that replaces it does not', () => {
  const app = (...names) =>
    deployment('web', 1, { pod: { containers: [{ name: 'app', image: 'a', env: names.map((name) => ({ name })) }] } });
  const edit = (operator, at) =>
    onAsh({ plaintext: [{ operator, path: `/spec/template/spec/containers/0/env/${at}`, value: { name: 'A' } }] });
  expect(planOf(fleet, app('A'), policy(), edit('add', '-')).warnings).toEqual([
    'Deployment shop/web: server-side apply refuses it, since overrides make spec.template.spec.containers[0].env[1] ' +
      'repeat the name "A" of env[0] on ash.',
  ]);
  expect(planOf(fleet, app('A'), policy(), edit('replace', 0)).warnings).toEqual([]);
  expect(planOf(fleet, app('B', 'B'), policy(), edit('add', '-')).warnings).toEqual([]);
});

test('an image that an override spoils is delivered, as by Karmada, with a warning', () => {
  const imageOverrider = [
    { component: 'Registry', operator: 'replace', value: 'a.io:5000' },
    { component: 'Registry', operator: 'add', value: '.cn' },
  ];
  const result = planOf(fleet, deployment('web', 1), policy(), onAsh({ imageOverrider }));
  expect(containersOf(result.render('ash').manifest)[0].image).toBe('a.io:5000.cn/shop/app:1.0');
  expect(result.warnings).toEqual([`Deployment shop/web: overrides make ${IMAGE} an invalid image on ash.`]);
});

test('cluster policies run first; within each kind, by exactness and then by name', () => {
  const selectors = {
    any: undefined,
    kind: [DEPLOYMENTS],
    label: [{ ...DEPLOYMENTS, labelSelector: { matchLabels: { team: 'red' } } }],
    name: [selecting(web)],
  };
  const order = [
    ['ClusterOverridePolicy', 'z', 'kind'],
    ['ClusterOverridePolicy', 'y', 'name'],
    ['OverridePolicy', 'w', 'kind'],
    ['OverridePolicy', 'x', 'any'],
    ['OverridePolicy', 'b', 'label'],
    ['OverridePolicy', 'a', 'name'],
  ];
  const policies = order.map(([kind, name, by]) =>
    onAsh(
      { argsOverrider: [{ containerName: 'proxy', operator: 'add', value: [name] }] },
      { kind, name, resourceSelectors: selectors[by] },
    ),
  );
  const { manifest } = planOf(fleet, web, policy(), policies.toReversed()).render('ash');
  expect(containersOf(manifest)[1].args).toEqual(order.map(([, name]) => name));
});

test('within a rule, plaintext runs last', () => {
  const overriders = {
    plaintext: [{ path: IMAGE, operator: 'replace', value: 'last' }],
    imageOverrider: [{ component: 'Tag', operator: 'replace', value: '2' }],
  };
  expect(containersOf(planOf(fleet, web, policy(), onAsh(overriders)).render('ash').manifest)[0].image).toBe('last');
});

test('an override of the replica count wins, with a warning that the total is off', () => {
  const plaintext = [{ path: '/spec/replicas', operator: 'replace', value: 1 }];
  const result = planOf(fleet, web, policy(EQUAL), onAsh({ plaintext }));
  expect(['ash', 'birch'].map((name) => result.render(name).manifest.spec.replicas)).toEqual([1, 3]);
  expect(result.warnings).toEqual([expect.stringContaining('replicas to 4 in all, not the 6')]);
});

test.each([
  [{ plaintext: [{ path: '/spec/absent/a', operator: 'add', value: 1 }] }, 'plaintext[0]: there is no /spec/absent'],
  [{ plaintext: [{ path: '/spec/constructor', operator: 'remove' }] }, 'there is no /spec/constructor'],
  [{ plaintext: [{ path: '/metadata/name', operator: 'replace', value: 'b' }] }, 'may not change metadata.name'],
  [
    { fieldOverrider: [{ fieldPath: '/metadata/annotations/note', json: [{ subPath: '/a', operator: 'remove' }] }] },
    'does not hold one JSON document',
  ],
  [
    { imageOverrider: [{ predicate: { path: '/spec/replicas' }, component: 'Tag', operator: 'remove' }] },
    'is not text',
  ],
])('an edit that cannot be made holds the object on that cluster only: %#', (overriders, why) => {
  const result = planOf(fleet, web, policy(), onAsh(overriders));
  expect(result.render('ash').held).toContain(why);
  expect(result.render('birch').manifest).toEqual(web);
  expect(result.warnings).toEqual([expect.stringContaining('is held on ash. OverridePolicy shop/edit does not apply')]);
});

test('keys such as __proto__ are ordinary keys', () => {
  const settings = configMap('web');
  const plaintext = ['__proto__', 'constructor'].map((key) => ({ path: `/data/${key}`, operator: 'add', value: 'x' }));
  const { manifest } = planOf(fleet, settings, policyFor(settings), onAsh({ plaintext })).render('ash');
  expect(JSON.stringify(manifest.data)).toBe('{"__proto__":"x","constructor":"x"}');
});

test("neither a failure nor an explanation quotes a Secret's values", () => {
  const secret = object('v1', 'Secret', 'web', { stringData: { pin: '1', broken: 'hunter2: [' } });
  const overriders = (fieldOverrider) => ({
    plaintext: [{ path: '/stringData/pin', operator: 'replace', value: 86420 }],
    fieldOverrider,
  });
  for (const edits of [[], [{ fieldPath: '/stringData/broken', yaml: [{ subPath: '/a', operator: 'remove' }] }]]) {
    const explanation = planOf(fleet, secret, policyFor(secret), onAsh(overriders(edits))).explain();
    expect(explanation.overrides.length + explanation.warnings.length).toBe(1);
    expect(JSON.stringify(explanation)).not.toMatch(/hunter2|86420/);
  }
});

test("other tools' tracking marks are not copied", () => {
  const marked = deployment('web', 1, { annotations: { 'argocd.argoproj.io/tracking-id': 'a', note: 'b' } });
  expect(planOf(fleet, marked, policy()).render('ash').manifest.metadata.annotations).toEqual({ note: 'b' });
});
