import { RUNS_ANNOTATION } from '../../src/api/progress.ts';
import { FORMAT_ANNOTATION } from '../../src/api/stored.ts';
import { PAUSES } from '../../src/state/hub/pauses.ts';
import { CLUSTERS, JOB_CLUSTER } from './model.ts';
import { HUB_NAMESPACE } from './replica.ts';
import { inFormat, NEWER_FORMAT } from './rules.ts';

/** Of the faults that wait for a call. With more, every call would fail. */
const MOST_WAITING = 6;

const anyServer = ({ chance, hub, members }) => (chance.maybe(0.3) ? hub : members.get(chance.pick(CLUSTERS)));
const anyApp = ({ chance, model }) => chance.pick(model.apps);

/** One of Berth's copies, of these kinds, on some member. */
function anyCopy({ chance, members, rules }, ...kinds) {
  const copies = [...members.values()].flatMap((server) =>
    kinds.flatMap((kind) => server.all(kind)).map((object) => ({ server, object })),
  );
  return (
    chance.pick(
      copies.filter(
        ({ object: { metadata } }) => metadata.namespace.endsWith('-app') && !rules.foreign.has(metadata.uid),
      ),
    ) ?? {}
  );
}

/** A commit to one app. Some are force-pushed. */
const edit = (change) => (world, name) => {
  const at = world.model.apps.indexOf(anyApp(world));
  world.commit(name, (model) => change(model.apps[at], world, model), world.chance.maybe(0.15));
};

/** Between the root and a source of the same repository. A rollout would end with the move. */
const handedOver = ({ name, home, rollout }) =>
  rollout || home === 'remote' ? home : home === 'root' ? name.replace('-app', '') : 'root';

/** As `berth pause` does. It gives the stored object. */
export function storePause({ hub, now }, cluster) {
  const data = { [`cluster.${cluster}`]: JSON.stringify({ by: 'on-call', since: new Date(now()).toISOString() }) };
  return hub.put({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: HUB_NAMESPACE, name: PAUSES }, data });
}

function pause(world) {
  const { hub, rules, time, chance } = world;
  if (hub.get('ConfigMap', HUB_NAMESPACE, PAUSES)) return;
  const cluster = chance.pick(CLUSTERS);
  const stored = storePause(world, cluster);
  world.say(() => `  ${cluster}`);
  // It binds once the leader has heard of it, and what was on its way has landed.
  let cancel = time.after(2000, () => {
    const isKnown = world.leader?.controller
      .report()
      ?.pauses.some(({ since }) => Object.values(stored.data)[0].includes(since));
    if (isKnown) cancel = time.after(2000, () => rules.paused.add(cluster));
  });
  world.forAWhile(() => {
    cancel();
    rules.paused.clear();
    hub.delete(stored);
  });
}

/** What people do. These are not counted as faults. */
export const CHANGES = {
  release: [6, edit((app, world) => (app.image = world.newImage()))],
  revert: [1, edit((app, { chance, images }) => (app.image = chance.pick(images.get(app.name).slice(-3))))],
  move: [
    5,
    edit((app, { chance }) => (app.clusters = chance.maybe() ? [chance.pick(CLUSTERS)] : chance.some(CLUSTERS))),
  ],
  scale: [2, edit((app, { chance }) => (app.replicas = chance.between(4, 9)))],
  bound: [1, edit((app, { chance }) => (app.maxReplicas &&= chance.between(10, 24)))],
  'add or remove': [1, edit((app) => (app.isPresent = !app.isPresent))],
  suspend: [0.5, edit((app) => (app.isSuspended = true))],
  drain: [
    1,
    edit(
      (_app, { chance }, model) =>
        (model.drained = chance.pick([undefined, ...CLUSTERS.filter((name) => name !== JOB_CLUSTER)])),
    ),
  ],
  'add or remove many': [
    1,
    edit((_app, _world, model) => (model.hasBulk = model.hasBulk === undefined ? undefined : !model.hasBulk)),
  ],
  'add or remove an autoscaler': [0.5, edit((app) => (app.maxReplicas = app.maxReplicas ? undefined : 16))],
  'hand over': [1, edit((app) => (app.home = handedOver(app)))],
  relabel: [1, edit((_app, { chance }, model) => (model.blue &&= chance.some(CLUSTERS)))],
  readdress: [0.3, edit((_app, _world, model) => model.address++)],
  pause: [1, pause],
  approve: [1, (world) => world.approve()],
  'retry or abort': [
    1,
    (world) => {
      const rollout = world.chance.pick(world.leader?.controller.report()?.rollouts ?? []);
      if (rollout) world.direct(world.chance.pick(['Retry', 'Abort']), rollout);
    },
  ],
  load: [
    3,
    (world) => {
      const [{ name }, controllers] = [anyApp(world), world.controllers.get(world.chance.pick(CLUSTERS))];
      controllers.load.set(name, world.chance.pick([1, 3, 30]));
      controllers.autoscale(name);
    },
  ],
  resync: [1, (world) => world.leader?.controller.resync()],
};

const trouble = (kind) => (world) => {
  const { network, rules } = world;
  const server = anyServer(world);
  if (network.troubles.has(server.name)) return false;
  world.say(() => `  ${server.name}`);
  rules.excuses.add('outage');
  network.troubles.set(server.name, kind);
  if (kind === 'refused') for (const watch of network.watches) if (watch.server === server) watch.cut();
  world.forAWhile(() => network.troubles.delete(server.name));
};

/** Strikes at one of Berth's next writes. */
const atWrite = (strike) => (world, name) => {
  if (world.network.traps.size >= MOST_WAITING) return false;
  let left = world.chance.between(0, 8);
  world.network.traps.add((call) => {
    if (left-- > 0 || strike(world, call) === false) return false;
    world.dealt(name, `at ${call.method} ${call.path} on ${call.server.name}`);
    return true;
  });
  return false;
};

