import type { Binding } from '../../api/binding.ts';
import { type KubeObject, refOf, timestamp } from '../../api/object.ts';
import { failureText } from '../../kube/failure.ts';
import { EVENTS } from '../../kube/paths.ts';
import { WorkQueue } from '../../lib/queue.ts';
import type { Hub } from './hub.ts';

/** Beyond this, a fleet-wide change would bury the hub in Events. The status branch has them all. */
const MOST_WAITING = 200;
const LONGEST_MESSAGE = 1024;

/** Kubernetes Events on bindings. They are a courtesy: one that cannot be written is dropped. */
export class Events {
  readonly #queue: WorkQueue<KubeObject>;
  #waiting = 0;

  constructor(private readonly hub: Hub) {
    const { client, runtime } = hub;
    const run = async (event: KubeObject) => {
      this.#waiting--;
      await runtime.writer
        .write(undefined, () => client.create(EVENTS, event))
        .catch((error) => runtime.log.debug({ error: failureText(error, runtime.redactor) }, 'event dropped'));
    };
    this.#queue = new WorkQueue(runtime, { concurrency: 2, run });
  }

  emit(binding: Binding, type: 'Normal' | 'Warning', reason: string, message: string): void {
    if (this.#waiting >= MOST_WAITING) return;
    const { clock, redactor } = this.hub.runtime;
    const { name, namespace = 'default', uid } = binding.metadata;
    const now = timestamp(clock.now());
    this.#waiting++;
    this.#queue.add({
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { name: '', generateName: `${name.slice(0, 50).replace(/[.-]+$/, '')}-`, namespace },
      involvedObject: { ...refOf(binding), uid },
      type,
      reason,
      message: redactor.text(message).slice(0, LONGEST_MESSAGE),
      source: { component: 'berth' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    });
  }
}
