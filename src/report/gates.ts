import type { Binding } from '../api/binding.ts';
import { isKind, KINDS } from '../api/kinds.ts';
import { keyOf, refOf } from '../api/object.ts';
import { computeChanges } from '../changes/changes.ts';
import type { ChangeSet, Hold, Removal } from '../changes/types.ts';
import type { PlannedBinding } from '../plan/types.ts';
import type { Pass } from './effects.ts';

/** The one place that Git's objects are delivered to in `karmada` mode. It is part of a hold's id. */
const HUB = 'the hub';

export interface Verdict {
  readonly removals: readonly Removal[];
  /** `new` is false for a hold that is there already, and that the merge leaves as it is. */
  readonly holds: readonly (Hold & { readonly new: boolean })[];
}

/** What the gate makes of a pass, without the removals that it has judged before and judges the same way again. */
export function gateVerdict({ bindings, removals, hold }: ChangeSet): Verdict {
  const judged = new Set(
    bindings.flatMap(({ key, earlier }) =>
      (earlier?.spec.gracefulEvictionTasks ?? [])
        .filter(({ purgeMode }) => purgeMode !== 'Never')
        .map(({ fromCluster, suppressDeletion }) => `${fromCluster} ${key} ${suppressDeletion === true}`),
    ),
  );
  const fresh = removals.filter(({ cluster, resource, held }) => !judged.has(`${cluster} ${keyOf(resource)} ${held}`));
  return { removals: fresh, holds: hold ? [{ ...hold, new: fresh.some(({ held }) => held) }] : [] };
}

/**
 * With Karmada there are two gates: one for the objects that leave its control plane, policies included, and one
 * for the copies that Berth's own scheduling takes off a cluster.
 */
export function karmadaVerdict(base: Pass, merged: Pass, estimated: ReadonlySet<string>): Verdict {
  const { plan, live, changes } = merged;
  const gate = (bindings: readonly PlannedBinding[], earlier: readonly Binding[]) =>
    computeChanges({ ...merged, plan: { ...plan, bindings }, live: { clusters: [], bindings: earlier } });
  const scheduled = plan.bindings.filter(
    ({ key, policy }) => policy.kind.endsWith('PropagationPolicy') && !estimated.has(key),
  );
  const keys = new Set(scheduled.map(({ key }) => key));
  const gates = [
    gate(
      onHub(merged),
      onHub(base).map(({ record }) => record),
    ),
    gate(
      scheduled,
      live.bindings.filter(({ spec }) => keys.has(keyOf(spec.resource))),
    ),
  ];
  // Karmada deletes every copy with its object, so an object is held whole or not at all.
  const held = new Set(
    gates.flatMap(({ removals }) => removals.filter(({ held }) => held).map(({ resource }) => keyOf(resource))),
  );
  return {
    removals: gateVerdict(changes).removals.map((removal) => ({ ...removal, held: held.has(keyOf(removal.resource)) })),
    holds: gates.flatMap((each) => gateVerdict(each).holds),
  };
}

function onHub({ objects }: Pass): PlannedBinding[] {
  const clusters = [{ name: HUB }];
  const unremarkable = { scheduled: true, reason: 'Success', message: '', cause: '', departures: [] } as const;
  return objects
    .filter(({ object }) => !isKind(object, 'Cluster'))
    .map((source) => {
      const resource = refOf(source.object);
      const { apiVersion } = KINDS.ResourceBinding;
      const record = {
        apiVersion,
        kind: 'ResourceBinding',
        metadata: source.object.metadata,
        spec: { resource, clusters },
      };
      return { ...unremarkable, key: keyOf(resource), resource, policy: resource, source, clusters, record };
    });
}
