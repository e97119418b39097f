import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { KubeObject } from '../api/object.ts';
import { pathOf, SandboxClient } from './client.ts';
import type { Server } from './server.ts';
import { FOLLOWED_KINDS } from './statuses.ts';

/** Its field manager and its user agent. */
const NAME = 'stand-in-kubelet';
const RETRY_MS = 200;

interface Followed {
  object: KubeObject;
  /** The last status written. Only a different one is written again, so a status that someone else sets stays. */
  written?: string;
  busy?: boolean;
}

/**
 * Stands in for a cluster's kubelets and controllers by writing the statuses that they would. No container runs.
 * `ready` is asked about each object when it changes, and five times a second.
 */
export function standInKubelet(
  server: Server,
  { ready = () => true }: { ready?: (object: KubeObject) => boolean } = {},
): { stop(): Promise<void> } {
  const client = new SandboxClient(() => server, NAME);
  const limit = pLimit(8);
  let stopped = false;

  async function follow({ apiVersion, kind, statusOf }: (typeof FOLLOWED_KINDS)[number]): Promise<void> {
    const objects = new Map<string | undefined, Followed>();

    async function settle(entry: Followed): Promise<void> {
      if (entry.busy) return;
      const { object } = entry;
      const status = statusOf(object, ready(object), server.address);
      const wanted = JSON.stringify(status);
      if (!status) entry.written = undefined;
      if (wanted === entry.written) return;
      const { name, namespace, resourceVersion } = object.metadata;
      const update = { apiVersion, kind, metadata: { name, namespace, resourceVersion }, status };
      entry.busy = true;
      try {
        await limit(async () => stopped || client.apply(update, { manager: NAME, subresource: 'status' }));
        entry.written = wanted;
      } catch {
        // The object changed or went, or the server is down. The next event or tick tries again.
      }
      entry.busy = false;
      if (entry.object !== object) await settle(entry);
    }

    const ticks = setInterval(() => objects.forEach(settle), RETRY_MS).unref();
    while (!stopped) {
      try {
        for await (const { type, object } of client.watch(pathOf({ apiVersion, kind }))) {
          const entry = Object.assign(objects.get(object.metadata.uid) ?? {}, { object });
          if (type === 'DELETED') objects.delete(object.metadata.uid);
          else {
            objects.set(object.metadata.uid, entry);
            void settle(entry);
          }
        }
      } catch {
        // The server is down. The next watch starts with everything that exists.
      }
      objects.clear();
      if (!stopped) await sleep(RETRY_MS, undefined, { ref: false });
    }
    clearInterval(ticks);
  }

  for (const kind of FOLLOWED_KINDS) void follow(kind);
  return {
    async stop() {
      stopped = true;
      client.disconnect();
    },
  };
}
