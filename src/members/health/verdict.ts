import { type Condition, findCondition } from '../../api/common.ts';
import { isRecord, type KubeObject, valueAt } from '../../api/object.ts';

/** What a rule makes of an object. */
export type HealthVerdict =
  | { readonly is: 'Healthy' }
  | { readonly is: 'Unseen' }
  | { readonly is: 'Behind' }
  | { readonly is: 'Progressing'; readonly cause?: string }
  | { readonly is: 'Failed'; readonly failure: string };

/** Undefined where the object has no health to speak of. */
export type HealthRule = (object: KubeObject, replicas: number | undefined) => HealthVerdict | undefined;

export const HEALTHY: HealthVerdict = { is: 'Healthy' };
/** No controller has looked at it, and perhaps none runs there. */
export const UNSEEN: HealthVerdict = { is: 'Unseen' };
/** Its status is of an earlier spec. */
export const BEHIND: HealthVerdict = { is: 'Behind' };

export const progressing = (cause?: string): HealthVerdict => ({ is: 'Progressing', cause });
export const failed = (failure: string): HealthVerdict => ({ is: 'Failed', failure });
export const healthyIf = (isReady: boolean): HealthVerdict => (isReady ? HEALTHY : progressing());

export const statusAt = (object: KubeObject, field: string): unknown => valueAt(object, ['status', field]);
export const countOf = (object: KubeObject, field: string): number => Number(statusAt(object, field) ?? 0);
export const wantedBy = (object: KubeObject): number => Number(valueAt(object, ['spec', 'replicas']) ?? 1);

/** Not every operator calls it `readyReplicas`. */
export function readyCount(object: KubeObject): number {
  return Math.max(...['readyReplicas', 'availableReplicas', 'readyInstances'].map((field) => countOf(object, field)));
}

/** The maps in the list at a path, whatever else a controller has put there. */
export function recordsAt(root: unknown, ...path: string[]): Record<string, unknown>[] {
  const list = valueAt(root, path);
  return Array.isArray(list) ? list.filter(isRecord) : [];
}

/** `status` is anything with `conditions`. With `value`, only a condition that has it counts. */
export function conditionIn(status: unknown, type: string, value?: Condition['status']): Condition | undefined {
  const found = findCondition(recordsAt(status, 'conditions') as Condition[], type);
  return value === undefined || found?.status === value ? found : undefined;
}

/** Only a reason of one word is kept, since a controller's sentences may quote anything. */
export function reasonOf({ reason, type }: Condition): string {
  return typeof reason === 'string' && /^[A-Za-z][\w,:.-]{0,99}$/.test(reason) ? reason : type;
}

/** Whether one of these conditions or statuses names an earlier generation than the object's. */
export function isBehind({ metadata }: KubeObject, ...reports: unknown[]): boolean {
  return reports.some((report) => {
    const observed = valueAt(report, ['observedGeneration']);
    return typeof observed === 'number' && observed < (metadata.generation ?? 0);
  });
}

/** Healthy when the condition is true. */
export function byCondition(object: KubeObject, condition: Condition | undefined): HealthVerdict {
  if (!condition) return UNSEEN;
  if (isBehind(object, condition)) return BEHIND;
  return condition.status === 'True' ? HEALTHY : progressing(reasonOf(condition));
}

const WORST_FIRST: readonly HealthVerdict['is'][] = ['Failed', 'Progressing', 'Behind', 'Unseen', 'Healthy'];

export function worstOf(verdicts: readonly HealthVerdict[]): HealthVerdict {
  return verdicts.toSorted((a, b) => WORST_FIRST.indexOf(a.is) - WORST_FIRST.indexOf(b.is))[0] ?? UNSEEN;
}
