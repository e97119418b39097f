import pLimit from 'p-limit';
import { hasErrors, type Problem } from '../../api/problem.ts';
import { allFinished, obtain, sortedSet } from '../../lib/collections.ts';
import { digestOf } from './archive.ts';
import { type ChartLock, type ChartPin, idOfChart, pinFor } from './lock.ts';
import { type RemoteCharts, type WantedChart, whyUnavailable } from './remote.ts';
import { isExact } from './versions.ts';

const DOWNLOADS_AT_ONCE = 4;

/** What a folder asks for, found with no build and no request. */
export interface ChartSurvey {
  readonly charts: RemoteCharts;
  readonly lock: ChartLock;
  readonly problems: readonly Problem[];
}

/** The pins for all that a folder asks for. Those that still fit are kept, unless `update`. */
export async function relock(survey: ChartSurvey, update: boolean): Promise<ChartLock> {
  const { charts, lock } = survey;
  const problems = [...survey.problems];
  const limit = pLimit(DOWNLOADS_AT_ONCE);
  const asked = new Map<string, Promise<ChartPin>>();
  const resolve = async (wanted: WantedChart) => {
    const earlier = pinFor(lock.pins, wanted);
    if (earlier && !update) return earlier;
    return obtain(asked, idOfChart(wanted), () => limit(newPin, charts, wanted)).catch((error) => {
      problems.push(whyUnavailable(wanted, error));
      return earlier;
    });
  };
  const resolved = await allFinished(charts.wanted.map(resolve)).finally(() => charts.close());
  // An entry that cannot be read or fetched may be the one that uses a pin, so then none is dropped.
  const pins = new Map((hasErrors(problems) ? lock.pins : []).map((pin) => [idOfChart(pin), pin]));
  for (const [index, found] of resolved.entries()) {
    if (!found) continue;
    const { version: range } = charts.wanted[index] as WantedChart;
    const id = idOfChart(found);
    const ranges = sortedSet([...(pins.get(id)?.ranges ?? []), ...(isExact(range) ? [] : [range])]);
    pins.set(id, { ...found, ranges: ranges.length > 0 ? ranges : undefined });
  }
  return { pins: [...pins.values()], problems };
}

async function newPin(charts: RemoteCharts, wanted: WantedChart): Promise<ChartPin> {
  const { version, archive } = await charts.download(wanted);
  return { repo: wanted.repo, chart: wanted.chart, version, digest: digestOf(archive) };
}
