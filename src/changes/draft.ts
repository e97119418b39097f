import type { Binding, EvictionTask } from '../api/binding.ts';
import { FIELD_MANAGER, ON_REMOVAL_ANNOTATION } from '../api/marks.ts';
import { type ResourceRef, timestamp } from '../api/object.ts';
import { isReleased } from '../api/roles.ts';
import type { PlannedBinding } from '../plan/types.ts';
import { moveOf } from './record.ts';
import type { ChangeInput } from './types.ts';

/** A copy on its way out of a cluster. */
export interface Leaver {
  /** `suppressDeletion` is true while it is held, false once it has passed the gate, and absent before that. */
  task: EvictionTask;
  release: boolean;
  /** Why it may not go yet. */
  waitingFor?: string;
}

/** One object's change while the steps of a pass work on it. */
export interface Draft {
  readonly key: string;
  readonly resource: ResourceRef;
  readonly planned?: PlannedBinding;
  readonly earlier?: Binding;
  readonly leavers: Leaver[];
  /** Clusters that stay, with the replicas that they run above their new share. */
  surplus: Map<string, number>;
  /** Clusters that were given more, and have not been seen healthy with it. */
  growing: string[];
  waitingFor?: string;
}

/** Pairs what an object's clusters hold with what the plan gives them. */
export function startDraft(
  input: ChangeInput,
  key: string,
  resource: ResourceRef,
  planned: PlannedBinding | undefined,
  earlier: Binding | undefined,
): Draft {
  const draft: Draft = { key, resource, planned, earlier, leavers: [], surplus: new Map(), growing: [] };
  if (!earlier) return draft;

  const moving = moveOf(earlier);
  const tasks = new Map(earlier.spec.gracefulEvictionTasks?.map((task) => [task.fromCluster, task]));
  const held = new Map<string, number | undefined>();
  for (const [name, task] of tasks) if (!input.gone?.(name, key, resource)) held.set(name, task.replicas);
  for (const { name, replicas } of earlier.spec.clusters ?? []) held.set(name, moving.keep.get(name) ?? replicas);

  for (const { name, replicas = 0 } of planned?.clusters ?? []) {
    const had = held.get(name) ?? 0;
    if (!held.has(name) || had < replicas || moving.to.includes(name)) draft.growing.push(name);
    if (had > replicas && planned?.replicasPath) draft.surplus.set(name, had);
    held.delete(name);
  }

  const onRemoval = (planned?.source?.object ?? earlier).metadata.annotations?.[ON_REMOVAL_ANNOTATION];
  const release = isReleased(resource, onRemoval, !planned && earlier.spec.preserveResourcesOnDeletion === true);
  for (const [name, replicas] of held) {
    const task = { ...(tasks.get(name) ?? newTask(name, replicas, planned, input.now)) };
    // `Never` keeps a failed copy for inspection, but not beyond the life of the object itself.
    if (!planned && task.purgeMode === 'Never')
      Object.assign(task, { purgeMode: 'Gracefully', suppressDeletion: undefined });
    draft.leavers.push({ task, release });
  }
  return draft;
}

function newTask(
  cluster: string,
  replicas: number | undefined,
  planned: PlannedBinding | undefined,
  now: number,
): EvictionTask {
  const departure = planned?.departures.find((candidate) => candidate.cluster === cluster);
  const failover = departure?.reason === 'ApplicationFailure' ? planned?.record.spec.failover?.application : undefined;
  return {
    fromCluster: cluster,
    replicas,
    producer: FIELD_MANAGER,
    reason: departure?.reason ?? (planned ? 'PlacementChanged' : 'LeftThePlan'),
    message: departure?.message ?? (planned ? 'The placement changed.' : 'The object or its policy left Git.'),
    purgeMode: departure?.purgeMode ?? 'Gracefully',
    gracePeriodSeconds: failover?.gracePeriodSeconds,
    suppressDeletion: departure?.purgeMode === 'Never' ? true : undefined,
    creationTimestamp: timestamp(now),
  };
}

/** Kept on purpose by `purgeMode: Never`, until someone sets its `suppressDeletion` to false. */
export function isKept({ task }: Leaver): boolean {
  return task.purgeMode === 'Never' && task.suppressDeletion !== false;
}

export function isHeld(leaver: Leaver): boolean {
  return leaver.task.suppressDeletion === true && !isKept(leaver);
}
