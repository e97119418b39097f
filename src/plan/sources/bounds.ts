import type { Binding, Target } from '../../api/binding.ts';
import { canonicalJson, digest } from '../../api/object.ts';
import { sourceOf } from '../../api/parts.ts';
import type { Sourced } from '../../api/repository.ts';
import { matchesCluster } from '../../api/selectors.ts';
import type { Source } from '../../api/source.ts';
import { isTenant, ownsNamespace } from '../../api/tenancy.ts';
import { groupBy, NONE, obtain } from '../../lib/collections.ts';
import type { ClusterInfo, ClusterSet } from '../fleet/cluster-info.ts';
import { type Item, NAMESPACE } from '../item.ts';
import type { FilterReason } from '../schedule/filters.ts';
import { namesOf } from '../targets.ts';

/** The only clusters that an object may go to. No policy, plugin or failover passes it. */
export interface Bound {
  /** Equal for equal bounds. */
  readonly id: string;
  /** Stays the same when its source is renamed. */
  readonly aim?: string;
  /** The source that sets it, if only one does, and the same again if that is a tenant. */
  readonly source?: string;
  readonly tenant?: string;
  /** Sorted. */
  readonly names: readonly string[];
  readonly has: (cluster: string) => boolean;
  /** Why another cluster is outside it. */
  readonly reasonAgainst: (cluster: string) => FilterReason;
}

const NOT_RENDERED: FilterReason = { filter: 'capabilities', why: 'lacks what its chart asks of a cluster' };

function boundOf(id: string, names: readonly string[], reasonAgainst: Bound['reasonAgainst']): Bound {
  const inside = new Set(names);
  return { id: `${id} ${digest(names.join())}`, names, has: (name) => inside.has(name), reasonAgainst };
}

export function within(bound: Bound | undefined, targets: readonly Target[]): readonly Target[] {
  return !bound || targets.every(({ name }) => bound.has(name))
    ? targets
    : targets.filter(({ name }) => bound.has(name));
}

export const aimOf = (source: Source | undefined) => [source?.path, source?.clusters];

/** The clusters of each source in one fleet. */
export class Bounds {
  readonly #sources: ReadonlyMap<string, Source>;
  readonly #known = new Map<string, Bound>();
  readonly #overlaps = new Map<string, Map<string, boolean>>();

  constructor(
    sources: readonly Source[],
    private readonly fleet: ClusterSet,
  ) {
    this.#sources = new Map(sources.map((source) => [source.name, source]));
  }

  /** The clusters of any of these sources. */
  ofSources(sources: readonly string[]): Bound {
    return obtain(this.#known, sources.join(), (id) => {
      const isInside = ({ facts }: ClusterInfo) =>
        sources.some((name) => matchesCluster(this.#sources.get(name)?.clusters, facts));
      const reason = { filter: 'source', why: `is not a cluster of the source ${sources.join(' or ')}` };
      const source = sources.length === 1 ? sources[0] : undefined;
      const aim = digest(canonicalJson(sources.map((name) => aimOf(this.#sources.get(name)))), 8);
      return {
        ...boundOf(id, namesOf(this.fleet.clusters.filter(isInside)), () => reason),
        aim,
        source,
        tenant: this.#tenantNamed(sources[0]),
      };
    });
  }

  /** Undefined for an object of the root that is the same for every cluster, which may go anywhere. */
  of(sourced: Sourced | undefined, stored: Binding | undefined): Bound | undefined {
    const sources = sourced && sourcesOf(sourced);
    const outer = sources?.length ? this.ofSources(sources) : undefined;
    const renditions = sourced?.renditions;
    if (!renditions || !Object.values(renditions).includes(null)) return outer;
    // Until the chart has been rendered for a cluster, the object neither comes to it nor leaves it.
    const isRendered = ({ name, capabilities }: ClusterInfo) =>
      renditions[capabilities] === undefined
        ? stored?.spec.clusters?.some((target) => target.name === name)
        : renditions[capabilities] !== null;
    const names = namesOf(this.fleet.clusters.filter((one) => outer?.has(one.name) !== false && isRendered(one)));
    return obtain(this.#known, `${outer?.id} ${names}`, () => ({
      ...boundOf(`${outer?.id}`, names, (name) =>
        outer?.has(name) === false ? outer.reasonAgainst(name) : NOT_RENDERED,
      ),
      aim: outer?.aim,
      source: outer?.source,
      tenant: outer?.tenant,
    }));
  }

  /** For a binding of Karmada's whose template is not in Git: it may be held for removal, or its tenant unread. */
  ofStray(binding: Binding, unread: readonly string[] = NONE): Bound | undefined {
    const recorded = sourceOf(binding);
    const name =
      recorded !== undefined && this.#sources.has(recorded)
        ? recorded
        : unread.find((one) => ownsNamespace(this.#sources.get(one) ?? {}, binding.metadata.namespace));
    return name === undefined ? undefined : this.ofSources([name]);
  }

  tenantOf(sourced: Sourced | undefined): string | undefined {
    return this.#tenantNamed(sourced?.sourceName ?? sourced?.boundBy?.[0]);
  }

  #tenantNamed(name: string | undefined): string | undefined {
    return name !== undefined && isTenant(this.#sources.get(name)) ? name : undefined;
  }

  /** Whether two sources have a cluster in common. The root has all. */
  overlap(one: string | undefined, other: string | undefined): boolean {
    if (one === undefined || other === undefined) return true;
    const known = obtain(this.#overlaps, one, () => new Map<string, boolean>());
    return obtain(known, other, () => this.ofSources([one]).names.some(this.ofSources([other]).has));
  }
}

export const sourcesOf = ({ sourceName, boundBy }: Sourced): readonly string[] =>
  boundBy ?? (sourceName === undefined ? NONE : [sourceName]);

/**
 * Whether one object can be there for another, as a ConfigMap is for a Deployment. A source that has its own version
 * of either does not look to another's. Of what is not a tenant's own, only a Namespace is there for it.
 */
export function togetherness(items: readonly Item[], bounds: Bounds): (one: Item, other: Item) => boolean {
  // Every pair in a namespace may be asked about, so no id is put together for one.
  let keys: Map<string | undefined, Set<string>> | undefined;
  const defines = (sourceName: string | undefined, { key }: Item) => {
    keys ??= keysBySource(items);
    return keys.get(sourceName)?.has(key);
  };
  return (one, other) => {
    if (bounds.tenantOf(one.source) !== bounds.tenantOf(other.source) && other.type !== NAMESPACE) return false;
    const [first, second] = [one.source?.sourceName, other.source?.sourceName];
    return first === second || (!defines(first, other) && !defines(second, one) && bounds.overlap(first, second));
  };
}

function keysBySource(items: readonly Item[]): Map<string | undefined, Set<string>> {
  const groups = groupBy(items, ({ source }) => source?.sourceName);
  return new Map(Array.from(groups, ([name, own]) => [name, new Set(own.map(({ key }) => key))]));
}
