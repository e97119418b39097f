import type { HostTerm } from '../../api/node-shapes.ts';
import { digest, valueAt } from '../../api/object.ts';
import type { Labels } from '../../api/selectors.ts';
import { typeOf } from '../../api/workloads.ts';
import type { Desired } from '../../gates/types.ts';
import { sortedSet } from '../../lib/collections.ts';
import { pathsOf } from '../../plan/item.ts';
import { workloadId } from '../../plan/nodes/pending.ts';
import { hostTermsOf, nodeChoiceOf, termId } from '../../plan/nodes/pod.ts';

/** What a repository's pods ask about, and a summary therefore keeps where it cannot keep everything. */
export interface Interest {
  readonly labelKeys: ReadonlySet<string>;
  readonly terms: ReadonlyMap<string, HostTerm>;
  readonly namespaces: ReadonlySet<string>;
  /** Changes when any of the above does. */
  readonly stamp: string;
  /** Each `workloadId`. */
  readonly workloads: ReadonlySet<string>;
}

export function interestOf({ objects, config }: Pick<Desired['repository'], 'objects' | 'config'>): Interest {
  const [labelKeys, namespaces, workloads] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const terms = new Map<string, HostTerm>();
  for (const { object } of objects) {
    const { podSpecPath } = pathsOf(object, typeOf(object), config.kinds);
    const { namespace, name } = object.metadata;
    if (!podSpecPath || !namespace) continue;
    namespaces.add(namespace);
    workloads.add(workloadId({ kind: object.kind, namespace, name }));
    const spec = valueAt(object, podSpecPath);
    const { nodeSelector, affinity = [] } = nodeChoiceOf(spec);
    for (const key of [...Object.keys(nodeSelector), ...affinity.flat().map((one) => one.key)]) labelKeys.add(key);
    const labels = valueAt(object, [...podSpecPath.slice(0, -1), 'metadata', 'labels']) as Labels | undefined;
    for (const term of hostTermsOf(spec, namespace, labels)) terms.set(termId(term), term);
  }
  const stamp = digest(JSON.stringify([labelKeys, namespaces, terms.keys()].map(sortedSet)));
  return { labelKeys, terms, namespaces, stamp, workloads };
}
