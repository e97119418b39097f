import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { sameJson } from '../../src/api/object.ts';
import { rolloutName } from '../../src/api/rollout-record.ts';
import { FORMAT_ANNOTATION, USES_ANNOTATION } from '../../src/api/stored.ts';
import { Store } from '../../src/git/store.ts';
import { append } from '../../src/lib/collections.ts';
import { ApiServer } from './api-server.ts';
import { Controllers, imageOf } from './controllers.ts';
import { GitRemote } from './git.ts';
import { startKarmada } from './karmada.ts';
import { CLUSTERS, filesOf, firstModel } from './model.ts';
import { Network } from './network.ts';
import { HUB_NAMESPACE, Replica } from './replica.ts';
import { CALM, dealRounds } from './rounds.ts';
import { NEWER_FORMAT, Rules } from './rules.ts';
import { chanceFrom, Time, takeOverNode } from './time.ts';

const START = Date.parse('2030-01-01T00:00:00Z');

const recordIn = (object) => [object?.spec, object?.metadata.annotations];

/** What a trace says of an object. */
function factsOf({ metadata, spec, status } = {}) {
  const { replicas, maxReplicas, clusters, gracefulEvictionTasks: tasks } = spec ?? {};
  const { [USES_ANNOTATION]: uses, [FORMAT_ANNOTATION]: format } = metadata?.annotations ?? {};
  return {
    image: imageOf({ spec }),
    replicas,
    maxReplicas,
    clusters: clusters?.map(({ name, replicas = '' }) => `${name} ${replicas}`.trim()),
    leaving: tasks?.map(({ fromCluster, suppressDeletion }) => `${fromCluster}${suppressDeletion ? ', held' : ''}`),
    uses,
    format: format === NEWER_FORMAT ? format : undefined,
    ready: status?.readyReplicas ?? status?.succeeded,
  };
}

/** A hub, four members, two repositories and two replicas of Berth. */
class World {
  time = new Time();
  now = () => START + this.time.now;
  rules = new Rules(this);
  network = new Network(this);
  hub = new ApiServer('hub', this.now);
  members = new Map(CLUSTERS.map((name) => [name, new ApiServer(name, this.now)]));
  /** By cluster, the member that its credentials reach, where that is another. */
  contexts = {};
  /** What Karmada would have sent, where there is one. */
  sent = [];
  controllers = new Map();
  remotes = { main: new GitRemote('fleet', this.now), other: new GitRemote('team', this.now) };
  replicas = [];
  /** By app, each image that it has had in Git. */
  images = new Map();
  pace = CALM;
  faults = {};
  /** How many of the faults were dealt so. */
  shares = { inCalmRounds: 0, withNoLeader: 0 };
  /** Of every change to a server, and its time. */
  digest = createHash('sha256');
  #endings = new Set();
  #counts = { images: 0, replicas: 0 };

