import { FORMAT_ANNOTATION } from '../../src/api/stored.ts';
import { withValue } from '../../src/api/values.ts';
import { groupBy, obtain } from '../../src/lib/collections.ts';
import { STATE_MAP, stateIn } from '../../src/state/hub/store.ts';
import { hasEnded, imageOf } from './controllers.ts';
import { CLUSTERS, placesOf, SOAK_MS, STAGE_OF } from './model.ts';
import { HUB_NAMESPACE } from './replica.ts';

export const NEWER_FORMAT = '99';
export const inFormat = (binding, format) => withValue(binding, ['metadata', 'annotations', FORMAT_ANNOTATION], format);

const count = (map, key) => map.set(key, (map.get(key) ?? 0) + 1).get(key);

/**
 * Judges each write as it lands. Berth may be acting on any commit since the fleet last settled, so a write is wrong
 * only if it is wrong for all of them.
 */
export class Rules {
  broken;
  /** The models since the fleet last settled. */
  models = [];
  /** What has happened since then that lifts a rule, such as `clock` or `approval`. */
  excuses = new Set();
  /** The clusters that Berth must know to be paused. */
  paused = new Set();
  /** The UIDs of others' objects. */
  foreign = new Set();
  /** The clusters that have ever failed over. Work need not return to them. */
  evicted = new Set();
  writes = 0;
  lastWrite = { at: 0, what: () => '' };
  #wishesKnown = new Map();
  #readyAt = new Map();
  #passed = new Set();
  #completed = new Set();
  #runs = new Map();
  #runsAllowed = new Map();

  constructor(world) {
    this.world = world;
  }

  broke(rule, detail) {
    this.broken ??= { rule, detail };
  }

  committed(model) {
    const last = this.models.at(-1);
    for (const [index, app] of model.apps.entries()) {
      const was = last?.apps[index];
      if (['image', 'isPresent'].some((field) => app[field] !== was?.[field])) this.allowRun(app.name, app.image);
    }
    this.models.push(model);
    this.#wishesKnown.clear();
  }

