import { byName, canonicalJson } from '../api/object.ts';
import {
  APPLIED_PLACEMENT_ANNOTATION,
  CAUSE_ANNOTATION,
  FORMAT,
  FORMAT_ANNOTATION,
  ownAnnotations,
} from '../api/stored.ts';
import type { Draft, Step, Wait } from '../gates/types.ts';
import { defined } from '../lib/collections.ts';
import type { BindingChange } from './types.ts';

/** Karmada deletes a copy as soon as its cluster is dropped, so its binding waits whole while any share has to. */
export function forKarmada(
  change: BindingChange,
  { planned, earlier, leaving, growing }: Draft,
  waits: ReadonlyMap<Step, readonly Wait[]>,
): BindingChange {
  // What a quota keeps from growing still moves.
  if (!(planned?.scheduled || planned?.reason === 'QuotaExceeded') || !change.record)
    return { ...change, record: earlier };
  const changesShare = ({ verb, cluster }: Step) => (verb === 'apply' ? growing.includes(cluster) : verb !== 'release');
  // Berth cannot have Karmada let go of one copy, so what must not be deleted stays placed.
  const kept = leaving
    .filter(({ verb }) => verb === 'release')
    .map(({ cluster, replicas }) => defined({ name: cluster, replicas }));
  const { metadata, spec } = change.record;
  const annotations = {
    ...ownAnnotations(planned.record),
    ...defined({ [CAUSE_ANNOTATION]: metadata.annotations?.[CAUSE_ANNOTATION] as string }),
    [FORMAT_ANNOTATION]: String(FORMAT),
    [APPLIED_PLACEMENT_ANNOTATION]: canonicalJson(spec.placement ?? {}),
  };
  return {
    ...change,
    frozen: change.frozen || [...waits.keys()].some(changesShare),
    record: {
      ...change.record,
      metadata: { ...metadata, annotations },
      spec: { ...spec, clusters: [...planned.clusters, ...kept].sort(byName) },
    },
  };
}
