import { recordedClusters } from '../../api/binding.ts';
import type { Config } from '../../api/config.ts';
import { ON_REMOVAL_ANNOTATION } from '../../api/marks.ts';
import { isRecord, type KubeObject, type ResourceRef, timestamp, valueAt } from '../../api/object.ts';
import { onRemovalOf } from '../../api/roles.ts';
import type { Stored } from '../../api/state.ts';
import { contains } from '../../api/values.ts';
import { parseYaml, toYaml } from '../../api/yaml.ts';
import { currentName } from '../../decide/renames.ts';
import type { BindingChange, Decision, FoundCopy, FoundObject } from '../../decide/types.ts';
import type { Edits } from '../../git/edit.ts';
import { StaleTipError, type Store } from '../../git/store.ts';
import { obtain } from '../../lib/collections.ts';
import { RetryError } from '../../lib/retry.ts';
import type { Runtime } from '../../lib/runtime.ts';
import { shouldYield, yieldIfDue } from '../../lib/yield.ts';
import { type Item, itemOf } from '../../plan/item.ts';
import { shortRevision } from '../../report/words.ts';
import type { Tree, TreeEntry } from '../../source/tree.ts';
import { type Content, type Folder, Folders, isBornProtected } from './folders.ts';
import { isObjectFile, neverPruned, objectFile, pathOf, placeOf, SOURCE_IGNORE } from './layout.ts';
import type { Puller } from './order-marks.ts';

/** How long Argo CD or Flux is given to see that an object must not be pruned, before its file goes. */
const HANDOVER_MS = 86_400_000;

const TRAILER = 'Berth-Installation';
const SOURCE_TRAILER = 'Source-Revision';
/** On a commit that leaves the manifests as they were: when those were written. */
const PLACED_TRAILER = 'Berth-Placed-At';

const trailerIn = (message: string, name: string): string | undefined =>
  new RegExp(`^${name}: (.+)$`, 'm').exec(message)?.[1];

/** With no content, a deletion. */
type FileEdit = readonly [cluster: string, file: string, content?: Content];

/** The branch that Argo CD or Flux pulls. */
export class DeployBranch {
  /** Told of each tip that Berth has not just pushed itself. */
  onTip?: (entries: readonly TreeEntry[], tree: Tree | undefined) => Promise<void>;
  readonly #folders = new Folders();
  #tip?: string;
  /** The blob ids of Berth's files at the tip, by cluster and file. */
  #stored = new Map<string, Map<string, string>>();
  #fresh = false;
  #loaded = false;
  /** It names the installation that made the tip. */
  #tipMessage?: string;
  /** Whether the bindings are known to record every file. */
  #accounted = false;

  constructor(
    private readonly store: Store,
    readonly name: string,
    private readonly runtime: Runtime,
    /** Whether a branch that another installation wrote is taken over. */
    private readonly takesOver = false,
  ) {}

