import type { Binding, Target } from '../../api/binding.ts';
import { byName, canonicalJson, keyOf } from '../../api/object.ts';
import type { Sourced } from '../../api/repository.ts';
import { computeChanges } from '../../changes/changes.ts';
import { ownAnnotations } from '../../changes/record.ts';
import type { ChangeInput, ChangeSet } from '../../changes/types.ts';
import { sameTargets } from '../../plan/targets.ts';
import type { PlannedBinding } from '../../plan/types.ts';
import { withScheduling } from '../binding-status.ts';
import { Bindings } from '../hub/bindings.ts';
import type { Hub } from '../hub/hub.ts';
import type { Writes } from '../hub/writes.ts';

const APPLIED_PLACEMENT = 'policy.karmada.io/applied-placement';

const targetsOf = ({ spec }: Binding): Target[] => (spec.clusters ?? []).toSorted(byName);

/** Writes the scheduler's fields of Karmada's bindings, and no others. */
export class Scheduler {
  readonly bindings: Bindings;
  /** Each binding as it was when it held its plan. A status is only written for that very spec. */
  #scheduled = new Map<string, { stored: Binding; planned: PlannedBinding }>();

  constructor(
    private readonly hub: Hub,
    private readonly sourceOf: (key: string) => Sourced | undefined,
  ) {
    const statusOf = async (key: string) => {
      const known = this.#scheduled.get(key);
      const stored = known && this.bindings.get(known.stored.metadata);
      if (!stored || stored.metadata.uid !== known.stored.metadata.uid) return undefined;
      if (stored.metadata.generation !== known.stored.metadata.generation) return undefined;
      return { stored, status: withScheduling(stored, known.planned, hub.context.redactor, Date.now()) };
    };
    this.bindings = new Bindings(hub, statusOf, () => {});
  }

  /**
   * Karmada deletes a copy as soon as its cluster is dropped, so a binding waits whole while the gate holds any.
   * With `defer`, every binding that would lose a copy waits.
   */
  async schedule(input: ChangeInput, writes: Writes, defer: boolean): Promise<ChangeSet> {
    const stored = new Map(input.live.bindings.map((binding) => [keyOf(binding.spec.resource), binding]));
    const bindings = input.plan.bindings.map((planned) => ({ ...planned, source: this.sourceOf(planned.key) }));
    const earlier = bindings.flatMap(({ key }) => {
      const binding = stored.get(key);
      // Eviction tasks are Karmada's to carry out.
      return binding ? [{ ...binding, spec: { ...binding.spec, gracefulEvictionTasks: undefined } }] : [];
    });
    const plan = { ...input.plan, bindings };
    const changes = computeChanges({ ...input, plan, live: { ...input.live, bindings: earlier }, paused: undefined });
    const scheduled = new Map<string, { stored: Binding; planned: PlannedBinding }>();
    const before = this.#scheduled;

    const held = new Set(
      changes.removals.filter((removal) => defer || removal.held).map(({ resource }) => keyOf(resource)),
    );
    const released = new Set(
      changes.removals.filter(({ release }) => release).map(({ cluster, resource }) => `${cluster} ${keyOf(resource)}`),
    );
    await Promise.all(
      input.plan.bindings.map(async (planned) => {
        let binding = stored.get(planned.key);
        if (!binding || held.has(planned.key)) return;
        const current = targetsOf(binding);
        // Berth cannot have Karmada let go of one copy, so what must not be deleted stays placed.
        const kept = current.filter(({ name }) => released.has(`${name} ${planned.key}`));
        const clusters = [...planned.clusters, ...kept].sort(byName);
        const fields = fieldsOf(binding, planned, clusters);
        if (planned.scheduled && !holds(binding, fields)) {
          const basis = binding;
          if (this.hub.isPaused() || differing(current, clusters).some((name) => input.paused?.(name))) return;
          const written = await writes.attempt(fields, async () => {
            binding = await this.bindings.kindOf(basis.metadata).apply(fields, basis);
            this.bindings.tellOfMove(basis, binding, planned);
          });
          if (!written) return;
        }
        scheduled.set(planned.key, { stored: binding, planned });
      }),
    );
    this.#scheduled = scheduled;
    for (const [key, { stored, planned }] of scheduled) {
      const known = before.get(key);
      if (known?.planned !== planned || known.stored.spec !== stored.spec) this.bindings.restate(key);
    }
    return changes;
  }
}

function fieldsOf(binding: Binding, planned: PlannedBinding, clusters: Target[]): Binding {
  const { apiVersion, kind, metadata, spec } = binding;
  const annotations = { ...ownAnnotations(planned.record), [APPLIED_PLACEMENT]: canonicalJson(spec.placement ?? {}) };
  return {
    apiVersion,
    kind,
    metadata: { name: metadata.name, namespace: metadata.namespace, annotations },
    spec: { clusters } as Binding['spec'],
  };
}

function holds(binding: Binding, fields: Binding): boolean {
  const stored = { ...ownAnnotations(binding), [APPLIED_PLACEMENT]: binding.metadata.annotations?.[APPLIED_PLACEMENT] };
  // Karmada leaves a count of zero out when it writes a binding back.
  const counted = (of: Binding) => targetsOf(of).map(({ name, replicas = 0 }) => ({ name, replicas }));
  return (
    sameTargets(counted(binding), counted(fields)) &&
    canonicalJson(stored) === canonicalJson(fields.metadata.annotations)
  );
}

/** The clusters whose share differs between two placements. */
function differing(a: readonly Target[], b: readonly Target[]): string[] {
  const lacking = (from: readonly Target[], other: readonly Target[]) =>
    from.filter(
      ({ name, replicas = 0 }) => !other.some((target) => target.name === name && (target.replicas ?? 0) === replicas),
    );
  return [...lacking(a, b), ...lacking(b, a)].map(({ name }) => name);
}
