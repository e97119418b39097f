import { keyOf } from '../api/object.ts';
import type { BindingChange } from '../decide/types.ts';
import { NONE } from '../lib/collections.ts';
import { shouldYield, yieldIfDue } from '../lib/yield.ts';
import type { Member } from './member.ts';

/** Hands recorded changes to the members, and remembers the latest for each object. */
export class Dispatcher {
  #sent = new Map<string, BindingChange>();
  /** The objects that some change waits for. */
  #watched = new Set<string>();

  constructor(private readonly memberOf: (cluster: string) => Member | undefined) {}

  get(key: string): BindingChange | undefined {
    return this.#sent.get(key);
  }

  /** Whether a change to one of its copies may let something go on. */
  isInMotion(key: string): boolean {
    const change = this.#sent.get(key);
    return (
      this.#watched.has(key) ||
      change?.waitingFor !== undefined ||
      change?.record?.spec.gracefulEvictionTasks !== undefined
    );
  }

  /** A member stops looking after a copy that is no longer among the changes. That removes nothing. */
  async send(changes: readonly BindingChange[], unrecorded?: ReadonlySet<string>): Promise<void> {
    this.#watched = new Set(
      changes.flatMap(({ watches, awaits = NONE }) => (watches ? [keyOf(watches), ...awaits] : awaits)),
    );
    const dropped = new Map(this.#sent);
    for (const change of changes) {
      const { key, works } = change;
      const earlier = this.#sent.get(key)?.works;
      dropped.delete(key);
      if (unrecorded?.has(key)) continue;
      this.#sent.set(key, change);
      if (earlier && earlier !== works) {
        const clusters = new Set(works.map(({ cluster }) => cluster));
        for (const { cluster } of earlier) if (!clusters.has(cluster)) this.memberOf(cluster)?.forget(key);
      }
      for (const work of works) this.memberOf(work.cluster)?.assign(change, work);
      if (shouldYield()) await yieldIfDue();
    }
    for (const [key, { works }] of dropped) {
      for (const { cluster } of works) this.memberOf(cluster)?.forget(key);
      this.#sent.delete(key);
    }
  }
}
