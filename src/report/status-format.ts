import { z } from 'zod';
import { strings } from '../api/common.ts';
import { rolloutStatusSchema } from '../api/rollout-record.ts';
import { DELIVERY_MODES } from './types.ts';

/** Programs read status.json, so fields are only added and its number stays. */
export const STATUS_FORMAT = 1;

// These schemas let unknown fields by, so that an older `berth status` can read what a newer daemon wrote.
const text = z.string();
const resource = z.object({ apiVersion: text, kind: text, namespace: text.optional(), name: text });

const cluster = z.object({
  name: text,
  provider: text.optional(),
  region: text.optional(),
  zones: strings,
  version: text.optional(),
  /** Absent when nothing has probed the cluster. */
  ready: z.boolean().optional(),
  notReadyReason: text.optional(),
  removed: z.boolean(),
  taints: strings,
  remedyActions: strings,
  load: z.number().optional(),
  /** How many nodes its room is counted on. Absent where that is a sum. */
  nodes: z.number().optional(),
  /** Its nodes scale on demand, and `load` is of its ceiling. */
  scales: z.boolean().optional(),
  objects: z.number(),
  replicas: z.number(),
});
const service = z.object({
  namespace: text,
  name: text,
  source: text.optional(),
  providers: strings,
  consumers: strings,
  blocked: strings,
});
const ingress = z.object({
  namespace: text,
  name: text,
  source: text.optional(),
  hosts: strings,
  serviceLocations: z.array(z.object({ name: text, clusters: strings })),
  trafficBlockClusters: strings,
});

const quota = z.object({
  namespace: text,
  name: text,
  source: text.optional(),
  resources: z.array(
    z.object({ name: text, hard: text, used: text.optional(), wanted: text.optional(), over: z.boolean().optional() }),
  ),
});

const source = z.object({
  name: text,
  /** The commit that is in force for it, and a later one that was refused. */
  revision: text,
  refused: text.optional(),
  repo: text.optional(),
  branch: text.optional(),
  /** A tenant's. */
  namespaces: strings.optional(),
  /** This and the rest are only for a tenant, or a source in another repository. */
  state: text.optional(),
  unreachable: z.boolean().optional(),
  pending: z.boolean().optional(),
  failingSince: text.optional(),
});

/** status.json on the status branch. */
const statusSchema = z.object({
  format: z.literal(STATUS_FORMAT),
  revision: text,
  refused: text.optional(),
  mode: z.enum(DELIVERY_MODES),
  /** The scheduler that Berth serves as, in `karmada` mode. */
  schedulerName: text.optional(),
  observed: z.boolean(),
  sources: z.array(source).optional(),
  counts: z.record(text, z.number()),
  problems: z.array(
    z.object({
      severity: z.enum(['error', 'warning']),
      file: text.optional(),
      line: z.number().optional(),
      source: text.optional(),
      message: text,
    }),
  ),
  holds: z.array(z.object({ id: text, reason: text, items: strings, source: text.optional() })),
  pauses: z.array(
    z.object({ cluster: text.optional(), by: text, reason: text.optional(), since: text, until: text.optional() }),
  ),
  /** With `update`, it is a new version that waits, and nothing need be moving. */
  moves: z.array(z.object({ resource, from: strings, to: strings, waitingFor: text, update: z.boolean().optional() })),
  /** Absent from what an older Berth wrote. */
  rollouts: z.array(rolloutStatusSchema).optional(),
  clusters: z.array(cluster),
  services: z.array(service),
  ingresses: z.array(ingress),
  /** Absent where there is none. */
  quotas: z.array(quota).optional(),
});

export type Status = z.infer<typeof statusSchema>;
export type FleetSummary = Pick<Status, 'clusters' | 'services' | 'ingresses' | 'quotas'>;
export type SourceSummary = z.infer<typeof source>;
export type ClusterSummary = z.infer<typeof cluster>;
export type ServiceSummary = z.infer<typeof service>;
export type IngressSummary = z.infer<typeof ingress>;

export const STATUS_FILE = 'status.json';
/** Berth's own record, with the number of its stored format. */
export const STATE_FILE = 'state.json';

/** No namespace has an underscore in its name. */
export function bindingsFile(namespace: string | undefined): string {
  return `bindings/${namespace ? encodeURIComponent(namespace) : '_cluster'}.yaml`;
}

export function parseStatus(text: string): Status {
  const result = statusSchema.safeParse(jsonOf(text));
  if (result.success) return result.data;
  const field = result.error.issues[0]?.path.join('.');
  if (field === 'format') throw new Error(`${STATUS_FILE} has a format that this version of Berth does not know.`);
  throw new Error(`${STATUS_FILE} is not as Berth writes it: ${field || 'the whole'} is wrong or missing.`);
}

function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${STATUS_FILE} is not JSON. Was it edited by hand?`);
  }
}
