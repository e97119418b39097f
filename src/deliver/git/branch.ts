import { FIELD_MANAGER } from '../../api/marks.ts';
import { isRecord, type KubeObject, keyOf, type ResourceRef, refOf, timestamp, valueAt } from '../../api/object.ts';
import type { Live } from '../../api/repository.ts';
import { parseYaml, toYaml } from '../../api/yaml.ts';
import { recordedClusters } from '../../changes/record.ts';
import type { BindingChange, ChangeSet } from '../../changes/types.ts';
import { StaleTipError, type Store } from '../../git/store.ts';
import { obtain } from '../../lib/collections.ts';
import { isDue, pace } from '../../lib/pace.ts';
import { namesOf } from '../../plan/targets.ts';
import type { Plan } from '../../plan/types.ts';
import { bareBinding } from '../bare-binding.ts';
import type { Context } from '../types.ts';
import { type Content, type Folder, Folders, isBornProtected } from './folders.ts';
import { isObjectFile, neverPruned, objectFile, pathOf, placeOf } from './layout.ts';

/** How long Argo CD or Flux is given to see that an object must not be pruned, before its file goes. */
const HANDOVER_MS = 86_400_000;

/** With no content, a deletion. */
type Edit = readonly [cluster: string, file: string, content?: Content];

/** The branch that Argo CD or Flux pulls. */
export class DeployBranch {
  readonly #folders = new Folders();
  #tip?: string;
  /** The blob ids of Berth's files at the tip, by cluster and file. */
  #stored = new Map<string, Map<string, string>>();
  #fresh = false;
  /** Whether the bindings are known to record every file. */
  #accounted = false;

  constructor(
    private readonly store: Store,
    private readonly branch: string,
    private readonly context: Context,
  ) {}

  async refresh(): Promise<void> {
    if (this.#fresh) return;
    const tip = await this.store.fetch(this.branch);
    if (tip !== this.#tip) {
      const entries = tip ? await this.store.tree(tip).list() : [];
      [this.#tip, this.#stored, this.#accounted] = [tip, new Map(), false];
      for (const { path, type, id } of entries) {
        const place = placeOf(path);
        if (place) this.#folderOf(place.cluster).set(place.file, type === 'file' ? id : type);
        if (isDue()) await pace();
      }
    }
    this.#fresh = true;
  }

  /** Has the next pass look at the remote again, in case someone has changed the branch. */
  expire(): void {
    this.#fresh = false;
  }

  holds(cluster: string, resource: ResourceRef): boolean {
    return this.#has(cluster, objectFile(resource));
  }

  /**
   * Adds the files that no binding records and no plan wants, as copies that are leaving. A crash between the two
   * branches' pushes leaves them, and so does a lost status branch. They pass the gate like any other removal.
   */
  async withOrphans(live: Live, plan: Plan, now: number): Promise<Live> {
    if (this.#accounted || this.#stored.size === 0) return live;
    const unknown = new Map([...this.#stored].map(([cluster, files]) => [cluster, new Set(files.keys())]));
    const cross = async (resource: ResourceRef, clusters: readonly string[]) => {
      for (const cluster of clusters) unknown.get(cluster)?.delete(objectFile(resource));
      await pace();
    };
    for (const binding of live.bindings) await cross(binding.spec.resource, recordedClusters(binding));
    for (const { resource, clusters } of plan.bindings) await cross(resource, namesOf(clusters));

    const bindings = new Map(live.bindings.map((binding) => [keyOf(binding.spec.resource), binding]));
    for (const [fromCluster, files] of unknown) {
      for (const file of [...files].filter(isObjectFile)) {
        const object = await this.#read(fromCluster, file);
        if (!object || objectFile(refOf(object)) !== file) continue;
        const binding = bindings.get(keyOf(refOf(object))) ?? bareBinding(object);
        const task = { fromCluster, producer: FIELD_MANAGER, reason: 'NotRecorded', creationTimestamp: timestamp(now) };
        const gracefulEvictionTasks = [...(binding.spec.gracefulEvictionTasks ?? []), task];
        bindings.set(keyOf(refOf(object)), { ...binding, spec: { ...binding.spec, gracefulEvictionTasks } });
      }
    }
    return { ...live, bindings: [...bindings.values()] };
  }

  /** Commits what changed. After `raced`, someone else has pushed first and the pass has to be made again. */
  async push(
    plan: Plan,
    changes: ChangeSet,
    isPaused: (cluster: string) => boolean,
    message: string,
    now: number,
  ): Promise<'committed' | 'unchanged' | 'raced'> {
    const wanted = await this.#folders.wanted(plan, changes, {
      clusters: () => this.#stored.keys(),
      has: (cluster, file) => this.#has(cluster, file),
      handOver: (cluster, change) => this.#handOver(cluster, change, now),
    });
    const edits: Edit[] = [];
    for (const [cluster, folder] of wanted) {
      if (!isPaused(cluster)) for (const edit of this.#editsTo(cluster, folder)) edits.push(edit);
      await pace();
    }
    const { would } = this.context;
    if (would) {
      for (const [cluster, file, content] of edits) {
        const verb = this.#has(cluster, file) ? 'update' : 'create';
        would(
          content
            ? `${verb} ${pathOf(cluster, file)} on ${this.branch}`
            : `remove ${pathOf(cluster, file)} from ${this.branch}`,
        );
      }
      return 'unchanged';
    }
    const result = edits.length > 0 ? await this.#commit(edits, message) : 'unchanged';
    this.#accounted ||= result !== 'raced';
    return result;
  }

  *#editsTo(cluster: string, folder: Folder): Generator<Edit> {
    const stored = this.#stored.get(cluster);
    for (const [file, content] of folder)
      if (content && content.id !== stored?.get(file)) yield [cluster, file, content];
    for (const file of stored?.keys() ?? []) if (!folder.has(file)) yield [cluster, file];
  }

  async #commit(edits: readonly Edit[], message: string): Promise<'committed' | 'raced'> {
    const texts = new Map<string, string | undefined>();
    for (const [cluster, file, content] of edits) {
      texts.set(pathOf(cluster, file), content?.text);
      if (isDue()) await pace();
    }
    this.context.beforeWrite();
    this.#fresh = false;
    const tip = await this.store
      .edit(this.branch, this.#tip, texts, message)
      .catch((error) => (error instanceof StaleTipError ? undefined : Promise.reject(error)));
    if (!tip) return 'raced';
    for (const [cluster, file, content] of edits) {
      if (content) this.#folderOf(cluster).set(file, content.id);
      else this.#folderOf(cluster).delete(file);
      if (isDue()) await pace();
    }
    [this.#tip, this.#fresh] = [tip, true];
    this.context.log.info({ commit: tip }, 'manifests committed');
    return 'committed';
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
