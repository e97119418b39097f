import type { Logger } from 'pino';
import type { Directive } from '../api/rollout.ts';
import { rolloutName } from '../api/rollout-record.ts';
import type { Store } from '../git/store.ts';
import type { ActedOn } from '../git/trailers.ts';
import type { Directed } from '../reconcile/directives.ts';

/** Hands each trailer such as `Berth-Retry` from commit to commit, until a pass has saved what came of it. */
export class Directives {
  #last?: ActedOn;
  /** The commits that were put in force since the last that a pass saved, oldest first, each with its own. */
  readonly #unsaved: { revision: string; own: readonly Directive[] }[] = [];

  constructor(
    private readonly store: Pick<Store, 'directives'>,
    private readonly log: Logger,
  ) {}

  /** Names what an earlier process left in force. Only the first call counts, and none after `take`. */
  startAfter(commit: ActedOn): void {
    this.#last ??= commit;
  }

  /** For the commit that now comes into force. */
  async take(head: string): Promise<Directed> {
    const { directives: own, unread } = await this.store.directives(head, this.#last);
    for (const trailer of unread) {
      this.log.warn({ revision: head, trailer }, 'trailer ignored: it has to name NAMESPACE/POLICY');
    }
    for (const one of own)
      this.log.info({ revision: head, rollout: rolloutName(one), by: one.by }, `${one.verb} asked`);
    const directives: Directive[] = [];
    const carried = new Map<string, number>();
    for (const earlier of this.#unsaved) carried.set(earlier.revision, directives.push(...earlier.own));
    if (directives.push(...own) > 0) this.#unsaved.push({ revision: head, own });
    this.#last = { revision: head };
    return { directives, carried };
  }

  saved(revision: string): void {
    this.#unsaved.splice(0, this.#unsaved.findIndex((commit) => commit.revision === revision) + 1);
  }
}