  async refresh(): Promise<void> {
    if (!this.#fresh) await this.#load();
    if (!this.takesOver) refuseForeignBranch(this.name, this.#tipMessage, this.runtime.installation());
    this.#fresh = true;
  }

  /** For a start, when it is not yet known which installation this is. Only a pass looks again. */
  async loadOnce(): Promise<void> {
    if (!this.#loaded) await this.#load();
  }

  async #load(): Promise<void> {
    const tip = await this.store.fetch(this.name);
    if (tip !== this.#tip) {
      const tree = tip ? this.store.tree(tip) : undefined;
      const entries = (await tree?.list()) ?? [];
      await this.onTip?.(entries, tree);
      this.#tipMessage = await this.#messageOf(tip);
      [this.#tip, this.#stored, this.#accounted] = [tip, new Map(), false];
      for (const { path, type, id } of entries) {
        const place = placeOf(path);
        if (place) this.#folderOf(place.cluster).set(place.file, type === 'file' ? id : type);
        if (shouldYield()) await yieldIfDue();
      }
    }
    this.#loaded = true;
  }

  /** Has the next pass look at the remote again, in case someone has changed the branch. */
  resync(): void {
    this.#fresh = false;
  }

  stop(): void {
    void this.store.close();
  }

  has(cluster: string, resource: ResourceRef): boolean {
    return this.#has(cluster, objectFile(resource));
  }

  /** The objects with files that no binding records, as after the loss of the status branch. */
  async unrecorded({ bindings, state }: Stored, { kinds }: Config): Promise<FoundObject[]> {
    if (this.#accounted || !this.#tip) return [];
    const folders = [...this.#stored].filter(([cluster]) => currentName(state.renamed, cluster) === cluster);
    const recorded = new Map(bindings.map((binding) => [objectFile(binding.spec.resource), recordedClusters(binding)]));
    const unknown = new Set<string>();
    for (const [cluster, files] of folders) {
      for (const file of files.keys())
        if (isObjectFile(file) && !recorded.get(file)?.includes(cluster)) unknown.add(file);
      if (shouldYield()) await yieldIfDue();
    }
    const writtenAt = await this.#placedAt();
    const found: FoundObject[] = [];
    for (const file of unknown) {
      // Many clusters have the same text.
      const items = new Map<string | undefined, Item | undefined>();
      const copies: FoundCopy[] = [];
      for (const [cluster, files] of folders.filter(([, all]) => all.has(file))) {
        const blob = files.get(file);
        if (!items.has(blob))
          items.set(blob, await this.#read(cluster, file).then((object) => object && itemOf({ object }, kinds)));
        const item = items.get(blob);
        if (item && objectFile(item.resource) === file)
          copies.push({ cluster, replicas: item.replicas, origin: 'file' });
      }
      const item = [...items.values()].find((each) => each && objectFile(each.resource) === file);
      const lacking = (recorded.get(file) ?? []).filter((cluster) => !this.#has(cluster, file));
      if (item)
        found.push({
          resource: item.resource,
          onRemoval: onRemovalOfFile(item.source?.object as KubeObject),
          copies,
          lacking,
          writtenAt,
        });
      if (shouldYield()) await yieldIfDue();
    }
    return found;
  }

  /** Commits what changed. It fails as raced when someone else has pushed first. */
  async push(
    { plan, changes, state: { revision = '', renamed = {} }, pausedClusters }: Decision,
    puller: Puller,
  ): Promise<void> {
    const { writer, clock, replan } = this.runtime;
    const wanted = await this.#folders.wanted(
      plan,
      changes,
      {
        clusters: () => this.#stored.keys(),
        has: (cluster, file) => this.#has(cluster, file),
        formerText: (cluster, file) =>
          this.#textOf(
            Object.keys(renamed).find((former) => renamed[former] === cluster && this.#has(former, file)) ?? cluster,
            file,
          ),
        handOver: (cluster, change) => this.#handOver(cluster, change, clock.now()),
      },
      puller,
    );
    // Argo CD or Flux may still pull a renamed cluster's old folder, and would prune whatever left it.
    for (const [former, name] of Object.entries(renamed)) {
      const folder = wanted.get(name);
      if (folder && this.#stored.has(former)) wanted.set(former, folder);
      else wanted.delete(former);
    }
    const edits: FileEdit[] = [];
    for (const [cluster, folder] of wanted) {
      for (const edit of pausedClusters.includes(currentName(renamed, cluster)) ? [] : this.#editsTo(cluster, folder)) {
        const [, file, content] = edit;
        const verb = !content ? 'remove' : this.#has(cluster, file) ? 'update' : 'create';
        const action = `${verb} ${pathOf(cluster, file)} ${content ? 'on' : 'from'} ${this.name}`;
        await writer.write(action, async () => edits.push(edit));
        if (shouldYield()) await yieldIfDue();
      }
    }
    if (edits.length > 0) {
      await this.#commit(edits, `Place ${shortRevision(revision)}\n\n${SOURCE_TRAILER}: ${revision}\n`);
      // The record of a copy goes in the pass after its file has.
      if (changes.removals.length > 0) replan();
    }
    this.#accounted = true;
  }

  /** Commits files outside the clusters' folders. The tip goes on saying what the manifests come from, and when. */
  async commitBeside(texts: Edits, subject: string): Promise<void> {
    const revision = trailerIn(await this.#messageOf(this.#tip), SOURCE_TRAILER);
    const placedAt = await this.#placedAt();
    const trailers = [
      revision === undefined ? '' : `${SOURCE_TRAILER}: ${revision}\n`,
      placedAt === undefined ? '' : `${PLACED_TRAILER}: ${timestamp(placedAt)}\n`,
    ];
    [this.#tip, this.#fresh] = [await this.#edit(texts, `${subject}\n\n${trailers.join('')}`), true];
  }

  async #placedAt(): Promise<number | undefined> {
    if (!this.#tip) return undefined;
    const carried = Date.parse(trailerIn(await this.#messageOf(this.#tip), PLACED_TRAILER) ?? '');
    return Number.isNaN(carried) ? this.store.commitTime(this.#tip) : carried;
  }

  async #messageOf(commit: string | undefined): Promise<string> {
    return (commit && (await this.store.commitMessage(commit))) ?? '';
  }

  *#editsTo(cluster: string, folder: Folder): Generator<FileEdit> {
    const stored = this.#stored.get(cluster);
    for (const [file, content] of folder)
      if (content && content.id !== stored?.get(file)) yield [cluster, file, content];
    // That file may be the user's own, or be needed for a renamed cluster's former name.
    for (const file of stored?.keys() ?? []) if (!folder.has(file) && file !== SOURCE_IGNORE) yield [cluster, file];
  }

  async #commit(edits: readonly FileEdit[], message: string): Promise<void> {
    const texts = new Map<string, string | undefined>();
    for (const [cluster, file, content] of edits) {
      texts.set(pathOf(cluster, file), content?.text);
      if (shouldYield()) await yieldIfDue();
    }
    const tip = await this.#edit(texts, message);
    for (const [cluster, file, content] of edits) {
      if (content) this.#folderOf(cluster).set(file, content.id);
      else this.#folderOf(cluster).delete(file);
      if (shouldYield()) await yieldIfDue();
    }
    [this.#tip, this.#fresh] = [tip, true];
    this.runtime.log.info({ commit: tip }, 'manifests committed');
  }

  /** `message` ends in its trailers. */
  #edit(texts: Edits, message: string): Promise<string> {
    this.runtime.writer.check();
    this.#fresh = false;
    const signed = `${message}${TRAILER}: ${this.runtime.installation()}\n`;
    return this.store.edit(this.name, this.#tip, texts, signed).catch((error) => {
      throw error instanceof StaleTipError ? new RetryError('raced', error.message) : error;
    });
  }

  /** A released object's file can go once the object is known to be marked against pruning. */
  async #handOver(cluster: string, { resource, record }: BindingChange, now: number): Promise<string | undefined> {
    const file = objectFile(resource);
    const object = await this.#read(cluster, file);
    if (!object || isBornProtected(object)) return undefined;
    const since = record?.spec.gracefulEvictionTasks?.find(
      ({ fromCluster }) => fromCluster === cluster,
    )?.creationTimestamp;
    const text = toYaml(neverPruned(object));
    const marked = text === (await this.#textOf(cluster, file));
    return marked && now > Date.parse(since ?? '') + HANDOVER_MS ? undefined : text;
  }

  #has(cluster: string, file: string): boolean {
    return this.#stored.get(cluster)?.has(file) === true;
  }

  #folderOf(cluster: string): Map<string, string> {
    return obtain(this.#stored, cluster, () => new Map());
  }

  async #textOf(cluster: string, file: string): Promise<string | undefined> {
    return this.#tip && this.#has(cluster, file) ? this.store.readText(this.#tip, pathOf(cluster, file)) : undefined;
  }

  /** Undefined for a file that is gone, or that holds no object. */
  async #read(cluster: string, file: string): Promise<KubeObject | undefined> {
    const text = await this.#textOf(cluster, file);
    try {
      const value = parseYaml(text ?? '');
      const named = [['apiVersion'], ['kind'], ['metadata', 'name']].every(
        (at) => typeof valueAt(value, at) === 'string',
      );
      return isRecord(value) && named ? (value as KubeObject) : undefined;
    } catch {
      return undefined;
    }
  }
}

/** A file that already tells both tools not to prune can simply go. */
function onRemovalOfFile(object: KubeObject): string | undefined {
  const { metadata } = object;
  return contains(object, neverPruned(object)) ? metadata.annotations?.[ON_REMOVAL_ANNOTATION] : onRemovalOf(metadata);
}

/** Throws if the commit with this message, the tip of a deploy branch, was made by another installation. */
export function refuseForeignBranch(name: string, message: string | undefined, installation: string): void {
  const owner = trailerIn(message ?? '', TRAILER);
  if (!owner || owner === installation) return;
  throw new Error(
    `The branch ${name} belongs to the installation ${owner}. Going on would remove its manifests. Use another --deploy-branch, or if this is the same fleet in a new place, start once with --repo-moved.`,
  );
}
