import { KINDS } from '../src/api/kinds.ts';
import type { KubeObject } from '../src/api/object.ts';
import { toYaml } from '../src/api/yaml.ts';
import type { Files } from './harness.ts';

const WORKLOADS_IN_A_NAMESPACE = 100;
const PROVIDERS = ['aws', 'gcp', 'azure'];
const REGIONS = Array.from({ length: 10 }, (_, index) => `region-${index}`);

type Annotations = Record<string, string>;

export const GROUP_SIZE = 10;
export const IMAGE = 'registry.example.com/app';

export function deployment(namespace: string, name: string, replicas: number, labels?: object): KubeObject {
  const container = {
    name: 'app',
    image: `${IMAGE}:0`,
    ports: [{ name: 'http', containerPort: 8080 }],
    resources: { requests: { cpu: '100m', memory: '128Mi' } },
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, namespace, labels: { app: name, ...labels } },
    spec: {
      replicas,
      selector: { matchLabels: { app: name } },
      template: { metadata: { labels: { app: name } }, spec: { containers: [container] } },
    },
  };
}

export function workloadFile(namespace: string, index: number): string {
  return `apps/${namespace}/app-${index}.yaml`;
}

function cluster(name: string, fields: object = {}): KubeObject {
  return { apiVersion: KINDS.Cluster.apiVersion, kind: 'Cluster', metadata: { name }, spec: {}, ...fields };
}

function policy(
  namespace: string,
  name: string,
  placement: object,
  selector?: object,
  annotations?: Annotations,
): KubeObject {
  return {
    apiVersion: KINDS.PropagationPolicy.apiVersion,
    kind: 'PropagationPolicy',
    metadata: { name, namespace, annotations },
    spec: { resourceSelectors: [{ apiVersion: 'apps/v1', kind: 'Deployment', ...selector }], placement },
  };
}

const divided = (fields?: object) => ({ replicaScheduling: { replicaSchedulingType: 'Divided', ...fields } });
const weighted = (weightPreference?: object) => divided({ replicaDivisionPreference: 'Weighted', weightPreference });
const where = (key: string, ...values: (string | undefined)[]) => ({
  fieldSelector: { matchExpressions: [{ key, operator: 'In', values }] },
});

/** Deployments of six replicas, each divided evenly over the members. */
export function dividedFleet(namespace: string, workloads: number, members: readonly string[]): Files {
  const files: Files = new Map(members.map((name) => [`clusters/${name}.yaml`, toYaml(cluster(name))]));
  files.set('policy.yaml', toYaml(policy(namespace, 'divided', weighted())));
  for (let index = 0; index < workloads; index++) {
    files.set(workloadFile(namespace, index), toYaml(deployment(namespace, `app-${index}`, 6)));
  }
  return files;
}

/** Deployments that are each divided evenly over one group of ten members, in a namespace for that group. */
export function groupedFleet(workloads: number, members: readonly string[]): Files {
  const files: Files = new Map(members.map((name) => [`clusters/${name}.yaml`, toYaml(cluster(name))]));
  const groups = Math.floor(members.length / GROUP_SIZE);
  for (let group = 0; group < groups; group++) {
    const clusterAffinity = { clusterNames: members.slice(group * GROUP_SIZE, (group + 1) * GROUP_SIZE) };
    files.set(`policies/${group}.yaml`, toYaml(policy(`team-${group}`, 'divided', { clusterAffinity, ...weighted() })));
  }
  for (let index = 0; index < workloads; index++) {
    const namespace = `team-${index % groups}`;
    files.set(workloadFile(namespace, index), toYaml(deployment(namespace, `app-${index}`, 2 * GROUP_SIZE)));
  }
  return files;
}

/** One Deployment in each namespace, divided over the members. Every other one is labelled for each gate. */
export function teamFleet(teams: number, members: readonly string[]): Files {
  const files: Files = new Map(members.map((name) => [`clusters/${name}.yaml`, toYaml(cluster(name))]));
  const everywhere = { kind: 'ClusterPropagationPolicy', metadata: { name: 'divided' } };
  files.set('policy.yaml', toYaml({ ...policy('', 'divided', weighted()), ...everywhere }));
  for (let index = 0; index < teams; index++) {
    const labels = { gate: index % 2 ? 'soak' : 'approval' };
    files.set(workloadFile(`team-${index}`, 0), toYaml(deployment(`team-${index}`, 'app-0', 6, labels)));
  }
  return files;
}

