import { isRecord } from '../../api/object.ts';
import { findNamed, groupBy, sumOf } from '../../lib/collections.ts';
import { FitError, guarded } from '../fit-error.ts';
import { type AssignInput, NoFit, type OfferedCluster } from '../plugin.ts';
import type { FeasibleCluster } from '../schedule/feasible.ts';
import { fillInOrder, levelsOf } from './shares.ts';
import type { Strategy } from './strategies.ts';

export type Request = Omit<AssignInput, 'clusters' | 'noFit'>;
export type Assignment = ReadonlyMap<string, number>;

const offer = ({ info, tier, present, ...offered }: FeasibleCluster): OfferedCluster => offered;
const noFit = (message: string) => new NoFit(message);

/** Each tier takes what it has room for before the next gets any, and the last is the first to shrink. */
export function assign(
  strategy: Strategy,
  request: Request,
  clusters: readonly FeasibleCluster[],
): Assignment | FitError {
  if (clusters.every(({ tier }) => tier === 0)) return call(strategy, request, clusters);
  const tiers = [...groupBy(clusters, ({ tier }) => tier)].sort(([a], [b]) => a - b).map(([, members]) => members);
  const levels = levelsOf({ ...request, clusters, noFit });
  const totals = fillInOrder(
    request.replicas,
    tiers.map((members) => ([0, 1, 2] as const).map((round) => sumOf(members, (member) => levels(member)[round]))),
  );
  const shares = new Map<string, number>();
  for (const [index, members] of tiers.entries()) {
    const part = call(strategy, { ...request, replicas: totals[index] ?? 0 }, members);
    if (part instanceof FitError) return part;
    for (const [name, share] of part) shares.set(name, share);
  }
  return shares;
}

function call(strategy: Strategy, request: Request, clusters: readonly FeasibleCluster[]): Assignment | FitError {
  const { resource, object, replicas, options, fresh } = request;
  // A plugin gets copies, so that its answer is checked against what it was really offered.
  const input: AssignInput = strategy.external
    ? { ...structuredClone({ resource, options }), object, replicas, fresh, clusters: clusters.map(offer), noFit }
    : { resource, object, replicas, options, fresh, clusters, noFit };
  const who = `The assigner ${strategy.name}`;
  const answer = guarded(who, () => strategy.assign(input));
  if (answer instanceof FitError) return answer;
  if (answer instanceof NoFit) return new FitError('Unschedulable', `${who} found no fit: ${answer.message}`);
  if (strategy.whole) return answer as Assignment;
  return guarded(who, () => checked(answer, replicas, clusters));
}

function checked(answer: unknown, replicas: number, clusters: readonly FeasibleCluster[]): Assignment {
  if (!isRecord(answer)) throw new Error('it has to return replicas by cluster name');
  const shares = new Map<string, number>();
  let total = 0;
  for (const [name, share] of answer instanceof Map ? answer : Object.entries(answer)) {
    if (!Number.isInteger(share) || share < 0) throw new Error(`its share for ${name} is not a whole number from 0`);
    const cluster = findNamed(clusters, name);
    if (!cluster) throw new Error(`it chose ${name}, which it was not offered`);
    if (cluster.closed && share > cluster.current) throw new Error(`it added to ${name}, which takes nothing new`);
    if (share > 0) shares.set(name, share);
    total += share;
  }
  if (total !== replicas) throw new Error(`its shares add up to ${total}, not ${replicas}`);
  return shares;
}
