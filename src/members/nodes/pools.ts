import { HOSTNAME, NODE_NAME, type NodePool, type NodeShape, type NodeShapes } from '../../api/node-shapes.ts';
import { compareText } from '../../api/object.ts';
import { labelOf } from '../../api/selectors.ts';
import { defined, groupBy, sortedSet, sumOf, unlessEmpty } from '../../lib/collections.ts';
import { EVERY_NODE_HAS } from '../../plan/nodes/growth.ts';
import type { ResourceUnits } from '../../plan/nodes/pod.ts';
import { quantityText } from '../../plan/requests.ts';
import type { NodeRecord } from './records.ts';

const MOST_POOLS = 64;
const MOST_SHAPES = 64;
export const MARKS = ['ports', 'repels', 'holds'] as const;

/** A node with what its pods leave of it. */
export interface LoadedNode extends Record<(typeof MARKS)[number], readonly string[]> {
  readonly record: NodeRecord;
  readonly free: Record<string, number>;
}

type Nodes = readonly [LoadedNode, ...LoadedNode[]];

export function quantitiesOf(units: ResourceUnits): Record<string, string> {
  const isCount = (resource: string) => !/^(cpu|memory|.*storage)$/.test(resource);
  const text = (resource: string, amount: number) =>
    amount === 0 || isCount(resource) ? String(amount) : quantityText(resource, amount);
  return Object.fromEntries(Object.entries(units).map(([resource, amount]) => [resource, text(resource, amount)]));
}

/** Groups nodes by their labels and taints, and then by their free room. The order of `nodes` makes no difference. */
export function poolsOf(
  nodes: readonly LoadedNode[],
  wanted: ReadonlySet<string>,
): Pick<NodeShapes, 'labels' | 'omittedLabels' | 'pools'> {
  const { shared, telling, omitted } = chooseLabels(nodes, wanted);
  const labelsOf = ({ record }: LoadedNode, keys: readonly string[]) =>
    unlessEmpty(
      keys.flatMap((key) => (labelOf(record.labels, key) === undefined ? [] : `${key}=${record.labels[key]}`)),
    );
  const groups = inOrder(groupBy(nodes, (node) => poolKey(node, telling)));
  const sizes = groups.map((group) =>
    combined(
      group.map(({ record }) => record.allocatable),
      largest,
    ),
  );
  const shapes = shapesOf(groups, sizes);
  const pools = groups.map(([first], at): NodePool => {
    const allocatable = quantitiesOf(sizes[at] ?? {});
    const taints = unlessEmpty([...first.record.taints]);
    return defined({ labels: labelsOf(first, telling), taints, allocatable, shapes: shapes[at] ?? [] });
  });
  return defined({ labels: nodes[0] && labelsOf(nodes[0], shared), omittedLabels: unlessEmpty(omitted), pools });
}

const inOrder = <T>(groups: ReadonlyMap<string, T>): T[] =>
  [...groups].sort(([a], [b]) => compareText(a, b)).map(([, group]) => group);

const poolKey = ({ record }: LoadedNode, keys: readonly string[]) =>
  JSON.stringify([keys.map((key) => labelOf(record.labels, key)), record.taints]);

/** Every label is kept while few pools come of it, so that a preview can judge a selector that is new. */
function chooseLabels(nodes: readonly LoadedNode[], wanted: ReadonlySet<string>) {
  const keys = sortedSet(nodes.flatMap(({ record }) => Object.keys(record.labels)));
  const valuesOf = (key: string) => new Set(nodes.map(({ record }) => labelOf(record.labels, key))).size;
  const variety = new Map(keys.map((key) => [key, valuesOf(key)]));
  const isNoise = (key: string) => (key === HOSTNAME || key === NODE_NAME) && !wanted.has(key);
  const shared = keys.filter((key) => variety.get(key) === 1 && !isNoise(key));
  const ranked = keys
    .filter((key) => variety.get(key) !== 1 && !isNoise(key))
    .sort((a, b) => Number(wanted.has(b)) - Number(wanted.has(a)) || (variety.get(a) ?? 0) - (variety.get(b) ?? 0));
  const telling: string[] = [];
  let pools: LoadedNode[][] = [...groupBy(nodes, (node) => poolKey(node, [])).values()];
  for (const key of ranked) {
    const finer = pools.flatMap((pool) => [...groupBy(pool, ({ record }) => labelOf(record.labels, key)).values()]);
    if (finer.length > Math.max(MOST_POOLS, pools.length)) continue;
    pools = finer;
    telling.push(key);
  }
  const omitted = keys.filter((key) => !shared.includes(key) && !telling.includes(key));
  return { shared, telling: telling.sort(), omitted };
}

