import { z } from 'zod';
import { MANAGED_LABEL } from '../../api/marks.ts';
import type { KubeObject } from '../../api/object.ts';
import type { Pause } from '../../api/state.ts';
import { parseStored } from '../../api/stored.ts';
import type { Client } from '../../kube/client.ts';
import { isNotFound } from '../../kube/errors.ts';
import { CONFIG_MAPS } from '../../kube/paths.ts';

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

export function pausesIn(stored: ConfigMap | undefined): Pause[] {
  return Object.entries(stored?.data ?? {})
    .filter(([key]) => key === FLEET || key.startsWith(CLUSTER))
    .map(([key, text]) => ({ ...parsePause(text), cluster: key === FLEET ? undefined : key.slice(CLUSTER.length) }));
}

/** Whoever wrote the key by hand meant to pause. */
const parsePause = (text: string): Pause =>
  parseStored(pauseSchema, text) ?? { by: 'an edit of the ConfigMap', since: '' };

/** Sets one pause, or lifts it, and gives all that are then stored. */
export async function writePause(
  client: Client,
  namespace: string,
  cluster: string | undefined,
  pause: Omit<Pause, 'cluster'> | undefined,
): Promise<Pause[]> {
  const metadata = { namespace, name: PAUSES, labels: { [MANAGED_LABEL]: 'true' } };
  const data = { [keyOf(cluster)]: pause ? JSON.stringify(pause) : null };
  try {
    return pausesIn(await client.merge(CONFIG_MAPS, metadata, { data }));
  } catch (error) {
    if (!isNotFound(error, metadata)) throw error;
    if (!pause) return [];
    return pausesIn(
      await client.create(CONFIG_MAPS, { apiVersion: 'v1', kind: 'ConfigMap', metadata, data } as KubeObject),
    );
  }
}
