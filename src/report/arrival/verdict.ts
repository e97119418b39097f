import { NONE } from '../../lib/collections.ts';
import { errorsOf } from '../events/delivery.ts';
import type { Status } from '../status-format.ts';
import { counted, shortRevision } from '../words.ts';
import type { Arriving, ArrivingObject, Track } from './format.ts';

export const WAIT_GOALS = ['applied', 'healthy'] as const;
export type WaitGoal = (typeof WAIT_GOALS)[number];

/** What a clone knows of the commits that a report names. One that it lacks contains nothing. */
export interface Lineage {
  /** Whether `later` is `commit`, or has it in its history. */
  contains(later: string, commit: string): Promise<boolean>;
  /** Undefined where the remote has no such branch, or is not that branch's repository. */
  tipOf(branch: string): Promise<string | undefined>;
  /** True also where that cannot be told. */
  differ(one: string, other: string, paths: readonly string[]): Promise<boolean>;
}

export interface Awaited {
  readonly commit: string;
  readonly goal: WaitGoal;
  /** The clone is of a source's own repository, or may be. */
  readonly isElsewhere?: boolean;
  /** The branches that have been seen to have it. It grows. */
  readonly seenOn: Set<string>;
}

export interface ArrivalVerdict {
  readonly outcome: 'arrived' | 'failed' | 'waiting';
  /** Finishes a sentence about the commit. */
  readonly summary: string;
  readonly errors?: readonly string[];
  readonly objects?: readonly ArrivingObject[];
}

const waiting = (summary: string): ArrivalVerdict => ({ outcome: 'waiting', summary });
const inForceOn = ({ revisions }: Track) => revisions.at(-1);

/** How one report says that a commit is doing. */
export async function verdictOf(
  awaited: Awaited,
  status: Status,
  { tracks, objects }: Arriving,
  lineage: Lineage,
): Promise<ArrivalVerdict> {
  const judge = new TrackJudge(awaited, status, lineage);
  const own = await judge.own(tracks);
  if (own.length === 0) return waiting('has not been taken up by the daemon');
  const carriers = new Map<string | undefined, ReadonlySet<string>>();
  const unfinished: ArrivalVerdict[] = [];
  for (const track of own) {
    const hindrance = await judge.hindranceOn(track);
    if (!hindrance) carriers.set(track.source, await judge.carriersOn(track));
    else if (track.source === undefined) return hindrance;
    else if (await judge.concerns(track, tracks[0] as Track)) unfinished.push(hindrance);
  }
  const isTouched = ({ source, commits }: ArrivingObject) =>
    commits.some((commit) => carriers.get(undefined)?.has(commit) || carriers.get(source)?.has(commit));
  const isHealthWanted = awaited.goal === 'healthy';
  const lagging = objects.filter((one) => isTouched(one) && (isHealthWanted || !one.applied));
  const failed = lagging.filter((one) => one.failed === 'rollout' || (one.failed && isHealthWanted));
  const refusal = unfinished.find(({ outcome }) => outcome === 'failed');
  if (refusal) return refusal;
  if (failed.length > 0) {
    const summary = failed.some((one) => one.failed === 'rollout') ? 'has failed in its rollout' : 'has failed';
    return { outcome: 'failed', summary, objects: failed };
  }
  if (lagging.length > 0) return { ...waiting(`waits for ${counted(lagging.length, 'object')}`), objects: lagging };
  if (unfinished[0]) return unfinished[0];
  const later = own.map(inForceOn).find((revision) => revision && revision !== awaited.commit);
  const done = !status.observed
    ? 'is on the deploy branch'
    : isHealthWanted
      ? 'is delivered and healthy'
      : 'is applied';
  const isLater = later && (await lineage.contains(later, awaited.commit));
  return { outcome: 'arrived', summary: isLater ? `${done}, as part of ${shortRevision(later)}` : done };
}

class TrackJudge {
  constructor(
    private readonly awaited: Awaited,
    private readonly status: Status,
    private readonly lineage: Lineage,
  ) {}

  /** The tracks that follow the commit's branch. Another repository's are known by having met the commit. */
  async own(tracks: readonly Track[]): Promise<Track[]> {
    const repositories = new Set<string | undefined>(this.awaited.isElsewhere ? NONE : [undefined]);
    for (const { repository, revisions, refused } of tracks) {
      if (repositories.has(repository)) continue;
      for (const revision of [refused, ...revisions]) if (await this.#has(revision)) repositories.add(repository);
    }
    // A source may follow another branch of the main repository.
    const [root] = tracks;
    const isOnlyElsewhere = repositories.size > 1 && root && !(await this.#has(await this.#tipOf(root)));
    if (isOnlyElsewhere) repositories.delete(undefined);
    const branch = root?.branch;
    return tracks.filter(({ repository }) => repositories.has(repository)).map((track) => ({ branch, ...track }));
  }

  /** Why the commit is not in force there, if it is not. */
  async hindranceOn(track: Track): Promise<ArrivalVerdict | undefined> {
    const { commit, seenOn } = this.awaited;
    const { source, refused, revisions, branch = '' } = track;
    const [tip, inForce] = [await this.#tipOf(track), inForceOn(track)];
    const isOnBranch = async (revision: string) => !tip || this.lineage.contains(tip, revision);
    const of = source === undefined ? '' : ` for the source ${source}`;
    if (!(await isOnBranch(commit))) {
      let wasThere = seenOn.has(branch);
      for (const revision of [refused, ...revisions]) wasThere ||= await this.#has(revision);
      return wasThere
        ? { outcome: 'failed', summary: `is no longer on ${branch}: a force-push has dropped it` }
        : waiting(`is not on ${branch}. Has it been pushed?`);
    }
    if (tip) seenOn.add(branch);
    // What a force-push has dropped says nothing of what the branch is now.
    if (inForce && (await this.#has(inForce)) && (await isOnBranch(inForce))) return undefined;
    // A later commit that the daemon has yet to see may mend the errors of one between.
    const isFinal = refused === commit || ((await this.#has(refused)) && (tip ?? refused) === refused);
    if (!refused || !isFinal) return waiting(`has not been taken up${of || ' by the daemon'}`);
    const within = refused === commit ? '' : `, as part of ${shortRevision(refused)}`;
    return { outcome: 'failed', summary: `is refused${of}${within}`, errors: errorsOf(this.status, source) };
  }

  /** The commits in force that brought it: the first that contained it, and itself wherever the branch went back to it. */
  async carriersOn({ revisions }: Track): Promise<Set<string>> {
    let first = revisions.length - 1;
    while (first > 0 && (await this.#has(revisions[first - 1]))) first--;
    return new Set(revisions.slice(first).filter((revision, at) => at === 0 || revision === this.awaited.commit));
  }

  /** A tenant that was behind before the commit has no say on it, unless the commit changes what the tenant reads. */
  async concerns({ behindSince, paths = [] }: Track, root: Track): Promise<boolean> {
    if (!behindSince) return true;
    const [carrier = this.awaited.commit] = await this.carriersOn(root);
    if (behindSince === carrier || (await this.#has(behindSince))) return true;
    const previous = root.revisions[root.revisions.indexOf(carrier) - 1] ?? `${carrier}^`;
    return paths.length > 0 && this.lineage.differ(previous, carrier, paths);
  }

  #tipOf({ branch }: Track): Promise<string | undefined> {
    return branch ? this.lineage.tipOf(branch) : Promise.resolve(undefined);
  }

  async #has(revision: string | undefined): Promise<boolean> {
    return Boolean(revision) && this.lineage.contains(revision as string, this.awaited.commit);
  }
}