const largest = (amounts: readonly number[]) => amounts.reduce((most, amount) => Math.max(most, amount), 0);
const mean = (amounts: readonly number[]) => Math.floor(sumOf(amounts, (amount) => amount) / amounts.length);

/** Resources that come to nothing are left out. */
function combined(all: readonly ResourceUnits[], combine: (amounts: number[]) => number): ResourceUnits {
  const resources = sortedSet(all.flatMap((units) => Object.keys(units)));
  const entries = resources.map((resource) => [resource, combine(all.map((units) => units[resource] ?? 0))] as const);
  return Object.fromEntries(entries.filter(([, amount]) => amount > 0));
}

/** Exact while there are few different nodes. Beyond that, nodes with much the same free room count as their mean. */
function shapesOf(pools: readonly Nodes[], sizes: readonly ResourceUnits[]): NodeShape[][] {
  const exactKey = (node: LoadedNode) =>
    JSON.stringify([Object.entries(node.free).sort(), MARKS.map((kind) => sortedSet(node[kind]))]);
  const exact = pools.map((nodes) => inOrder(groupBy(nodes, exactKey)));
  const groups = sumOf(exact, ({ length }) => length) <= MOST_SHAPES ? exact : nearlyAlike(pools, sizes);
  return groups.map((pool) => pool.map(shapeOf));
}

function shapeOf(nodes: readonly LoadedNode[]): NodeShape {
  const counts = MARKS.flatMap((kind) => {
    const marks = groupBy(nodes.flatMap((node) => node[kind]).sort(), (mark) => mark);
    return marks.size > 0 ? [[kind, Object.fromEntries([...marks].map(([mark, all]) => [mark, all.length]))]] : [];
  });
  const free = quantitiesOf(
    combined(
      nodes.map((node) => node.free),
      mean,
    ),
  );
  return { count: nodes.length, free, ...Object.fromEntries(counts) };
}

/** Halves the group whose nodes differ most, again and again. So a lone empty node stays apart from full ones. */
function nearlyAlike(pools: readonly Nodes[], sizes: readonly ResourceUnits[]): (readonly LoadedNode[])[][] {
  const measured = (nodes: readonly LoadedNode[], pool: number) => {
    let widest = { width: 0, resource: '', middle: 0 };
    for (const [resource, size] of Object.entries(sizes[pool] ?? {})) {
      const amounts = nodes.map(({ free }) => free[resource] ?? 0);
      const [least, most] = [amounts.reduce((a, b) => Math.min(a, b)), largest(amounts)];
      // A device cannot be shared out, so one more or less is a whole difference.
      const width = EVERY_NODE_HAS.includes(resource) ? (most - least) / size : Math.min(1, most - least);
      if (width > widest.width) widest = { width, resource, middle: (least + most) / 2 };
    }
    return { nodes, pool, ...widest };
  };
  const groups = pools.map(measured);
  // Each pool takes one shape, so a cluster of many pools is allowed more.
  while (groups.length < MOST_SHAPES + pools.length) {
    const widest = groups.reduce((a, b) => (b.width > a.width ? b : a));
    const { nodes, pool, width, resource, middle } = widest;
    if (width === 0) break;
    const half = (isUpper: boolean) => nodes.filter(({ free }) => (free[resource] ?? 0) > middle === isUpper);
    groups.splice(groups.indexOf(widest), 1, measured(half(false), pool), measured(half(true), pool));
  }
  return pools.map((_, at) => groups.filter(({ pool }) => pool === at).map(({ nodes }) => nodes));
}
