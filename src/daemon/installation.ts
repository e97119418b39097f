import { randomBytes } from 'node:crypto';
import path from 'node:path';
import { INSTALLATION_ANNOTATION } from '../api/marks.ts';
import { canonicalJson, digest, sameJson } from '../api/object.ts';
import type { FleetState, Followed, Stored } from '../api/state.ts';
import type { Desired } from '../gates/types.ts';
import { parseLocation, refOf } from '../git/location.ts';
import type { Store } from '../git/store.ts';
import { Client } from '../kube/client.ts';
import { CONFIG_MAPS } from '../kube/paths.ts';
import { within } from '../lib/clock.ts';
import type { Ambient } from '../lib/runtime.ts';
import { shortRevision } from '../report/words.ts';
import type { ConfigMap } from '../state/hub/pauses.ts';
import { STATE_MAP, stateIn } from '../state/hub/store.ts';
import type { Settings } from './settings.ts';

export type Installation = NonNullable<Desired['installation']>;

/** The state is another installation's. Trying again is of no use, so the daemon ends. */
export class ForeignStateError extends Error {}

const LOOK_MS = 3000;

/** The same repository gives the same text, whether it is reached by HTTPS or SSH, and with or without `.git`. */
export function followedBy({ remote, branch, folder }: Settings): Followed {
  const location = parseLocation(remote.url);
  const address =
    location.kind === 'http'
      ? location.url.host + location.url.pathname
      : location.kind === 'ssh'
        ? `${location.host.toLowerCase()}/${location.path.replace(/^\//, '')}`
        : location.path;
  return {
    repository: address.replace(/\/*(\.git)?\/*$/, ''),
    branch: refOf(branch).replace(/^refs\/heads\//, ''),
    folder: path.posix.join('.', folder).replace(/\/$/, ''),
  };
}

/**
 * Who this daemon is, and the newest state that there is of it. The id is kept on the hub and on the status branch.
 * A new one follows from what the daemon follows, so that it is the same again even when both are lost.
 */
export function establish(
  settings: Settings,
  { state, bindings }: Stored,
  published: FleetState | undefined,
): { installation: Installation; state: FleetState } {
  const follows = followedBy(settings);
  const { hub, mode } = settings.delivery;
  if (hub) refuseOther(settings, state.follows, 'This hub', 'another hub');
  // A branch that has moved with its repository is all the proof that there is, where no cluster is written to.
  const recorded =
    published?.follows && mode === 'git'
      ? { ...published.follows, repository: follows.repository }
      : published?.follows;
  if (!hub || !state.installation)
    refuseOther(settings, recorded, `The branch ${settings.statusBranch}`, 'another --status-branch');

  const own = state.installation ?? published?.installation ?? newId(follows, settings.statusBranch);
  // Bindings are the same for the whole hub, whichever --namespace the state is kept in.
  const marks =
    mode === 'direct' ? bindings.map(({ metadata }) => metadata.annotations?.[INSTALLATION_ANNOTATION]) : [];
  const other = state.installation ? undefined : marks.find((mark) => mark && mark !== own);
  if (other && !settings.delivery.repoMoved) {
    throw refusal(`The bindings on this hub belong to the installation ${other}`, 'another hub');
  }
  const id = other ?? own;
  const isNewer = published?.installation === id && (published.since ?? 0) > (state.since ?? 0);
  return {
    installation: { id, follows, salt: state.salt ?? published?.salt ?? randomBytes(16).toString('hex') },
    state: isNewer ? restored(settings, state, published) : state,
  };
}

/** The status branch can be pushed without a key, so where commits are verified, it puts none on the hub. */
function restored({ remote }: Settings, own: FleetState, published: FleetState): FleetState {
  const state = { ...published, templates: undefined, hub: own.hub };
  if (!remote.signers) return state;
  return own.revision ? own : { ...state, revision: undefined, approvals: [], sources: undefined };
}

/** It starts with the repository's name, so that people can tell whose it is. */
function newId(follows: Followed, statusBranch: string): string {
  const words =
    follows.repository
      .toLowerCase()
      .split('/')
      .slice(-2)
      .join('-')
      .match(/[a-z0-9]+/g) ?? [];
  return [...words.slice(-4), digest(canonicalJson([follows, refOf(statusBranch)]), 8)].join('-');
}

/** Before the Lease is asked for, or a daemon that is bound to be refused would stand by in silence. */
export async function refuseForeignHub(settings: Settings, { redactor, clock }: Ambient): Promise<void> {
  const { hub } = settings.delivery;
  if (!hub) return;
  const client = new Client(hub.credentials, { onToken: (token) => redactor.learn(token) });
  const reading = client.findByList(CONFIG_MAPS, { namespace: hub.namespace, name: STATE_MAP });
  const follows = await within(clock, LOOK_MS, reading)
    .then((stored?: ConfigMap) => stateIn(stored?.data ?? {}).follows)
    // The leader looks again, and reports what is in the way.
    .catch(() => undefined)
    .finally(() => client.close());
  refuseOther(settings, follows, 'This hub', 'another hub');
}

/**
 * Format 1 did not say what it followed. So the repository has to have its commit, or after a force-push to name it on
 * the status branch. `askRemote` gives that branch's state, and fails unless `source` is up to date.
 */
export async function refuseUnknownCommit(
  settings: Settings,
  { follows, revision }: FleetState,
  source: Store,
  askRemote: () => Promise<FleetState | undefined>,
): Promise<void> {
  if (follows || !revision || settings.delivery.repoMoved || (await source.has(revision))) return;
  if ((await askRemote())?.revision === revision || (await source.has(revision))) return;
  throw refusal(`This hub delivers commit ${shortRevision(revision)}, which is not in this repository`, 'another hub');
}

function refuseOther(settings: Settings, recorded: Followed | undefined, holder: string, instead: string): void {
  const follows = followedBy(settings);
  if (!recorded || settings.delivery.repoMoved || sameJson(recorded, follows)) return;
  const textOf = ({ repository, branch, folder }: Followed) =>
    `${repository} (branch ${branch}${folder === '.' ? '' : `, folder ${folder}`})`;
  throw refusal(`${holder} belongs to the Berth that follows ${textOf(recorded)}, not ${textOf(follows)}`, instead);
}

const refusal = (fact: string, instead: string) =>
  new ForeignStateError(
    `${fact}. Going on would remove its workloads. Use ${instead}, or if this is the same fleet in a new place, start once with --repo-moved.`,
  );
