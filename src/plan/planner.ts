import { isDeepStrictEqual } from 'node:util';
import { compareText } from '../api/object.ts';
import { compareProblems } from '../api/problem.ts';
import { findNamed, NONE, sameItems } from '../lib/collections.ts';
import { Cache } from './cache.ts';
import { renderCopy } from './cached-object.ts';
import { PlanningCycle } from './cycle.ts';
import { boundClusters, planIngress, planService, serviceKey } from './networking.ts';
import type { Plan, Snapshot } from './types.ts';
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
    const problems = [...cycle.problems, ...(yield* findWarnings(cycle, ledger))];
    const { entries, stored } = cycle.binder;
    let replanAt = Infinity;
    for (const entry of entries.values()) {
      problems.push(...entry.problems);
      replanAt = Math.min(replanAt, entry.inputs.placed?.result.timer ?? Infinity);
    }
    const clusters = cycle.clusters.map((cluster, index) => ({ ...cluster, load: ledger.load(index) }));
    const locate = (key: string) => {
      const karmadas = snapshot.schedulerName !== undefined && stored.get(key);
      return entries.get(key)?.binding.clusters ?? (karmadas ? boundClusters(karmadas) : undefined);
    };
    return {
      bindings: [...entries.values()].map(({ binding }) => binding).sort((a, b) => compareText(a.key, b.key)),
      clusters,
      services: cycle.catalog
        .sorted('MultiClusterService')
        .map(({ object }) => planService(object, clusters, locate(serviceKey(object.metadata)))),
      ingresses: cycle.catalog.sorted('MultiClusterIngress').map(({ object }) => planIngress(object, clusters, locate)),
      problems: problems.sort(compareProblems),
      replanAt: replanAt === Infinity ? undefined : replanAt,
      render({ key, clusters }, cluster, replicas) {
        const entry = entries.get(key);
        const copy =
          entry?.binding.source && renderCopy(entry, cluster, replicas ?? findNamed(clusters, cluster)?.replicas);
        return copy ?? { held: 'Its manifest is not in the repository.' };
      },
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
