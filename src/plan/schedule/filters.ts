import type { Site } from '../fleet/site.ts';
import { type Job, mayMoveUnasked } from './job.ts';
import type { View } from './survey.ts';
import { taintText } from './tolerations.ts';

/** Why a cluster is not open to an object. */
export interface Bar {
  readonly filter: string;
  /** Finishes a sentence that begins with the cluster's name. */
  readonly why: string;
  /** What is there already may stay. */
  readonly keeps?: boolean;
  /** Set when an automatic failover moves the object away. */
  readonly failover?: 'tainted' | 'unhealthy';
  /** Set when a failover is due and held back. */
  readonly heldBack?: string;
}

/** What other objects of the same pass allow. */
export interface Limits {
  /** The ledger's room by site index, where it has to cap the snapshot's. */
  readonly rooms?: Float64Array;
  /** The clusters that the repository's CRD for this kind goes to. */
  readonly enabledOn?: ReadonlySet<string>;
  /** The clusters of its affinity group: those settled in this pass, and those that may yet change. */
  readonly friends?: { readonly settled: ReadonlySet<string>; readonly pending: ReadonlySet<string> };
  /** The clusters of its anti-affinity group. */
  readonly rivals?: ReadonlySet<string>;
}

const REMOVED: Bar = { filter: 'removed', why: 'was removed from the fleet' };
const EVICTING: Bar = { filter: 'eviction', why: 'is being evicted from' };
const NOT_READY: Bar = { filter: 'ready', why: 'is not ready', keeps: true };
const RIVAL: Bar = { filter: 'workloadAntiAffinity', why: 'holds another workload of its anti-affinity group' };
const NO_FRIEND: Bar = { filter: 'workloadAffinity', why: 'holds no workload of its affinity group' };

export type Screen = (site: Site) => Bar | undefined;

/** The filters that do not depend on the affinity term in use. */
export function screenFor(job: Job, view: View, limits: Limits, holds: ReadonlyMap<string, number>): Screen {
  const { apiVersion, kind } = job.item.resource;
  const api = `${apiVersion} ${kind}`;
  const noApi: Bar = { filter: 'apiEnablements', why: `does not serve ${api}` };
  const screen: Screen = (site) => {
    if (site.removed) return REMOVED;
    if (job.evicting.includes(site.name)) return EVICTING;
    const tainted = taintBar(job, site, view);
    if (tainted && !tainted.keeps) return tainted;
    // A cluster's list of APIs goes short when part of its discovery fails, which is no reason to remove anything.
    if (site.apis && !site.apis.kinds.has(api) && !holds.has(site.name) && !limits.enabledOn?.has(site.name)) {
      return noApi;
    }
    for (const { by, groupsOf } of view.constraints) {
      if (by !== 'cluster' && groupsOf(site.facts).length === 0) {
        return { filter: 'spreadConstraints', why: `has no ${by} to spread by` };
      }
    }
    if (limits.rivals?.has(site.name)) return RIVAL;
    return tainted ?? (site.ready ? undefined : NOT_READY);
  };
  return limits.friends ? besideFriends(screen, limits.friends, view, holds) : screen;
}

function taintBar({ item, rules }: Job, site: Site, view: View): Bar | undefined {
  const taint = view.taints[site.index]?.taint;
  if (!taint) return undefined;
  const bar = { filter: 'taint', why: `has the taint ${taintText(taint)}` };
  if (taint.effect !== 'NoExecute') return { ...bar, keeps: true };
  if (!taint.automatic) return bar;
  if (site.suspect) return { ...bar, keeps: true };
  if (mayMoveUnasked(item, rules)) return { ...bar, failover: 'tainted' };
  return { ...bar, keeps: true, heldBack: 'it has volumes. Set failover in its policy to let it move' };
}

function besideFriends(
  screen: Screen,
  { settled, pending }: NonNullable<Limits['friends']>,
  view: View,
  holds: ReadonlyMap<string, number>,
): Screen {
  const isUsable = (site: Site) => {
    const bar = screen(site);
    return !bar || (bar.keeps && holds.has(site.name));
  };
  // A running group has to be able to leave a cluster together, so the first to move does not wait for the rest.
  const usable = view.terms.flatMap(({ tiers }) => tiers.flat()).filter(isUsable);
  const anchors = new Set([
    ...settled,
    ...(holds.size > 0 ? usable.map(({ name }) => name).filter((name) => pending.has(name)) : pending),
  ]);
  if (anchors.size === 0) return screen;
  const together = [...holds.keys()].some((name) => anchors.has(name));
  return (site) => {
    const bar = screen(site);
    if (bar && !bar.keeps) return bar;
    return anchors.has(site.name) || (together && holds.has(site.name)) ? bar : NO_FRIEND;
  };
}
