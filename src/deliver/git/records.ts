import { isDeepStrictEqual } from 'node:util';
import type { Binding } from '../../api/binding.ts';
import type { Cluster } from '../../api/cluster.ts';
import { canonicalJson, keyOf } from '../../api/object.ts';
import type { Live } from '../../api/repository.ts';
import type { BindingChange, Copy } from '../../changes/types.ts';
import type { Redactor } from '../../lib/redact.ts';
import { withCopies, withScheduling } from '../binding-status.ts';
import { type InventoryPlan, statusWithRemedies } from '../hub/inventory.ts';

const plain = <T>(value: T): T => JSON.parse(JSON.stringify(value));

/** Bindings and Clusters in memory, kept as an API server would keep them. The status branch is their store. */
export class Records {
  #clusters: readonly Cluster[];
  readonly #bindings: Map<string, Binding>;
  /** The change that each binding was last made from. */
  readonly #changes = new Map<string, BindingChange>();
  readonly #stale = new Set<string>();

  constructor(
    { clusters, bindings }: Live,
    private readonly redactor: Redactor,
    /** Absent when nothing observes the members. */
    private readonly copyOf?: (cluster: string, key: string) => Copy | undefined,
  ) {
    this.#clusters = clusters;
    this.#bindings = new Map(bindings.map((binding) => [keyOf(binding.spec.resource), binding]));
  }

  get live(): Live {
    const now = Date.now();
    for (const key of this.#stale) this.#restate(key, now);
    this.#stale.clear();
    return { clusters: this.#clusters, bindings: [...this.#bindings.values()] };
  }

  restate(key: string): void {
    this.#stale.add(key);
  }

  /** True when that changed any. */
  *storeBindings(changes: readonly BindingChange[]): Generator<void, boolean> {
    let changed = false;
    for (const change of changes) {
      const { key, record, planned } = change;
      const before = this.#changes.get(key);
      const stored = this.#bindings.get(key);
      if (!record) {
        this.#bindings.delete(key);
        this.#changes.delete(key);
      } else if (before?.record !== record || before.planned !== planned) {
        this.#changes.set(key, change);
        this.#bindings.set(key, updated(stored, record));
        this.#restate(key, Date.now());
        yield;
      }
      changed ||= this.#bindings.get(key) !== stored;
    }
    return changed;
  }

  /** True when one was dropped. */
  storeClusters({ clusters, inUse, observed = [], now }: InventoryPlan): boolean {
    const stored = new Map(this.#clusters.map((cluster) => [cluster.metadata.name, cluster]));
    const statuses = new Map(observed.map(({ metadata, status }) => [metadata.name, status]));
    this.#clusters = clusters.flatMap((planned): Cluster[] => {
      const { name, declaration, removed, inGit } = planned;
      const earlier = stored.get(name);
      const base = declaration ?? earlier;
      // With no hub, Git is the whole inventory.
      if (!base || ((removed || !inGit) && !inUse(name))) return [];
      const status = statusWithRemedies(statuses.get(name), planned, now);
      const cluster = plain({ ...base, status: canonicalJson(status) === '{}' ? undefined : status }) as Cluster;
      return [isDeepStrictEqual(cluster, earlier) ? (earlier as Cluster) : cluster];
    });
    return this.#clusters.filter(({ metadata }) => stored.has(metadata.name)).length < stored.size;
  }

  #restate(key: string, now: number): void {
    const [stored, change] = [this.#bindings.get(key), this.#changes.get(key)];
    if (!stored || !change) return;
    const scheduling = change.planned
      ? withScheduling(stored, change.planned, this.redactor, now)
      : (stored.status ?? {});
    const { copyOf } = this;
    const conditions = scheduling.conditions?.filter(({ type }) => type !== 'FullyApplied');
    const status = plain(
      copyOf
        ? withCopies(stored, scheduling, (cluster) => copyOf(cluster, key), now)
        : { ...scheduling, conditions, aggregatedStatus: undefined },
    );
    if (!isDeepStrictEqual(status, stored.status)) this.#bindings.set(key, { ...stored, status });
  }
}

/** Parts that have not changed keep their identity, which the planner's caches go by. */
function updated(stored: Binding | undefined, record: Binding): Binding {
  const sameSpec = stored !== undefined && canonicalJson(stored.spec) === canonicalJson(record.spec);
  const { name, namespace, labels, annotations } = record.metadata;
  const sameNotes = canonicalJson(stored?.metadata.annotations ?? {}) === canonicalJson(annotations ?? {});
  if (sameSpec && sameNotes && stored.metadata.name === name) return stored;
  const generation = (stored?.metadata.generation ?? 0) + (sameSpec ? 0 : 1);
  return {
    ...record,
    metadata: {
      name,
      namespace,
      labels,
      generation,
      annotations: sameNotes ? stored?.metadata.annotations : annotations,
    },
    spec: sameSpec ? stored.spec : record.spec,
    status: stored?.status,
  };
}
