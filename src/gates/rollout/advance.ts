import { isDeepStrictEqual } from 'node:util';
import { durationOf } from '../../api/duration.ts';
import { frozenUntil } from '../../api/freeze.ts';
import { describe, timestamp } from '../../api/object.ts';
import type { CheckRequest } from '../../api/rollout.ts';
import { DEFAULT_TIMEOUT } from '../../api/rollout.ts';
import type { ClusterTimer, RolloutRecord, RolloutState } from '../../api/rollout-record.ts';
import { defined, entryOf, NONE, obtain, remembered, sortedSet } from '../../lib/collections.ts';
import type { Stage } from '../../plan/rollouts/stages.ts';
import { mostAtOnce } from '../../plan/rollouts/stages.ts';
import { namesOf } from '../../plan/targets.ts';
import { someOf } from '../../plan/words.ts';
import { holdId } from '../hold.ts';
import type { Hold } from '../types.ts';
import type { CheckVerdict } from './checks.ts';
import { checkVerdict } from './checks.ts';
import { completed, givenIn, goesBack, isComplete, restarted, stopped, withGiven } from './record.ts';
import { deadlineOf, isScaling, timed } from './timers.ts';
import type { Rollout, Sight } from './types.ts';

/** Where a rollout has got to in one decision. */
export interface RolloutStep {
  readonly record: RolloutRecord;
  readonly state: RolloutState;
  readonly stage?: string;
  readonly message: string;
  readonly hold?: Hold;
  readonly checks?: readonly CheckRequest[];
  /** When time alone may move it on. */
  readonly wakeAt?: number;
}

/** One cluster of the stage under way that has the version. */
interface Judged extends Partial<Omit<CheckVerdict, 'standing'>> {
  readonly cluster: string;
  readonly standing: CheckVerdict['standing'];
  /** Whether it can run out of time. One that has not been looked at since a restart cannot. */
  readonly isSeen: boolean;
}

const approvalIds = remembered((_: RolloutRecord) => new Map<string, string>());

/** It names the version, so that it cannot release a later one. */
export const approvalId = ({ unit, record }: Pick<Rollout, 'unit' | 'record'>, { name }: Stage): string =>
  obtain(approvalIds(record), `rollout ${unit.name} ${record.target} ${name}`, (subject) => holdId([subject]));

/** Takes a rollout as far as it may go now. */
export function advance(rollout: Rollout, sight: Sight, approvals: readonly string[], now: number): RolloutStep {
  return resting(rollout.record) ?? new Advancing(rollout, sight, approvals, now).run();
}

/** Undefined for one that is under way. */
export function resting(record: RolloutRecord): RolloutStep | undefined {
  if (record.stopped)
    return { record, state: record.stopped.state, stage: record.stopped.stage, message: record.stopped.why };
  return isComplete(record)
    ? { record, state: 'Complete', message: 'Every cluster has been given this version.' }
    : undefined;
}

class Advancing {
  #record: RolloutRecord;
  /** The clusters that get the version in this decision, which nothing can have been seen of yet. */
  readonly #admitted = new Set<string>();
  /** They pass only with a later stage, so that a failover cannot bring the version to one during a freeze. */
  readonly #skipped: Stage[] = [];

  constructor(
    private readonly rollout: Rollout,
    private readonly sight: Sight,
    approvals: readonly string[],
    private readonly now: number,
  ) {
    const { record, stages } = rollout;
    const given = stages.all.filter((stage) => stage.approval && approvals.includes(approvalId(rollout, stage)));
    this.#record = record;
    if (given.length > 0) this.#set('approved', sortedSet([...(record.approved ?? NONE), ...namesOf(given)]));
  }

