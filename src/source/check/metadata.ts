import { type Fault, stringMapFaults } from '../../api/fault.ts';
import { ON_REMOVAL_ANNOTATION } from '../../api/marks.ts';
import { isRecord, type ObjectMeta } from '../../api/object.ts';
import { didYouMean } from '../../api/suggest.ts';
import { DNS_LABEL, nameFaults, nameRuleOf } from './identity.ts';

const FIELDS = ['name', 'namespace', 'labels', 'annotations', 'finalizers', 'ownerReferences', 'generateName'];

/** Reads empty fields as kubectl does, in place: as absent, and an empty label or annotation as ''. */
export function dropEmptyMetadata(metadata: ObjectMeta): void {
  for (const field of FIELDS) if (metadata[field] === null) delete metadata[field];
  if (metadata.namespace === '') delete metadata.namespace;
  for (const map of [metadata.labels, metadata.annotations]) {
    if (isRecord(map)) for (const key of Object.keys(map)) map[key] ??= '';
  }
}

export function metadataFaults(metadata: ObjectMeta, type: string): Fault[] {
  const { name, namespace, labels, annotations, generateName } = metadata;
  const faults = Object.keys(metadata)
    .filter((key) => !FIELDS.includes(key))
    .map((key): Fault => ({ path: ['metadata', key], text: `is not a field.${didYouMean(key, FIELDS)}` }));
  if (name === undefined && generateName !== undefined) {
    faults.push({ path: ['metadata', 'generateName'], text: 'cannot be applied twice to one object. Give it a name.' });
  } else faults.push(...nameFaults(name, ['metadata', 'name'], nameRuleOf(type)));
  if (namespace !== undefined) faults.push(...nameFaults(namespace, ['metadata', 'namespace'], DNS_LABEL));
  const onRemoval = annotations?.[ON_REMOVAL_ANNOTATION];
  if (typeof onRemoval === 'string' && onRemoval !== 'delete' && onRemoval !== 'release') {
    faults.push({ path: ['metadata', 'annotations', ON_REMOVAL_ANNOTATION], text: 'has to be delete or release.' });
  }
  return faults.concat(
    stringMapFaults(labels, ['metadata', 'labels']),
    stringMapFaults(annotations, ['metadata', 'annotations']),
  );
}
