import type { Binding } from '../api/binding.ts';
import type { Live } from '../api/repository.ts';
import type { BindingChange, ChangeSet } from '../changes/types.ts';
import type { Plan } from '../plan/types.ts';

/** The live state once a plan has been carried out. With its `changes`, what the gate holds is still there. */
export function settled(plan: Plan, changes?: ChangeSet): Live {
  return {
    clusters: plan.clusters.map(({ cluster }) => cluster),
    bindings: changes ? changes.bindings.flatMap(carriedOut) : plan.bindings.map(({ record }) => record),
  };
}

function carriedOut({ planned, earlier, record }: BindingChange): Binding[] {
  const waiting = record?.spec.gracefulEvictionTasks?.filter((task) => task.suppressDeletion);
  if (!record || !(planned || waiting?.length)) return [];
  return [{ ...record, spec: { ...record.spec, gracefulEvictionTasks: waiting }, status: earlier?.status }];
}
