import type { FederatedHpa } from '../../api/autoscaling.ts';
import type { CopyStatus } from '../../api/binding.ts';
import { findCondition } from '../../api/common.ts';
import { DIVIDE_ANNOTATION } from '../../api/divided.ts';
import { canonicalJson, digest, type KubeObject } from '../../api/object.ts';
import type { Sourced } from '../../api/repository.ts';
import type { Memory } from '../../api/stored.ts';
import { defined, findNamed, obtain, remembered } from '../../lib/collections.ts';
import { Memo } from '../memo.ts';
import { namesOf } from '../targets.ts';
import type { PlannedCluster } from '../types.ts';
import { someOf } from '../words.ts';
import {
  BETWEEN_MOVES_MS,
  freshCeilings,
  isLoanIdle,
  LOAN_MS,
  type ReplicaCeiling,
  raisedCeilings,
} from './headroom.ts';
import { inEveryForm } from './numbers.ts';
import { type ClusterShares, dividedAmong, type Holder, shareOn } from './shares.ts';

/** How long a cluster has not been ready when the others take over its share. */
export const LOST_AFTER_MS = 10_000;

const autoscalersOf = remembered((_: Sourced) => new Map<string | undefined, Sourced>());

/** The HorizontalPodAutoscaler that members get for a FederatedHPA, as an object of this source. */
export function memberAutoscaler(federated: Sourced<FederatedHpa>, sourceName: string | undefined): Sourced {
  const autoscalerOf = (form: KubeObject): KubeObject => {
    const { metadata, spec } = form as FederatedHpa;
    const { name, namespace, labels, annotations } = metadata;
    return {
      apiVersion: 'autoscaling/v2',
      kind: 'HorizontalPodAutoscaler',
      metadata: defined({ name, namespace, labels, annotations: { ...annotations, [DIVIDE_ANNOTATION]: 'true' } }),
      spec: { ...spec, scaleTargetRef: { apiVersion: 'apps/v1', ...spec.scaleTargetRef } },
    };
  };
  return obtain(autoscalersOf(federated), sourceName, () =>
    defined({ ...inEveryForm(federated, autoscalerOf), sourceName }),
  );
}

/** What is known of one cluster's workload and autoscaler. */
export interface Usage {
  readonly workload: CopyStatus['status'];
  readonly autoscaler: CopyStatus['status'];
  /** Both have been seen since Berth started. A stored count may be hours old. */
  readonly isCurrent: boolean;
}

export interface FederatedInput {
  readonly autoscaler: KubeObject;
  readonly holders: readonly Holder[];
  readonly clusters: readonly PlannedCluster[];
  readonly memory: Pick<Memory, 'shares' | 'headroom'>;
  readonly usageOn: (cluster: string) => Usage;
  readonly now: number;
}

export interface FederatedShares {
  readonly shares: ClusterShares;
  readonly headroom: Memory['headroom'];
  /** Why the shares have changed, where the reason lies here. */
  readonly cause?: string;
  readonly wakeAt: number;
}

/** When each of them that is not ready counts as lost. With none ready, the fault is more likely Berth's own. */
function lostAt({ holders, clusters }: FederatedInput): Map<string, number> {
  const down = holders.flatMap(({ name }) => findNamed(clusters, name) ?? []).filter(({ ready }) => !ready);
  const since = ({ cluster }: PlannedCluster) =>
    Date.parse(findCondition(cluster.status?.conditions, 'Ready')?.lastTransitionTime ?? '') || 0;
  return new Map(down.length < holders.length ? down.map((one) => [one.name, since(one) + LOST_AFTER_MS]) : []);
}

const startsOf = remembered((_: KubeObject) => new Memo<{ byWeight: ClusterShares; basis: string }>());

/** A FederatedHPA's shares: by weight, and then as headroom has moved since. */
export function federatedShares(input: FederatedInput): FederatedShares {
  const { autoscaler, holders, memory, usageOn, now } = input;
  const deadlines = lostAt(input);
  const lost = namesOf(holders).filter((name) => (deadlines.get(name) ?? Infinity) <= now);
  const present = holders.filter(({ name }) => !lost.includes(name));
  const { byWeight, basis } = startsOf(autoscaler).for([JSON.stringify(present)], () => {
    const shares = dividedAmong(autoscaler, present);
    return { byWeight: shares, basis: digest(canonicalJson(shares), 8) };
  });
  const stands = memory.headroom?.basis === basis && present.every(({ name }) => shareOn(memory.shares, name));
  const usages = present.map(({ name }) => usageOn(name));
  const ceilings = present.map((holder, index): ReplicaCeiling => {
    const { minReplicas: least = 1, maxReplicas: due = 1 } = shareOn(byWeight, holder.name) ?? {};
    const { workload, autoscaler: status } = usages[index] as Usage;
    const most = (stands && shareOn(memory.shares, holder.name)?.maxReplicas) || due;
    return { ...holder, least, due, most, runs: workload?.replicas ?? 0, isLimited: status?.scalingLimited };
  });
  const isSeen = usages.every(({ isCurrent }) => isCurrent) && deadlines.size === lost.length;

  // A clock that was ahead must not keep a cluster at its ceiling until then.
  const lastMove = stands && memory.headroom?.movedAt ? Math.min(memory.headroom.movedAt, now) : undefined;
  const fresh = (): HeadroomMove => ({ most: freshCeilings(ceilings), at: now });
  const move = stands ? isSeen && nextMove(ceilings, lastMove) : fresh();
  const made = move && move.at <= now ? move : undefined;
  const most = (index: number) => made?.most[index] ?? (ceilings[index] as ReplicaCeiling).most;
  const hasMoved = ceilings.some((one, index) => one.most !== most(index));
  // Nothing can be written to a lost cluster, and it may well go on with what it has.
  const whole = lost.length > 0 ? dividedAmong(autoscaler, holders) : byWeight;
  const shares = Object.fromEntries([
    ...ceilings.map(({ name, least }, index) => [name, { minReplicas: least, maxReplicas: most(index) }]),
    ...lost.map((name) => [name, shareOn(memory.shares, name) ?? shareOn(whole, name)]),
  ]);
  const isLoss = !stands && String(lost) !== String(memory.headroom?.lost ?? []);
  const change = lost.length > 0 ? `the others took over from ${someOf(lost)}` : 'no cluster of it is lost any more';
  const timers = [...deadlines.values(), move ? move.at : Infinity, hasMoved ? now + BETWEEN_MOVES_MS : Infinity];
  return {
    shares,
    headroom: defined({ basis, movedAt: hasMoved ? now : lastMove, lost: lost.length > 0 ? lost : undefined }),
    cause: isLoss ? change : made?.cause,
    wakeAt: Math.min(Infinity, ...timers.filter((time) => time > now)),
  };
}

interface HeadroomMove {
  readonly most: readonly number[];
  readonly at: number;
  readonly cause?: string;
}

/** What is to happen to the ceilings if the counts stay as they are, and when. */
function nextMove(ceilings: readonly ReplicaCeiling[], lastMove = -Infinity): HeadroomMove | false {
  const raised = raisedCeilings(ceilings);
  if (raised) {
    const takers = namesOf(ceilings.filter(({ most }, index) => (raised[index] as number) > most));
    return { most: raised, at: lastMove + BETWEEN_MOVES_MS, cause: `headroom moved to ${someOf(takers)}` };
  }
  const most = ceilings.map(({ due }) => due);
  return isLoanIdle(ceilings) && { most, at: lastMove + LOAN_MS, cause: 'unused headroom went back' };
}
