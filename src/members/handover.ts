import { HASH_ANNOTATION, INSTALLATION_ANNOTATION, MANAGED_LABEL } from '../api/marks.ts';
import { type KubeObject, type ManagedFieldsEntry, valueAt } from '../api/object.ts';
import { isByHand, isOwnApply, isOwnUpdate } from '../api/ownership.ts';
import type { ObjectClient } from '../kube/client.ts';
import type { Resource } from '../kube/paths.ts';
import { type Fields, partition, union } from './fields.ts';

const LAST_APPLIED = 'f:kubectl.kubernetes.io/last-applied-configuration';

/**
 * Makes Berth the only owner of what `body` declares, so that a field goes when Git later drops it. No value
 * changes here. What kubectl wrote and Git lacks is taken too, and so goes with the apply that follows.
 */
export async function adopt(
  client: ObjectClient,
  resource: Resource,
  live: KubeObject,
  body: KubeObject,
): Promise<KubeObject> {
  const { resourceVersion, managedFields } = live.metadata;
  const trial = (await client.apply(resource, body, resourceVersion, true)).metadata.managedFields ?? [];
  const own = trial.find(isOwnApply);
  // An object with no record of its managers gets one from its first apply.
  const entries = managedFields?.length ? managedFields : trial.filter((entry) => entry !== own);
  const isDeclared = (path: readonly string[]) =>
    valueAt(own?.fieldsV1, path.at(-1) === '.' ? path.slice(0, -1) : path) !== undefined;

  let gained = (own?.fieldsV1 ?? {}) as Fields;
  const others = entries.flatMap((entry): ManagedFieldsEntry[] => {
    if (entry.subresource) return [entry];
    const byHand = isByHand(entry) && entry.apiVersion === body.apiVersion;
    const { taken, left } = partition(
      (entry.fieldsV1 ?? {}) as Fields,
      (path) => isDeclared(path) || (byHand && mayGo(path, live.kind)),
    );
    gained = union(gained, taken ?? {});
    return left ? [{ ...entry, fieldsV1: left }] : [];
  });
  const metadata = { resourceVersion, managedFields: [...others, { ...own, fieldsV1: gained }] };
  return client.merge(resource, live.metadata, { metadata });
}

/** Dropping a field of a pod template would restart its pods, and a claim's spec cannot change at all. */
function mayGo(path: readonly string[], kind: string): boolean {
  if (path[0] === 'f:metadata') return path.at(-1) === LAST_APPLIED;
  if (path.at(-1) === '.' && path.length <= 2) return false;
  const immutable = ['PersistentVolumeClaim', 'PersistentVolume', 'Job', 'Pod', 'StatefulSet'].includes(kind);
  return !immutable && !path.includes('f:template') && !path.includes('f:replicas');
}

/** Leaves an object running without Berth's marks. Its fields stay as a plain update's, which anyone may take. */
export async function release(client: ObjectClient, resource: Resource, { metadata }: KubeObject): Promise<void> {
  const managedFields = (metadata.managedFields ?? [])
    .filter((entry) => !isOwnUpdate(entry))
    .map((entry) => (isOwnApply(entry) ? { ...entry, operation: 'Update' } : entry));
  await client.merge(resource, metadata, {
    metadata: {
      resourceVersion: metadata.resourceVersion,
      labels: { [MANAGED_LABEL]: null },
      annotations: { [HASH_ANNOTATION]: null, [INSTALLATION_ANNOTATION]: null },
      managedFields,
    },
  });
}
