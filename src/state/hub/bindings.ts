import type { Binding } from '../../api/binding.ts';
import { byName, canonicalJson, sameJson, valueAt } from '../../api/object.ts';
import { isOurs } from '../../api/ownership.ts';
import { APPLIED_PLACEMENT_ANNOTATION, ownAnnotations, POLICY_ANNOTATION } from '../../api/stored.ts';
import type { Named } from '../../kube/paths.ts';
import { remembered } from '../../lib/collections.ts';
import { RetryError } from '../../lib/retry.ts';
import type { ServerCollection } from '../server-collection.ts';
import type { ChangeListener, Collection } from '../store.ts';
import type { Hub } from './hub.ts';

/** Both kinds of binding on the hub, as one collection. */
abstract class HubBindings implements Collection<Binding> {
  readonly #kinds: [namespaced: ServerCollection<Binding>, clusterWide: ServerCollection<Binding>];

  constructor(hub: Hub) {
    this.#kinds = [hub.watchKind('ResourceBinding'), hub.watchKind('ClusterResourceBinding')];
  }

  abstract isStored(wanted: Binding): boolean;
  abstract put(wanted: Binding, basis: Binding | undefined): Promise<Binding>;

  values(): Binding[] {
    return this.#kinds.flatMap((kind) => kind.values());
  }

  get(named: Named): Binding | undefined {
    return this.kindOf(named).get(named);
  }

  setStatus(stored: Binding, status: object): Promise<Binding> {
    return this.kindOf(stored.metadata).setStatus(stored, status);
  }

  remove(stored: Binding): Promise<void> {
    return this.kindOf(stored.metadata).remove(stored);
  }

  watch(listener: ChangeListener<Binding>): void {
    for (const kind of this.#kinds) kind.watch(listener);
  }

  protected kindOf({ namespace }: Named): ServerCollection<Binding> {
    return this.#kinds[namespace ? 0 : 1];
  }
}

/** One that was restored from a backup has lost its managers, but not Berth's annotations. */
const isOwn = (binding: Binding) => Boolean(binding.metadata.annotations?.[POLICY_ANNOTATION]) || isOurs(binding);

/** The bindings that Berth makes. */
export class OwnBindings extends HubBindings {
  override values(): Binding[] {
    return super.values().filter(isOwn);
  }

  isStored(wanted: Binding): boolean {
    return this.kindOf(wanted.metadata).isStored(wanted);
  }

  async put(wanted: Binding, earlier: Binding | undefined): Promise<Binding> {
    const present = this.get(wanted.metadata);
    // Another's is taken over. One of Berth's that has turned up since the decision has to be planned from.
    const basis = earlier ?? (present && !isOwn(present) ? present : undefined);
    if (!earlier && valueAt(basis, ['metadata', 'ownerReferences', 0])) {
      throw new RetryError('never', 'Karmada keeps a binding of this name. Use --deliver karmada on this hub.');
    }
    // Leaving the list out would not clear it once someone else has edited it.
    const clearTasks = (body: Binding): Binding =>
      basis?.spec.gracefulEvictionTasks?.length
        ? { ...body, spec: { ...body.spec, gracefulEvictionTasks: body.spec.gracefulEvictionTasks ?? [] } }
        : body;
    return this.kindOf(wanted.metadata).put(wanted, basis, clearTasks);
  }
}

/** Karmada leaves a count of zero out when it writes a binding back. */
const specText = remembered(({ clusters = [], gracefulEvictionTasks: _, ...rest }: Binding['spec']) =>
  canonicalJson([rest, clusters.toSorted(byName).map(({ name, replicas = 0 }) => [name, replicas])]),
);

const schedulerAnnotations = (binding: Binding) => ({
  ...ownAnnotations(binding),
  [APPLIED_PLACEMENT_ANNOTATION]: binding.metadata.annotations?.[APPLIED_PLACEMENT_ANNOTATION] ?? '',
});

/** The bindings that Karmada makes. Berth writes the scheduler's fields, and no others. */
export class KarmadaBindings extends HubBindings {
  /** All of the spec counts, so that no status vouches for a generation that has not been planned. */
  isStored(wanted: Binding): boolean {
    const stored = this.get(wanted.metadata);
    if (!stored || specText(stored.spec) !== specText(wanted.spec)) return false;
    return sameJson(schedulerAnnotations(stored), schedulerAnnotations(wanted));
  }

  async put(wanted: Binding, basis: Binding | undefined): Promise<Binding> {
    const { apiVersion, kind, metadata, spec } = wanted;
    const fields = {
      apiVersion,
      kind,
      metadata: { name: metadata.name, namespace: metadata.namespace, annotations: schedulerAnnotations(wanted) },
      spec: { clusters: spec.clusters } as Binding['spec'],
    };
    return (await this.kindOf(metadata).apply(fields, basis)) ?? basis ?? wanted;
  }
}
