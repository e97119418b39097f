export type { Binding, Target } from './api/binding.ts';
export type { Cluster } from './api/cluster.ts';
export { type Config, DEFAULT_CONFIG } from './api/config.ts';
export { type KubeObject, keyOf, type ResourceRef } from './api/object.ts';
export type { OverridePolicy } from './api/override.ts';
export type { Placement, PropagationPolicy } from './api/policy.ts';
export type { Problem } from './api/problem.ts';
export { type Live, NO_LIVE_STATE, type Sourced } from './api/repository.ts';
export {
  type ExplainedCluster,
  type ExplainedOverride,
  type ExplainedPolicy,
  type Explanation,
  explain,
} from './plan/explain.ts';
export { Planner, plan } from './plan/planner.ts';
export type { AssignInput, ClusterInput, NoFit, OfferedCluster, Plugin, PluginCluster, Shares } from './plan/plugin.ts';
export type * from './plan/types.ts';
