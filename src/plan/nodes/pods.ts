import { type KubeObject, valueAt } from '../../api/object.ts';
import { remembered } from '../../lib/collections.ts';
import type { ClusterInfo, ClusterSet } from '../fleet/cluster-info.ts';
import type { Item } from '../item.ts';
import type { Chain } from '../render/overrides.ts';
import type { Renderer } from '../render/renderer.ts';
import { isTailored } from '../render/tailor.ts';
import { type PodNeeds, podNeedsOf } from './pod.ts';

/** A workload's pod on each cluster, with that cluster's overrides. */
export interface WorkloadPods {
  readonly owner: string;
  /** Undefined where it cannot be read, and room is then a sum. */
  on(fleet: ClusterSet, cluster: ClusterInfo): PodNeeds | undefined;
}

export function workloadPods(item: Item, renderer: Renderer | undefined, overrides: Chain): WorkloadPods | undefined {
  const { id, source, podSpecPath, resource, replicas } = item;
  // A DaemonSet is meant to have no pod where no node suits it.
  if (!source || !renderer || !podSpecPath || item.type === 'DaemonSet.apps') return undefined;
  const needsIn = remembered((manifest: KubeObject) => {
    try {
      return podNeedsOf(valueAt(manifest, podSpecPath.slice(0, -1)), resource.namespace ?? '');
    } catch {
      return undefined;
    }
  });
  return {
    owner: id,
    on(fleet, { name, site }) {
      const chain = overrides.on(fleet, name);
      if (chain.rules.length === 0 && !isTailored(source)) return needsIn(source.object);
      const copy = renderer.render(chain, site, { replicas });
      return needsIn('manifest' in copy ? copy.manifest : source.object);
    },
  };
}
