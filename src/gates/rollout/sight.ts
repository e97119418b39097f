import { shareOf } from '../../api/divided.ts';
import { describe, valueAt } from '../../api/object.ts';
import { runsToCompletion } from '../../api/ordering.ts';
import { isPaused } from '../../api/state.ts';
import { entryOf, groupBy, NONE, obtain, sortedSet, sumOf } from '../../lib/collections.ts';
import { partOn, partsOf } from '../../plan/sources/parts.ts';
import { namesOf } from '../../plan/targets.ts';
import type { PlannedBinding } from '../../plan/types.ts';
import { progressIn } from '../order/progress.ts';
import { Readiness } from '../order/readiness.ts';
import { storedFormat } from '../stored-format.ts';
import { suspension } from '../suspension.ts';
import type { Draft, GateContext, Step, StepCheck } from '../types.ts';
import { isUnchanged, versionOn } from './record.ts';
import type { ClusterVerdict, Rollout, Sight } from './types.ts';

/** One copy of a rollout's. */
export interface UnitCopy {
  readonly draft: Draft;
  readonly step: Step;
}

const WORST_FIRST: readonly ClusterVerdict['is'][] = ['failed', 'away', 'unhealthy', 'unseen', 'healthy'];
const HEALTHY: ClusterVerdict = { is: 'healthy' };

export const worstOf = (verdicts: readonly ClusterVerdict[]): ClusterVerdict =>
  verdicts.toSorted((a, b) => WORST_FIRST.indexOf(a.is) - WORST_FIRST.indexOf(b.is))[0] ?? HEALTHY;

/** Looks at rollouts' copies for one decision. */
export class CopyJudge {
  readonly #drafts: ReadonlyMap<string, Draft>;
  readonly #readiness: Readiness;
  readonly #stops: readonly StepCheck[];
  readonly #copies = new Map<Rollout, ReadonlyMap<string, readonly UnitCopy[]>>();

  constructor(private readonly context: GateContext) {
    this.#drafts = new Map(context.drafts.map((draft) => [draft.key, draft]));
    this.#readiness = new Readiness(context);
    this.#stops = [storedFormat, suspension].flatMap((gate) => gate.steps?.(context) ?? []);
  }

  /** The drafts of every object that any of its versions has. */
  draftsOf({ versions }: Rollout): Draft[] {
    const keys = new Set([...versions.values()].flatMap(({ objects }) => Object.keys(objects)));
    return [...keys].flatMap((key) => this.#drafts.get(key) ?? []);
  }

  /** By cluster, those that are to be there now, at whatever version it has. */
  copiesOf(rollout: Rollout): ReadonlyMap<string, readonly UnitCopy[]> {
    return obtain(this.#copies, rollout, () => {
      const all = this.draftsOf(rollout).flatMap((draft) =>
        draft.steps
          .filter(({ verb, cluster }) => verb === 'apply' && isPartOf(rollout, partOn(draft.planned, cluster)))
          .map((step) => ({ draft, step })),
      );
      return groupBy(all, ({ step }) => step.cluster);
    });
  }

