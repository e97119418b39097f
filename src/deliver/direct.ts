import type { Binding } from '../api/binding.ts';
import { keyOf, type ResourceRef } from '../api/object.ts';
import { isPaused } from '../api/state.ts';
import type { KubeconfigFile } from '../kube/credentials.ts';
import { findAdoptable } from '../members/adoptable.ts';
import { Fleet } from '../members/fleet.ts';
import type { Member } from '../members/member.ts';
import { findUnrecorded, mergeFound } from '../members/unrecorded.ts';
import type { Delivery } from '../reconcile/delivery.ts';
import { eventRecorder } from '../state/hub/events.ts';
import type { Hub } from '../state/hub/hub.ts';
import type { Collection } from '../state/store.ts';
import { Endpoints } from '../traffic/endpoints.ts';
import { Ingresses } from '../traffic/ingress.ts';
import { goneCopies } from './gone.ts';

/** Applies each cluster's manifests to that cluster. */
export function directDelivery(hub: Hub, bindings: Collection<Binding>, members?: KubeconfigFile): Delivery {
  const { runtime } = hub;
  const pausedNow = (cluster: string) => isPaused(hub.pauses(), cluster);
  const fleet = new Fleet(runtime, { members, hub: hub.client, isPaused: pausedNow });
  const endpoints = new Endpoints(fleet, runtime, pausedNow);
  const ingresses = new Ingresses(hub, bindings, fleet.dispatcher);
  const lost = new Map<string, ResourceRef>();
  bindings.watch((now, before) => {
    const { resource } = ((now ?? before) as Binding).spec;
    const key = keyOf(resource);
    const sent = now ? undefined : fleet.dispatcher.get(key);
    if (sent) lost.set(key, sent.resource);
    else lost.delete(key);
  });
  return {
    health: 'berth',
    members: fleet,
    emit: eventRecorder(hub),
    parts: [endpoints, fleet, ingresses, ...ingresses.projections],

    async observe({ repository }, stored) {
      const seen = await fleet.observe(repository, stored);
      const gone = goneCopies(stored.bindings, (cluster, key) => fleet.isGone(cluster, key));
      const { reachable } = fleet;
      for (const key of lost.keys()) if (!fleet.dispatcher.get(key)) lost.delete(key);
      const away = lost.size > 0 ? fleet.members.filter((member) => !reachable.includes(member)) : [];
      // What was last seen of a member that is out of reach is not in `found`, and may not be passed over.
      const isUnsurveyed = (member: Member) =>
        !member.strays.isSurveyed || (member.strays.all().length > 0 && !reachable.includes(member));
      const adoptable = await findAdoptable(
        repository,
        stored,
        reachable.map(({ view }) => view),
        runtime.clock,
      );
      return {
        ...seen,
        gone,
        unsurveyed: fleet.members.filter(isUnsurveyed).map(({ view }) => view.name),
        found: mergeFound([...findUnrecorded(reachable, stored.bindings, lost, away), ...adoptable]),
      };
    },

    async dispatch({ plan, changes, unusedNames, unknownNamespaces }, unrecorded) {
      fleet.unusedNames = unusedNames;
      await fleet.dispatcher.send(changes.bindings, unrecorded);
      endpoints.follow(plan.services);
      ingresses.follow(plan, changes, unknownNamespaces);
    },
  };
}
