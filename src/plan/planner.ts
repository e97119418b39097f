import { isDeepStrictEqual } from 'node:util';
import { compareText } from '../api/object.ts';
import { restartsOnChange } from '../api/ordering.ts';
import { compareProblems } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import { findNamed, NONE, sameItems } from '../lib/collections.ts';
import { Cache } from './cache.ts';
import { renderCopy } from './cached-object.ts';
import { PlanningCycle } from './cycle.ts';
import { boundClusters, planIngress, planService } from './networking.ts';
import { asksForOrder, NO_ORDER } from './order/order.ts';
import { quotaWarnings } from './quotas/warnings.ts';
import { withConfigHash } from './render/restarts.ts';
import { rolloutProblems } from './rollouts/problems.ts';
import { bindingsBySource } from './sources/parts.ts';
import type { Confinement } from './tenants/confinement.ts';
import { confinementOf } from './tenants/confinement.ts';
import type { Plan, PlannedBinding, Rendered, Snapshot } from './types.ts';
import { findWarnings } from './warnings.ts';
import { atOnce } from './work-meter.ts';

/** Where everything goes. The same snapshot always gives the same plan. */
export function plan(snapshot: Snapshot): Plan {
  return new Planner().plan(snapshot);
}

/** Plans one snapshot after another, and redoes only what changed. It relies on unchanged inputs being the same objects. */
export class Planner {
  #cache?: Cache;

  plan(snapshot: Snapshot): Plan {
    return atOnce(this.steps(snapshot));
  }

  /** Yields every few milliseconds of work, so that the caller can let other things run. */
  *steps(snapshot: Snapshot): Generator<void, Plan> {
    const cycle = new PlanningCycle(snapshot, this.#cacheFor(snapshot));
    const ledger = yield* cycle.run();
    const problems = [
      ...cycle.problems,
      ...(yield* findWarnings(cycle, ledger)),
      ...rolloutProblems(cycle),
      ...quotaWarnings(cycle),
    ];
    const confinement = confinementOf(cycle);
    cycle.confinement = confinement;
    const { binder } = cycle;
    const bindings: PlannedBinding[] = [];
    let replanAt = cycle.autoscaling.wakeAt;
    for (const entry of binder.entries.values()) {
      problems.push(...entry.problems);
      replanAt = Math.min(replanAt, entry.inputs.placed?.result.timer ?? Infinity);
      const joined = binder.joined(entry.binding.key);
      if (joined && joined.entries[0] !== entry) continue;
      bindings.push((joined ?? entry).binding);
      if (joined) problems.push(...joined.problems);
    }
    const clusters = cycle.clusters.map((cluster, index) => ({
      ...cluster,
      load: ledger.load(index),
      unseated: ledger.unseated(index),
    }));
    const locator = (owner: Sourced) => (key: string) => {
      const placed = cycle.boundFor(owner, key);
      if (placed.length > 0) return placed.flatMap((binding) => binding.clusters);
      // It is Karmada's to place, or may be an unread source's.
      const stored = (snapshot.schedulerName !== undefined || snapshot.unread?.length) && binder.stored.get(key);
      if (stored) return boundClusters(stored);
      return cycle.isBounded(key) ? NONE : undefined;
    };
    const clustersOf = (owner: Sourced) => {
      const bound = cycle.bounds.of(owner, undefined);
      return bound ? clusters.filter(({ name }) => bound.has(name)) : clusters;
    };
    bindings.sort((a, b) => compareText(a.key, b.key));
    const { config } = snapshot.repository;
    const ordering = asksForOrder(snapshot.repository)
      ? cycle.cache.order(
          bindingsBySource({ bindings }).filter(({ source }) => !source?.isOld),
          config,
          cycle.bounds,
          snapshot.unread,
        )
      : NO_ORDER;
    cycle.order = ordering.order;
    return {
      bindings,
      ...(ordering.order && { order: ordering.order }),
      ...(cycle.quotas && { quotas: cycle.quotas.planned }),
      clusters,
      services: cycle.catalog
        .sorted('MultiClusterService')
        .map((one) => planService(one, clustersOf(one), locator(one))),
      ingresses: cycle.catalog
        .sorted('MultiClusterIngress')
        .map((one) => planIngress(one, clustersOf(one), locator(one))),
      problems: problems.concat(ordering.problems, confinement.problems).sort(compareProblems),
      replanAt: replanAt === Infinity ? undefined : replanAt,
      render: ({ key }, cluster, replicas) => renderOn(cycle, confinement, key, cluster, replicas),
      trace: () => cycle,
    };
  }

  #cacheFor({ repository: { config }, plugins = NONE }: Snapshot): Cache {
    const known = this.#cache;
    if (known && sameItems(known.plugins, plugins) && isDeepStrictEqual(known.kinds, config.kinds)) return known;
    this.#cache = new Cache(config.kinds, [...plugins]);
    return this.#cache;
  }
}

function renderOn(
  cycle: PlanningCycle,
  confinement: Confinement,
  key: string,
  cluster: string,
  replicas?: number,
): Rendered {
  const { binder, snapshot } = cycle;
  const entryOn = (of: string) => binder.entriesOf(of).find(({ binding }) => findNamed(binding.clusters, cluster));
  const entry = entryOn(key) ?? binder.entriesOf(key)[0];
  const confined = entry && confinement.whyHeld(entry.binding, cluster);
  if (confined) return { held: confined, inAnyVersion: true };
  const collision = binder.joined(key)?.collisions.get(cluster);
  if (collision) return { held: collision };
  const copy = entry?.binding.source && renderCopy(entry, cluster, replicas);
  if (!copy) return { held: 'Its manifest is not in the repository.' };
  if (!restartsOnChange(entry.binding.source)) return copy;
  const configAt = (other: string) => {
    const used = entryOn(other);
    return used && used.binding.tenant === entry.binding.tenant
      ? renderOn(cycle, confinement, other, cluster)
      : undefined;
  };
  return withConfigHash(copy, snapshot.repository.config.kinds, configAt, snapshot.salt);
}
