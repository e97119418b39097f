import { configSchema } from '../../src/api/config.ts';
import { KINDS } from '../../src/api/kinds.ts';
import { timestamp } from '../../src/api/object.ts';
import { explain, keyOf, Planner } from '../../src/index.ts';

const START = Date.parse('2026-01-01T00:00:00Z');
export const NAMESPACE = 'shop';

/** One of Karmada's objects. Its spec has to pass the schema, so a typo in a test cannot go unseen. */
export function karmada(kind, name, spec, metadata = {}) {
  const { apiVersion, namespaced, spec: schema } = KINDS[kind];
  const scope = namespaced ? { namespace: NAMESPACE } : {};
  return { apiVersion, kind, metadata: { name, ...scope, ...metadata }, spec: schema.parse(spec) };
}

export function cluster(name, { labels, cpu, status, ...spec } = {}) {
  const capacity = cpu === undefined ? {} : { resourceSummary: { allocatable: { cpu } } };
  return { ...karmada('Cluster', name, spec, { labels }), status: { ...capacity, ...status } };
}

export const clusters = (...names) => names.map((name) => cluster(name));
export const withRoom = (rooms) => Object.entries(rooms).map(([name, cpu]) => cluster(name, { cpu }));

export function object(apiVersion, kind, name, fields = {}, metadata = {}) {
  return { apiVersion, kind, metadata: { name, namespace: NAMESPACE, ...metadata }, ...fields };
}

export const CONTAINER = { name: 'app', image: 'registry.example/shop/app:1.0', resources: { requests: { cpu: '1' } } };
export const template = (pod) => ({ spec: { containers: [CONTAINER], ...pod } });

/** Each replica requests one CPU. */
export function deployment(name, replicas, { pod, ...metadata } = {}) {
  return object('apps/v1', 'Deployment', name, { spec: { replicas, template: template(pod) } }, metadata);
}

/** Objects as the reader gives them for a source. */
export const from = (sourceName, ...objects) =>
  objects.flat().map((object) => ({ object, sourceName, file: `${sourceName}/${object.metadata.name}.yaml`, line: 1 }));
export const aimedAt = (name, env = name) => ({
  name,
  path: env,
  clusters: { labelSelector: { matchLabels: { env } } },
});

export const configMap = (name, data = {}) => object('v1', 'ConfigMap', name, { data });
export const selecting = ({ apiVersion, kind, metadata }) => ({ apiVersion, kind, name: metadata.name });
export const DEPLOYMENTS = { apiVersion: 'apps/v1', kind: 'Deployment' };

export function policy(
  placement = {},
  { name = 'place', kind = 'PropagationPolicy', assigner, options, ...spec } = {},
) {
  const annotations = {
    ...(assigner && { 'berth.dev/assigner': assigner }),
    ...(options && { 'berth.dev/assigner-options': typeof options === 'string' ? options : JSON.stringify(options) }),
  };
  return karmada(kind, name, { resourceSelectors: [DEPLOYMENTS], placement, ...spec }, { annotations });
}

export const policyFor = (target, placement, spec) =>
  policy(placement, { name: target.metadata.name, resourceSelectors: [selecting(target)], ...spec });

const divided = (fields) => ({ replicaScheduling: { replicaSchedulingType: 'Divided', ...fields } });
export const EQUAL = divided();
export const DYNAMIC = divided({ weightPreference: { dynamicWeight: 'AvailableReplicas' } });
export const AGGREGATED = divided({ replicaDivisionPreference: 'Aggregated' });

export function weights(byName) {
  const rule = ([name, weight]) => ({ targetCluster: { clusterNames: [name] }, weight });
  return divided({ weightPreference: { staticWeightList: Object.entries(byName).map(rule) } });
}

export const on = (...clusterNames) => ({ clusterAffinity: { clusterNames } });
export const term = (affinityName, ...clusterNames) => ({ affinityName, clusterNames });
export const spread = (...rules) => ({
  spreadConstraints: rules.map(([by, minGroups, maxGroups]) => ({
    ...(['cluster', 'zone', 'region', 'provider'].includes(by) ? { spreadByField: by } : { spreadByLabel: by }),
    minGroups,
    maxGroups,
  })),
});

