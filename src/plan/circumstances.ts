import type { Binding } from '../api/binding.ts';
import { describe, keyOf, valueAt } from '../api/object.ts';
import type { Sourced } from '../api/repository.ts';
import { append, defined, sortedSet } from '../lib/collections.ts';
import type { Catalog } from './catalog.ts';
import { type Item, idIn } from './item.ts';
import { appliesTo } from './match.ts';
import type { Stuck } from './nodes/pending.ts';
import { stuckAt, workloadId } from './nodes/pending.ts';
import type { Rules } from './rules.ts';
import { type Circumstances, rescheduleRequest, unhealthyCopies } from './schedule/unit.ts';
import type { Snapshot } from './types.ts';

const SYSTEM_PRIORITIES: [string, number][] = [
  ['system-cluster-critical', 2_000_000_000],
  ['system-node-critical', 2_000_001_000],
];

function priorityClasses(manifests: readonly Sourced[]): Map<string, number> {
  const values = new Map(SYSTEM_PRIORITIES);
  for (const { object } of manifests) {
    if (object.kind !== 'PriorityClass' || !object.apiVersion.startsWith('scheduling.k8s.io/')) continue;
    const value = valueAt(object, ['value']);
    values.set(object.metadata.name, Number.isInteger(value) ? (value as number) : 0);
  }
  return values;
}

/** Finds what affects an object's scheduling from outside its policy: priority classes, rebalancers and health. */
export class CircumstanceLookup {
  readonly priorities: ReadonlyMap<string, number>;
  readonly #rebalancers = new Map<string, Sourced[]>();
  readonly #stuck: ReadonlyMap<string, readonly Stuck[]>;
  readonly #overridePolicies: ReadonlySet<string>;

  constructor(
    catalog: Catalog,
    private readonly snapshot: Snapshot,
  ) {
    this.#stuck = stuckAt(snapshot.now, snapshot.movePendingAfterMs ?? 0, snapshot.unschedulable ?? []);
    this.priorities = priorityClasses(catalog.manifests);
    for (const rebalancer of catalog.all('WorkloadRebalancer')) {
      for (const workload of rebalancer.object.spec.workloads) {
        for (const key of workloadKeys(workload)) append(this.#rebalancers, key, rebalancer);
      }
    }
    const overrides = catalog.all('OverridePolicy', 'ClusterOverridePolicy');
    this.#overridePolicies = new Set(
      overrides.map(({ object: { metadata: m }, sourceName }) => idIn(sourceName, `${m.namespace ?? ''}/${m.name}`)),
    );
  }

  /** Undefined when none applies, as is usual. */
  circumstances(item: Item, rules: Rules, stored: Binding | undefined): Circumstances | undefined {
    const bound = item.source ? undefined : stored?.spec;
    // Under Karmada its own controllers act on rebalancers and unhealthy copies, and the binding shows the result.
    const rebalancers = bound
      ? undefined
      : this.#rebalancers
          .get(item.key)
          ?.flatMap((one) => (appliesTo(one, item.source ?? one) ? one.object.metadata.name : []));
    const unhealthy = bound ? undefined : unhealthyCopies(rules, stored);
    const reschedule = rescheduleRequest(stored);
    const priority = bound?.schedulePriority?.priority ?? this.priorities.get(rules.priorityClass ?? '');
    const rebalance = this.snapshot.rebalance?.has(item.key) || undefined;
    const observedAffinity = stored?.status?.schedulerObservingAffinityName;
    const waiting = bound?.suspension?.scheduling ? 'Its scheduling is suspended.' : this.#missingOverride(item, rules);
    const stuck = this.#stuck.size > 0 ? this.#stuck.get(workloadId(item.resource)) : undefined;
    if (
      (stuck ?? rebalancers ?? unhealthy ?? reschedule ?? priority ?? rebalance ?? observedAffinity ?? waiting) ===
      undefined
    ) {
      return undefined;
    }
    const asked = sortedSet([...(rebalancers ?? []), ...(reschedule ? [reschedule] : [])]);
    const requests = asked.length > 0 ? asked : undefined;
    return defined({ priority, requests, rebalance, unhealthy, observedAffinity, waiting, stuck });
  }

  #missingOverride({ resource, source }: Item, { dependentOverrides, ref }: Rules): string | undefined {
    const exists = (name: string) =>
      ['', resource.namespace].some((scope) =>
        [undefined, source?.sourceName].some((from) => this.#overridePolicies.has(idIn(from, `${scope}/${name}`))),
      );
    const missing = dependentOverrides?.find((name) => !exists(name));
    return (
      missing && `It waits for the override policy ${missing}, which ${describe(ref)} lists in dependentOverrides.`
    );
  }
}

/** A reference with no namespace is to a cluster-scoped object, or to one in `default`. */
export function workloadKeys(workload: Item['resource']): string[] {
  return workload.namespace ? [keyOf(workload)] : [keyOf(workload), keyOf({ ...workload, namespace: 'default' })];
}
