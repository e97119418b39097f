import { DEFAULT_CONFIG } from '../../src/api/config.ts';
import { NO_LIVE_STATE } from '../../src/api/repository.ts';
import { plan } from '../../src/plan/planner.ts';
import { storedFrom } from '../../src/preview/settled.ts';
import { decideSeeing } from '../support/decide.ts';

export const NOW = Date.parse('2030-01-01T00:00:00Z');
export const REVISION = '0123456789abcdef0123456789abcdef01234567';
const POLICY = 'policy.karmada.io/v1alpha1';

export const named = (apiVersion, kind, name, rest = {}) => ({
  apiVersion,
  kind,
  metadata: kind.startsWith('Cluster') ? { name } : { name, namespace: 'shop' },
  ...rest,
});

export const cluster = (name, spec = {}, status = undefined) =>
  named('cluster.karmada.io/v1alpha1', 'Cluster', name, { spec, status });

export const CLUSTERS = [
  cluster('ash', { provider: 'aws', region: 'eu', zones: ['eu-a', 'eu-b'] }),
  cluster('birch', { provider: 'gcp', region: 'eu', zone: 'eu-a' }),
  cluster('cedar', { provider: 'aws', region: 'us' }),
];

export const deployment = (name, replicas = 6, container = {}) =>
  named('apps/v1', 'Deployment', name, {
    spec: {
      replicas,
      selector: { matchLabels: { app: name } },
      template: {
        metadata: { labels: { app: name } },
        spec: { containers: [{ name: 'main', image: 'app:1', ...container }] },
      },
    },
  });

export const configMap = (name, data = { a: 'b' }) => named('v1', 'ConfigMap', name, { data });
export const secret = (name, stringData) => named('v1', 'Secret', name, { stringData });

export const DIVIDED = { replicaScheduling: { replicaSchedulingType: 'Divided' } };
export const on = (...clusterNames) => ({ ...DIVIDED, clusterAffinity: { clusterNames } });
const EVERYTHING = [
  { apiVersion: 'apps/v1', kind: 'Deployment' },
  { apiVersion: 'v1', kind: 'ConfigMap' },
  { apiVersion: 'v1', kind: 'Secret' },
];

/** Places every Deployment, ConfigMap and Secret, or with a name of its own the Deployment of that name. */
export const policy = (placement = DIVIDED, name = 'all', spec = {}) =>
  named(POLICY, 'PropagationPolicy', name, {
    spec: { resourceSelectors: name === 'all' ? EVERYTHING : [{ ...EVERYTHING[0], name }], placement, ...spec },
  });

/** A policy with no selector that goes unused, which would be warned of. */
export const webPolicy = (placement) => policy(placement, 'all', { resourceSelectors: EVERYTHING.slice(0, 1) });

export const override = (kind, clusterName, overriders) =>
  named(POLICY, 'OverridePolicy', 'special', {
    spec: {
      resourceSelectors: EVERYTHING.filter((selector) => selector.kind === kind),
      overrideRules: [{ targetCluster: { clusterNames: [clusterName] }, overriders }],
    },
  });

export const many = (count, make) => Array.from({ length: count }, (_, index) => make(`app-${index}`, index));

export const repositoryOf = (objects, problems = []) => ({
  config: DEFAULT_CONFIG,
  objects: objects.map((object) => ({ object, file: 'fleet.yaml', line: 1 })),
  problems,
  skipped: [],
});

/** One pass over some objects, stored as a daemon stores it. `copy` says how each delivered copy is doing. */
export function reportOf(
  objects,
  { live = NO_LIVE_STATE, stored = undefined, copy = () => ({}), now = NOW, observe, schedulerName, ...rest } = {},
) {
  const repository = repositoryOf(objects);
  const observed = { stored: storedFrom(live, stored), karmada: schedulerName && { schedulerName } };
  const {
    plan: planned,
    changes,
    holds,
    state,
  } = decideSeeing({ repository, revision: REVISION }, observed, now, observe);
  const bindings = changes.bindings
    .filter(({ record }) => record)
    .map(({ record, planned: binding, resource }) => {
      const status = binding?.scheduled === false ? 'False' : 'True';
      const conditions = [{ type: 'Scheduled', status, reason: binding?.reason, message: binding?.message }];
      const aggregatedStatus = (record.spec.clusters ?? []).map(({ name }) => ({
        clusterName: name,
        applied: true,
        health: 'Healthy',
        ...copy(resource.name, name),
      }));
      return { ...record, status: { conditions, aggregatedStatus } };
    });
  return {
    mode: 'direct',
    revision: REVISION,
    plan: plan({ repository, live, now, schedulerName }),
    changes,
    state,
    live: { clusters: planned.clusters.map((each) => each.cluster), bindings },
    problems: planned.problems,
    holds,
    pauses: [],
    observed: true,
    ...rest,
  };
}

/** A placement in few words, such as `ash 2, birch 1`. */
export const shares = (targets) => targets.map(({ name, replicas }) => `${name} ${replicas ?? ''}`.trim()).join(', ');
