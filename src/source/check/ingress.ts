import { each, type Fault } from '../../api/fault.ts';
import { karmadaKindOf } from '../../api/kinds.ts';
import type { KubeObject } from '../../api/object.ts';
import { placeholdersIn } from '../../api/substitution.ts';

const ONE_BACKEND = "the ingress goes where its backends are, and a Service's name is the same on every cluster.";

/** What Berth reads of a MultiClusterIngress once for the whole fleet, and why. */
const FLEET_WIDE = {
  'spec.rules.*.host':
    'its DNS record is one for all clusters. Write the host out in each source, or use an Ingress for a host per cluster.',
  'spec.rules.*.http.paths.*.backend.service.name': ONE_BACKEND,
  'spec.defaultBackend.service.name': ONE_BACKEND,
};

/** For an object whose `${cluster.…}` are filled in. */
export function* ingressPlaceholderFaults(object: KubeObject): Generator<Fault> {
  if (karmadaKindOf(object) !== 'MultiClusterIngress') return;
  for (const [pattern, why] of Object.entries(FLEET_WIDE)) {
    for (const [value, path] of each(object, pattern)) {
      const [variable] = placeholdersIn([value]).variables;
      if (variable) yield { path, text: `cannot use \${cluster.${variable}}, since ${why}` };
    }
  }
}
