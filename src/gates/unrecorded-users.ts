import { describe, keyOf, type ResourceRef } from '../api/object.ts';
import { TIERS, tierOf } from '../api/order.ts';
import { typeOf } from '../api/workloads.ts';
import { NONE } from '../lib/collections.ts';
import { DEPENDENCY_TYPES } from '../plan/dependencies.ts';
import { type Gate, type GateContext, waitFor } from './types.ts';

/**
 * A workload whose binding is lost goes on running, and nothing says what it uses. So config stays while one is in its
 * namespace, and only workloads leave a cluster that has yet to be searched for them.
 */
export const unrecordedUsers: Gate = {
  steps(context) {
    const { leaving, marked = NONE, unsurveyed = NONE } = context;
    if (leaving.length === 0 || marked.length + unsurveyed.length === 0) return undefined;
    const strays = straysByPlace(context);
    return ({ verb, cluster }, { resource, isWorkload }) => {
      if (verb !== 'remove' || isWorkload) return undefined;
      if (unsurveyed.includes(cluster)) return waitFor(`${cluster} to show what runs there`);
      const user = DEPENDENCY_TYPES.has(typeOf(resource)) ? strays.get(`${cluster}/${resource.namespace}`) : undefined;
      return user && waitFor(`${describe(user)}, which has no binding, to be deleted from ${cluster} or placed there`);
    };
  },
};

function straysByPlace({ marked = NONE, drafts }: GateContext): Map<string, ResourceRef> {
  const steps = new Map(marked.length > 0 ? drafts.map(({ key, steps }) => [key, steps]) : NONE);
  const strays = marked.filter(
    ({ resource, cluster, replicas }) =>
      tierOf(resource, replicas !== undefined) === TIERS.workload &&
      !steps.get(keyOf(resource))?.some((step) => step.cluster === cluster),
  );
  return new Map(strays.map(({ cluster, resource }) => [`${cluster}/${resource.namespace}`, resource]));
}
