import { textAt } from '../../api/fault.ts';
import { describe, valueAt } from '../../api/object.ts';
import { groupBy } from '../../lib/collections.ts';
import { throughLost } from '../dependencies.ts';
import { listAt } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import type { ProposedSource } from '../proposal.ts';
import type { FollowedKustomization } from './follow.ts';

const ALL_OBJECTS = 'healthChecks: what depends on these waits for all their objects, and for no others.';

/** A reference with no namespace means that of the Kustomization that makes it. */
function subjectOf({ kustomization }: FollowedKustomization, reference: unknown = kustomization.metadata): string {
  const namespace = textAt(reference, 'namespace') || kustomization.metadata.namespace;
  return describe({ kind: 'Kustomization', namespace, name: textAt(reference, 'name') });
}

const waitsForAll = ({ kustomization }: FollowedKustomization) => valueAt(kustomization, ['spec', 'wait']) === true;
/** Flux ignores them under `wait: true`. */
const checksOf = (one: FollowedKustomization) =>
  waitsForAll(one) ? [] : listAt(one.kustomization, 'spec', 'healthChecks');
const isKustomization = (check: unknown) => textAt(check, 'kind') === 'Kustomization';
const checksObjects = (one: FollowedKustomization) => !checksOf(one).every(isKustomization);

/** Gives the sources of one cluster the order of its Kustomizations. */
export function inFluxOrder(
  { notCarried }: Inventory,
  followed: readonly FollowedKustomization[],
  sources: readonly ProposedSource[],
): ProposedSource[] {
  const bySubject = new Map(followed.map((one) => [subjectOf(one), one]));
  const children = groupBy(followed, ({ parent }) => parent);
  const kept = new Set(sources.map(({ subject }) => subject));

  /** A Kustomization is Ready only after those whose health it checks. */
  const readyAfter = (one: FollowedKustomization): string[] =>
    waitsForAll(one)
      ? (children.get(subjectOf(one)) ?? []).map((child) => subjectOf(child))
      : checksOf(one).flatMap((check) => (isKustomization(check) ? subjectOf(one, check) : []));

  /** A Kustomization does not exist until its parent is applied, so it waits for what that waits for. */
  const needsOf = (subject: string): string[] => {
    const one = bySubject.get(subject);
    if (!one) return [];
    const needed = new Set(listAt(one.kustomization, 'spec', 'dependsOn').map((other) => subjectOf(one, other)));
    for (const name of needed) {
      const other = bySubject.get(name);
      if (other) for (const next of readyAfter(other)) needed.add(next);
      if (!other?.source || other.source.refusal) {
        notCarried.add('dependsOn: nothing waits for these, since they are not carried over.', name);
      } else if (kept.has(name) && checksObjects(other)) notCarried.add(ALL_OBJECTS, name);
    }
    if (listAt(one.kustomization, 'spec', 'dependsOn').some((other) => textAt(other, 'readyExpr'))) {
      notCarried.add('dependsOn.readyExpr: Berth waits until the dependency is healthy or applied.', subject);
    }
    return [...needed, ...(one.parent ? needsOf(one.parent) : [])];
  };

  return sources.map((source) => {
    const one = bySubject.get(source.subject) as FollowedKustomization;
    const dependsOn = throughLost(needsOf(source.subject), (name) => kept.has(name), needsOf).flatMap(
      (name) => (name !== source.subject && bySubject.get(name)?.source?.id) || [],
    );
    // With nothing to check, Flux calls it Ready once it is applied.
    const wait = waitsForAll(one) || checksObjects(one);
    return { ...source, settings: { ...source.settings, dependsOn, wait } };
  });
}
