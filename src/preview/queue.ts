/** Works through keys one at a time, oldest first. A key that is already waiting keeps its place and its newest value. */
export class Queue<Key, Value = void> {
  readonly #waiting = new Map<Key, Value>();
  #running: Promise<void> | undefined;

  constructor(
    private readonly capacity: number,
    /** It must not throw. */
    private readonly work: (key: Key, value: Value) => Promise<void>,
  ) {}

  /** False when the queue is full. */
  add(key: Key, value: Value): boolean {
    if (this.#waiting.size >= this.capacity && !this.#waiting.has(key)) return false;
    this.#waiting.set(key, value);
    this.#running ??= this.#drain();
    return true;
  }

  async idle(): Promise<void> {
    await this.#running;
  }

  async #drain(): Promise<void> {
    for (const [key, value] of this.#waiting) {
      this.#waiting.delete(key);
      await this.work(key, value);
    }
    this.#running = undefined;
  }
}
