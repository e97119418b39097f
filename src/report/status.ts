import { compareText } from '../api/object.ts';
import { storedParts } from '../api/parts.ts';
import { compareProblems } from '../api/problem.ts';
import type { BindingChange } from '../decide/types.ts';
import { sumOf } from '../lib/collections.ts';
import type { Placements } from '../plan/types.ts';
import { fleetOf } from './fleet.ts';
import { objectStateOf, placesOf, STATES } from './health.ts';
import { sourceSummaries } from './source-status.ts';
import { STATUS_FORMAT, type Status } from './status-format.ts';
import type { Report } from './types.ts';

/** What a report says beyond its bindings. Fields are picked one by one, so that their order never varies. */
export function statusOf(report: Report): Status {
  const fleet = fleetOf(report.plan, report.live.bindings.map(placesOf));
  const problems = [...report.problems].sort(compareProblems);
  const errors = problems.filter((problem) => problem.severity === 'error').length;
  const states: Record<string, number> = Object.fromEntries(Object.keys(STATES).map((state) => [state, 0]));
  const parts = report.live.bindings.flatMap(storedParts);
  for (const { state } of parts.map(objectStateOf)) states[state] = (states[state] ?? 0) + 1;
  return {
    format: STATUS_FORMAT,
    revision: report.revision,
    refused: report.refused,
    mode: report.mode,
    schedulerName: report.mode === 'karmada' ? servedScheduler(report.plan) : undefined,
    observed: report.observed,
    sources: sourceSummaries(report),
    counts: {
      clusters: fleet.clusters.length,
      readyClusters: fleet.clusters.filter((cluster) => cluster.ready).length,
      bindings: parts.length,
      replicas: sumOf(fleet.clusters, (cluster) => cluster.replicas),
      ...states,
      held: sumOf(report.holds, (hold) => hold.items.length),
      errors,
      warnings: problems.length - errors,
    },
    problems: problems.map(({ severity, file, line, source, message }) => ({ severity, file, line, source, message })),
    holds: report.holds
      .map(({ id, reason, items, source }) => ({ id, reason, items: [...items], source }))
      .sort((a, b) => compareText(a.id, b.id)),
    pauses: report.pauses
      .map(({ cluster, by, reason, since, until }) => ({ cluster, by, reason, since, until }))
      .sort((a, b) => compareText(a.cluster ?? '', b.cluster ?? '')),
    moves: report.changes.bindings.flatMap(moveOf),
    rollouts: [...(report.rollouts ?? [])],
    ...fleet,
  };
}

/** For Karmada, a plan has only the bindings that name the scheduler that Berth serves as. */
function servedScheduler({ bindings }: Placements): string | undefined {
  return bindings.find(({ record }) => record.spec.schedulerName)?.record.spec.schedulerName;
}

function moveOf({ resource, record, works, waitingFor }: BindingChange): Status['moves'] {
  if (!waitingFor) return [];
  const { apiVersion, kind, namespace, name } = resource;
  const from = (record?.spec.gracefulEvictionTasks ?? []).map((task) => task.fromCluster);
  const waiting = works
    .filter(({ task, waits }) => !task && waits?.some((wait) => wait.isUpdate))
    .map(({ cluster }) => cluster);
  const to = waiting.length > 0 ? waiting : (record?.spec.clusters ?? []).map((target) => target.name);
  return [
    {
      resource: { apiVersion, kind, namespace, name },
      from,
      to,
      waitingFor,
      ...(waiting.length > 0 && { update: true }),
    },
  ];
}
