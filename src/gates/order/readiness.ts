import type { ResourceRef } from '../../api/object.ts';
import { refOf } from '../../api/object.ts';
import { outcomeOf } from '../../api/progress.ts';
import { releasedOn } from '../../api/stored.ts';
import { typeOf } from '../../api/workloads.ts';
import { NONE, obtain } from '../../lib/collections.ts';
import { JOB } from '../../plan/job.ts';
import type { Orderable, Prerequisite } from '../../plan/order/types.ts';
import { partOn } from '../../plan/sources/parts.ts';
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
}

/** Judges prerequisites for one decision. A whole wave is judged once for each cluster. */
export class Readiness {
  readonly #drafts: ReadonlyMap<string, Draft>;
  readonly #known = new Map<Prerequisite, Map<string, readonly Blocker[]>>();

  constructor(private readonly context: GateContext) {
    this.#drafts = new Map(context.drafts.map((draft) => [draft.key, draft]));
  }

  /** The earliest thing that an object on this cluster waits for. One that has failed comes before any other. */
  blockerOf(needs: readonly Prerequisite[], cluster: string): Blocker | undefined {
    const blockers = needs.flatMap((needed) => this.#blockers(needed, cluster));
    return blockers.find(({ hasFailed }) => hasFailed) ?? blockers[0];
  }

  /** None or one. */
  #blockers(needed: Prerequisite, cluster: string): readonly Blocker[] {
    return obtain(
      obtain(this.#known, needed, () => new Map()),
      cluster,
      () => {
        const earlier = this.blockerOf(needed.after, cluster);
        if (earlier) return [earlier];
        const own = needed.members.flatMap((member) => this.#unready(member, cluster, needed) ?? []);
        const first = own.find(({ hasFailed }) => hasFailed) ?? own[0];
        return first ? [{ ...first, label: needed.label }] : NONE;
      },
    );
  }

  /** On the same cluster if it is placed there, and otherwise wherever its source places it. */
  #unready({ key, source }: Orderable, cluster: string, { appliedSuffices }: Prerequisite): Blocker | undefined {
    const draft = this.#drafts.get(key);
    const resource = refOf(source.object);
    const applied = draft?.steps.filter(({ verb }) => verb === 'apply') ?? NONE;
    const here = applied.filter((step) => step.cluster === cluster);
    const isOwn = (step: Step) => partOn(draft?.planned, step.cluster)?.sourceName === source.sourceName;
    const steps = here.length > 0 ? here : applied.filter(isOwn);
    if (!draft || steps.length === 0) return { key, resource };
    const found = steps.flatMap((step) => {
      const { health, reason } = this.#stateOf(step, draft, appliedSuffices);
      return health === 'Healthy'
        ? []
        : { key, resource, cluster: step.cluster, reason, hasFailed: health === 'Failed' };
    });
    return found.find(({ hasFailed }) => hasFailed) ?? found[0];
  }

  #stateOf(step: Step, draft: Draft, appliedSuffices = false): Pick<ObservedCopy, 'health' | 'reason'> {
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
