import type { ResourceSelector } from '../api/common.ts';
import { describe, valueAt } from '../api/object.ts';
import { RERUN_ANNOTATION, runsOnce } from '../api/ordering.ts';
import type { Problem } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import { didYouMean } from '../api/suggest.ts';
import { fieldsNamed } from '../api/values.ts';
import { append, groupBy, NONE, obtain, remembered } from '../lib/collections.ts';
import { scalingWarnings } from './autoscaling/warnings.ts';
import { workloadKeys } from './circumstances.ts';
import { separations } from './companions/warnings.ts';
import type { PlanningCycle } from './cycle.ts';
import { emptyAffinities } from './empty-affinities.ts';
import type { Ledger } from './fleet/ledger.ts';
import { idleFields } from './idle-fields.ts';
import { backendsOf, serviceKey } from './networking.ts';
import { withoutNodes } from './nodes/warnings.ts';
import { fieldWarning, someOf, warning } from './words.ts';

const SERVICE_SIDES = [
  'providerClusters',
  'consumerClusters',
  'serviceProvisionClusters',
  'serviceConsumptionClusters',
];
const CLUSTER_LISTS = ['clusterNames', 'exclude', ...SERVICE_SIDES];

const NO_WILDCARDS =
  ' A selector has no wildcards. To send all of a folder to some clusters, list it under sources in berth.yaml.';

const clustersNamedBy = remembered(({ object }: Sourced) =>
  fieldsNamed<(string | { name: string })[]>(object.spec, CLUSTER_LISTS, ['spec']).flatMap(([list, path]) =>
    list.map((entry, index) => ({ name: typeof entry === 'string' ? entry : entry.name, path: [...path, index] })),
  ),
);

/** What is probably a mistake, though it can be planned. */
export function* findWarnings(cycle: PlanningCycle, ledger: Ledger): Generator<void, Problem[]> {
  const { catalog, context, meter } = cycle;
  const problems = [
    ...overCapacity(cycle, ledger),
    ...withoutNodes(cycle, ledger),
    ...unknownRoom(cycle),
    ...aimlessSources(cycle),
  ];
  const { byName } = context.fleet;
  const suggestions = new Map<string, string>();
  const others = catalog.all('Cluster', 'ClusterTaintPolicy', 'Remedy', 'WorkloadRebalancer', 'MultiClusterService');
  for (const source of [...cycle.policies.policies, ...cycle.overrides.policies, ...others]) {
    for (const { name, path } of byName.size > 0 ? clustersNamedBy(source) : NONE) {
      if (byName.has(name)) continue;
      const advice = obtain(suggestions, name, () => didYouMean(name, byName.keys()));
      problems.push(fieldWarning(source, `names the cluster ${name}, which does not exist.${advice}`, path));
    }
    if (byName.size > 0) problems.push(...emptyAffinities(source, context.fleet));
    if (cycle.snapshot.schedulerName === undefined) problems.push(...idleFields(source));
    if (meter.shouldYield()) yield;
  }
  for (const problem of yield* separations(cycle)) problems.push(problem);
  // Under Karmada the repository need not contain the workloads that its policies are for.
  if (cycle.snapshot.schedulerName !== undefined) return problems;
  return [
    ...problems,
    ...(yield* unmatched(cycle)),
    ...danglingReferences(cycle),
    ...repeatingJobs(cycle),
    ...scalingWarnings(cycle),
  ];
}

function* aimlessSources({ snapshot, bounds, context }: PlanningCycle): Generator<Problem> {
  const { byName } = context.fleet;
  for (const { name, clusters } of byName.size > 0 ? (snapshot.repository.config.sources ?? NONE) : NONE) {
    const warn = (text: string): Problem => ({
      severity: 'warning',
      file: 'berth.yaml',
      message: `Source ${name}: ${text}`,
    });
    const unknown = [...(clusters?.clusterNames ?? NONE), ...(clusters?.exclude ?? NONE)].filter(
      (one) => !byName.has(one),
    );
    for (const one of unknown)
      yield warn(`names the cluster ${one}, which does not exist.${didYouMean(one, byName.keys())}`);
    if (bounds.ofSources([name]).names.length === 0) yield warn('matches no cluster, so its objects go nowhere.');
  }
}

function* repeatingJobs({ binder, snapshot }: PlanningCycle): Generator<Problem> {
  const path = ['spec', 'ttlSecondsAfterFinished'];
  for (const { binding } of binder.entries.values()) {
    const { resource, source } = binding;
    if (!source || resource.kind !== 'Job' || typeof valueAt(source.object, path) !== 'number') continue;
    if (runsOnce(source, snapshot.repository.config)) continue;
    const text = `has the cluster delete the finished Job, which is then put back and runs again. Remove the field, or annotate the Job ${RERUN_ANNOTATION}: on-change.`;
    yield fieldWarning(source, text, path);
  }
}

