import { isRecord, valueAt } from './object.ts';
import { WORKLOAD_PATHS } from './workloads.ts';

/** What has to differ between the items of a list. With no fields, it is the whole item. */
export interface ListKey {
  readonly fields: readonly string[];
  /** An item that lacks a field with no default has no key, and so repeats nothing. */
  readonly defaults?: Readonly<Record<string, unknown>>;
  /** An item whose first field is empty or 0 has no key either. */
  readonly optional?: boolean;
}

/** The part of a schema that leads to lists whose items may not repeat. */
export interface ListSchema {
  readonly fields?: readonly (readonly [name: string, schema: ListSchema])[];
  /** For every value of a map. */
  readonly values?: ListSchema;
  readonly items?: ListSchema;
  readonly keys?: readonly ListKey[];
  /** Lists of this map whose items share one set of names. */
  readonly sharedNames?: readonly string[];
  /** Maps of this map that share one set of keys. */
  readonly sharedKeys?: readonly string[];
}

const map = (fields: Record<string, ListSchema>): ListSchema => ({ fields: Object.entries(fields) });
const list = (items: ListSchema): ListSchema => ({ items });
const keyedBy = (...fields: string[]): ListSchema => ({ keys: [{ fields }] });
const under = (path: readonly string[], schema: ListSchema): ListSchema =>
  path.reduceRight((inner, step) => ({ fields: [[step, inner]] }), schema);
const at = (path: string, schema: ListSchema) => under(path.split('.'), schema);
const ports = (port: string, ...nodePort: string[]): ListSchema => {
  const defaults = { protocol: 'TCP', hostIP: '' };
  const optional = [['name'], [...nodePort, 'protocol']].map((fields) => ({ fields, defaults, optional: true }));
  return { keys: [{ fields: [port, 'protocol'], defaults }, ...optional] };
};

const SET = keyedBy();
const NAMED = keyedBy('name');
const METADATA = map({ finalizers: SET, ownerReferences: keyedBy('uid') });
const RESOURCES = map({ claims: NAMED });

const CONTAINERS: ListSchema = {
  ...NAMED,
  items: map({
    env: NAMED,
    ports: ports('containerPort', 'hostPort', 'hostIP'),
    resources: RESOURCES,
    restartPolicyRules: list(at('exitCodes.values', SET)),
    volumeDevices: keyedBy('devicePath'),
    volumeMounts: keyedBy('mountPath'),
  }),
};

const POD_SPEC: ListSchema = {
  sharedNames: ['containers', 'initContainers'],
  ...map({
    containers: CONTAINERS,
    ephemeralContainers: CONTAINERS,
    hostAliases: keyedBy('ip'),
    // A chart with no value for it often renders items with no name.
    imagePullSecrets: { keys: [{ fields: ['name'], defaults: { name: '' } }] },
    initContainers: CONTAINERS,
    resourceClaims: NAMED,
    resources: RESOURCES,
    schedulingGates: NAMED,
    topologySpreadConstraints: keyedBy('topologyKey', 'whenUnsatisfiable'),
    volumes: { ...NAMED, items: at('ephemeral.volumeClaimTemplate.metadata', METADATA) },
  }),
};

const POD = map({ metadata: METADATA, spec: POD_SPEC });
const JOB_SPEC = map({ template: POD, podFailurePolicy: at('rules', list(at('onExitCodes.values', SET))) });
const WEBHOOKS = map({ webhooks: { ...NAMED, items: map({ matchConditions: NAMED }) } });
const FLOW_RULE = map({
  nonResourceRules: list(map({ nonResourceURLs: SET, verbs: SET })),
  resourceRules: list(map({ apiGroups: SET, namespaces: SET, resources: SET, verbs: SET })),
});

const SCHEMA_FIELDS: [string, ListSchema][] = [['x-kubernetes-validations', keyedBy('rule')]];
const JSON_SCHEMA: ListSchema = { fields: SCHEMA_FIELDS };
SCHEMA_FIELDS.push(['not', JSON_SCHEMA]);
for (const name of ['allOf', 'anyOf', 'oneOf']) SCHEMA_FIELDS.push([name, list(JSON_SCHEMA)]);
for (const name of ['definitions', 'patternProperties', 'properties'])
  SCHEMA_FIELDS.push([name, { values: JSON_SCHEMA }]);

