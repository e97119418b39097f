import { z } from 'zod';
import type { Binding } from '../api/binding.ts';
import { canonicalJson } from '../api/object.ts';

/** A move in progress: the clusters that have to turn healthy, and the replicas that others keep until then. */
export const MOVING_ANNOTATION = 'berth.dev/moving';
/** The removal budget that a binding's removals were held under. */
export const HELD_ANNOTATION = 'berth.dev/held-under';
/** Why the placement last changed. */
export const CAUSE_ANNOTATION = 'berth.dev/cause';

export interface Moving {
  readonly to: readonly string[];
  readonly keep: ReadonlyMap<string, number>;
}

const AT_REST: Moving = { to: [], keep: new Map() };
const movingSchema = z.object({ to: z.array(z.string()), keep: z.record(z.string(), z.int()) });

export function movingOf(binding: Binding): Moving {
  const text = binding.metadata.annotations?.[MOVING_ANNOTATION];
  if (!text) return AT_REST;
  try {
    const { to, keep } = movingSchema.parse(JSON.parse(text));
    return { to, keep: new Map(Object.entries(keep)) };
  } catch {
    // Edited by hand. Leaving copies still wait for the health of every other cluster.
    return AT_REST;
  }
}

export function movingText({ to, keep }: Moving): string {
  return canonicalJson({ to, keep: Object.fromEntries(keep) });
}

/** Every cluster that a binding records a copy on. */
export function recordedClusters({ spec }: Binding): string[] {
  return [
    ...(spec.clusters ?? []).map((target) => target.name),
    ...(spec.gracefulEvictionTasks ?? []).map((task) => task.fromCluster),
  ];
}

/** The annotations under `berth.dev/`. The others on a stored binding are not Berth's to write. */
export function ownAnnotations({ metadata }: Binding): Record<string, string> {
  return Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => key.startsWith('berth.dev/')));
}
