import { quoted } from '../../api/fault.ts';
import { describe, groupOf, refOf } from '../../api/object.ts';
import { CLI_UTILS_DEPENDS_ON, DEPENDS_ON_ANNOTATION, type Reference } from '../../api/ordering.ts';
import type { Sourced } from '../../api/repository.ts';
import { didYouMean } from '../../api/suggest.ts';
import { typeOf } from '../../api/workloads.ts';
import { groupBy, NONE, sortedSet } from '../../lib/collections.ts';
import type { Bounds } from '../sources/bounds.ts';
import { someOf } from '../words.ts';
import type { Orderable } from './types.ts';

const FORMS: Record<string, string> = {
  [DEPENDS_ON_ANNOTATION]: 'Kind/name or namespace/Kind/name',
  [CLI_UTILS_DEPENDS_ON]: 'group/Kind/name or group/namespaces/namespace/Kind/name',
};

/** Finds what an object names among the others. */
export class ReferenceIndex {
  readonly #byName: ReadonlyMap<string, readonly Orderable[]>;

  constructor(
    private readonly objects: readonly Orderable[],
    private readonly overlap: Bounds['overlap'],
  ) {
    this.#byName = groupBy(objects, ({ source }) => source.object.metadata.name);
  }

  /** Its own source's version, or else those of the sources that share a cluster with it. Text says why there is none. */
  find(from: Sourced, { annotation, text, target }: Reference): readonly Orderable[] | string {
    if (!target) return `has ${quoted(text)}, which is not ${FORMS[annotation]}.`;
    const isOfKind = ({ object: { apiVersion, kind } }: Sourced) =>
      kind.toLowerCase() === target.kind.toLowerCase() && (target.group ?? groupOf(apiVersion)) === groupOf(apiVersion);
    const isInScope = ({
      object: {
        metadata: { namespace = '' },
      },
    }: Sourced) =>
      target.namespace === undefined
        ? ['', from.object.metadata.namespace].includes(namespace)
        : namespace === target.namespace;
    const named = this.#byName.get(target.name)?.filter(({ source }) => isOfKind(source)) ?? NONE;
    const found = this.#nearest(
      from,
      named.filter(({ source }) => isInScope(source)),
    );
    const groups = sortedSet(found.map(({ source }) => typeOf(source.object)));
    if (groups.length > 1)
      return `has ${quoted(text)}, which could be any of ${groups.join(', ')}. Write the kind that way.`;
    if (found.length > 0) return found;
    const others = this.objects.filter(({ source }) => isOfKind(source) && isInScope(source));
    const elsewhere = named.map(
      ({ source }) =>
        `${describe(refOf(source.object))}${source.sourceName ? ` in the source ${source.sourceName}` : ''}`,
    );
    const advice =
      named.length > 0
        ? ` There is ${someOf(elsewhere, 3)}.`
        : didYouMean(
            target.name,
            others.map(({ source }) => source.object.metadata.name),
          );
    return `names what is not in the plan: ${describe(refOf(from.object))} → ${text}.${advice}`;
  }

  withKey(from: Sourced, name: string, key: string): readonly Orderable[] {
    return this.#nearest(from, this.#byName.get(name)?.filter((one) => one.key === key) ?? NONE);
  }

  #nearest({ sourceName }: Sourced, candidates: readonly Orderable[]): readonly Orderable[] {
    const own = candidates.filter(({ source }) => source.sourceName === sourceName);
    return own.length > 0 ? own : candidates.filter(({ source }) => this.overlap(sourceName, source.sourceName));
  }
}
