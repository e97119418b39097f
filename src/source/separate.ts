import { posix } from 'node:path';
import type { Config } from '../api/config.ts';
import { karmadaKindOf } from '../api/kinds.ts';
import { canonicalJson, digest, valueAt } from '../api/object.ts';
import type { Repository, Sourced } from '../api/repository.ts';
import { isCrd } from '../api/roles.ts';
import type { Source } from '../api/source.ts';
import { isSeparate, isTenant } from '../api/tenancy.ts';
import { parseLocation } from '../git/location.ts';
import { NONE, remembered, sortedSet } from '../lib/collections.ts';
import type { ChartLock } from './charts/lock.ts';
import { canonicalRepo } from './charts/reference.ts';
import type { ConfigFile } from './config.ts';
import { Files, isWithin, parentOf } from './files.ts';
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
  const tenants = sources.filter(isTenant);
  return sources.filter(isSeparate).map((source) => {
    const neighbours =
      source.repo === undefined ? NONE : tenants.filter((one) => repositoryOf(one) === repositoryOf(source));
    const key = digest(canonicalJson([source, common, neighbours.map(({ path }) => path)]));
    return { source, key, settings, lock, folder, root: shown, chartRepos };
  });
}

/** Where berth.yaml has each tenant's namespaces, for the errors that only a plan can find. */
export function tenantsIn({ config: { sources = [] }, problemAt }: ConfigFile): Repository['tenantsAt'] {
  return new Map(
    sources.flatMap((source, index) => {
      if (!isTenant(source)) return [];
      const { file, line } = problemAt({ path: ['sources', index, 'namespaces'], text: '' });
      return [[source.name, { file, line }]];
    }),
  );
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

/** A path's place in the tree. No link is followed, since a tenant could plant one. */
export const placeOf = (folder: string, path: string): string => posix.join('/', folder, path, '.').slice(1);

/** A source's own folder, in its own repository. `folder` holds berth.yaml. */
export function folderOf({ path, repo, charts }: Source, folder: string): string | undefined {
  if (repo === undefined) return path === undefined ? undefined : placeOf(folder, path);
  return path === undefined && charts?.length ? undefined : placeOf('', path ?? '.');
}

/** The same for the usual ways to write one address. Undefined for the main repository. */
export const repositoryOf = remembered(({ repo }: Source) => repo && parseLocation(repo).display.replace(/\.git$/, ''));

/** The places that a tenant in the main repository may read. */
export function reachOf(source: Source, folder: string): string[] {
  return [source.path, ...sharedPathsOf(source)].flatMap((path) => (path === undefined ? [] : placeOf(folder, path)));
}

/** What a tenant writes is read only as that tenant's, whatever includes it or links to it. */
export function withoutTenants(files: Files, { sources = [] }: Config, reader?: Source): Files {
  const repository = reader && repositoryOf(reader);
  const own = reader && folderOf(reader, files.folder);
  const tenants = new Map<string | undefined, string>();
  for (const source of sources.filter((one) => isTenant(one) && repositoryOf(one) === repository)) {
    const folder = folderOf(source, files.folder);
    // On another branch, a source may have the very same folder.
    if (folder !== undefined && (own === undefined || !isWithin(own, folder))) tenants.set(folder, source.name);
  }
  if (tenants.size === 0) return files;
  const tenantAt = (path: string): string | undefined =>
    path ? (tenants.get(path) ?? tenantAt(parentOf(path))) : undefined;
  return files.hiding((path) => {
    const name = tenantAt(path);
    return (
      name &&
      `is in the folder of ${isTenant(reader) ? 'another tenant' : `the tenant ${name}`}, and is read only as that tenant's.`
    );
  });
}

/** The files of a tree as a source sees them. A tenant in the main repository sees only its own and what is shared. */
export function filesOf(
  tree: Tree,
  entries: readonly TreeEntry[],
  { source, folder, settings }: SeparateSource,
): Files {
  const files = new Files(tree, entries);
  if (source.repo !== undefined) return withoutTenants(files, settings.config, source);
  const reach = reachOf(source, folder);
  files.folder = folder;
  return files.hiding((path) =>
    reach.some((allowed) => isWithin(path, allowed))
      ? undefined
      : "is outside the tenant's folder. The root can list it under shared in berth.yaml.",
  );
}
