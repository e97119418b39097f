import { type Binding, bindingsByKey, type Target } from '../api/binding.ts';
import { boundFieldsOf, boundOf, isDivided, scaleTargetOf } from '../api/divided.ts';
import { isKind } from '../api/kinds.ts';
import { keyOf, refOf } from '../api/object.ts';
import { deliveredBy } from '../api/stored.ts';
import { findNamed, groupBy, NONE, sumOf } from '../lib/collections.ts';
import { standardStrategy } from '../plan/assign/strategies.ts';
import { withNumber } from '../plan/autoscaling/numbers.ts';
import { isCron, schedulesIn } from '../plan/autoscaling/schedules.ts';
import { idIn } from '../plan/item.ts';
import { bindingsBySource, idOfPart } from '../plan/sources/parts.ts';
import { deliveredOf } from '../plan/targets.ts';
import type { Placements, PlannedBinding, Snapshot } from '../plan/types.ts';

/** A fleet with the counts that its autoscalers and schedules have chosen, in place of Git's. */
export interface CurrentCounts {
  /** Its schedules stand still, so that only the outage moves anything. */
  readonly snapshot: Snapshot;
  /** A binding of the baseline, with what runs. */
  readonly before: (binding: PlannedBinding) => PlannedBinding;
  /** The same for a later plan's: a whole copy that stays keeps its count. */
  readonly after: (binding: PlannedBinding) => PlannedBinding;
  /** Why autoscalers with bounds of their own would not let clusters run so many. Empty if they would. */
  readonly overCeilings: (binding: PlannedBinding, wanted: readonly Target[]) => string;
}

/** `snapshot` has carried out `baseline`, and `reported` are the bindings as the daemon last had them. */
export function currentCounts(snapshot: Snapshot, baseline: Placements, reported: readonly Binding[]): CurrentCounts {
  const { repository, live, now } = snapshot;
  const stored = bindingsByKey(reported);
  const parts = bindingsBySource(baseline);
  const scalers = repository.objects.filter(({ object }) => boundFieldsOf(object) || isKind(object, 'FederatedHPA'));
  const targets = new Set(scalers.map(({ object }) => scaleTargetOf(object)));
  const running = new Map<string, Target[]>();
  for (const part of parts) {
    const binding = part.replicasPath && stored.get(part.key);
    const copies = binding?.status?.aggregatedStatus ?? NONE;
    if (!binding || !(targets.has(part.key) || copies.some(({ status }) => status?.autoscaled))) continue;
    const countOn = (name: string) =>
      copies.find(({ clusterName }) => clusterName === name)?.status?.replicas ??
      deliveredBy(binding).find((target) => target.name === name)?.replicas;
    const counts = deliveredOf(part).map(({ name, replicas }) => ({ name, replicas: countOn(name) ?? replicas }));
    running.set(idOfPart(part), counts);
  }

  const isWhole = ({ record }: PlannedBinding) => standardStrategy(record.spec.placement ?? {}).whole;
  const divided = parts.filter((part) => running.has(idOfPart(part)) && !isWhole(part));
  const countsOf = (part: PlannedBinding): Target[] => running.get(idOfPart(part)) ?? [];
  const totalOf = (part: PlannedBinding) => sumOf(countsOf(part), ({ replicas }) => replicas);
  const [byId, byKey] = [new Map(divided.map((part) => [idOfPart(part), part])), groupBy(divided, ({ key }) => key)];
  const schedules = schedulesIn(repository, now);
  const objects = repository.objects.flatMap((one) => {
    if (isCron(one)) return [];
    const part = byId.size > 0 ? byId.get(idIn(one.sourceName, keyOf(refOf(one.object)))) : undefined;
    return part?.replicasPath ? withNumber(one, part.replicasPath, totalOf(part)) : schedules.apply(one);
  });
  const bindings = live.bindings.map((binding) => {
    const counts = byKey.get(keyOf(binding.spec.resource))?.flatMap(countsOf);
    const clusters = counts && binding.spec.clusters?.map((to) => counts.find(({ name }) => name === to.name) ?? to);
    return clusters ? { ...binding, spec: { ...binding.spec, clusters } } : binding;
  });
  const copied = groupBy(
    parts.filter(
      ({ source, shares }) => source && boundFieldsOf(source.object) && !shares && !isDivided(source.object),
    ),
    ({ source }) => scaleTargetOf(source?.object),
  );
  const ceilingOn = ({ key }: PlannedBinding, name: string) => {
    const seen = stored.get(key)?.status?.aggregatedStatus?.find(({ clusterName }) => clusterName === name);
    const inGit = copied.get(key)?.find(({ clusters }) => findNamed(clusters, name))?.source;
    // A divided autoscaler's share is taken over with the replicas.
    if (targets.has(key) && !copied.has(key)) return Infinity;
    return seen?.status?.maxReplicas ?? (inGit ? boundOf(inGit.object, 'most') : Infinity);
  };

  return {
    snapshot: { ...snapshot, repository: { ...repository, objects }, live: { ...live, bindings } },
    before: (part) => {
      if (!running.has(idOfPart(part))) return part;
      const { record } = part;
      const spec = isWhole(part) ? { ...record.spec, replicas: 1 } : { ...record.spec, replicas: totalOf(part) };
      return { ...part, delivered: countsOf(part), record: { ...record, spec } };
    },
    after: (part) =>
      running.has(idOfPart(part)) && isWhole(part)
        ? { ...part, delivered: deliveredOf(part).map((to) => findNamed(countsOf(part), to.name) ?? to) }
        : part,
    overCeilings: (part, wanted) => {
      const [needed, allowed] = [
        sumOf(wanted, ({ replicas }) => replicas),
        sumOf(wanted, ({ name }) => ceilingOn(part, name)),
      ];
      return byId.has(idOfPart(part)) && needed > allowed
        ? `It runs ${needed} replicas, and its autoscalers on the clusters that are left allow ${allowed}.`
        : '';
    },
  };
}
