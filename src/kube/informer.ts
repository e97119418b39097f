import type { KubeObject } from '../api/object.ts';
import type { Clock } from '../lib/clock.ts';
import { WorkQueue } from '../lib/queue.ts';
import { RetryError } from '../lib/retry.ts';
import type { Runtime } from '../lib/runtime.ts';
import { type Client, type ListOptions, selectorsOf } from './client.ts';
import { Discovery } from './discovery.ts';
import { ApiError, hasStatus } from './errors.ts';
import { collectionPath, idOf, type Named, type Resource } from './paths.ts';

export interface InformerOptions<T> extends ListOptions {
  /** By default about the interval, between 5 seconds and 5 minutes. */
  readonly periodMs?: number;
  /** A kind that the server may lack. It then counts as empty, and is looked for again each period. */
  readonly optional?: boolean;
  /** Where the credentials may list but not watch, it is listed this often. Without it, that is a failure. */
  readonly pollMs?: number;
  /** Nobody tells it of their own writes, so it need not keep each object's uid and version. */
  readonly onlyReads?: boolean;
  /** What to keep of an object. */
  readonly keep: (object: KubeObject, earlier: T | undefined) => T;
  readonly onChange?: (now: T | undefined, before: T | undefined) => void;
  /** Called when the informer comes into step, or falls out of it. */
  readonly onState?: () => void;
}

interface Cached<T> {
  readonly value: T;
  readonly uid?: string;
  readonly version?: bigint;
}

const FOLLOW = 'follow';
const GRACE_MS = 3000;
const LONGEST_RETRY_MS = 10_000;

const versionOf = ({ metadata }: Pick<KubeObject, 'metadata'>): bigint => BigInt(metadata.resourceVersion ?? 0);

/** A copy of one collection, kept in step by list and watch. It only ever holds whole lists. */
export class Informer<T> {
  /** False before the first whole list, and from a failure until the next. The last known objects stay. */
  inStep = false;
  /** Whether a whole list was ever seen. */
  filled = false;
  /** Whether the server has the kind. */
  served = true;
  error: unknown;
  /** Resolves when the first list has succeeded or failed. */
  readonly tried: Promise<void>;
  readonly #clock: Clock;
  /** How long one watch lasts, which bounds how long a dead connection goes unnoticed. */
  readonly #periodMs: number;
  readonly #queue: WorkQueue;
  readonly #stopping = new AbortController();
  /** Objects that we deleted, whose earlier events may still be on their way. */
  readonly #deleted = new Set<string | undefined>();
  #entries = new Map<string, Cached<T>>();
  #writtenWhileListing?: Map<string, Cached<T>>;
  #version = 0n;
  #isWatchRefused = false;

  constructor(
    private readonly client: Client,
    readonly resource: Resource,
    { clock, intervalMs }: Pick<Runtime, 'clock' | 'intervalMs'>,
    private readonly options: InformerOptions<T>,
  ) {
    this.#clock = clock;
    this.#periodMs = options.periodMs ?? Math.min(Math.max(intervalMs, 5000), 300_000);
    this.#queue = new WorkQueue({ clock }, { run: () => this.#follow(), longestRetryMs: LONGEST_RETRY_MS });
    this.tried = this.#queue.tried;
    this.#queue.add(FOLLOW);
  }

  get(named: Named): T | undefined {
    return this.#entries.get(idOf(named))?.value;
  }

