import type { ClusterStatus } from '../../api/cluster.ts';
import type { NodePool, NodeShapes } from '../../api/node-shapes.ts';
import { canonicalJson, isRecord } from '../../api/object.ts';
import { sumOf } from '../../lib/collections.ts';
import { allowancesOf } from '../../plan/nodes/quota.ts';
import { toUnits, unitsOf } from '../../plan/requests.ts';
import type { Interest } from './interest.ts';
import { MARKS } from './pools.ts';
import { concerns, type MeasuredCapacity } from './summary.ts';

/** Pods come and go all day. A change under this share of a cluster or a quota is not worth a write and a commit. */
const DEAD_BAND = 0.02;
/** The same for how a pool's free room is split over its nodes. */
const POOL_BAND = 0.05;
/** How long such a difference has to last, in one direction, before it is more than churn. */
export const SETTLE_MS = 3 * 60_000;
/** Pods of one eighth of a node, two eighths and so on stand for all sizes. */
const EIGHTHS = [1, 2, 3, 4, 5, 6, 7, 8];

type Summary = NonNullable<ClusterStatus['resourceSummary']>;

/** A figure that pods' coming and going changes. */
interface RoomGauge {
  readonly value: number;
  /** A difference up to this is none, unless one side is at zero. */
  readonly band: number;
  /** A commit can ask about it for the first time. */
  readonly isAsked?: boolean;
}

/** Decides when a cluster's summary is replaced. Plans go by that summary alone, which is why previews agree. */
export class DeadBand {
  #standing?: MeasuredCapacity;
  #interest?: string;
  /** By a gauge's name and direction, since when it has differed. */
  #drifting = new Map<string, number>();

  /** The summary to store: the one that stands, for as long as `measured` is about the same. */
  settle(
    measured: MeasuredCapacity,
    stored: MeasuredCapacity | undefined,
    interest: Interest,
    at: number,
  ): MeasuredCapacity {
    const { nodeSummary, resourceSummary, nodeShapes } = stored ?? {};
    this.#standing ??= { nodeSummary, resourceSummary, nodeShapes };
    const isNewlyAsked = this.#interest !== interest.stamp;
    this.#interest = interest.stamp;
    if (!this.#hasChanged(this.#standing, measured, interest, at, isNewlyAsked)) return this.#standing;
    this.#drifting.clear();
    this.#standing = measured;
    return measured;
  }

  #hasChanged(
    standing: MeasuredCapacity,
    measured: MeasuredCapacity,
    interest: Interest,
    at: number,
    isNewlyAsked: boolean,
  ): boolean {
    if (standing === measured) return false;
    if (!standing.nodeShapes || !measured.nodeShapes) return true;
    if (layoutOf(standing, interest) !== layoutOf(measured, interest)) return true;
    try {
      if (!isAboutTheSame(standing.resourceSummary ?? {}, measured.resourceSummary ?? {})) return true;
      const drifts = driftsBetween(gaugesOf(standing.nodeShapes, interest), gaugesOf(measured.nodeShapes, interest));
      this.#drifting = new Map(drifts.map(({ name }) => [name, this.#drifting.get(name) ?? at]));
      return drifts.some(
        ({ name, isAsked }) => (isAsked && isNewlyAsked) || at - (this.#drifting.get(name) ?? at) >= SETTLE_MS,
      );
    } catch {
      // What was stored has a quantity that cannot be read.
      return true;
    }
  }
}

const nodesIn = ({ shapes }: NodePool) => sumOf(shapes, ({ count }) => count);

/** All that no pod's coming or going changes. */
function layoutOf({ nodeSummary, nodeShapes }: MeasuredCapacity, { namespaces }: Interest): string {
  const { pools, quotas = [], limitRanges = [], terms: _, ...rest } = nodeShapes as NodeShapes;
  const isAsked = ({ namespace }: { namespace: string }) => namespaces.has(namespace);
  return canonicalJson([
    nodeSummary,
    rest,
    pools.map((pool) => ({ ...pool, shapes: nodesIn(pool) })),
    quotas.filter(isAsked).map((quota) => ({ ...quota, used: undefined })),
    limitRanges.filter(isAsked),
  ]);
}

function isAboutTheSame(stored: Summary, measured: Summary): boolean {
  const amount = (of: unknown, resource: string) => toUnits(resource, (isRecord(of) && of[resource]) || 0);
  const used = (summary: Summary, resource: string) =>
    amount(summary.allocated, resource) + amount(summary.allocating, resource);
  return Object.keys({ ...stored.allocatable, ...measured.allocatable }).every((resource) => {
    const size = amount(measured.allocatable, resource);
    const sameSize = amount(stored.allocatable, resource) === size;
    return sameSize && Math.abs(used(stored, resource) - used(measured, resource)) <= size * DEAD_BAND;
  });
}

function gaugesOf({ pools, quotas = [], terms = [] }: NodeShapes, interest: Interest): Map<string, RoomGauge> {
  const gauges = new Map<string, RoomGauge>();
  const asked = new Set(
    terms.filter((term) => interest.terms.has(term.id) || concerns(interest, term)).map(({ id }) => id),
  );
  for (const [index, pool] of pools.entries()) {
    const band = nodesIn(pool) * POOL_BAND;
    const shapes = pool.shapes.map(({ count, free }) => ({ count, free: unitsOf(free) }));
    for (const [resource, size] of unitsOf(pool.allocatable)) {
      for (const eighths of EIGHTHS) {
        const units = Math.ceil((size * eighths) / 8);
        const value = sumOf(shapes, ({ count, free }) => count * Math.floor((free.get(resource) ?? 0) / units));
        gauges.set(`${index} ${resource} ${eighths}`, { value, band: (band * 8) / eighths });
      }
    }
    for (const kind of MARKS) {
      for (const [mark, nodes] of pool.shapes.flatMap((shape) => Object.entries(shape[kind] ?? {}))) {
        if (kind !== 'ports' && !asked.has(mark)) continue;
        const name = `${index} ${kind} ${mark}`;
        gauges.set(name, { value: (gauges.get(name)?.value ?? 0) + nodes, band, isAsked: interest.terms.has(mark) });
      }
    }
  }
  const allowances = quotas.filter(({ namespace }) => interest.namespaces.has(namespace)).flatMap(allowancesOf);
  for (const { quota, entry, hard, free } of allowances) {
    gauges.set(`${quota.namespace}/${quota.name} ${entry}`, { value: free, band: hard * DEAD_BAND, isAsked: true });
  }
  return gauges;
}

function driftsBetween(before: ReadonlyMap<string, RoomGauge>, after: ReadonlyMap<string, RoomGauge>) {
  return [...new Map([...before, ...after])].flatMap(([name, { band, isAsked }]) => {
    const [was, is] = [before.get(name)?.value ?? 0, after.get(name)?.value ?? 0];
    const differs = Math.abs(is - was) > band || was > 0 !== is > 0;
    return differs ? { name: `${name} ${is > was ? 'up' : 'down'}`, isAsked } : [];
  });
}
