import { z } from 'zod';
import { surrogatesIn } from '../api/encrypted.ts';
import { isRecord, type KubeObject, valueAt } from '../api/object.ts';
import { amountOf } from '../api/quantity.ts';
import { parseStored } from '../api/stored.ts';
import { isBlank, withValue } from '../api/values.ts';
import { type Fields, isWithin } from './fields.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
/** The managers that Argo CD and Flux apply as. */
const PULLERS = ['argocd-controller', 'kustomize-controller'];

/**
 * Whether an object that another tool applied is this version of its manifest. Such an object carries no hash, so
 * its spec is compared, apart from the replica count.
 */
export function isPulled(live: KubeObject, manifest: KubeObject, replicasPath?: readonly string[]): boolean {
  const specOf = (object: KubeObject, count?: number) =>
    (replicasPath ? withValue(object, replicasPath, count) : object).spec;
  const wanted = specOf(manifest);
  if (!resembles(live.spec, wanted)) return false;
  // A field that the new version drops shows only in what was last applied.
  const applied = live.metadata.managedFields?.find(
    ({ manager = '', operation }) => operation === 'Apply' && PULLERS.includes(manager),
  );
  if (applied) return isWithin((applied.fieldsV1?.['f:spec'] ?? {}) as Fields, specOf(manifest, 1));
  const last = parseStored(z.looseObject({}), live.metadata.annotations?.[LAST_APPLIED]);
  return !last || resembles(wanted, specOf(last as KubeObject));
}

/** Allows for what a server and its webhooks do: defaults, sidecars, image mirrors and respelled quantities. */
function resembles(live: unknown, wanted: unknown, field?: string): boolean {
  // Flux has decrypted it, and Berth has not.
  if (isBlank(wanted) || wanted === '' || [live, wanted].some((value) => surrogatesIn(value).length > 0)) return true;
  if (live === undefined) return !wanted;
  if (Array.isArray(wanted)) {
    const items: unknown[] = Array.isArray(live) ? live : [];
    if (wanted.some(isRecord)) return wanted.every((item) => items.some((other) => resembles(other, item)));
    return String(items) === String(wanted);
  }
  if (isRecord(wanted))
    return Object.entries(wanted).every(([key, item]) => resembles(valueAt(live, [key]), item, key));
  if (field === 'image' && typeof live === 'string' && typeof wanted === 'string') {
    const [running, asked] = [live, wanted].map((image) => image.slice(image.lastIndexOf('/') + 1));
    return running === asked || running?.startsWith(`${asked}@`) === true;
  }
  return live === wanted || amountOf(live) === amountOf(wanted);
}
