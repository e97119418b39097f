import { FIELD_MANAGER, ON_REMOVAL_ANNOTATION } from '../../api/marks.ts';
import { isRecord, type KubeObject, keyOf, type ResourceRef, refOf, timestamp, valueAt } from '../../api/object.ts';
import type { Live } from '../../api/repository.ts';
import { parseYaml, toYaml } from '../../api/yaml.ts';
import { recordedClusters } from '../../changes/record.ts';
import { isReleased } from '../../changes/release.ts';
import type { BindingChange, ChangeSet } from '../../changes/types.ts';
import { StaleTipError, type Store } from '../../git/store.ts';
import type { Plan } from '../../plan/types.ts';
import { isDue, pace } from '../../source/pace.ts';
import { bareBinding } from '../bare-binding.ts';
import { wantOf } from '../members/want.ts';
import type { Context } from '../types.ts';
import { clusterOfFile, folderFiles, isObjectFile, neverPruned, objectFile } from './layout.ts';

/** How long Argo CD or Flux is given to see that an object must not be pruned, before its file goes. */
const HANDOVER_MS = 86_400_000;

const texts = new WeakMap<KubeObject, string>();

const isBornProtected = (object: KubeObject): boolean =>
  isReleased(object, object.metadata.annotations?.[ON_REMOVAL_ANNOTATION], false);

function textOf(manifest: KubeObject): string {
  const text = texts.get(manifest) ?? toYaml(isBornProtected(manifest) ? neverPruned(manifest) : manifest);
  texts.set(manifest, text);
  return text;
}

/** The branch that Argo CD or Flux pulls. */
export class DeployBranch {
  #tip?: string;
  #paths = new Set<string>();
  #fresh = false;
  /** What the last push asked for. Null stands for a file that was to stay as it is. */
  #pushed?: Map<string, string | null>;

  constructor(
    private readonly store: Store,
    private readonly branch: string,
    private readonly context: Context,
  ) {}

