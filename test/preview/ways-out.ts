/** The files with which the tenant `shop` tries to reach beyond its namespace, each with the line and text of its error. */

const manifest = (apiVersion, kind, metadata, rest = '') =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {${metadata}}\n${rest}\n`;
const policy = (kind, name, spec) =>
  manifest('policy.karmada.io/v1alpha1', kind, `name: ${name}, namespace: shop`, spec);
const THEIRS = '{apiVersion: apps/v1, kind: Deployment, namespace: wiki}';
const OUTSIDE = 'is outside the namespaces of the tenant shop';

/** Those that its files alone give away. */
export const IN_FILES = {
  'namespace.yaml': { text: manifest('v1', 'ConfigMap', 'name: a, namespace: wiki'), line: 3, says: OUTSIDE },
  'cluster-scoped.yaml': { text: manifest('v1', 'Namespace', 'name: mine'), line: 2, says: 'is cluster-scoped' },
  'unknown-kind.yaml': {
    text: manifest('example.com/v1', 'Widget', 'name: a, namespace: shop'),
    line: 2,
    says: 'not known to be namespaced',
  },
  'built/a.yaml': { text: manifest('v1', 'ConfigMap', 'name: b, namespace: shop'), line: 3, says: OUTSIDE },
  'built/kustomization.yaml': { text: 'resources: [a.yaml]\nnamespace: wiki\n' },
  'substituted.yaml': {
    text: manifest('v1', 'ConfigMap', `name: c, namespace: "\${cluster.name}"`),
    line: 3,
    says: 'metadata.namespace cannot be',
  },
  'renames.yaml': {
    text: policy(
      'OverridePolicy',
      'renames',
      'spec:\n  overriders:\n    plaintext: [{path: /metadata/namespace, operator: replace, value: wiki}]',
    ),
    line: 6,
    says: "could change an object's kind, name or namespace",
  },
  'selects.yaml': {
    text: policy('PropagationPolicy', 'selects', `spec:\n  resourceSelectors: [${THEIRS}]\n  placement: {}`),
    line: 5,
    says: OUTSIDE,
  },
  'overrides.yaml': {
    text: policy(
      'OverridePolicy',
      'overrides',
      `spec:\n  resourceSelectors: [${THEIRS}]\n  overriders: {labelsOverrider: [{operator: add, value: {a: b}}]}`,
    ),
    line: 5,
    says: OUTSIDE,
  },
  'rollout.yaml': {
    text: manifest(
      'berth.dev/v1alpha1',
      'RolloutPolicy',
      'name: a, namespace: shop',
      `spec:\n  resourceSelectors: [${THEIRS}]\n  stages: [{name: all}]`,
    ),
    line: 5,
    says: OUTSIDE,
  },
  'reads/kustomization.yaml': {
    text: 'resources: [../../blog/web.yaml]\n',
    line: 1,
    says: "is outside the tenant's folder",
  },
};

/** Those that only a plan can see. */
export const IN_PLAN = {
  'host.yaml': {
    text: manifest(
      'networking.k8s.io/v1',
      'Ingress',
      'name: a, namespace: shop',
      'spec:\n  rules: [{host: wiki.example.com}]',
    ),
    line: 5,
    says: 'the root or another tenant has that',
  },
  'depends.yaml': {
    text: manifest(
      'v1',
      'ConfigMap',
      'name: d, namespace: shop, annotations: {berth.dev/depends-on: wiki/Deployment/web}',
    ),
    line: 3,
    says: 'names what is not in the plan',
  },
  'exports.yaml': {
    text: manifest(
      'networking.karmada.io/v1alpha1',
      'MultiClusterService',
      'name: web, namespace: shop',
      'spec: {types: [CrossCluster]}',
    ),
    line: 1,
    says: 'may export only its own',
  },
};
