import { askGit } from '../git/command.ts';
import { parseLocation } from '../git/location.ts';
import { baseOf } from '../source/files.ts';
import type { Remarks } from './proposal.ts';

/** `host/owner/name`, the same over HTTPS and SSH. Undefined for a local path, and for what is no address. */
function addressOf(url: string): string | undefined {
  try {
    const location = parseLocation(url);
    if (location.kind === 'local') return undefined;
    const [host, path] =
      location.kind === 'http' ? [location.url.hostname, location.url.pathname] : [location.host, location.path];
    return `${host}/${path.replace(/^\/+|(\.git)?\/*$/g, '')}`.toLowerCase();
  } catch {
    return undefined;
  }
}

/** The addresses and branches by which manifests may mean the repository that they are in. */
export class GitIdentity {
  readonly #addresses = new Set<string>();
  readonly #guessed = new Set<string>();
  readonly #branches = new Set(['', 'HEAD', 'main', 'master']);

  static async of(root: string | undefined): Promise<GitIdentity> {
    const identity = new GitIdentity();
    if (!root) return identity;
    const remotes = await askGit(root, ['config', '--get-regexp', '^remote\\..*\\.url$']);
    const branch = await askGit(root, ['symbolic-ref', '--quiet', '--short', 'HEAD']);
    for (const line of remotes?.split('\n') ?? []) identity.add(line.slice(line.indexOf(' ') + 1));
    if (branch) identity.#branches.add(branch);
    return identity;
  }

  add(url: string, branch = ''): void {
    const address = addressOf(url);
    if (address) this.#addresses.add(address);
    this.#branches.add(branch.replace(/^refs\/heads\//, ''));
  }

  /**
   * A fork, a mirror or a downloaded copy has no remote of the address that its manifests name. There, a folder that
   * both have decides, and the user is told.
   */
  isThis(url: string, hasItsFolder: boolean, toCheck: Remarks): boolean {
    const address = addressOf(url) ?? url;
    if (this.#addresses.has(address) || this.#guessed.has(address)) return true;
    const known = [...this.#addresses, ...this.#guessed];
    if (!hasItsFolder || (known.length > 0 && !known.some((one) => baseOf(one) === baseOf(address)))) return false;
    this.#guessed.add(address);
    toCheck.add('Taken for this repository, which has its folders but no such Git remote.', url);
    return true;
  }

  isThisBranch(revision: string): boolean {
    return this.#branches.has(revision.replace(/^refs\/heads\//, ''));
  }
}
