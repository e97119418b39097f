import type { Source } from '../api/source.ts';
import { sourcesByName } from '../api/tenancy.ts';
import type { History, Merge } from '../git/merge.ts';
import { NONE } from '../lib/collections.ts';
import { rootErrorsOf } from '../report/attribution.ts';
import type { Comparison } from '../report/comparison.ts';
import { sourceBranchesOf } from '../report/other-repositories.ts';
import type { Tree } from '../source/tree.ts';
import type { SourceTree } from '../source/whole.ts';
import type { RepositoryReader } from './compare.ts';
import { compare, conflictProblem, type LiveState } from './comparison.ts';
import { ownComparison } from './own-comparison.ts';

/** The main repository, for a preview that is made in another. */
export interface MainRepository {
  readonly history?: Pick<History, 'tree'>;
  /** Stands in when no commit is known to be in force, or that one cannot be had. */
  readonly newest: Tree;
  readonly folder: string;
  readonly state?: LiveState;
}

/** What a merge in a source's repository would do: to the fleet as it is in force, and as that repository may see it. */
export async function compareSourceMerge(
  merge: Merge,
  name: string,
  { history, newest, folder, state }: MainRepository,
  reader: RepositoryReader,
  { isPullRequest = false } = {},
): Promise<Comparison> {
  const revision = state?.status?.revision;
  const inForce = revision ? history?.tree(revision) : undefined;
  const tree = inForce && (await inForce.list().catch(() => undefined)) ? inForce : newest;
  const reading = { folder, clusters: state?.live.clusters, ...reader.trees.reading(history, state) };
  const root = await reader.readRoot(tree, reading);
  if (rootErrorsOf(root).length > 0) throw new Error('The main repository has errors, so nothing can be planned.');
  reader.checkCheckouts?.(root);
  const own = sourceBranchesOf(root.config).find(({ sources }) => sources.includes(name))?.sources;
  if (!own) {
    const fault = sourcesByName(root.config).has(name) ? 'has no repo' : 'is not in the berth.yaml in force';
    throw new Error(`The source ${JSON.stringify(name)} ${fault}.`);
  }

  // The others are taken as they run, so that a newer commit of theirs can neither delay nor change this preview.
  const asRunning = async (source: Source) => {
    const last = reading.recordOf(source)?.revision;
    const found = last ? await reading.treeAt(source, last) : undefined;
    return found && (await found.tree.list().catch(() => undefined)) ? found : reading.treeOf(source);
  };
  const withOwn = (given: SourceTree) => ({
    ...reading,
    treeOf: async (source: Source) => (own.includes(source.name) ? given : asRunning(source)),
    treeAt: async (source: Source, at: string) =>
      own.includes(source.name) ? { tree: merge.history.tree(at), revision: at } : reading.treeAt(source, at),
  });
  const base = await reader.read(tree, withOwn({ tree: merge.baseTree, revision: merge.commits.base }));
  const read = await reader.read(tree, {
    ...withOwn({ tree: merge.tree, approvals: [...merge.approvals] }),
    inForce: base,
    allowedChartRepos: isPullRequest ? (base.chartRepos ?? NONE) : undefined,
  });
  const conflicts = merge.conflicts.map((file) => ({ ...conflictProblem(file), source: name }));
  const directives = own.flatMap((source) =>
    merge.directives.filter((one) => (one.source ?? source) === source).map((one) => ({ ...one, source })),
  );
  const merged = { ...read, problems: [...conflicts, ...read.problems] };
  const input = { ...state, base, merged, directives, plugins: reader.plugins, now: Date.now() };
  // A conflict leaves no commit to deliver, for any of the repository's sources.
  const whole = compare(conflicts.length > 0 ? { ...input, conflicts: merge.conflicts } : input);
  return ownComparison(whole, own, input);
}
