import type { Binding, CopyStatus } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import { type Condition, conditionSchema } from '../api/common.ts';
import { compareText, isRecord, type KubeObject } from '../api/object.ts';
import { RUNS_ANNOTATION } from '../api/progress.ts';
import { toYaml } from '../api/yaml.ts';
import { obtain, sameItems } from '../lib/collections.ts';
import { scrubUrls } from '../lib/redact.ts';
import type { DeliveryMode } from './types.ts';

/** kubectl keeps a whole copy of the spec here, credentials included. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Prints objects as one file. It remembers texts and files, since few objects change between two passes. */
class Printer<T extends KubeObject> {
  readonly #texts = new WeakMap<T, string>();
  /** By the first object of each. */
  readonly #files = new WeakMap<T, { objects: readonly T[]; text: string }>();

  constructor(private readonly stored: (object: T) => KubeObject) {}

  knows(object: T): boolean {
    return this.#texts.has(object);
  }

  text(object: T): string {
    return obtain(this.#texts, object, () => toYaml(inOrder(this.stored(object))));
  }

  file(objects: readonly T[]): string {
    const [first] = objects;
    if (!first) return toYaml({ apiVersion: 'v1', kind: 'List', items: [] });
    const last = this.#files.get(first);
    if (last && sameItems(last.objects, objects)) return last.text;
    const text = objects
      .toSorted((a, b) => compareText(a.metadata.name, b.metadata.name))
      .map((object) => this.text(object))
      .join('---\n');
    this.#files.set(first, { objects: [...objects], text });
    return text;
  }
}

export const clusterPrinter = new Printer<Cluster>((cluster) => ({
  ...lasting(cluster),
  spec: cluster.spec && { ...cluster.spec, proxyHeader: undefined },
}));

const ownBindings = new Printer(storedBinding);
const karmadaBindings = new Printer<Binding>(({ status, ...binding }) =>
  storedBinding({
    ...binding,
    status: status && { ...status, aggregatedStatus: status.aggregatedStatus?.map(counts) },
  }),
);

export function bindingPrinter(mode: DeliveryMode): Printer<Binding> {
  return mode === 'karmada' ? karmadaBindings : ownBindings;
}

/** A copy with sorted keys and no passwords. */
function inOrder(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inOrder);
  if (!isRecord(value)) return withoutPasswords('', value);
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, inOrder(value[key])]));
}

/** A JSON replacer. Annotations contain JSON, in which a URL ends at its closing quote. */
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
  const annotations = Object.entries(metadata.annotations ?? {}).filter(
    ([key, value]) => key !== LAST_APPLIED && !(key === RUNS_ANNOTATION && value.includes('"id":"~')),
  );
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
