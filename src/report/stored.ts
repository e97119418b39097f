import type { Binding, CopyStatus } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import { type Condition, conditionSchema } from '../api/common.ts';
import { canonicalJson, compareText, type KubeObject } from '../api/object.ts';
import { toYaml } from '../api/yaml.ts';
import { scrubUrls } from './redact.ts';
import type { DeliveryMode } from './types.ts';

/** kubectl keeps a whole copy of the spec here, credentials included. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Prints objects as one file, and remembers each one's text, since few of them change between two passes. */
function printer<T extends KubeObject>(stored: (object: T) => KubeObject): (objects: readonly T[]) => string {
  const texts = new WeakMap<T, string>();
  const textOf = (object: T) => {
    const text = texts.get(object) ?? toYaml(JSON.parse(canonicalJson(stored(object)), withoutPasswords));
    texts.set(object, text);
    return text;
  };
  return (objects) => {
    if (!objects.length) return toYaml({ apiVersion: 'v1', kind: 'List', items: [] });
    return objects
      .toSorted((a, b) => compareText(a.metadata.name, b.metadata.name))
      .map(textOf)
      .join('---\n');
  };
}

export const clustersYaml = printer<Cluster>((cluster) => ({
  ...lasting(cluster),
  spec: cluster.spec && { ...cluster.spec, proxyHeader: undefined },
}));

const ownBindingsYaml = printer(storedBinding);
const karmadaBindingsYaml = printer<Binding>(({ status, ...binding }) =>
  storedBinding({
    ...binding,
    status: status && { ...status, aggregatedStatus: status.aggregatedStatus?.map(counts) },
  }),
);

export function bindingsYaml(bindings: readonly Binding[], mode: DeliveryMode): string {
  return mode === 'karmada' ? karmadaBindingsYaml(bindings) : ownBindingsYaml(bindings);
}

/** A JSON replacer. Annotations hold JSON, in which a URL ends at its closing quote. */
export function withoutPasswords(_key: string, value: unknown): unknown {
  return typeof value === 'string' && value.includes('@') ? value.split('"').map(scrubUrls).join('"') : value;
}

function storedBinding(binding: Binding): KubeObject {
  const resource = { ...binding.spec.resource, uid: undefined, resourceVersion: undefined };
  return { ...lasting(binding), spec: { ...binding.spec, resource } };
}

/** Karmada reflects an object's whole status, with the times and metrics that tick on an idle fleet. */
function counts({ status, ...copy }: CopyStatus): CopyStatus {
  const { replicas, readyReplicas, unhealthySince } = status ?? {};
  return (replicas ?? unhealthySince) === undefined
    ? copy
    : { ...copy, status: { replicas, readyReplicas, unhealthySince } };
}

/** Leaves out what a server or a heartbeat changes while the object stays the same. */
function lasting({ apiVersion, kind, metadata, status }: Binding | Cluster): KubeObject {
  const { name, namespace, labels, generation, deletionTimestamp } = metadata;
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => key !== LAST_APPLIED);
  return {
    apiVersion,
    kind,
    metadata: {
      name,
      namespace,
      labels: Object.keys(labels ?? {}).length ? labels : undefined,
      annotations: annotations.length ? Object.fromEntries(annotations) : undefined,
      generation,
      deletionTimestamp,
    },
    status: status && { ...status, conditions: status.conditions?.map(withoutHeartbeat) },
  };
}

function withoutHeartbeat(condition: Condition): object {
  return Object.fromEntries(Object.entries(condition).filter(([field]) => Object.hasOwn(conditionSchema.shape, field)));
}
