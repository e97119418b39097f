import type { Binding } from '../../api/binding.ts';
import { type KubeObject, refOf, timestamp } from '../../api/object.ts';
import { failureText } from '../../kube/failure.ts';
import { EVENTS } from '../../kube/paths.ts';
import { WorkQueue } from '../../lib/queue.ts';
import type { Hub } from './hub.ts';

/** Beyond this, a fleet-wide change would bury the hub in Events. The status branch has them all. */
const MOST_WAITING = 200;
const LONGEST_MESSAGE = 1024;

export type EventRecorder = (binding: Binding, type: 'Normal' | 'Warning', reason: string, message: string) => void;

/** Kubernetes Events on bindings. They are a courtesy: one that cannot be written is dropped. */
export function eventRecorder({ client, runtime }: Hub): EventRecorder {
  const { clock, log, redactor, writer } = runtime;
  const run = (event: KubeObject) =>
    writer
      .write(undefined, () => client.create(EVENTS, event))
      .catch((error) => log.debug({ error: failureText(error, redactor) }, 'event dropped'));
  const queue = new WorkQueue(runtime, { concurrency: 2, run });
  return (binding, type, reason, message) => {
    if (queue.waiting.length >= MOST_WAITING) return;
    const { name, namespace = 'default', uid } = binding.metadata;
    const now = timestamp(clock.now());
    queue.add({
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
  };
}
