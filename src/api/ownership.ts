import { FIELD_MANAGER, INSTALLATION_ANNOTATION } from './marks.ts';
import type { ManagedFieldsEntry, ObjectMeta } from './object.ts';

interface DeliveryTool {
  readonly name: string;
  readonly managers: readonly string[];
  /** Labels and annotations. `app.kubernetes.io/instance` and `managed-by` prove nothing: any chart sets them. */
  readonly marks: readonly string[];
}

const TOOLS: readonly DeliveryTool[] = [
  {
    name: 'Argo CD',
    managers: ['argocd-controller', 'argocd-application-controller'],
    marks: ['argocd.argoproj.io/tracking-id', 'argocd.argoproj.io/instance'],
  },
  {
    name: 'Flux',
    managers: ['kustomize-controller', 'helm-controller'],
    marks: ['kustomize.toolkit.fluxcd.io/name', 'helm.toolkit.fluxcd.io/name'],
  },
  { name: 'Helm', managers: ['helm'], marks: ['meta.helm.sh/release-name'] },
  { name: 'Karmada', managers: [], marks: ['work.karmada.io/name', 'work.karmada.io/permanent-id'] },
];

/** `released` is an object that Berth let go of, or a namespace that it made for another object. */
export type Ownership = 'ours' | 'released' | 'unowned' | { readonly tool: string };

/**
 * The one test of ownership. It goes by Berth's own apply entry, since anyone can copy a label. On a member, which
 * installations may share, it also goes by the id in the marks. An object of format 1 has none.
 */
export function ownershipOf(metadata: ObjectMeta, installation?: string): Ownership {
  const tool = otherTool(metadata);
  if (tool) return { tool };
  if (metadata.managedFields?.some(isOwnApply)) {
    const owner = installation && metadata.annotations?.[INSTALLATION_ANNOTATION];
    return owner && owner !== installation ? { tool: `another Berth installation (${owner})` } : 'ours';
  }
  return metadata.managedFields?.some(isOwnUpdate) ? 'released' : 'unowned';
}

export function isOurs({ metadata }: { metadata: ObjectMeta }, installation?: string): boolean {
  return ownershipOf(metadata, installation) === 'ours';
}

/** The other delivery tool that manages an object, such as `Flux (apps)`. */
function otherTool({ labels, annotations, managedFields = [] }: ObjectMeta): string | undefined {
  for (const { name, marks } of TOOLS) {
    const value = marks.map((mark) => annotations?.[mark] ?? labels?.[mark]).find(Boolean);
    if (value) return `${name} (${value.split(':')[0]})`;
  }
  if (labels?.['karmada.io/managed'] === 'true') return 'Karmada';
  const writers = managedFields.filter(({ subresource }) => !subresource).map(({ manager }) => manager ?? '');
  return TOOLS.find(({ managers }) => writers.some((writer) => managers.includes(writer)))?.name;
}

export function isOwnApply({ manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return manager === FIELD_MANAGER && operation === 'Apply' && !subresource;
}

export function isOwnUpdate({ manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return manager === FIELD_MANAGER && operation === 'Update' && !subresource;
}

/** An entry that no controller stands behind, so that Berth may take its fields. */
export function isByHand(entry: ManagedFieldsEntry): boolean {
  return entry.manager?.startsWith('kubectl') || isOwnUpdate(entry);
}

/** Whoever else wrote to an object last. */
export function lastOtherWriter({ managedFields = [] }: ObjectMeta): string | undefined {
  return managedFields
    .filter(({ manager, subresource }) => manager !== FIELD_MANAGER && subresource !== 'status')
    .sort((a, b) => String(a.time).localeCompare(String(b.time)))
    .at(-1)?.manager;
}
