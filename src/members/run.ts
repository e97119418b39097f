import { describe } from '../api/object.ts';
import { ttlOf } from '../gates/order/runs.ts';
import type { ClusterView } from './cluster-view.ts';
import type { CopyProgress } from './copy.ts';
import type { MemberWork } from './work.ts';

/** A Job that runs once is made, and never changed: an edit would pass off the last version's Job for this one's. */
export function isToStart(view: ClusterView, { work, ended }: CopyProgress): boolean {
  return work.run?.phase === 'due' && !ended && !view.seen(work.resource);
}

/** Clears away the last version's Job, or gives one that has ended its time to live. False while there is more to do. */
export async function tendRun(view: ClusterView, work: MemberWork): Promise<boolean> {
  const { run, resource, ttlSeconds } = work;
  if (run?.phase === 'clearing') return clearRun(view, work);
  if (ttlSeconds === undefined || (run?.phase !== 'Complete' && run?.phase !== 'Failed')) return true;
  const { runtime, discovery, name } = view;
  const client = view.clientFor(work);
  const served = await discovery.find(resource);
  const live = served && (await client.find(served, resource));
  if (!live || ttlOf(live) !== undefined || view.liveObject(live).ownership !== 'ours') return true;
  // Unlike an apply, a patch cannot bring back a Job that has just been deleted.
  const patch = { metadata: { uid: live.metadata.uid }, spec: { ttlSecondsAfterFinished: ttlSeconds } };
  await runtime.writer.write(`update ${describe(resource)} on ${name}`, () => client.merge(served, resource, patch));
  return true;
}

/** It judges by what the server says now. */
async function clearRun(view: ClusterView, work: MemberWork): Promise<boolean> {
  const { resource } = work;
  const { runtime, discovery, name } = view;
  const client = view.clientFor(work);
  const served = await discovery.find(resource);
  const live = served && (await client.find(served, resource));
  if (!live) return true;
  const seen = view.liveObject(live);
  if (seen.ownership !== 'ours' || !seen.finished || seen.deleting) return false;
  await runtime.writer.write(`replace ${describe(resource)} on ${name}`, async () => {
    await client.remove(served, seen);
    runtime.log.info({ cluster: name, object: describe(resource) }, 'removed for its next version');
  });
  return false;
}
