import type { Config } from '../api/config.ts';
import { canonicalJson } from '../api/object.ts';
import { DEFAULT_SOURCE_BRANCH, type Source } from '../api/source.ts';
import { groupBy, NONE, remembered } from '../lib/collections.ts';

/** A branch of another repository. Its sources share its commits, and so a status on each and a preview. */
export interface SourceBranch {
  readonly repo: string;
  readonly branch: string;
  readonly sources: readonly string[];
}

/** Equal for the ways to write one address. */
export const repoIdOf = (repo: string): string => repo.trim().replace(/(\.git)?\/*$/, '');

export const branchOf = ({ branch = DEFAULT_SOURCE_BRANCH }: Source): string => branch;

export const sourceBranchesOf = remembered(({ sources = [] }: Config): readonly SourceBranch[] => {
  const elsewhere = sources.flatMap((source) =>
    source.repo === undefined ? NONE : { repo: source.repo, branch: branchOf(source), name: source.name },
  );
  const groups = groupBy(elsewhere, ({ repo, branch }) => canonicalJson([repoIdOf(repo), branch]));
  return Array.from(groups.values(), (group) => ({
    repo: group[0].repo,
    branch: group[0].branch,
    sources: group.map(({ name }) => name),
  }));
});
