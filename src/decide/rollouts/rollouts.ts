import { isDeepStrictEqual } from 'node:util';
import type { Binding } from '../../api/binding.ts';
import { bindingsByKey } from '../../api/binding.ts';
import { compareText } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { RolloutRecord } from '../../api/rollout-record.ts';
import { rolloutName } from '../../api/rollout-record.ts';
import type { FleetState } from '../../api/state.ts';
import { unreadIn } from '../../api/tenancy.ts';
import { approvalsOf } from '../../gates/owners.ts';
import type { RolloutStep } from '../../gates/rollout/advance.ts';
import { advance, resting } from '../../gates/rollout/advance.ts';
import { isComplete } from '../../gates/rollout/record.ts';
import { CopyJudge } from '../../gates/rollout/sight.ts';
import type { Rollout, Sight } from '../../gates/rollout/types.ts';
import type { Desired, GateContext, Hold } from '../../gates/types.ts';
import { NONE, remembered } from '../../lib/collections.ts';
import type { PlanningCycle } from '../../plan/cycle.ts';
import { siteOf } from '../../plan/render/tailor.ts';
import { stagesOf } from '../../plan/rollouts/stages.ts';
import { digestOfVersion } from '../../plan/rollouts/version.ts';
import { idOfPart } from '../../plan/sources/parts.ts';
import type { Placements } from '../../plan/types.ts';
import type { Renderable } from '../apply-step.ts';
import { saltOf } from '../next-state.ts';
import type { Decision, Observed } from '../types.ts';
import type { Begun } from './begin.ts';
import { asStored } from './begin.ts';
import { earlyJobs } from './early.ts';
import { StagedPlan } from './staged-plan.ts';
import { lostVersionProblems, rolloutStatus } from './status.ts';
import { passedOverInOutage, unschedulableIn } from './unplaced.ts';

/** A plan's drafts, ready for the gates. */
export interface Drafted {
  readonly plan: Renderable;
  readonly context: GateContext;
}

/** What a decision says of rollouts. */
export interface RolloutOutcome extends Pick<Decision, 'rollouts' | 'versions' | 'checks'> {
  readonly records?: RolloutRecord[];
  readonly holds: readonly Hold[];
  readonly problems: readonly Problem[];
  readonly wakeAt: number;
}

export const NO_ROLLOUTS: RolloutOutcome = { holds: NONE, problems: NONE, wakeAt: Infinity };

export interface RolloutInput {
  readonly begun: readonly Begun[];
  readonly plan: Placements;
  readonly cycle: PlanningCycle;
  readonly renderable: Renderable;
  /** With the copies that were found. */
  readonly bindings: readonly Binding[];
  readonly desired: Desired;
  readonly observed: Observed;
  readonly now: number;
}

type Drafter = (plan: Renderable, more: Partial<GateContext>) => Generator<void, Drafted>;

/** Drafts each cluster's steps at its version, lets the rollouts go on, and drafts again if a version has changed. */
export function* stageRollouts(
  input: RolloutInput,
  draft: Drafter,
): Generator<void, Drafted & { outcome: RolloutOutcome }> {
  const { begun, plan, cycle } = input;
  if (begun.length === 0) return { ...(yield* draft(input.renderable, {})), outcome: NO_ROLLOUTS };
  const { fleet } = cycle.context;
  const before = begun.map((one): Rollout => {
    const early = earlyJobs(one.unit, plan, (id) => cycle.binder.entries.get(id)?.binding);
    const bound = one.unit.source === undefined ? undefined : cycle.bounds.ofSources([one.unit.source]);
    return { ...one, early, bound, stages: stagesOf(one.unit.policy.object, fleet) };
  });

  const first = yield* draftAt(before, input, draft);
  const judge = remembered((context: GateContext) => new CopyJudge(context));
  const sightOf = (rollout: Rollout) => {
    const seen = judge(first.context).sightOf(rollout);
    return { ...seen, evacuated: new Set([...seen.evacuated, ...passedOverInOutage(rollout.unit, cycle)]) };
  };
  const { after, outcome } = yield* advanceAll(before, sightOf, input);
  return { ...(after ? yield* draftAt(after, input, draft) : first), outcome };
}

