import pLimit from 'p-limit';
import type { Binding } from '../../api/binding.ts';
import { refOf, timestamp } from '../../api/object.ts';
import { failureText } from '../../kube/failure.ts';
import { EVENTS } from '../../kube/paths.ts';
import type { Hub } from './hub.ts';

/** Beyond this, a fleet-wide change would bury the hub in Events. The status branch has them all. */
const MOST_WAITING = 200;
const LONGEST_MESSAGE = 1024;

/** Kubernetes Events on bindings. They are a courtesy: one that cannot be written is dropped. */
export class Events {
  readonly #limit = pLimit(2);

  constructor(private readonly hub: Hub) {}

  get busy(): boolean {
    return this.#limit.activeCount > 0;
  }

  emit(binding: Binding, type: 'Normal' | 'Warning', reason: string, message: string): void {
    const { client, context } = this.hub;
    if (context.would || this.#limit.pendingCount >= MOST_WAITING) return;
    const { name, namespace = 'default', uid } = binding.metadata;
    const now = timestamp(Date.now());
    const event = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { name: '', generateName: `${name.slice(0, 50).replace(/[.-]+$/, '')}-`, namespace },
      involvedObject: { ...refOf(binding), uid },
      type,
      reason,
      message: context.redactor.text(message).slice(0, LONGEST_MESSAGE),
      source: { component: 'berth' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    this.#limit(() => client.create(EVENTS, event)).catch((error) =>
      context.log.debug({ error: failureText(error, context.redactor) }, 'event dropped'),
    );
  }
}
