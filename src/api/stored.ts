import { z } from 'zod';
import { NONE, remembered } from '../lib/collections.ts';
import type { Binding, Target } from './binding.ts';
import type { Cluster } from './cluster.ts';
import { strings } from './common.ts';
import { wholeNumbersSchema } from './divided.ts';
import { canonicalJson, type KubeObject } from './object.ts';
import { placementSchema } from './policy.ts';
import {
  ORDER_ANNOTATION,
  type OrderRecord,
  orderRecordSchema,
  RUNNING_ANNOTATION,
  RUNS_ANNOTATION,
  type Run,
  runningSchema,
  runsSchema,
} from './progress.ts';
import { quotaRecordSchema } from './quota.ts';
import { PLANNED_ANNOTATION, plannedSchema } from './rollout-record.ts';
import type { TenantRecord } from './tenant-record.ts';
import { TENANTS_ANNOTATION, tenantRecordsSchema } from './tenant-record.ts';

/** The format that this version writes. A record with no number is format 1. */
export const FORMAT = 2;
export const FORMAT_ANNOTATION = 'berth.dev/format';

/** On a binding: what placed its object. */
export const POLICY_ANNOTATION = 'berth.dev/policy';
/** On a binding: the source of its object. Absent for the root, and where there are several. */
export const SOURCE_ANNOTATION = 'berth.dev/source';
/** On a binding whose object several sources place: each one's part of it. */
export const PARTS_ANNOTATION = 'berth.dev/parts';
/** On a binding: what one plan tells the next. */
export const MEMORY_ANNOTATION = 'berth.dev/memory';
/** On a binding: a move in progress. */
export const MOVING_ANNOTATION = 'berth.dev/moving';
/** On a binding: the removal budget that its removals were held under. */
export const HELD_ANNOTATION = 'berth.dev/held-under';
/** On a binding: the least that each cluster runs while an autoscaled copy leaves another. */
export const SURGE_ANNOTATION = 'berth.dev/surge';
/** On a divided autoscaler's binding: the `maxReplicas` that each cluster has been let have. */
export const CEILINGS_ANNOTATION = 'berth.dev/ceilings';
/** On a binding: its workload keeps data in volume claims. */
export const CLAIMS_ANNOTATION = 'berth.dev/claims';
/** On a binding: the keys of the config that its workload's pods use, the old pods included. */
export const USES_ANNOTATION = 'berth.dev/uses';
/** Among those keys, it stands for all config in the namespace, since what the old pods use has been lost. */
export const ANY_CONFIG = '*';
/** On a binding: when its clusters last changed, so that the newer of two records can be told. */
export const PLACED_AT_ANNOTATION = 'berth.dev/placed-at';
/** On a binding: why its placement last changed. */
export const CAUSE_ANNOTATION = 'berth.dev/cause';
/** On Karmada's bindings: the placement that was last scheduled, as its own scheduler notes it. */
export const APPLIED_PLACEMENT_ANNOTATION = 'policy.karmada.io/applied-placement';
/** On a Cluster: the names of what Berth declared, so that it can tell its own from what others wrote. */
export const DECLARED_ANNOTATION = 'berth.dev/declared';

const memorySchema = z.object({
  /** The term of `clusterAffinities` in use. */
  affinity: z.string().optional(),
  /** The rebalancers, and the `rescheduleTriggeredAt`, that have been acted on. */
  rebalanced: strings.optional(),
  /** The clusters that it left by an automatic failover, and the placement that it had then. */
  failedOver: z.object({ placement: z.string(), tainted: strings, unhealthy: strings }).optional(),
  /** Replicas that a cluster's reported capacity cannot include for as long as its stamp stays the same. */
  reserved: z.array(z.tuple([z.string(), z.int().min(1), z.string()])).optional(),
  /** The clusters where its replicas stayed Pending, with a digest of its pod and placement then. */
  pending: z
    .object({
      version: z.string(),
      left: strings,
      /** Some moved before any pod of that version had found a node. */
      tried: z.boolean().optional(),
    })
    .optional(),
  /** What its own policy chose, where it is also on other clusters as a dependency. */
  own: strings.optional(),
  /** How a Job was first delivered. */
  job: z
    .object({
      /** Each cluster's parallelism, which its completions follow. */
      shares: z.array(z.tuple([z.string(), z.int().min(0)])),
      /** For a Job that is run again when it changes, the version that was placed so. */
      version: z.string().optional(),
      /** Each cluster has the whole Job. */
      whole: z.boolean().optional(),
      /** Why it is on one cluster, though its policy divides. */
      undivided: z.string().optional(),
      /** Karmada works out the completions, from whatever the shares are now. */
      byKarmada: z.boolean().optional(),
    })
    .optional(),
  /** What it uses, in a namespace that has a quota. */
  quota: quotaRecordSchema.optional(),
  /** By cluster, its share of a divided autoscaler's or budget's numbers. */
  shares: z.record(z.string(), wholeNumbersSchema).optional(),
  /** For a FederatedHPA: a digest of what `shares` started from, when they last moved, and the clusters left out. */
  headroom: z.object({ basis: z.string(), movedAt: z.number().optional(), lost: strings.optional() }).optional(),
  /** By cluster, the replica count that an override delivers in place of the share. Only for reports. */
  delivered: z.record(z.string(), z.int().min(0)).optional(),
});
export type Memory = z.infer<typeof memorySchema>;

