import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import { ROLLOUT_STATES, rolloutName } from '../api/rollout-record.ts';
import { type Clock, systemClock } from '../lib/clock.ts';
import { groupBy, sumOf } from '../lib/collections.ts';
import { objectStateOf, STATES } from '../report/health.ts';
import { stageNumber, worstFirst } from '../report/rollouts.ts';
import { SOURCE_STATES, sourceSummaries, statesOf } from '../report/source-status.ts';
import type { Report } from '../report/types.ts';

export interface Readings {
  /** Absent on a standby. */
  readonly report?: Report;
  readonly leading: boolean;
  /** In milliseconds since the epoch. */
  readonly fetchedAt?: number;
  readonly statusPushFailing: boolean;
}

const BUCKETS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];
/** Those that get a series of their own. */
const MOST_ROLLOUTS = 100;
const MOST_SOURCES = 100;

export class Metrics {
  readonly registry = new Registry();
  readonly passSeconds = this.#histogram(
    'berth_pass_duration_seconds',
    'From observing the fleet to handing out its work.',
  );
  readonly deliverySeconds = this.#histogram(
    'berth_delivery_duration_seconds',
    'From seeing a push until it is delivered.',
  );
  readonly failedPasses = new Counter({
    name: 'berth_pass_failures_total',
    help: 'Passes that ended in an error.',
    registers: [this.registry],
  });
  readonly #leader = this.#gauge('berth_leader', '1 on the replica that leads.');
  readonly #fetchAge = this.#gauge('berth_last_fetch_age_seconds', 'Since the last good fetch, or since the start.');
  readonly #statusPush = this.#gauge('berth_status_push_failing', '1 while the status branch cannot be pushed.');
  readonly #refused = this.#gauge('berth_commit_refused', '1 while the newest commit is refused for its errors.');
  readonly #held = this.#gauge('berth_held_removals', 'Removals that wait for approval.');
  readonly #holds = this.#gauge('berth_holds', 'Ids that wait for approval, changes of address included.');
  readonly #pauses = this.#gauge('berth_pauses', 'Pauses in force.');
  readonly #bindings = this.#gauge('berth_bindings', 'Bindings by state.', 'state');
  readonly #clusters = this.#gauge('berth_cluster_ready', '1 for a cluster that is ready.', 'cluster');
  readonly #rollouts = this.#gauge('berth_rollouts', 'Rollouts by state.', 'state');
  readonly #stages = this.#gauge(
    'berth_rollout_stage',
    'The number of the stage that an unfinished rollout is in.',
    'rollout',
    'stage',
    'state',
  );
  readonly #sources = this.#gauge('berth_sources', 'Tenants and sources in other repositories, by state.', 'state');
  readonly #sourceInfo = this.#gauge(
    'berth_source_info',
    '1 for each of them, with its state and its commit in force.',
    'source',
    'state',
    'revision',
  );
  readonly #startedAt: number;

  constructor(private readonly clock: Clock = systemClock) {
    this.#startedAt = clock.now();
    collectDefaultMetrics({ register: this.registry });
  }

  text({ report, leading, fetchedAt = this.#startedAt, statusPushFailing }: Readings): Promise<string> {
    this.#leader.set(Number(leading));
    this.#fetchAge.set((this.clock.now() - fetchedAt) / 1000);
    this.#statusPush.set(Number(statusPushFailing));
    this.#refused.set(Number(report?.refused !== undefined));
    this.#held.set(sumOf(report?.changes.removals ?? [], ({ held }) => Number(held)));
    this.#holds.set(report?.holds.length ?? 0);
    this.#pauses.set(report?.pauses.length ?? 0);
    this.#bindings.reset();
    this.#clusters.reset();
    for (const state of report ? Object.keys(STATES) : []) this.#bindings.set({ state }, 0);
    for (const binding of report?.live.bindings ?? []) this.#bindings.inc({ state: objectStateOf(binding).state });
    for (const { name, ready } of report?.plan.clusters ?? []) this.#clusters.set({ cluster: name }, Number(ready));
    this.#setRollouts(report);
    this.#setSources(report);
    return this.registry.metrics();
  }

  #setRollouts(report: Report | undefined): void {
    const { rollouts = [] } = report ?? {};
    this.#rollouts.reset();
    this.#stages.reset();
    for (const state of report ? ROLLOUT_STATES : []) this.#rollouts.set({ state }, 0);
    for (const { state } of rollouts) this.#rollouts.inc({ state });
    for (const rollout of worstFirst(rollouts.filter(({ state }) => state !== 'Complete')).slice(0, MOST_ROLLOUTS)) {
      const { stage = '', state } = rollout;
      this.#stages.set({ rollout: rolloutName(rollout), stage, state }, stageNumber(rollout));
    }
  }

  #setSources(report: Report | undefined): void {
    const all = (report && sourceSummaries(report)) ?? [];
    const byState = groupBy(all, (source): string | undefined => statesOf(source)[0]);
    const series = Object.keys(SOURCE_STATES).flatMap((state) =>
      (byState.get(state) ?? []).map(({ name, revision }) => ({ source: name, state, revision })),
    );
    this.#sources.reset();
    this.#sourceInfo.reset();
    for (const state of report ? Object.keys(SOURCE_STATES) : [])
      this.#sources.set({ state }, byState.get(state)?.length ?? 0);
    for (const labels of series.slice(0, MOST_SOURCES)) this.#sourceInfo.set(labels, 1);
  }

  #histogram(name: string, help: string): Histogram {
    return new Histogram({ name, help, buckets: BUCKETS, registers: [this.registry] });
  }

  #gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name, help, labelNames, registers: [this.registry] });
  }
}
