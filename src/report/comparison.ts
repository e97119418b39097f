import type { Problem } from '../api/problem.ts';
import type { Removal } from '../decide/types.ts';
import type { Hold } from '../gates/types.ts';
import { sumOf } from '../lib/collections.ts';
import type { Effects } from './effects.ts';
import type { OrderStep } from './order.ts';
import { replicasMoved } from './outcome.ts';
import type { RolloutPreview } from './rollout-preview.ts';

export interface LiveOrigin {
  readonly name: string;
  readonly ageMs: number;
}

export interface EncryptedChange {
  readonly file: string;
  readonly change: 'added' | 'changed' | 'removed';
  /** False when, without the key, there is no telling which objects it changes. */
  readonly complete: boolean;
}

/** Plain JSON, with no Secret values. `berth diff -o json` prints it as it is. */
export interface Comparison extends Effects {
  readonly removals: readonly Removal[];
  /** `new` is false for a hold that is there already, and that the merge leaves as it is. */
  readonly holds: readonly (Hold & { readonly new: boolean })[];
  readonly summary: {
    changed: number;
    replicasMoved: number;
    removals: number;
    newlyUnschedulable: number;
    /** Not those of a source that is held back with or without the merge. */
    errors: number;
  };
  /** The merged repository has errors or conflicts. None of it would be delivered, so no changes are listed. */
  readonly refused: boolean;
  /** The tenants, and sources in other repositories, that stay as they are. `new` is true where the merge is why. */
  readonly heldBack?: readonly { readonly source: string; readonly new: boolean }[];
  /** The steps that its changes go in, where some have to wait for others. */
  readonly order?: readonly OrderStep[];
  /** Those that it starts, stops or cuts short. */
  readonly rollouts: readonly RolloutPreview[];
  readonly live?: LiveOrigin;
  /** Absent when no encrypted file changes. */
  readonly encrypted?: readonly EncryptedChange[];
  /** All of the merged repository's. `new` is false for those that the base has too. */
  readonly problems: readonly (Problem & { new: boolean })[];
}

export function summaryOf(
  { changes, removals, unschedulable }: Pick<Comparison, 'changes' | 'removals' | 'unschedulable'>,
  errors: number,
): Comparison['summary'] {
  return {
    changed: changes.length,
    replicasMoved: sumOf(changes, ({ before, after }) => replicasMoved(before, after)),
    removals: removals.length,
    newlyUnschedulable: unschedulable.filter((entry) => entry.new).length,
    errors,
  };
}
