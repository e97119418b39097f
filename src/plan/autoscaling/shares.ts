import { type WholeNumbers, wholeNumbersOf } from '../../api/divided.ts';
import type { KubeObject } from '../../api/object.ts';
import { defined, entryOf, sumOf } from '../../lib/collections.ts';
import { webster } from '../assign/webster.ts';

/** A cluster that holds the workload. */
export interface Holder {
  readonly name: string;
  /** At least 1. */
  readonly weight: number;
  /** The fewest pods that it runs. */
  readonly pods: number;
}

/** By cluster. */
export type ClusterShares = Readonly<Record<string, WholeNumbers>>;

type Limit = (holder: Holder, index: number) => number;

/** Deals `total` by weight. The shares pass it, or fall short of it, only where the limits force them to. */
export function dealt(total: number, holders: readonly Holder[], least: Limit, most: Limit = () => Infinity): number[] {
  const seats = holders.map((holder, index) => ({
    weight: holder.weight,
    least: least(holder, index),
    most: most(holder, index),
    current: 0,
    score: holder.pods,
    tie: index,
  }));
  return webster(total, seats);
}

/** Kubernetes takes no bound below 1, so each cluster has that much even where the bound is too small for all. */
function dividedBounds({ minReplicas = 1, maxReplicas = 1 }: WholeNumbers, holders: readonly Holder[]): WholeNumbers[] {
  const least = dealt(minReplicas, holders, () => Math.min(1, minReplicas));
  const most = dealt(maxReplicas, holders, (_, index) => Math.max(1, least[index] as number));
  return holders.map((_, index) => ({ minReplicas: least[index], maxReplicas: most[index] }));
}

/** Each cluster may lose a pod, unless the budget lets none go anywhere. */
function dividedBudget({ minAvailable, maxUnavailable }: WholeNumbers, holders: readonly Holder[]): WholeNumbers[] {
  const blocks = (minAvailable ?? 0) >= sumOf(holders, ({ pods }) => pods);
  const spared: Limit = ({ pods }) => (blocks ? Infinity : Math.max(0, pods - 1));
  const available = minAvailable === undefined ? [] : dealt(minAvailable, holders, () => 0, spared);
  const unavailable =
    maxUnavailable === undefined ? [] : dealt(maxUnavailable, holders, () => Math.min(1, maxUnavailable));
  return holders.map((_, index) => defined({ minAvailable: available[index], maxUnavailable: unavailable[index] }));
}

/** Each holder's share of an autoscaler's or a budget's whole numbers. */
export function dividedAmong(object: KubeObject, holders: readonly Holder[]): ClusterShares {
  const numbers = wholeNumbersOf(object);
  const shares = (numbers.maxReplicas === undefined ? dividedBudget : dividedBounds)(numbers, holders);
  return Object.fromEntries(holders.map(({ name }, index) => [name, shares[index] as WholeNumbers]));
}

export const shareOn = (shares: ClusterShares | undefined, cluster: string): WholeNumbers | undefined =>
  entryOf(shares, cluster);
