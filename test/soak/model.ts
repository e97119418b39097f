import { cluster, objectsIn, on, weighted } from '../e2e/objects.ts';

export const MEMBERS = ['ash', 'birch', 'cedar'];
export const NAMESPACE = 'soak';
const { deployment, configMap, policy } = objectsIn(NAMESPACE);
const MOST_APPS = 12;

/** A small seeded generator, so that a run can be repeated. */
export function randomFrom(seed) {
  let state = seed >>> 0;
  const below = (limit) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  return { below, pick: (items) => items[below(items.length)] };
}

/** What Git should hold, and what each member should then hold, worked out with none of the planner's code. */
export class Model {
  apps = new Map();
  #made = 0;

  constructor(random) {
    this.random = random;
    while (this.apps.size < 6) this.#add();
  }

  change() {
    const { below, pick } = this.random;
    const name = pick([...this.apps.keys()]);
    const app = this.apps.get(name);
    const choice = below(6);
    if (choice === 0 && this.apps.size < MOST_APPS) this.#add();
    else if (choice === 1 && this.apps.size > 3) this.apps.delete(name);
    else if (choice === 2) app.clusters = this.#someClusters();
    else if (choice === 3) app.each = 1 + below(4);
    else app.version++;
  }

  files() {
    const files = {
      'clusters.yaml': MEMBERS.map((name) => cluster(name)),
      'berth.yaml': 'removals:\n  maxObjects: 1000\n',
    };
    for (const [name, { clusters, each, divided, version }] of this.apps) {
      // A total that divides evenly leaves no tie for the model to guess.
      const workload = deployment(name, divided ? each * clusters.length : each, { image: `app:${version}` });
      const objects = [workload, configMap(name, { version: String(version) })];
      const resourceSelectors = objects.map(({ apiVersion, kind }) => ({ apiVersion, kind, name }));
      const placement = { ...on(...clusters), ...(divided && weighted()) };
      files[`apps/${name}.yaml`] = [...objects, policy(name, [], placement, { resourceSelectors })];
    }
    return files;
  }

  /** By `cluster/Kind/name`, in the words of `summaryOf`. */
  expected() {
    const copies = [...this.apps].flatMap(([name, { clusters, each, version }]) =>
      clusters.flatMap((member) => [
        [`${member}/Deployment/${name}`, `${each} of app:${version}`],
        [`${member}/ConfigMap/${name}`, String(version)],
      ]),
    );
    return new Map(copies);
  }

  #add() {
    const { below } = this.random;
    this.apps.set(`app-${++this.#made}`, {
      clusters: this.#someClusters(),
      each: 1 + below(4),
      divided: below(2) === 0,
      version: 1,
    });
  }

  #someClusters() {
    const mask = 1 + this.random.below(2 ** MEMBERS.length - 1);
    return MEMBERS.filter((_, index) => mask & (1 << index));
  }
}

export const summaryOf = ({ data, spec }) =>
  data?.version ?? `${spec.replicas} of ${spec.template.spec.containers[0].image}`;
