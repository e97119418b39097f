import fs from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Command, OptionValues } from 'commander';
import { undecrypted } from '../api/encrypted.ts';
import { timestamp } from '../api/object.ts';
import { messageOf } from '../api/problem.ts';
import { NO_LIVE_STATE, type Repository } from '../api/repository.ts';
import { unreadIn } from '../api/tenancy.ts';
import { Checkout, openCheckout } from '../git/checkout.ts';
import { askGit } from '../git/command.ts';
import { userCache } from '../lib/cache-home.ts';
import { NONE, sortedSet } from '../lib/collections.ts';
import type { Redactor } from '../lib/redact.ts';
import { withoutFederatedAutoscalers } from '../plan/autoscaling/karmada.ts';
import { plan } from '../plan/planner.ts';
import { checkPlugin, type Plugin } from '../plan/plugin.ts';
import type { Plan, Snapshot } from '../plan/types.ts';
import { someOf } from '../plan/words.ts';
import type { LiveState } from '../preview/comparison.ts';
import type { SourceTrees } from '../preview/source-trees.ts';
import { asRecorded } from '../preview/source-trees.ts';
import { rootErrorsOf } from '../report/attribution.ts';
import type { LiveOrigin } from '../report/comparison.ts';
import { sourceBranchesOf } from '../report/other-repositories.ts';
import { redactorFor } from '../report/outcome.ts';
import { duration, noSuch, shortRevision } from '../report/words.ts';
import type { ChartSurvey } from '../source/charts/relock.ts';
import { folderTree } from '../source/folder.ts';
import { readLivePath } from '../source/live.ts';
import type { ReaderOptions } from '../source/options.ts';
import type { ReadOptions } from '../source/reader.ts';
import type { Tree } from '../source/tree.ts';
import type { WholeReadOptions } from '../source/whole.ts';
import { WholeReader } from '../source/whole.ts';
import { type Published, readPublished } from '../state/published.ts';
import { tell, withProgress } from './output.ts';
import type { SourceAccessFlags } from './source-access.ts';
import { addSourceAccessOptions, openSourceTrees } from './source-access.ts';

export const DEFAULT_STATUS_BRANCH = 'berth/status';

export interface ReadingOptions extends ReaderOptions, SourceAccessFlags {
  ref?: string;
  /** False for `--no-live`. */
  live?: string | false;
  plugin?: string[];
  statusBranch?: string;
  /** A commit of the status branch to take for its tip, and the time to take for now. */
  past?: { readonly commit: string; readonly time: number };
}

export interface Loaded {
  readonly repository: Repository;
  readonly snapshot: Snapshot;
  /** Knows the repository's Secrets. */
  readonly redactor: Redactor;
  /** Absent when there is no live state. */
  readonly state?: LiveState;
  /** The same with nothing decrypted. */
  withoutKey(): Promise<Loaded>;
}

/** `diff` names its commits by other flags, so it leaves `--ref` out. */
export function addReadingOptions<Args extends unknown[], Flags extends OptionValues>(
  command: Command<Args, Flags>,
  { ref = true } = {},
) {
  if (ref) command.option('--ref <ref>', 'read this commit, branch or tag instead of the working tree');
  command
    .option('--live <path>', 'a file or folder of Clusters and bindings, as kubectl get -o yaml prints them')
    .option('--no-live', 'use no live state, even if there is a status branch')
    .option('--status-branch <name>', 'where live state is found without --live', DEFAULT_STATUS_BRANCH)
    .option('--plugin <file>', 'load a placement plugin; may be repeated', repeated)
    .option('--allow-exec', 'let kustomize run exec plugins')
    .option('--allow-remote-bases', 'let kustomize download remote bases')
    .option('--allow-outside', 'let kustomize read paths outside the repository');
  return addSourceAccessOptions(command) as Command<Args, Flags & ReadingOptions>;
}

