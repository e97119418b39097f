import { type KubeObject, valueAt } from '../api/object.ts';
import { memoryOf, withCounts } from '../api/stored.ts';
import { withValue } from '../api/values.ts';
import type { BindingChange } from '../decide/types.ts';
import { bindingName } from '../plan/names.ts';
import type { Delivery } from '../reconcile/delivery.ts';
import type { Hub } from '../state/hub/hub.ts';
import { type Projected, Projection } from '../state/hub/projection.ts';

export const DECISIONS = { apiVersion: 'berth.dev/v1alpha1', kind: 'PlacementDecision', plural: 'placementdecisions' };
const LABEL_VALUE = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;

type DecidedClusters = readonly { name: string; replicas?: number }[];

const clustersOf = ({ status }: KubeObject) => (valueAt(status, ['clusters']) ?? []) as DecidedClusters;
const forOldCrd = (object: KubeObject) => withValue(object, ['status'], { clusters: clustersOf(object) });

/** Before April 2026 the generator panics on a value that is no string, so `parameters` has the same list as text. */
const statusOf = (clusters: DecidedClusters) => ({
  clusters,
  parameters: clusters.map(({ name, replicas }) => ({ name, replicas: replicas?.toString() })),
});

/** Has a delivery also publish each binding, for Argo CD's clusterDecisionResource generator. */
export function withPlacementDecisions(delivery: Delivery, hub: Hub, namespace: string): Delivery {
  const projection = new Projection(hub, DECISIONS, { namespace, forOldCrd });
  return {
    ...delivery,
    parts: [...delivery.parts, projection],
    async dispatch(decision, unrecorded) {
      await delivery.dispatch(decision, unrecorded);
      projection.set(decision.changes.bindings.flatMap((change) => projected(change, namespace)));
    },
  };
}

/** Argo CD deletes what leaves a list, so a cluster stays on it until its removal has passed the gates. */
function projected({ resource, planned, works, frozen }: BindingChange, within: string): Projected[] {
  const shares = works
    .filter(({ verb }) => verb === 'apply' || verb === 'keep')
    .map(({ cluster, replicas }) => ({ name: cluster, replicas }));
  const clusters = withCounts(shares, planned?.delivered && memoryOf(planned.record).delivered);
  if (!planned && clusters.length === 0) return [];
  const { kind, namespace, name } = resource;
  const labels = Object.entries({ kind, namespace, name })
    .filter(([, value]) => LABEL_VALUE.test(value ?? ''))
    .map(([label, value]) => [`berth.dev/${label}`, value]);
  const metadata = {
    namespace: within,
    name: bindingName({ ...resource, name: namespace ? `${namespace}.${name}` : name }),
    labels: Object.fromEntries(labels),
  };
  const object = { apiVersion: DECISIONS.apiVersion, kind: DECISIONS.kind, metadata, status: statusOf(clusters) };
  // It also panics on a status that lacks its list, as one that an earlier release wrote does.
  const amended = (stored: KubeObject) =>
    valueAt(stored.status, ['parameters']) ? undefined : { ...object, status: statusOf(clustersOf(stored)) };
  return [{ object, asStored: frozen || clusters.length === 0, amended }];
}
