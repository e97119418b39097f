import { z } from 'zod';
import { MANAGED_LABEL } from '../../api/marks.ts';
import type { KubeObject } from '../../api/object.ts';
import type { Client } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { CONFIG_MAPS } from '../../kube/paths.ts';
import type { Pause } from '../../report/types.ts';

export type ConfigMap = KubeObject & { data?: Record<string, string> };

export const PAUSES = 'berth-pauses';
const FLEET = 'fleet';
const CLUSTER = 'cluster.';

const pauseSchema = z.object({
  by: z.string(),
  reason: z.string().optional(),
  since: z.string(),
  until: z.iso.datetime({ offset: true }).optional(),
});

const keyOf = (cluster: string | undefined): string => (cluster === undefined ? FLEET : CLUSTER + cluster);

/** The pauses that have not run out. */
export function pausesIn(stored: ConfigMap | undefined, now: number): Pause[] {
  return Object.entries(stored?.data ?? {})
    .filter(([key]) => key === FLEET || key.startsWith(CLUSTER))
    .map(([key, text]) => ({ ...parsePause(text), cluster: key === FLEET ? undefined : key.slice(CLUSTER.length) }))
    .filter(({ until }) => !until || Date.parse(until) > now);
}

/** A test for the clusters that these pauses cover. Undefined when there are none. */
export function pausedBy(pauses: readonly Pause[]): ((cluster: string) => boolean) | undefined {
  return pauses.length > 0 ? (name) => pauses.some(({ cluster }) => !cluster || cluster === name) : undefined;
}

function parsePause(text: string): Pause {
  try {
    return pauseSchema.parse(JSON.parse(text));
  } catch {
    // Whoever wrote the key by hand meant to pause.
    return { by: 'an edit of the ConfigMap', since: '' };
  }
}

/** Sets one pause, or lifts it, and gives those that are then in force. */
export async function writePause(
  client: Client,
  namespace: string,
  cluster: string | undefined,
  pause: Omit<Pause, 'cluster'> | undefined,
): Promise<Pause[]> {
  const metadata = { namespace, name: PAUSES, labels: { [MANAGED_LABEL]: 'true' } };
  const data = { [keyOf(cluster)]: pause ? JSON.stringify(pause) : null };
  try {
    return pausesIn(await client.merge(CONFIG_MAPS, metadata, { data }), Date.now());
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    if (!pause) return [];
    return pausesIn(
      await client.create(CONFIG_MAPS, { apiVersion: 'v1', kind: 'ConfigMap', metadata, data } as KubeObject),
      Date.now(),
    );
  }
}
