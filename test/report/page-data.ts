import { fleetDetails, fleetSnapshot } from '../../src/report/page/page.ts';
import { toTerminal } from '../../src/report/terminal.ts';
import { pageHtml } from '../../src/web/html.ts';

export const viewOf = (report, rest = {}) => ({ report, git: { statusPushFailing: false }, ...rest });

export function snapshotOf(report, rest = {}) {
  const steps = fleetSnapshot(viewOf(report, rest));
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

/** What the daemon serves at `/`. */
export const fleetPage = (report) => pageHtml(snapshotOf(report));

export const detailsText = (report, id) => toTerminal(fleetDetails(report, id), false);
