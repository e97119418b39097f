import type { Target } from '../api/binding.ts';
import { type Draft, isKept, type Leaver } from './draft.ts';
import type { ChangeInput } from './types.ts';

/** Grow, see it healthy, then shrink: keeps surplus replicas and leaving copies until the new places work. */
export function awaitGrowth(draft: Draft, input: ChangeInput, unreachable: ReadonlySet<string>): void {
  const { observe, now } = input;
  const patient = draft.leavers.filter((leaver) => !isKept(leaver) && waitsForHealth(leaver, now));
  if (!observe || !draft.planned || (patient.length === 0 && draft.surplus.size === 0)) {
    draft.growing = [];
    draft.surplus.clear();
    return;
  }

  const lagging = draft.planned.clusters.filter(({ name, replicas = 0 }: Target) => {
    const copy = observe(name, draft.key);
    return !(copy?.applied && copy.health === 'Healthy' && (copy.askedReplicas ?? 0) >= replicas);
  });
  draft.growing = lagging.map(({ name }) => name).filter((name) => draft.growing.includes(name));
  if (draft.growing.length === 0) draft.surplus.clear();

  // Even where nothing grows, a copy that works is not given up while the ones that stay do not.
  const stillServing = patient.some(({ task }) => observe(task.fromCluster, draft.key)?.health !== 'Unhealthy');
  const awaited = lagging
    .map(({ name }) => name)
    .filter((name) => draft.growing.includes(name) || (stillServing && !unreachable.has(name)));
  if (awaited.length === 0) return;
  draft.waitingFor = `${awaited.join(', ')} to turn healthy`;
  for (const leaver of patient) leaver.waitingFor = draft.waitingFor;
}

function waitsForHealth({ task }: Leaver, now: number): boolean {
  if (task.purgeMode === 'Directly' || task.purgeMode === 'Immediately') return false;
  if (task.gracePeriodSeconds === undefined || !task.creationTimestamp) return true;
  return now < Date.parse(task.creationTimestamp) + task.gracePeriodSeconds * 1000;
}
