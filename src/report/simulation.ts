import type { Target } from '../api/binding.ts';
import { isKind } from '../api/kinds.ts';
import type { ResourceRef } from '../api/object.ts';
import { plan } from '../plan/planner.ts';
import type { Plan, PlannedBinding, Snapshot } from '../plan/types.ts';
import { type Loss, lostClusters } from './losses.ts';
import { byResource, targetsOf } from './outcome.ts';
import { playOut } from './playout.ts';
import type { Redactor } from './redact.ts';
import { settled } from './settled.ts';
import { percent, replicasOf, sameTargets, sum } from './words.ts';

/** What an outage does to one object. */
export interface Impact {
  readonly resource: ResourceRef;
  readonly before: readonly Target[];
  /** What still runs at the moment of the outage. */
  readonly remaining: readonly Target[];
  /** Where it would run once failed over. The same as `remaining` when it would be unschedulable. */
  readonly after: readonly Target[];
  /** Whether the clusters that are left meet its policy and have the room, and why not. */
  readonly fits: boolean;
  readonly message: string;
  /** It can be failed over, or what remains is already a whole copy. */
  readonly survives: boolean;
  /** Whether its policy moves it with nobody acting, and how long after the clusters stop being ready. */
  readonly automatic: boolean;
  readonly automaticAfterSeconds?: number;
}

export interface Outage {
  readonly lose: readonly Loss[];
  readonly lostClusters: readonly string[];
  readonly summary: { affected: number; down: number; replicasLost: number; automatic: number; cannotSurvive: number };
  readonly changes: readonly Impact[];
  /** What the daemon would say of the fleet as a whole, such as why it holds failover back. */
  readonly notices: readonly string[];
}

/** What losing some clusters would do to a fleet that runs `baseline`, the snapshot's own plan. */
export function simulate(snapshot: Snapshot, baseline: Plan, lose: readonly Loss[], redactor: Redactor): Outage {
  const lost = lostClusters(baseline, lose);
  // Taints are stamped in whole seconds, and delays are counted from them.
  const running = { ...snapshot, now: snapshot.now - (snapshot.now % 1000), live: settled(baseline) };
  const afterwards = planWithout(running, lost);
  const failedOver = new Map(afterwards.bindings.map((binding) => [binding.key, binding]));
  const loads = new Map(afterwards.clusters.map(({ name, load = 0 }) => [name, load]));
  const affected = baseline.bindings.filter(
    (binding) => !isFollower(binding) && binding.clusters.some((target) => runsOn(lost, target)),
  );
  const { delays, notices } = playOut(running, baseline, affected, lost);
  const changes = affected
    .map((binding) => impactOf(binding, failedOver.get(binding.key), lost, loads, delays.get(binding.key)))
    .filter((impact) => runsPods(impact) || isDown(impact))
    .map((impact) => ({ ...impact, message: redactor.text(impact.message) }))
    .sort(byResource);
  const summary = {
    affected: changes.length,
    down: changes.filter(isDown).length,
    replicasLost: sum(changes, ({ before, remaining }) => replicasOf(before) - replicasOf(remaining)),
    automatic: changes.filter((impact) => impact.automatic && moves(impact)).length,
    cannotSurvive: changes.filter((impact) => !impact.survives).length,
  };
  return { lose, lostClusters: [...lost], summary, changes, notices: notices.map((notice) => redactor.text(notice)) };
}

export function isDown({ remaining }: Pick<Impact, 'remaining'>): boolean {
  return remaining.every(({ replicas }) => replicas === 0);
}

export function moves({ remaining, after }: Impact): boolean {
  return !sameTargets(remaining, after);
}

/** Any other object is only news when its last copy goes. */
function runsPods({ resource, before }: Impact): boolean {
  return before[0]?.replicas !== undefined || ['DaemonSet', 'CronJob', 'Pod'].includes(resource.kind);
}

/** What is placed only because something else is, such as a pod's ConfigMap, shares that object's fate. */
function isFollower({ policy }: PlannedBinding): boolean {
  return !policy.kind.endsWith('PropagationPolicy') && policy.kind !== 'MultiClusterService';
}

function runsOn(clusters: ReadonlySet<string>, { name, replicas }: Target): boolean {
  return clusters.has(name) && replicas !== 0;
}

function impactOf(
  binding: PlannedBinding,
  next: PlannedBinding | undefined,
  lost: ReadonlySet<string>,
  loads: ReadonlyMap<string, number>,
  delay: number | undefined,
): Impact {
  const before = targetsOf(binding);
  const remaining = before.filter(({ name }) => !lost.has(name));
  const placed = !!next?.scheduled && next.clusters.length > 0;
  const after = placed ? targetsOf(next) : remaining;
  const message = placed ? overloadOf(remaining, after, loads) : next?.message || 'No cluster is left for it.';
  const fits = !message;
  const whole = !isDown({ remaining }) && replicasOf(remaining) >= (binding.record.spec.replicas ?? 0);
  return {
    resource: binding.resource,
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
  remaining: readonly Target[],
  after: readonly Target[],
  loads: ReadonlyMap<string, number>,
): string {
  const kept = new Map(remaining.map(({ name, replicas = 0 }) => [name, replicas]));
  return after
    .filter(({ name, replicas = 0 }) => replicas > (kept.get(name) ?? 0) && (loads.get(name) ?? 0) > 1)
    .map(({ name }) => `${name} would be at ${percent(loads.get(name))} of its capacity.`)
    .join(' ');
}

/** The clusters are taken out rather than tainted, since a policy may tolerate any taint. */
function planWithout({ repository, live, ...rest }: Snapshot, lost: ReadonlySet<string>): Plan {
  const objects = repository.objects.filter(
    ({ object }) => !(isKind(object, 'Cluster') && lost.has(object.metadata.name)),
  );
  const clusters = live.clusters.filter(({ metadata }) => !lost.has(metadata.name));
  return plan({ ...rest, repository: { config: repository.config, objects }, live: { ...live, clusters } });
}