  sightOf(rollout: Rollout): Omit<Sight, 'siteOf' | 'answers'> {
    const { copies, unreachable } = this.context;
    const drafts = this.draftsOf(rollout);
    const parts = drafts
      .flatMap(({ planned }) => (planned ? partsOf(planned) : NONE))
      .filter((part) => isPartOf(rollout, part));
    const verdicts = new Map<string, ClusterVerdict>();
    return {
      placed: new Set(sortedSet(parts.flatMap(({ clusters, withheld = NONE }) => [...namesOf(clusters), ...withheld]))),
      evacuated: new Set(
        drafts.flatMap(({ leaving }) => leaving.map(({ cluster }) => cluster)).filter((name) => unreachable.has(name)),
      ),
      awayOf: (cluster) => this.#awayOf(rollout, cluster),
      sizeOf: (cluster) => copies && this.#sizeOf(rollout, cluster),
      verdictOn: copies && ((cluster) => obtain(verdicts, cluster, () => this.#verdictOn(rollout, cluster))),
    };
  }

  /** The first of a cluster's copies that is not healthy at the version that it is to have. */
  laggardOn(rollout: Rollout, cluster: string): UnitCopy | undefined {
    return this.copiesOf(rollout)
      .get(cluster)
      ?.find((copy) => !isOldJob(rollout, copy) && this.#verdictOf(copy, Infinity) !== HEALTHY);
  }

  #awayOf(rollout: Rollout, cluster: string): string | undefined {
    const { unreachable, pauses } = this.context;
    if (unreachable.has(cluster)) return 'cannot be reached';
    if (isPaused(pauses, cluster)) return 'is paused';
    for (const { step, draft } of (this.#stops.length > 0 && this.copiesOf(rollout).get(cluster)) || NONE) {
      const wait = this.#stops.map((check) => check(step, draft)).find(Boolean);
      if (wait) return `does not get ${describe(draft.resource)}, because ${wait.because}`;
    }
    return undefined;
  }

  /** Both the counts that are wanted and those that are live, since either may change first. */
  #sizeOf(rollout: Rollout, cluster: string): number | undefined {
    const sizeOf = ({ step, draft: { key, planned } }: UnitCopy) =>
      (Number(planned?.replicasPath && valueAt(step.manifest, planned.replicasPath)) || 0) +
      sumOf(Object.values(shareOf(step.manifest) ?? {}), Number) +
      (this.context.copies?.get(cluster)?.get(key)?.status?.replicas ?? 0);
    return sumOf(this.copiesOf(rollout).get(cluster) ?? NONE, sizeOf) || undefined;
  }

  #verdictOn(rollout: Rollout, cluster: string): ClusterVerdict {
    const { record, early } = rollout;
    const hasIt = versionOn(rollout, cluster) === record.target;
    const isOnTrial = (copy: UnitCopy) =>
      (early.has(copy.draft.key) ? record.front === record.target : hasIt) && !isOldJob(rollout, copy);
    const { goodSince, badSince = goodSince ?? this.context.now, relapsedMs } = entryOf(record.timers, cluster) ?? {};
    const waitedMs = relapsedMs === undefined ? this.context.now - badSince : Infinity;
    const verdicts = (this.copiesOf(rollout).get(cluster) ?? NONE).filter(isOnTrial).map((copy): ClusterVerdict => {
      const verdict = this.#verdictOf(copy, isUnchanged(rollout, copy.draft.key) ? Infinity : waitedMs);
      const mayHeal = verdict.is === 'failed' && relapsedMs === undefined && record.untouched?.includes(copy.draft.key);
      return mayHeal ? { ...verdict, is: 'unhealthy' } : verdict;
    });
    return worstOf(verdicts);
  }

  #verdictOf({ step, draft }: UnitCopy, waitedMs: number): ClusterVerdict {
    const copy = this.context.copies?.get(step.cluster)?.get(draft.key);
    const what = describe(draft.resource);
    const { health, reason = copy?.appliedMessage } = this.#readiness.stateOf(step, draft);
    if (health === 'Healthy') return HEALTHY;
    const detail = reason ? ` (${reason})` : '';
    if (health === 'Failed') return { is: 'failed', why: `has a failed ${what}${detail}` };
    // Such a kind may never turn healthy, for reasons outside it.
    if (copy?.applied && copy.hash === step.hash && waitedMs >= (copy.patienceMs ?? Number.NaN)) return HEALTHY;
    const wait = (progressIn(this.context)(draft) || undefined)?.waits.get(step);
    if (wait) return { is: wait.isStaged ? 'away' : 'unhealthy', why: `waits for ${wait.for}` };
    if (step.renderFault) return { is: 'unhealthy', why: `cannot be given ${what} (${step.renderFault})` };
    const isUnseen = !copy || (!copy.applied && !copy.appliedMessage && copy.exists === undefined && !copy.hash);
    return isUnseen ? { is: 'unseen' } : { is: 'unhealthy', why: `has no healthy ${what}${detail}` };
  }
}

export function isPartOf({ unit, versions }: Rollout, part: PlannedBinding | undefined): boolean {
  if (!part?.source || part.sourceName !== unit.source) return false;
  return part.source.isOld
    ? [...versions.values()].some(({ objects }) => objects[part.key])
    : unit.members.has(part.key);
}

/** A Job that the version leaves as it was says nothing about it, however long it runs and however it ended. */
const isOldJob = (rollout: Rollout, copy: UnitCopy): boolean =>
  runsToCompletion(copy.draft.resource) && isUnchanged(rollout, copy.draft.key);
