import type { Binding } from '../api/binding.ts';
import type { ObservedCopy } from '../gates/types.ts';
import { boundClusters } from '../plan/networking.ts';

function isHealthyEverywhere(binding: Binding): boolean {
  const healthy = binding.status?.aggregatedStatus?.filter(({ applied, health }) => applied && health === 'Healthy');
  const clusters = boundClusters(binding);
  return clusters.length > 0 && clusters.every(({ name }) => healthy?.some(({ clusterName }) => clusterName === name));
}

/**
 * Karmada gathers no status onto the templates of most add-ons' kinds, so these look as if no controller had seen
 * them. They go by what their binding says of the copies.
 */
export function withKarmadasHealth(
  templates: ReadonlyMap<string, ObservedCopy>,
  bound: ReadonlyMap<string, Binding>,
): ReadonlyMap<string, ObservedCopy> {
  const vouched = [...templates].flatMap(([key, copy]): [string, ObservedCopy][] => {
    const binding = copy.health === 'Progressing' && copy.patienceMs === 0 && bound.get(key);
    return binding && isHealthyEverywhere(binding) ? [[key, { ...copy, health: 'Healthy', reason: undefined }]] : [];
  });
  return vouched.length > 0 ? new Map([...templates, ...vouched]) : templates;
}
