import { isDeepStrictEqual } from 'node:util';
import { restartsOnChange } from '../api/ordering.ts';
import type { FleetState, Stored, StoredSource } from '../api/state.ts';
import { trustedRoutes } from '../gates/credentials.ts';
import type { Desired } from '../gates/types.ts';
import { defined } from '../lib/collections.ts';
import type { ChangeSet } from './types.ts';

/** What to store of the installation as a whole. `templates` is absent where none are to be recorded. */
export function nextState(
  desired: Desired,
  stored: Stored,
  changes: ChangeSet,
  templates: ChangeSet | undefined,
  now: number,
): FleetState {
  const [{ revision, approvals = [], installation, repository }, { state, clusters }] = [desired, stored];
  const salt = repository.objects.some(restartsOnChange) ? saltOf(desired, stored) : state.salt;
  const budgets = [changes.state?.budget, templates?.state?.budget];
  return {
    ...state,
    ...changes.state,
    ...(templates && {
      templates: templates.bindings.flatMap(({ record, frozen, earlier }) => record ?? ((frozen && earlier) || [])),
      removed: templates.state?.removed,
      // The earlier budget stands for as long as either still needs it.
      budget: budgets.find((budget) => budget === state.budget) ?? budgets[0],
    }),
    ...(templates && {
      budgets:
        [changes, templates].map((one) => one.state?.budgets).find((one) => isDeepStrictEqual(one, state.budgets)) ??
        changes.state?.budgets,
    }),
    ...(installation && { installation: installation.id, follows: installation.follows }),
    ...(salt && { salt }),
    revision,
    // Never before the last, whatever the clocks of two leaders say.
    since: revision === state.revision ? state.since : Math.max(now, (state.since ?? 0) + 1),
    sources: nextSources(desired, state, now),
    approvals: [...approvals],
    spent: areSpent(desired, { revision, approvals }, state),
    routes: trustedRoutes(clusters, state.routes),
  };
}

/** A source that is unread keeps its last good commit on record. */
function nextSources(desired: Desired, { sources }: FleetState, now: number): StoredSource[] | undefined {
  return desired.repository.standings?.flatMap(({ name, revision, approvals, state }) => {
    const earlier = sources?.find((one) => one.name === name);
    if (state === 'unread' || !revision) return earlier ?? [];
    const since = earlier?.revision === revision ? earlier.since : now;
    const spent = areSpent(desired, { revision, approvals }, earlier);
    return defined({ name, revision, approvals: approvals?.length ? [...approvals] : undefined, spent, since });
  });
}

function areSpent(
  { wasRecorded }: Desired,
  { revision, approvals }: Pick<Desired, 'revision' | 'approvals'>,
  earlier: Pick<FleetState, 'revision' | 'spent'> | undefined,
): true | undefined {
  if (!approvals?.length) return undefined;
  return wasRecorded || (earlier?.spent && earlier.revision === revision) || undefined;
}

export const saltOf = ({ installation }: Desired, { state }: Stored): string | undefined =>
  state.salt ?? installation?.salt;

/** For the templates, whose removals are added to the same list as the bindings'. */
export function withRemovals(stored: Stored, { state }: ChangeSet): Stored {
  return { ...stored, state: { ...stored.state, removed: state?.removed ?? stored.state.removed } };
}
