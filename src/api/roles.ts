import { ON_REMOVAL_ANNOTATION } from './marks.ts';
import { groupOf, type ObjectMeta, type ResourceRef, type TypeMeta } from './object.ts';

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

/** How Helm, Argo CD, Flux, kubectl's appliers and kapp are told to leave an object when it leaves Git. */
const KEEP_MARKS = Object.entries({
  'helm.sh/resource-policy': /^keep$/i,
  'argocd.argoproj.io/sync-options': /(^|,)\s*(Prune|Delete)=(false|confirm)\s*(,|$)/,
  'kustomize.toolkit.fluxcd.io/prune': /^disabled$/i,
  'kustomize.toolkit.fluxcd.io/reconcile': /^disabled$/i,
  'kustomize.toolkit.fluxcd.io/ssa': /^ignore$/i,
  'cli-utils.sigs.k8s.io/on-remove': /^keep$/,
  'client.lifecycle.config.k8s.io/deletion': /^detach$/,
  'kapp.k14s.io/delete-strategy': /^orphan$/,
  'resourcetemplate.karmada.io/deletion-protected': /^Always$/,
});

/** An object's `berth.dev/on-removal`, or else `release` if it has another tool's mark against pruning. */
export function onRemovalOf({
  labels,
  annotations,
}: Pick<ObjectMeta, 'labels' | 'annotations'> = {}): string | undefined {
  const isKept = ([mark, value]: [string, RegExp]) => value.test((annotations?.[mark] ?? labels?.[mark] ?? '').trim());
  return (
    annotations?.[ON_REMOVAL_ANNOTATION] ?? ((labels ?? annotations) && KEEP_MARKS.some(isKept) ? 'release' : undefined)
  );
}

/** Whether a copy is left running when it leaves, given its `berth.dev/on-removal` annotation. */
export function isReleased(resource: TypeMeta, onRemoval: string | undefined, preserved: boolean): boolean {
  // Any other word than `delete` is read as `release`, so that a typo deletes nothing.
  return preserved || (onRemoval === undefined ? isProtected(resource) : onRemoval !== 'delete');
}
