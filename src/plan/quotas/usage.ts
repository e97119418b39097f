import type { Binding, BindingSpec, Target } from '../../api/binding.ts';
import { isRecord, valueAt } from '../../api/object.ts';
import { amountOf } from '../../api/quantity.ts';
import type { QuotaRecord, QuotaUsage } from '../../api/quota.ts';
import { deliveredBy, memoryOf } from '../../api/stored.ts';
import { defined, NONE, remembered, sumOf } from '../../lib/collections.ts';
import type { Item } from '../item.ts';
import { type Demand, podUnits, toUnits } from '../requests.ts';
import { sortedTargets } from '../targets.ts';

export const NO_USAGE: QuotaUsage = {};

/** A Pod has no count, and is one. */
export const podsOf = ({ replicas = 1 }: Target): number => replicas;

/** Whether its manifest says how many pods it runs. */
export const isCounted = ({ replicasPath, replicas, type }: Item): boolean =>
  replicasPath !== undefined || replicas !== undefined || type === 'Pod.';

/** Adds up usages, each so many times. What comes to nothing, or less, is left out. */
export function sumUsage(terms: Iterable<readonly [usage: QuotaUsage, times: number]>): QuotaUsage {
  const total: Record<string, number> = {};
  for (const [usage, times] of terms) {
    for (const key in usage) total[key] = (total[key] ?? 0) + (usage[key] as number) * times;
  }
  const positive = Object.entries(total).filter(([, units]) => units > 0);
  // A record has to be JSON, which has no infinity.
  return Object.fromEntries(positive.map(([key, units]) => [key, Math.min(units, Number.MAX_VALUE)]));
}

export const largerOf = (a: QuotaUsage, b: QuotaUsage): QuotaUsage =>
  Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, Math.max(a[key] ?? 0, b[key] ?? 0)]));

export const exceeds = (a: QuotaUsage, b: QuotaUsage): boolean =>
  Object.entries(a).some(([key, units]) => units > (b[key] ?? 0));

const prefixed = (field: string, amounts: Iterable<Demand[number]>) =>
  [...amounts].flatMap(([resource, units]) =>
    units > 0 && resource !== 'pods' ? [[`${field}.${resource}`, units]] : [],
  );

/** One pod that requests this much. */
export const requesting = (demand: Demand): QuotaUsage => ({
  pods: 1,
  ...Object.fromEntries(prefixed('requests', demand)),
});

const sizeOfSpec = remembered((podSpec: object): QuotaUsage | null => {
  try {
    const limits = Object.fromEntries(prefixed('limits', podUnits(podSpec, 'limits')));
    return { ...requesting([...podUnits(podSpec, 'requests')]), ...limits };
  } catch {
    return null;
  }
});

/** One pod of a manifest. Null where an override has left a quantity that no cluster would take. */
export function podSizeOf(manifest: unknown, { podSpecPath }: Item): QuotaUsage | null {
  const podSpec = podSpecPath && valueAt(manifest, podSpecPath);
  return isRecord(podSpec) ? sizeOfSpec(podSpec) : requesting(NONE);
}

/** One pod, as far as a binding's spec tells. */
export function recordedPodSize({ replicaRequirements }: BindingSpec): QuotaUsage {
  const requests = Object.entries(replicaRequirements?.resourceRequest ?? {}).filter(([, text]) => amountOf(text) > 0);
  return requesting(requests.map(([resource, text]) => [resource, toUnits(resource, text)]));
}

/** The copies of an object that has left the plan, while their removal waits for approval. */
export function awaitingRemoval({ clusters = [], gracefulEvictionTasks = [] }: BindingSpec): readonly Target[] {
  const held = clusters.length > 0 ? NONE : gracefulEvictionTasks.filter((task) => task.suppressDeletion);
  return sortedTargets(held.map(({ fromCluster: name, replicas }) => defined({ name, replicas })));
}

/** A record is of no use once the binding has been rebuilt from what runs, or shared out among sources. */
export const usedOn = (targets: readonly Target[], record: QuotaRecord | undefined): QuotaUsage | undefined =>
  record?.replicas === sumOf(targets, podsOf) ? record.used : undefined;

/** What a binding uses whose object this plan does not place. */
export function storedUsage(binding: Binding, isKarmadas: boolean): QuotaUsage {
  const { spec } = binding;
  const held = isKarmadas ? NONE : awaitingRemoval(spec);
  const { quota } = memoryOf(binding);
  if (quota?.retained) return NO_USAGE;
  const known = isKarmadas ? undefined : usedOn([...(spec.clusters ?? NONE), ...held], quota);
  const pods = sumOf([...deliveredBy(binding), ...held], ({ replicas }) => replicas);
  return known ?? sumUsage([[recordedPodSize(spec), pods]]);
}
