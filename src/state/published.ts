import type { Binding } from '../api/binding.ts';
import { messageOf } from '../api/problem.ts';
import type { Live } from '../api/repository.ts';
import { type FleetState, NO_STATE, parseState } from '../api/state.ts';
import { parseStatus, STATE_FILE, STATUS_FILE, type Status } from '../report/status-format.ts';
import { readLive } from '../source/live.ts';
import type { Tree } from '../source/tree.ts';

/** What a status branch holds. */
export interface Published {
  readonly live: Live;
  readonly state: FleetState;
  /** The state is made up from the report, as in format 1. The report's push may have failed since. */
  readonly mayLag: boolean;
  readonly status?: Status;
}

export async function textAt(tree: Tree, path: string): Promise<string | undefined> {
  const entry = (await tree.list()).find((file) => file.path === path);
  return entry && new TextDecoder().decode(await tree.read(entry));
}

/** Throws on a branch that cannot be read whole: with bindings unknown, work would be placed afresh. */
export async function readPublished(tree: Tree, branch: string): Promise<Published> {
  try {
    const [stateText, statusText] = [await textAt(tree, STATE_FILE), await textAt(tree, STATUS_FILE)];
    const state = stateText === undefined ? undefined : parseState(STATE_FILE, () => JSON.parse(stateText));
    const status = statusText === undefined ? undefined : parseStatus(statusText);
    const live = await readLive(tree);
    return { live, status, state: state ?? stateOfFormat1(status, live), mayLag: !state };
  } catch (error) {
    throw new Error(`Cannot read the branch ${branch}: ${messageOf(error)}`);
  }
}

function stateOfFormat1(status: Status | undefined, { clusters }: Live): FleetState {
  // Only a hub gave a Cluster a generation.
  const hub = status?.mode !== 'git' || clusters.some(({ metadata }) => metadata.generation !== undefined);
  return { ...NO_STATE, revision: status?.revision || undefined, hub };
}

/** The bindings that this installation made itself, as opposed to Karmada's or another's. */
export function ownBindingsIn(published: Published | undefined, installation: string): readonly Binding[] {
  const isOwn =
    (published?.state.installation ?? installation) === installation && published?.status?.mode !== 'karmada';
  return (isOwn && published?.live.bindings) || [];
}
