import type { Binding } from '../../api/binding.ts';
import { findCondition } from '../../api/common.ts';
import { KINDS } from '../../api/kinds.ts';
import { keyOf } from '../../api/object.ts';
import { matchesCluster } from '../../api/selectors.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import { NONE, obtain, sortedSet } from '../../lib/collections.ts';
import type { ClusterSet } from '../../plan/fleet/cluster-info.ts';
import { boundClusters } from '../../plan/networking.ts';
import type { Suspendable } from '../../plan/rollouts/suspendable.ts';
import { boundPolicy } from '../../plan/rules.ts';
import { namesOf } from '../../plan/targets.ts';
import type { BindingChange } from '../types.ts';
import { keysIn, objectIn, retainedIn } from './versions.ts';

/** The key of the policy that Karmada has a binding follow. It keeps to one that it has chosen. */
export function claimingPolicy(binding: Binding | undefined): string | undefined {
  const policy = binding && boundPolicy(binding);
  return policy?.kind.endsWith('PropagationPolicy')
    ? keyOf({ ...policy, apiVersion: KINDS.PropagationPolicy.apiVersion })
    : undefined;
}

/** Where the objects of rollouts are, or may come to be while Karmada has yet to bind them. */
export class Whereabouts {
  readonly #scheduled: ReadonlyMap<string, BindingChange>;
  readonly #placed = new Map<string, ReadonlySet<string>>();

  constructor(
    private readonly bound: ReadonlyMap<string, Binding>,
    changes: readonly BindingChange[],
    private readonly inGit: Suspendable,
    private readonly fleet: ClusterSet,
  ) {
    this.#scheduled = new Map(changes.map((change) => [change.key, change]));
  }

  /** Undefined until it has been scheduled. */
  boundTo(key: string): readonly string[] | undefined {
    const [binding, change] = [this.bound.get(key), this.#scheduled.get(key)];
    if (!binding) return undefined;
    const decided = change && !change.frozen ? change.record : undefined;
    const clusters = decided ? (decided.spec.clusters ?? []) : binding.spec.clusters;
    const names = namesOf(boundClusters({ ...binding, spec: { ...binding.spec, clusters } }));
    const isJudged = decided ?? findCondition(binding.status?.conditions, 'Scheduled');
    return names.length > 0 || isJudged ? names : undefined;
  }

  /** Until it has been scheduled, all that it may go to, so that no stage is skipped for want of a binding. */
  clustersOf(rollout: Rollout, key: string): readonly string[] {
    return this.boundTo(key) ?? this.eligibleFor(rollout, key);
  }

  eligibleFor({ bound }: Rollout, key: string): string[] {
    const policy = this.inGit.policies.get(this.inGit.policyOf.get(key) ?? '');
    if (!policy) return [];
    const { clusterAffinity, clusterAffinities } = policy.object.spec.placement ?? {};
    const terms = clusterAffinities?.flatMap((term) => [term, ...(term.overflowAffinities ?? NONE)]);
    const matching = this.fleet.clusters.filter(({ facts }) =>
      (terms?.length ? terms : [clusterAffinity]).some((term) => matchesCluster(term, facts)),
    );
    return namesOf(matching).filter((name) => bound?.has(name) !== false);
  }

  placed(rollout: Rollout): ReadonlySet<string> {
    return obtain(this.#placed, rollout.unit.name, () => {
      const isThere = (key: string) =>
        rollout.unit.members.has(key) || objectIn(rollout, rollout.record.front, key) || retainedIn(rollout, key);
      return new Set(sortedSet([...keysIn(rollout)].filter(isThere).flatMap((key) => this.clustersOf(rollout, key))));
    });
  }
}
