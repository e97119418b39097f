import { isCiphertext, keepsCiphertext } from '../../api/encrypted.ts';
import { each, type Fault, quoted, wrongType } from '../../api/fault.ts';
import { karmadaKindOf } from '../../api/kinds.ts';
import { describe, isRecord, type KubeObject, valueAt } from '../../api/object.ts';
import { nearest } from '../../api/suggest.ts';
import { typeOf } from '../../api/workloads.ts';
import { divideFaults } from './autoscaling.ts';
import { IDLE_KARMADA_KINDS, isToolSettings, KNOWN_KINDS } from './catalog.ts';
import { dropServerFields, isControllersChild } from './exported.ts';
import { typeFaults } from './identity.ts';
import { karmadaFaults } from './karmada.ts';
import { dropEmptyMetadata, metadataFaults } from './metadata.ts';
import { builtInFaults } from './workload.ts';

export type Classification =
  /** A custom kind's scope and shape depend on other files, so they are scoped later. */
  | { is: 'object'; object: KubeObject; custom: boolean }
  | { is: 'invalid'; faults: Fault[] }
  | { is: 'left out'; why: string }
  | { is: 'settings' }
  | { is: 'other' };

const IGNORE_ADVICE = ' If this file is not a manifest, list it under ignore in berth.yaml.';
const ENCRYPTED =
  'shows that this is encrypted with SOPS, but not in a form that sops can decrypt here, and the ciphertext would be ' +
  'delivered. Keep it in a file of the repository as sops wrote it, and not in a template or a remote base.';
const ENCODED_CIPHERTEXT = btoa('ENC[AES256_GCM,data:').slice(0, 24);
const NO_METADATA =
  'is encrypted with SOPS, but the sops field that it is decrypted by is missing. Keep the file in the repository, as sops wrote it.';

/** Classifies one document. A valid object is the same value, tidied in place. */
export function classify(value: unknown): Classification {
  if (!isRecord(value)) return { is: 'other' };
  const { apiVersion, kind } = value;
  if (typeof apiVersion === 'string' && isToolSettings(apiVersion, kind)) return { is: 'settings' };
  if (valueAt(value, ['metadata', 'annotations', 'config.kubernetes.io/local-config']) === 'true')
    return { is: 'settings' };
  if (isRecord(value.sops) && 'mac' in value.sops && (apiVersion || kind) && !keepsCiphertext(value)) {
    return { is: 'invalid', faults: [{ path: ['sops'], text: ENCRYPTED }] };
  }
  if (typeof apiVersion !== 'string' || typeof kind !== 'string') {
    const faults = headerFaults(value);
    return faults.length > 0 ? { is: 'invalid', faults } : { is: 'other' };
  }
  const faults = typeFaults(apiVersion, kind);
  if (!isRecord(value.metadata)) {
    const { path, text } = missing(value, 'metadata', 'a map');
    const unknown = !KNOWN_KINDS.has(typeOf({ apiVersion, kind }));
    faults.push({ path, text: unknown && !('metadata' in value) ? text + IGNORE_ADVICE : text });
  }
  return faults.length > 0 ? { is: 'invalid', faults } : classifyObject(value as KubeObject);
}

function classifyObject(object: KubeObject): Classification {
  const type = typeOf(object);
  if (IDLE_KARMADA_KINDS.has(type)) return { is: 'left out', why: `Berth does not act on a ${object.kind} in Git` };
  if (isControllersChild(object)) return { is: 'left out', why: 'a controller made it, and will make it again' };
  const karmadaKind = karmadaKindOf(object);
  const known = KNOWN_KINDS.get(type);
  dropEmptyMetadata(object.metadata);
  dropServerFields(object, karmadaKind === 'Cluster');
  if (known?.clusterScoped) delete object.metadata.namespace;
  const faults = metadataFaults(object.metadata, type).concat(
    karmadaKind ? karmadaFaults(object, karmadaKind) : builtInFaults(object, type),
    [...divideFaults(object)],
  );
  if (type === 'Secret.' && !keepsCiphertext(object)) {
    const values = [...each(object, 'data.*'), ...each(object, 'stringData.*')];
    // A generator or a chart encodes what it is given from outside the repository, where nothing is decrypted.
    const isEncoded = (value: unknown) => typeof value === 'string' && value.startsWith(ENCODED_CIPHERTEXT);
    for (const [value, path] of values) {
      if (isCiphertext(value) || isEncoded(value)) faults.push({ path, text: NO_METADATA });
    }
  }
  return faults.length > 0 ? { is: 'invalid', faults } : { is: 'object', object, custom: !known };
}

/** Nothing for a document that makes no attempt at being a manifest. */
function headerFaults(value: Record<string, unknown>): Fault[] {
  const fields = ['apiVersion', 'kind'];
  const keys = Object.keys(value).map((key) => key.toLowerCase());
  const attempted =
    fields.some((field) => field in value) || fields.every((field) => keys.includes(field.toLowerCase()));
  if (!attempted) return [];
  const advice = 'metadata' in value ? '' : IGNORE_ADVICE;
  return fields
    .filter((field) => typeof value[field] !== 'string')
    .map((field) => missing(value, field, 'a string'))
    .map(({ path, text }) => ({ path, text: text + advice }));
}

function missing(value: Record<string, unknown>, field: string, wanted: string): Fault {
  const stray = field in value ? undefined : Object.keys(value).find((key) => nearest(key, [field]));
  if (stray) return { path: [stray], text: `is not a field. Did you mean ${field}?` };
  return { path: [field], text: wrongType(wanted, value[field]) };
}

/** Names a document as well as it can be named, followed by a colon; or nothing. */
export function headingOf(value: unknown): string {
  const part = (...path: string[]) => {
    const text = valueAt(value, path);
    if (typeof text !== 'string' || text === '' || text.startsWith('ENC[')) return undefined;
    return /^[\w.:@-]{1,253}$/.test(text) ? text : quoted(text);
  };
  const [kind, name] = [part('kind'), part('metadata', 'name')];
  if (!name) return kind ? `${kind}: ` : '';
  return `${describe({ kind: kind ?? 'Object', namespace: part('metadata', 'namespace'), name })}: `;
}
