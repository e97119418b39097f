import { existsSync, statSync } from 'node:fs';
import path from 'node:path';
import { messageOf } from '../api/problem.ts';
import { Checkout } from '../git/checkout.ts';
import { askGit, runGit } from '../git/command.ts';
import { refOf } from '../git/location.ts';
import { scrubUrls } from '../lib/redact.ts';
import { checkoutOf } from './load.ts';
import { tell } from './output.ts';

export function isBare(folder: string): boolean {
  return ['HEAD', 'objects', 'refs'].every((name) => existsSync(path.join(folder, name)));
}

export const isFolder = (name: string): boolean => existsSync(name) && statSync(name).isDirectory();

/** A clone and its remote. Git itself fetches, so that the user's own credentials serve, and `plan` sees the state too. */
export class StatusClone {
  private constructor(
    readonly checkout: Checkout,
    /** Absent where the repository is the one that the daemon pushes to. */
    readonly remote: string | undefined,
  ) {}

  static async open(folder: string, advice = 'Name one.'): Promise<StatusClone> {
    if (isBare(folder)) return new StatusClone(new Checkout(path.resolve(folder), '.'), undefined);
    const checkout = await checkoutOf(folder);
    if (!checkout) throw new Error(`${path.resolve(folder)} is not in a clone. ${advice}`);
    const remotes = (await runGit(checkout.root, ['remote'])).split('\n');
    return new StatusClone(checkout, remotes.includes('origin') ? 'origin' : remotes[0] || undefined);
  }

  /** Fetches those of these branches that have moved, and gives the tip of each that the remote has. */
  async fetch(branches: readonly string[], flags: readonly string[] = []): Promise<Map<string, string>> {
    const { checkout, remote } = this;
    const listed = await runGit(checkout.root, ['ls-remote', '--', remote ?? checkout.root, ...branches.map(refOf)]);
    const byRef = new Map(listed.split('\n').map((line) => line.split('\t').reverse() as [string, string]));
    const tips = new Map<string, string>();
    for (const branch of branches) {
      const [tip, local] = [byRef.get(refOf(branch)), `refs/remotes/${remote}/${branch}`];
      const fetched = () => askGit(checkout.root, ['rev-parse', '--verify', '--quiet', local]);
      if (!tip) continue;
      tips.set(branch, tip);
      if (!remote || (await fetched()) === tip) continue;
      const quietly = ['--quiet', '--no-tags', '--no-write-fetch-head', ...flags];
      await runGit(checkout.root, ['fetch', ...quietly, '--', remote, `+${refOf(branch)}:${local}`]);
      tips.set(branch, (await fetched()) ?? tip);
    }
    return tips;
  }

  /** The newest tip of the status branch. With `stale`, the remote did not answer, so it is what was fetched last. */
  async latest(branch: string): Promise<{ tip: string; stale: boolean } | undefined> {
    const failure = await this.fetch([branch]).then(
      () => undefined,
      (error) => this.failureText(branch, error),
    );
    const tip = await this.checkout.branchTip(branch);
    if (failure && !tip) throw new Error(failure);
    if (failure) tell(`${failure} This is the report as it was last fetched.`);
    return tip ? { tip, stale: failure !== undefined } : undefined;
  }

  failureText(branch: string, error: unknown): string {
    return `Cannot fetch ${branch} from ${this.remote}: ${scrubUrls(messageOf(error)).split('\n')[0]}`;
  }
}

export const noStatusBranch = (branch: string, advice = ''): Error =>
  new Error(`There is no branch ${branch}. The daemon (berth run) writes it after its first pass.${advice}`);
