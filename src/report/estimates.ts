import { isPropagationPolicy } from '../api/kinds.ts';
import { KARMADA_SCHEDULER, SCHEDULER_NAME } from '../api/marks.ts';
import { describe, keyOf, refOf } from '../api/object.ts';
import type { Live, Repository } from '../api/repository.ts';
import type { Placements } from '../plan/types.ts';
import type { DeliveryMode } from './types.ts';

/** How the daemon runs, as its status branch says. */
export interface DeliveryFacts {
  readonly mode?: DeliveryMode;
  /** False when it cannot see health. */
  readonly observed?: boolean;
  /** The scheduler that Berth serves as in `karmada` mode. */
  readonly schedulerName?: string;
}

/** The scheduler of each policy that names one. */
export function namedSchedulers({ objects }: Pick<Repository, 'objects'>): Map<string, string> {
  const names = new Map<string, string>();
  for (const { object } of objects) {
    if (isPropagationPolicy(object) && object.spec.schedulerName)
      names.set(describe(refOf(object)), object.spec.schedulerName);
  }
  return names;
}

/** The keys of the objects that another scheduler places, and of those that follow them. */
export function estimatedKeys(
  { mode, schedulerName = SCHEDULER_NAME }: DeliveryFacts,
  repository: Pick<Repository, 'objects'>,
  plan: Placements,
  live: Live,
): Set<string> {
  if (mode !== 'karmada') return new Set();
  const schedulers = namedSchedulers(repository);
  const stored = new Map(live.bindings.map(({ spec }) => [keyOf(spec.resource), spec]));
  // Karmada lets no policy change its scheduler, so what a live binding names outranks what Git does.
  for (const { key, policy } of plan.bindings) {
    const spec = stored.get(key);
    if (spec && policy.kind.endsWith('PropagationPolicy')) {
      const scheduler = spec.schedulerName ?? KARMADA_SCHEDULER;
      if (scheduler !== schedulerName) schedulers.set(describe(policy), scheduler);
    }
  }
  const placed = plan.bindings.filter(
    ({ policy }) => (schedulers.get(describe(policy)) ?? schedulerName) !== schedulerName,
  );
  const leaders = new Set(placed.map(({ resource }) => describe(resource)));
  const followers = plan.bindings.filter(({ policy }) => leaders.has(describe(policy)));
  return new Set([...placed, ...followers].map(({ key }) => key));
}
