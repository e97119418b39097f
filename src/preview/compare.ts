import type { Problem } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import type { Source } from '../api/source.ts';
import type { Merge } from '../git/merge.ts';
import { NONE } from '../lib/collections.ts';
import type { Plugin } from '../plan/plugin.ts';
import type { Comparison } from '../report/comparison.ts';
import { diffHeadline, diffMarkdown } from '../report/diff-document.ts';
import { repoIdOf, sourceBranchesOf } from '../report/other-repositories.ts';
import { shortRevision } from '../report/words.ts';
import type { ReadOptions } from '../source/reader.ts';
import type { Tree } from '../source/tree.ts';
import type { WholeReadOptions } from '../source/whole.ts';
import { compare, isRefused, type LiveState } from './comparison.ts';
import type { SourceTrees } from './source-trees.ts';
import type { Preview } from './types.ts';

export interface RepositoryReader {
  readonly plugins: readonly Plugin[];
  readonly trees: SourceTrees;
  read(tree: Tree, options: WholeReadOptions): Promise<Repository>;
  checkCheckouts?(repository: Repository): void;
  /** Without its separate sources. */
  readRoot(tree: Tree, options: ReadOptions): Promise<Repository>;
}

/** Room for the marker above a comment and the line below it. */
const FRAME_BYTES = 200;

/** What a merge would do to the fleet in one folder. */
export async function compareMerge(
  { history, commits, baseTree, tree, conflicts, approvals, directives }: Merge,
  source: RepositoryReader,
  folder: string,
  state?: LiveState,
  { isPullRequest = false } = {},
): Promise<Comparison> {
  const kept = state?.keptRevision;
  const reading = { folder, clusters: state?.live.clusters, ...source.trees.reading(history, state) };
  // A shallow clone may lack it.
  const inForce = kept
    ? await source.read(history.tree(kept), { ...reading, revision: kept }).catch(() => undefined)
    : undefined;
  const base = await source.read(baseTree, { ...reading, inForce, revision: commits.base });
  const named = new Set([base, inForce ?? base].flatMap(reposOf));
  const isNew = ({ repo }: Source) => isPullRequest && repo !== undefined && !named.has(repoIdOf(repo));
  const merged = await source.read(tree, {
    ...reading,
    treeOf: async (one) => (isNew(one) ? undefined : reading.treeOf(one)),
    treeAt: async (one, revision) => (isNew(one) ? undefined : reading.treeAt(one, revision)),
    // A base that is refused never comes into force, so the daemon judges the merge by the commit that it kept.
    inForce: inForce && isRefused(base) ? inForce : base,
    allowedChartRepos: isPullRequest ? [base, inForce].flatMap((trusted) => trusted?.chartRepos ?? []) : undefined,
  });
  source.checkCheckouts?.(merged);
  return compare({
    ...state,
    base,
    merged: {
      ...merged,
      problems: [...merged.problems, ...(merged.config.sources ?? NONE).filter(isNew).map(notFetched)],
    },
    conflicts,
    approvals,
    directives,
    plugins: source.plugins,
    now: Date.now(),
  });
}

const reposOf = ({ config }: Repository) => sourceBranchesOf(config).map(({ repo }) => repoIdOf(repo));

function notFetched({ name }: Source): Problem {
  const message = `The source ${name} is not shown: a pull request fetches only repositories that its base names.`;
  return { severity: 'warning', source: name, message };
}

/** Work that was unschedulable before is no fault of the pull request, and does not fail it. */
export function previewOf(comparison: Comparison, { commits }: Merge, commentLimit: number): Preview {
  const { errors, newlyUnschedulable } = comparison.summary;
  const footer = `<sub>Berth's preview of merging ${shortRevision(commits.head)} into ${shortRevision(commits.base)}.</sub>`;
  return {
    head: commits.head,
    markdown: `${diffMarkdown(comparison, commentLimit - FRAME_BYTES)}\n${footer}\n`,
    state: errors + newlyUnschedulable > 0 ? 'failure' : 'success',
    description: diffHeadline(comparison),
  };
}
