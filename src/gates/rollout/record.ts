import type { RolloutRecord } from '../../api/rollout-record.ts';
import { labelOf } from '../../api/selectors.ts';
import { defined, groupBy, NONE, remembered, sortedSet } from '../../lib/collections.ts';
import type { RolloutUnit } from '../../plan/rollouts/units.ts';
import type { Rollout } from './types.ts';

/** By cluster, the version that it has been given. */
export const givenIn = remembered(
  ({ clusters = {} }: RolloutRecord): ReadonlyMap<string, string> =>
    new Map(Object.entries(clusters).flatMap(([id, names]) => names.map((name) => [name, id] as const))),
);

export const isComplete = ({ target, stable }: RolloutRecord): boolean => target === stable;

/** Whether the version in Git has an object just as the last complete one did. */
export function isUnchanged({ record: { stable = '', target }, versions }: Rollout, key: string): boolean {
  const idIn = (version: string) => versions.get(version)?.objects[key]?.id;
  return idIn(stable) === idIn(target);
}

/** The version that a cluster is to have. One that has been given none has its stage's, which may be none at all. */
export function versionOn({ record, stages }: Pick<Rollout, 'record' | 'stages'>, cluster: string): string | undefined {
  const stage = stages.ofCluster.get(cluster)?.name ?? '';
  if (record.passed?.includes(stage)) return record.target;
  return givenIn(record).get(cluster) ?? labelOf(record.stages, stage) ?? record.stable;
}

/** With only the versions that some cluster has, or may go back to. */
export function tidied(record: RolloutRecord): RolloutRecord {
  const { target, stable, front, clusters = {}, stages = {} } = record;
  const needed = new Set([target, stable, front, ...Object.keys(clusters), ...Object.values(stages)]);
  const versions = Object.fromEntries(Object.entries(record.versions).filter(([id]) => needed.has(id)));
  const isEmpty = (value: unknown) => typeof value === 'object' && Object.keys(value as object).length === 0;
  const fields = Object.entries(record).filter(([, value]) => value !== undefined && !isEmpty(value));
  return { ...(Object.fromEntries(fields) as RolloutRecord), versions };
}

export function withGiven(record: RolloutRecord, names: readonly string[]): RolloutRecord {
  const given = new Map([...givenIn(record), ...names.map((name) => [name, record.target] as const)]);
  const groups = groupBy([...given.keys()].sort(), (name) => given.get(name) as string);
  return { ...record, front: record.target, clusters: Object.fromEntries(groups) };
}

/** From the first stage. Clusters keep what they have until their stage comes. */
export function restarted(record: RolloutRecord, target = record.target): RolloutRecord {
  const passed = Object.fromEntries(record.passed?.map((name) => [name, record.target]) ?? NONE);
  const stages = { ...record.stages, ...passed };
  return { ...record, target, stage: undefined, stages, passed: [], approved: [], timers: {}, stopped: undefined };
}

/** With every cluster on `version`. */
function levelled(record: RolloutRecord, version: string): RolloutRecord {
  return {
    ...record,
    stage: undefined,
    untouched: undefined,
    stable: version,
    front: version,
    clusters: {},
    stages: {},
    passed: [],
    approved: [],
    timers: {},
  };
}

export const completed = (record: RolloutRecord): RolloutRecord => ({
  ...levelled(record, record.target),
  returned: [],
});

export function returned(record: RolloutRecord, stable: string): RolloutRecord {
  const reached = [...givenIn(record).keys(), ...(record.returned ?? NONE)];
  return { ...levelled(record, stable), returned: sortedSet(reached) };
}

const MOST_REMEMBERED = 20;

/** Going back takes a complete version whose content is still known. */
export function stopped(
  { record, versions }: Pick<Rollout, 'record' | 'versions'>,
  { why, stage, goesBack }: { why: string; stage?: string; goesBack: boolean },
): RolloutRecord {
  const { target, stable, failed = NONE } = record;
  const marked = {
    ...record,
    timers: {},
    failed: [...failed.filter((id) => id !== target), target].slice(-MOST_REMEMBERED),
  };
  if (goesBack && stable && versions.has(stable)) {
    return { ...returned(marked, stable), stopped: defined({ state: 'RolledBack', stage, why }) };
  }
  const note = stable ? ' The last complete version is lost.' : ' A first version has nothing to go back to.';
  return { ...marked, stopped: defined({ state: 'Halted', stage, why: why + (goesBack ? note : '') }) };
}

export const goesBack = ({ policy }: RolloutUnit): boolean => policy.object.spec.onFailure !== 'Halt';
