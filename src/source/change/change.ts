import type { Config } from '../../api/config.ts';
import { type KubeObject, keyOf, refOf, valueAt } from '../../api/object.ts';
import type { Repository, Sourced } from '../../api/repository.ts';
import type { Source } from '../../api/source.ts';
import { typeOf, WORKLOAD_PATHS } from '../../api/workloads.ts';
import { groupBy } from '../../lib/collections.ts';

type CommitContents = Pick<Repository, 'config' | 'objects'>;

export const keyOfSourced = ({ object }: Sourced) => keyOf(refOf(object));
const idOf = (sourced: Sourced) => `${sourced.sourceName ?? ''} ${keyOfSourced(sourced)}`;
const nameOf = ({ object: { metadata } }: Sourced) => `${metadata.namespace ?? ''}/${metadata.name}`;

/** The source of an earlier commit that read the same folder, whatever its name was. */
export function sourceBefore({ sources = [] }: Config, source: Source | undefined): Source | undefined {
  const alike = sources.filter(({ path }) => source && path === source.path);
  return alike.find(({ name }) => name === source?.name) ?? alike[0];
}

/** Pairs the objects of a commit with those of the commit in force. It does no work until it is asked. */
export class Change {
  #compared?: ReturnType<typeof compare>;

  constructor(
    readonly inForce: Repository,
    readonly current: CommitContents,
  ) {}

  /** The same change, with objects that are there both before and after it. */
  with(others: readonly Sourced[]): Change {
    if (others.length === 0) return this;
    const joined = <T extends CommitContents>(commit: T): T => ({ ...commit, objects: [...others, ...commit.objects] });
    return new Change(joined(this.inForce), joined(this.current));
  }

  /** The objects in force that this commit no longer has. */
  get lost(): readonly Sourced[] {
    return this.#comparison.lost;
  }

  /** The objects that this commit adds or may have edited. */
  get touched(): readonly Sourced[] {
    return this.#comparison.touched;
  }

  /** The same object in the commit in force: in the same source, or else in the one that it has left. */
  before(sourced: Sourced): Sourced | undefined {
    const { unchanged, replaced, left } = this.#comparison;
    return unchanged.has(sourced) ? sourced : (replaced.get(idOf(sourced)) ?? left.get(keyOfSourced(sourced)));
  }

  /** As `before`, or else the lost object whose name it takes over: in another API group, or as another workload. */
  predecessor(sourced: Sourced): Sourced | undefined {
    const { object } = sourced;
    const givesWay = ({ object: old }: Sourced) =>
      old.kind === object.kind || (isWorkload(old, this.inForce.config) && isWorkload(object, this.current.config));
    return this.before(sourced) ?? this.#comparison.lostByName.get(nameOf(sourced))?.find(givesWay);
  }

  get #comparison() {
    this.#compared ??= compare(this.inForce.objects, this.current.objects);
    return this.#compared;
  }
}

/** A reader gives the very same value for an unchanged file, so only the rest need keys. */
function compare(before: readonly Sourced[], after: readonly Sourced[]) {
  const [unchanged, kept] = [new Set(before), new Set(after)];
  const touched = after.filter((sourced) => !unchanged.has(sourced));
  const replaced = new Map(before.filter((sourced) => !kept.has(sourced)).map((old) => [idOf(old), old]));
  const [touchedIds, touchedKeys] = [new Set(touched.map(idOf)), new Set(touched.map(keyOfSourced))];
  const gone = [...replaced].flatMap(([id, old]) => (touchedIds.has(id) ? [] : [old]));
  const left = new Map(gone.map((old) => [keyOfSourced(old), old]));
  const lost = gone.filter((old) => !touchedKeys.has(keyOfSourced(old)));
  return { unchanged, touched, replaced, left, lost, lostByName: groupBy(lost, nameOf) };
}

function isWorkload(object: KubeObject, { kinds }: Config): boolean {
  const hasPods = (entry: Config['kinds'][number]) => entry.kind === object.kind && !!entry.podTemplatePath;
  return WORKLOAD_PATHS.has(typeOf(object)) || kinds.some(hasPods) || hasPodTemplate(object);
}

const hasPodTemplate = (object: KubeObject) => !!valueAt(object, ['spec', 'template', 'spec', 'containers']);
