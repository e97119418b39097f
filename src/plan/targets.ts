import type { Target } from '../api/binding.ts';
import { byName } from '../api/object.ts';
import type { PlannedBinding } from './types.ts';

export function sameTargets(a: readonly Target[], b: readonly Target[]): boolean {
  const same = ({ name, replicas = 0 }: Target, index: number) =>
    name === b[index]?.name && replicas === (b[index].replicas ?? 0);
  return a === b || (a.length === b.length && a.every(same));
}

/** The list itself where it is in order already, which saves a copy of every stored binding's clusters. */
export function sortedTargets(targets: readonly Target[]): readonly Target[] {
  const inOrder = targets.every(({ name }, index) => index === 0 || (targets[index - 1] as Target).name < name);
  return inOrder ? targets : [...new Map(targets.map((target) => [target.name, target])).values()].sort(byName);
}

export function sharesOf(targets: readonly Target[]): Map<string, number> {
  const shares = new Map<string, number>();
  for (const { name, replicas = 0 } of targets) shares.set(name, replicas);
  return shares;
}

export function namesOf(targets: readonly { name: string }[]): string[] {
  return targets.map(({ name }) => name);
}

/** A binding's clusters with the replicas that they get. Every view shows these, and not the shares. */
export function deliveredOf({
  clusters,
  delivered,
}: Pick<PlannedBinding, 'clusters' | 'delivered'>): readonly Target[] {
  return delivered ?? clusters;
}
