import { describe } from '../api/object.ts';
import { TIERS, tierOf } from '../api/order.ts';
import { isInside, isNamespace } from '../api/roles.ts';
import { tenantOn } from '../api/stored.ts';
import { standingOf } from './order/leaving.ts';
import { isKept } from './purge-mode.ts';
import { mayDelay } from './tenancy.ts';
import type { Step } from './types.ts';
import { type Draft, type Gate, waitFor } from './types.ts';

const tierOfDraft = ({ resource, planned, earlier }: Draft): number =>
  tierOf(resource, (planned?.record ?? earlier)?.spec.replicas !== undefined);

const isUnjudged = (step: Step) => step.verb === 'remove' && !isKept(step) && step.task?.suppressDeletion !== false;

/**
 * Workloads leave a cluster first, then what they may use, then Namespaces and CRDs. A pod can use anything in its
 * namespace without naming it, such as a Service or a Role, so everything there waits.
 */
export const removalOrder: Gate = {
  steps(context) {
    const { leaving, delegated } = context;
    if (delegated || leaving.length === 0) return undefined;
    const workloadIn = new Map<string, Draft>();
    for (const draft of leaving.filter((each) => tierOfDraft(each) === TIERS.workload)) {
      for (const { cluster } of draft.leaving.filter(({ verb }) => verb === 'remove')) {
        // A tenant's workload keeps only what is that tenant's.
        const place = `${tenantOn(draft.earlier, cluster)?.name ?? ''}/${cluster}`;
        workloadIn.set(`${place}/${draft.resource.namespace ?? ''}`, draft).set(`${place}/`, draft);
      }
    }
    return ({ verb, cluster, task }, draft) => {
      if (!task || tierOfDraft(draft) === TIERS.workload) return undefined;
      // A custom resource may have been told to leave before the operator that it depends on.
      if (tierOfDraft(draft) !== TIERS.container && context.copies && standingOf(draft, context)?.depth)
        return undefined;
      const { resource } = draft;
      // Deleting a Namespace must not pass a tenant's hold, but a removal that a tenant drags out does not keep it.
      const isContent = (other: Draft) =>
        isInside(other.resource, resource) &&
        other.leaving.some((step) => step.cluster === cluster && (isUnjudged(step) || mayDelay(other, draft, cluster)));
      const place = `${cluster}/${isNamespace(resource) ? resource.name : (resource.namespace ?? '')}`;
      const first =
        tierOfDraft(draft) === TIERS.container && verb === 'remove'
          ? leaving.find(isContent)
          : (workloadIn.get(`${tenantOn(draft.earlier, cluster)?.name ?? ''}/${place}`) ?? workloadIn.get(`/${place}`));
      return first && waitFor(`${describe(first.resource)} to leave ${cluster}`);
    };
  },
};
