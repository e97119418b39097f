import type { Binding, Target } from '../../api/binding.ts';
import { compareText } from '../../api/object.ts';
import { sourceOf, storedParts } from '../../api/parts.ts';
import { PARTS_ANNOTATION, partRecordsOf } from '../../api/stored.ts';
import { groupBy, NONE, sumOf } from '../../lib/collections.ts';
import type { CachedObject } from '../cached-object.ts';
import type { Rules } from '../rules.ts';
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
  const predecessors = predecessorsOf(stored, variants);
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

/** The part that each variant goes on from: the same source under any name, or else the one whose clusters it gets. */
function predecessorsOf(stored: Binding, variants: readonly Variant[]): Map<Variant, Binding> {
  const parts = storedParts(stored);
  const aims = new Map(partRecordsOf(stored)?.map(({ aim }, index) => [parts[index], aim]));
  const overlap = (variant: Variant, { spec }: Binding) =>
    sumOf(spec.clusters ?? NONE, (target) => Number(mayHave(variant, target)));
  const hasName = ({ sourceName }: Variant, part: Binding) => sourceOf(part) === sourceName;
  const hasAim = ({ bound }: Variant, part: Binding) => bound?.aim !== undefined && aims.get(part) === bound.aim;
  const predecessors = new Map<Variant, Binding>();
  const taken = new Set<Binding>();
  const match = (fits: (variant: Variant, part: Binding) => boolean) => {
    for (const variant of variants.filter((one) => !predecessors.has(one))) {
      const [best] = parts
        .filter((part) => fits(variant, part))
        .sort((a, b) => overlap(variant, b) - overlap(variant, a));
      if (!best) continue;
      predecessors.set(variant, best);
      taken.add(best);
    }
  };
  match((variant, part) => hasAim(variant, part) && hasName(variant, part));
  match((variant, part) => hasAim(variant, part) && !taken.has(part));
  match((variant, part) => hasName(variant, part) && !taken.has(part));
  // A source that is new beside one that goes on starts afresh.
  match((variant, part) => overlap(variant, part) > 0 && !(taken.has(part) && isCovered(part, predecessors)));
  // A binding of one source has no aim on record, and may be on no cluster.
  match(
    ({ rules }, part) => parts.length === 1 && !part.spec.clusters?.length && rules !== undefined && !taken.has(part),
  );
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
  const isShared = second !== undefined || stored?.metadata.annotations?.[PARTS_ANNOTATION] !== undefined;
  if (!stored || !first || (!isShared && sourceOf(stored) === first.sourceName)) {
    return variants.map((variant) => ({ history: stored, ...variant }));
  }
  const sorted = variants.toSorted((a, b) => compareText(a.cached.item.id, b.cached.item.id));
  const inputs = sorted.flatMap(({ cached, rules, bound }) => [cached, rules, bound]);
  const histories = first.cached.histories.for([stored.spec, stored.metadata.annotations, ...inputs], () =>
    historiesOf(stored, sorted),
  );
  return sorted.map((variant, index) => ({ history: histories[index], ...variant }));
}
