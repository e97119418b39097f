import type { Binding } from '../../api/binding.ts';
import { canonicalJson } from '../../api/object.ts';
import { BEHIND_ANNOTATION, ROLLOUT_ANNOTATION } from '../../api/rollout-record.ts';
import { stamp } from '../../api/stamp.ts';
import { usedBy } from '../../api/stored.ts';
import { SUPERSEDED_ANNOTATION, SUSPENDED_ANNOTATION, supersededIn, suspendedBy } from '../../api/suspended.ts';
import type { ControlPlaneStaging, SuspendingRollout } from '../../gates/karmada-suspension.ts';
import { resting } from '../../gates/rollout/advance.ts';
import { isComplete } from '../../gates/rollout/record.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import { copyId, type Desired, type Shape } from '../../gates/types.ts';
import { append, NONE, obtain, sortedSet } from '../../lib/collections.ts';
import type { ClusterSet } from '../../plan/fleet/cluster-info.ts';
import { keyOfSourced, type Suspendable, suspendableIn } from '../../plan/rollouts/suspendable.ts';
import { flattened, templateOrder } from '../../plan/sources/control-plane.ts';
import { CONTROL_PLANE, renderTemplate, replicasPathOf, type TemplateStaging } from '../karmada.ts';
import type { KarmadaView } from '../types.ts';
import { type HeldInput, heldVersions } from './held.ts';
import { supersededGenerations } from './reflected.ts';
import { suspendedOn, suspensionsOf, withoutSuspendedNeeds } from './suspensions.ts';
import { changedIn, keysIn, overridesOf } from './versions.ts';
import { claimingPolicy, type Whereabouts } from './whereabouts.ts';

export interface StagedTemplatesInput extends HeldInput {
  readonly karmada: KarmadaView;
  readonly where: Whereabouts;
  readonly fleet: ClusterSet;
  readonly gone?: ReadonlySet<string>;
  readonly salt?: string;
}

/** The rollouts that a template's record names. */
export const rolloutsOn = (record: Binding | undefined): readonly string[] =>
  record?.metadata.annotations?.[ROLLOUT_ANNOTATION]?.split(' ') ?? NONE;

/** Git's objects as rollouts let Karmada's control plane have them now. */
export class StagedTemplates implements TemplateStaging, ControlPlaneStaging {
  readonly repository: Desired['repository'];
  readonly order: TemplateStaging['order'];
  readonly copies: TemplateStaging['copies'];
  readonly layout: Suspendable;
  readonly rollouts: readonly SuspendingRollout[];
  readonly notes = new Map<string, Shape>();
  /** By a policy's key and then by rollout, the clusters that it is suspended on. */
  readonly #suspended = new Map<string, Map<string, readonly string[]>>();
  readonly #inPlace = new Map<string, boolean>();
  /** What templates are rendered from. Until the suspensions are known, its policies lack them. */
  #flat: Desired['repository'];

  /** `before` has the same rollouts as the last decision left them. */
  constructor(
    all: readonly Rollout[],
    private readonly before: readonly Rollout[],
    private readonly input: StagedTemplatesInput,
  ) {
    const held = heldVersions(
      all.filter(({ record }) => !isComplete(record) || record.returned),
      input,
    );
    this.copies = held.staging;
    this.layout = suspendableIn(held.repository);
    this.#flat = { ...held.repository, objects: flattened(held.repository).objects };
    this.rollouts = suspensionsOf(all, { ...input, ...held, layout: this.layout });
    const { order } = templateOrder(held.repository);
    this.order = order && this.rollouts.length > 0 ? withoutSuspendedNeeds(order, this.rollouts, this.layout) : order;

    const objects = this.#objectsByRollout(all);
    this.#suspend(all, objects);
    this.#flat = this.repository = this.#withSuspensions();
    this.#note(all, objects);
  }

  readonly isInPlace = (key: string): boolean =>
    obtain(this.#inPlace, key, () => {
      const { karmada, applied, gone, salt } = this.input;
      const rendered = renderTemplate(this.#flat, key, karmada, salt);
      if (!rendered) return !applied.has(key) || gone?.has(copyId(CONTROL_PLANE, key)) === true;
      const copy = karmada.templates?.get(key);
      if (!copy?.applied || 'held' in rendered) return false;
      return copy.hash === stamp(rendered.manifest, replicasPathOf(rendered.manifest)).hash;
    });

  readonly isForeign = (binding: Binding): boolean => {
    const key = claimingPolicy(binding) ?? '';
    return !this.layout.policies.has(key) && !this.input.applied.has(key);
  };

  /** Whether a rollout keeps a template's new version from some cluster. */
  isSuspended(key: string | undefined): boolean {
    return key !== undefined && this.rollouts.some(({ templates }) => templates.includes(key));
  }

