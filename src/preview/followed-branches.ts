import { addressOf, branchUrl, publicForgeOf, webUrlOf } from '../forge/forge.ts';
import type { ForgeAddress } from '../forge/types.ts';
import { parseLocation } from '../git/location.ts';
import { repoIdOf, type SourceBranch } from '../report/other-repositories.ts';
import type { ForgeSettings } from './hooks.ts';
import type { SecretSource } from './types.ts';

/** A branch that the daemon follows, as its forge knows it. */
export interface FollowedBranch {
  readonly id: string;
  readonly repo: string;
  readonly branch: string;
  /** Absent for the main repository's own. */
  readonly source?: SourceBranch;
  /** Undefined where nothing is to be written to its forge. Throws when it cannot be told which forge that is. */
  access(): Promise<{ address: ForgeAddress; token: SecretSource; statusUrl?: string } | undefined>;
}

export function mainBranchOf(settings: ForgeSettings): FollowedBranch {
  const { remote, branch, forgeToken: token, forge, forgeUrl, statusBranch } = settings;
  return {
    id: 'main',
    repo: remote.url,
    branch,
    async access() {
      if (!token || !(await token())) return undefined;
      const address = addressOf(parseLocation(remote.url), forge, forgeUrl);
      return { address, token, statusUrl: branchUrl(address, statusBranch) };
    },
  };
}

/** Its token is its own, and its statuses link to nothing of the main repository's. */
export function sourceBranchOf(source: SourceBranch, settings: ForgeSettings): FollowedBranch {
  const { repo, branch } = source;
  return {
    id: `${repoIdOf(repo)} ${branch}`,
    repo,
    branch,
    source,
    async access() {
      if (isSameRepo(repo, settings.remote.url)) return mainBranchOf(settings).access();
      const location = parseLocation(repo);
      // Git needs no token over SSH, so the forge's is looked up by the repository's web address.
      const web = webUrlOf(location);
      const token = web && !settings.dryRun ? settings.sourceRemote?.(web.href).token : undefined;
      if (!web || !token || !(await token())) return undefined;
      const isBeside = web.host === webUrlOf(parseLocation(settings.remote.url))?.host;
      const site = isBeside ? settings.forgeUrl : undefined;
      const kind = publicForgeOf(web) ?? settings.forge;
      // A token may be there for Git alone.
      if (!kind && !site) return undefined;
      const address = addressOf(location, kind, site);
      return { address, token };
    },
  };
}

export const isSameRepo = (one: string, other: string): boolean => repoIdOf(one) === repoIdOf(other);

/**
 * The branches that an event may be about, given the name of its repository on the forge. A forge may know itself by
 * another host than Berth does, so only the path counts. One that names no source's repository is the main one's.
 */
export function branchesNamed(
  project: string | undefined,
  main: FollowedBranch,
  others: readonly FollowedBranch[],
): FollowedBranch[] {
  const isNamed = ({ repo }: FollowedBranch) => {
    const path = `/${repoIdOf(repo).toLowerCase()}`.replaceAll(':', '/');
    return project !== undefined && path.endsWith(`/${project.toLowerCase()}`);
  };
  const named = others.filter(isNamed);
  return named.length === 0 || isNamed(main) ? [main, ...named] : named;
}

export const isAt = ({ branch }: FollowedBranch, ref: unknown): boolean =>
  ref === (branch.startsWith('refs/') ? branch : `refs/heads/${branch}`);
