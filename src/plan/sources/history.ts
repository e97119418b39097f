import type { Binding, Target } from '../../api/binding.ts';
import { compareText } from '../../api/object.ts';
import { sourceOf, storedParts } from '../../api/parts.ts';
import { PARTS_ANNOTATION, POLICY_ANNOTATION } from '../../api/stored.ts';
import { groupBy, NONE, sumOf } from '../../lib/collections.ts';
import type { CachedObject } from '../cached-object.ts';
import { policyPath, type Rules } from '../rules.ts';
import { sortedTargets } from '../targets.ts';
import type { Bound } from './bounds.ts';

/** One source's version of an object. */
export interface Variant {
  readonly sourceName?: string;
  readonly rules?: Rules;
  readonly bound?: Bound;
}

/**
 * What each source starts from, where several share an object's binding. It goes by clusters more than by names, so
 * that a renamed source, or a cluster that changes source, keeps what runs.
 */
function historiesOf(stored: Binding, variants: readonly Variant[]): (Binding | undefined)[] {
  const parts = storedParts(stored);
  const predecessors = predecessorsOf(parts, variants);
  const owned = parts.flatMap((part) => (part.spec.clusters ?? NONE).map((target) => ({ part, target })));
  const heirs = groupBy(variants, (variant) => predecessors.get(variant));
  const orphaned = owned.filter(({ part, target }) => !heirs.get(part)?.some((heir) => mayHave(heir, target)));
  return variants.map((variant) => {
    const predecessor = predecessors.get(variant);
    if (!predecessor) return undefined;
    // A cluster that no source may have stays with its old one, which then says why it leaves.
    const isKept = (target: Target) => mayHave(variant, target) || !variants.some((other) => mayHave(other, target));
    const inherited = orphaned.map(({ target }) => target).filter((target) => mayHave(variant, target));
    const clusters = [...sortedTargets([...inherited, ...(predecessor.spec.clusters ?? NONE).filter(isKept)])];
    return { ...predecessor, spec: { ...predecessor.spec, clusters } };
  });
}

const mayHave = ({ bound }: Variant, { name }: Target): boolean => bound?.has(name) ?? true;

function predecessorsOf(parts: readonly Binding[], variants: readonly Variant[]): Map<Variant, Binding> {
  const overlap = (variant: Variant, { spec }: Binding) =>
    sumOf(spec.clusters ?? NONE, (target) => Number(mayHave(variant, target)));
  const byName = new Map(parts.map((part) => [sourceOf(part), part]));
  const predecessors = new Map<Variant, Binding>();
  for (const variant of variants) {
    const part = byName.get(variant.sourceName);
    if (part && (overlap(variant, part) > 0 || !part.spec.clusters?.length)) predecessors.set(variant, part);
  }
  const taken = new Set(predecessors.values());
  for (const variant of variants.filter((one) => !predecessors.has(one))) {
    const policy = variant.rules && policyPath(variant.rules.ref);
    const hasPolicy = ({ metadata }: Binding) => Number(metadata.annotations?.[POLICY_ANNOTATION] === policy);
    const [best = byName.get(variant.sourceName)] = parts
      // A source that is new beside one that goes on starts afresh.
      .filter((part) => overlap(variant, part) > 0 && !(taken.has(part) && isCovered(part, predecessors)))
      .sort(
        (a, b) =>
          Number(taken.has(a)) - Number(taken.has(b)) ||
          hasPolicy(b) - hasPolicy(a) ||
          overlap(variant, b) - overlap(variant, a),
      );
    if (!best) continue;
    predecessors.set(variant, best);
    taken.add(best);
  }
  return predecessors;
}

/** Whether all of a part's clusters have gone to the sources that follow it. */
function isCovered(part: Binding, predecessors: ReadonlyMap<Variant, Binding>): boolean {
  const heirs = [...predecessors].flatMap(([variant, predecessor]) => (predecessor === part ? variant : []));
  return (part.spec.clusters ?? NONE).every((target) => heirs.some((heir) => mayHave(heir, target)));
}

/** Gives the same histories for the same inputs, since scheduling is cached by them. */
export function withHistories<V extends Variant & { cached: CachedObject }>(
  variants: readonly V[],
  stored: Binding | undefined,
): (V & { history?: Binding })[] {
  const [first, second] = variants;
  if (!stored || !first || (!second && !stored.metadata.annotations?.[PARTS_ANNOTATION])) {
    return variants.map((variant) => ({ ...variant, history: stored }));
  }
  const sorted = variants.toSorted((a, b) => compareText(a.cached.item.id, b.cached.item.id));
  const inputs = sorted.flatMap(({ cached, rules, bound }) => [cached, rules, bound]);
  const histories = first.cached.histories.for([stored.spec, stored.metadata.annotations, ...inputs], () =>
    historiesOf(stored, sorted),
  );
  return sorted.map((variant, index) => ({ ...variant, history: histories[index] }));
}