const partSchema = z.object({
  /** Absent for the root. */
  source: z.string().optional(),
  /** A digest of its folder and its choice of clusters, by which it is known under another name. */
  aim: z.string().optional(),
  policy: z.string(),
  clusters: strings,
  /** Its shares, where the binding has another source's. */
  counts: z.record(z.string(), z.int().min(0)).optional(),
  replicas: z.int().min(0).optional(),
  /** Only where it is not the binding's. */
  placement: placementSchema.optional(),
  memory: memorySchema.optional(),
  unschedulable: z.boolean().optional(),
});
export type PartRecord = z.infer<typeof partSchema>;
const partsSchema = z.array(partSchema).min(1);

const declaredSchema = z.object({
  git: z.object({ labels: strings, annotations: strings, spec: strings }).optional(),
  /** Present from the first taint on, so that the last one is removed by an empty list, whoever owns the field. */
  taints: z.object({ git: strings, policies: strings }).optional(),
});
export type Declared = z.infer<typeof declaredSchema>;

const movingSchema = z.object({
  /** The clusters that have to turn healthy. */
  to: strings,
  /** The replicas that others keep until then. */
  keep: z.record(z.string(), z.int()),
});
export type Moving = z.infer<typeof movingSchema>;

const surgeSchema = z.record(z.string(), z.int().min(0));

const SCHEMAS = {
  [SURGE_ANNOTATION]: surgeSchema,
  [CEILINGS_ANNOTATION]: surgeSchema,
  [MEMORY_ANNOTATION]: memorySchema,
  [ORDER_ANNOTATION]: orderRecordSchema,
  [RUNNING_ANNOTATION]: runningSchema,
  [RUNS_ANNOTATION]: runsSchema,
  [PARTS_ANNOTATION]: partsSchema,
  [PLANNED_ANNOTATION]: plannedSchema,
  [TENANTS_ANNOTATION]: tenantRecordsSchema,
  [MOVING_ANNOTATION]: movingSchema,
  [DECLARED_ANNOTATION]: declaredSchema,
};

/** Undefined for text that is not JSON of this shape. */
export function parseStored<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  try {
    return text ? schema.parse(JSON.parse(text)) : undefined;
  } catch {
    return undefined;
  }
}

/** Why a record of this format cannot be used, if it cannot. It finishes a sentence that names the record. */
export function formatNumberFault(format: unknown = 1, newest = FORMAT): string | undefined {
  if (!/^[1-9]\d*$/.test(String(format))) return 'has a format number that cannot be read. Restore it.';
  return Number(format) > newest
    ? `has format ${format}, and this Berth reads up to ${newest}. Run the newer Berth that wrote it.`
    : undefined;
}

/** The same for a binding or a Cluster. Nothing may be written for one that has a fault. */
export function recordFault({ metadata: { annotations = {} } }: KubeObject): string | undefined {
  const [damaged] =
    Object.entries(SCHEMAS).find(
      ([key, schema]) => annotations[key] && !parseStored<unknown>(schema, annotations[key]),
    ) ?? [];
  return (
    formatNumberFault(annotations[FORMAT_ANNOTATION]) ??
    (damaged && `has an annotation ${damaged} that cannot be read. Restore it, or delete it to start afresh.`)
  );
}

export function memoryOf(binding: Binding | undefined): Memory {
  return parseStored(memorySchema, binding?.metadata.annotations?.[MEMORY_ANNOTATION]) ?? {};
}

export function memoryText(memory: Memory): string | undefined {
  const text = canonicalJson(memory);
  return text === '{}' ? undefined : text;
}

export function withCounts(targets: readonly Target[], counts: Memory['delivered']): readonly Target[] {
  if (!counts) return targets;
  return targets.map((to) => (Object.hasOwn(counts, to.name) ? { name: to.name, replicas: counts[to.name] } : to));
}

