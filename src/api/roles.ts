import { groupOf, type ResourceRef, type TypeMeta } from './object.ts';

export function isNamespace({ apiVersion, kind }: TypeMeta): boolean {
  return apiVersion === 'v1' && kind === 'Namespace';
}

export function isSecret({ apiVersion, kind }: TypeMeta): boolean {
  return apiVersion === 'v1' && kind === 'Secret';
}

export function isCrd({ apiVersion, kind }: TypeMeta): boolean {
  return kind === 'CustomResourceDefinition' && groupOf(apiVersion) === 'apiextensions.k8s.io';
}

/** Whether deleting a Namespace or a CRD would take an object with it. */
export function isInside(object: ResourceRef, container: ResourceRef): boolean {
  if (isNamespace(container)) return object.namespace === container.name;
  return container.name.slice(container.name.indexOf('.') + 1) === groupOf(object.apiVersion);
}

/** Deleting one of these destroys data that Git cannot bring back. */
function isProtected(resource: TypeMeta): boolean {
  const isVolume =
    resource.apiVersion === 'v1' && ['PersistentVolumeClaim', 'PersistentVolume'].includes(resource.kind);
  return isVolume || isNamespace(resource) || isCrd(resource);
}

/** Whether a copy is left running when it leaves, given its `berth.dev/on-removal` annotation. */
export function isReleased(resource: TypeMeta, onRemoval: string | undefined, preserved: boolean): boolean {
  // Any other word than `delete` is read as `release`, so that a typo deletes nothing.
  return preserved || (onRemoval === undefined ? isProtected(resource) : onRemoval !== 'delete');
}