  allowRun(namespace, image) {
    count(this.#runsAllowed, `${namespace} ${image}`);
  }

  settled() {
    for (const [name, apps] of groupBy(
      this.models.flatMap(({ apps }) => apps),
      ({ name }) => name,
    ))
      for (const image of new Set(apps.map(({ image }) => image))) this.#notePassed(name, image);
    this.models = this.models.slice(-1);
    this.#wishesKnown.clear();
    this.excuses.clear();
  }

  wrote(what) {
    this.writes++;
    this.lastWrite = { at: this.world.time.now, what };
  }

  sending(replica) {
    const holder = this.world.hub.get('Lease', HUB_NAMESPACE, 'berth')?.spec.holderIdentity;
    if (holder !== replica.identity) this.broke('only the leader writes', `${replica.name} wrote while ${holder} led`);
  }

  changedOnHub({ kind, before, after, by }) {
    if (by !== 'berth' || !before) return;
    if (kind === 'Cluster' && after?.spec.taints?.some(({ key }) => key === 'unreachable'))
      this.evicted.add(after.metadata.name);
    // A binding may tell of a failover before its Cluster does.
    for (const { fromCluster, reason, message } of after?.spec?.gracefulEvictionTasks ?? []) {
      if (reason === 'TaintUntolerated' && message.includes('unreachable')) this.evicted.add(fromCluster);
    }
    const { namespace, name, annotations, generation } = before.metadata;
    if (name === STATE_MAP) this.#stateSaved(stateIn(before.data), stateIn(after.data));
    const isRewritten =
      !after ||
      after.metadata.generation !== generation ||
      after.metadata.annotations?.[FORMAT_ANNOTATION] !== NEWER_FORMAT;
    if (annotations?.[FORMAT_ANNOTATION] === NEWER_FORMAT && isRewritten) {
      this.broke('a newer record is left alone', `Berth ${after ? 'wrote' : 'deleted'} ${namespace}/${name}`);
    }
    if (kind === 'Cluster' && after?.spec.apiEndpoint !== before.spec.apiEndpoint && !this.excuses.has('approval')) {
      this.broke('a new address waits for approval', name);
    }
  }

  changed(cluster, { kind, before, after, by }) {
    const { namespace, name, uid } = (after ?? before).metadata;
    const id = `${namespace} ${imageOf(after)}`;
    const isServing = kind === 'Deployment' && after && this.#serving(cluster, namespace) === imageOf(after);
    if (isServing && !this.#readyAt.has(`${id} ${cluster}`)) this.#readyAt.set(`${id} ${cluster}`, this.world.time.now);
    if (kind === 'Job' && after?.status?.succeeded) this.#completed.add(id);
    if (by !== 'berth' || kind === 'Namespace') return;

    const verb = !after ? 'deleted' : before ? 'updated' : 'created';
    const must = (rule, holds) =>
      holds ||
      this.broke(rule, `Berth ${verb} ${kind} ${namespace}/${name} ${imageOf(after ?? before) ?? ''} on ${cluster}`);
    must("others' objects are left alone", !this.foreign.has(uid));
    must('a paused cluster gets no write', !this.paused.has(cluster));
    if (!before) must('record before applying', this.excuses.has('record') || this.#isRecorded(cluster, after));
    if (namespace === 'bulk' && !after) must('many removals wait for approval', this.excuses.has('approval'));
    if (name === 'base')
      must(
        'what Git wants stays',
        after || this.evicted.has(cluster) || this.models.some(({ drained }) => drained === cluster),
      );
    const wishes = this.#wishes(namespace);
    if (wishes.length === 0) return;
    const change = { must, cluster, namespace, name, before, after, wishes };
    if (kind === 'Deployment') this.#workload(change);
    if (kind === 'ConfigMap' && !after) this.#configRemoved(change);
    if (kind === 'HorizontalPodAutoscaler') this.#autoscaler(change);
    if (kind === 'Job' && !before)
      must('a Job runs once for a version', count(this.#runs, id) <= this.#runsAllowed.get(id));
    // Taking a Job out of Git is how one that hangs is stopped.
    if (kind === 'Job' && !after)
      must('a running Job is left to end', hasEnded(before) || wishes.some(({ isPresent }) => !isPresent));
  }

  /** The app in each model. Two repositories' commits combine freely, so each has each model's drain. */
  #wishes(namespace) {
    return obtain(this.#wishesKnown, `${namespace} ${this.evicted.size}`, () => {
      const apps = this.models.flatMap(({ apps }) => apps.filter(({ name }) => name === namespace));
      const drains = [...new Set(this.models.map(({ drained }) => drained))];
      const placesAt = (drained, app) => placesOf({ drained }, app).filter((name) => !this.evicted.has(name));
      return apps.flatMap((app) => drains.map((drained) => ({ ...app, places: placesAt(drained, app) })));
    });
  }

  #stateSaved(...states) {
    const { main, other } = this.world.remotes;
    for (const name of [undefined, ...(states[0].sources ?? []).map((source) => source.name)]) {
      const revisions = states.map(
        (state) => (name ? state.sources?.find((one) => one.name === name) : state)?.revision,
      );
      const [was, is] = revisions.map((oid) => (name === 'remote' ? other : main).commits.get(oid)?.index);
      if (is < was)
        this.broke('the newest commit stays in force', `${name ?? 'The root'} went from ${revisions.join(' to ')}`);
    }
  }

  #serving(cluster, namespace) {
    return this.world.controllers.get(cluster).serving.get(namespace);
  }

  #isRecorded(cluster, { kind, metadata }) {
    return this.world.hub
      .all('ResourceBinding')
      .some(({ spec: { resource, clusters = [], gracefulEvictionTasks = [] } }) => {
        const names = [
          ...clusters.map(({ name }) => name),
          ...gracefulEvictionTasks.map(({ fromCluster }) => fromCluster),
        ];
        return (
          resource.kind === kind &&
          resource.namespace === metadata.namespace &&
          resource.name === metadata.name &&
          names.includes(cluster)
        );
      });
  }

