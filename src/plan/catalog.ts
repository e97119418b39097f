import { type KarmadaKind, type KarmadaObjects, karmadaKindOf } from '../api/kinds.ts';
import { compareText } from '../api/object.ts';
import type { Sourced } from '../api/repository.ts';
import { append, NONE } from '../lib/collections.ts';

const KARMADA_GROUP = /(^|\.)karmada\.io\//;

/** A repository's objects by role. */
export class Catalog {
  /** What may be placed: everything that is not one of Karmada's own kinds. */
  readonly manifests: Sourced[] = [];
  readonly #byKind = new Map<KarmadaKind, Sourced[]>();

  constructor(objects: readonly Sourced[]) {
    for (const source of objects) {
      const kind = karmadaKindOf(source.object);
      if (kind) append(this.#byKind, kind, source);
      else if (!KARMADA_GROUP.test(source.object.apiVersion)) this.manifests.push(source);
    }
  }

  /** In the repository's order, on which no result may depend. */
  all<K extends KarmadaKind>(...kinds: K[]): readonly Sourced<KarmadaObjects[K]>[] {
    const lists = kinds.map((kind) => this.#byKind.get(kind) ?? NONE);
    return ([] as Sourced[]).concat(...lists) as Sourced<KarmadaObjects[K]>[];
  }

  sorted<K extends KarmadaKind>(kind: K): readonly Sourced<KarmadaObjects[K]>[] {
    return this.all(kind).toSorted(
      ({ object: { metadata: a }, sourceName: first = '' }, { object: { metadata: b }, sourceName: second = '' }) =>
        compareText(a.namespace ?? '', b.namespace ?? '') || compareText(a.name, b.name) || compareText(first, second),
    );
  }
}
