import { messageOf, type Problem } from '../api/problem.ts';
import { DELIVERY_MS } from '../decide/karmada-rollouts/sight.ts';
import type { BindingChange, Decision } from '../decide/types.ts';
import { attributedHolds, attributedProblems } from '../report/attribution.ts';
import { problemsOf } from '../report/outcome.ts';
import { redactedRollout } from '../report/rollouts.ts';
import type { Report } from '../report/types.ts';
import type { Commits } from './commits.ts';
import type { Services, Session } from './controller.ts';

const NOTHING_DECIDED: Pick<Decision, 'plan' | 'changes' | 'templates' | 'holds' | 'problems'> = {
  plan: { bindings: [], clusters: [], services: [], ingresses: [], problems: [] },
  changes: { bindings: [], removals: [], holds: [], wakeAt: Infinity },
  holds: [],
  problems: [],
};

const isUpdating = ({ works }: BindingChange) => works.some(({ waits }) => waits?.some(({ isUpdate }) => isUpdate));

/** How things stand: the last decision, with what the store and the members say now. */
export function reportOf(
  { settings, redactor, clock }: Services,
  { reconciler, store, delivery, state, blame }: Session,
  { refused, revision }: Commits,
  buildFailure: unknown,
): Report {
  const { last } = reconciler;
  const { plan, changes, templates, holds, problems } = last?.decision ?? NOTHING_DECIDED;
  const failed: Problem[] = buildFailure ? [{ severity: 'error', message: messageOf(buildFailure) }] : [];
  const read = [...(refused?.problems ?? []), ...(last?.desired.repository.problems ?? [])];
  const repository = last?.desired.repository;
  const found = [...problems, ...reconciler.problems()];
  const { members } = delivery;
  const watched = members ?? delivery.templates;
  const report: Report = {
    mode: settings.delivery.mode,
    revision: last?.desired.revision ?? revision ?? '',
    refused: refused?.revision,
    sources: repository?.config.sources?.map(({ name }) => name),
    standings: repository?.standings,
    repository,
    plan: { ...plan, trace: last?.trace },
    changes: {
      bindings: [...(templates?.bindings.filter(isUpdating) ?? []), ...changes.bindings],
      removals: [...(templates?.removals ?? []), ...changes.removals],
    },
    live: { clusters: store.clusters.values(), bindings: reconciler.bindings },
    state: store.saved ?? reconciler.state ?? state,
    problems: problemsOf(redactor, read, repository ? attributedProblems(repository, found) : found, failed),
    holds: repository ? attributedHolds(repository, holds, last?.decision.rollouts) : holds,
    rollouts: last?.decision.rollouts?.map((rollout) => redactedRollout(rollout, redactor)),
    sightings: last && {
      bindings: changes.bindings,
      templates: templates?.bindings,
      copyOn: watched && ((cluster, key) => (members ? members.copy(cluster, key) : delivery.templates?.copy(key))),
      generationOf: delivery.templates?.generationOf,
      // A single pass cannot stay to see that time go by.
      settleMs: templates && !settings.once ? DELIVERY_MS : undefined,
      redact: (text) => redactor.text(text),
      now: clock.now(),
    },
    pauses: last?.pauses ?? [],
    observed: delivery.health !== 'nobody',
  };
  return { ...report, failingSince: blame.see(report) };
}
