import { recordedClusters } from '../api/binding.ts';
import { describe, keyOf, type ResourceRef, refOf } from '../api/object.ts';
import { sourceOf, storedParts } from '../api/parts.ts';
import { copyId } from '../gates/types.ts';
import { NONE } from '../lib/collections.ts';
import { namesOf } from '../plan/targets.ts';
import { type Comparison, summaryOf } from '../report/comparison.ts';
import { Concealer } from '../report/conceal.ts';
import type { ComparisonInput } from './comparison.ts';

/**
 * What the readers of another repository may see of a comparison: what concerns its own sources. Each field is picked,
 * so that one which is added later stays out until it is named here.
 */
export function ownComparison(whole: Comparison, own: readonly string[], input: ComparisonInput): Comparison {
  const { base, merged, live } = input;
  const concealer = new Concealer(own, base, merged);
  const isOwn = ({ source = '' }: { source?: string }) => own.includes(source);
  const names = new Set(
    [...base.objects, ...merged.objects].flatMap(({ object, sourceName }) =>
      isOwn({ source: sourceName }) ? describe(refOf(object)) : [],
    ),
  );
  const changes = whole.changes.filter(isOwn).map((change) => ({ ...change, cause: concealer.text(change.cause) }));
  const copiesOf = (resource: ResourceRef, clusters: readonly string[]) =>
    clusters.map((cluster) => copyId(cluster, keyOf(resource)));
  const copies = new Set([
    ...changes.flatMap(({ resource, before, after }) => copiesOf(resource, namesOf([...before, ...after]))),
    ...(live?.bindings ?? NONE)
      .flatMap(storedParts)
      .flatMap((part) =>
        isOwn({ source: sourceOf(part) }) ? copiesOf(part.spec.resource, recordedClusters(part)) : [],
      ),
  ]);
  const order = (whole.order ?? NONE)
    .map(({ objects }) => objects.filter(isOwn))
    .filter((objects) => objects.length > 0)
    .map((objects, index) => ({
      step: index + 1,
      objects: objects.map((one) => ({ ...one, after: [...new Set(one.after.map((text) => concealer.text(text)))] })),
    }));
  const parts = {
    removals: whole.removals
      .filter(({ cluster, resource }) => copies.has(copyId(cluster, keyOf(resource))))
      .map(({ usedBy, ...removal }) => (usedBy && names.has(describe(usedBy)) ? { ...removal, usedBy } : removal)),
    holds: whole.holds.filter(isOwn).map((hold) => ({ ...hold, reason: concealer.text(hold.reason) })),
    changes,
    unschedulable: whole.unschedulable.filter(isOwn).map((one) => ({ ...one, message: concealer.text(one.message) })),
    manifests: whole.manifests.flatMap((diff) => {
      // An autoscaler that stays on Karmada's control plane has no placement.
      if (!diff.sources && !diff.against && names.has(describe(diff.resource))) return diff;
      const clusters = diff.clusters.filter((cluster) => copies.has(copyId(cluster, keyOf(diff.resource))));
      // A new copy is set against one that runs, which may be another source's.
      const isAgainstOwn = !diff.against || copies.has(copyId(diff.against, keyOf(diff.resource)));
      const sources = diff.sources?.filter((name) => own.includes(name));
      return clusters.length > 0 && isAgainstOwn ? { ...diff, clusters, sources } : [];
    }),
    fleet: whole.fleet.filter((change) => names.has(describe(change))),
    rollouts: whole.rollouts.filter(isOwn),
    problems: whole.problems.filter(isOwn).map((problem) => concealer.problem(problem)),
  };
  const errors = parts.problems.filter(({ severity }) => severity === 'error').length;
  const heldBack = whole.heldBack?.filter(({ source }) => own.includes(source)) ?? NONE;
  const quotas = whole.quotas?.filter(isOwn) ?? NONE;
  const refused = whole.refused || heldBack.length === own.length;
  return {
    summary: summaryOf(parts, errors),
    refused,
    live: whole.live,
    ...parts,
    ...(quotas.length > 0 && { quotas }),
    // Only its own files differ between the two sides.
    ...(whole.encrypted && { encrypted: whole.encrypted }),
    ...(order.some(({ objects }) => objects.some(({ after }) => after.length > 0)) && { order }),
    ...(heldBack.length > 0 && !refused && { heldBack }),
  };
}
