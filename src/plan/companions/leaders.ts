import type { Binding, Target } from '../../api/binding.ts';
import type { ResourceRef } from '../../api/object.ts';
import { NONE, remembered } from '../../lib/collections.ts';
import type { Item } from '../item.ts';
import type { Placed } from '../schedule/allocate.ts';
import type { SchedulingUnit } from '../schedule/unit.ts';
import type { Links } from './links.ts';

/** Where an object is that a companion is there for. */
export interface Leader {
  readonly resource: ResourceRef;
  readonly clusters: readonly Target[];
  /** Absent where another scheduler placed it. */
  readonly placementId?: string;
  /** The term of `clusterAffinities` that it uses. */
  readonly affinity?: string;
}

const placedLeader = remembered(
  ({ unit, result }: Placed): Leader => ({
    resource: unit.item.resource,
    clusters: result.clusters,
    placementId: unit.rules.placementId,
    affinity: result.memory.affinity,
  }),
);

const foreignLeader = remembered(({ resource, clusters = [] }: Binding['spec']): Leader => ({ resource, clusters }));

/** The units of one planning cycle that are scheduled after their leaders. */
export class Companions {
  /** In the order to schedule them, each with its leaders. */
  readonly units = new Map<SchedulingUnit, readonly Item[]>();

  constructor(
    links: Links,
    private readonly unitOf: (id: string) => SchedulingUnit | undefined,
    /** Karmada's bindings, some of which other schedulers fill in. */
    private readonly foreign?: ReadonlyMap<string, Binding>,
  ) {
    // What has no policy of its own, such as a ServiceAccount sent by `propagateDeps`, is wherever its leaders are.
    const isScheduled = ({ id }: Item) => unitOf(id) !== undefined || !links.has(id);
    const resolved = (leaders: readonly Item[]): readonly Item[] =>
      leaders.every(isScheduled)
        ? leaders
        : [...new Set(leaders.flatMap((to) => (isScheduled(to) ? to : resolved(links.get(to.id)?.leaders ?? NONE))))];
    for (const [id, { leaders }] of links) {
      const unit = unitOf(id);
      if (unit && unit.item.replicas === undefined) this.units.set(unit, resolved(leaders));
    }
  }

  /** Whether a unit has a leader under the same placement, and so goes wherever that one does. */
  isTied(unit: SchedulingUnit): boolean {
    const { placementId } = unit.rules;
    return this.units.get(unit)?.some(({ id }) => this.unitOf(id)?.rules.placementId === placementId) ?? false;
  }

  leadersOf(unit: SchedulingUnit, placed: ReadonlyMap<SchedulingUnit, Placed>): Leader[] {
    const leaders: Leader[] = [];
    for (const { id } of this.units.get(unit) ?? NONE) {
      const own = placed.get(this.unitOf(id) as SchedulingUnit);
      const spec = own ? undefined : this.foreign?.get(id)?.spec;
      const leader = own ? placedLeader(own) : spec && foreignLeader(spec);
      if (leader?.clusters.length) leaders.push(leader);
    }
    return leaders;
  }
}
