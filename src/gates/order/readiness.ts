import type { ResourceRef } from '../../api/object.ts';
import { refOf } from '../../api/object.ts';
import { outcomeOf } from '../../api/progress.ts';
import { releasedOn } from '../../api/stored.ts';
import { typeOf } from '../../api/workloads.ts';
import { NONE, obtain } from '../../lib/collections.ts';
import { JOB } from '../../plan/job.ts';
import type { Orderable, Prerequisite } from '../../plan/order/types.ts';
import { partOn, partsOf } from '../../plan/sources/parts.ts';
import type { Draft, GateContext, ObservedCopy, Step } from '../types.ts';
import { isRunOnce, runStateOf } from './runs.ts';

/** The copy that a prerequisite is still waiting for. */
export interface Blocker {
  readonly key: string;
  readonly resource: ResourceRef;
  /** Absent for an object that is on no cluster. */
  readonly cluster?: string;
  readonly label?: string;
  readonly reason?: string;
  readonly hasFailed?: boolean;
  /** A rollout has yet to give its cluster the version in Git. */
  readonly isStaged?: boolean;
}

/** Judges prerequisites for one decision. A whole wave is judged once for each cluster. */
export class Readiness {
  readonly #drafts: ReadonlyMap<string, Draft>;
  readonly #known = new Map<Prerequisite, Map<string, readonly Blocker[]>>();

  constructor(private readonly context: GateContext) {
    this.#drafts = new Map(context.drafts.map((draft) => [draft.key, draft]));
  }

  /**
   * The earliest thing that an object on this cluster waits for. One that has failed comes before any other. An
   * older version waits only for what its own cluster has, since the others may be ahead of it.
   */
  blockerOf(needs: readonly Prerequisite[], cluster: string, isOlder = false): Blocker | undefined {
    const blockers = needs.flatMap((needed) => this.#blockers(needed, cluster, isOlder));
    return blockers.find(({ hasFailed }) => hasFailed) ?? blockers[0];
  }

  /** None or one. */
  #blockers(needed: Prerequisite, cluster: string, isOlder: boolean): readonly Blocker[] {
    return obtain(
      obtain(this.#known, needed, () => new Map()),
      `${cluster} ${isOlder}`,
      () => {
        const earlier = this.blockerOf(needed.after, cluster, isOlder);
        if (earlier) return [earlier];
        const own = needed.members.flatMap((member) => this.#unready(member, cluster, needed, isOlder) ?? []);
        const first = own.find(({ hasFailed }) => hasFailed) ?? own[0];
        return first ? [{ ...first, label: needed.label }] : NONE;
      },
    );
  }

  /** On the same cluster if it is placed there, and otherwise wherever its source places it. */
  #unready(
    { key, source }: Orderable,
    cluster: string,
    { appliedSuffices }: Prerequisite,
    isOlder: boolean,
  ): Blocker | undefined {
    const draft = this.#drafts.get(key);
    const resource = refOf(source.object);
    const applied = draft?.steps.filter(({ verb }) => verb === 'apply') ?? NONE;
    const here = applied.filter((step) => step.cluster === cluster);
    const isOwn = (step: Step) => partOn(draft?.planned, step.cluster)?.sourceName === source.sourceName;
    const steps = here.length > 0 || isOlder ? here : applied.filter(isOwn);
    if (isOlder && steps.length === 0) return undefined;
    const withheld =
      (draft?.planned && partsOf(draft.planned).find((part) => part.sourceName === source.sourceName)?.withheld) ??
      NONE;
    const lacking = withheld.includes(cluster) ? cluster : here.length > 0 ? undefined : withheld[0];
    const staged = isOlder ? undefined : (lacking ?? steps.find(({ staging }) => staging?.isBehind)?.cluster);
    if (staged) return { key, resource, cluster: staged, isStaged: true };
    if (!draft || steps.length === 0) return { key, resource };
    const found = steps.flatMap((step) => {
      const { health, reason } = this.stateOf(step, draft, appliedSuffices);
      return health === 'Healthy'
        ? []
        : { key, resource, cluster: step.cluster, reason, hasFailed: health === 'Failed' };
    });
    return found.find(({ hasFailed }) => hasFailed) ?? found[0];
  }

  /** How a copy is doing at the version that a step applies. A Job is healthy only when it is complete. */
  stateOf(step: Step, draft: Draft, appliedSuffices = false): Pick<ObservedCopy, 'health' | 'reason'> {
    const { context } = this;
    const copy = context.copies?.get(step.cluster)?.get(draft.key);
    if (isRunOnce(draft, step.cluster, context)) {
      const { run, isCurrent } = runStateOf(step, draft, context);
      if (!isCurrent || run?.phase === 'clearing') return { health: 'Progressing' };
      if (appliedSuffices && run?.phase !== 'due') return { health: 'Healthy' };
      const explained = run?.phase === 'Failed' && copy?.trouble?.cause ? copy.reason : undefined;
      return { health: outcomeOf(run) ?? 'Progressing', reason: explained ?? run?.reason ?? copy?.reason };
    }
    // Berth never reads it, so all that can be known is whether its file has been written.
    if (copy?.unwatched) return { health: this.#waitsItself(step, draft) ? 'Progressing' : 'Healthy' };
    if (!copy?.applied || copy.hash !== step.hash) return { health: 'Progressing' };
    if (appliedSuffices) return { health: 'Healthy' };
    const isRunning = typeOf(draft.resource) === JOB && !copy.finished;
    return isRunning && copy.health === 'Healthy' ? { health: 'Progressing' } : copy;
  }

  #waitsItself({ cluster, hash }: Step, { earlier }: Draft): boolean {
    const released = releasedOn(earlier);
    return released !== undefined && released.get(cluster) !== hash;
  }
}
