import { MEMORY_ANNOTATION } from '../../src/api/stored.ts';
import { keyOf, NO_LIVE_STATE, plan } from '../../src/index.ts';
import { Hub } from './support.ts';

const SCHEDULER = 'berth';

/** A hub on which Karmada makes a binding for each object that a policy selects, and Berth only schedules. */
export class KarmadaHub extends Hub {
  /** Whether Karmada has yet to make an object's binding. */
  lagging = (_resource) => false;

  plan(objects, fields) {
    const stored = new Map(this.bindings.map((binding) => [keyOf(binding.spec.resource), binding]));
    const detected = plan(this.snapshot(objects, { live: NO_LIVE_STATE })).bindings;
    this.bindings = detected
      .filter(({ record, resource }) => record.spec.placement && !this.lagging(resource))
      .map(({ key, record }) => {
        const earlier = stored.get(key);
        const memory = earlier?.metadata.annotations?.[MEMORY_ANNOTATION];
        return {
          ...record,
          metadata: { ...record.metadata, annotations: memory ? { [MEMORY_ANNOTATION]: memory } : {} },
          spec: { ...record.spec, schedulerName: SCHEDULER, clusters: earlier?.spec.clusters, requiredBy: undefined },
        };
      });
    return super.plan(objects, { ...fields, schedulerName: SCHEDULER });
  }
}

/** Direct and Git delivery plan from manifests alike. */
export const HUBS = [
  ['from manifests', Hub],
  ["from Karmada's bindings", KarmadaHub],
];
