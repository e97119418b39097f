import { isDeepStrictEqual } from 'node:util';
import { describe } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { isPaused } from '../api/state.ts';
import { unreadIn } from '../api/tenancy.ts';
import { LOOK_AGAIN_MS } from '../gates/karmada-catch-up.ts';
import { unknownNamespaces } from '../gates/kept-source.ts';
import { faultOf } from '../gates/stored-format.ts';
import type { Desired } from '../gates/types.ts';
import { unrenderedClusters } from '../gates/unrendered.ts';
import { NONE } from '../lib/collections.ts';
import { atScheduledNumbers } from '../plan/autoscaling/karmada.ts';
import type { PlanningCycle } from '../plan/cycle.ts';
import { karmadaWarnings } from '../plan/karmada.ts';
import { Planner } from '../plan/planner.ts';
import type { Plugin } from '../plan/plugin.ts';
import type { Plan } from '../plan/types.ts';
import { atOnce } from '../plan/work-meter.ts';
import { handoverWarnings } from './autoscaled.ts';
import { blindWarnings } from './blind.ts';
import { gateDrafts } from './changes.ts';
import { admitClusters, clusterChanges } from './clusters.ts';
import { draftSteps } from './drafts.ts';
import { keptEncrypted } from './encrypted.ts';
import { markedCopies, withFound } from './found.ts';
import { identify } from './identity.ts';
import { forControlPlane, scheduledObjects, templateProblems } from './karmada.ts';
import { stageTemplates } from './karmada-rollouts/rollouts.ts';
import { nextState, saltOf, withRemovals } from './next-state.ts';
import { previousCopies } from './previous.ts';
import { beginRollouts } from './rollouts/begin.ts';
import { retainedBy } from './rollouts/retained.ts';
import { stageRollouts, withUnread } from './rollouts/rollouts.ts';
import { startingPoint } from './starting-point.ts';
import type { Decision, Observed } from './types.ts';

/** The operator's plugins, and what one decision leaves for the next to save time. It changes no result. */
export class DecisionCache {
  readonly planner = new Planner();
  /** The last decision's plan, in the form that `explain` takes. */
  plan?: Plan;

  constructor(readonly plugins: readonly Plugin[] = []) {}
}

/** The only place where anything is decided. Its input and its result are plain data. */
export function decide(desired: Desired, observed: Observed, now: number, cache = new DecisionCache()): Decision {
  return atOnce(decideInSteps(desired, observed, now, cache));
}

/** The first two stages of a decision: its starting point, and where everything belongs. */
export function* planInSteps(desired: Desired, observed: Observed, now: number, cache: DecisionCache) {
  const { stored, karmada } = observed;
  const admitted = admitClusters(desired, stored);
  const identities = identify(admitted.repository, observed);
  const start = startingPoint(admitted.repository, observed, identities, now);
  // Under Karmada it is the templates that are staged, once the bindings are decided.
  const isStaged = !desired.skipsStages && !karmada;
  const begun = isStaged ? beginRollouts(desired, stored, start.bindings, identities.state.renamed) : NONE;
  const bindings = withFound(start.bindings, start.found, now);
  const plan = yield* cache.planner.steps({
    repository: karmada
      ? scheduledObjects(start.repository, karmada)
      : { ...start.repository, tenantsAt: desired.repository.tenantsAt },
    live: { clusters: start.clusters, bindings },
    copies: observed.copies,
    retained: retainedBy(begun, bindings, desired.repository.config),
    now,
    plugins: cache.plugins,
    salt: saltOf(desired, stored),
    unread: unreadIn(desired.repository),
    isPulled: observed.staysEncrypted,
    rebalance: desired.rebalance,
    unschedulable: observed.unschedulable,
    movePendingAfterMs: desired.movePendingAfterMs,
    schedulerName: karmada?.schedulerName,
  });
  return { ...start, admitted, identities, plan, begun, known: bindings };
}

