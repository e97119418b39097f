import type { FleetState, Stored } from '../api/state.ts';
import { trustedRoutes } from '../gates/credentials.ts';
import type { Desired } from '../gates/types.ts';
import type { ChangeSet } from './types.ts';

/** What to store of the installation as a whole. `templates` is absent where none are to be recorded. */
export function nextState(
  { revision, approvals = [], installation }: Desired,
  { state, clusters }: Stored,
  changes: ChangeSet,
  templates: ChangeSet | undefined,
  now: number,
): FleetState {
  const budgets = [changes.state?.budget, templates?.state?.budget];
  return {
    ...state,
    ...changes.state,
    ...(templates && {
      templates: templates.bindings.flatMap(({ record }) => record ?? []),
      removed: templates.state?.removed,
      // The earlier budget stands for as long as either still needs it.
      budget: budgets.find((budget) => budget === state.budget) ?? budgets[0],
    }),
    ...(installation && { installation: installation.id, follows: installation.follows }),
    revision,
    // Never before the last, whatever the clocks of two leaders say.
    since: revision === state.revision ? state.since : Math.max(now, (state.since ?? 0) + 1),
    approvals: [...approvals],
    routes: trustedRoutes(clusters, state.routes),
  };
}

/** For the templates, whose removals are added to the same list as the bindings'. */
export function withRemovals(stored: Stored, { state }: ChangeSet): Stored {
  return { ...stored, state: { ...stored.state, removed: state?.removed ?? stored.state.removed } };
}
