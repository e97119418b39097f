import type { Placement } from '../../api/policy.ts';
import { didYouMean } from '../../api/suggest.ts';
import { FitError } from '../fit-error.ts';
import type { AssignInput, NoFit, OfferedCluster, Plugin, Shares } from '../plugin.ts';
import { cheapest, costOf, even, fixed, gang } from './extra.ts';
import { hasKnownRoom } from './shares.ts';
import { aggregated, duplicated, dynamicWeight, staticWeight } from './standard.ts';

/** An assigner, with what the steps before it have to know to offer it the right clusters. */
export interface Strategy {
  readonly name: string;
  assign(input: AssignInput): Shares | NoFit;
  /** Every cluster gets the full count. */
  readonly whole?: boolean;
  /** No share passes a cluster's room. */
  readonly withinRoom?: boolean;
  /** Shares follow room. Only such a strategy honours `overflowAffinities`. */
  readonly weighsRoom?: boolean;
  /** It uses one cluster. */
  readonly single?: boolean;
  /** Its options name the clusters, so spread constraints can only be checked. */
  readonly selects?: boolean;
  /** It came from `--plugin`. */
  readonly external?: boolean;
  /** Which clusters it would give work to, and which first, where a spread constraint forces a choice. */
  preference?(cluster: OfferedCluster, options: unknown): number;
  /** The weight that an explanation shows. */
  weightOf?(cluster: OfferedCluster): number;
}

export const DUPLICATED: Strategy = { name: 'duplicated', assign: duplicated, whole: true };
export const STATIC_WEIGHT: Strategy = {
  name: 'static-weight',
  assign: staticWeight,
  weightOf: ({ weight }) => weight,
};
const BY_ROOM: Omit<Strategy, 'name' | 'assign'> = {
  withinRoom: true,
  weighsRoom: true,
  preference: (cluster) => Number(hasKnownRoom(cluster)),
  weightOf: ({ snapshotRoom }) => snapshotRoom,
};
export const DYNAMIC_WEIGHT: Strategy = { name: 'dynamic-weight', assign: dynamicWeight, ...BY_ROOM };
const AGGREGATED: Strategy = { name: 'aggregated', assign: aggregated, ...BY_ROOM };

const BUILT_IN: readonly Strategy[] = [
  DUPLICATED,
  STATIC_WEIGHT,
  DYNAMIC_WEIGHT,
  AGGREGATED,
  { name: 'even', assign: even, withinRoom: true },
  { name: 'gang', assign: gang, withinRoom: true, single: true },
  { name: 'cheapest', assign: cheapest, withinRoom: true, preference: (cluster, options) => -costOf(cluster, options) },
  { name: 'fixed', assign: fixed, selects: true },
];

export function standardStrategy({ replicaScheduling: scheduling }: Placement): Strategy {
  if (!scheduling || scheduling.replicaSchedulingType === 'Duplicated') return DUPLICATED;
  if (scheduling.replicaDivisionPreference === 'Aggregated') return AGGREGATED;
  return scheduling.weightPreference?.dynamicWeight ? DYNAMIC_WEIGHT : STATIC_WEIGHT;
}

export const builtInStrategy = (name: string) => BUILT_IN.find((strategy) => strategy.name === name);

/** A plugin of the same name replaces a built-in assigner. */
export function namedStrategy(name: string, plugins: readonly Plugin[]): Strategy | FitError {
  const assigners = plugins.filter((plugin) => plugin.assign);
  const plugin = assigners.find((candidate) => candidate.name === name);
  if (plugin?.assign) return { name, assign: plugin.assign.bind(plugin), external: true };
  const builtIn = builtInStrategy(name);
  if (builtIn) return builtIn;
  const known = [...assigners, ...BUILT_IN].map((assigner) => assigner.name);
  const advice = didYouMean(name, known) || ' Load its plugin with --plugin.';
  return new FitError('SchedulerError', `There is no assigner named ${JSON.stringify(name)}.${advice}`);
}
