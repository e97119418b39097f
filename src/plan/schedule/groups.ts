import type { Target } from '../../api/binding.ts';
import { obtain } from '../../lib/collections.ts';
import type { SchedulingLimits } from './filters.ts';
import type { SchedulingUnit } from './unit.ts';

/** How many of a group's workloads each cluster has. */
type GroupTally = Map<string, number>;
type AffinityKind = 'affinityGroup' | 'antiAffinityGroup';
type GroupStage = 'pending' | 'settled';

/** Where the workloads of each affinity and anti-affinity group are, as a planning cycle goes on. Groups are per namespace and tenant. */
export class Groups {
  readonly #tallies = new Map<string, GroupTally>();

  /** Counts a unit's clusters in, or with a step of -1 out. */
  count(unit: SchedulingUnit, stage: GroupStage, clusters: readonly Target[], step: 1 | -1): void {
    if (!unit.groups) return;
    for (const tally of [this.#tally(unit, 'affinityGroup', stage), this.#tally(unit, 'antiAffinityGroup', stage)]) {
      for (const { name } of clusters) {
        const count = (tally?.get(name) ?? 0) + step;
        if (count > 0) tally?.set(name, count);
        else tally?.delete(name);
      }
    }
  }

  /** The unit itself has to be counted out first. */
  limitsOn(unit: SchedulingUnit): Pick<SchedulingLimits, 'affinity' | 'antiAffinity'> {
    const clusters = (kind: AffinityKind, ...stages: GroupStage[]) =>
      new Set(stages.flatMap((stage) => [...(this.#tally(unit, kind, stage)?.keys() ?? [])]));
    return {
      affinity: { settled: clusters('affinityGroup', 'settled'), pending: clusters('affinityGroup', 'pending') },
      antiAffinity: clusters('antiAffinityGroup', 'settled', 'pending'),
    };
  }

  #tally({ item, rules, groups }: SchedulingUnit, kind: AffinityKind, stage: GroupStage): GroupTally | undefined {
    const group = groups?.[kind];
    if (!group) return undefined;
    return obtain(
      this.#tallies,
      `${kind} ${stage} ${item.resource.namespace} ${rules.bound?.tenant ?? ''} ${group}`,
      () => new Map(),
    );
  }
}
