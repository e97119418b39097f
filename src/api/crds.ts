import { z } from 'zod';
import { remembered } from '../lib/collections.ts';
import { count } from './common.ts';
import { type KarmadaKind, KINDS, type KindInfo } from './kinds.ts';
import { MANAGED_LABEL } from './marks.ts';
import { groupOf, isRecord, type KubeObject } from './object.ts';

interface Column {
  name: string;
  type: 'string' | 'integer' | 'date';
  jsonPath: string;
  /** 1 shows it only under `-o wide`. */
  priority?: 1;
}

interface Presentation {
  description: string;
  shortNames?: string[];
  columns: Column[];
}

const text = (name: string, jsonPath: string): Column => ({ name, type: 'string', jsonPath });
const wide = (column: Column): Column => ({ ...column, priority: 1 });
const conditionField = (type: string, field = 'status') => `.status.conditions[?(@.type=="${type}")].${field}`;

const BINDING_COLUMNS: Column[] = [
  { name: 'Replicas', type: 'integer', jsonPath: '.spec.replicas' },
  text('Scheduled', conditionField('Scheduled')),
  text('FullyApplied', conditionField('FullyApplied')),
  text('Clusters', '.spec.clusters'),
  wide(text('Leaving', '.spec.gracefulEvictionTasks[*].fromCluster')),
  wide(text('Message', conditionField('Scheduled', 'message'))),
];

const HUB_KINDS = {
  Cluster: {
    description: 'A member of the fleet.',
    columns: [
      text('Ready', conditionField('Ready')),
      text('Version', '.status.kubernetesVersion'),
      text('Provider', '.spec.provider'),
      text('Region', '.spec.region'),
      text('Remedies', '.status.remedyActions'),
      wide(text('Zones', '.spec.zones')),
      wide(text('Taints', '.spec.taints')),
    ],
  },
  ResourceBinding: {
    description: 'Where one namespaced object is placed, and how each copy is doing.',
    shortNames: ['rb'],
    columns: BINDING_COLUMNS,
  },
  ClusterResourceBinding: {
    description: 'Where one cluster-scoped object is placed, and how each copy is doing.',
    shortNames: ['crb'],
    columns: BINDING_COLUMNS,
  },
  MultiClusterService: {
    description: 'Shares the Service of the same name, and its endpoints, between clusters.',
    shortNames: ['mcs'],
    columns: [
      text('Types', '.spec.types'),
      text('Providers', '.spec.providerClusters'),
      text('Consumers', '.spec.consumerClusters'),
      wide(text('Addresses', '.status.loadBalancer.ingress')),
    ],
  },
  MultiClusterIngress: {
    description: 'An Ingress on every cluster that holds its backends.',
    shortNames: ['mci'],
    columns: [
      text('Host', '.spec.rules[0].host'),
      text('Addresses', '.status.loadBalancer.ingress'),
      text('Blocked', '.status.trafficBlockClusters'),
      wide(text('Locations', '.status.serviceLocations')),
    ],
  },
} satisfies Partial<Record<KarmadaKind, Presentation>>;

const crdsOf = remembered((kinds: typeof HUB_KINDS) =>
  Object.entries(kinds).map(([kind, presentation]) => {
    const info = KINDS[kind as KarmadaKind];
    const fields = z.object({ spec: info.spec, status: z.optional(info.status ?? z.looseObject({})) });
    return crd(kind, info, presentation, fields, { status: {} });
  }),
);

/** What a plain API server needs in order to be a hub. */
export function hubCrds(): KubeObject[] {
  return [...crdsOf(HUB_KINDS)];
}

/**
 * What Argo CD's clusterDecisionResource generator reads. With no status subresource, one write creates a decision
 * with its clusters, so that the generator never sees an empty one.
 */
export function decisionCrd(): KubeObject {
  const clusters = z.array(z.object({ name: z.string(), replicas: count.optional() }));
  const parameters = z.array(z.object({ name: z.string(), replicas: z.string().optional() })).optional();
  return crd(
    'PlacementDecision',
    { apiVersion: 'berth.dev/v1alpha1', plural: 'placementdecisions', namespaced: true },
    {
      description: "One binding's clusters, for an Argo CD ApplicationSet.",
      columns: [text('Clusters', '.status.clusters')],
    },
    z.object({ status: z.object({ clusters, parameters }) }),
  );
}

function crd(
  kind: string,
  { apiVersion, plural, namespaced }: Pick<KindInfo, 'apiVersion' | 'plural' | 'namespaced'>,
  { description, shortNames, columns }: Presentation,
  fields: z.ZodType,
  subresources?: object,
): KubeObject {
  const group = groupOf(apiVersion);
  const version = {
    name: apiVersion.slice(group.length + 1),
    served: true,
    storage: true,
    ...(subresources && { subresources }),
    additionalPrinterColumns: [...columns, { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' }],
    schema: { openAPIV3Schema: { description, ...structural(z.toJSONSchema(fields, { io: 'input' })) } },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, labels: { [MANAGED_LABEL]: 'true' } },
    spec: {
      group,
      scope: namespaced ? 'Namespaced' : 'Cluster',
      names: { kind, plural, singular: kind.toLowerCase(), ...(shortNames && { shortNames }) },
      versions: [version],
    },
  };
}

const ANYTHING = { 'x-kubernetes-preserve-unknown-fields': true };
/** Lets each condition have its own owner under server-side apply. */
const BY_TYPE = { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] };
const KEPT_KEYWORDS = ['type', 'enum', 'required', 'minItems', 'minimum'];

/** The part of a JSON Schema that an API server takes: one type for each value, and no unions. */
function structural(schema: unknown): Record<string, unknown> {
  if (!isRecord(schema) || typeof schema.type !== 'string') return { ...ANYTHING };
  const { items, properties, additionalProperties: others } = schema;
  const result = Object.fromEntries(
    Object.entries(schema).filter(([key, value]) => KEPT_KEYWORDS.includes(key) && value !== Number.MIN_SAFE_INTEGER),
  );
  if (items) result.items = structural(items);
  if (!isRecord(properties)) return others ? { ...result, additionalProperties: structural(others) } : result;
  const fields = Object.entries(properties).map(([name, field]) => [
    name,
    { ...structural(field), ...(name === 'conditions' && BY_TYPE) },
  ]);
  if (fields.length > 0) result.properties = Object.fromEntries(fields);
  return others ? { ...result, ...ANYTHING } : result;
}