  #workload({ must, cluster, namespace, before, after, wishes }) {
    must('a suspended workload gets no write', !wishes.every(({ isSuspended }) => isSuspended));
    const pods = (name) => this.world.controllers.get(name).pods.get(namespace) ?? 0;
    const total = CLUSTERS.reduce((sum, name) => sum + pods(name), 0);
    const lost = Math.max(0, pods(cluster) - (after?.spec.replicas ?? 0));
    const wanted = ({ places, replicas, isDivided, maxReplicas }) =>
      maxReplicas ? 0 : replicas * Math.min(places.length, isDivided ? 1 : Infinity);
    const least = Math.min(...wishes.map(wanted));
    const isExcused =
      this.excuses.has(`tampered ${namespace}`) || this.excuses.has('outage') || this.excuses.has('record');
    must('grow before shrinking', isExcused || total < least || total - lost >= least);
    if (!after) {
      must('what Git wants stays', !wishes.every(({ places }) => places.includes(cluster)));
      const mayGo = this.excuses.has(`tampered ${namespace}`) || wishes.some(({ isPresent }) => !isPresent);
      const serving = CLUSTERS.filter((name) => this.#serving(name, namespace));
      return must('the last working copy stays', mayGo || this.evicted.has(cluster) || String(serving) !== cluster);
    }
    const image = imageOf(after);
    if (image === imageOf(before)) return;
    if (wishes[0].job) must('a version waits for its Job', this.#completed.has(`${namespace} ${image}`));
    if (!wishes[0].rollout) return;
    this.#notePassed(namespace, image);
    const ahead = [0, 1].filter((stage) => stage < STAGE_OF[cluster]);
    must(
      'no version before its stages',
      ahead.every((stage) => this.#passed.has(`${namespace} ${image} ${stage}`)),
    );
  }

  #notePassed(namespace, image) {
    const latest = this.world.time.now - (this.excuses.has('clock') ? 0 : SOAK_MS - 1000);
    const hasSoaked = (cluster) => this.#readyAt.get(`${namespace} ${image} ${cluster}`) <= latest;
    const present = this.#wishes(namespace).filter(({ isPresent }) => isPresent);
    for (const places of new Map(present.map(({ places }) => [String(places), places])).values()) {
      for (const stage of [0, 1]) {
        if (places.filter((name) => STAGE_OF[name] === stage).every(hasSoaked))
          this.#passed.add(`${namespace} ${image} ${stage}`);
      }
    }
  }

  /** With its binding and its copy both gone, a workload is new to a cluster, and does not go there in an outage. */
  #isUnplaced(cluster, namespace) {
    const isLost = this.excuses.has('record') && !this.world.members.get(cluster).get('Deployment', namespace, 'app');
    return isLost && this.excuses.has('outage');
  }

  #configRemoved({ must, cluster, namespace, name, wishes }) {
    const isWanted = ({ places, image, rollout }) => places.includes(cluster) && name === `config-${image}` && !rollout;
    must('what Git wants stays', !wishes.every(isWanted) || this.#isUnplaced(cluster, namespace));
    // A tenant's workload may not keep what was the root's.
    if (['root', 'tenant'].every((home) => wishes.some((wish) => wish.home === home))) return;
    const images = [
      imageOf(this.world.members.get(cluster).get('Deployment', namespace, 'app')),
      this.#serving(cluster, namespace),
    ];
    must(
      'config in use stays',
      this.excuses.has(`tampered ${namespace}`) || !images.includes(name.replace('config-', '')),
    );
  }

  #autoscaler({ must, cluster, namespace, before, after, wishes }) {
    const staying = CLUSTERS.filter((name) =>
      wishes.every(({ places, maxReplicas }) => maxReplicas && places.includes(name)),
    );
    if (!after) return must('what Git wants stays', !staying.includes(cluster) || this.#isUnplaced(cluster, namespace));
    if (this.excuses.has('outage') || after.spec.maxReplicas <= before?.spec.maxReplicas) return;
    const ceilingOn = (name) =>
      this.world.members.get(name).get('HorizontalPodAutoscaler', namespace, 'app')?.spec.maxReplicas ?? 0;
    const sum = staying.reduce((total, name) => total + ceilingOn(name), 0);
    must('ceilings stay within the bound', sum <= Math.max(...wishes.map(({ maxReplicas }) => maxReplicas ?? 0)));
  }
}
