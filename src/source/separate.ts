import { posix } from 'node:path';
import { karmadaKindOf } from '../api/kinds.ts';
import { canonicalJson, digest, valueAt } from '../api/object.ts';
import type { Repository, Sourced } from '../api/repository.ts';
import { isCrd } from '../api/roles.ts';
import type { Source } from '../api/source.ts';
import { isSeparate } from '../api/tenancy.ts';
import { NONE, sortedSet } from '../lib/collections.ts';
import type { ChartLock } from './charts/lock.ts';
import { canonicalRepo } from './charts/reference.ts';
import type { ConfigFile } from './config.ts';
import { Files, isWithin } from './files.ts';
import type { Tree, TreeEntry } from './tree.ts';

/** What a separate source is read with. All of it is the root's word. */
export interface SeparateSource {
  readonly source: Source;
  /** Equal for as long as the same files would give the same objects. */
  readonly key: string;
  readonly settings: ConfigFile;
  readonly lock: ChartLock;
  /** The folder that holds berth.yaml. */
  readonly folder: string;
  /** The root's CRDs, Clusters and policies. */
  readonly root: readonly Sourced[];
  /** The chart repositories that the root names, which are all that a tenant may use. */
  readonly chartRepos: readonly string[];
}

/** A repository without its separate sources. */
export interface RootRepository extends Repository {
  readonly separate?: readonly SeparateSource[];
}

export function separateSourcesOf(
  root: Repository,
  settings: ConfigFile,
  lock: ChartLock,
  folder: string,
): SeparateSource[] {
  const { sources = NONE, kinds, syncWaves } = settings.config;
  if (!sources.some(isSeparate)) return [];
  const shown = root.objects.filter(
    ({ object, sourceName }) => isCrd(object) || (!sourceName && karmadaKindOf(object)),
  );
  const scopes = shown.flatMap(({ object }) =>
    isCrd(object) ? [[object.metadata.name, valueAt(object.spec, ['scope'])]] : [],
  );
  const named = [...sources.flatMap(({ charts = [] }) => charts), ...lock.pins].flatMap(({ repo }) =>
    repo ? canonicalRepo(repo) : [],
  );
  const chartRepos = sortedSet([...(root.chartRepos ?? NONE), ...named]);
  const common = digest(canonicalJson([kinds, syncWaves, lock.pins, folder, scopes, chartRepos]));
  return sources.filter(isSeparate).map((source) => {
    const key = digest(canonicalJson([source, common]));
    return { source, key, settings, lock, folder, root: shown, chartRepos };
  });
}

/** The paths that berth.yaml lets a source read beside its own folder, from the folder that holds berth.yaml. */
export function sharedPathsOf({ path = '.', shared = [], charts = [], kustomize }: Source): string[] {
  const ofCharts = charts.flatMap((chart) => [
    chart.path,
    ...(chart.valuesFiles ?? NONE),
    ...(chart.fileParameters ?? NONE).map((one) => one.path),
  ]);
  const ofKustomize = [...(kustomize?.components ?? NONE), ...(kustomize?.patches ?? NONE).map((patch) => patch.path)];
  return [...shared, ...ofCharts, ...ofKustomize.map((one) => one && posix.join(path, one))].filter(
    (one) => one !== undefined,
  );
}

/** The same by their places in the tree, and its own folder first. No link is followed, since a tenant could plant one. */
export function reachOf(source: Source, folder: string): string[] {
  return [source.path, ...sharedPathsOf(source)].flatMap((path) =>
    path === undefined ? [] : posix.join('/', folder, path, '.').slice(1),
  );
}

/** The files of a tree as a source sees them. A tenant in the main repository sees only its own and what is shared. */
export function filesOf(tree: Tree, entries: readonly TreeEntry[], { source, folder }: SeparateSource): Files {
  if (source.repo !== undefined) return new Files(tree, entries);
  const reach = reachOf(source, folder);
  const isInReach = (path: string) => reach.some((allowed) => isWithin(path, allowed));
  const files = new Files(
    tree,
    entries.filter(({ path }) => isInReach(path)),
    isInReach,
  );
  files.folder = folder;
  return files;
}
