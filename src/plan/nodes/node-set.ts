import type { HostTerm, LimitRangeFacts, NodeShape, NodeShapes, RuntimeFacts } from '../../api/node-shapes.ts';
import { canonicalJson, digest } from '../../api/object.ts';
import { groupBy, NONE, obtain, remembered } from '../../lib/collections.ts';
import { unitsOf } from '../requests.ts';
import { type AdmittedPod, admit } from './admission.ts';
import { type NodeKind, repels } from './matching.ts';
import type { PodNeeds } from './pod.ts';
import { type Allowance, allowancesOf } from './quota.ts';

export interface KnownNode {
  /** An index into the set's `kinds`. */
  readonly kind: number;
  readonly free: ReadonlyMap<string, number>;
  readonly ports: readonly string[];
  /** The terms that its pods have. */
  readonly repels: readonly HostTerm[];
  /** The ids of the terms that its pods match. */
  readonly holds: readonly string[];
}

const admitAsWritten = remembered((pod: PodNeeds) => admit(pod, NONE, undefined));

/** A cluster's nodes and admission rules, as its status gives them. Throws on a bad quantity. */
export class NodeSet {
  readonly stamp: string;
  readonly kinds: readonly NodeKind[];
  readonly nodes: readonly KnownNode[];
  readonly #terms: ReadonlyMap<string, HostTerm>;
  readonly #allowances: ReadonlyMap<string, readonly Allowance[]>;
  readonly #limitRanges: ReadonlyMap<string, readonly LimitRangeFacts[]>;
  readonly #runtimes: ReadonlyMap<string, RuntimeFacts>;
  readonly #admitted = new WeakMap<PodNeeds, AdmittedPod>();

  constructor(shapes: NodeShapes) {
    const { labels = [], omittedLabels = [], pools, terms = [], quotas = [], limitRanges = [] } = shapes;
    this.stamp = digest(canonicalJson(shapes), 8);
    this.#terms = new Map(terms.map(({ id, ...term }) => [id, term]));
    this.#allowances = groupBy(quotas.flatMap(allowancesOf), ({ quota }) => quota.namespace);
    this.#limitRanges = groupBy(limitRanges, ({ namespace }) => namespace);
    this.#runtimes = new Map(shapes.runtimeClasses?.map((runtime) => [runtime.name, runtime]));
    // Read now, so that a bad one is found here and not in the middle of a plan.
    for (const { type: _, ...amounts } of limitRanges.flatMap(({ limits }) => limits)) {
      Object.values(amounts).forEach(unitsOf);
    }
    for (const { overhead } of this.#runtimes.values()) unitsOf(overhead);
    this.kinds = pools.map((pool) => {
      const sizes = unitsOf(pool.allocatable);
      return {
        labels: Object.fromEntries([...labels, ...(pool.labels ?? [])].map((label) => label.split('=', 2))),
        isKnown: (key) => !omittedLabels.includes(key),
        taints: pool.taints ?? NONE,
        size: (resource) => sizes.get(resource) ?? 0,
      };
    });
    this.nodes = pools.flatMap((pool, kind) => pool.shapes.flatMap((shape) => this.#nodesOf(shape, kind)));
  }

  allowancesIn(namespace: string): readonly Allowance[] {
    return this.#allowances.get(namespace) ?? NONE;
  }

  admit(pod: PodNeeds): AdmittedPod {
    const [ranges, runtime] = [this.#limitRanges.get(pod.namespace), this.#runtimes.get(pod.runtimeClass)];
    if (!ranges && !runtime) return admitAsWritten(pod);
    return obtain(this.#admitted, pod, () => admit(pod, ranges ?? NONE, runtime));
  }

  /** Equal for pods of which equally many fit here. Most workloads of a fleet are of a few sizes. */
  likenessOf(pod: PodNeeds): string {
    const { id, namespace } = pod;
    const isLimited = this.#allowances.has(namespace) || this.#limitRanges.has(namespace);
    if (pod.terms.length + this.#terms.size === 0) return isLimited ? `${id} ${namespace}` : id;
    const repelling = [...pod.terms, ...this.#terms.values()].flatMap((term, at) => (repels(term, pod) ? at : []));
    return `${id} ${isLimited ? namespace : ''} ${repelling}`;
  }

  /** A shape says only how many of its nodes have a mark, so the marks are dealt round them. */
  #nodesOf({ count, free, ...shape }: NodeShape, kind: number): KnownNode[] {
    const dealt = (marks: NodeShape['ports']) => {
      const lists = Array.from({ length: count }, (): string[] => []);
      let next = 0;
      for (const [mark, nodes] of Object.entries(marks ?? {}).sort()) {
        for (let given = 0; given < Math.min(nodes, count); given++) lists[next++ % count]?.push(mark);
      }
      return lists;
    };
    const [units, ports, holds] = [unitsOf(free), dealt(shape.ports), dealt(shape.holds)];
    // A term that matches its own pods is among both, and has to fall on the same nodes.
    const isHeld = ([id, nodes]: [string, number]) => shape.holds?.[id] === nodes;
    const apart = dealt(Object.fromEntries(Object.entries(shape.repels ?? {}).filter((entry) => !isHeld(entry))));
    return holds.map((held, at) => ({
      kind,
      free: units,
      ports: ports[at] ?? NONE,
      holds: held,
      repels: [...held.filter((id) => isHeld([id, shape.repels?.[id] ?? 0])), ...(apart[at] ?? NONE)].flatMap(
        (id) => this.#terms.get(id) ?? [],
      ),
    }));
  }
}

export const nodeSetOf = remembered((shapes: NodeShapes) => new NodeSet(shapes));