/** As `decide`, yielding often, so that a daemon can answer its probes meanwhile. */
export function* decideInSteps(
  given: Desired,
  observed: Observed,
  now: number,
  cache: DecisionCache,
): Generator<void, Decision> {
  const { stored, karmada, copies } = observed;
  const scheduled = karmada && atScheduledNumbers(given.repository, now);
  const written = scheduled ? { ...given, repository: scheduled.repository } : given;
  const desired = karmada ? forControlPlane(written) : written;
  const inexpressible = karmada ? templateProblems(written, karmada, stored) : NONE;
  const { repository, bindings, found, pauses, admitted, identities, plan, begun, known } = yield* planInSteps(
    desired,
    observed,
    now,
    cache,
  );
  cache.plan = plan;

  const unreachable = new Set(plan.clusters.filter(({ ready }) => !ready).map(({ name }) => name));
  const unrendered = new Set(unrenderedClusters(desired.repository, plan));
  const context = { desired, stored, now, pauses, unreachable, unrendered, twins: identities.twins };
  const encrypted = observed.staysEncrypted ? keptEncrypted(plan) : undefined;
  const seen = {
    ...context,
    copies,
    marked: markedCopies(found),
    unsurveyed: observed.unsurveyed,
    delegated: karmada,
    order: plan.order,
    previous: plan.order && previousCopies(desired, plan, saltOf(desired, stored)),
    isPulled: observed.staysEncrypted,
  };
  const renderable = encrypted?.renderable ?? plan;
  const cycle = plan.trace?.() as PlanningCycle;
  const { outcome, ...drafted } = yield* stageRollouts(
    { begun, plan, cycle, renderable, bindings: known, desired, observed, now },
    function* (wanted, more) {
      const drafts = yield* draftSteps(wanted, withFound(bindings, found, now, wanted), observed, desired, now);
      return { plan: wanted, context: { ...seen, ...drafts, ...more } };
    },
  );
  const changes = yield* gateDrafts(drafted.context, drafted.plan);
  const { templates, outcome: staged } = karmada
    ? yield* stageTemplates(
        { ...context, stored: withRemovals(stored, changes) },
        { cycle, desired: written, observed, karmada, changes, renamed: identities.state.renamed },
      )
    : { templates: undefined, outcome };
  const clusters = clusterChanges(plan, observed, pauses, now);

  const paused = isPaused(pauses);
  const isBudgetNew = !paused && !isDeepStrictEqual(changes.state?.budget, repository.config.removals);
  // Part of a set of removals would get an id that is of no use, and would be judged by too little.
  const provisional =
    karmada?.catchingUp === true && (isBudgetNew || changes.bindings.some(({ waitingFor }) => waitingFor));
  const resumes = pauses.map(({ until }) => until && Date.parse(until));
  const timers = [
    provisional && now + LOOK_AGAIN_MS,
    plan.replanAt,
    scheduled?.wakeAt,
    changes.wakeAt,
    staged.wakeAt,
    templates?.wakeAt,
    ...resumes,
  ];
  const wakeAt = Math.min(...timers.map((time) => time || Infinity));
  const { render: _render, trace: _trace, ...placements } = plan;
  return {
    plan: placements,
    changes,
    templates,
    clusters: clusters.changes,
    state: {
      ...nextState(desired, stored, changes, paused ? undefined : templates, now),
      ...identities.state,
      rollouts: withUnread(staged.records, stored.state, desired),
    },
    ...(staged.records && { rollouts: staged.rollouts, versions: staged.versions, checks: staged.checks }),
    holds: [...admitted.holds, ...(templates?.holds ?? []), ...(provisional ? [] : changes.holds), ...staged.holds],
    problems: [
      ...plan.problems,
      ...(encrypted?.problems ?? []),
      ...(observed.staysEncrypted ? handoverWarnings(drafted.context.drafts) : NONE),
      ...inexpressible,
      ...staged.problems,
      ...(observed.isBlind ? blindWarnings(plan, repository) : NONE),
      ...(changes.problems ?? NONE),
      ...(templates?.problems ?? NONE),
      ...identities.problems,
      ...clusters.problems,
      ...unreadableRecords(observed),
      ...(karmada ? karmadaWarnings(repository.objects) : []),
    ],
    paused,
    pausedClusters: pauses.flatMap(({ cluster }) => cluster ?? []),
    unusedNames: [...identities.ignored, ...Object.keys(identities.state.renamed ?? {})],
    provisional,
    ...(desired.repository.standings && { unknownNamespaces: unknownNamespaces(desired.repository) }),
    wakeAt: wakeAt === Infinity ? undefined : wakeAt,
  };
}

function unreadableRecords({ stored: { bindings, templatesFault } }: Observed): Problem[] {
  const messages = bindings.filter(faultOf).map((binding) => {
    const name = describe({ kind: binding.kind, ...binding.metadata });
    return `Nothing is written for ${describe(binding.spec.resource)}, because ${name} ${faultOf(binding)}`;
  });
  if (templatesFault) messages.push(`Nothing from Git is applied to the hub, because ${templatesFault}`);
  return messages.map((message) => ({ severity: 'error', message }));
}
