import type { LabelSelector } from '../../api/common.ts';
import { scaleTargetOf } from '../../api/divided.ts';
import type { KubeObject } from '../../api/object.ts';
import { isRecord, keyOf, valueAt } from '../../api/object.ts';
import type { Labels } from '../../api/selectors.ts';
import { NONE, remembered } from '../../lib/collections.ts';
import { DEPENDENCY_TYPES, dependenciesOf } from '../dependencies.ts';
import { type Item, NAMESPACE } from '../item.ts';
import { serviceKey } from '../networking.ts';
import { listAt } from '../requests.ts';

export const SERVICE = 'Service.';
export const INGRESS = 'Ingress.networking.k8s.io';
const RBAC = 'rbac.authorization.k8s.io';
const POD_NAME = 'statefulset.kubernetes.io/pod-name';

/** How a manifest points at the objects that it is there for. */
export interface References {
  readonly keys?: readonly string[];
  /** Selects pods in its namespace. */
  readonly pods?: LabelSelector;
  /** Selects Services in its namespace. */
  readonly services?: LabelSelector;
}

type ReferenceReader = (object: unknown, namespace: string | undefined) => References;

function keysFor(apiVersion: unknown, kind: unknown, namespace: unknown, name: unknown): string[] {
  if (typeof apiVersion !== 'string' || typeof kind !== 'string' || typeof name !== 'string') return [];
  return [keyOf({ apiVersion, kind, namespace: typeof namespace === 'string' ? namespace : undefined, name })];
}

/** Manifests are not checked against their schemas, so a selector of the wrong shape selects nothing. */
function selectorAt(object: unknown, field: string): LabelSelector | undefined {
  const selector = valueAt(object, ['spec', field]);
  if (!isRecord(selector)) return undefined;
  const matchExpressions = listAt(selector, 'matchExpressions');
  const isSound = (each: unknown) =>
    isRecord(each) && typeof each.operator === 'string' && Array.isArray(each.values ?? []);
  const matchLabels = isRecord(selector.matchLabels) ? selector.matchLabels : {};
  return matchExpressions.every(isSound) ? ({ matchLabels, matchExpressions } as LabelSelector) : undefined;
}

const service: ReferenceReader = (object, namespace) => {
  const selector = valueAt(object, ['spec', 'selector']);
  if (!isRecord(selector) || Object.keys(selector).length === 0) return {};
  // This label is in no template: a StatefulSet's controller adds it to each pod.
  const pod = selector[POD_NAME];
  return typeof pod === 'string'
    ? { keys: keysFor('apps/v1', 'StatefulSet', namespace, pod.replace(/-\d+$/, '')) }
    : { pods: { matchLabels: selector as Labels } };
};

const scaler =
  (field: string): ReferenceReader =>
  (object) => ({ keys: [scaleTargetOf(object as KubeObject | undefined, field) ?? []].flat() });

const ingress: ReferenceReader = (object, namespace) => {
  const paths = listAt(object, 'spec', 'rules').flatMap((rule) => listAt(rule, 'http', 'paths'));
  const backends = [valueAt(object, ['spec', 'defaultBackend']), ...paths.map((path) => valueAt(path, ['backend']))];
  return { keys: backends.flatMap((to) => keysFor('v1', 'Service', namespace, valueAt(to, ['service', 'name']))) };
};

function keysOfKind(kind: string, references: readonly unknown[], namespace: string | undefined): string[] {
  return references
    .filter(isRecord)
    .filter((reference) => (reference.kind ?? kind) === kind)
    .flatMap((reference) => keysFor('v1', kind, reference.namespace ?? namespace, reference.name));
}

const route: ReferenceReader = (object, namespace) => {
  const backends = listAt(object, 'spec', 'rules').flatMap((rule) => listAt(rule, 'backendRefs'));
  return { keys: keysOfKind('Service', backends, namespace) };
};

const roleBinding: ReferenceReader = (object, namespace) => ({
  keys: keysOfKind('ServiceAccount', listAt(object, 'subjects'), namespace),
});

/** The kinds that are there for something else, each after all that it may be there for. Some are only pointed at. */
const COMPANIONS = new Map<string, ReferenceReader | undefined>([
  [SERVICE, service],
  ['HorizontalPodAutoscaler.autoscaling', scaler('scaleTargetRef')],
  ['VerticalPodAutoscaler.autoscaling.k8s.io', scaler('targetRef')],
  ['ScaledObject.keda.sh', scaler('scaleTargetRef')],
  ['PodDisruptionBudget.policy', (object) => ({ pods: selectorAt(object, 'selector') })],
  ['NetworkPolicy.networking.k8s.io', (object) => ({ pods: selectorAt(object, 'podSelector') })],
  ['PodMonitor.monitoring.coreos.com', (object) => ({ pods: selectorAt(object, 'selector') })],
  ['ServiceMonitor.monitoring.coreos.com', (object) => ({ services: selectorAt(object, 'selector') })],
  [INGRESS, ingress],
  ['HTTPRoute.gateway.networking.k8s.io', route],
  ['GRPCRoute.gateway.networking.k8s.io', route],
  ...[...DEPENDENCY_TYPES].map((type) => [type, undefined] as const),
  [`RoleBinding.${RBAC}`, roleBinding],
  [`ClusterRoleBinding.${RBAC}`, roleBinding],
  [`Role.${RBAC}`, undefined],
  [`ClusterRole.${RBAC}`, undefined],
  [NAMESPACE, undefined],
]);

export const COMPANION_TYPES: readonly string[] = [...COMPANIONS.keys()];

export function isCompanion({ type, replicasPath, podSpecPath }: Item): boolean {
  return !replicasPath && !podSpecPath && COMPANIONS.has(type);
}

export const servedBy = remembered(
  ({ type, source, resource }: Item): References => COMPANIONS.get(type)?.(source?.object, resource.namespace) ?? {},
);

/** An object that another one names, and wants beside it. */
export interface Need {
  readonly key: string;
  readonly optional?: boolean;
}

export const needsOf = remembered((item: Item): readonly Need[] => {
  const { type, source, resource, podSpecPath } = item;
  if (type === `RoleBinding.${RBAC}` || type === `ClusterRoleBinding.${RBAC}`) {
    const [kind, name] = ['kind', 'name'].map((field) => valueAt(source?.object, ['roleRef', field]));
    return keysFor(`${RBAC}/v1`, kind, kind === 'Role' && resource.namespace, name).map((key) => ({ key }));
  }
  if (!podSpecPath && type !== INGRESS) return NONE;
  const headless = type === 'StatefulSet.apps' && valueAt(source?.object, ['spec', 'serviceName']);
  const config = dependenciesOf(item);
  return typeof headless === 'string' ? [...config, { key: serviceKey({ ...resource, name: headless }) }] : config;
});

export function podLabels({ source, podSpecPath }: Item): Labels | undefined {
  const labels = podSpecPath && valueAt(source?.object, [...podSpecPath.slice(0, -1), 'metadata', 'labels']);
  return isRecord(labels) ? (labels as Labels) : undefined;
}

const USUAL_POD_SPEC = ['spec', 'template', 'spec'];

/** Most custom workloads, such as an Argo Rollout, keep their pods where a Deployment does. */
export const withUsualPods = remembered((item: Item): Item => {
  const hasPods = listAt(item.source?.object, ...USUAL_POD_SPEC, 'containers').length > 0;
  return hasPods ? { ...item, podSpecPath: USUAL_POD_SPEC } : item;
});
