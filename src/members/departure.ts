import { describe, type ResourceRef } from '../api/object.ts';
import type { ClusterView } from './cluster-view.ts';
import { release } from './handover.ts';
import { liveObjectOf } from './live-object.ts';
import type { Want } from './want.ts';

/**
 * Removes or releases a copy, judging by what the server says now and never by a cache. True once nothing of
 * Berth's is left. `twins` are wanted objects that may be the same one, served by another API group.
 */
export async function depart(
  view: ClusterView,
  { verb, resource }: Want,
  twins: readonly ResourceRef[],
): Promise<boolean> {
  const { client, context, discovery, name } = view;
  const served = await discovery.findInGroup(resource);
  const live = served && (await client.find(served, resource));
  if (!live) return true;
  const seen = liveObjectOf(live);
  if (!seen.fields || seen.owner) return true;
  for (const twin of twins) {
    const other = await discovery.find(twin);
    if (other && (await client.find(other, twin))?.metadata.uid === seen.uid) return true;
  }
  if (context.would) {
    context.would(`${verb} ${describe(resource)} on ${name}`);
    return true;
  }
  if (verb === 'release') await release(client, served, live);
  else if (seen.deleting) return false;
  else await client.remove(served, seen);
  context.log.info({ cluster: name, object: describe(resource) }, verb === 'release' ? 'released' : 'removed');
  // A finalizer may keep it for a while.
  return verb === 'release' || (await client.find(served, resource))?.metadata.uid !== seen.uid;
}
