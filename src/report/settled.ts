import type { Binding } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import type { Live } from '../api/repository.ts';
import type { BindingChange, ChangeSet } from '../changes/types.ts';
import type { Plan } from '../plan/types.ts';

/** The live state once a plan has been carried out. With its `changes`, what the gate holds is still there. */
export function settled(live: Live, plan: Plan, changes?: ChangeSet): Live {
  const clusters = new Map(live.clusters.map((cluster) => [cluster.metadata.name, cluster]));
  for (const { name, declaration } of plan.clusters) {
    if (declaration) clusters.set(name, declared(clusters.get(name), declaration));
  }
  const bindings = changes ? changes.bindings.flatMap(carriedOut) : plan.bindings.map(({ record }) => record);
  return { clusters: [...clusters.values()], bindings };
}

function declared(known: Cluster | undefined, declaration: Cluster): Cluster {
  return known ?? declaration;
}

function carriedOut({ planned, earlier, record }: BindingChange): Binding[] {
  const waiting = record?.spec.gracefulEvictionTasks?.filter((task) => task.suppressDeletion);
  if (!record || !(planned || waiting?.length)) return [];
  return [{ ...record, spec: { ...record.spec, gracefulEvictionTasks: waiting }, status: earlier?.status }];
}
