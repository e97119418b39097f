import { cluster, object } from './support.ts';

export const node = (name, cpu, { labels, allocatable, ...spec } = {}) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name, labels: { 'kubernetes.io/hostname': name, ...labels } },
  spec,
  status: {
    allocatable: { cpu: String(cpu), memory: '64Gi', pods: '110', ...allocatable },
    conditions: [{ type: 'Ready', status: 'True' }],
  },
});

export const nodes = (count, cpu, fields) => Array.from({ length: count }, (_, at) => node(`n${at}`, cpu, fields));

export const asking = (requests, pod = {}) => ({
  containers: [{ name: 'app', image: 'registry.example/shop/app:1.0', resources: { requests } }],
  ...pod,
});

export const podOn = (nodeName, cpu, { spec, status, ...metadata } = {}) =>
  object('v1', 'Pod', 'other', { spec: { nodeName, ...asking({ cpu }), ...spec }, status }, metadata);

export const withCeiling = (name, ceiling) => {
  const plain = cluster(name);
  return { ...plain, metadata: { name, annotations: { 'berth.dev/ceiling': JSON.stringify(ceiling) } } };
};
