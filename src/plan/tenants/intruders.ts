import { AUTOSCALING } from '../../api/autoscaling.ts';
import type { Config } from '../../api/config.ts';
import { scaleTargetOf } from '../../api/divided.ts';
import type { KarmadaKind } from '../../api/kinds.ts';
import { isKind, karmadaKindOf } from '../../api/kinds.ts';
import type { TypeMeta } from '../../api/object.ts';
import { keyOf, refOf } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import { groupBy, remembered } from '../../lib/collections.ts';
import { serviceKey } from '../networking.ts';
import type { Bounds } from '../sources/bounds.ts';
import { sourceText } from '../sources/parts.ts';
import { planError } from '../words.ts';
import { tenantOf, tenantsOf } from './owner.ts';

/** These take the name of what members get for them. */
const ON_MEMBERS: Partial<Record<KarmadaKind, TypeMeta>> = {
  MultiClusterIngress: { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress' },
  FederatedHPA: { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' },
};

const nameTakenBy = remembered(({ object }: Sourced) => {
  const kind = karmadaKindOf(object);
  return keyOf({ ...refOf(object), ...(kind && ON_MEMBERS[kind]) });
});

/** The tenants' objects that would replace, export or scale what is not theirs, each with its error. They are not planned. */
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
  const scalers = objects.filter((one) => one.object.apiVersion === AUTOSCALING && tenantOf(one, config));
  const byKey = groupBy(scalers.length > 0 ? objects : [], ({ object }) => keyOf(refOf(object)));
  // A FederatedHPA comes first, since a CronFederatedHPA may be aimed at one that is left out.
  for (const kind of ['FederatedHPA', 'CronFederatedHPA'] as const) {
    for (const one of scalers.filter(({ object }) => isKind(object, kind))) {
      if (intruders.has(one)) continue;
      const targets = byKey.get(scaleTargetOf(one.object) ?? '') ?? [];
      if (targets.some((target) => target.sourceName === one.sourceName && !intruders.has(target))) continue;
      intruders.set(
        one,
        planError(one, 'is left out, since the tenant does not have its target, and may scale only its own.'),
      );
    }
  }
  return intruders;
}
