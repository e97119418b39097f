import { karmadaKindOf } from './kinds.ts';
import type { TypeMeta } from './object.ts';
import { isCrd, isNamespace } from './roles.ts';

/** The one order of writes. Objects arrive on a cluster in this order, and leave it in the opposite one. */
export const TIERS = { container: 0, policy: 1, support: 2, workload: 3, removal: 4 } as const;

const RUNS_PODS = new Set(['DaemonSet', 'CronJob', 'Pod']);

export function tierOf(resource: TypeMeta, hasReplicas = false): number {
  if (isNamespace(resource) || isCrd(resource)) return TIERS.container;
  if (karmadaKindOf(resource)) return TIERS.policy;
  return hasReplicas || RUNS_PODS.has(resource.kind) ? TIERS.workload : TIERS.support;
}