  constructor(seed, trace) {
    this.chance = chanceFrom(seed);
    this.say = (line) => trace?.(`${(this.time.now / 1000).toFixed(3).padStart(9)} ${line()}`);
    for (const server of [this.hub, ...this.members.values()])
      server.listeners.add((change) => this.#changed(server, change));
    for (const [name, server] of this.members) this.controllers.set(name, new Controllers(server, this));
  }

  get leader() {
    const holder = this.hub.get('Lease', HUB_NAMESPACE, 'berth')?.spec.holderIdentity;
    return this.replicas.find(({ controller, identity, isDead }) => controller && identity === holder && !isDead);
  }

  get isLed() {
    return this.leader?.controller.ready === true && !this.leader.isFrozen;
  }

  async start(model) {
    await takeOverNode(this.time, this.chance);
    Store.open = async (dir, { open }) => open(dir);
    if (model.mode === 'karmada') await startKarmada(this.hub, this.sent);
    this.model = model;
    this.commit('start', () => {});
    this.replicas = [this.#newReplica(), this.#newReplica()];
  }

  run(ms) {
    return this.time
      .run(ms, () => this.rules.broken !== undefined)
      .catch((error) => this.rules.broke('no crash', error.stack));
  }

  newImage(prefix = 'v') {
    return `${prefix}${++this.#counts.images}`;
  }

  commit(message, change, isForced = false) {
    const model = structuredClone(this.model);
    change(model);
    for (const [at, app] of model.apps.entries()) {
      if (this.images.get(app.name)?.at(-1) !== app.image) append(this.images, app.name, app.image);
      if (message === 'start' || !isDeepStrictEqual(app, this.model.apps[at]))
        this.say(() => `  ${JSON.stringify(app)}`);
    }
    this.say(() => `  ${message}${isForced ? ', forced' : ''}: ${JSON.stringify({ ...model, apps: undefined })}`);
    this.model = model;
    this.rules.committed(model);
    for (const [name, files] of Object.entries(filesOf(model, this.remotes.other.url))) {
      const { commits, tips } = this.remotes[name];
      if (!isDeepStrictEqual(files, commits.get(tips.get('main'))?.files))
        this.#push(this.remotes[name], message, files, isForced);
    }
  }

  approve() {
    const ids = this.leader?.controller.report()?.holds.map(({ id }) => id) ?? [];
    if (ids.length === 0) return;
    this.rules.excuses.add('approval');
    this.#trailer(`Berth-Approve: ${ids.join(', ')}`);
  }

  direct(verb, rollout) {
    if (verb === 'Abort') this.rules.excuses.add('abort');
    for (const image of this.images.get(rollout.namespace) ?? []) {
      if (verb === 'Retry' && image.startsWith('bad-job')) this.rules.allowRun(rollout.namespace, image);
    }
    this.#trailer(`Berth-${verb}: ${rolloutName(rollout)}`);
  }

  crash(replica, keepsDisk) {
    if (!replica || replica.isDead) return false;
    replica.isDead = true;
    this.say(() => `  ${replica.name} has crashed`);
    this.time.after(this.chance.between(500, 20_000), () => {
      this.replicas[this.replicas.indexOf(replica)] = this.#newReplica(keepsDisk ? replica.disk : undefined);
    });
  }

  /** Ends a fault within two minutes. */
  forAWhile(end) {
    const longest = this.chance.pick(this.pace.spellsMs);
    this.#endings.add(end);
    this.time.after(this.chance.between(longest / 50, longest), () => this.#endings.delete(end) && end());
  }

  heal() {
    this.say(() => 'FAULTS STOP');
    this.network.traps.clear();
    this.network.failures = [];
    for (const end of this.#endings) end();
    this.#endings.clear();
  }

  dealt(name, detail = '') {
    this.say(() => `FAULT ${name} ${detail}`);
    this.faults[name] = (this.faults[name] ?? 0) + 1;
    if (this.pace === CALM) this.shares.inCalmRounds++;
    if (!this.isLed) this.shares.withNoLeader++;
  }

  #trailer(line) {
    this.say(() => `  ${line}`);
    const { main } = this.remotes;
    this.#push(main, `Ask Berth\n\n${line}\n`, main.commits.get(main.tips.get('main')).files);
  }

  #push(remote, message, files, isForced) {
    const oid = remote.push('main', files, message, isForced);
    this.say(() => `  pushed ${oid.slice(0, 7)} to ${remote.name}`);
    // Some webhooks are lost.
    for (const replica of this.chance.maybe(0.9) ? this.replicas : []) {
      replica.clock.after(50, () =>
        remote === this.remotes.main ? replica.fetcher.wake() : replica.controller?.fetchSources(['remote']),
      );
    }
  }

  #newReplica(disk) {
    return new Replica(this, `berth-${++this.#counts.replicas}`, disk);
  }

  #changed(server, change) {
    const { kind, before, after, by } = change;
    const { namespace = '', name } = (after ?? before).metadata;
    this.digest.update(`${this.time.now} ${server.name} ${kind} ${namespace} ${name} ${JSON.stringify(after?.spec)}\n`);
    const isStatusOnly = server === this.hub && after && sameJson(recordIn(before), recordIn(after));
    const verb = after ? (before ? 'updates' : 'creates') : 'deletes';
    if (kind !== 'Lease' && !isStatusOnly)
      this.say(
        () => `    ${server.name}: ${by} ${verb} ${kind} ${namespace}/${name} ${JSON.stringify(factsOf(after))}`,
      );
    if (server === this.hub) this.rules.changedOnHub(change);
    else this.rules.changed(server.name, change);
  }
}

/** One fleet's life. Its first model and what befalls it are left to the seed, unless they are given. */
export async function simulate(seed, { trace, model, rounds, play = dealRounds } = {}) {
  const world = new World(seed, trace);
  const { rules, faults, shares, time, digest } = world;
  const crashed = (error) => rules.broke('no crash', error?.stack);
  process.on('unhandledRejection', crashed);
  await world.start(model ?? firstModel(world.chance));
  await play(world, rounds);
  process.off('unhandledRejection', crashed);
  return {
    seed,
    broken: rules.broken,
    faults,
    counts: { ...shares, steps: time.steps, writes: rules.writes, seconds: Math.round(time.now / 1000) },
    digest: digest.digest('hex'),
  };
}
