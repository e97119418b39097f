import type { Config } from '../../api/config.ts';
import { isKind } from '../../api/kinds.ts';
import { keyOf, refOf } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import { groupBy, remembered } from '../../lib/collections.ts';
import { serviceKey } from '../networking.ts';
import type { Bounds } from '../sources/bounds.ts';
import { sourceText } from '../sources/parts.ts';
import { planError } from '../words.ts';
import { tenantOf, tenantsOf } from './owner.ts';

/** A MultiClusterIngress takes the name of an Ingress. */
const nameTakenBy = remembered(({ object }: Sourced) =>
  keyOf(
    isKind(object, 'MultiClusterIngress')
      ? { ...refOf(object), apiVersion: 'networking.k8s.io/v1', kind: 'Ingress' }
      : refOf(object),
  ),
);

/** The tenants' objects that would replace or export what is not theirs, each with its error. They are not planned. */
export function findIntruders(
  objects: readonly Sourced[],
  config: Config,
  overlap: Bounds['overlap'],
): Map<Sourced, Problem> {
  const intruders = new Map<Sourced, Problem>();
  if (tenantsOf(config).length === 0) return intruders;
  const byName = groupBy(objects, nameTakenBy);
  for (const versions of byName.values()) {
    for (const own of versions.length > 1 ? versions.filter((one) => tenantOf(one, config)) : []) {
      const rival = versions.find((one) => !tenantOf(one, config) && overlap(one.sourceName, own.sourceName));
      if (!rival) continue;
      const text = `is left out, since ${sourceText(rival.sourceName)} has it too, and comes before a tenant. Rename or remove it.`;
      intruders.set(own, planError(own, text));
    }
  }
  for (const one of objects) {
    if (!isKind(one.object, 'MultiClusterService') || !one.sourceName || !tenantOf(one, config) || intruders.has(one))
      continue;
    const isOwn = (service: Sourced) => service.sourceName === one.sourceName && !intruders.has(service);
    if (byName.get(serviceKey(one.object.metadata))?.some(isOwn)) continue;
    intruders.set(
      one,
      planError(one, 'is left out, since the tenant has no Service of its name, and may export only its own.'),
    );
  }
  return intruders;
}
