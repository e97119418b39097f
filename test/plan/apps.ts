import { object, policy, selecting, template } from './support.ts';

/** A Deployment whose pods are labelled `app`, and mount the ConfigMap `config` if there is one. */
export function workload(name, { replicas = 2, app = name, config, kind = 'Deployment', pod, spec, labels } = {}) {
  const volumes = config && [{ name: 'settings', configMap: { name: config } }];
  const pods = { metadata: { labels: { app } }, ...template({ volumes, ...pod }) };
  return object('apps/v1', kind, name, { spec: { replicas, template: pods, ...spec } }, { labels });
}

export const service = (name, app = name, metadata = {}) =>
  object('v1', 'Service', name, { spec: { selector: { app } } }, metadata);

export const job = (spec, name = 'web') => object('batch/v1', 'Job', name, { spec: { template: template(), ...spec } });

/** The objects, and one policy that selects them all. */
export function together(objects, placement, spec = {}) {
  const name = `${objects[0].metadata.name}-${objects[0].kind}`.toLowerCase();
  return [...objects, policy(placement, { name, resourceSelectors: objects.map(selecting), ...spec })];
}