/** Lets each rollout go on by what is seen of it. `after` has them all, if that has changed any cluster's version. */
export function* advanceAll(
  before: readonly Rollout[],
  sightOf: (rollout: Rollout) => Omit<Sight, 'siteOf' | 'answers'>,
  { cycle, desired, observed, now }: Pick<RolloutInput, 'cycle' | 'desired' | 'observed' | 'now'>,
): Generator<void, { after?: Rollout[]; outcome: RolloutOutcome }> {
  if (before.length === 0) return { outcome: NO_ROLLOUTS };
  const advanced: AdvancedRollout[] = [];
  for (const rollout of before) {
    if (isComplete(rollout.record)) {
      advanced.push({ rollout, step: resting(rollout.record) as RolloutStep, placed: new Set() });
      continue;
    }
    const sight = {
      ...sightOf(rollout),
      unschedulable: unschedulableIn(rollout, cycle),
      siteOf: (name: string) => siteOf(cycle.context.fleet, name),
      answers: observed.answers,
    };
    const step = advance(rollout, sight, approvalsOf(desired, rollout.unit.source), now);
    advanced.push({
      rollout: asStored({ ...rollout, record: step.record }, rollout.record),
      step,
      placed: sight.placed,
    });
    yield;
  }
  const after = advanced.map(({ rollout }) => rollout);
  const hasMoved = after.some(({ record }, index) => !givesSame(record, before[index]?.record));
  const outcome = outcomeOfRollouts(advanced);
  // What a cluster has just been given is judged by the next decision, and it may have nothing to do.
  return hasMoved ? { after, outcome: { ...outcome, wakeAt: now } } : { outcome };
}

function* draftAt(rollouts: readonly Rollout[], input: RolloutInput, draft: Drafter): Generator<void, Drafted> {
  const { cycle, renderable, desired, observed } = input;
  const more = { rollouts: new Map(rollouts.map((one) => [one.unit.name, one])) };
  const unsettled = rollouts.filter(({ record }) => !isComplete(record) || record.returned);
  const { context, binder, snapshot } = cycle;
  if (unsettled.length === 0 && !snapshot.retained) return yield* draft(renderable, more);
  const staged = new StagedPlan(unsettled, {
    plan: renderable,
    fleet: context.fleet,
    kinds: desired.repository.config.kinds,
    stored: bindingsByKey(input.bindings),
    salt: saltOf(desired, observed.stored),
    completionsOf: (part, cluster) => binder.entries.get(idOfPart(part))?.completions?.get(cluster),
  });
  return yield* draft(staged, { ...more, stable: (key, cluster) => staged.stableCopy(key, cluster) });
}

function givesSame(one: RolloutRecord, other: RolloutRecord | undefined): boolean {
  return (
    one === other ||
    (['stable', 'clusters', 'passed', 'stopped'] as const).every((field) =>
      isDeepStrictEqual(one[field], other?.[field]),
    )
  );
}

export interface AdvancedRollout {
  readonly rollout: Rollout;
  readonly step: RolloutStep;
  readonly placed: ReadonlySet<string>;
}

export function outcomeOfRollouts(all: readonly AdvancedRollout[]): RolloutOutcome {
  const versions = all.flatMap(({ rollout }) => [...rollout.versions.values()]);
  return {
    records: all.map(({ rollout }) => rollout.record),
    rollouts: all.map(({ rollout, step, placed }) => rolloutStatus(rollout, step, placed)),
    versions: new Map(versions.map((version) => [digestOfVersion(version), version])),
    checks: [...new Map(all.flatMap(({ step }) => step.checks ?? NONE).map((check) => [check.id, check])).values()],
    holds: all.flatMap(({ step }) => step.hold ?? []),
    problems: all.flatMap(({ rollout }) => lostVersionProblems(rollout)),
    wakeAt: all.reduce((soonest, { step }) => Math.min(soonest, step.wakeAt ?? Infinity), Infinity),
  };
}

/** The rollouts of a source that is unread stay on record as they are. */
export function withUnread(
  records: RolloutRecord[] | undefined,
  { rollouts = [] }: FleetState,
  { repository }: Desired,
): RolloutRecord[] | undefined {
  const unread = unreadIn(repository);
  const kept = unread.length > 0 ? rollouts.filter(({ source = '' }) => unread.includes(source)) : NONE;
  return kept.length > 0
    ? [...(records ?? NONE), ...kept].sort((a, b) => compareText(rolloutName(a), rolloutName(b)))
    : records;
}
