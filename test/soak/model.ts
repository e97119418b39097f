import { cluster, objectsIn, on, weighted } from '../e2e/objects.ts';

export const MEMBERS = ['ash', 'birch', 'cedar'];
export const [CANARY] = MEMBERS;
export const NAMESPACE = 'soak';
/** By an app's home: its folder, and its namespace. An app passes between the root and the source. */
const HOMES = {
  root: ['apps', NAMESPACE],
  source: ['prod', NAMESPACE],
  tenant: ['team', 'soak-team'],
  staged: ['apps', 'soak-staged'],
};
export const FOLDERS = ['apps', 'prod', 'team'];
const MOST_APPS = 12;

const SETTINGS = {
  removals: { maxObjects: 1000 },
  sources: [
    { name: 'prod', path: 'prod' },
    { name: 'team', path: 'team', namespaces: ['soak-team'], removals: { maxObjects: 1000 } },
  ],
};

const ROLLOUT = objectsIn(HOMES.staged[1]).object('berth.dev/v1alpha1', 'RolloutPolicy', 'careful', {
  spec: {
    stages: MEMBERS.map((name) => ({ name, clusters: { clusterNames: [name] }, soak: '200ms' })),
    onFailure: 'Rollback',
  },
});

/** A small seeded generator, so that a run can be repeated. */
export function randomFrom(seed) {
  let state = seed >>> 0;
  const below = (limit) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  return { below, pick: (items) => items[below(items.length)] };
}

export const imageOf = ({ spec }) => spec.template.spec.containers[0].image;
export const isBad = (object) => imageOf(object).startsWith('bad:');

/** What Git should hold, and what each member should then hold, worked out with none of the planner's code. */
export class Model {
  apps = new Map();
  #made = 0;

  constructor(random) {
    this.random = random;
    // These are never removed or handed over, so that no folder is ever empty and each capability stays in play.
    this.#add({ home: 'root', isLasting: true, hasJob: true, isAutoscaled: false });
    this.#add({ home: 'source', isLasting: true });
    this.#add({ home: 'tenant', isLasting: true, isAutoscaled: true });
    this.staged = this.#add({ home: 'staged', isLasting: true, clusters: MEMBERS, hasJob: false, isAutoscaled: false });
    while (this.apps.size < 7) this.#add();
  }

  change() {
    const { below, pick } = this.random;
    const name = pick([...this.apps.keys()]);
    const app = this.apps.get(name);
    const choice = below(7);
    if (choice === 0 && this.apps.size < MOST_APPS) this.#add();
    else if (choice === 1 && !app.isLasting) this.apps.delete(name);
    else if (choice === 2 && app !== this.staged) app.clusters = this.#someClusters();
    else if (choice === 3) app.each = 1 + below(4);
    else if (choice === 4 && !app.isLasting && app.home !== 'tenant')
      app.home = app.home === 'root' ? 'source' : 'root';
    else this.release(app);
  }

  release(app, isBad = false) {
    Object.assign(app, { version: app.version + 1, isBad });
  }

  /** The files of the apps that are not lasting. A commit that is refused drops them, which would show. */
  droppable(folders) {
    const apps = [...this.apps].filter(([, { home, isLasting }]) => !isLasting && folders.includes(HOMES[home][0]));
    return apps.map(([name, { home }]) => `${HOMES[home][0]}/${name}.yaml`);
  }

  files() {
    const files = {
      'clusters.yaml': MEMBERS.map((name) => cluster(name)),
      'berth.yaml': JSON.stringify(SETTINGS),
      'rollout.yaml': ROLLOUT,
    };
    for (const [name, app] of this.apps) files[`${HOMES[app.home][0]}/${name}.yaml`] = objectsOf(name, app);
    return files;
  }

  /** By `cluster/Kind/name`, in the words of `summaryOf`. */
  expected() {
    const copies = [...this.apps].flatMap(([name, { clusters, each, version, isAutoscaled }]) =>
      clusters.flatMap((member) => [
        [`${member}/Deployment/${name}`, `${isAutoscaled ? 'some' : each} of app:${version}`],
        [`${member}/ConfigMap/${name}`, String(version)],
        ...(isAutoscaled ? [[`${member}/HorizontalPodAutoscaler/${name}`, 'present']] : []),
      ]),
    );
    return new Map(copies);
  }

  /** By app, what its autoscalers' `maxReplicas` add up to. */
  ceilings() {
    return new Map([...this.apps].filter(([, app]) => app.isAutoscaled).map(([name, app]) => [name, ceilingOf(app)]));
  }

  #add(given = {}) {
    const { below, pick } = this.random;
    const app = {
      home: pick(['root', 'source', 'tenant']),
      clusters: this.#someClusters(),
      each: 1 + below(4),
      divided: below(2) === 0,
      hasJob: below(4) === 0,
      isAutoscaled: below(4) === 0,
      version: 1,
      ...given,
    };
    this.apps.set(`app-${++this.#made}`, app);
    return app;
  }

  #someClusters() {
    const mask = 1 + this.random.below(2 ** MEMBERS.length - 1);
    return MEMBERS.filter((_, index) => mask & (1 << index));
  }
}

const ceilingOf = ({ each }) => 12 + each;

function objectsOf(name, app) {
  const { home, clusters, each, divided, version, hasJob, isAutoscaled } = app;
  const { object, deployment, configMap, policy } = objectsIn(HOMES[home][1]);
  const image = `${app.isBad ? 'bad' : 'app'}:${version}`;
  const placing = (policyName, objects, placement) => {
    const resourceSelectors = objects.map(({ apiVersion, kind }) => ({ apiVersion, kind, name }));
    return [...objects, policy(policyName, [], placement, { resourceSelectors })];
  };
  const metadata = {
    labels: { autoscaled: String(isAutoscaled) },
    annotations: hasJob ? { 'berth.dev/depends-on': `Job/${name}` } : undefined,
  };
  // A total that divides evenly leaves no tie for the model to guess.
  const workload = deployment(name, divided ? each * clusters.length : each, { image, metadata });
  const placement = { ...on(...clusters), ...(divided && weighted()) };
  const objects = placing(name, [workload, configMap(name, { version: String(version) })], placement);
  if (hasJob) {
    const spec = { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } } };
    const job = object('batch/v1', 'Job', name, { spec }, { annotations: { 'berth.dev/rerun': 'on-change' } });
    objects.push(...placing(`${name}-job`, [job], on(CANARY)));
  }
  if (isAutoscaled) {
    const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name };
    const spec = { scaleTargetRef, minReplicas: MEMBERS.length, maxReplicas: ceilingOf(app) };
    objects.push(object('autoscaling.karmada.io/v1alpha1', 'FederatedHPA', name, { spec }));
  }
  return objects;
}

export function summaryOf(object) {
  const { kind, metadata, data, spec } = object;
  if (kind !== 'Deployment') return data?.version ?? 'present';
  return `${metadata.labels.autoscaled === 'true' ? 'some' : spec.replicas} of ${imageOf(object)}`;
}
