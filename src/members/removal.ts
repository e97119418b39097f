import { describe, type ResourceRef } from '../api/object.ts';
import { onRemovalOf } from '../api/roles.ts';
import type { ClusterView } from './cluster-view.ts';
import { release } from './handover.ts';
import type { MemberWork } from './work.ts';

/**
 * Removes or releases a copy, judging by what the server says now and never by a cache. True once nothing of
 * Berth's is left. `twins` are wanted objects that may be the same one, served by another API group.
 */
export async function removeCopy(view: ClusterView, work: MemberWork, twins: readonly ResourceRef[]): Promise<boolean> {
  const { verb: asked, resource, onRemoval } = work;
  const { runtime, discovery, name } = view;
  const client = view.clientFor(work);
  const served = await discovery.findInGroup(resource);
  const cached = view.seen(resource);
  const live = served && (await client.find(served, resource));
  if (cached && cached.uid !== live?.metadata.uid) view.drop(resource, cached.uid);
  if (!live) return true;
  const seen = view.liveObject(live);
  if (seen.ownership !== 'ours') return true;
  for (const twin of twins) {
    const other = await discovery.find(twin);
    if (other && (await client.find(other, twin))?.metadata.uid === seen.uid) return true;
  }
  // The mark may have been added on the cluster, or by an override.
  const verb = onRemovalOf(live.metadata) === 'release' && onRemoval !== 'delete' ? 'release' : asked;
  if (verb === 'remove' && seen.deleting) return false;
  const isGone = await runtime.writer.write(`${verb} ${describe(resource)} on ${name}`, async () => {
    await (verb === 'release' ? release(client, served, live) : client.remove(served, seen));
    runtime.log.info({ cluster: name, object: describe(resource) }, verb === 'release' ? 'released' : 'removed');
    // A finalizer may keep it for a while.
    return verb === 'release' || (await client.find(served, resource))?.metadata.uid !== seen.uid;
  });
  if (isGone) view.drop(resource, seen.uid);
  return isGone ?? true;
}
