import type { Binding } from '../../api/binding.ts';
import type { PropagationPolicy } from '../../api/policy.ts';
import type { Sourced } from '../../api/repository.ts';
import { withValue } from '../../api/values.ts';
import type { SuspendingRollout } from '../../gates/karmada-suspension.ts';
import { versionOn } from '../../gates/rollout/record.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import { NONE, remembered, sortedSet } from '../../lib/collections.ts';
import { Memo } from '../../plan/memo.ts';
import type { Order, Prerequisite } from '../../plan/order/types.ts';
import type { Suspendable } from '../../plan/rollouts/suspendable.ts';
import { changedIn, isSuspending, objectIn, overridesOf } from './versions.ts';
import { claimingPolicy, type Whereabouts } from './whereabouts.ts';

export interface SuspensionInput {
  readonly layout: Suspendable;
  readonly bound: ReadonlyMap<string, Binding>;
  readonly where: Whereabouts;
  /** By an override policy's key, the rollout that keeps it older than Git's. */
  readonly olderOverrides: ReadonlyMap<string, string>;
}

/** One rollout's share of the suspensions, before those that share a policy have given way to each other. */
interface SuspensionClaim {
  readonly rollout: Rollout;
  readonly suspending: SuspendingRollout;
  /** The clusters of the stage under way, and those of them whose copy it waits for. */
  readonly stage: readonly string[];
  readonly awaited: readonly string[];
}

/** What each rollout needs suspended. They come sorted by name. */
export function suspensionsOf(rollouts: readonly Rollout[], input: SuspensionInput): SuspendingRollout[] {
  const claims = rollouts.filter(isSuspending).map((rollout) => claimOf(rollout, input));
  return claims.map((claim) => ({ ...claim.suspending, clusters: afterGivingWay(claim, claims) }));
}

function claimOf(rollout: Rollout, { layout, bound, where, olderOverrides }: SuspensionInput): SuspensionClaim {
  const { unit, record, stages } = rollout;
  const changed = changedIn(rollout);
  const placesJob = (policy: string) => layout.placedBy.get(policy)?.some((key) => layout.unstagedJobs.has(key));
  const templates = changed.filter((key) => layout.templates.has(key) && !placesJob(layout.policyOf.get(key) ?? ''));
  const policies = templates
    .flatMap((key) => [layout.policyOf.get(key) ?? [], claimingPolicy(bound.get(key)) ?? []].flat())
    .filter((policy) => layout.policies.has(policy));

  const placed = where.placed(rollout);
  const hasIt = (name: string) => versionOn(rollout, name) === record.front && record.front !== record.stable;
  const open = stages.all.find(({ name, clusters }) => !record.passed?.includes(name) && clusters.some(hasIt));
  const stage = record.stopped || record.front !== record.target ? NONE : (open?.clusters ?? NONE);
  // Where it has no copy, it would only hold up the others of the policy.
  const isSpared = (name: string) => rollout.bound?.has(name) === false || (stage.includes(name) && !placed.has(name));
  const overrides = overridesOf(rollout, changed);
  const wanted = changed.filter((key) => objectIn(rollout, record.front, key));
  const rivals = overridesOf(rollout, wanted).flatMap((key) => olderOverrides.get(key) ?? []);
  const suspending = {
    name: unit.name,
    templates,
    overrides,
    policies: sortedSet(policies),
    clusters: [...stages.ofCluster.keys()].filter((name) => !hasIt(name) && !isSpared(name)).sort(),
    behind: rivals.find((name) => name !== unit.name),
  };
  return { rollout, suspending, stage, awaited: stage.filter((name) => hasIt(name) && placed.has(name)) };
}

/**
 * Rollouts admit clusters in the order of their names, but one that is out of reach for a while can leave each waiting
 * for a cluster that another suspends. The later rollout then lets through those of its own stage.
 */
function afterGivingWay(claim: SuspensionClaim, all: readonly SuspensionClaim[]): readonly string[] {
  const { clusters, policies } = claim.suspending;
  if (claim.awaited.length === 0) return clusters;
  const shares = ({ suspending }: SuspensionClaim) => suspending.policies.some((policy) => policies.includes(policy));
  const holdsUp = (other: SuspensionClaim) => claim.awaited.some((name) => other.suspending.clusters.includes(name));
  if (!all.some((other) => other !== claim && shares(other) && holdsUp(other))) return clusters;
  const earlier = all.slice(0, all.indexOf(claim)).filter(shares);
  const yielded = new Set(earlier.flatMap(({ awaited }) => awaited).filter((name) => claim.stage.includes(name)));
  return clusters.filter((name) => !yielded.has(name));
}

const suspendedPolicies = remembered((_: Sourced) => new Memo<Sourced>());

/** A policy that is also suspended on these clusters. Karmada refuses a list beside `dispatching`. */
export function suspendedOn(policy: Sourced<PropagationPolicy>, clusters: readonly string[]): Sourced {
  const { dispatching, dispatchingOnClusters } = policy.object.spec.suspension ?? {};
  if (dispatching || clusters.length === 0) return policy;
  const names = sortedSet([...(dispatchingOnClusters?.clusterNames ?? NONE), ...clusters]);
  return suspendedPolicies(policy).for(names, () => ({
    ...policy,
    object: withValue(policy.object, ['spec', 'suspension', 'dispatchingOnClusters', 'clusterNames'], names),
  }));
}

/**
 * A template is healthy only when all its clusters are, which a suspended one cannot be. So what is suspended together
 * does not wait for each other, and reaches each cluster together.
 */
export function withoutSuspendedNeeds(order: Order, all: readonly SuspendingRollout[], layout: Suspendable): Order {
  const loosened = new Map(order);
  for (const { templates, policies } of all) {
    const together = new Set([...templates, ...policies.flatMap((policy) => layout.placedBy.get(policy) ?? NONE)]);
    const loosen: (needed: Prerequisite) => Prerequisite = remembered((needed: Prerequisite) => ({
      ...needed,
      members: needed.members.filter(({ key }) => needed.appliedSuffices || !together.has(key)),
      after: needed.after.map(loosen),
    }));
    for (const key of templates) {
      const ordered = loosened.get(key);
      if (ordered) loosened.set(key, { ...ordered, needs: ordered.needs.map(loosen) });
    }
  }
  return loosened;
}
