import { z } from 'zod';
import { labelSelectorSchema, stringMap, strings } from '../../api/common.ts';
import { textAt } from '../../api/fault.ts';
import { HOSTNAME, type HostTerm, type PodToleration, podTolerationSchema } from '../../api/node-shapes.ts';
import { canonicalJson, digest, valueAt } from '../../api/object.ts';
import { type Labels, labelOf } from '../../api/selectors.ts';
import { defined, NONE, remembered, sortedSet } from '../../lib/collections.ts';
import { listAt, unitsOf } from '../requests.ts';

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

const requirementSchema = z.object({ key: z.string(), operator: z.string(), values: strings.nullish() });
export type NodeRequirement = z.infer<typeof requirementSchema>;

const termSchema = z.object({
  topologyKey: z.literal(HOSTNAME),
  labelSelector: labelSelectorSchema,
  namespaces: strings.optional(),
  namespaceSelector: labelSelectorSchema.optional(),
  matchLabelKeys: strings.default([]),
  mismatchLabelKeys: strings.default([]),
});

export type ResourceUnits = Readonly<Record<string, number>>;

/** In the units of `toUnits`. */
export interface Stated {
  readonly requests: ResourceUnits;
  readonly limits: ResourceUnits;
}

export interface ContainerSize extends Stated {
  readonly role: 'init' | 'sidecar' | 'app';
}

/** All that decides which nodes can run a pod. Whatever the API server would refuse is left for it to refuse. */
export interface PodNeeds {
  /** Equal for pods that differ at most in their namespace and labels. */
  readonly id: string;
  readonly namespace: string;
  readonly labels: Labels;
  /** Init containers first, in their order. */
  readonly containers: readonly ContainerSize[];
  readonly podLevel: Stated;
  readonly overhead: ResourceUnits;
  readonly runtimeClass: string;
  readonly nodeSelector: Labels;
  /** A node has to meet all requirements of one term. */
  readonly affinity?: readonly (readonly NodeRequirement[])[];
  readonly tolerations: readonly PodToleration[];
  readonly ports: readonly string[];
  readonly terms: readonly HostTerm[];
  /** What quotas' scopes go by. */
  readonly priorityClass: string;
  readonly hasDeadline: boolean;
  readonly crossesNamespaces: boolean;
}

export const unitsIn = (quantities: unknown): ResourceUnits => Object.fromEntries(unitsOf(quantities));

const statedIn = (owner: unknown): Stated => ({
  requests: unitsIn(valueAt(owner, ['resources', 'requests'])),
  limits: unitsIn(valueAt(owner, ['resources', 'limits'])),
});

const valid = <T>(schema: z.ZodType<T>, items: readonly unknown[]): T[] =>
  items.flatMap((item) => schema.safeParse(item).data ?? []);

const isSidecar = (container: unknown) => textAt(container, 'restartPolicy') === 'Always';

/** Of a pod, or a pod template. Throws on a bad quantity. */
export function podNeedsOf(template: unknown, namespace: string): PodNeeds {
  const spec = valueAt(template, ['spec']);
  const labels = stringMap.safeParse(valueAt(template, ['metadata', 'labels'])).data ?? {};
  const sizeOf = (container: unknown, role: ContainerSize['role']): ContainerSize => {
    const { requests, limits } = statedIn(container);
    return { role, limits, requests: { ...limits, ...requests } };
  };
  const needs = {
    containers: [
      ...listAt(spec, 'initContainers').map((one) => sizeOf(one, isSidecar(one) ? 'sidecar' : 'init')),
      ...listAt(spec, 'containers').map((one) => sizeOf(one, 'app')),
    ],
    podLevel: statedIn(spec),
    overhead: unitsIn(valueAt(spec, ['overhead'])),
    runtimeClass: textAt(spec, 'runtimeClassName'),
    ...nodeChoiceOf(spec),
    tolerations: valid(podTolerationSchema, listAt(spec, 'tolerations')),
    ports: hostPortsOf(spec),
    terms: hostTermsOf(spec, namespace, labels),
    priorityClass: textAt(spec, 'priorityClassName'),
    hasDeadline: typeof valueAt(spec, ['activeDeadlineSeconds']) === 'number',
    crossesNamespaces: crossesNamespaces(spec),
  };
  return { ...needs, id: digest(JSON.stringify(needs)), namespace, labels };
}

export function nodeChoiceOf(spec: unknown): Pick<PodNeeds, 'nodeSelector' | 'affinity'> {
  const terms = listAt(spec, 'affinity', 'nodeAffinity', REQUIRED, 'nodeSelectorTerms').map((term) =>
    valid(requirementSchema, [...listAt(term, 'matchExpressions'), ...listAt(term, 'matchFields')]),
  );
  const selector = valueAt(spec, ['nodeSelector']);
  return {
    nodeSelector: (selector ? stringMap.safeParse(selector).data : undefined) ?? {},
    affinity: terms.length > 0 ? terms : undefined,
  };
}

/** Each as `8080/TCP`, or `8080/TCP/10.0.0.1` for one address. */
export function hostPortsOf(spec: unknown): readonly string[] {
  const lasting = [...listAt(spec, 'initContainers').filter(isSidecar), ...listAt(spec, 'containers')];
  const ports = lasting
    .flatMap((container) => listAt(container, 'ports'))
    .flatMap((port) => {
      const shared = valueAt(spec, ['hostNetwork']) === true && valueAt(port, ['containerPort']);
      const number = valueAt(port, ['hostPort']) || shared;
      const address = textAt(port, 'hostIP').replace(/^0\.0\.0\.0$/, '');
      return number ? `${number}/${textAt(port, 'protocol') || 'TCP'}${address && `/${address}`}` : [];
    });
  return ports.length > 0 ? sortedSet(ports) : NONE;
}

export function hostTermsOf(spec: unknown, namespace: string, labels: Labels | undefined): readonly HostTerm[] {
  const written = listAt(spec, 'affinity', 'podAntiAffinity', REQUIRED);
  if (written.length === 0) return NONE;
  return valid(termSchema, written).map(({ labelSelector, namespaces, namespaceSelector, ...term }) => {
    const sharing = (keys: readonly string[], operator: 'In' | 'NotIn') =>
      keys.flatMap((key) => {
        const value = labelOf(labels, key);
        return value === undefined ? [] : { key, operator, values: [value] };
      });
    const all = [
      ...(labelSelector.matchExpressions ?? []),
      ...sharing(term.matchLabelKeys, 'In'),
      ...sharing(term.mismatchLabelKeys, 'NotIn'),
    ];
    // In a pod, unlike a template, the API server has added them already.
    const distinct = [...new Map(all.map((one) => [canonicalJson(one), one])).values()];
    return defined({
      labelSelector: defined({ ...labelSelector, matchExpressions: distinct.length > 0 ? distinct : undefined }),
      namespaces: namespaces?.length ? namespaces : namespaceSelector ? undefined : [namespace],
      namespaceSelector,
    });
  });
}

export const termId = remembered((term: HostTerm) => `t${digest(canonicalJson(term), 8)}`);

function crossesNamespaces(spec: unknown): boolean {
  const terms = ['podAffinity', 'podAntiAffinity'].flatMap((kind) => [
    ...listAt(spec, 'affinity', kind, REQUIRED),
    ...listAt(spec, 'affinity', kind, 'preferredDuringSchedulingIgnoredDuringExecution').map((one) =>
      valueAt(one, ['podAffinityTerm']),
    ),
  ]);
  return terms.some((term) => listAt(term, 'namespaces').length > 0 || valueAt(term, ['namespaceSelector']));
}