/** After the canary, half of `teamFleet` soaks for a day, and half waits for an approval. */
export function rolloutPolicies(canaryName: string): Files {
  const canary = { name: 'canary', clusters: { clusterNames: [canaryName] } };
  const gates = { soak: [{ ...canary, soak: '24h' }], approval: [canary, { name: 'rest', approval: true }] };
  return new Map(
    Object.entries(gates).map(([gate, stages]) => {
      const resourceSelectors = [
        { apiVersion: 'apps/v1', kind: 'Deployment', labelSelector: { matchLabels: { gate } } },
      ];
      const type = { apiVersion: 'berth.dev/v1alpha1', kind: 'ClusterRolloutPolicy' };
      return [`${gate}.yaml`, toYaml({ ...type, metadata: { name: gate }, spec: { resourceSelectors, stages } })];
    }),
  );
}

interface Strategy {
  readonly name: string;
  /** How many of every 20 workloads use it. */
  readonly share: number;
  readonly annotations?: Annotations;
  /** For a strategy that fits only one count. */
  readonly replicas?: number;
  placement(region?: string): object;
}

function assigned(name: string, options: object = {}): Strategy {
  const annotations = { 'berth.dev/assigner': name, 'berth.dev/assigner-options': JSON.stringify(options) };
  return { name, share: 1, annotations, placement: () => divided() };
}

const STRATEGIES: Strategy[] = [
  { name: 'everywhere', share: 1, placement: () => ({}) },
  { name: 'duplicated', share: 2, placement: (region) => ({ clusterAffinity: where('region', region) }) },
  {
    name: 'static',
    share: 4,
    placement: () =>
      weighted({
        staticWeightList: PROVIDERS.map((name, index) => ({
          targetCluster: where('provider', name),
          weight: index + 1,
        })),
      }),
  },
  { name: 'dynamic', share: 4, placement: () => weighted({ dynamicWeight: 'AvailableReplicas' }) },
  { name: 'aggregated', share: 2, placement: () => divided({ replicaDivisionPreference: 'Aggregated' }) },
  {
    name: 'spread',
    share: 3,
    placement: () => ({
      ...weighted({ dynamicWeight: 'AvailableReplicas' }),
      spreadConstraints: [
        { spreadByField: 'region', minGroups: 2, maxGroups: 3 },
        { spreadByField: 'cluster', minGroups: 3, maxGroups: 5 },
      ],
    }),
  },
  assigned('even'),
  assigned('gang'),
  assigned('cheapest'),
  { ...assigned('fixed', { 'cluster-0': 4, 'cluster-1': 2 }), replicas: 6 },
];

/** Workloads of 3 to 12 replicas under every strategy, on clusters of unequal size. Each object has its own file. */
export function mixedFleet(workloads: number, clusters: number): Files {
  const files: Files = new Map();
  for (let index = 0; index < clusters; index++) {
    const region = REGIONS[index % REGIONS.length];
    const cores = 2000 + (index % 7) * 500;
    const declared = cluster(`cluster-${index}`, {
      metadata: { name: `cluster-${index}`, labels: { 'berth.dev/cost': String(1 + (index % 9)) } },
      spec: { provider: PROVIDERS[index % PROVIDERS.length], region, zones: [`${region}-${index % 3}`] },
      status: { resourceSummary: { allocatable: { cpu: String(cores), memory: `${cores * 4}Gi`, pods: cores * 10 } } },
    });
    files.set(`clusters/cluster-${index}.yaml`, toYaml(declared));
  }
  const turns = STRATEGIES.flatMap((strategy) => Array<Strategy>(strategy.share).fill(strategy));
  for (let index = 0; index < workloads; index++) {
    const team = Math.floor(index / WORKLOADS_IN_A_NAMESPACE);
    const namespace = `team-${team}`;
    const { name: strategy, replicas = 3 + ((index * 7) % 10) } = turns[index % turns.length] as Strategy;
    files.set(workloadFile(namespace, index), toYaml(deployment(namespace, `app-${index}`, replicas, { strategy })));
    if (index % WORKLOADS_IN_A_NAMESPACE) continue;
    for (const { name, placement, annotations } of STRATEGIES) {
      const selector = { labelSelector: { matchLabels: { strategy: name } } };
      const object = policy(namespace, name, placement(REGIONS[team % REGIONS.length]), selector, annotations);
      files.set(`policies/${namespace}/${name}.yaml`, toYaml(object));
    }
  }
  return files;
}
