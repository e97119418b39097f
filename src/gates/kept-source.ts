import type { Binding } from '../api/binding.ts';
import { karmadaKindOf } from '../api/kinds.ts';
import { ON_REMOVAL_ANNOTATION } from '../api/marks.ts';
import { groupOf } from '../api/object.ts';
import { sourceOf, storedParts } from '../api/parts.ts';
import { isNamespace } from '../api/roles.ts';
import { isRebuilt, tenantRecordsOf } from '../api/stored.ts';
import type { SourceStanding } from '../api/tenancy.ts';
import { isTenant, ownsNamespace, sourcesByName, unreadIn } from '../api/tenancy.ts';
import { NONE } from '../lib/collections.ts';
import { isSelected } from '../plan/rules.ts';
import { GENERATED_POLICY } from '../plan/sources/control-plane.ts';
import type { Desired, Draft, Gate } from './types.ts';

/** What a source has running stays as it is while nothing is known of what the source wants. */
export const keptSource: Gate = {
  steps({ desired }) {
    if (!desired.repository.standings?.some(({ state }) => state !== 'current')) return undefined;
    return (_step, { keptFor }) =>
      keptFor === undefined
        ? undefined
        : { because: `the source ${keptFor} is not at its newest commit`, freezes: true };
  },
};

/** What the root takes back whatever state a tenant is in: rights, and what it has marked for deletion. */
function isWithdrawn(binding: Binding): boolean {
  const { resource } = binding.spec;
  if (tenantRecordsOf(binding).length > 0 || isNamespace(resource) || isRebuilt(binding)) return false;
  const isMarked = binding.metadata.annotations?.[ON_REMOVAL_ANNOTATION] === 'delete';
  return isMarked || groupOf(resource.apiVersion) === 'rbac.authorization.k8s.io';
}

/** Says for which source, if any, a stored object has to stay as it is. Undefined where all are current. */
export function keeperIn({ config, standings = NONE }: Desired['repository']) {
  const lagging = standings.filter(({ state }) => state !== 'current');
  if (lagging.length === 0) return undefined;
  return ({
    resource,
    planned,
    earlier,
    leaving,
  }: Pick<Draft, 'resource' | 'planned' | 'earlier' | 'leaving'>): string | undefined => {
    if (!earlier) return undefined;
    const namespace = isNamespace(resource) ? resource.name : resource.namespace;
    const isKeptFor = ({ name, state }: SourceStanding) => {
      const source = sourcesByName(config).get(name) ?? {};
      const isInside = isTenant(source) ? ownsNamespace(source, namespace) : state === 'unread';
      // What has left the root may be on its way into the commit that is missing.
      if (!planned && isInside) return !(isTenant(source) && isWithdrawn(earlier));
      if (state !== 'unread') return false;
      // It would lose the selectors of what is not known.
      if (isInside && karmadaKindOf(resource)?.endsWith('PropagationPolicy') && resource.name === GENERATED_POLICY)
        return true;
      // A Namespace, or config, may be leaving only because what it is there for is not known.
      const follows = planned && (isNamespace(resource) || (isTenant(source) && !isSelected(planned.policy)));
      return (
        (!planned && tenantRecordsOf(earlier).some((one) => one.name === name)) ||
        (isInside && follows && leaving.length > 0) ||
        storedParts(earlier).some((part) => sourceOf(part) === name)
      );
    };
    return lagging.find(isKeptFor)?.name;
  };
}

/** The namespaces, as patterns, in which what the plan lacks may be an unread source's. */
export function unknownNamespaces(repository: Desired['repository']): string[] {
  return unreadIn(repository).flatMap((name) => sourcesByName(repository.config).get(name)?.namespaces ?? '*');
}
