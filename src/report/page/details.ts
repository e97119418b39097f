import type { Binding } from '../../api/binding.ts';
import type { Plan } from '../../plan/types.ts';
import { type Block, code, paragraph, section, state, table } from '../document.ts';
import { copyState } from '../health.ts';
import { redactorFor } from '../outcome.ts';
import type { Redactor } from '../redact.ts';
import { objectText, targetsText } from '../words.ts';
import { htmlPieces } from './html.ts';

/** What a click on an object shows, by its key: why it is where it is, and how each copy is doing. */
export function detailsOf(
  plan: Plan,
  stored: ReadonlyMap<string, Binding>,
  redactor: Redactor = redactorFor({ objects: plan.bindings.flatMap(({ source }) => source ?? []) }),
): (key: string) => string[] {
  const planned = new Map(plan.bindings.map((binding) => [binding.key, binding]));
  return (key) => {
    const binding = planned.get(key);
    const why = binding
      ? [
          paragraph(
            objectText(binding.policy),
            ' places it on ',
            targetsText(binding.clusters),
            '. ',
            redactor.text(binding.message),
          ),
        ]
      : [paragraph('It is no longer in the plan.')];
    return htmlPieces([...why, ...copiesSection(stored.get(key))]);
  };
}

function copiesSection(binding: Binding | undefined): Block[] {
  const copies = table('copy', binding?.status?.aggregatedStatus ?? [], {
    Cluster: ({ clusterName }) => code(clusterName),
    State: (copy) => state(copyState(copy).tone, copyState(copy).label),
    Ready: ({ status }) => (status?.replicas === undefined ? '' : `${status.readyReplicas ?? 0} of ${status.replicas}`),
    Message: ({ appliedMessage = '' }) => appliedMessage,
  });
  const leaving = table('cluster', binding?.spec.gracefulEvictionTasks ?? [], {
    Cluster: ({ fromCluster }) => code(fromCluster),
    Why: ({ message, reason }) => message ?? reason,
  });
  return [...section('On the clusters', copies), ...section('Leaving', leaving)];
}
