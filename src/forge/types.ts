import type { CheckResult } from '../report/delivery-status.ts';

export const FORGE_KINDS = ['github', 'gitlab', 'gitea'] as const;
export type ForgeKind = (typeof FORGE_KINDS)[number];

/** Where a repository is on a forge. */
export interface ForgeAddress {
  readonly kind: ForgeKind;
  /** The root of the REST API, with no slash at its end. */
  readonly api: string;
  /** Such as `acme/fleet`. */
  readonly project: string;
}

export interface Comment {
  readonly id: number;
  readonly body: string;
  readonly author: string | undefined;
}

export interface PullRequest {
  readonly open: boolean;
  /** The branch that it would be merged into. */
  readonly base: string;
  /** Its newest commit. */
  readonly head: string;
}

export interface CommitStatus extends CheckResult {
  readonly context: string;
  readonly url?: string;
  /** The pull request, or else the branch, that the commit is judged for. GitLab keeps statuses apart by it. */
  readonly pull?: number;
  readonly branch?: string;
}

export interface Forge {
  /** In bytes. */
  readonly commentLimit: number;
  /** The Git ref of a pull request's head. */
  pullRef(pull: number): string;
  pullRequest(pull: number): Promise<PullRequest>;
  /** The login that the token writes as. */
  self(): Promise<string>;
  comments(pull: number): AsyncIterable<Comment>;
  addComment(pull: number, body: string): Promise<void>;
  editComment(pull: number, id: number, body: string): Promise<void>;
  deleteComment(pull: number, id: number): Promise<void>;
  setStatus(commit: string, status: CommitStatus): Promise<void>;
  /** Whether the commit shows this state and description already. */
  hasStatus(commit: string, status: CommitStatus): Promise<boolean>;
}
