import { isDeepStrictEqual } from 'node:util';
import { type Binding, bindingsByKey, type Target } from '../../api/binding.ts';
import { findCondition } from '../../api/common.ts';
import { describe, keyOf, refOf } from '../../api/object.ts';
import { sourceOf, storedParts } from '../../api/parts.ts';
import { CAUSE_ANNOTATION, deliveredBy, memoryOf, PLACED_AT_ANNOTATION, storedShares } from '../../api/stored.ts';
import { groupBy, sameItems, sortedSet } from '../../lib/collections.ts';
import { shareOn } from '../../plan/autoscaling/shares.ts';
import { namesOf, sameTargets } from '../../plan/targets.ts';
import { parsePartId } from '../arrival/format.ts';
import { objectStateOf, placesOf, STATES } from '../health.ts';
import { plainTargets, replicasMoved } from '../outcome.ts';
import { isStageChange } from '../staged.ts';
import { plainText } from '../terminal.ts';
import { changedTargetsText, placesText, targetsText } from '../words.ts';
import { causeId, type FleetEvent, type Reported } from './types.ts';

type ObjectNews = Pick<FleetEvent, 'type' | 'headline' | 'reason'> & Partial<FleetEvent>;

export const FAILOVER_REASONS = ['TaintUntolerated', 'ApplicationFailure'];

export function objectEvents(before: Reported | undefined, after: Reported): FleetEvent[] {
  const gone = new Set(before?.bindings);
  const changed = after.bindings.filter((binding) => !gone.delete(binding));
  const earlier = bindingsByKey([...gone]);
  const events: FleetEvent[] = [];
  const unschedulable: Binding[] = [];
  for (const binding of changed) {
    const key = keyOf(binding.spec.resource);
    const was = earlier.get(key);
    earlier.delete(key);
    const moved = placementNews(was, binding, after) ?? shareNews(was, binding);
    const { state } = objectStateOf(binding);
    const isNews = state !== (was ? objectStateOf(was).state : 'unknown');
    if (isNews && state === 'unschedulable') unschedulable.push(binding);
    const news = moved ?? (isNews && state !== 'unschedulable' && healthNews(binding));
    if (news) events.push(eventOf(binding, { before: plainTargets(deliveredBy(was)), ...news }, after));
  }
  return [
    ...events,
    ...Array.from(earlier.values(), (binding) => eventOf(binding, removalNews(binding), after)),
    ...unschedulableEvents(unschedulable, after),
    ...updateEvents(before, after),
  ];
}

function eventOf(binding: Binding, news: ObjectNews, { sources, revision: root = '' }: Reported): FleetEvent {
  const { apiVersion, kind, ...metadata } = binding.spec.resource;
  const resource = refOf({ apiVersion, kind, metadata });
  const source = sourceOf(binding);
  const revision = sources?.find(({ name }) => name === source)?.revision ?? root;
  const places = plainTargets(placesOf(binding));
  return {
    id: news.id ?? causeId(news.type, keyOf(resource), revision, news.detail, news.headline),
    revision,
    source,
    resource,
    namespaces: resource.namespace ? [resource.namespace] : [],
    clusters: namesOf(places),
    before: places,
    after: places,
    ...news,
  };
}

function removalNews(binding: Binding): ObjectNews {
  const { spec } = binding;
  const tasks = spec.gracefulEvictionTasks ?? [];
  const places = [...deliveredBy(binding), ...tasks.map((task) => ({ name: task.fromCluster }))];
  return {
    type: 'remove',
    headline: `Remove ${describe(spec.resource)}`,
    detail: `was on ${plainText(targetsText(places))}`,
    reason: 'it left the plan',
    clusters: namesOf(places),
    before: plainTargets([...deliveredBy(binding), ...tasks.map((task) => ({ ...task, name: task.fromCluster }))]),
    after: [],
  };
}

function placementNews(before: Binding | undefined, after: Binding, reported: Reported): ObjectNews | undefined {
  const [from, to] = [deliveredBy(before), deliveredBy(after)];
  if (sameTargets(from, to) || !to.length) return undefined;
  const name = describe(after.spec.resource);
  const differing = (one: readonly Target[], other: readonly Target[]) =>
    one.filter((target) => !other.some(({ name, replicas }) => name === target.name && replicas === target.replicas));
  const clusters = sortedSet(namesOf([...differing(from, to), ...differing(to, from)]));
  const placed = { type: 'place', headline: `Place ${name}`, clusters } as const;
  if (isStageChange(before, after))
    return { ...placed, detail: `${plainText(targetsText(to))} (by its rollout)`, reason: 'by its rollout' };
  const reason =
    reported.causes?.get(keyOf(after.spec.resource)) ?? after.metadata.annotations?.[CAUSE_ANNOTATION] ?? '';
  const why = reason ? ` (${reason})` : '';
  if (!from.length)
    return {
      ...placed,
      detail: `${plainText(targetsText(to))}${before ? why : ''}`,
      reason: reason || 'first placement',
    };
  const detail = `${plainText([changedTargetsText(from, to), ' -> ', changedTargetsText(to, from)])}${why}`;
  if (isScaling(from, to)) return { type: 'scale', headline: `Scale ${name}`, detail, reason, clusters };
  const left = namesOf(from).filter((cluster) => !namesOf(to).includes(cluster));
  const id = left.map((cluster) => failoverId(after, cluster, reported)).find(Boolean);
  return { ...(id && { id }), type: id ? 'failover' : 'move', headline: `Move ${name}`, detail, reason, clusters };
}

