import type { Target } from '../../api/binding.ts';
import { obtain } from '../../lib/collections.ts';
import type { Limits } from './filters.ts';
import type { Job } from './job.ts';

/** How many of a group's workloads each cluster holds. */
type Tally = Map<string, number>;
type Kind = 'affinityGroup' | 'antiAffinityGroup';
type Stage = 'pending' | 'settled';

/** Where the workloads of each affinity and anti-affinity group are, as a pass goes on. Groups are per namespace. */
export class Groups {
  readonly #tallies = new Map<string, Tally>();

  /** Counts a job's clusters in, or with a step of -1 out. */
  count(job: Job, stage: Stage, clusters: readonly Target[], step: 1 | -1): void {
    if (!job.groups) return;
    for (const tally of [this.#tally(job, 'affinityGroup', stage), this.#tally(job, 'antiAffinityGroup', stage)]) {
      for (const { name } of clusters) {
        const count = (tally?.get(name) ?? 0) + step;
        if (count > 0) tally?.set(name, count);
        else tally?.delete(name);
      }
    }
  }

  /** The job itself has to be counted out first. */
  limitsOn(job: Job): Pick<Limits, 'friends' | 'rivals'> {
    const clusters = (kind: Kind, ...stages: Stage[]) =>
      new Set(stages.flatMap((stage) => [...(this.#tally(job, kind, stage)?.keys() ?? [])]));
    return {
      friends: { settled: clusters('affinityGroup', 'settled'), pending: clusters('affinityGroup', 'pending') },
      rivals: clusters('antiAffinityGroup', 'settled', 'pending'),
    };
  }

  #tally({ item, groups }: Job, kind: Kind, stage: Stage): Tally | undefined {
    const group = groups?.[kind];
    if (!group) return undefined;
    return obtain(this.#tallies, `${kind} ${stage} ${item.resource.namespace} ${group}`, () => new Map());
  }
}