const viaJson = (value) => JSON.parse(JSON.stringify(value));

/** A hub in memory: it stores each plan's bindings and Clusters as JSON, and hands them to the next plan. */
export class Hub {
  now = START;
  clusters = [];
  bindings = [];

  /** With `restarts`, each plan is made by a new planner, which knows only what is stored. */
  constructor({ config = {}, plugins, restarts = true } = {}) {
    this.config = configSchema.parse(config);
    this.plugins = plugins;
    this.planner = restarts ? undefined : new Planner();
    this.sources = new WeakMap();
  }

  snapshot(objects, fields = {}) {
    const sourced = objects.flat().map((each) => {
      if (!this.sources.has(each)) this.sources.set(each, each.kind ? { object: each } : each);
      return this.sources.get(each);
    });
    const { config, clusters, bindings, now, plugins } = this;
    return { repository: { config, objects: sourced }, live: { clusters, bindings }, now, plugins, ...fields };
  }

  plan(objects, fields) {
    const planned = (this.planner ?? new Planner()).plan(this.snapshot(objects, fields));
    // As with a watch, what did not change stays the same object.
    const stored = (earlier, id, next) => {
      const known = new Map(earlier.map((each) => [id(each), each]));
      const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
      return next.map((each) => (same(known.get(id(each)), each) ? known.get(id(each)) : viaJson(each)));
    };
    const records = planned.bindings.map(({ record }) => record);
    this.bindings = stored(this.bindings, ({ spec }) => keyOf(spec.resource), records);
    const written = planned.clusters.map(({ name, cluster, declaration }) =>
      declaration ? cluster : (this.clusters.find(({ metadata }) => metadata.name === name) ?? cluster),
    );
    this.clusters = stored(this.clusters, ({ metadata }) => metadata.name, written);
    return new Result(planned);
  }

  wait(seconds) {
    this.now += seconds * 1000;
  }

  /** Changes a Cluster's live status, as a probe would. */
  report(name, status) {
    const edit = (each) => ({ ...each, status: { ...each.status, ...status } });
    this.clusters = this.clusters.map((each) => (each.metadata.name === name ? edit(each) : each));
  }

  setReady(ready, ...names) {
    const condition = { type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: timestamp(this.now) };
    for (const name of names) this.report(name, { conditions: [condition] });
  }
}

class Result {
  constructor(plan) {
    this.plan = plan;
    this.warnings = plan.problems.map(({ message }) => message);
  }

  binding(name = 'web', kind = undefined) {
    return this.plan.bindings.find(({ resource }) => resource.name === name && (!kind || resource.kind === kind));
  }

  /** Such as `ash 2, birch 1`, or `Unschedulable: ash 2` for a placement that is only kept. */
  where(name, kind) {
    const { clusters, scheduled, reason } = this.binding(name, kind);
    const list = clusters.map(({ name, replicas }) => (replicas === undefined ? name : `${name} ${replicas}`));
    return [scheduled ? '' : reason, list.join(', ')].filter(Boolean).join(': ');
  }

  render(cluster, name, kind) {
    return this.plan.render(this.binding(name, kind), cluster);
  }

  explain(name, kind) {
    return explain(this.plan, this.binding(name, kind).key);
  }

  /** Replicas by cluster, over all bindings. */
  get totals() {
    const totals = {};
    for (const { name, replicas = 0 } of this.plan.bindings.flatMap(({ clusters }) => clusters)) {
      totals[name] = (totals[name] ?? 0) + replicas;
    }
    return totals;
  }
}

export const planOf = (...objects) => new Hub().plan(objects);

/** Where the Deployment web goes as its replica count takes each value in turn. */
export function scaling(objects, ...counts) {
  const hub = new Hub();
  return counts.map((replicas) => hub.plan([...objects, deployment('web', replicas)]).where());
}