function* unmatched(cycle: PlanningCycle): Generator<void, Problem[]> {
  const { policies, overrides, binder, cache, meter } = cycle;
  const problems: Problem[] = [];
  const used = new Set<ResourceSelector | undefined>();
  for (const { cached, bound } of cycle.objects.values()) {
    for (const { selector } of cached.claims(policies)) used.add(selector);
    for (const { selector } of cached.overrides(overrides, cache.noOverrides).matches) used.add(selector);
    const isPlaced = binder.entries.has(cached.item.id) || bound?.names.length === 0 || cached.item.source?.isOld;
    if (cached.item.source && !isPlaced && cached.item.resource.kind !== 'PriorityClass') {
      problems.push(warning(cached.item.source, 'no policy selects it, so it goes to no cluster.'));
    }
    if (meter.shouldYield()) yield;
  }
  const byTenant = new Map<string | undefined, Map<string, Sourced[]>>();
  for (const source of [...policies.policies, ...overrides.policies]) {
    source.object.spec.resourceSelectors?.forEach((selector, index) => {
      if (used.has(selector)) return;
      const byKind = obtain(byTenant, cycle.bounds.tenantOf(source), (tenant) =>
        groupBy(
          cycle.catalog.manifests.filter((one) => !tenant || one.sourceName === tenant),
          ({ object }) => object.kind,
        ),
      );
      // Each hint reads all objects of a kind, which a repository with thousands of such selectors cannot afford.
      const isWild = `${selector.kind}${selector.apiVersion}`.includes('*');
      const hint = isWild ? NO_WILDCARDS : problems.length < 200 ? selectorHint(source, selector, byKind) : '';
      problems.push(fieldWarning(source, `matches no object.${hint}`, ['spec', 'resourceSelectors', index]));
    });
    if (meter.shouldYield()) yield;
  }
  return problems;
}

function selectorHint(policy: Sourced, selector: ResourceSelector, byKind: ReadonlyMap<string, Sourced[]>): string {
  const ofKind = byKind.get(selector.kind)?.map(({ object }) => object);
  if (!ofKind) return didYouMean(selector.kind, byKind.keys());
  const versions = new Set(ofKind.map(({ apiVersion }) => apiVersion));
  if (!versions.has(selector.apiVersion)) return ` That kind has apiVersion ${someOf([...versions].sort())} here.`;
  const namespace = policy.object.metadata.namespace ?? selector.namespace;
  const inScope = ofKind.filter(({ metadata }) => !namespace || metadata.namespace === namespace);
  if (inScope.length === 0) return ` There is no ${selector.kind} in the namespace ${namespace}.`;
  const names = inScope.map(({ metadata }) => metadata.name).filter((name) => name !== selector.name);
  return selector.name ? didYouMean(selector.name, names) : '';
}

function* danglingReferences({ catalog, binder, lookup, policies }: PlanningCycle): Generator<Problem> {
  const isPlaced = (key: string) => binder.entriesOf(key).length > 0;
  for (const source of catalog.all('MultiClusterService')) {
    if (!isPlaced(serviceKey(source.object.metadata)))
      yield warning(source, 'the repository has no Service of its name.');
  }
  for (const source of catalog.all('MultiClusterIngress')) {
    for (const name of backendsOf(source.object)) {
      if (isPlaced(serviceKey({ ...source.object.metadata, name }))) continue;
      yield warning(source, `its backend, the Service ${name}, is placed nowhere.`);
    }
  }
  for (const source of catalog.all('WorkloadRebalancer')) {
    for (const [index, workload] of source.object.spec.workloads.entries()) {
      if (workloadKeys(workload).some(isPlaced)) continue;
      yield fieldWarning(source, 'is no object that Berth places.', ['spec', 'workloads', index]);
    }
  }
  for (const source of policies.policies) {
    const name = source.object.spec.schedulePriority?.priorityClassName;
    if (name === undefined || lookup.priorities.has(name)) continue;
    const text = `names no PriorityClass of the repository, and counts as 0.${didYouMean(name, lookup.priorities.keys())}`;
    yield fieldWarning(source, text, ['spec', 'schedulePriority', 'priorityClassName']);
  }
}

/** One warning for each cluster, however many workloads it concerns. */
function* unknownRoom({ binder }: PlanningCycle): Generator<Problem> {
  const affected = new Map<string, string[]>();
  for (const { binding, inputs } of binder.entries.values()) {
    for (const name of inputs.placed?.result.unmeasured ?? NONE) append(affected, name, describe(binding.resource));
  }
  for (const [name, workloads] of affected) {
    const message = `Cluster ${name}: its room is not known, so dynamic weights and Aggregated add to it only what other clusters have no room for (${someOf(workloads.sort(), 3)}). Let Berth list its nodes and pods, or declare its status.resourceSummary.`;
    yield { severity: 'warning', message };
  }
}

function* overCapacity({ context, binder }: PlanningCycle, ledger: Ledger): Generator<Problem> {
  const short = new Map(context.fleet.clusters.map((cluster) => [cluster.name, ledger.overdrawn(cluster).sort()]));
  for (const [name, resources] of short) if (resources.length === 0) short.delete(name);
  if (short.size === 0) return;
  const users = new Map<string, string[]>();
  for (const { binding, inputs } of binder.entries.values()) {
    for (const { name, replicas } of binding.clusters) {
      const lacking = short.get(name);
      if (replicas && lacking && inputs.item.demand.some(([resource]) => lacking.includes(resource))) {
        append(users, name, describe(binding.resource));
      }
    }
  }
  for (const [name, workloads] of users) {
    const message = `Cluster ${name}: over capacity, with too little room in ${short.get(name)?.join(', ')} for all that is placed there (${someOf(workloads, 3)}). Duplicated and static weights do not look at room.`;
    yield { severity: 'warning', message };
  }
}
