import type { Binding, CopyStatus } from '../../api/binding.ts';
import { findCondition } from '../../api/common.ts';
import { describe, type ResourceRef, valueAt } from '../../api/object.ts';
import type { RolloutStatus } from '../../api/rollout-record.ts';
import { typeOf } from '../../api/workloads.ts';
import { CONTROL_PLANE } from '../../decide/karmada.ts';
import { isCurrent, reflectedHealth } from '../../decide/karmada-rollouts/reflected.ts';
import type { BindingChange, Work } from '../../decide/types.ts';
import { isKept } from '../../gates/purge-mode.ts';
import type { ObservedCopy } from '../../gates/types.ts';
import { defined, groupBy, NONE, sortedSet } from '../../lib/collections.ts';
import { JOB } from '../../plan/job.ts';
import { namesOf } from '../../plan/targets.ts';
import { FAILOVER_REASONS } from '../events/objects.ts';
import { placesOf } from '../health.ts';
import { hasFailed, rolloutHeadline } from '../rollouts.ts';
import type { Sightings } from '../types.ts';
import type { Share } from './demands.ts';
import type { Lag } from './format.ts';

/** One reason why an object has yet to arrive. */
export interface Shortfall {
  readonly clusters: readonly string[];
  readonly why: string;
  /** Only its health is in question. */
  readonly isApplied?: boolean;
  readonly failed?: Lag['failed'];
}

/** Whether so long has passed since the commit came into force. */
type Timer = (ms: number) => boolean;

export function lagOf(shortfalls: readonly Shortfall[], { redact }: Sightings): Lag | undefined {
  if (shortfalls.length === 0) return undefined;
  return defined({
    applied: shortfalls.every(({ isApplied }) => isApplied),
    failed: shortfalls.find(({ failed }) => failed)?.failed,
    causes: Array.from(
      groupBy(shortfalls, ({ why }) => why),
      ([why, group]) => ({ clusters: sortedSet(group.flatMap(({ clusters }) => clusters)), why: redact(why) }),
    ),
  });
}

export function rolloutShortfalls(rollouts: readonly RolloutStatus[]): Shortfall[] {
  return rollouts
    .filter(({ state }) => state !== 'Complete')
    .map((rollout) => {
      const { stages, stage, message } = rollout;
      const behind = stages.flatMap(({ clusters, updated }) => clusters.filter((name) => !updated.includes(name)));
      const why = `The rollout ${rolloutHeadline(rollout)}. ${message}`;
      const clusters = stages.find(({ name }) => name === stage)?.clusters ?? NONE;
      return hasFailed(rollout) ? { clusters, why, failed: 'rollout' } : { clusters, why, isApplied: !behind.length };
    });
}

/** Where Berth makes each cluster's manifest itself. */
export function directShortfalls(share: Share, sightings: Sightings, hasWaited: Timer): Shortfall[] {
  const { change, planned, works } = share;
  const unplaced = planned?.scheduled === false ? [{ clusters: NONE, why: planned.message || planned.reason }] : NONE;
  const ofWork = (work: Work): Shortfall | undefined => {
    const copy = sightings.copyOn?.(work.cluster, change.key);
    const shortfall = unapplied(share, work, copy, sightings) ?? unhealthy(change.resource, work, copy, hasWaited);
    return shortfall && { ...shortfall, clusters: [work.cluster] };
  };
  return [...unplaced, ...works.flatMap((work) => ofWork(work) ?? [])];
}

function unapplied(
  { planned }: Share,
  work: Work,
  copy: ObservedCopy | undefined,
  { copyOn }: Sightings,
): Omit<Shortfall, 'clusters'> | undefined {
  const { task, waits: [wait] = NONE, renderFault, manifest, hash, verb } = work;
  const waiting = wait && { why: `It is not ${task ? 'removed' : 'updated'}, because ${wait.because}.` };
  // What a failure has left behind is no commit's doing.
  if (task && (isKept(work) || FAILOVER_REASONS.includes(task.reason))) return undefined;
  if (task) return waiting ?? { why: copy?.appliedMessage ?? 'It has yet to be removed.' };
  if (renderFault) return { why: renderFault };
  if (!copyOn || copy?.unwatched) return waiting;
  const asked = planned?.replicasPath && valueAt(manifest, planned.replicasPath);
  const isShort = typeof asked === 'number' && !copy?.autoscaler && (copy?.replicas ?? asked) < asked;
  const isThere = copy?.applied === true && copy.hash === hash && !isShort;
  if (waiting && (verb !== 'keep' || !isThere)) return waiting;
  return isThere ? undefined : { why: copy?.appliedMessage ?? 'It has yet to be applied.' };
}

