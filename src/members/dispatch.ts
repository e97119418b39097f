import type { Action, BindingChange } from '../changes/types.ts';
import type { Member } from './member.ts';
import type { Want } from './want.ts';

/** Hands recorded changes to the members, and remembers the latest for each object. */
export class Dispatcher {
  readonly #sent = new Map<string, BindingChange>();

  constructor(private readonly memberOf: (cluster: string) => Member | undefined) {}

  get(key: string): BindingChange | undefined {
    return this.#sent.get(key);
  }

  /** Whether a change to one of its copies may let a move or a removal go on. */
  isInMotion(key: string): boolean {
    const change = this.#sent.get(key);
    return change?.waitingFor !== undefined || change?.record?.spec.gracefulEvictionTasks !== undefined;
  }

  send(change: BindingChange, wantOf: (action: Action) => Want): void {
    const { key, actions } = change;
    const earlier = this.#sent.get(key)?.actions ?? [];
    this.#sent.set(key, change);
    if (earlier !== actions && earlier.length > 0) {
      const clusters = new Set(actions.map(({ cluster }) => cluster));
      for (const { cluster } of earlier) if (!clusters.has(cluster)) this.memberOf(cluster)?.forget(key);
    }
    for (const action of actions) this.memberOf(action.cluster)?.want(key, wantOf(action));
  }

  /** Stops looking after every object but these. Nothing is removed. */
  retain(changes: readonly BindingChange[]): void {
    const keys = new Set(changes.map(({ key }) => key));
    for (const [key, { actions }] of this.#sent) {
      if (keys.has(key)) continue;
      for (const { cluster } of actions) this.memberOf(cluster)?.forget(key);
      this.#sent.delete(key);
    }
  }
}

export function isRemoval({ verb }: Action): boolean {
  return verb === 'remove' || verb === 'release';
}
