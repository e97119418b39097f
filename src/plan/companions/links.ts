import type { LabelSelector } from '../../api/common.ts';
import { compareText } from '../../api/object.ts';
import { type Labels, matchesLabels } from '../../api/selectors.ts';
import { append, entryOf, groupBy, NONE, obtain, remembered } from '../../lib/collections.ts';
import { type Item, NAMESPACE } from '../item.ts';
import { type Bounds, togetherness } from '../sources/bounds.ts';
import type { WorkMeter } from '../work-meter.ts';
import { COMPANION_TYPES, isCompanion, needsOf, podLabels, SERVICE, servedBy, withUsualPods } from './references.ts';

/** A companion, such as a Service or a ConfigMap, with the objects of the repository that it is there for. */
export interface Link {
  readonly companion: Item;
  /** Sorted by id, and never empty. */
  readonly leaders: readonly Item[];
}

/** By the companion's id. One that leads others comes before them. */
export type Links = ReadonlyMap<string, Link>;

const labelsOf = remembered((item: Item): Labels => {
  return (item.type === SERVICE ? item.source?.object.metadata.labels : podLabels(item)) ?? {};
});

/** One namespace's workloads or Services. A label is indexed when a selector first asks for it. */
class LabelIndex {
  readonly #byLabel = new Map<string, Map<string | undefined, Item[]>>();

  constructor(private readonly items: readonly Item[]) {}

  select(selector: LabelSelector): Item[] {
    let fewest = this.items;
    for (const key in selector.matchLabels) {
      const byValue = obtain(this.#byLabel, key, () => groupBy(this.items, (item) => entryOf(labelsOf(item), key)));
      const having = byValue.get(selector.matchLabels[key]) ?? NONE;
      if (having.length < fewest.length) fewest = having;
    }
    return fewest.filter((item) => matchesLabels(selector, labelsOf(item)));
  }
}

const namespaceOf = ({ resource }: Item) => resource.namespace;

function selectorOver(items: readonly Item[]) {
  const indexes = new Map([...groupBy(items, namespaceOf)].map(([name, inside]) => [name, new LabelIndex(inside)]));
  return (from: Item, selector: LabelSelector | undefined) =>
    (selector && indexes.get(namespaceOf(from))?.select(selector)) ?? NONE;
}

export function* findLinks(manifests: readonly Item[], bounds: Bounds, meter: WorkMeter): Generator<void, Links> {
  const links = new Map<string, Link>();
  const companions = groupBy(manifests.filter(isCompanion), ({ type }) => type);
  if (companions.size === 0) return links;
  const items = manifests.map((item) => (item.podSpecPath || isCompanion(item) ? item : withUsualPods(item)));
  const byKey = new Map<string, Item[]>();
  const users = new Map<string, Item[]>();
  for (const item of items) {
    append(byKey, item.key, item);
    for (const { key } of needsOf(item)) append(users, key, item);
    if (meter.shouldYield()) yield;
  }
  const belongTogether = togetherness(manifests, bounds);
  const selectPods = selectorOver(items.filter(({ podSpecPath }) => podSpecPath));
  const selectServices = selectorOver(companions.get(SERVICE) ?? NONE);
  const contents = groupBy(companions.has(NAMESPACE) ? items : NONE, namespaceOf);
  for (const [stage, type] of COMPANION_TYPES.entries()) {
    // An autoscaler may name any object, and a link back to a later kind could close a circle.
    const comesFirst = (item: Item) => !isCompanion(item) || COMPANION_TYPES.indexOf(item.type) < stage;
    for (const companion of companions.get(type) ?? NONE) {
      const { keys = NONE, pods, services } = servedBy(companion);
      const found = [
        ...keys.flatMap((key) => byKey.get(key) ?? []),
        ...selectPods(companion, pods),
        ...selectServices(companion, services),
        ...((type === NAMESPACE ? contents.get(companion.resource.name) : users.get(companion.key)) ?? NONE),
      ].filter((item) => comesFirst(item) && belongTogether(item, companion));
      const leaders = found.length > 1 ? [...new Set(found)].sort((a, b) => compareText(a.id, b.id)) : found;
      if (leaders.length > 0) links.set(companion.id, { companion, leaders });
      if (meter.shouldYield(leaders.length)) yield;
    }
  }
  return links;
}
