import fs from 'node:fs/promises';
import path from 'node:path';
import { digest } from '../api/object.ts';
import { DEFAULT_SOURCE_BRANCH, type Source } from '../api/source.ts';
import type { Settings } from '../daemon/settings.ts';
import { refuseForeignBranch } from '../deliver/git/branch.ts';
import { parseLocation, refOf } from '../git/location.ts';
import { Remote } from '../git/remote.ts';
import { Store, type StoreOptions } from '../git/store.ts';
import { shortRevision } from '../report/words.ts';
import type { SourceTree } from '../source/whole.ts';
import { type Published, readPublished } from '../state/published.ts';
import { Examination } from './diagnosis.ts';

export type FetchedCommit = SourceTree & { readonly revision: string };

const FETCH_REMEDY = 'Check --repo, the token or SSH key, and the network from here.';
const SOURCE_REMEDY = "Check the source's repo and branch in berth.yaml, and its token in --source-credentials.";
const PUSH_REMEDY = 'Give Berth a token or a key that may push to the repository.';
export const FOREIGN_REMEDY = 'Check that --repo, --branch, --path and the hub belong together.';

/** Fetches into a scratch folder, and finds out what it can about pushing without a push. */
export class GitCheck {
  readonly examination = new Examination('git');
  readonly #stores: Store[] = [];
  readonly #closing = new AbortController();
  /** The store of the main repository, once it has answered. */
  source?: Store;
  published?: Published;

  constructor(
    private readonly settings: Settings,
    private readonly scratch: string,
  ) {}

  /** The tip of the branch, if it may be built. */
  async head(): Promise<FetchedCommit | undefined> {
    const { examination } = this;
    const { remote, branch, statusBranch, delivery } = this.settings;
    const store = await this.#open('source', remote);
    const fetched = await examination.attempt(FETCH_REMEDY, async () => ({ tip: await store.fetch(branch) }));
    if (!fetched) return undefined;
    this.source = store;
    const head = await this.#trusted(store, fetched.tip, remote, branch, 'Push it, or name another with --branch.');
    await examination.attempt('Restore the branch, or name another with --status-branch.', async () => {
      const tip = await store.fetch(statusBranch);
      this.published = tip ? await readPublished(store.tree(tip), statusBranch) : undefined;
    });
    await this.#rehearse(remote, statusBranch, '--status-branch');
    if (delivery.mode === 'git') await this.#rehearse(delivery.deployRemote, delivery.deployBranch, '--deploy-branch');
    if (remote.sign) examination.ok('The key of --signing-key signs.');
    return head;
  }

  /** The files of a source in another repository. Undefined once it has been noted why there are none. */
  async treeOf({ name, repo, branch = DEFAULT_SOURCE_BRANCH }: Source): Promise<SourceTree | undefined> {
    if (repo === undefined) return undefined;
    const fetch = async () => {
      const remote = this.settings.sourceRemote(repo);
      const store = await this.#open(`source-${digest(name)}`, remote);
      return this.#trusted(store, await store.fetch(branch), remote, branch, SOURCE_REMEDY);
    };
    return this.examination.attempt(SOURCE_REMEDY, fetch, `The source ${name}: `);
  }

  async checkDeployOwner(installation: string): Promise<void> {
    const { mode, deployRemote, deployBranch, repoMoved } = this.settings.delivery;
    if (mode !== 'git' || repoMoved) return;
    const store = await this.#open('deploy', deployRemote);
    // A repository that does not answer has been reported by the rehearsal.
    const tip = await store.fetch(deployBranch, 1).catch(() => undefined);
    const message = tip && (await store.commitMessage(tip));
    await this.examination.attempt(FOREIGN_REMEDY, async () =>
      refuseForeignBranch(deployBranch, message, installation),
    );
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all(this.#stores.map((store) => store.close()));
  }

  async #open(name: string, remote: StoreOptions): Promise<Store> {
    const store = await Store.open(path.join(this.scratch, name), remote);
    this.#stores.push(store);
    return store;
  }

  /** As in the daemon, no file of a commit is read before its signature has been accepted. */
  async #trusted(store: Store, revision: string | undefined, { url }: StoreOptions, branch: string, ifAbsent: string) {
    const { examination } = this;
    const { display } = parseLocation(url);
    if (!revision) return void examination.fault('error', `${display} has no branch ${branch}.`, ifAbsent);
    const at = `${branch} of ${display} is at ${shortRevision(revision)}`;
    const remedy = 'Push a commit that is signed by a trusted key, or add its key to --trusted-signers.';
    const verify = async () => ({ distrust: await store.distrustOf(revision) });
    const verified = await examination.attempt(remedy, verify, `${at}, whose signature cannot be verified. `);
    if (!verified) return undefined;
    const { distrust } = verified;
    if (distrust) return void examination.fault('error', `${at}, which is not trusted: ${distrust.detail}.`, remedy);
    examination.ok(`${at}${store.verifies ? ', signed by a trusted key' : ''}.`);
    return { revision, tree: store.tree(revision) };
  }

  async #rehearse(options: StoreOptions, branch: string, flag: string): Promise<void> {
    const { examination } = this;
    const remote = new Remote(options, this.#closing.signal);
    const { location } = remote;
    await examination.attempt(PUSH_REMEDY, async () => {
      await remote.rehearsePush(refOf(branch));
      // A local Git offers to take a push without trying its own folder.
      if (location.kind === 'local') await fs.access(location.path, fs.constants.W_OK).catch(unlessAbsent);
      for (let outer = path.posix.dirname(branch); outer !== '.'; outer = path.posix.dirname(outer)) {
        if (!(await remote.download(refOf(outer), async () => undefined)).tip) continue;
        const message = `Git cannot make ${branch} while there is a branch ${outer}.`;
        return examination.fault('error', message, `Delete that branch, or name another with ${flag}.`);
      }
      examination.ok(`The credentials may push. Whether a rule or a hook protects ${branch} shows only in a push.`);
    });
  }
}

/** Git also finds a repository by its name without `.git`. */
function unlessAbsent(error: NodeJS.ErrnoException): void {
  if (error.code !== 'ENOENT') throw error;
}
