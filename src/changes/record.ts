import { z } from 'zod';
import type { Binding } from '../api/binding.ts';
import { canonicalJson } from '../api/object.ts';
import { MOVING_ANNOTATION } from '../api/stored.ts';

export interface Move {
  readonly to: readonly string[];
  readonly keep: ReadonlyMap<string, number>;
}

const AT_REST: Move = { to: [], keep: new Map() };
const movingSchema = z.object({ to: z.array(z.string()), keep: z.record(z.string(), z.int()) });

export function moveOf(binding: Binding): Move {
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

export function movingText({ to, keep }: Move): string {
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
