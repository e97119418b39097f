import { describe, valueAt } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { didYouMean } from '../../api/suggest.ts';
import { groupBy, NONE, sortedSet } from '../../lib/collections.ts';
import type { PlanningCycle } from '../cycle.ts';
import type { Item } from '../item.ts';
import { fieldWarning, someOf, warning } from '../words.ts';
import { coverageOf, limitsOf, type NamedLimit } from './limits.ts';
import { isCounted, podSizeOf } from './usage.ts';

/** They run pods, or more of them, and Git does not say how many. */
const SCALE_BY_THEMSELVES = new Set([
  'ReplicationController.',
  'HorizontalPodAutoscaler.autoscaling',
  'ScaledObject.keda.sh',
  'ScaledJob.keda.sh',
]);

const BACKSTOP = 'Only a ResourceQuota on each cluster limits that, as staticAssignments make.';

/** What a quota names in vain, and what passes it uncounted. */
export function* quotaWarnings(cycle: PlanningCycle): Generator<Problem> {
  if (!cycle.quotas) return;
  const { byName } = cycle.context.fleet;
  const placed = [...cycle.binder.entries.values()].filter(({ binding }) => binding.clusters.length > 0);
  const contents = groupBy(placed, ({ binding }) => binding.resource.namespace);
  for (const quota of cycle.quotas.all) {
    const { metadata, spec } = quota.object;
    const bound = quota.sourceName === undefined ? undefined : cycle.bounds.ofSources([quota.sourceName]);
    for (const [index, { clusterName: name }] of byName.size > 0 ? (spec.staticAssignments?.entries() ?? NONE) : NONE) {
      const warn = (text: string) =>
        fieldWarning(quota, `names the cluster ${name}, which ${text}`, [
          'spec',
          'staticAssignments',
          index,
          'clusterName',
        ]);
      if (!byName.has(name)) yield warn(`does not exist.${didYouMean(name, byName.keys())}`);
      else if (bound?.has(name) === false) yield warn(`${bound.reasonAgainst(name).why}, and gets no ResourceQuota.`);
    }
    const limits = limitsOf(quota, cycle);
    const idle = Object.keys(spec.overall).filter((name) => !limits.some((limit) => limit.name === name));
    // Assignments may not add up to more than `overall`, so they limit it where they are.
    const unlimited = idle.filter((name) => !spec.staticAssignments?.some(({ hard }) => name in hard));
    if (unlimited.length > 0) {
      yield fieldWarning(quota, `has ${someOf(unlimited.sort())}, which Berth does not count. ${BACKSTOP}`, [
        'spec',
        'overall',
      ]);
    }
    if (limits.length === 0) continue;
    const covers = coverageOf(quota, cycle);
    const items = (contents.get(metadata.namespace) ?? NONE)
      .map(({ inputs }) => inputs.template ?? inputs.item)
      .filter(({ source }) => !source?.isOld && covers(source?.sourceName));
    const named = (some: readonly Item[]) => someOf(sortedSet(some.map(({ resource }) => describe(resource))));
    const uncounted = items.filter(
      (item) => !isCounted(item) && (item.podSpecPath || SCALE_BY_THEMSELVES.has(item.type)),
    );
    if (uncounted.length > 0) {
      yield warning(
        quota,
        `does not count the pods of ${named(uncounted)}, since Git does not say how many. ${BACKSTOP}`,
      );
    }
    for (const limit of limits.filter(({ key }) => /^\w+\.(cpu|memory)$/.test(key))) {
      const silent = items.filter((item) => isCounted(item) && statesNone(item, limit));
      if (silent.length > 0)
        yield warning(quota, `counts no ${limit.name} for ${named(silent)}, where none is stated.`);
    }
  }
}

function statesNone(item: Item, { key }: NamedLimit): boolean {
  const object = item.source?.object;
  const isIdle = item.replicasPath && valueAt(object, item.replicasPath) === 0;
  return object !== undefined && !isIdle && !podSizeOf(object, item)?.[key];
}
