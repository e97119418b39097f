import { askGit, runGit } from '../git/command.ts';
import type { Lineage } from '../report/arrival/verdict.ts';
import type { StatusClone } from './status-clone.ts';

/** Whoever can push the status branch names these, and they become arguments of git. */
const COMMIT = /^[0-9a-f]{40}\^?$/;

/** Answers from a clone, which fetches the branches that it is asked about. */
export class CloneLineage implements Lineage {
  readonly #containing = new Map<string, boolean>();
  #tips = new Map<string, string | undefined>();

  constructor(private readonly clone: StatusClone) {}

  /** For each new report, so that the clone has the commits that it names. */
  async refresh(branches: readonly string[]): Promise<void> {
    const found = branches.length > 0 ? await this.clone.fetch(branches) : undefined;
    this.#tips = new Map(branches.map((branch) => [branch, found?.get(branch)]));
  }

  async tipOf(branch: string): Promise<string | undefined> {
    return this.#tips.get(branch);
  }

  async contains(later: string, commit: string): Promise<boolean> {
    if (later === commit) return true;
    if (!COMMIT.test(later) || !COMMIT.test(commit)) return false;
    const pair = `${later} ${commit}`;
    // A commit that is missing may still be fetched, so only a real answer is kept.
    const answer =
      this.#containing.get(pair) ??
      (await this.#ask('merge-base', '--is-ancestor', commit, later).then(
        (said) => said !== undefined,
        () => undefined,
      ));
    if (answer !== undefined) this.#containing.set(pair, answer);
    return answer ?? false;
  }

  async differ(one: string, other: string, paths: readonly string[]): Promise<boolean> {
    if (!COMMIT.test(one) || !COMMIT.test(other)) return true;
    const compare = async () => {
      const literal = paths.map((path) => `:(literal)${path}`);
      return (await this.#ask('diff-tree', '--quiet', '-r', one, other, '--', ...literal)) === undefined;
    };
    return compare()
      .catch(() => this.#fetchShallow(one).then(compare))
      .catch(() => true);
  }

  async isShallow(): Promise<boolean> {
    return (await this.#ask('rev-parse', '--is-shallow-repository')) === 'true';
  }

  /** A pipeline's clone often has only its own commit. */
  async #fetchShallow(commit: string): Promise<void> {
    const { checkout, remote } = this.clone;
    if (!remote || !(await this.isShallow())) return;
    await runGit(checkout.root, [
      'fetch',
      '-q',
      '--no-tags',
      '--no-write-fetch-head',
      '--depth=1',
      '--',
      remote,
      commit,
    ]);
  }

  #ask(...args: string[]): Promise<string | undefined> {
    return askGit(this.clone.checkout.root, args);
  }
}
