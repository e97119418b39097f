import type { CheckResult } from '../report/delivery-status.ts';

/** What is posted on a pull request. */
export interface Preview extends CheckResult {
  /** The commit that it is of. */
  readonly head: string;
  readonly markdown: string;
}

/** Reads a token or a secret afresh, so that it may be rotated. */
export type SecretSource = () => Promise<string | undefined>;

/** A pull request to fetch and preview. Plain JSON, since it goes to another process. */
export interface PreviewJob {
  readonly repoUrl: string;
  readonly gitUsername?: string;
  readonly gitToken?: string;
  /** `--source-credentials`. */
  readonly sourceCredentials?: string;
  /** Set when the pull request is in this source's repository. `repoUrl` is still the main one. */
  readonly source?: { readonly name: string; readonly repo: string; readonly mainBranch: string };
  readonly cacheDir: string;
  /** The branch that it would be merged into. */
  readonly base: string;
  readonly headRef: string;
  /** The commit that the forge says `headRef` is at. */
  readonly head: string;
  readonly folder: string;
  /** Absent when no live state is to be used. */
  readonly statusBranch?: string;
  readonly pluginFiles?: readonly string[];
  /** The most bytes that the comment may have. */
  readonly commentLimit: number;
}

export type JobResult = { preview: Preview } | { error: string };
