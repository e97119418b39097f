import { setTimeout as sleep } from 'node:timers/promises';
import type { Binding, Target } from '../api/binding.ts';
import { byName, keyOf } from '../api/object.ts';
import type { PlannedBinding } from '../plan/types.ts';
import { type ClusterView, kindId } from './cluster-view.ts';
import { liveObjectOf } from './live-object.ts';

/** A member that takes longer is planned for as if it held nothing. */
const PATIENCE_MS = 3000;

/** For workloads that are about to be adopted, bindings that say where their replicas run now. */
export async function liveSplits(
  adopting: readonly PlannedBinding[],
  views: readonly ClusterView[],
): Promise<Binding[]> {
  const splits = new Map(adopting.map(({ key }) => [key, [] as Target[]]));
  const collections = new Map(
    adopting.map((planned) => [`${kindId(planned.resource)} ${planned.resource.namespace}`, planned]),
  );
  const look = async (view: ClusterView) => {
    for (const { resource, replicasPath } of collections.values()) {
      const served = await view.discovery.find(resource);
      if (!served) continue;
      for await (const { items } of view.client.pages(served, { namespace: resource.namespace })) {
        for (const item of items) {
          const { name, owner, replicas } = liveObjectOf(
            { ...item, apiVersion: served.apiVersion, kind: served.kind },
            replicasPath,
          );
          if (!owner && replicas) splits.get(keyOf({ ...resource, name }))?.push({ name: view.name, replicas });
        }
      }
    }
  };
  await Promise.race([Promise.allSettled(views.map(look)), sleep(PATIENCE_MS, undefined, { ref: false })]);
  return adopting.flatMap(({ key, record }) => {
    const clusters = splits.get(key)?.toSorted(byName) ?? [];
    return clusters.length > 0 ? [{ ...record, spec: { ...record.spec, clusters } }] : [];
  });
}
