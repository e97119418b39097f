import type { Target } from '../api/binding.ts';
import type { ResourceRef } from '../api/object.ts';
import { sameTargets } from '../plan/targets.ts';
import type { Loss } from './losses.ts';

/** What an outage does to one object. */
export interface Impact {
  readonly resource: ResourceRef;
  /** Absent for the root. */
  readonly source?: string;
  readonly before: readonly Target[];
  /** What still runs at the moment of the outage. */
  readonly remaining: readonly Target[];
  /** Where it would run once failed over. The same as `remaining` when it would be unschedulable. */
  readonly after: readonly Target[];
  /** Whether the clusters that are left meet its policy and have the room, and why not. */
  readonly fits: boolean;
  readonly message: string;
  /** It can be failed over, or what remains is already a whole copy. */
  readonly survives: boolean;
  /** Whether its policy moves it with nobody acting, and how long after the clusters stop being ready. */
  readonly automatic: boolean;
  readonly automaticAfterSeconds?: number;
}

export interface Outage {
  readonly lose: readonly Loss[];
  readonly lostClusters: readonly string[];
  readonly summary: { affected: number; down: number; replicasLost: number; automatic: number; cannotSurvive: number };
  readonly changes: readonly Impact[];
  /** What the daemon would say of the fleet as a whole, such as why it does not fail over. */
  readonly notices: readonly string[];
}

export function isDown({ remaining }: Pick<Impact, 'remaining'>): boolean {
  return remaining.every(({ replicas }) => replicas === 0);
}

export function moves({ remaining, after }: Impact): boolean {
  return !sameTargets(remaining, after);
}