function unhealthy(
  resource: ResourceRef,
  { task }: Work,
  copy: ObservedCopy | undefined,
  hasWaited: Timer,
): Omit<Shortfall, 'clusters'> | undefined {
  if (task || !copy || copy.unwatched) return undefined;
  const { health, reason, patienceMs, finished } = copy;
  const detail = reason ? `: ${reason}` : '.';
  if (health === 'Failed') return { why: `It has failed${detail}`, isApplied: true, failed: 'health' };
  if (health === 'Healthy')
    return typeOf(resource) === JOB && copy.exists && !finished
      ? { why: 'It has yet to complete.', isApplied: true }
      : undefined;
  // Such a kind may never turn healthy, for reasons outside it.
  if (patienceMs !== undefined && hasWaited(patienceMs)) return undefined;
  return { why: `It is not healthy yet${detail}`, isApplied: true };
}

/** What Karmada has made of a template. */
export interface Propagation {
  readonly isExpected: boolean;
  readonly binding?: Binding;
  /** Where Berth is its scheduler. */
  readonly placement?: BindingChange;
}

export function karmadaShortfalls(
  share: Share,
  { isExpected, binding, placement }: Propagation,
  sightings: Sightings,
  hasWaited: Timer,
): Shortfall[] {
  const { key, resource } = share.change;
  const template = sightings.copyOn?.(CONTROL_PLANE, key);
  const onHub = share.works.flatMap(
    (work) => unapplied({ ...share, planned: undefined }, work, template, sightings) ?? [],
  );
  if (onHub.length > 0) return onHub.map((shortfall) => ({ ...shortfall, clusters: [CONTROL_PLANE] }));
  const untold = (clusters: readonly string[]): Shortfall[] =>
    hasWaited(sightings.settleMs ?? 0) ? [] : [{ clusters, why: 'Karmada may have yet to act on it.' }];
  if (!share.planned) return [];
  if (!binding)
    return isExpected ? [{ clusters: NONE, why: `Karmada has yet to bind ${describe(resource)}.` }] : untold(NONE);

  const scheduled = findCondition(binding.status?.conditions, 'Scheduled');
  const { planned, works = NONE } = placement ?? {};
  if (planned ? !planned.scheduled : scheduled?.status === 'False')
    return [{ clusters: NONE, why: planned?.message || scheduled?.message || 'It cannot be placed.' }];
  const waiting = works.flatMap(({ cluster, waits: [wait] = NONE }) =>
    wait ? { clusters: [cluster], why: `It is not moved, because ${wait.because}.` } : [],
  );
  if (waiting.length > 0) return waiting;
  const wanted = sortedSet(namesOf([...placesOf(binding), ...(planned?.clusters ?? NONE)]));
  if (!planned && !scheduled && wanted.length === 0) return [{ clusters: NONE, why: 'It has yet to be scheduled.' }];
  const copies = new Map(binding.status?.aggregatedStatus?.map((copy) => [copy.clusterName, copy]));
  return wanted.flatMap((cluster): Shortfall[] => {
    const copy: CopyStatus = copies.get(cluster) ?? { clusterName: cluster };
    const clusters = [cluster];
    const current = copy.applied === true && isCurrent(resource, copy, sightings.generationOf?.(resource), undefined);
    if (current === false) return [{ clusters, why: copy.appliedMessage || 'Karmada has yet to deliver it.' }];
    // Karmada does not say which version of such a kind a cluster has.
    const doubt = current ? NONE : untold(clusters);
    const health = reflectedHealth(resource, copy);
    if (doubt.length > 0 || health === 'Healthy') return [...doubt];
    if (health === 'Failed') return [{ clusters, why: 'It has failed.', isApplied: true, failed: 'health' }];
    if (template?.patienceMs && hasWaited(template.patienceMs)) return [];
    return [{ clusters, why: 'It is not healthy yet.', isApplied: true }];
  });
}
