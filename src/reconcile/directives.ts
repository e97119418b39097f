import type { Directive } from '../api/rollout.ts';
import type { FleetState } from '../api/state.ts';

/** A commit's directives, with those of earlier commits that no pass was known to have saved state for. */
export interface Directed {
  readonly directives?: readonly Directive[];
  /** By each such commit, how many of the directives it had. */
  readonly carried?: ReadonlyMap<string, number>;
}

/** An earlier commit's pass may have saved its state while this commit was built, or before it failed. */
export const unspentDirectives = ({ directives, carried }: Directed, { revision = '' }: FleetState) =>
  directives?.slice(carried?.get(revision));
