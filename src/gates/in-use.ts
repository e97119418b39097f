import { describe } from '../api/object.ts';
import { ANY_CONFIG, usedBy } from '../api/stored.ts';
import { typeOf } from '../api/workloads.ts';
import { append, NONE } from '../lib/collections.ts';
import { DEPENDENCY_TYPES } from '../plan/dependencies.ts';
import { isHealthyAt } from './healthy.ts';
import { mayDelay } from './tenancy.ts';
import { type Draft, type Gate, waitFor } from './types.ts';

/** What a workload's old pods use stays on a cluster until the workload is healthy there at its new version. */
export const inUse: Gate = {
  steps({ drafts, leaving, copies, reach }) {
    if (!copies || leaving.length === 0) return undefined;
    const keys = new Set(leaving.map(({ key }) => key));
    const users = new Map<string, Draft[]>();
    const usersOfAny = new Map<string | undefined, Draft[]>();
    for (const draft of drafts) {
      for (const key of draft.uses) {
        if (key === ANY_CONFIG) append(usersOfAny, draft.resource.namespace, draft);
        else if (keys.has(key)) append(users, key, draft);
      }
    }
    const usersOf = ({ key, resource }: Draft) => [
      ...(users.get(key) ?? NONE),
      ...((DEPENDENCY_TYPES.has(typeOf(resource)) && usersOfAny.get(resource.namespace)) || NONE),
    ];
    return ({ verb, cluster }, draft) => {
      const isRolling = (user: Draft) =>
        mayDelay(user, draft, cluster) &&
        reach?.(user).length !== 0 &&
        user.steps.some(
          (step) => step.verb === 'apply' && step.cluster === cluster && !isHealthyAt(copies, user.key, step),
        );
      const user = verb === 'remove' ? usersOf(draft).find(isRolling) : undefined;
      return user && { ...waitFor(`${describe(user.resource)} to turn healthy on ${cluster}`), watches: user.resource };
    };
  },

  // What the old pods use leaves the record when the workload turns healthy, even if no removal is waiting for that.
  shapes: () => (draft) => (draft.hasOldPods ? { annotations: {}, awaits: [draft.key] } : undefined),
};

/** The keys of what the workloads that stay in the plan have used. */
export function replacedConfig(drafts: readonly Draft[]): Set<string> {
  return new Set(drafts.flatMap(({ planned, earlier }) => (planned ? usedBy(earlier) : [])));
}