  async refresh(): Promise<void> {
    if (this.#fresh) return;
    await this.#moveTo(await this.store.fetch(this.branch));
    this.#pushed = undefined;
    this.#fresh = true;
  }

  /** Has the next pass look at the remote again, in case someone has changed the branch. */
  expire(): void {
    this.#fresh = false;
  }

  holds(cluster: string, resource: ResourceRef): boolean {
    return this.#paths.has(objectFile(cluster, resource));
  }

  /**
   * Adds the files that no binding records and no plan wants, as copies that are leaving. A crash between the two
   * branches' pushes leaves them, and so does a lost status branch. They pass the gate like any other removal.
   */
  async withOrphans(live: Live, plan: Plan, now: number): Promise<Live> {
    if (this.#pushed) return live;
    const known = new Set([
      ...live.bindings.flatMap((binding) =>
        recordedClusters(binding).map((name) => objectFile(name, binding.spec.resource)),
      ),
      ...plan.bindings.flatMap(({ resource, clusters }) => clusters.map(({ name }) => objectFile(name, resource))),
    ]);
    const bindings = new Map(live.bindings.map((binding) => [keyOf(binding.spec.resource), binding]));
    for (const path of this.#paths) {
      if (known.has(path) || !isObjectFile(path)) continue;
      const [object, fromCluster = ''] = [await this.#read(path), clusterOfFile(path)];
      if (!object || objectFile(fromCluster, refOf(object)) !== path) continue;
      const binding = bindings.get(keyOf(refOf(object))) ?? bareBinding(object);
      const task = { fromCluster, producer: FIELD_MANAGER, reason: 'NotRecorded', creationTimestamp: timestamp(now) };
      const gracefulEvictionTasks = [...(binding.spec.gracefulEvictionTasks ?? []), task];
      bindings.set(keyOf(refOf(object)), { ...binding, spec: { ...binding.spec, gracefulEvictionTasks } });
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
    const wanted = await this.#wantedFiles(plan, changes, now);
    for (const path of this.#paths) if (isPaused(clusterOfFile(path) ?? '')) wanted.set(path, null);
    for (const path of wanted.keys())
      if (!this.#paths.has(path) && isPaused(clusterOfFile(path) ?? '')) wanted.delete(path);
    const earlier = this.#pushed;
    if (earlier?.size === wanted.size && [...wanted].every(([path, text]) => earlier.get(path) === text))
      return 'unchanged';

    const { would, beforeWrite, log } = this.context;
    if (would) {
      await this.#tellOf(wanted, would);
      return 'unchanged';
    }
    const files = new Map([...wanted].filter((entry): entry is [string, string] => entry[1] !== null));
    const owns = (path: string) => clusterOfFile(path) !== undefined && wanted.get(path) !== null;
    if (files.size === 0) return 'unchanged';
    beforeWrite();
    this.#fresh = false;
    const pushed = await this.store
      .publish(this.branch, files, { message, owns, expectedTip: this.#tip ?? null })
      .catch((error) => (error instanceof StaleTipError ? undefined : Promise.reject(error)));
    if (!pushed) return 'raced';
    await this.#moveTo(pushed.tip);
    this.#fresh = true;
    this.#pushed = wanted;
    if (pushed.committed) log.info({ commit: pushed.tip }, 'manifests committed');
    return pushed.committed ? 'committed' : 'unchanged';
  }

  async #wantedFiles(plan: Plan, changes: ChangeSet, now: number): Promise<Map<string, string | null>> {
    const wanted = new Map<string, string | null>();
    // A folder outlives its cluster: Argo CD would answer its loss by deleting whatever is still there.
    const names = [
      ...plan.clusters.map(({ name }) => name),
      ...[...this.#paths].flatMap((path) => clusterOfFile(path) ?? []),
    ];
    const folders = new Map(names.map((name) => [name, [] as string[]]));
    for (const change of changes.bindings) {
      for (const action of change.actions) {
        const path = objectFile(action.cluster, change.resource);
        const { verb, manifest } = wantOf(plan, change, action);
        let text: string | null | undefined;
        if (verb === 'apply' && manifest) text = textOf(manifest);
        else if (verb === 'keep' && this.#paths.has(path)) text = null;
        else if (verb === 'release') text = await this.#handOver(path, change, action.cluster, now);
        if (text === undefined) continue;
        wanted.set(path, text);
        folders.get(action.cluster)?.push(path);
      }
      if (isDue()) await pace();
    }
    for (const [cluster, paths] of folders)
      for (const [path, text] of folderFiles(cluster, paths)) wanted.set(path, text);
    return wanted;
  }

  /** A released object's file can go once the object is known to be marked against pruning. */
  async #handOver(path: string, { record }: BindingChange, cluster: string, now: number): Promise<string | undefined> {
    const object = await this.#read(path);
    if (!object || isBornProtected(object)) return undefined;
    const since = record?.spec.gracefulEvictionTasks?.find(
      ({ fromCluster }) => fromCluster === cluster,
    )?.creationTimestamp;
    const text = toYaml(neverPruned(object));
    const marked = text === (await this.store.readText(this.#tip ?? '', path));
    return marked && now > Date.parse(since ?? '') + HANDOVER_MS ? undefined : text;
  }

  async #tellOf(wanted: ReadonlyMap<string, string | null>, would: (action: string) => void): Promise<void> {
    for (const [path, text] of wanted) {
      const stored = this.#tip && this.#paths.has(path) ? await this.store.readText(this.#tip, path) : undefined;
      if (text !== null && text !== stored)
        would(`${stored === undefined ? 'create' : 'update'} ${path} on ${this.branch}`);
    }
    for (const path of this.#paths) if (!wanted.has(path)) would(`remove ${path} from ${this.branch}`);
  }

  async #moveTo(tip: string | undefined): Promise<void> {
    const entries = tip ? await this.store.tree(tip).list() : [];
    this.#tip = tip;
    this.#paths = new Set(entries.map(({ path }) => path).filter(clusterOfFile));
  }

  /** Undefined for a file that is gone, or that holds no object. */
  async #read(path: string): Promise<KubeObject | undefined> {
    const text = this.#tip && this.#paths.has(path) ? await this.store.readText(this.#tip, path) : undefined;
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