  run(): RolloutStep {
    const { rollout, sight } = this;
    // A stage that has passed can still fail, and a Job that runs ahead of its stage can too.
    for (const cluster of sight.placed) {
      const verdict = sight.verdictOn?.(cluster);
      if (verdict?.is === 'failed')
        return this.#fail(rollout.stages.ofCluster.get(cluster), `${cluster} ${verdict.why}.`);
    }
    this.#reopenIfDeserted();
    for (const stage of rollout.stages.all) {
      const outcome = this.#record.passed?.includes(stage.name) ? undefined : this.#advance(stage);
      if (outcome) return outcome;
    }
    return resting(completed(this.#record)) as RolloutStep;
  }

  /** When all copies have moved to stages that have passed, perhaps by being skipped, those have to judge them. */
  #reopenIfDeserted(): void {
    const { passed = [], approved } = this.#record;
    const { placed, evacuated } = this.sight;
    const isAwaited = ({ name, clusters, matchesNothing }: Stage) =>
      !passed.includes(name) && (matchesNothing || clusters.some((one) => placed.has(one) || evacuated.has(one)));
    if (passed.length > 0 && !this.rollout.stages.all.some(isAwaited))
      this.#record = { ...restarted(this.#record), approved };
  }

  /** Undefined once the stage is behind it. */
  #advance(stage: Stage): RolloutStep | undefined {
    const { rollout, sight } = this;
    if (stage.matchesNothing) return this.#at(stage, 'Waiting', `The stage ${stage.name} matches no cluster.`);
    if (sight.unschedulable) {
      // No stage could judge it, and it would reach them all at once when it is placed.
      this.#set('timers', {});
      return this.#at(stage, 'Waiting', `No cluster fits ${describe(sight.unschedulable)}.`);
    }
    const members = stage.clusters.filter((name) => sight.placed.has(name));
    if (members.length === 0) {
      const lost = stage.clusters.filter((name) => sight.evacuated.has(name));
      if (lost.length > 0)
        return this.#at(
          stage,
          'Waiting',
          `${someOf(lost)} cannot be reached, and nothing else in the stage has a copy.`,
        );
      this.#skipped.push(stage);
      return undefined;
    }
    if (stage.approval && !this.#record.approved?.includes(stage.name)) return this.#askApproval(stage, members);

    const { expeditedBy } = this.#record;
    const frozen = expeditedBy ? undefined : frozenUntil(rollout.unit.policy.object.spec.freezes ?? NONE, this.now);
    let judged = this.#judge(stage, members);
    while (frozen === undefined && this.#admit(stage, members, judged)) judged = this.#judge(stage, members);
    const failure = this.#failureAmong(judged);
    if (failure) return this.#fail(stage, failure);

    const waiting = members.filter((name) => !this.#hasIt(name));
    const timers = judged.map(({ cluster }) => this.#timerOf(cluster));
    const isWhole = waiting.length === 0 && timers.every(({ goodSince }) => goodSince !== undefined);
    const lastGood = Math.max(...timers.map(({ goodSince = 0 }) => goodSince));
    const soakEnd = isWhole ? lastGood + (expeditedBy ? 0 : stage.soakMs) : undefined;
    const hasPassed = ({ standing, answeredAt = Infinity }: Judged) =>
      standing === 'good' && answeredAt >= (soakEnd ?? 0);
    if (soakEnd !== undefined && this.now >= soakEnd && judged.every(hasPassed)) {
      this.#pass([...this.#skipped.splice(0), stage]);
      this.#record = { ...this.#record, timers: {} };
      return undefined;
    }

    const deadlines = judged.filter(({ isSeen }) => isSeen).map(({ cluster }) => this.#deadlineOf(cluster));
    const times = [soakEnd ?? Infinity, waiting.length > 0 ? (frozen ?? Infinity) : Infinity, ...deadlines];
    const checks = judged.flatMap(({ requests = NONE }) => requests.map((one) => defined({ ...one, dueAt: soakEnd })));
    const [state, message] = this.#describe(judged, waiting, frozen, soakEnd);
    return { ...this.#at(stage, state, message), checks, wakeAt: Math.min(...times.filter((time) => time > this.now)) };
  }

  #askApproval(stage: Stage, members: readonly string[]): RolloutStep {
    const { unit, record } = this.rollout;
    const hold = {
      id: approvalId(this.rollout, stage),
      reason: `The rollout ${unit.name} waits for approval to bring version ${record.target} to the stage ${stage.name}.`,
      items: members.map((cluster) => `${unit.name} on ${cluster}`),
      isStage: true,
    };
    return { ...this.#at(stage, 'Waiting', `It waits for approval ${hold.id}.`), hold };
  }

  /** Judges the clusters that have the version, and winds their timers. */
  #judge(stage: Stage, members: readonly string[]): Judged[] {
    const judged = members.filter((name) => this.#hasIt(name)).map((cluster) => this.#judgeOne(stage, cluster));
    const timers = judged.map(({ cluster, standing }) => [
      cluster,
      timed(this.#timerOf(cluster), standing === 'failed' ? 'bad' : standing, this.now, this.sight.sizeOf(cluster)),
    ]);
    this.#set('timers', Object.fromEntries(timers));
    return judged;
  }

  #judgeOne(stage: Stage, cluster: string): Judged {
    const { sight } = this;
    const away = sight.awayOf(cluster);
    if (away) return { cluster, standing: 'away', why: away, isSeen: true };
    if (!sight.verdictOn) return { cluster, standing: 'good', isSeen: true };
    const { is, why = 'has yet to turn healthy' } = this.#admitted.has(cluster)
      ? { is: 'unseen' }
      : sight.verdictOn(cluster);
    if (is === 'unseen') return { cluster, standing: 'pending', why, isSeen: false };
    const scales = is === 'unhealthy' && isScaling(this.#timerOf(cluster), sight.sizeOf(cluster));
    if (is !== 'healthy' && !scales) return { cluster, standing: is === 'away' ? is : 'bad', why, isSeen: true };
    const checked = checkVerdict(this.rollout, stage, cluster, sight);
    if (scales && (checked.standing === 'good' || checked.standing === 'pending'))
      return { cluster, ...checked, standing: 'scaling', why, isSeen: true };
    return { cluster, ...checked, isSeen: checked.standing !== 'pending' };
  }

  /** Gives the version to as many more as the stage allows. False if that is none. */
  #admit(stage: Stage, members: readonly string[], judged: readonly Judged[]): boolean {
    const busy = judged.filter(({ cluster }) => this.#timerOf(cluster).goodSince === undefined).length;
    const room = Math.max(0, mostAtOnce(stage, members.length) - busy);
    const next = members.filter((name) => !this.#hasIt(name) && !this.sight.awayOf(name)).slice(0, room);
    if (next.length === 0) return false;
    for (const name of next) this.#admitted.add(name);
    this.#pass(this.#skipped.splice(0));
    this.#record = withGiven(this.#record, next);
    return true;
  }

  #pass(stages: readonly Stage[]): void {
    const clusters = stages.flatMap((stage) => stage.clusters);
    this.#record = {
      ...withGiven(this.#record, clusters),
      passed: [...(this.#record.passed ?? NONE), ...namesOf(stages)],
    };
  }

  #failureAmong(judged: readonly Judged[]): string | undefined {
    const failed = judged.find(({ standing }) => standing === 'failed');
    if (failed) return `${failed.cluster} ${failed.why}.`;
    const late = judged.find(({ cluster, isSeen }) => isSeen && this.#deadlineOf(cluster) <= this.now);
    return late && `${late.cluster} ran out of its ${this.#timeout}: it ${late.why}.`;
  }

  #describe(
    judged: readonly Judged[],
    waiting: readonly string[],
    frozen?: number,
    soakEnd?: number,
  ): [RolloutState, string] {
    const about = (all: readonly Pick<Judged, 'cluster' | 'why'>[]) =>
      `${all[0]?.cluster} ${all[0]?.why}.${all.length > 1 ? ` It also waits for ${someOf(all.slice(1).map(({ cluster }) => cluster))}.` : ''}`;
    if (soakEnd !== undefined && this.now < soakEnd) return ['Progressing', `It soaks until ${timestamp(soakEnd)}.`];
    const lagging = judged.filter(({ standing }) => ['bad', 'pending', 'scaling'].includes(standing));
    if (lagging.length > 0) return ['Progressing', about(lagging)];
    if (frozen !== undefined && waiting.length > 0) return ['Waiting', `A freeze lasts until ${timestamp(frozen)}.`];
    const away = [
      ...judged.filter(({ standing }) => standing === 'away'),
      ...waiting.map((cluster) => ({ cluster, why: this.sight.awayOf(cluster) })).filter(({ why }) => why),
    ];
    return away.length > 0 ? ['Waiting', about(away)] : ['Progressing', 'Its checks are asked a last time.'];
  }

  #fail(stage: Stage | undefined, why: string): RolloutStep {
    const { versions, unit } = this.rollout;
    return resting(
      stopped({ record: this.#record, versions }, { why, stage: stage?.name, goesBack: goesBack(unit) }),
    ) as RolloutStep;
  }

  #at({ name }: Stage, state: RolloutState, message: string): RolloutStep {
    this.#set('stage', name);
    return { record: this.#record, state, stage: name, message };
  }

  /** A record that has not changed stays the same object, which saves the work on all that is made from it. */
  #set<Field extends keyof RolloutRecord>(field: Field, value: RolloutRecord[Field]): void {
    if (!isDeepStrictEqual(this.#record[field], value)) this.#record = { ...this.#record, [field]: value };
  }

  #hasIt(cluster: string): boolean {
    return givenIn(this.#record).get(cluster) === this.#record.target;
  }

  #timerOf(cluster: string): ClusterTimer {
    return entryOf(this.#record.timers, cluster) ?? {};
  }

  get #timeout(): string {
    return this.rollout.unit.policy.object.spec.timeout ?? DEFAULT_TIMEOUT;
  }

  #deadlineOf(cluster: string): number {
    return deadlineOf(this.#timerOf(cluster), durationOf(this.#timeout) ?? 0);
  }
}
