import type { Target } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import { mergeConditions } from '../api/common.ts';
import { isKind } from '../api/kinds.ts';
import { type ResourceRef, timestamp } from '../api/object.ts';
import type { Live } from '../api/repository.ts';
import { plan } from '../plan/planner.ts';
import type { Plan, PlannedBinding, Snapshot } from '../plan/types.ts';
import { type Loss, lostClusters } from './losses.ts';
import { byResource, targetsOf } from './outcome.ts';
import type { Redactor } from './redact.ts';
import { settled } from './settled.ts';
import { percent, replicasOf, sum } from './words.ts';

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
}

/** Timers are followed one after another; a fleet has few distinct ones. */
const MOST_TIMERS = 50;

/** What losing some clusters would do to a fleet that runs `baseline`, the snapshot's own plan. */
export function simulate(snapshot: Snapshot, baseline: Plan, lose: readonly Loss[], redactor: Redactor): Outage {
  const lost = lostClusters(baseline, lose);
  const running = { ...snapshot, live: settled(baseline) };
  const afterwards = planWithout(running, lost);
  const failedOver = new Map(afterwards.bindings.map((binding) => [binding.key, binding]));
  const loads = new Map(afterwards.clusters.map(({ name, load = 0 }) => [name, load]));
  const affected = baseline.bindings.filter(
    (binding) => !isFollower(binding) && binding.clusters.some((target) => runsOn(lost, target)),
  );
  const delays = automaticMoves(running, affected, lost);
  const changes = affected
    .map((binding) => impactOf(binding, failedOver.get(binding.key), lost, loads, delays.get(binding.key)))
    .map((impact) => ({ ...impact, message: redactor.text(impact.message) }))
    .sort(byResource);
  const summary = {
    affected: changes.length,
    down: changes.filter(isDown).length,
    replicasLost: sum(changes, ({ before, remaining }) => replicasOf(before) - replicasOf(remaining)),
    automatic: changes.filter((impact) => impact.automatic).length,
    cannotSurvive: changes.filter((impact) => !impact.survives).length,
  };
  return { lose, lostClusters: [...lost], summary, changes };
}

export function isDown({ remaining }: Pick<Impact, 'remaining'>): boolean {
  return remaining.every(({ replicas }) => replicas === 0);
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

/** Plays the outage as the daemon would see it, and gives the seconds after which each object leaves by itself. */
function automaticMoves(
  running: Snapshot,
  affected: readonly PlannedBinding[],
  lost: ReadonlySet<string>,
): Map<string, number> {
  const waiting = new Set(affected.map(({ key }) => key));
  const delays = new Map<string, number>();
  let live: Live = {
    clusters: running.live.clusters.map((cluster) =>
      lost.has(cluster.metadata.name) ? unreachable(cluster, running.now) : cluster,
    ),
    bindings: running.live.bindings,
  };
  let now: number | undefined = running.now;
  for (let step = 0; step < MOST_TIMERS && now !== undefined && waiting.size; step++) {
    const next: Plan = plan({ ...running, live, now });
    for (const { key, clusters } of next.bindings) {
      if (!clusters.some(({ name }) => lost.has(name)) && waiting.delete(key))
        delays.set(key, Math.round((now - running.now) / 1000));
    }
    live = settled(next);
    now = next.replanAt;
  }
  return delays;
}

function unreachable(cluster: Cluster, now: number): Cluster {
  const ready = { type: 'Ready', status: 'False', reason: 'ClusterNotReachable' } as const;
  return {
    ...cluster,
    status: { ...cluster.status, conditions: mergeConditions(cluster.status?.conditions, [ready], timestamp(now)) },
  };
}
