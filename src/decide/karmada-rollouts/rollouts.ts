import { bindingsByKey } from '../../api/binding.ts';
import type { FleetState } from '../../api/state.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import type { GateContext } from '../../gates/types.ts';
import { NONE } from '../../lib/collections.ts';
import { stagesOf } from '../../plan/rollouts/stages.ts';
import { suspendableIn } from '../../plan/rollouts/suspendable.ts';
import { decideTemplates } from '../karmada.ts';
import { saltOf } from '../next-state.ts';
import { beginRollouts } from '../rollouts/begin.ts';
import { advanceAll, NO_ROLLOUTS, type RolloutInput, type RolloutOutcome } from '../rollouts/rollouts.ts';
import type { ChangeSet, KarmadaView } from '../types.ts';
import { BindingJudge } from './sight.ts';
import { rolloutsOn, StagedTemplates } from './staged-templates.ts';
import { Whereabouts } from './whereabouts.ts';

export interface ControlPlaneInput extends Pick<RolloutInput, 'cycle' | 'desired' | 'observed'> {
  readonly karmada: KarmadaView;
  /** What has been decided of the bindings that Berth schedules. */
  readonly changes: ChangeSet;
  readonly renamed: FleetState['renamed'];
}

const NO_KEYS: ReadonlySet<string> = new Set();

/**
 * Decides what Karmada's control plane is to hold, lets the rollouts go on, and decides again if a version has
 * changed. `desired` has its sources as they were written.
 */
export function* stageTemplates(
  context: Omit<GateContext, 'drafts' | 'leaving'>,
  input: ControlPlaneInput,
): Generator<void, { templates?: ChangeSet; outcome: RolloutOutcome }> {
  const { cycle, desired, observed, karmada, changes, renamed } = input;
  const { stored, now } = context;
  if (stored.templatesFault) return { outcome: { ...NO_ROLLOUTS, records: stored.state.rollouts } };
  const records = stored.state.templates ?? NONE;
  // What has been applied counts as running, even if it has no binding of its own.
  const begun = desired.skipsStages ? NONE : beginRollouts(desired, stored, [...stored.bindings, ...records], renamed);
  if (begun.length === 0 && (desired.skipsStages || !records.some((record) => rolloutsOn(record).length > 0))) {
    return { templates: yield* decideTemplates(context, observed, karmada, desired), outcome: NO_ROLLOUTS };
  }

  const { fleet } = cycle.context;
  const before = begun.map((one): Rollout => {
    const bound = one.unit.source === undefined ? undefined : cycle.bounds.ofSources([one.unit.source]);
    return { ...one, early: NO_KEYS, bound, stages: stagesOf(one.unit.policy.object, fleet) };
  });
  const { repository } = desired;
  const [bound, applied] = [bindingsByKey(stored.bindings), bindingsByKey(records)];
  const where = new Whereabouts(bound, changes.bindings, suspendableIn(repository), fleet);
  const known = {
    repository,
    karmada,
    bound,
    applied,
    where,
    fleet,
    gone: observed.gone,
    salt: saltOf(desired, stored),
  };
  const decideWith = (staged: StagedTemplates) =>
    decideTemplates({ ...context, controlPlane: staged }, observed, karmada, desired, staged);

  const staged = new StagedTemplates(before, before, known);
  const first = yield* decideWith(staged);
  const judge = new BindingJudge({ ...context, ...known }, staged, first);
  const { after, outcome } = yield* advanceAll(before, (rollout) => judge.sightOf(rollout), { ...input, now });
  return {
    templates: after ? yield* decideWith(new StagedTemplates(after, before, known)) : first,
    outcome: { ...outcome, wakeAt: Math.min(outcome.wakeAt, judge.wakeAt) },
  };
}