/** Where a snapshot's objects go under a delivery. */
export function planUnder(mode: LiveState['mode'], snapshot: Snapshot): Plan {
  const { repository } = snapshot;
  return plan(mode === 'karmada' ? { ...snapshot, repository: withoutFederatedAutoscalers(repository) } : snapshot);
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export async function loadPlugins(files: readonly string[] = []): Promise<Plugin[]> {
  const plugins: Plugin[] = [];
  for (const file of new Set(files.map((name) => path.resolve(name)))) {
    try {
      if (!fs.existsSync(file)) throw new Error('there is no such file.');
      const plugin = checkPlugin((await import(pathToFileURL(file).href)).default);
      if (plugins.some(({ name }) => name === plugin.name)) throw new Error(`another is named ${plugin.name} too.`);
      plugins.push(plugin);
    } catch (error) {
      throw new Error(`Cannot load the plugin ${file}: ${messageOf(error)}`);
    }
  }
  return plugins;
}

/** A folder, the repository around it if there is one, and a reader that keeps its caches between reads. */
export class Workspace {
  readonly #reader: WholeReader;
  #published?: Published & { tip: string; time: number };

  private constructor(
    readonly folder: string,
    readonly checkout: Checkout | undefined,
    readonly plugins: readonly Plugin[],
    readonly trees: SourceTrees,
    private readonly options: ReadingOptions,
  ) {
    this.#reader = new WholeReader({ ...options, chartCache: userCache('charts') });
  }

  static async open(folder: string, options: ReadingOptions): Promise<Workspace> {
    const checkout = await (options.ref === undefined ? checkoutOf(folder) : checkoutAround(folder));
    return new Workspace(folder, checkout, await loadPlugins(options.plugin), await openSourceTrees(options), options);
  }

  /** The checkout, for a flag that makes no sense without one. */
  checkoutFor(flag: string): Checkout {
    if (!this.checkout) throw new Error(`${flag} needs a Git repository, and ${path.resolve(this.folder)} is in none.`);
    return this.checkout;
  }

  /** Reads this folder out of a tree of the whole repository, so that a kustomization may reach a base beside it. */
  read(tree: Tree, options: WholeReadOptions): Promise<Repository> {
    const folder = options.folder ?? this.checkout?.folder;
    return withProgress('Reading files', (onProgress) => this.#reader.read(tree, { ...options, folder, onProgress }));
  }

  readRoot(tree: Tree, options: ReadOptions): Promise<Repository> {
    return this.#reader.root.read(tree, options);
  }

  /** Throws for a `--source-checkout` that it has no use for. A broken berth.yaml may be why, and says so itself. */
  checkCheckouts(repository: Repository): void {
    if (rootErrorsOf(repository).length > 0) return;
    const known = sourceBranchesOf(repository.config).flatMap(({ sources }) => sources);
    const stray = [...this.trees.checkouts.keys()].find((name) => !known.includes(name));
    if (stray) throw new Error(`--source-checkout: ${noSuch('source with a repo called', stray, known)}`);
  }

  async surveyCharts(): Promise<ChartSurvey> {
    const { tree, folder } = await this.current();
    return this.#reader.root.surveyCharts(tree, folder);
  }

  async liveState(): Promise<LiveState | undefined> {
    const { live, statusBranch = DEFAULT_STATUS_BRANCH } = this.options;
    if (live === false) return undefined;
    if (live !== undefined) return liveFileState(live);
    const tip = this.options.past?.commit ?? (await this.checkout?.branchTip(statusBranch));
    if (!this.checkout || !tip) {
      if (statusBranch === DEFAULT_STATUS_BRANCH) return undefined;
      throw new Error(`There is no branch ${statusBranch} here. Fetch it, or pass --no-live.`);
    }
    if (this.#published?.tip !== tip) {
      const published = await readStatusBranch(this.checkout.tree(tip), statusBranch);
      this.#published = { ...published, tip, time: await this.checkout.commitTime(tip) };
    }
    const state = liveStateOf(this.#published, statusBranch, this.#published.time);
    const { past, ref = '' } = this.options;
    if (past)
      return { ...state, remark: `As it stood at ${timestamp(past.time)}, under commit ${shortRevision(ref)}.` };
    const age = duration(state.liveOrigin.ageMs);
    return { ...state, remark: `Using live state from ${statusBranch} as last fetched; it changed ${age} ago.` };
  }

  async load(): Promise<Loaded> {
    const state = await this.liveState();
    const { tree, folder } = await this.current();
    const reading = this.trees.reading(this.checkout, state);
    const sources = this.options.past ? asRecorded(reading) : reading;
    const repository = await this.read(tree, { folder, clusters: state?.live.clusters, ...sources });
    this.checkCheckouts(repository);
    const snapshot = {
      repository,
      live: state?.live ?? NO_LIVE_STATE,
      now: this.options.past?.time ?? Date.now(),
      plugins: this.plugins,
      salt: state?.state?.salt,
      unread: unreadIn(repository),
    };
    const withoutKey = () =>
      new Workspace(this.folder, this.checkout, this.plugins, this.trees, { ...this.options, sops: undefined }).load();
    return { repository, snapshot, redactor: redactorFor(repository), state, withoutKey };
  }

  /** The working tree, or `--ref`. */
  async current(): Promise<{ tree: Tree; folder: string }> {
    if (this.options.ref !== undefined) {
      const checkout = this.checkoutFor('--ref');
      return { tree: checkout.tree(await checkout.resolve(this.options.ref)), folder: checkout.folder };
    }
    const root = await this.root();
    return { tree: folderTree(root), folder: root === this.checkout?.root ? this.checkout.folder : '.' };
  }

  /** The outermost folder that a read may reach. A folder that Git ignores is no part of the repository around it. */
  async root(): Promise<string> {
    const { checkout } = this;
    if (!checkout || checkout.folder === '.') return checkout?.root ?? this.folder;
    const ignored = await askGit(checkout.root, ['check-ignore', '--', `./${checkout.folder}`]).catch(() => 'unknown');
    return ignored === undefined ? checkout.root : this.folder;
  }
}

export async function checkoutOf(folder: string): Promise<Checkout | undefined> {
  const stats = fs.statSync(folder, { throwIfNoEntry: false });
  if (!stats) throw new Error(`${folder} does not exist.`);
  if (!stats.isDirectory()) throw new Error(`${folder} is not a folder. Name the folder that holds it.`);
  return openCheckout(folder);
}

/** A commit may have a folder that the working tree has not. */
async function checkoutAround(folder: string): Promise<Checkout | undefined> {
  const place = path.resolve(folder);
  if (fs.existsSync(place)) return checkoutOf(folder);
  const outer = await checkoutAround(path.dirname(place));
  return outer && new Checkout(outer.root, path.posix.join(outer.folder, path.basename(place)));
}

export async function load(folder: string, options: ReadingOptions): Promise<Loaded> {
  const loaded = await (await Workspace.open(folder, { ...options, sops: 'try' })).load();
  const { state } = loaded;
  if (state?.remark) tell(state.remark);
  for (const { name, state: standing, revision } of loaded.repository.standings ?? NONE) {
    if (standing === 'unread') tell(`The source ${name} is left out, since no good commit of it can be read.`);
    if (standing === 'behind')
      tell(`The source ${name} is shown at its last good commit, ${shortRevision(revision ?? '')}.`);
  }
  const closed = sortedSet(undecrypted(loaded.repository.encrypted).map(({ file }) => file));
  if (closed.length > 0) tell(`Not decrypted, so read without the encrypted values: ${someOf(closed)}.`);
  if (state && options.ref !== undefined && !options.past) {
    tell(
      `The files are those of ${options.ref}, but the live state is today's, from ${state.liveOrigin.name}. ` +
        'This is what that commit would do now, not what it did. For the commit alone, pass --no-live.',
    );
  }
  return loaded;
}

export function readStatusBranch(tree: Tree, branch: string): Promise<Published> {
  return withProgress('Reading live state', () => readPublished(tree, branch));
}

export async function liveFileState(file: string): Promise<LiveState> {
  return { live: await readLivePath(file), liveOrigin: originOf(file, fs.statSync(file).mtimeMs) };
}

export function liveStateOf({ live, state, status }: Published, branch: string, time: number): LiveState {
  const { mode, observed, schedulerName, refused, revision } = status ?? {};
  return {
    live,
    state,
    liveOrigin: originOf(branch, time),
    mode,
    observed,
    schedulerName,
    keptRevision: refused && revision,
    status,
  };
}

const originOf = (name: string, time: number): LiveOrigin => ({ name, ageMs: Date.now() - time });
