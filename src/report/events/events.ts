import { compareText } from '../../api/object.ts';
import { statusOf } from '../status.ts';
import type { Status } from '../status-format.ts';
import type { Report } from '../types.ts';
import { clusterEvents } from './clusters.ts';
import { holdEvents, pauseEvents, refusalEvents, rolloutEvents } from './delivery.ts';
import { objectEvents } from './objects.ts';
import { EVENT_TYPES, type FleetEvent, type Reported } from './types.ts';

/** The only place that says what happened between two reports. Commit messages, the log and notifications tell it. */
export function eventsBetween(before: Reported | undefined, after: Reported): FleetEvent[] {
  const events = [
    ...refusalEvents(before, after),
    ...holdEvents(before, after),
    ...pauseEvents(before, after),
    ...(before ? clusterEvents(before, after) : []),
    ...rolloutEvents(before, after),
    ...objectEvents(before, after),
  ];
  const rank = ({ type }: FleetEvent) => EVENT_TYPES.indexOf(type);
  return events.sort((a, b) => rank(a) - rank(b) || compareText(a.headline, b.headline));
}

export function reportedOf(report: Report, status: Status = statusOf(report)): Reported {
  const causes = new Map(report.plan.bindings.filter(({ cause }) => cause).map(({ key, cause }) => [key, cause]));
  return { ...status, ...report.live, records: report.state.rollouts, causes };
}