/** A stored binding's clusters with the replicas that they get, which an override may set apart from their share. */
export function deliveredBy(binding: Binding | undefined): readonly Target[] {
  // Few have any, and a report asks this of every binding.
  const hasCounts = binding?.metadata.annotations?.[MEMORY_ANNOTATION]?.includes('"delivered"');
  return withCounts(binding?.spec.clusters ?? [], hasCounts ? memoryOf(binding).delivered : undefined);
}

export function partRecordsOf(binding: Binding): PartRecord[] | undefined {
  return parseStored(partsSchema, binding.metadata.annotations?.[PARTS_ANNOTATION]);
}

/** Every decision asks these of every ordered object, and a binding's annotations seldom change. */
const progressOf = remembered((annotations: Record<string, string>) => {
  const order = parseStored(orderRecordSchema, annotations[ORDER_ANNOTATION]);
  const released =
    order?.released &&
    Object.entries(order.released).flatMap(([hash, names]) => names.map((name) => [name, hash] as const));
  return {
    order,
    released: released && new Map(released),
    running: parseStored(runningSchema, annotations[RUNNING_ANNOTATION]) as Record<string, KubeObject> | undefined,
    runs: new Map(Object.entries(parseStored(runsSchema, annotations[RUNS_ANNOTATION]) ?? {})),
  };
});
const NO_ANNOTATIONS = {};
const progressOn = (binding: Binding | undefined) => progressOf(binding?.metadata.annotations ?? NO_ANNOTATIONS);

export const orderRecordOf = (binding: Binding | undefined): OrderRecord | undefined => progressOn(binding).order;
/** By cluster, the hash that was last let through. Undefined for an object that has waited for nothing. */
export const releasedOn = (binding: Binding | undefined): ReadonlyMap<string, string> | undefined =>
  progressOn(binding).released;
export const runningOf = (binding: Binding | undefined): Record<string, KubeObject> =>
  progressOn(binding).running ?? {};
export const runsOf = (binding: Binding | undefined): ReadonlyMap<string, Run> => progressOn(binding).runs;

const tenantsIn = remembered(
  (annotations: Record<string, string>) => parseStored(tenantRecordsSchema, annotations[TENANTS_ANNOTATION]) ?? NONE,
);

export const tenantRecordsOf = (binding: Binding | undefined): readonly TenantRecord[] =>
  tenantsIn(binding?.metadata.annotations ?? NO_ANNOTATIONS);

/** Undefined for a copy that is no tenant's. */
export const tenantOn = (binding: Binding | undefined, cluster: string): TenantRecord | undefined =>
  tenantRecordsOf(binding).find(({ clusters }) => clusters?.includes(cluster) ?? true);

export function movingOf(binding: Binding): Moving | undefined {
  return parseStored(movingSchema, binding.metadata.annotations?.[MOVING_ANNOTATION]);
}

export function surgeOf(binding: Binding): Record<string, number> | undefined {
  return parseStored(surgeSchema, binding.metadata.annotations?.[SURGE_ANNOTATION]);
}

/** Every decision asks these of every divided object, and every report of every binding. */
const scalingOf = remembered((annotations: Record<string, string>) => {
  const text = annotations[MEMORY_ANNOTATION];
  const { shares, headroom } = (text?.includes('"shares"') && parseStored(memorySchema, text)) || {};
  const ceilings = parseStored(surgeSchema, annotations[CEILINGS_ANNOTATION]);
  return { shares, headroom, ceilings: ceilings && new Map(Object.entries(ceilings)) };
});

export const storedScaling = (binding: Binding | undefined) =>
  scalingOf(binding?.metadata.annotations ?? NO_ANNOTATIONS);
export const storedShares = (binding: Binding | undefined): Memory['shares'] => storedScaling(binding).shares;

/** Whether a binding was made from what runs, and so says nothing but where. Those of format 1 say little more. */
export const isRebuilt = ({ metadata }: Binding): boolean => metadata.annotations?.[FORMAT_ANNOTATION] === undefined;

export function usedBy(binding: Binding | undefined): string[] {
  return binding?.metadata.annotations?.[USES_ANNOTATION]?.split(' ') ?? [];
}

/** In milliseconds since the epoch, and 0 where it is not known. */
export function placedAt(binding: Binding | undefined): number {
  return Date.parse(binding?.metadata.annotations?.[PLACED_AT_ANNOTATION] ?? '') || 0;
}

export function declaredOn(live: Cluster | undefined): Declared {
  return parseStored(declaredSchema, live?.metadata.annotations?.[DECLARED_ANNOTATION]) ?? {};
}

/** The annotations under `berth.dev/`. The others on a stored binding are not Berth's to write. */
export function ownAnnotations({ metadata }: Binding): Record<string, string> {
  return Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => key.startsWith('berth.dev/')));
}
