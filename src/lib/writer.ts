/** Every change to the outside world goes through one. */
export interface Writer {
  /**
   * Makes a write, or gives undefined if it was left out. `action` tells a person what it does, such as
   * `create ConfigMap shop/a on ash`. Berth's own bookkeeping has none.
   */
  write<T>(action: string | undefined, perform: () => Promise<T>): Promise<T | undefined>;
  /** Throws unless a write may leave now. A request that has queued asks again just before it is sent. */
  check(): void;
}

/** It is no fault of what was to be written. */
export class NotLeadingError extends Error {
  constructor() {
    super('This replica is not the leader.');
  }
}

export function liveWriter(check: () => void): Writer {
  return {
    check,
    async write(_action, perform) {
      check();
      return perform();
    },
  };
}

/** A dry run: it tells of each write, and makes none. */
export function recordingWriter(record: (action: string) => void): Writer {
  return {
    check() {
      throw new Error('A dry run writes nothing.');
    },
    async write(action) {
      if (action) record(action);
      return undefined;
    },
  };
}