const atWatches = (strike) => (world) => {
  const server = anyServer(world);
  world.say(() => `  ${server.name}`);
  const live = [...world.network.watches].filter((watch) => watch.server === server && watch.isHeard());
  if (live.length === 0) return false;
  for (const watch of world.chance.maybe() ? [world.chance.pick(live)] : world.chance.some(live)) strike(watch);
};

/** Each has a weight. One that gives false was not dealt, or not yet. */
export const FAULTS = {
  'crash between writes': [4, atWrite((world, { replica }) => world.crash(replica, world.chance.maybe()))],
  crash: [1, (world) => world.crash(world.chance.pick(world.replicas), world.chance.maybe())],
  'lost reply': [4, atWrite((_world, call) => (call.losesReply = true))],
  'failed call': [
    2,
    (world, name) => {
      if (world.network.failures.length >= MOST_WAITING) return false;
      world.network.failures.push(({ method, path, server }) => {
        const how = world.chance.pick(['reset', 'error', 'throttled', 'lost reply']);
        world.rules.excuses.add('outage');
        world.dealt(name, `${how} at ${method} ${path} on ${server.name}`);
        return how;
      });
      return false;
    },
  ],
  'frozen leader': [
    2,
    atWrite((world, { replica }) => {
      if (replica.isFrozen || replica.isDead) return false;
      replica.freeze();
      world.rules.excuses.add('outage');
      world.forAWhile(() => replica.thaw());
    }),
  ],
  'clock jump': [
    1,
    (world) => {
      const replica = world.leader;
      if (replica?.skewMs !== 0) return false;
      world.rules.excuses.add('clock');
      replica.skewMs = world.chance.between(-600_000, 600_000);
      world.forAWhile(() => (replica.skewMs = 0));
    },
  ],
  'server down': [2, trouble('refused')],
  partition: [2, trouble('silent')],
  'flaky server': [2, trouble('flaky')],
  'throttling server': [1, trouble('throttled')],
  'slow server': [1, trouble('slow')],
  'stale watches': [2, trouble('stale')],
  'dead watches': [1, atWatches((watch) => (watch.isDead = true))],
  'broken watches': [1, atWatches((watch) => [watch.server.compact(), watch.cut()])],
  'Git down': [
    2,
    (world) => {
      const remote = world.chance.pick(Object.values(world.remotes));
      if (remote.isDown) return false;
      remote.isDown = true;
      world.forAWhile(() => (remote.isDown = false));
    },
  ],
  'bad commit': [
    2,
    (world, name) => {
      const app = anyApp(world);
      if (world.model.broken.includes(app.name)) return false;
      world.commit(name, (model) => model.broken.push(app.name));
      world.forAWhile(() =>
        world.commit('mend the file', (model) => (model.broken = model.broken.filter((one) => one !== app.name))),
      );
    },
  ],
  'bad release': [3, edit((app, world) => (app.image = world.newImage(world.chance.pick(['bad', 'bad-job']))))],
  'force-push': [1, (world, name) => world.commit(name, (model) => (model.apps[0].image = world.newImage()), true)],
  'deleted copy': [
    1,
    (world) => {
      const { server, object } = anyCopy(world, 'Deployment', 'ConfigMap');
      if (!object) return false;
      world.rules.excuses.add(`tampered ${object.metadata.namespace}`);
      server.delete(object);
    },
  ],
  'deleted Job': [
    1,
    (world) => {
      const { server, object } = anyCopy(world, 'Job');
      const binding = object && world.hub.get('ResourceBinding', object.metadata.namespace, 'migrate-job');
      if (!object?.status?.succeeded || !binding?.metadata.annotations[RUNS_ANNOTATION]?.includes('Complete'))
        return false;
      server.delete(object);
    },
  ],
  'record of a newer format': [
    1,
    atWrite((world, { server, path }) => {
      const [, namespace, name] = /namespaces\/(\w+-app)\/resourcebindings\/([^?/]+)/.exec(path) ?? [];
      const stored = () => server.get('ResourceBinding', namespace, name);
      const format = stored()?.metadata.annotations[FORMAT_ANNOTATION];
      if (!format || format === NEWER_FORMAT) return false;
      const mark = (value) => stored() && server.put(inFormat(stored(), value));
      mark(NEWER_FORMAT);
      world.forAWhile(() => mark(format));
    }),
  ],
  'deleted binding': [
    1,
    (world) => {
      const binding = world.hub.get('ResourceBinding', anyApp(world).name, 'app-deployment');
      if (!binding) return false;
      world.say(() => `  ${binding.metadata.namespace}`);
      world.rules.excuses.add('record');
      world.hub.delete(binding);
    },
  ],
  'edited copy': [
    1,
    (world) => {
      const { server, object } = anyCopy(world, 'ConfigMap');
      if (!object || object.data.image === 'edited') return false;
      server.put({ ...object, data: { image: 'edited' } });
    },
  ],
  'name taken before a write': [
    1,
    atWrite((world, { server, path }) => {
      const [, namespace, name] = /namespaces\/(\w+-app)\/configmaps\/([^?]+)/.exec(path) ?? [];
      if (!name || !server.get('Namespace', '', namespace)) return false;
      const present = server.get('ConfigMap', namespace, name);
      if (present) server.delete(present);
      const { uid } = server.put({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { namespace, name },
        data: { image: 'theirs' },
      }).metadata;
      world.rules.foreign.add(uid);
      world.rules.excuses.add('foreign');
      world.forAWhile(() => {
        const now = server.get('ConfigMap', namespace, name);
        if (now?.metadata.uid === uid) server.delete(now);
      });
    }),
  ],
};