function shareNews(before: Binding | undefined, after: Binding): ObjectNews | undefined {
  const [from, to] = [storedShares(before), storedShares(after)];
  if (!from || !to || isDeepStrictEqual(from, to)) return undefined;
  const changed = deliveredBy(after).filter(({ name }) => !isDeepStrictEqual(shareOn(from, name), shareOn(to, name)));
  const reason = after.metadata.annotations?.[CAUSE_ANNOTATION] ?? '';
  const detail = `${plainText(placesText(changed, to))}${reason && `, since ${reason}`}`;
  return {
    type: 'scale',
    headline: `Scale ${describe(after.spec.resource)}`,
    detail,
    reason,
    clusters: namesOf(changed),
  };
}

/** The same clusters, none of which gains what another loses. */
function isScaling(from: readonly Target[], to: readonly Target[]): boolean {
  return sameItems(namesOf(from), namesOf(to)) && replicasMoved(from, to) === 0;
}

/** Undefined unless a failure drove it off that cluster. All that one taint drives off has one cause. */
function failoverId(binding: Binding, cluster: string, { clusters, revision }: Reported): string | undefined {
  const { spec, metadata, status } = binding;
  const task = spec.gracefulEvictionTasks?.find(({ fromCluster }) => fromCluster === cluster);
  if (task && !FAILOVER_REASONS.includes(task.reason)) return undefined;
  // The task goes with the old copy, and Karmada's bindings may never have had one.
  const memories = storedParts(binding).map((part) => memoryOf(part).failedOver);
  const placedAt = metadata.annotations?.[PLACED_AT_ANNOTATION] ?? status?.lastScheduledTime;
  if (task?.reason === 'ApplicationFailure' || memories.some((memory) => memory?.unhealthy.includes(cluster)))
    return causeId('failover', cluster, keyOf(spec.resource), placedAt);
  const taints = clusters.find(({ metadata }) => metadata.name === cluster)?.spec?.taints ?? [];
  const [taint] = taints.filter(({ effect }) => effect === 'NoExecute');
  const isEvicted = task || taint || memories.some((memory) => memory?.tainted.includes(cluster));
  return isEvicted ? causeId('failover', cluster, taint?.key, taint?.timeAdded ?? revision) : undefined;
}

function healthNews(binding: Binding): ObjectNews {
  const { state, detail, troubled } = objectStateOf(binding);
  const news = state === 'unknown' ? 'has no known health' : `is ${STATES[state].label.toLowerCase()}`;
  const headline = `${describe(binding.spec.resource)} ${news}`;
  return { type: 'health', headline, detail, reason: detail, ...(troubled.length > 0 && { clusters: troubled }) };
}

/** Objects that turn unschedulable together, and for the same reason, have one cause. */
function unschedulableEvents(bindings: readonly Binding[], after: Reported): FleetEvent[] {
  const conditionOf = ({ status }: Binding) => findCondition(status?.conditions, 'Scheduled');
  return [...groupBy(bindings, (binding) => conditionOf(binding)?.reason)].flatMap(([reason, group]) => {
    const [first] = sortedSet(
      group.map((one) => `${conditionOf(one)?.lastTransitionTime} ${keyOf(one.spec.resource)}`),
    );
    const id = causeId('unschedulable', reason, first);
    return group.map((binding) => eventOf(binding, { ...healthNews(binding), type: 'unschedulable', id }, after));
  });
}

function updateEvents(before: Reported | undefined, after: Reported): FleetEvent[] {
  const updated = [...(after.versions ?? [])].filter(([id, { version }]) => {
    const earlier = before?.versions?.get(id)?.version;
    return earlier && version && earlier !== version;
  });
  const bindings = bindingsByKey(updated.length > 0 ? after.bindings : []);
  return updated.flatMap(([id, { version }]) => {
    const { key, source } = parsePartId(id);
    const whole = bindings.get(key);
    if (!whole) return [];
    const binding = storedParts(whole).find((part) => sourceOf(part) === source) ?? whole;
    const headline = `Update ${describe(whole.spec.resource)}`;
    const detail = `version ${before?.versions?.get(id)?.version} -> ${version}`;
    return eventOf(binding, { type: 'update', headline, detail, reason: 'its manifest changed in Git' }, after);
  });
}
