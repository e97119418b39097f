import { posix } from 'node:path';
import { type Fault, quoted } from '../api/fault.ts';
import type { Problem } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import type { Source } from '../api/source.ts';
import { isTenant } from '../api/tenancy.ts';
import { NONE } from '../lib/collections.ts';
import { findBuilds } from './build/builds.ts';
import type { Build, BuildContext } from './build/inputs.ts';
import type { ConfigFile } from './config.ts';
import { below, isWithin } from './files.ts';
import { outsideDirectory, wholeFolder } from './folder-settings.ts';
import { ignoreMatcher } from './ignore.ts';
import { FileScan, type Unlisted } from './scan.ts';
import { reachOf } from './separate.ts';
import type { TreeEntry } from './tree.ts';
/** What the root or one source is made of, before any of it is read. */
export interface Layout {
  /** Absent for the root. */
  readonly source?: Source;
  /** The files that are read as they are. */
  readonly manifests: readonly TreeEntry[];
  readonly builds: readonly Build[];
  /** The paths that are not read on their own, each with the name of a kustomization or chart that takes it in. */
  readonly inputs: ReadonlyMap<string, string>;
  /** Those of them that reach a build. */
  readonly used: ReadonlySet<string>;
  /** The builds that lie in another kustomization's folder, by name, each with that one's name. */
  readonly nested: ReadonlyMap<string, string>;
  readonly unlisted: readonly Unlisted[];
  readonly parts: ReadonlyMap<string, string>;
  readonly skipped: Repository['skipped'];
  readonly problems: readonly Problem[];
  /** Whether its `ignore` covers a file, by the name that the file is shown under. */
  readonly ignores: (name: string) => boolean;
}

/** The root, and then each source that `isRead` lets by. What no source reads, includes or is shared is the root's. */
export async function findLayouts(
  context: BuildContext,
  settings: ConfigFile,
  isRead: (source: Source) => boolean,
): Promise<Layout[]> {
  const { files } = context;
  const { sources = NONE, charts } = settings.config;
  const layouts: Layout[] = [];
  const claims: ((path: string) => boolean)[] = [];
  for (const source of sources) {
    if (isTenant(source) && source.repo === undefined) {
      const reach = reachOf(source, files.folder);
      claims.push((path) => reach.some((allowed) => isWithin(path, allowed)));
    }
    if (!isRead(source)) continue;
    const { layout, claim } = await sourceLayout(context, settings, source);
    layouts.push(layout);
    claims.push(claim);
  }

  const isClaimed = (path: string) => claims.some((claim) => claim(path));
  const scan = await new FileScan(files, files.folder, settings.ignores, isClaimed).run();
  const taken = new Map(layouts.flatMap(({ inputs }) => [...inputs]));
  const found = await findBuilds(context, scan, { charts, problemAt: settings.problemAt, taken });
  return [{ ...layoutOf(scan, found), ignores: settings.ignores }, ...layouts];
}

/** `claim` says which paths are the source's. */
export async function sourceLayout(
  context: BuildContext,
  settings: ConfigFile,
  source: Source,
): Promise<{ layout: Layout; claim: (path: string) => boolean }> {
  const { files } = context;
  const index = settings.config.sources?.findIndex(({ name }) => name === source.name) ?? 0;
  const problemAt = ({ path, text }: Fault) => settings.problemAt({ path: ['sources', index, ...path], text });
  const path = source.path ?? (source.repo !== undefined && !source.charts?.length ? '.' : undefined);
  const place = path === undefined ? undefined : await files.resolve(files.folder, path);
  const folder = place?.type === 'folder' ? place.path : undefined;
  const matchesIgnore = ignoreMatcher(source.ignore?.map((pattern) => fromOwnFolder(pattern, source)) ?? NONE);
  const isPassedOver = outsideDirectory(source);
  const ignores = (name: string) => matchesIgnore(name) || isPassedOver(name);
  const isIgnored = (path: string) => folder !== undefined && isWithin(path, folder) && ignores(below(folder, path));
  const scan = await new FileScan(files, folder, ignores).run();
  if (place && folder === undefined) {
    scan.problems.push(problemAt({ path: ['path'], text: `${quoted(source.path ?? '')} ${files.whyNot(place)}` }));
  }
  const listed = source.charts?.map((chart) => ({ namespace: source.namespace, ...chart })) ?? NONE;
  const kustomizations =
    source.kustomize && folder !== undefined
      ? await wholeFolder(context, folder, scan, source.kustomize, problemAt)
      : undefined;
  const found = await findBuilds(context, scan, { charts: listed, problemAt, kustomizations });
  const ignoresName = (name: string) => isIgnored(posix.join(files.folder, name));
  const layout = { source, ...layoutOf(scan, found), ...(kustomizations && { manifests: NONE }), ignores: ignoresName };
  if (folder === undefined) return { layout, claim: () => false };
  // A source that spans the root would otherwise leave no place for Clusters.
  const spansRoot = isWithin(files.folder, folder);
  const isBelowDirectory = (path: string) =>
    !!source.directory && !source.directory.recurse && below(folder, path).includes('/');
  return {
    layout,
    claim: (path) => isWithin(path, folder) && !(spansRoot && isIgnored(path)) && !isBelowDirectory(path),
  };
}

function layoutOf(scan: FileScan, found: Awaited<ReturnType<typeof findBuilds>>) {
  return { ...found, ...scan.divide(found.inputs), problems: [...scan.problems, ...found.problems] };
}

/** Every other path in berth.yaml starts at berth.yaml, so people write a source's patterns that way too. */
function fromOwnFolder(pattern: string, { path = '' }: Source): string {
  const [, sign = '', body = ''] = /^(!?)(?:\.?\/)?(.*)$/s.exec(pattern) ?? [];
  const prefix = posix.join(path, '/');
  return body.startsWith(prefix) ? `${sign}/${body.slice(prefix.length)}` : pattern;
}
