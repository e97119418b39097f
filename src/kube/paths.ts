/** A kind as one API server serves it. */
export interface Resource {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
}

export interface Named {
  readonly namespace?: string;
  readonly name: string;
}

export function versionPath(apiVersion: string): string {
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion.split('/').map(encodeURIComponent).join('/')}`;
}

export function collectionPath({ apiVersion, plural }: Resource, namespace?: string): string {
  return `${versionPath(apiVersion)}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ''}/${plural}`;
}

export function objectPath(resource: Resource, { namespace, name }: Named): string {
  return `${collectionPath(resource, namespace)}/${encodeURIComponent(name)}`;
}

/** Tells objects of one kind apart. */
export function idOf({ namespace = '', name }: Named): string {
  // Joined, it is one string in memory. A template would keep its parts too, at twice the size.
  return [namespace, name].join('/');
}

const resource = (apiVersion: string, kind: string, plural: string): Resource => ({ apiVersion, kind, plural });

export const AUTOSCALERS = resource('autoscaling/v1', 'HorizontalPodAutoscaler', 'horizontalpodautoscalers');
export const CONFIG_MAPS = resource('v1', 'ConfigMap', 'configmaps');
export const CRDS = resource('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'customresourcedefinitions');
export const ENDPOINT_SLICES = resource('discovery.k8s.io/v1', 'EndpointSlice', 'endpointslices');
export const EVENTS = resource('v1', 'Event', 'events');
export const LEASES = resource('coordination.k8s.io/v1', 'Lease', 'leases');
export const LIMIT_RANGES = resource('v1', 'LimitRange', 'limitranges');
export const NAMESPACES = resource('v1', 'Namespace', 'namespaces');
export const NODES = resource('v1', 'Node', 'nodes');
export const PODS = resource('v1', 'Pod', 'pods');
export const RESOURCE_QUOTAS = resource('v1', 'ResourceQuota', 'resourcequotas');
export const RUNTIME_CLASSES = resource('node.k8s.io/v1', 'RuntimeClass', 'runtimeclasses');
export const SECRETS = resource('v1', 'Secret', 'secrets');
