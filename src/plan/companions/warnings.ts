import { isDeepStrictEqual } from 'node:util';
import type { Target } from '../../api/binding.ts';
import { describe } from '../../api/object.ts';
import type { Placement } from '../../api/policy.ts';
import type { Problem } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import { findNamed, NONE, remembered, sortedSet } from '../../lib/collections.ts';
import { type CachedBinding, renderCopy } from '../cached-object.ts';
import type { PlanningCycle } from '../cycle.ts';
import { DEPENDENCY_TYPES } from '../dependencies.ts';
import type { Item } from '../item.ts';
import { Memo } from '../memo.ts';
import { boundClusters, serviceKey } from '../networking.ts';
import { namesOf, sortedTargets } from '../targets.ts';
import type { PlannedBinding } from '../types.ts';
import { someOf, warning } from '../words.ts';
import type { Link } from './links.ts';
import { INGRESS, needsOf, SERVICE, servedBy } from './references.ts';

/** An object of the repository and where it goes. */
interface Located {
  readonly item: Item;
  readonly clusters: readonly Target[];
  readonly entry?: CachedBinding;
  readonly placement?: Placement;
}

const memoOf = remembered((_: Item) => new Memo<readonly Problem[]>());
const outside = (from: readonly Target[], other: readonly Target[]) =>
  namesOf(from.filter(({ name }) => !findNamed(other, name)));
const warn = ({ source }: Item, text: string) => warning(source as Sourced, text);

/** Objects that belong together, and that their policies keep apart. */
export function* separations(cycle: PlanningCycle): Generator<void, Problem[]> {
  const { binder, links, catalog, snapshot, meter } = cycle;
  const exported = new Set(catalog.all('MultiClusterService').map(({ object }) => serviceKey(object.metadata)));
  const karmadas = snapshot.schedulerName === undefined ? undefined : binder.stored;
  const stateOf = ({ id, key }: Item) => binder.entries.get(id) ?? karmadas?.get(key);
  const locate = (item: Item): Located => {
    const [entry, stored] = [binder.entries.get(item.id), karmadas?.get(item.key)];
    const clusters = entry?.binding.clusters ?? (stored ? sortedTargets(boundClusters(stored)) : NONE);
    return { item, entry, clusters, placement: (entry?.binding.record ?? stored)?.spec.placement };
  };
  const problems: Problem[] = [];
  for (const link of links.values()) {
    const { companion, leaders } = link;
    // Karmada may have yet to make their bindings.
    if (exported.has(companion.key) || (karmadas && !(stateOf(companion) && leaders.some(stateOf)))) continue;
    const whole = binder.joined(companion.key)?.binding;
    const inputs: unknown[] = [stateOf(companion), whole];
    for (const leader of leaders) inputs.push(leader, stateOf(leader));
    for (const problem of memoOf(companion).for(inputs, () => judge(link, locate, whole))) problems.push(problem);
    if (meter.shouldYield(leaders.length)) yield;
  }
  return problems;
}

function judge(link: Link, locate: (item: Item) => Located, whole?: PlannedBinding): readonly Problem[] {
  const [companion, leaders] = [locate(link.companion), link.leaders.map(locate)];
  // Another source may bring it to the clusters that this one does not.
  const missed = leaders.flatMap((leader) =>
    lacking(leader, whole ? { ...companion, clusters: whole.clusters } : companion),
  );
  const problems = missed.length > 0 ? missed : [...stranded(companion, leaders), ...partlyRouted(companion, leaders)];
  return problems.length > 0 ? problems : NONE;
}

function lacking({ item, clusters, entry }: Located, companion: Located): readonly Problem[] {
  const { key, type, resource } = companion.item;
  const needs = (user: Item) => needsOf(user).some((need) => need.key === key && !need.optional);
  const isSentAlong = entry?.binding.record.spec.propagateDeps && DEPENDENCY_TYPES.has(type);
  if (isSentAlong || !needs(item)) return NONE;
  // An override may point a cluster's copy at other config.
  const names = outside(clusters, companion.clusters).filter((name) => {
    const copy = entry?.overrides.rules.length ? renderCopy(entry, name) : undefined;
    return !copy || 'held' in copy || needs({ ...item, source: { object: copy.manifest } });
  });
  if (names.length === 0) return NONE;
  const advice = `Select both with one policy${DEPENDENCY_TYPES.has(type) ? ', or set propagateDeps' : ''}.`;
  return [warn(item, `is on ${someOf(names)} without its ${resource.kind} ${resource.name}. ${advice}`)];
}

function stranded({ item, clusters, placement }: Located, leaders: readonly Located[]): readonly Problem[] {
  const { keys, pods, services } = servedBy(item);
  if (!(keys ?? pods ?? services)) return NONE;
  const idle = namesOf(clusters).filter((name) => !leaders.some((leader) => findNamed(leader.clusters, name)));
  if (idle.length === 0) return NONE;
  const missed = leaders.filter((leader) => outside(leader.clusters, clusters).length > 0);
  if (missed.length === 0) {
    // Under one placement, a Service is on every cluster that its pods may grow into.
    if (item.type !== SERVICE || leaders.some((leader) => isDeepStrictEqual(leader.placement, placement))) return NONE;
    const advice = 'Select them with one policy, or add a MultiClusterService.';
    return [warn(item, `is on ${someOf(idle)} without the pods that it selects. ${advice}`)];
  }
  const elsewhere = sortedSet(missed.flatMap((leader) => outside(leader.clusters, clusters)));
  const names = missed.map((leader) => describe(leader.item.resource));
  const what = item.type === SERVICE ? 'the pods that it selects' : 'what it is for';
  const text = `is on ${someOf(idle)} without ${what}, and not on ${someOf(elsewhere)} with ${someOf(names, 3)}.`;
  return [warn(item, `${text} Select them with one policy.`)];
}

/** An Ingress that has some of its backends on a cluster takes traffic there for all of them. */
function partlyRouted({ item, clusters }: Located, backends: readonly Located[]): readonly Problem[] {
  if (item.type !== INGRESS || backends.length < 2) return NONE;
  const serving = clusters.filter(({ name }) => backends.some((backend) => findNamed(backend.clusters, name)));
  return backends.flatMap((backend) => {
    const names = outside(serving, backend.clusters);
    const text = `is on ${someOf(names)} without its backend, the Service ${backend.item.resource.name}.`;
    return names.length > 0 ? warn(item, text) : NONE;
  });
}
