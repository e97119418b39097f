import { timestamp } from '../../src/api/object.ts';
import { CONTAINER, cluster, configMap, deployment, karmada, object, policy } from '../plan/support.ts';
import { rig } from './rig.ts';

export const MINUTE = 60_000;
export const FLEET = [
  cluster('ash', { labels: { geo: 'us' } }),
  cluster('birch', { labels: { geo: 'eu' } }),
  cluster('cedar', { labels: { geo: 'eu' } }),
  cluster('dogwood', { labels: { geo: 'us' } }),
];
export const CANARY = { name: 'canary', clusters: { clusterNames: ['ash'] } };
export const EUROPE = { name: 'europe', clusters: { labelSelector: { matchLabels: { geo: 'eu' } } } };

export const careful = (spec = {}, { kind = 'RolloutPolicy', name = 'careful' } = {}) =>
  karmada(kind, name, { stages: [CANARY, EUROPE], ...spec });

export const podOf = (image, config) => ({
  containers: [{ ...CONTAINER, image, ...(config && { envFrom: [{ configMapRef: { name: config } }] }) }],
});
export const app = (image, { name = 'web', replicas = 2, config, ...metadata } = {}) =>
  deployment(name, replicas, { pod: podOf(image, config), ...metadata });
export const job = (name, image, annotations) =>
  object('batch/v1', 'Job', name, { spec: { template: { spec: podOf(image) } } }, { annotations });
export const imageOf = (manifest) => manifest.spec?.template?.spec.containers[0].image;

/** An image, with the config of the same version under a hashed name. It goes wherever the Deployment does. */
export const withConfig = (image, { placement = {}, ...rest } = {}) => [
  app(image, { config: `config-${image}`, ...rest }),
  configMap(`config-${image}`, { image }),
  policy(placement, { propagateDeps: true }),
];

/** Every image turns healthy at once, unless its name or `states` says otherwise. */
export function rolloutFleet(options = {}) {
  const states = options.states ?? new Map();
  const healthOf = (cluster, manifest) => {
    const image = imageOf(manifest) ?? '';
    const byName = image.startsWith('bad') ? 'Failed' : image.startsWith('slow') ? 'Progressing' : undefined;
    return (
      states.get(`${image} ${cluster}`) ??
      states.get(image) ??
      byName ??
      (manifest.kind === 'Job' ? 'Complete' : 'Healthy')
    );
  };
  const made = rig({ healthOf, ...options });
  const copiesOf = (name) => [...made.running].filter(([id]) => id.includes(`/${name}/`)).sort();
  return {
    ...made,
    states,
    set: (what, state) => states.set(what, state) && made.wake(),
    /** In the order of the clusters' names. */
    images: (name = 'web') =>
      copiesOf(name)
        .map(([, { manifest }]) => imageOf(manifest))
        .join(' '),
    holders: (name) =>
      copiesOf(name)
        .map(([, { cluster }]) => cluster)
        .join(' '),
    rollout: (index = 0) => made.reconciler.last.decision.rollouts?.[index],
    async setReady(name, ready) {
      const conditions = [
        { type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: timestamp(made.clock.now()) },
      ];
      await made.memory.clusters.setStatus(made.memory.clusters.get({ name }), { conditions });
      await made.wake();
    },
    /** Another process, with nothing but the store, the members and the time. */
    async restarted(edit = (stored) => stored) {
      await made.reconciler.stop();
      const { versions = [], ...rest } = await made.memory.read();
      const [stored, entries] = JSON.parse(JSON.stringify([rest, [...versions]]));
      const { running, clock, commits } = made;
      return rolloutFleet({
        ...options,
        states,
        running,
        clock,
        commits,
        stored: edit({ ...stored, versions: new Map(entries) }),
      });
    },
  };
}