/** A kind's schema, from that of its fields other than `metadata`. */
const objectOf = (body: ListSchema = {}): ListSchema => ({
  ...body,
  fields: [['metadata', METADATA], ...(body.fields ?? []).filter(([name]) => name !== 'metadata')],
});

export const ANY_OBJECT = objectOf();
export const withPodTemplate = (path: readonly string[]) => objectOf(under(path, POD));

const BODIES: Record<string, ListSchema> = {
  'ConfigMap.': { sharedKeys: ['data', 'binaryData'] },
  'Node.': at('spec.podCIDRs', SET),
  'PodTemplate.': at('template', POD),
  'ReplicationController.': at('spec.template', POD),
  'Service.': at('spec.ports', ports('port', 'nodePort')),
  'ServiceAccount.': at('secrets', NAMED),
  'StatefulSet.apps': at('spec', map({ template: POD, volumeClaimTemplates: list(at('metadata', METADATA)) })),
  'CronJob.batch': at('spec.jobTemplate', map({ metadata: METADATA, spec: JOB_SPEC })),
  'Job.batch': at('spec', JOB_SPEC),
  'MutatingAdmissionPolicy.admissionregistration.k8s.io': at('spec.matchConditions', NAMED),
  'MutatingWebhookConfiguration.admissionregistration.k8s.io': WEBHOOKS,
  'ValidatingAdmissionPolicy.admissionregistration.k8s.io': at(
    'spec',
    map({ matchConditions: NAMED, variables: NAMED }),
  ),
  'ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io': at('spec.validationActions', SET),
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io': WEBHOOKS,
  'CustomResourceDefinition.apiextensions.k8s.io': at('spec.versions', {
    ...NAMED,
    items: at('schema.openAPIV3Schema', JSON_SCHEMA),
  }),
  'EndpointSlice.discovery.k8s.io': at('endpoints', list(at('addresses', SET))),
  'FlowSchema.flowcontrol.apiserver.k8s.io': at('spec.rules', list(FLOW_RULE)),
  'ResourceClaimTemplate.resource.k8s.io': at('spec.metadata', METADATA),
  'CSIDriver.storage.k8s.io': at('spec.volumeLifecycleModes', SET),
  'CSINode.storage.k8s.io': at('spec.drivers', NAMED),
};

/** By `typeOf`. A test holds this against a real API server's OpenAPI. */
export const BUILT_IN_LISTS: ReadonlyMap<string, ListSchema> = new Map([
  ...[...WORKLOAD_PATHS].map(([type, { podTemplate = [] }]) => [type, withPodTemplate(podTemplate)] as const),
  ...Object.entries(BODIES).map(([type, body]) => [type, objectOf(body)] as const),
]);

/** From the `openAPIV3Schema` of one version of a CRD. */
export const listsOfCrd = (schema: unknown): ListSchema => objectOf(listsIn(schema));

function listsIn(schema: unknown): ListSchema | undefined {
  if (!isRecord(schema)) return undefined;
  const fields = Object.entries(isRecord(schema.properties) ? schema.properties : {}).flatMap(([name, property]) => {
    const inner = listsIn(property);
    return inner ? [[name, inner] as const] : [];
  });
  const [values, items, key] = [listsIn(schema.additionalProperties), listsIn(schema.items), keyOfList(schema)];
  if (schema['x-kubernetes-embedded-resource'] === true) return objectOf({ fields, values });
  return fields.length > 0 || values || items || key ? { fields, values, items, keys: key && [key] } : undefined;
}

function keyOfList(schema: Record<string, unknown>): ListKey | undefined {
  const [type, names] = [schema['x-kubernetes-list-type'], schema['x-kubernetes-list-map-keys']];
  if (type === 'set') return { fields: [] };
  if (type !== 'map' || !Array.isArray(names) || names.length === 0) return undefined;
  const fields = names.map(String);
  const defaultOf = (field: string) => valueAt(schema, ['items', 'properties', field, 'default']);
  return { fields, defaults: Object.fromEntries(fields.map((field) => [field, defaultOf(field)])) };
}
