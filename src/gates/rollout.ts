import type { Binding } from '../api/binding.ts';
import { describe } from '../api/object.ts';
import { runsToCompletion } from '../api/ordering.ts';
import { BEHIND_ANNOTATION, ROLLOUT_ANNOTATION } from '../api/rollout-record.ts';
import { append, NONE, sortedSet } from '../lib/collections.ts';
import { usesOf } from '../plan/rollouts/version.ts';
import { partOn } from '../plan/sources/parts.ts';
import { isRunOnce } from './order/runs.ts';
import { resting } from './rollout/advance.ts';
import { versionOn } from './rollout/record.ts';
import { CopyJudge } from './rollout/sight.ts';
import type { Rollout } from './rollout/types.ts';
import type { Draft, Gate, GateContext, Wait } from './types.ts';
import { waitFor } from './types.ts';

const NOT_AGAIN: Wait = { because: 'going back runs no Job again' };

/**
 * Each cluster's steps are already those of the version that its stage has. This keeps what a version has dropped on
 * a cluster until that cluster is healthy without it.
 */
export const rollout: Gate = {
  steps(context) {
    const { rollouts, leaving, copies, delegated } = context;
    if (!rollouts || delegated || (copies && leaving.length === 0)) return undefined;
    const judge = new CopyJudge(context);
    const users = usersOf(context, rollouts);
    return (step, draft) => {
      if (step.verb === 'apply') {
        // Where health is seen, the record of its runs sees to this.
        return !copies && step.staging?.isReturn && isRunOnce(draft, step.cluster, context) ? NOT_AGAIN : undefined;
      }
      if (!step.task || isMove(draft, step.cluster)) return undefined;
      const user = users.get(draft.key);
      if (user) return waitFor(`the rollout ${user.unit.name} to end`);
      const waits = namesOn(draft.earlier).flatMap((name) => rollouts.get(name) ?? []);
      return waits.map((one) => removalWait(one, draft, step.cluster, copies && judge)).find(Boolean);
    };
  },

  shapes({ rollouts, delegated }) {
    if (!rollouts || delegated) return undefined;
    const owners = new Map<string, Rollout[]>();
    for (const one of rollouts.values()) {
      const keys = new Set([...one.versions.values()].flatMap(({ objects }) => Object.keys(objects)));
      for (const key of keys) append(owners, key, one);
    }
    return ({ key, earlier, steps, leaving, planned }) => {
      const own = owners.get(key) ?? NONE;
      const former = leaving.length > 0 ? namesOn(earlier).filter((name) => rollouts.has(name)) : NONE;
      if (own.length + former.length === 0) return undefined;
      const isBehind = Boolean(planned?.withheld) || steps.some(({ staging }) => staging?.isBehind);
      return {
        annotations: {
          [ROLLOUT_ANNOTATION]: sortedSet([...own.map(({ unit }) => unit.name), ...former]).join(' '),
          [BEHIND_ANNOTATION]: isBehind ? 'true' : undefined,
        },
        awaits: own.some(({ record }) => !resting(record)) ? [key] : undefined,
      };
    };
  },
};

const namesOn = (binding: Binding | undefined): readonly string[] =>
  binding?.metadata.annotations?.[ROLLOUT_ANNOTATION]?.split(' ') ?? NONE;

/** Placement is no part of a version, so a failover or a drain waits for no stage. */
function isMove({ planned }: Draft, cluster: string): boolean {
  const part = partOn(planned, cluster);
  return part !== undefined && !part.withheld?.includes(cluster);
}

function removalWait(one: Rollout, draft: Draft, cluster: string, judge: CopyJudge | undefined): Wait | undefined {
  const { unit, record, versions } = one;
  const { key, resource, planned } = draft;
  // Git still has it, and no policy places it any more.
  if (!planned && unit.members.has(key)) return undefined;
  if (one.bound?.has(cluster) === false) return undefined;
  const id = versionOn(one, cluster);
  const version = id === undefined ? undefined : versions.get(id);
  if (id !== undefined && (!version || version.objects[key])) {
    return waitFor(`the rollout ${unit.name} to reach ${cluster}`);
  }
  // Were it gone, a rollback would have to make it again, and so run it again.
  if (runsToCompletion(resource) && versions.get(record.stable ?? '')?.objects[key]) {
    return waitFor(`the rollout ${unit.name} to end`);
  }
  const laggard = judge?.laggardOn(one, cluster)?.draft;
  return laggard && { ...waitFor(`${describe(laggard.resource)} to turn healthy on ${cluster}`), awaits: laggard.key };
}

/** By the key of config that is in no rollout and has left Git, a rollout with an older version that uses it. */
function usersOf({ leaving, desired }: GateContext, rollouts: ReadonlyMap<string, Rollout>): Map<string, Rollout> {
  const users = new Map<string, Rollout>();
  for (const one of leaving.length > 0 ? rollouts.values() : NONE) {
    const versions = [...one.versions.values()];
    for (const { objects } of versions.filter(({ id }) => id !== one.record.target)) {
      const used = Object.values(objects).flatMap((object) => usesOf(object, desired.repository.config.kinds));
      for (const key of used) if (!versions.some((version) => version.objects[key])) users.set(key, one);
    }
  }
  return users;
}
