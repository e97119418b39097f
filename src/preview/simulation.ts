import type { Target } from '../api/binding.ts';
import { isKind } from '../api/kinds.ts';
import { describe } from '../api/object.ts';
import { memoryOf } from '../api/stored.ts';
import type { Decision } from '../decide/types.ts';
import { sumOf } from '../lib/collections.ts';
import type { Redactor } from '../lib/redact.ts';
import { isSelected } from '../plan/rules.ts';
import { bindingsBySource, idOfPart } from '../plan/sources/parts.ts';
import { deliveredOf } from '../plan/targets.ts';
import type { Placements, PlannedBinding, PlannedCluster, Snapshot } from '../plan/types.ts';
import { plural, someOf } from '../plan/words.ts';
import { type Loss, lostClusters } from '../report/losses.ts';
import { type Impact, isDown, moves, type Outage } from '../report/outage.ts';
import { byResource, targetsOf } from '../report/outcome.ts';
import { percent, replicasOf } from '../report/words.ts';
import type { CurrentCounts } from './current-counts.ts';
import { currentCounts } from './current-counts.ts';
import { failoverTimeline } from './failover-timeline.ts';
import { decideOn, settled } from './settled.ts';

/** What losing some clusters would do to a fleet that has carried out `decision`, the snapshot's own. */
export function simulate(snapshot: Snapshot, decision: Decision, lose: readonly Loss[], redactor: Redactor): Outage {
  const baseline = decision.plan;
  const lost = lostClusters(baseline, lose);
  // Taints are stamped in whole seconds, and delays are counted from them.
  const carriedOut = { ...snapshot, now: snapshot.now - (snapshot.now % 1000), live: settled(decision) };
  const current = currentCounts(carriedOut, baseline, snapshot.live.bindings);
  const running = current.snapshot;
  const afterwards = planWithout(running, lost);
  const failedOver = new Map(
    bindingsBySource(afterwards).map((binding) => [idOfPart(binding), current.after(binding)]),
  );
  const left = new Map(afterwards.clusters.map((cluster) => [cluster.name, cluster]));
  const hit = bindingsBySource(baseline)
    .map(current.before)
    .filter((binding) => !isFollower(binding) && deliveredOf(binding).some((target) => runsOn(lost, target)));
  const affected = hit.filter((binding) => !isFixedJob(binding));
  const { delays, notices } = failoverTimeline(running, baseline, affected, lost);
  notices.push(...jobNotices(hit.filter(isFixedJob)));
  const changes = affected
    .map((binding) =>
      impactOf(binding, failedOver.get(idOfPart(binding)), lost, left, current, delays.get(idOfPart(binding))),
    )
    .filter((impact) => runsPods(impact) || isDown(impact))
    .map((impact) => ({ ...impact, message: redactor.text(impact.message) }))
    .sort(byResource);
  const summary = {
    affected: changes.length,
    down: changes.filter(isDown).length,
    replicasLost: sumOf(changes, ({ before, remaining }) => replicasOf(before) - replicasOf(remaining)),
    automatic: changes.filter((impact) => impact.automatic && moves(impact)).length,
    cannotSurvive: changes.filter((impact) => !impact.survives).length,
  };
  return { lose, lostClusters: [...lost], summary, changes, notices: notices.map((notice) => redactor.text(notice)) };
}

/** Any other object is only news when its last copy goes. */
function runsPods({ resource, before }: Impact): boolean {
  return before[0]?.replicas !== undefined || ['DaemonSet', 'CronJob', 'Pod'].includes(resource.kind);
}

/** What is placed only because something else is, such as a pod's ConfigMap, shares that object's fate. */
function isFollower({ policy }: PlannedBinding): boolean {
  return !isSelected(policy) && policy.kind !== 'MultiClusterService';
}

/** It may have finished long ago, so it decides nothing about survival. */
function isFixedJob({ record }: PlannedBinding): boolean {
  return record.spec.resource.kind === 'Job' && memoryOf(record).job !== undefined;
}

function jobNotices(jobs: readonly PlannedBinding[]): string[] {
  const names = someOf(jobs.map(({ resource }) => describe(resource)));
  return names ? [`A Job is not moved, so work that is unfinished on a lost cluster is not run again (${names}).`] : [];
}

function runsOn(clusters: ReadonlySet<string>, { name, replicas }: Target): boolean {
  return clusters.has(name) && replicas !== 0;
}

function impactOf(
  binding: PlannedBinding,
  next: PlannedBinding | undefined,
  lost: ReadonlySet<string>,
  left: ReadonlyMap<string, PlannedCluster>,
  { overCeilings }: CurrentCounts,
  delay: number | undefined,
): Impact {
  const before = targetsOf(binding);
  const remaining = before.filter(({ name }) => !lost.has(name));
  const placed = !!next?.scheduled && next.clusters.length > 0;
  const after = placed ? targetsOf(next) : remaining;
  const idle = isDown({ remaining: after }) && 'Overrides give it no replica on the clusters that are left.';
  const message = placed
    ? idle || overCeilings(binding, after) || overloadOf(idOfPart(binding), remaining, after, left)
    : next?.message || 'No cluster is left for it.';
  const fits = !message;
  const whole = !isDown({ remaining }) && replicasOf(remaining) >= (binding.record.spec.replicas ?? 0);
  return {
    resource: binding.resource,
    ...(binding.sourceName && { source: binding.sourceName }),
    before,
    remaining,
    after,
    fits,
    message,
    survives: fits || whole,
    automatic: delay !== undefined,
    automaticAfterSeconds: delay,
  };
}

/** Static weights and Duplicated place replicas whatever the room, and those past it would stay Pending. */
function overloadOf(
  id: string,
  remaining: readonly Target[],
  after: readonly Target[],
  left: ReadonlyMap<string, PlannedCluster>,
): string {
  const kept = new Map(remaining.map(({ name, replicas = 0 }) => [name, replicas]));
  return after
    .filter(({ name, replicas = 0 }) => replicas > (kept.get(name) ?? 0))
    .flatMap(({ name }) => {
      const { load = 0, unseated } = left.get(name) ?? {};
      if (load > 1) return `${name} would be at ${percent(load)} of its capacity.`;
      return unseated?.[id] ? `${name} would have no node or quota for ${plural(unseated[id], 'replica')}.` : [];
    })
    .join(' ');
}

/** The clusters are taken out rather than tainted, since a policy may tolerate any taint. */
function planWithout({ repository, live, ...rest }: Snapshot, lost: ReadonlySet<string>): Placements {
  const objects = repository.objects.filter(
    ({ object }) => !(isKind(object, 'Cluster') && lost.has(object.metadata.name)),
  );
  const clusters = live.clusters.filter(({ metadata }) => !lost.has(metadata.name));
  return decideOn({ ...rest, repository: { config: repository.config, objects }, live: { ...live, clusters } }).plan;
}
