const POLICY = 'policy.karmada.io/v1alpha1';

export const cluster = (name, spec = {}, labels = undefined) => ({
  apiVersion: 'cluster.karmada.io/v1alpha1',
  kind: 'Cluster',
  metadata: { name, labels },
  spec,
});

/** Static weights, from an object such as `{ ash: 2, birch: 1 }`. With none, every cluster weighs the same. */
export const weighted = (weights = undefined) => ({
  replicaScheduling: {
    replicaSchedulingType: 'Divided',
    replicaDivisionPreference: 'Weighted',
    weightPreference: weights && {
      staticWeightList: Object.entries(weights).map(([name, weight]) => ({
        targetCluster: { clusterNames: [name] },
        weight,
      })),
    },
  },
});

export const on = (...clusterNames) => ({ clusterAffinity: { clusterNames } });

export const remedy = (clusterNames, conditionType = undefined) => ({
  apiVersion: 'remedy.karmada.io/v1alpha1',
  kind: 'Remedy',
  metadata: { name: 'block' },
  spec: {
    clusterAffinity: clusterNames && { clusterNames },
    decisionMatches: conditionType && [
      { clusterConditionMatch: { conditionType, operator: 'Equal', conditionStatus: 'False' } },
    ],
    actions: ['TrafficControl'],
  },
});

/** Builders for the objects of one namespace. */
export function objectsIn(namespace) {
  const object = (apiVersion, kind, name, fields = {}, metadata = {}) => ({
    apiVersion,
    kind,
    metadata: { name, namespace, ...metadata },
    ...fields,
  });
  return {
    object,
    deployment: (name, replicas, { image = 'web:1', pod = {}, container = {}, metadata = {} } = {}) => {
      const labels = { app: name };
      const template = { metadata: { labels }, spec: { containers: [{ name: 'main', image, ...container }], ...pod } };
      return object(
        'apps/v1',
        'Deployment',
        name,
        { spec: { replicas, selector: { matchLabels: labels }, template } },
        metadata,
      );
    },
    autoscaler: (name, maxReplicas, minReplicas = 1) =>
      object('autoscaling/v2', 'HorizontalPodAutoscaler', name, {
        spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name }, minReplicas, maxReplicas },
      }),
    configMap: (name, data = { a: '1' }, metadata = {}) => object('v1', 'ConfigMap', name, { data }, metadata),
    secret: (name, stringData, fields = {}) => object('v1', 'Secret', name, { stringData, ...fields }),
    service: (name, spec = {}) =>
      object('v1', 'Service', name, { spec: { selector: { app: name }, ports: [{ port: 80 }], ...spec } }),
    claim: (name, metadata = {}) => {
      const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
      return object('v1', 'PersistentVolumeClaim', name, { spec }, metadata);
    },
    /** A policy for every object of the kinds of `subjects`. */
    policy: (name, subjects, placement = {}, spec = {}) => {
      const resourceSelectors = [subjects].flat().map(({ apiVersion, kind }) => ({ apiVersion, kind }));
      return object(POLICY, 'PropagationPolicy', name, { spec: { resourceSelectors, placement, ...spec } });
    },
    multiService: (name, spec = {}) =>
      object('networking.karmada.io/v1alpha1', 'MultiClusterService', name, {
        spec: { types: ['CrossCluster'], ...spec },
      }),
    multiIngress: (name, service, spec = {}) => {
      const paths = [{ path: '/', pathType: 'Prefix', backend: { service: { name: service, port: { number: 80 } } } }];
      return object('networking.karmada.io/v1alpha1', 'MultiClusterIngress', name, {
        spec: { rules: [{ host: 'shop.example.com', http: { paths } }], ...spec },
      });
    },
  };
}

export const clusterPolicy = (name, subjects, placement = {}, spec = {}) => ({
  apiVersion: POLICY,
  kind: 'ClusterPropagationPolicy',
  metadata: { name },
  spec: {
    resourceSelectors: [subjects].flat().map(({ apiVersion, kind }) => ({ apiVersion, kind })),
    placement,
    ...spec,
  },
});

export const crd = (
  group,
  kind,
  { schema = undefined, version = 'v1', scope = 'Namespaced', plural = `${kind.toLowerCase()}s` } = {},
) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.${group}` },
  spec: {
    group,
    scope,
    names: { kind, plural },
    versions: [
      {
        name: version,
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: schema ?? { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
});
