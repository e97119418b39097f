import { append, NONE } from '../../lib/collections.ts';

/** Where each node of a graph stands. A node that is in a cycle, or behind one, has no depth. */
export interface Layers<Node> {
  readonly depths: ReadonlyMap<Node, number>;
  /** Each begins and ends with the same node. */
  readonly cycles: readonly (readonly Node[])[];
  /** The nodes that are linked, in any direction. */
  readonly groups: readonly (readonly Node[])[];
}

/** `heightOf` is what a node adds to the depth of those that need it. No chain is too long for this. */
export function layersOf<Node>(
  starts: Iterable<Node>,
  needsOf: (node: Node) => readonly Node[],
  heightOf: (node: Node) => number,
): Layers<Node> {
  const needs = new Map<Node, readonly Node[]>();
  const neededBy = new Map<Node, Node[]>();
  const all = new Set(starts);
  for (const node of all) {
    needs.set(node, [...new Set(needsOf(node))]);
    for (const needed of needs.get(node) ?? NONE) {
      append(neededBy, needed, node);
      all.add(needed);
    }
  }

  const depths = new Map<Node, number>();
  const unmet = new Map(Array.from(needs, ([node, list]) => [node, list.length]));
  const ready = [...all].filter((node) => unmet.get(node) === 0);
  for (const node of ready) {
    const after = (needed: Node) => (depths.get(needed) ?? 0) + heightOf(needed);
    depths.set(
      node,
      (needs.get(node) ?? NONE).reduce((most, needed) => Math.max(most, after(needed)), 0),
    );
    for (const next of neededBy.get(node) ?? NONE) {
      unmet.set(next, (unmet.get(next) ?? 0) - 1);
      if (unmet.get(next) === 0) ready.push(next);
    }
  }
  const stuck = (node: Node) => needs.get(node)?.find((needed) => !depths.has(needed));
  const neighbours = (node: Node) => [...(needs.get(node) ?? NONE), ...(neededBy.get(node) ?? NONE)];
  return { depths, cycles: cyclesAmong(all, stuck), groups: groupsAmong(all, neighbours) };
}

function cyclesAmong<Node>(all: Iterable<Node>, next: (node: Node) => Node | undefined): Node[][] {
  const walked = new Set<Node>();
  const cycles: Node[][] = [];
  for (const start of all) {
    const path: Node[] = [];
    let node: Node | undefined = start;
    for (; node !== undefined && !walked.has(node); node = next(node)) {
      walked.add(node);
      path.push(node);
    }
    if (node !== undefined && path.includes(node)) cycles.push([...path.slice(path.indexOf(node)), node]);
  }
  return cycles;
}

function groupsAmong<Node>(all: Iterable<Node>, neighbours: (node: Node) => readonly Node[]): Node[][] {
  const grouped = new Set<Node>();
  const groups: Node[][] = [];
  for (const start of all) {
    if (grouped.has(start)) continue;
    const group = new Set([start]);
    for (const node of group) {
      grouped.add(node);
      for (const other of neighbours(node)) group.add(other);
    }
    groups.push([...group]);
  }
  return groups;
}
