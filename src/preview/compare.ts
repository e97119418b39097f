import { hasErrors } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import type { Merge } from '../git/merge.ts';
import type { Plugin } from '../plan/plugin.ts';
import type { Comparison } from '../report/comparison.ts';
import { diffHeadline, diffMarkdown } from '../report/diff-document.ts';
import { shortRevision } from '../report/words.ts';
import type { ReadOptions } from '../source/reader.ts';
import type { Tree } from '../source/tree.ts';
import { compare, type LiveState } from './comparison.ts';
import type { Preview } from './types.ts';

interface RepositoryReader {
  readonly plugins: readonly Plugin[];
  read(tree: Tree, options: ReadOptions): Promise<Repository>;
}

/** Room for the marker above a comment and the line below it. */
const FRAME_BYTES = 200;

/** What a merge would do to the fleet in one folder. */
export async function compareMerge(
  { history, baseTree, tree, conflicts, approvals, directives }: Merge,
  source: RepositoryReader,
  folder: string,
  state?: LiveState,
  { isPullRequest = false } = {},
): Promise<Comparison> {
  const kept = state?.keptRevision;
  const reading = { folder, clusters: state?.live.clusters };
  // A shallow clone may lack it.
  const inForce = kept ? await source.read(history.tree(kept), reading).catch(() => undefined) : undefined;
  const base = await source.read(baseTree, { ...reading, inForce });
  const merged = await source.read(tree, {
    ...reading,
    // A base that is refused never comes into force, so the daemon judges the merge by the commit that it kept.
    inForce: inForce && hasErrors(base.problems) ? inForce : base,
    allowedChartRepos: isPullRequest ? [base, inForce].flatMap((trusted) => trusted?.chartRepos ?? []) : undefined,
  });
  return compare({
    ...state,
    base,
    merged,
    conflicts,
    approvals,
    directives,
    plugins: source.plugins,
    now: Date.now(),
  });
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
