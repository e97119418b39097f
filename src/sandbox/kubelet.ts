import type { KubeObject } from '../api/object.ts';
import { Informer } from '../kube/informer.ts';
import { systemClock } from '../lib/clock.ts';
import { WorkQueue } from '../lib/queue.ts';
import { resourceOf, SandboxClient } from './client.ts';
import type { Server } from './server.ts';
import { FOLLOWED_KINDS, pastDeadline } from './statuses.ts';

/** Its field manager and its user agent. */
const NAME = 'stand-in-kubelet';
const TICK_MS = 200;
const RUNTIME = { clock: systemClock, intervalMs: 60_000 };

interface TrackedObject {
  object: KubeObject;
  /** The last status written. Only a different one is written again, so a status that someone else sets stays. */
  written?: string;
}

/**
 * Stands in for a cluster's kubelets and controllers by writing the statuses that they would. No container runs.
 * `ready` is asked about each object when it changes, and five times a second. So is `stuck`, about each Deployment.
 */
export function standInKubelet(
  server: Server,
  { ready = () => true, stuck }: Partial<Record<'ready' | 'stuck', (object: KubeObject) => boolean>> = {},
): { stop(): Promise<void> } {
  const client = new SandboxClient(() => server, NAME);
  const stops = FOLLOWED_KINDS.map(({ statusOf, ...type }) => {
    const queue = new WorkQueue(RUNTIME, { run: settle, concurrency: 8, longestRetryMs: TICK_MS });
    const informer = new Informer<TrackedObject>(client.connection, resourceOf(type), RUNTIME, {
      keep: (object, earlier) =>
        earlier && earlier.object.metadata.uid === object.metadata.uid
          ? Object.assign(earlier, { object })
          : { object },
      onChange: (entry) => entry && queue.restart(entry),
    });
    // By itself, an informer would wait up to ten seconds before it tries a restarted server.
    const ticks = setInterval(() => informer.hurry(), TICK_MS);

    async function settle(entry: TrackedObject): Promise<number | undefined> {
      const { name, namespace, resourceVersion } = entry.object.metadata;
      if (informer.get({ name, namespace }) !== entry) return undefined;
      const status =
        type.kind === 'Deployment' && stuck?.(entry.object)
          ? pastDeadline(entry.object)
          : statusOf(entry.object, ready(entry.object), server.address);
      const wanted = JSON.stringify(status);
      if (status && wanted !== entry.written) {
        const update = { ...type, metadata: { name, namespace, resourceVersion }, status };
        await client.apply(update, { manager: NAME, subresource: 'status' });
      }
      entry.written = wanted;
      return TICK_MS;
    }

    return () => {
      clearInterval(ticks);
      informer.stop();
      void queue.stop();
    };
  });
  return {
    async stop() {
      for (const stop of stops) stop();
      client.disconnect();
    },
  };
}