  values(): T[] {
    // Made at its full size, since growing to 30,000 items would leave four times that as garbage.
    const values = new Array<T>(this.#entries.size);
    let at = 0;
    for (const { value } of this.#entries.values()) values[at++] = value;
    return values;
  }

  /** Takes in the answer to our own write or read, so that the next step need not wait for the watch. */
  put(object: KubeObject): void {
    if (versionOf(object) <= this.#version) return;
    const id = idOf(object.metadata);
    this.#store(id, object);
    const entry = this.#entries.get(id);
    if (entry) this.#writtenWhileListing?.set(id, entry);
  }

  /** Takes in our own deletion. */
  drop(seen: Named & { uid?: string }): void {
    const id = idOf(seen);
    if (this.#entries.get(id)?.uid !== seen.uid) return;
    this.#deleted.add(seen.uid);
    this.#delete(id);
  }

  /** Ends a wait between attempts. */
  hurry(): void {
    if (!this.#watching) this.#queue.restart(FOLLOW);
  }

  stop(): void {
    this.#stopping.abort();
    void this.#queue.stop();
  }

  /** Gives the time until the next round. Only the first list is a round of its own, so a failing watch backs off. */
  async #follow(): Promise<number> {
    const isFirst = !this.filled;
    let isListed = false;
    try {
      if (!this.#watching || this.#isWatchRefused) await this.#list();
      this.#isWatchRefused = false;
      isListed = true;
      this.#setState(true, true);
      const started = this.#clock.elapsed();
      if (!isFirst) await this.#watch();
      // A server or proxy that ends each watch at once must not be asked in a tight loop.
      return isFirst || this.#clock.elapsed() - started >= 1000 ? 0 : 250;
    } catch (error) {
      if (this.#queue.stopped) return 0;
      // A server answers 429 while it fills its own cache. The list still holds, so the watch goes on from it.
      if (this.#watching && hasStatus(error, 429)) return error.retryAfterMs ?? 1000;
      if (isListed && this.options.pollMs && hasStatus(error, 403)) {
        this.#isWatchRefused = true;
        return this.options.pollMs;
      }
      const absent = this.options.optional === true && hasStatus(error, 404) && (await this.#isUnserved());
      if (absent) this.#replace(new Map());
      this.#setState(absent, !absent, absent ? undefined : error);
      if (absent) return this.#periodMs;
      // No refusal is for good here, whatever it would mean for a write.
      throw new RetryError(undefined, String(error), error instanceof RetryError ? error.retryAfterMs : undefined);
    }
  }

  get #watching(): boolean {
    return this.inStep && this.served;
  }

  /** A 404 alone may be a proxy's. */
  #isUnserved(): Promise<boolean> {
    return new Discovery(this.client).find(this.resource).then(
      (served) => !served,
      () => false,
    );
  }

  #setState(inStep: boolean, served: boolean, error?: unknown): void {
    const changed = inStep !== this.inStep || served !== this.served || !error !== !this.error;
    Object.assign(this, { inStep, served, error, filled: this.filled || inStep });
    if (changed && !this.#queue.stopped) this.options.onState?.();
  }

  async #list(): Promise<void> {
    const { apiVersion, kind } = this.resource;
    const listed = new Map<string, Cached<T>>();
    const written = new Map<string, Cached<T>>();
    this.#writtenWhileListing = written;
    let version = 0n;
    for await (const page of this.client.pages(this.resource, this.options)) {
      version = BigInt(page.metadata.resourceVersion);
      for (const item of page.items) {
        const id = idOf(item.metadata);
        const known = this.#entries.get(id);
        const same = known && known.uid === item.metadata.uid && known.version === versionOf(item);
        // A spread would leave a hidden class in V8's old space for each item: 10 MB for 30,000 pods.
        listed.set(id, same ? known : this.#entry(Object.assign(item, { apiVersion, kind }), known));
      }
    }
    this.#stopping.signal.throwIfAborted();
    this.#writtenWhileListing = undefined;
    for (const [id, entry] of written) if ((entry.version ?? 0n) > version) listed.set(id, entry);
    this.#version = version;
    this.#replace(listed);
  }

  #replace(entries: Map<string, Cached<T>>): void {
    const earlier = this.#entries;
    this.#entries = entries;
    this.#deleted.clear();
    for (const [id, before] of earlier) {
      const now = entries.get(id);
      if (now !== before) this.options.onChange?.(now?.value, before.value);
    }
    for (const [id, now] of entries) if (!earlier.has(id)) this.options.onChange?.(now.value, undefined);
  }

  async #watch(): Promise<void> {
    const { namespace } = this.options;
    const seconds = Math.ceil((this.#periodMs * (1 + this.#clock.random() / 5)) / 1000);
    const query = new URLSearchParams({
      ...selectorsOf(this.options),
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: String(this.#version),
      timeoutSeconds: String(seconds),
    });
    const response = await this.client.stream({
      method: 'GET',
      path: `${collectionPath(this.resource, namespace)}?${query}`,
      timeoutMs: seconds * 1000 + GRACE_MS,
      signal: this.#stopping.signal,
    });
    let partial = '';
    for await (const chunk of response.setEncoding('utf8')) {
      const lines = (partial + chunk).split('\n');
      partial = lines.pop() ?? '';
      for (const line of lines) if (line) this.#take(JSON.parse(line));
    }
  }

  #take({ type, object }: { type: string; object: KubeObject }): void {
    if (type === 'ERROR') throw new ApiError(Number(object.code), object);
    this.#version = versionOf(object);
    if (type === 'BOOKMARK') return;
    const id = idOf(object.metadata);
    if (type === 'DELETED') {
      this.#deleted.delete(object.metadata.uid);
      if ((this.#entries.get(id)?.version ?? 0n) <= this.#version) this.#delete(id);
    } else if (!this.#deleted.has(object.metadata.uid)) this.#store(id, object);
  }

  #entry(object: KubeObject, known: Cached<T> | undefined): Cached<T> {
    const value = this.options.keep(object, known?.value);
    return this.options.onlyReads ? { value } : { value, uid: object.metadata.uid, version: versionOf(object) };
  }

  #store(id: string, object: KubeObject): void {
    const known = this.#entries.get(id);
    if (known?.version !== undefined && known.version >= versionOf(object)) return;
    const entry = this.#entry(object, known);
    this.#entries.set(id, entry);
    this.options.onChange?.(entry.value, known?.value);
  }

  #delete(id: string): void {
    const known = this.#entries.get(id);
    if (this.#entries.delete(id)) this.options.onChange?.(undefined, known?.value);
  }
}
