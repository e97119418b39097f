import { cluster, objectsIn, on, weighted } from '../e2e/objects.ts';

export const STAGE_OF = { ash: 0, birch: 1, cedar: 1, dogwood: 2 };
export const CLUSTERS = Object.keys(STAGE_OF);
/** It is never drained or failed over, so that a Job has one place. */
export const JOB_CLUSTER = 'ash';
export const SOAK_MS = 20_000;
export const BULK = Array.from({ length: 16 }, (_, index) => `bulk-${index}`);

/** Each app has a namespace of its name, and lives in the root, a source, a tenant, or a tenant's own repository. */
const HOMES = { root: 'apps', source: 'prod', tenant: 'team', remote: '.' };

const readyIs = (...statusValues) => [{ conditionType: 'Ready', operator: 'In', statusValues }];
const FAILOVER = {
  apiVersion: 'policy.karmada.io/v1alpha1',
  kind: 'ClusterTaintPolicy',
  metadata: { name: 'unreachable' },
  spec: {
    targetClusters: { exclude: [JOB_CLUSTER] },
    addOnConditions: readyIs('False', 'Unknown'),
    removeOnConditions: readyIs('True'),
    taints: [{ key: 'unreachable', effect: 'NoExecute' }],
  },
};

/** What people want, as plain data. The files are made from it, and the rules judge by it and never by Berth's plan. */
export function firstModel(chance) {
  const appIn = (home) => ({
    name: `${home}-app`,
    home,
    isPresent: true,
    image: 'v0',
    replicas: chance.between(4, 9),
    clusters: chance.some(CLUSTERS),
    isDivided: chance.maybe(),
    maxReplicas: chance.maybe(0.4) ? 16 : undefined,
    job: chance.maybe() ? { ttl: chance.pick([0, undefined]) } : undefined,
    rollout: chance.maybe(0.6)
      ? {
          onFailure: chance.pick(['Rollback', 'Halt']),
          approval: chance.maybe(0.2),
          maxClusters: chance.pick([1, undefined]),
        }
      : undefined,
  });
  return {
    apps: chance.some(Object.keys(HOMES)).map(appIn),
    hasBulk: chance.maybe(0.3) || undefined,
    broken: [],
    failsOver: chance.maybe(0.3),
    blue: chance.maybe(0.3) ? chance.some(CLUSTERS) : undefined,
    address: 0,
  };
}

/** Where an app belongs. With nowhere to go, it stays wherever it is. */
export const placesOf = ({ drained }, app) => (app.isPresent ? app.clusters.filter((name) => name !== drained) : []);

function objectsOf({
  name,
  home,
  image,
  replicas,
  clusters,
  isDivided,
  maxReplicas,
  job,
  rollout,
  isSuspended,
  labels,
  failover,
}) {
  const make = objectsIn(name);
  const annotations = job && { 'berth.dev/depends-on': 'Job/migrate' };
  const container = { envFrom: [{ configMapRef: { name: `config-${image}` } }] };
  const app = make.deployment('app', replicas, { image, container, metadata: { annotations, labels } });
  const placement = { ...on(...clusters), ...(isDivided && weighted()) };
  const suspension = isSuspended ? { dispatching: true } : undefined;
  const config = make.configMap(`config-${image}`, { image });
  // In a source, what no policy selects goes everywhere.
  const objects = [
    app,
    config,
    make.policy('app', home === 'root' ? app : [app, config], placement, { propagateDeps: true, suspension, failover }),
  ];
  if (job) {
    const spec = {
      ttlSecondsAfterFinished: job.ttl,
      template: { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } },
    };
    const migrate = make.object(
      'batch/v1',
      'Job',
      'migrate',
      { spec },
      { annotations: { 'berth.dev/rerun': 'on-change' } },
    );
    objects.push(migrate, make.policy('migrate', migrate, on(JOB_CLUSTER)));
  }
  if (maxReplicas) {
    const spec = {
      scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'app' },
      minReplicas: 4,
      maxReplicas,
    };
    objects.push(make.object('autoscaling.karmada.io/v1alpha1', 'FederatedHPA', 'app', { spec }));
  }
  if (rollout) {
    const { onFailure, approval, maxClusters } = rollout;
    const stages = [{}, { maxClusters }, { approval }].map((more, stage) => ({
      name: `stage-${stage}`,
      clusters: { clusterNames: CLUSTERS.filter((one) => STAGE_OF[one] === stage) },
      soak: `${SOAK_MS}ms`,
      ...more,
    }));
    objects.push(
      make.object('berth.dev/v1alpha1', 'RolloutPolicy', 'careful', { spec: { stages, onFailure, timeout: '3m' } }),
    );
  }
  return objects;
}

/** The files of the main repository, and of the tenant that has its own. */
export function filesOf({ apps, drained, hasBulk, broken, address, failsOver, blue, extras }, otherUrl) {
  const [main, other] = [new Map(), new Map()];
  const text = (objects) => objects.map((object) => JSON.stringify(object)).join('\n---\n');
  const write = (home, file, content) =>
    home === 'remote' ? other.set(file, content) : main.set(`${HOMES[home]}/${file}`, content);
  const sources = [
    { name: 'source', path: HOMES.source },
    { name: 'tenant', path: HOMES.tenant, namespaces: ['tenant-*'] },
    { name: 'remote', repo: otherUrl, path: '.', namespaces: ['remote-*'] },
  ].filter(({ name }) => apps.some((app) => app.name === `${name}-app`));
  // Two sources have one object, and labels say which of them a cluster gets it from.
  const colours = (blue ? ['blue', 'green'] : []).map((name) => {
    main.set(`${name}/base.yaml`, text([objectsIn('shared').deployment('base', 1, { image: name })]));
    return { name, path: name, clusters: { labelSelector: { matchLabels: { colour: name } } } };
  });
  const labelsOf = (name) => blue && { colour: blue.includes(name) ? 'blue' : 'green' };
  main.set('berth.yaml', JSON.stringify({ sources: [...sources, ...colours] }));
  if (failsOver) main.set('failover.yaml', text([FAILOVER]));
  const taintsOf = (name) => (name === drained ? [{ key: 'drain', effect: 'NoExecute' }] : undefined);
  // It is only ever stored, since each member has a context.
  const route = { apiEndpoint: `https://${address}.invalid`, secretRef: { namespace: 'default', name: 'token' } };
  main.set(
    'clusters.yaml',
    text(
      CLUSTERS.map((name) =>
        cluster(name, { taints: taintsOf(name), ...(name === JOB_CLUSTER && route) }, labelsOf(name)),
      ),
    ),
  );
  // So that no folder is ever empty, and no commit leaves no workload at all.
  for (const home of ['root', ...sources.map(({ name }) => name)]) {
    const make = objectsIn(`${home}-base`);
    const base = make.deployment('base', 1);
    write(home, 'base.yaml', text([base, make.policy('base', base, on(JOB_CLUSTER))]));
  }
  for (const app of apps) if (app.isPresent) write(app.home, `${app.name}.yaml`, text(objectsOf(app)));
  if (hasBulk) {
    const make = objectsIn('bulk');
    const maps = BULK.map((name) => make.configMap(name));
    write('root', 'bulk.yaml', text([...maps, make.policy('bulk', maps[0], on(JOB_CLUSTER))]));
  }
  if (extras) write('root', 'extras.yaml', text(extras));
  for (const { name, home } of apps) if (broken.includes(name)) write(home, `${name}.yaml`, 'kind: [Deployment\n');
  return { main, other };
}
