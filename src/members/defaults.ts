import { isRecord, type KubeObject, type ManagedFieldsEntry, valueAt } from '../api/object.ts';
import { isByHand, isOwnApply } from '../api/ownership.ts';
import { type ObjectClient, ONLY_IF_ABSENT } from '../kube/client.ts';
import { type ApiError, hasStatus } from '../kube/errors.ts';
import type { Resource } from '../kube/paths.ts';
import { type Fields, partition, union } from './fields.ts';

/**
 * Applies, also where a field that the server once defaulted is in the way, as `rollingUpdate` is of `Recreate`. An
 * apply removes only what its manager owned. So Berth first takes the field, which changes no value, and applies again.
 */
export async function applyPastDefaults(
  client: ObjectClient,
  resource: Resource,
  body: KubeObject,
  version: string,
): Promise<KubeObject> {
  try {
    return await client.apply(resource, body, version);
  } catch (refusal) {
    const suspects = hasStatus(refusal, 422) && version !== ONLY_IF_ABSENT ? suspectPaths(refusal) : [];
    const live = suspects.length > 0 ? await client.find(resource, body.metadata) : undefined;
    const entries = live?.metadata.resourceVersion === version ? live.metadata.managedFields : undefined;
    const claimed =
      live &&
      entries &&
      claim(
        entries,
        suspects.flatMap((path) => leftovers(live, body, path)),
      );
    if (!claimed) throw refusal;
    const setManagers = async (managedFields: unknown, resourceVersion?: string) =>
      (await client.merge(resource, body.metadata, { metadata: { resourceVersion, managedFields } })).metadata
        .resourceVersion;
    const taken = await setManagers(claimed, version);
    return client.apply(resource, body, taken).catch(async (error) => {
      // It was not the cause. Left with Berth, the field would go with some later apply.
      await setManagers(entries, taken).catch(() => {});
      throw error;
    });
  }
}

function suspectPaths({ details }: ApiError): string[][] {
  return (details.causes ?? [])
    .filter(({ field, message = '' }) => field && !/immutable|may not change/.test(message))
    .filter(
      ({ reason, message = '' }) =>
        reason === 'FieldValueForbidden' ||
        reason === 'FieldValueRequired' ||
        /may not|must not|only|more than/.test(message),
    )
    .map(({ field = '' }) => field.split(/[.[\]]+/).filter(Boolean));
}

/**
 * What the live object has at or beside a refused field, and the manifest has not: the field itself, or the other
 * members of a union, which are always objects. Each is given as `managedFields` spells its path.
 */
function leftovers(live: KubeObject, body: KubeObject, path: readonly string[]): { path: string[]; value: unknown }[] {
  const steps: string[] = [];
  let [has, wants]: unknown[] = [live, body];
  for (const [index, step] of path.entries()) {
    const isLast = index === path.length - 1;
    if (Array.isArray(has)) {
      const name = valueAt(has, [Number(step), 'name']) ?? valueAt(wants, [Number(step), 'name']);
      const named = (list: unknown) => (Array.isArray(list) ? list.find((item) => item?.name === name) : undefined);
      if (name === undefined) return [];
      steps.push(`k:${JSON.stringify({ name })}`);
      [has, wants] = [named(has), named(wants)];
    } else if (isLast && valueAt(wants, [step]) === undefined && valueAt(has, [step]) !== undefined) {
      return [{ path: [...steps, `f:${step}`], value: valueAt(has, [step]) }];
    } else if (!isLast) {
      steps.push(`f:${step}`);
      [has, wants] = [valueAt(has, [step]), valueAt(wants, [step])];
    }
  }
  // Straight under `spec`, the objects are no union but whole parts of the spec.
  return Object.entries(isRecord(has) && steps.length > 1 ? has : {})
    .filter(([name, value]) => isRecord(value) && valueAt(wants, [name]) === undefined)
    .map(([name, value]) => ({ path: [...steps, `f:${name}`], value }));
}

/** The managers with these fields given to Berth. Undefined if there are none that only the server or kubectl set. */
function claim(
  entries: readonly ManagedFieldsEntry[],
  fields: readonly { path: string[]; value: unknown }[],
): ManagedFieldsEntry[] | undefined {
  const isOthers = (entry: ManagedFieldsEntry) => !isOwnApply(entry) && !isByHand(entry);
  const free = fields.filter(({ path }) => !entries.some((entry) => isOthers(entry) && valueAt(entry.fieldsV1, path)));
  if (free.length === 0) return undefined;
  const isFree = (at: readonly string[]) => free.some(({ path }) => path.every((step, index) => at[index] === step));
  const gained = free.map(({ path, value }) =>
    path.reduceRight((inner, step): Fields => ({ [step]: inner }), fieldsOf(value)),
  );
  return entries.flatMap((entry) => {
    const owned = (entry.fieldsV1 ?? {}) as Fields;
    const fieldsV1 = isOwnApply(entry) ? gained.reduce(union, owned) : partition(owned, isFree).left;
    return fieldsV1 ? [{ ...entry, fieldsV1 }] : [];
  });
}

function fieldsOf(value: unknown): Fields {
  const inner = Object.entries(isRecord(value) ? value : {}).map(([name, child]) => [`f:${name}`, fieldsOf(child)]);
  return inner.length > 0 ? { '.': {}, ...Object.fromEntries(inner) } : {};
}
