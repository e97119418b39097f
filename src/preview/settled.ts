import type { Binding } from '../api/binding.ts';
import type { Live } from '../api/repository.ts';
import { type FleetState, NO_STATE, type Stored } from '../api/state.ts';
import { DecisionCache, decide } from '../decide/decide.ts';
import type { BindingChange, Decision } from '../decide/types.ts';
import type { Snapshot } from '../plan/types.ts';

/** What a store would hold, given a copy of its Clusters and bindings. A preview shows what follows any pause. */
export function storedFrom({ clusters, bindings }: Live, state: FleetState = NO_STATE): Stored {
  return { clusters, bindings, state, pauses: [] };
}

/** The decision that a daemon would make, where nothing is known of health. */
export function decideOn({ repository, live, now, plugins }: Snapshot, cache = new DecisionCache(plugins)): Decision {
  return decide({ repository, skipsStages: true }, { stored: storedFrom(live) }, now, cache);
}

/** What is stored once a decision has been carried out. Only what waits for a person is still on its way. */
export function settled({ plan, changes, templates, state }: Decision): Stored {
  const live = {
    clusters: plan.clusters.map(({ cluster }) => cluster),
    bindings: changes.bindings.flatMap(carriedOut),
  };
  return storedFrom(live, {
    ...state,
    templates: templates ? templates.bindings.flatMap(carriedOut) : state.templates,
  });
}

function carriedOut({ planned, earlier, record, frozen }: BindingChange): Binding[] {
  if (frozen && earlier) return [earlier];
  const waiting = record?.spec.gracefulEvictionTasks?.filter((task) => task.suppressDeletion);
  if (!record || !(planned || waiting?.length)) return [];
  return [{ ...record, spec: { ...record.spec, gracefulEvictionTasks: waiting }, status: earlier?.status }];
}
