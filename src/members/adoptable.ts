import { isPropagationPolicy } from '../api/kinds.ts';
import { keyOf, refOf } from '../api/object.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Sourced } from '../api/repository.ts';
import type { Stored } from '../api/state.ts';
import type { FoundObject } from '../decide/types.ts';
import type { Desired } from '../gates/types.ts';
import { type Clock, within } from '../lib/clock.ts';
import { groupBy } from '../lib/collections.ts';
import { itemOf } from '../plan/item.ts';
import { rankClaims, SelectorIndex } from '../plan/match.ts';
import { type ClusterView, kindId } from './cluster-view.ts';

/** A member that takes longer is planned for as if it held nothing. */
const PATIENCE_MS = 3000;

/** Where the workloads that are about to be adopted run now, so that their first placement moves nothing. */
export async function findAdoptable(
  { objects, config }: Desired['repository'],
  { bindings }: Stored,
  views: readonly ClusterView[],
  clock: Clock,
): Promise<FoundObject[]> {
  const policies = objects.filter((source): source is Sourced<PropagationPolicy> => isPropagationPolicy(source.object));
  const adopts = (policy?: Sourced<PropagationPolicy>) => policy?.object.spec.conflictResolution === 'Overwrite';
  if (!policies.some(adopts)) return [];
  const index = new SelectorIndex(policies);
  const recorded = new Set(bindings.map(({ spec }) => keyOf(spec.resource)));
  const workloads = objects
    .filter((one) => !recorded.has(keyOf(refOf(one.object))) && adopts(rankClaims(index.selecting(one))[0]?.policy))
    .map((source) => itemOf(source, config.kinds))
    .filter(({ replicasPath }) => replicasPath);
  const keys = new Set(workloads.map(({ key }) => key));
  const collections = groupBy(workloads, ({ resource }) => `${kindId(resource)} ${resource.namespace}`);

  const found: FoundObject[] = [];
  const look = async (view: ClusterView) => {
    const { name: cluster, client, discovery } = view;
    for (const [{ resource: sample, replicasPath }] of collections.values()) {
      const served = await discovery.find(sample);
      for await (const { items } of served ? client.pages(served, { namespace: sample.namespace }) : []) {
        for (const item of items) {
          const { name, ownership, replicas } = view.liveObject({ ...item, ...served }, replicasPath);
          const resource = { ...sample, name };
          const isFree = ownership === 'unowned' || ownership === 'released';
          if (isFree && replicas && keys.has(keyOf(resource)))
            found.push({ resource, copies: [{ cluster, replicas, origin: 'foreign' }] });
        }
      }
    }
  };
  await within(clock, PATIENCE_MS, Promise.allSettled(views.map(look)));
  // A slow member may still add to it.
  return [...found];
}
