/** Knows who has work under way, so that others can wait for the end of it without polling. */
export class Activity {
  readonly #workers = new Set<object>();
  #idle?: Promise<void>;
  #release?: () => void;

  get busy(): boolean {
    return this.#workers.size > 0;
  }

  set(worker: object, busy: boolean): void {
    if (busy) this.#workers.add(worker);
    else if (this.#workers.delete(worker) && !this.busy) {
      this.#release?.();
      this.#idle = undefined;
    }
  }

  /** Counts as busy until `work` ends, either way. */
  during(work: Promise<unknown>): void {
    const end = () => this.set(work, false);
    this.set(work, true);
    work.then(end, end);
  }

  async idle(): Promise<void> {
    while (this.busy) {
      this.#idle ??= new Promise((resolve) => {
        this.#release = resolve;
      });
      await this.#idle;
    }
  }
}
