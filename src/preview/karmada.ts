import type { Binding } from '../api/binding.ts';
import { keyOf } from '../api/object.ts';
import type { Stored } from '../api/state.ts';
import type { Placements } from '../plan/types.ts';

/**
 * The bindings that Karmada's detector would have for a commit, before Berth schedules them: each with its policy's
 * placement, and still on the clusters that it has. `plan` is that commit's, and `others` are not Berth's to schedule.
 */
export function detected(stored: Stored, plan: Placements, others: ReadonlySet<string>, schedulerName: string): Stored {
  const earlier = new Map(stored.bindings.map((binding) => [keyOf(binding.spec.resource), binding]));
  const bindings = plan.bindings
    .filter(({ key, policy }) => policy.kind.endsWith('PropagationPolicy') && !others.has(key))
    .map(({ key, policy, record }): Binding => {
      const { metadata, spec, status } = earlier.get(key) ?? {};
      const annotations = { ...metadata?.annotations, ...policyMarks(policy) };
      return {
        ...record,
        metadata: { ...record.metadata, annotations },
        spec: { ...record.spec, schedulerName, clusters: spec?.clusters, requiredBy: undefined },
        status,
      };
    });
  return { ...stored, bindings };
}

function policyMarks({ namespace, name }: { namespace?: string; name: string }): Record<string, string> {
  return {
    'propagationpolicy.karmada.io/name': namespace ? name : '',
    'clusterpropagationpolicy.karmada.io/name': namespace ? '' : name,
  };
}