  /** With those of versions that have been forgotten, as after a revert, for as long as their records name them. */
  #objectsByRollout(all: readonly Rollout[]): Map<string, string[]> {
    const objects = new Map<string, string[]>();
    for (const [key, record] of this.input.applied) for (const name of rolloutsOn(record)) append(objects, name, key);
    for (const rollout of all.filter(({ unit, record }) => !isComplete(record) || objects.has(unit.name))) {
      const [{ name }, keys] = [rollout.unit, [...keysIn(rollout)]];
      objects.set(name, sortedSet([...(objects.get(name) ?? NONE), ...keys, ...overridesOf(rollout, keys)]));
    }
    return objects;
  }

  /** A suspension is lifted only once the control plane has all that those clusters are to get. */
  #suspend(all: readonly Rollout[], objects: ReadonlyMap<string, readonly string[]>): void {
    const { applied } = this.input;
    const add = (policy: string, name: string, clusters: readonly string[]) => {
      const known = obtain(this.#suspended, policy, () => new Map());
      if (clusters.length > 0) known.set(name, sortedSet([...(known.get(name) ?? NONE), ...clusters]));
    };
    for (const { name, policies, clusters } of this.rollouts) for (const key of policies) add(key, name, clusters);

    // Config that old pods use goes only once they have, which takes the lift.
    const inUse = new Set([...applied.values()].flatMap(usedBy));
    const holdsUp = (key: string) =>
      !this.layout.unstagedJobs.has(key) && (this.layout.templates.has(key) || !inUse.has(key)) && !this.isInPlace(key);
    const passed = new Set(
      all.flatMap(({ unit, record }) => (isComplete(record) && !record.returned ? unit.name : [])),
    );
    for (const policy of this.layout.policies.keys()) {
      for (const [name, clusters] of suspendedBy(applied.get(policy))) {
        if (!passed.has(name) && objects.get(name)?.some(holdsUp)) add(policy, name, clusters);
      }
    }
  }

  #withSuspensions(): Desired['repository'] {
    if (this.#suspended.size === 0) return this.#flat;
    const objects = this.#flat.objects.map((one) => {
      const key = keyOfSourced(one);
      const [policy, suspended] = [this.layout.policies.get(key), this.#suspended.get(key)];
      return policy && suspended ? suspendedOn(policy, [...suspended.values()].flat()) : one;
    });
    return { ...this.#flat, objects };
  }

  #note(all: readonly Rollout[], objects: ReadonlyMap<string, readonly string[]>): void {
    const note = (key: string, annotations: Shape['annotations'], isAwaited: boolean) => {
      const known = this.notes.get(key);
      const awaits = isAwaited ? [key] : known?.awaits;
      this.notes.set(key, { annotations: { ...known?.annotations, ...annotations }, awaits });
    };
    const suspending = new Set([...this.#suspended.values()].flatMap((byName) => [...byName.keys()]));
    for (const [policy, byName] of this.#suspended) {
      note(
        policy,
        { [SUSPENDED_ANNOTATION]: byName.size > 0 ? canonicalJson(Object.fromEntries(byName)) : undefined },
        true,
      );
    }

    const records = new Map(all.map(({ unit, record }) => [unit.name, record]));
    for (const [name, keys] of objects) {
      const record = records.get(name);
      const isOpen = record !== undefined && !isComplete(record);
      for (const key of isOpen || suspending.has(name) ? keys : NONE) {
        const names = [this.notes.get(key)?.annotations[ROLLOUT_ANNOTATION] ?? [], name].flat().join(' ');
        const annotations = { [ROLLOUT_ANNOTATION]: names, ...(isOpen && { [BEHIND_ANNOTATION]: 'true' }) };
        note(key, annotations, suspending.has(name) || (isOpen && !resting(record)));
      }
    }

    const { applied, bound, fleet, repository } = this.input;
    const setting = { fleet, kinds: repository.config.kinds };
    for (const rollout of this.before.filter(({ unit }) => records.get(unit.name)?.stopped?.state !== 'RolledBack')) {
      const { target: version } = rollout.record;
      for (const key of isComplete(records.get(rollout.unit.name) ?? rollout.record) ? NONE : changedIn(rollout)) {
        const [copies, noted] = [bound.get(key)?.status?.aggregatedStatus, supersededIn(applied.get(key), version)];
        const generations = supersededGenerations(rollout, key, copies, noted, setting);
        if (generations.size === 0) continue;
        note(
          key,
          { [SUPERSEDED_ANNOTATION]: canonicalJson({ version, generations: Object.fromEntries(generations) }) },
          false,
        );
      }
    }
  }
}
