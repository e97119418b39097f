import type { Config } from '../api/config.ts';
import { storedParts } from '../api/parts.ts';
import type { Sourced } from '../api/repository.ts';
import { onRemovalOf } from '../api/roles.ts';
import { CLAIMS_ANNOTATION, FORMAT_ANNOTATION, usedBy } from '../api/stored.ts';
import { typeOf } from '../api/workloads.ts';
import { isHealthyAt } from '../gates/healthy.ts';
import type { Copies, Draft } from '../gates/types.ts';
import { NONE, sortedSet } from '../lib/collections.ts';
import { dependenciesOf } from '../plan/dependencies.ts';
import { itemOf, pathsOf } from '../plan/item.ts';
import { partOn, partsOf } from '../plan/sources/parts.ts';

export type Traits = Pick<Draft, 'onRemoval' | 'isWorkload' | 'hasClaims' | 'uses' | 'hasOldPods'>;

/** What the gates need to know of an object, from its manifest while Git has one, and from its binding after that. */
export function traitsOf(
  template: Sourced | undefined,
  draft: Omit<Draft, keyof Traits>,
  kinds: Config['kinds'],
  copies: Copies | undefined,
  mayUse: readonly string[] = NONE,
): Traits {
  const { planned, earlier, leaving } = draft;
  const versions = planned ? partsOf(planned).map(({ source }) => source ?? template) : [template];
  const all = versions.map((source) => traitsFrom(source, draft, kinds, copies, mayUse));
  const first = all[0] as Traits;
  // A copy whose source has let go of it is judged by what was recorded, not by another source's manifest alone.
  const isAbandoned = earlier && planned && leaving.some(({ cluster }) => !partOn(planned, cluster));
  if (!isAbandoned && all.length === 1) return first;
  if (isAbandoned) {
    const isPreserved = earlier.spec.preserveResourcesOnDeletion && storedParts(earlier).length > versions.length;
    const hasClaims = earlier.metadata.annotations?.[CLAIMS_ANNOTATION] !== undefined;
    all.push({ ...first, onRemoval: isPreserved ? 'release' : onRemovalOf(earlier.metadata), hasClaims });
  }
  const marks = all.map(({ onRemoval }) => onRemoval);
  return {
    ...first,
    onRemoval: marks.find((mark) => mark && mark !== 'delete') ?? (marks.includes(undefined) ? undefined : 'delete'),
    hasClaims: all.some(({ hasClaims }) => hasClaims),
  };
}

function traitsFrom(
  source: Sourced | undefined,
  { key, resource, planned, earlier, steps, leaving }: Omit<Draft, keyof Traits>,
  kinds: Config['kinds'],
  copies: Copies | undefined,
  mayUse: readonly string[],
): Traits {
  const { replicasPath, podSpecPath } = pathsOf(resource, typeOf(resource), kinds);
  const isWorkload = Boolean(replicasPath ?? podSpecPath) || earlier?.spec.replicas !== undefined;
  const onRemoval = onRemovalOf((source?.object ?? earlier)?.metadata);
  if (!isWorkload) return { onRemoval, isWorkload, hasClaims: false, uses: NONE };
  if (!source) {
    // A binding of Karmada's says nothing of volumes, and nor did one of format 1.
    const marks = earlier?.metadata.annotations;
    const isKnown = !planned && marks?.[FORMAT_ANNOTATION];
    const hasClaims = isKnown ? marks?.[CLAIMS_ANNOTATION] !== undefined : resource.kind === 'StatefulSet';
    return { onRemoval, isWorkload, hasClaims, uses: copies && !planned ? usedBy(earlier) : NONE };
  }

  const item = itemOf(source, kinds);
  const applied = steps.filter(({ verb }) => verb === 'apply');
  // An override may name other config on some clusters.
  const versions = new Map(applied.map(({ hash, manifest }) => [hash, manifest ?? source.object]));
  const needs = [...versions.values()].flatMap((object) => dependenciesOf({ ...item, source: { object } }));
  const current = sortedSet(needs.map((dependency) => dependency.key));
  // A copy that is leaving keeps its old pods, and may be asked to stay after all.
  const isInPlace = leaving.length === 0 && applied.length > 0;
  const isRolledOut = !copies || (isInPlace && applied.every((step) => isHealthyAt(copies, key, step)));
  const all = sortedSet([...current, ...usedBy(earlier), ...mayUse]);
  const uses = isRolledOut ? current : all;
  return { onRemoval, isWorkload, hasClaims: item.hasVolumes, uses, hasOldPods: all.length > current.length };
}
