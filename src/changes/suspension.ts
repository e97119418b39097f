import type { BindingSpec } from '../api/binding.ts';
import { isKind } from '../api/kinds.ts';
import type { Sourced } from '../api/repository.ts';
import { isNamespace } from '../api/roles.ts';
import type { Action, BindingChange, ChangeInput } from './types.ts';

type Suspension = BindingSpec['suspension'];

const SUSPENDED = 'dispatching is suspended';
const PAUSED = 'the cluster is paused';

function covers(suspension: Suspension, cluster: string): boolean {
  return (
    suspension?.dispatching === true || suspension?.dispatchingOnClusters?.clusterNames?.includes(cluster) === true
  );
}

/** By the name that a binding's `berth.dev/policy` annotation gives. */
function policySuspensions(objects: readonly Sourced[]): Map<string, Suspension> {
  const suspensions = new Map<string, Suspension>();
  for (const { object } of objects) {
    if (!isKind(object, 'PropagationPolicy') && !isKind(object, 'ClusterPropagationPolicy')) continue;
    const name = [object.kind, object.metadata.namespace, object.metadata.name].filter(Boolean).join('/');
    if (object.spec.suspension) suspensions.set(name, object.spec.suspension);
  }
  return suspensions;
}

function stop(change: BindingChange, why: string, applies: (cluster: string) => boolean): BindingChange {
  if (!change.actions.some(({ cluster }) => applies(cluster))) return change;
  const stopped = (action: Action): Action =>
    applies(action.cluster) ? { verb: 'keep', cluster: action.cluster, why } : action;
  return { ...change, actions: change.actions.map(stopped) };
}

/** Turns every action on a suspended or paused cluster into `keep`. */
export function suspend(changes: readonly BindingChange[], { objects = [], paused }: ChangeInput): BindingChange[] {
  let policies: Map<string, Suspension> | undefined;
  const quietNamespaces = new Set<string | undefined>();
  const result = changes.map((change) => {
    // What has left the plan follows its policy as it is now, so that lifting a suspension lets it go.
    if (!change.planned) policies ??= policySuspensions(objects);
    const suspension = change.planned
      ? change.planned.record.spec.suspension
      : policies?.get(change.earlier?.metadata.annotations?.['berth.dev/policy'] ?? '');
    if (!suspension) return change;
    quietNamespaces.add(change.resource.namespace);
    return stop(change, SUSPENDED, (cluster) => covers(suspension, cluster));
  });
  return result.map((change) => {
    const followsContents = isNamespace(change.resource) && quietNamespaces.has(change.resource.name);
    const own = followsContents ? stop(change, SUSPENDED, (cluster) => isQuiet(result, change, cluster)) : change;
    return paused ? stop(own, PAUSED, paused) : own;
  });
}

/** A Namespace is not written where everything in it is suspended. */
function isQuiet(changes: readonly BindingChange[], namespace: BindingChange, cluster: string): boolean {
  const inside = changes
    .filter(({ resource }) => resource.namespace === namespace.resource.name)
    .flatMap(({ actions }) => actions.filter((action) => action.cluster === cluster));
  return inside.length > 0 && inside.every(isSuspended);
}

/** Whether an action stands for a suspension or a pause, as opposed to a wait. */
export function isSuspended(action: Action): boolean {
  return action.verb === 'keep' && (action.why === SUSPENDED || action.why === PAUSED);
}
