import { groupOf, type ResourceRef } from './object.ts';

type Kind = Pick<ResourceRef, 'apiVersion' | 'kind'>;

export function isNamespace({ apiVersion, kind }: Kind): boolean {
  return apiVersion === 'v1' && kind === 'Namespace';
}

export function isSecret({ apiVersion, kind }: Kind): boolean {
  return apiVersion === 'v1' && kind === 'Secret';
}

export function isCrd({ apiVersion, kind }: Kind): boolean {
  return kind === 'CustomResourceDefinition' && groupOf(apiVersion) === 'apiextensions.k8s.io';
}

/** Deleting one of these destroys data that Git cannot bring back. */
function isProtected(resource: Kind): boolean {
  const isVolume =
    resource.apiVersion === 'v1' && ['PersistentVolumeClaim', 'PersistentVolume'].includes(resource.kind);
  return isVolume || isNamespace(resource) || isCrd(resource);
}

/** Whether a copy is left running when it leaves, given its `berth.dev/on-removal` annotation. */
export function isReleased(resource: Kind, onRemoval: string | undefined, preserved: boolean): boolean {
  // Any other word than `delete` is read as `release`, so that a typo deletes nothing.
  return preserved || (onRemoval === undefined ? isProtected(resource) : onRemoval !== 'delete');
}
