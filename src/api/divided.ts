import { z } from 'zod';
import { remembered } from '../lib/collections.ts';
import { type KubeObject, keyOf, type TypeMeta, valueAt } from './object.ts';
import { typeOf } from './workloads.ts';

/** On an autoscaler or a disruption budget, set by users: its whole numbers are the fleet's, and not each cluster's. */
export const DIVIDE_ANNOTATION = 'berth.dev/divide';

export const HPA = 'HorizontalPodAutoscaler.autoscaling';
export const PDB = 'PodDisruptionBudget.policy';
const SCALED_OBJECT = 'ScaledObject.keda.sh';

const whole = z.int().min(0).optional();
export const wholeNumbersSchema = z.object({
  minReplicas: whole,
  maxReplicas: whole,
  minAvailable: whole,
  maxUnavailable: whole,
});
/** What is divided of an object's spec. Like a replica count, these are scaling, and no part of a hash or a version. */
export type WholeNumbers = z.infer<typeof wholeNumbersSchema>;

const FIELDS = wholeNumbersSchema.keyof().options;

export const isDivisible = (type: TypeMeta): boolean => [HPA, PDB].includes(typeOf(type));

export const isDivided = (object: KubeObject): boolean =>
  object.metadata.annotations?.[DIVIDE_ANNOTATION] === 'true' && isDivisible(object);

/** Those of a spec, or of a copy's status. A percentage is none. */
export function wholeNumbersIn(fields: unknown): WholeNumbers {
  const found = FIELDS.map((field) => [field, valueAt(fields, [field])] as const);
  return Object.fromEntries(found.filter(([, value]) => Number.isSafeInteger(value) && Number(value) >= 0));
}

export function wholeNumbersOf({ spec }: KubeObject): WholeNumbers {
  const numbers = wholeNumbersIn(spec);
  return numbers.maxReplicas === undefined ? numbers : { minReplicas: 1, ...numbers };
}

const knownNumbers = remembered(wholeNumbersOf);

/** Undefined for an object that is not divided. */
export const shareOf = (object: KubeObject | undefined): WholeNumbers | undefined =>
  object && isDivided(object) ? knownNumbers(object) : undefined;

/** A divided object with other values for those whole numbers that it has. Any other object stays as it is. */
export function withShare<T extends KubeObject>(object: T, share: WholeNumbers | undefined): T {
  const own = share && shareOf(object);
  if (!own) return object;
  const changed = Object.entries(share).filter(([field]) => field in own);
  return { ...object, spec: { ...(object.spec as object), ...Object.fromEntries(changed) } };
}

const ZEROS = Object.fromEntries(FIELDS.map((field) => [field, 0]));

/** The same whatever its share. */
export const withoutShare = <T extends KubeObject>(object: T): T => withShare(object, ZEROS);

/** Such as `2 to 8 replicas`. Empty where there is no whole number. */
export function shareText({ minReplicas, maxReplicas, ...budget }: WholeNumbers): string {
  if (maxReplicas !== undefined) return `${minReplicas ?? 1} to ${maxReplicas} replicas`;
  return Object.entries(budget)
    .map((entry) => entry.join(' '))
    .join(', ');
}

/** Where an autoscaler keeps its bounds, and what they are by default. */
export interface BoundFields {
  readonly least: readonly [field: string, byDefault: number];
  readonly most: readonly [field: string, byDefault: number];
}

const BOUND_FIELDS = new Map<string, BoundFields>([
  [HPA, { least: ['minReplicas', 1], most: ['maxReplicas', Infinity] }],
  [SCALED_OBJECT, { least: ['minReplicaCount', 0], most: ['maxReplicaCount', 100] }],
]);

/** Set for the kinds that own a workload's count on a member. It is asked of every object, so the kind comes first. */
export const boundFieldsOf = (type: TypeMeta): BoundFields | undefined =>
  type.kind === 'HorizontalPodAutoscaler' || type.kind === 'ScaledObject' ? BOUND_FIELDS.get(typeOf(type)) : undefined;

export function boundOf(autoscaler: KubeObject, which: keyof BoundFields): number {
  const [field, byDefault] = (boundFieldsOf(autoscaler) ?? (BOUND_FIELDS.get(HPA) as BoundFields))[which];
  const value = valueAt(autoscaler, ['spec', field]);
  return typeof value === 'number' ? value : byDefault;
}

/** The key of what an autoscaler scales. Undefined where its reference has the wrong shape. */
export function scaleTargetOf(autoscaler: KubeObject | undefined, field = 'scaleTargetRef'): string | undefined {
  const at = (part: string) => valueAt(autoscaler, ['spec', field, part]);
  const [apiVersion, kind, name] = [at('apiVersion') ?? 'apps/v1', at('kind') ?? 'Deployment', at('name')];
  if (typeof apiVersion !== 'string' || typeof kind !== 'string' || typeof name !== 'string') return undefined;
  return keyOf({ apiVersion, kind, namespace: autoscaler?.metadata.namespace, name });
}
