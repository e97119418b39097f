import type { ChangeSet } from '../../changes/types.ts';
import { bindingName } from '../../plan/names.ts';
import type { Hub } from './hub.ts';
import { type Projected, Projection } from './projection.ts';

const DECISIONS = { apiVersion: 'berth.dev/v1alpha1', kind: 'PlacementDecision', plural: 'placementdecisions' };
const LABEL_VALUE = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;

/** Publishes each binding for Argo CD's clusterDecisionResource generator. */
export class Decisions extends Projection {
  constructor(
    hub: Hub,
    private readonly namespace: string,
  ) {
    super(hub, DECISIONS, { namespace });
  }

  /** Argo CD deletes what leaves a list, so a cluster stays on it until its removal has passed the gate. */
  publish({ bindings }: Pick<ChangeSet, 'bindings'>): void {
    this.set(
      bindings.flatMap(({ resource, planned, record, actions }): Projected[] => {
        const counts = new Map([
          ...(record?.spec.gracefulEvictionTasks ?? []).map((task) => [task.fromCluster, task.replicas] as const),
          ...(record?.spec.clusters ?? []).map((target) => [target.name, target.replicas] as const),
        ]);
        const clusters = actions
          .filter(({ verb }) => verb === 'apply' || verb === 'keep')
          .map((action) => ({
            name: action.cluster,
            replicas: (action.verb === 'apply' && action.replicas) || counts.get(action.cluster),
          }));
        if (!planned && clusters.length === 0) return [];
        const { kind, namespace, name } = resource;
        const labels = Object.entries({ kind, namespace, name })
          .filter(([, value]) => LABEL_VALUE.test(value ?? ''))
          .map(([label, value]) => [`berth.dev/${label}`, value]);
        const metadata = {
          namespace: this.namespace,
          name: bindingName({ ...resource, name: namespace ? `${namespace}.${name}` : name }),
          labels: Object.fromEntries(labels),
        };
        const object = { apiVersion: DECISIONS.apiVersion, kind: DECISIONS.kind, metadata, status: { clusters } };
        return [{ object, asStored: clusters.length === 0 }];
      }),
    );
  }
}
