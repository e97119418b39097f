import type { CronFederatedHpa, CronRule, FederatedHpa } from '../../api/autoscaling.ts';
import type { Config } from '../../api/config.ts';
import { boundOf, scaleTargetOf } from '../../api/divided.ts';
import { startAfter, startBy } from '../../api/freeze.ts';
import { isKind } from '../../api/kinds.ts';
import { compareText, type KubeObject, keyOf, refOf } from '../../api/object.ts';
import type { Repository, Sourced } from '../../api/repository.ts';
import { typeOf } from '../../api/workloads.ts';
import { groupBy, NONE, remembered } from '../../lib/collections.ts';
import { pathsOf } from '../item.ts';
import { appliesTo } from '../match.ts';
import { withNumber } from './numbers.ts';

type TargetField = 'targetReplicas' | 'targetMinReplicas' | 'targetMaxReplicas';

/** A rule, between its last firing and its next. */
export interface Firing {
  readonly cron: Sourced<CronFederatedHpa>;
  readonly rule: CronRule;
  readonly last: number;
  readonly next: number;
}

/** Working out a firing in a time zone is slow, and holds until the next. */
const periods = remembered(({ schedule, timeZone }: CronRule) => ({
  start: { schedule, timezone: timeZone || undefined },
  last: Infinity,
  next: -Infinity,
}));

function periodOf(rule: CronRule, now: number): Pick<Firing, 'last' | 'next'> {
  const period = periods(rule);
  if (now < period.last || now >= period.next) {
    period.last = startBy(period.start, now) ?? -Infinity;
    period.next = startAfter(period.start, now) ?? Infinity;
  }
  return { last: period.last, next: period.next };
}

/** What CronFederatedHPAs say at one time. Nothing is remembered of earlier firings, so none can be missed. */
export class Schedules {
  /** When the next rule fires. */
  readonly wakeAt: number;
  /** By their target's key. Of two that fired together, the later one comes later. */
  readonly #firings: ReadonlyMap<string | undefined, readonly Firing[]>;

  constructor(
    crons: readonly Sourced<CronFederatedHpa>[],
    now: number,
    private readonly kinds: Config['kinds'],
  ) {
    const firings = crons
      .toSorted((a, b) => compareText(a.object.metadata.name, b.object.metadata.name))
      .flatMap((cron) =>
        cron.object.spec.rules.flatMap((rule): Firing[] =>
          rule.suspend ? [] : [{ cron, rule, ...periodOf(rule, now) }],
        ),
      );
    this.wakeAt = firings.reduce((first, { next }) => Math.min(first, next), Infinity);
    this.#firings = groupBy(firings, ({ cron }) => scaleTargetOf(cron.object));
  }

  /** The rules that are aimed at an object. A source's own CronFederatedHPAs take the place of the root's. */
  firingsOf(target: Sourced): readonly Firing[] {
    if (this.#firings.size === 0) return NONE;
    const all = this.#firings.get(keyOf(refOf(target.object)))?.filter(({ cron }) => appliesTo(cron, target)) ?? NONE;
    const own = all.filter(({ cron }) => cron.sourceName);
    return own.length > 0 ? own : all;
  }

  /** The rule that fired last, of those that set this. */
  inForce(target: Sourced, field: TargetField): Firing | undefined {
    return this.firingsOf(target)
      .filter(({ rule, last }) => rule[field] !== undefined && last > -Infinity)
      .sort((a, b) => a.last - b.last)
      .at(-1);
  }

  /** A workload at its scheduled count, or a FederatedHPA with its scheduled bounds. */
  apply<T extends KubeObject>(target: Sourced<T>): Sourced<T> {
    if (this.firingsOf(target).length === 0) return target;
    const { object } = target;
    const scheduled = (field: TargetField) => this.inForce(target, field)?.rule[field];
    if (isKind(object, 'FederatedHPA')) {
      const most = scheduled('targetMaxReplicas') ?? (object as FederatedHpa).spec.maxReplicas;
      const least = Math.min(most, scheduled('targetMinReplicas') ?? boundOf(object, 'least'));
      const bounded = withNumber(target, ['spec', 'maxReplicas'], most);
      return least === boundOf(object, 'least') ? bounded : withNumber(bounded, ['spec', 'minReplicas'], least);
    }
    const [count, { replicasPath }] = [scheduled('targetReplicas'), pathsOf(object, typeOf(object), this.kinds)];
    return count === undefined || !replicasPath ? target : withNumber(target, replicasPath, count);
  }
}

export const isCron = (one: Sourced): one is Sourced<CronFederatedHpa> => isKind(one.object, 'CronFederatedHPA');

export function schedulesIn({ objects, config }: Pick<Repository, 'objects' | 'config'>, now: number): Schedules {
  return new Schedules(objects.filter(isCron), now, config.kinds);
}
