import { recordedClusters } from '../../src/api/binding.ts';
import { FORMAT, FORMAT_ANNOTATION } from '../../src/api/stored.ts';
import { withValue } from '../../src/api/values.ts';
import { ApiServer } from './api-server.ts';
import { FAULTS } from './faults.ts';
import { NEWER_FORMAT } from './rules.ts';
import { settle, stayIdle } from './settle.ts';
import { SWITCHES } from './switches.ts';
import { simulate } from './world.ts';

const MINUTE = 60_000;

const modelOf = ({ hasBulk, ...app }) => ({
  apps: [{ name: 'root-app', home: 'root', isPresent: true, image: 'v0', replicas: 4, clusters: ['ash'], ...app }],
  broken: [],
  address: 0,
  hasBulk,
});

function push(world, change, fleet = {}) {
  world.commit('edit', (model) => [Object.assign(model.apps[0], change), Object.assign(model, fleet)]);
  return world.run(MINUTE);
}

function underLoad(world, cluster, load) {
  world.controllers.get(cluster).load.set('root-app', load);
  world.controllers.get(cluster).autoscale('root-app');
  return world.run(MINUTE);
}

/** Makes a fault strike at the first write that it can, and with `method` if that is given. */
function atOnce(world, name, method = undefined) {
  const { traps } = world.network;
  FAULTS[name][1](world, name);
  const trap = [...traps].at(-1);
  traps.delete(trap);
  traps.add((call) => (method ?? call.method) === call.method && Array.from({ length: 9 }).some(() => trap(call)));
}

/** Makes ash fail some calls, until the function that it gives is called. */
function failing(world, isFailed) {
  const ash = world.members.get('ash');
  ash.handle = (call) => (isFailed(call) ? { status: 500, body: {} } : ApiServer.prototype.handle.call(ash, call));
  return () => delete ash.handle;
}

/** Deletes the workload's binding in a format that Berth cannot read, and so cannot put back. */
async function loseForGood(world) {
  const { hub } = world;
  const binding = () => hub.get('ResourceBinding', 'root-app', 'app-deployment');
  hub.put(withValue(binding(), ['metadata', 'annotations', FORMAT_ANNOTATION], NEWER_FORMAT));
  await world.run(MINUTE);
  hub.delete(binding());
  await world.run(MINUTE);
}

const striking = (name, method) => (world) => {
  atOnce(world, name, method);
  return push(world, { image: 'v1' });
};

/** Faults that the simulation found in Berth. A seed would not outlive the next edit, so each is a short history. */
const FOUND = {
  "a leader that thaws does not put its report on top of its successor's": [
    {},
    async (world) => {
      const { leader } = world;
      const { statusStore } = leader.controller.services;
      const { publish } = statusStore;
      statusStore.publish = (...given) => {
        leader.freeze();
        return publish(...given);
      };
      await push(world, { image: 'v1' });
      await push(world, { image: 'v2' });
      statusStore.publish = publish;
      leader.thaw();
      await stayIdle(world);
    },
  ],
  "a workload follows its autoscaler's ceiling, and gets its count back when that goes": [
    { maxReplicas: 16 },
    async (world) => {
      await underLoad(world, 'ash', 7);
      await push(world, { maxReplicas: 12 });
      const [{ status }] = world.hub.get('ResourceBinding', 'root-app', 'app-deployment').status.aggregatedStatus;
      if (status.maxReplicas !== 12) world.rules.broke('the status is true', JSON.stringify(status));
      await push(world, { maxReplicas: undefined });
    },
  ],
  'a record of a newer format is left alone while no cluster has its object': [
    { clusters: ['dogwood'], rollout: { onFailure: 'Halt', approval: true } },
    async (world) => {
      await push(world, { image: 'v1' });
      const mark = (format) => {
        const binding = world.hub.get('ResourceBinding', 'root-app', 'config-v1-configmap');
        world.hub.put(withValue(binding, ['metadata', 'annotations', FORMAT_ANNOTATION], format));
        return world.run(MINUTE);
      };
      await mark(NEWER_FORMAT);
      await mark(String(FORMAT));
    },
  ],
  "a new leader knows of an autoscaler that has come back to Git's count": [
    { maxReplicas: 16 },
    async (world) => {
      for (const load of [7, 4]) await underLoad(world, 'ash', load);
      await stayIdle(world);
    },
  ],
  'a record that has just got a newer format is not deleted': [{}, striking('record of a newer format', 'DELETE')],
  "a new leader knows of an autoscaler that has never changed Git's count": [
    { clusters: ['ash', 'birch'], isDivided: true },
    async (world) => {
      await push(world, { clusters: ['ash'], maxReplicas: 16 });
      await stayIdle(world);
    },
  ],
  'a Job runs when its watch comes back later than its cluster': [
    { job: { ttl: 0 } },
    async (world) => {
      const mend = failing(world, ({ path }) => path.includes('/jobs?'));
      await world.run(2 * MINUTE);
      await push(world, { image: 'v1' });
      mend();
    },
  ],
  'config stays for the pods of a workload whose binding was lost': [
    {},
    async (world) => {
      for (const replica of world.replicas) world.crash(replica, false);
      world.hub.delete(world.hub.get('ResourceBinding', 'root-app', 'app-deployment'));
      world.remotes.main.tips.delete('berth/status');
      await push(world, { image: 'bad1' });
    },
  ],
  'a move that brings an autoscaler grows before it shrinks': [
    { clusters: ['ash', 'birch'], isDivided: true },
    (world) => {
      world.members.get('birch').listeners.add(({ kind, after }) => {
        const pods = world.controllers.get('ash').pods.get('root-app');
        if (kind === 'Deployment' && !after && pods < 4) world.rules.broke('grow before shrinking', `${pods} pods`);
      });
      return push(world, { clusters: ['ash'], maxReplicas: 16 });
    },
  ],
  'a lost binding is still recalled once its source has been read': [
    { name: 'remote-app', home: 'remote' },
    async (world) => {
      for (const replica of world.replicas) world.crash(replica, false);
      world.hub.delete(world.hub.get('ResourceBinding', 'remote-app', 'app-deployment'));
      world.remotes.other.isDown = true;
      world.network.troubles.set('ash', 'refused');
      await push(world, { clusters: ['birch'] });
      world.remotes.other.isDown = false;
      await world.run(2 * MINUTE);
      const recorded = recordedClusters(world.hub.get('ResourceBinding', 'remote-app', 'app-deployment'));
      if (!recorded.includes('ash')) world.rules.broke('a copy is on record until it has gone', String(recorded));
      world.network.troubles.clear();
    },
  ],
  'copies that are found late stay while no cluster fits': [
    {},
    async (world) => {
      for (const replica of world.replicas) world.crash(replica, false);
      world.hub.delete(world.hub.get('ResourceBinding', 'root-app', 'app-deployment'));
      world.remotes.main.tips.delete('berth/status');
      world.network.troubles.set('ash', 'silent');
      await push(world, { clusters: ['birch'] }, { drained: 'birch' });
      world.network.troubles.clear();
      await world.run(MINUTE);
    },
  ],
  'a working copy stays while all that are to stay are out of reach': [
    {},
    async (world) => {
      world.network.troubles.set('birch', 'silent');
      await push(world, { clusters: ['ash', 'birch'] });
      await push(world, { clusters: ['birch'] });
      world.network.troubles.clear();
    },
  ],
  'a binding that cannot be put back is rebuilt from all that runs': [
    {},
    async (world) => {
      await push(world, { image: 'bad1', clusters: ['birch'] });
      await loseForGood(world);
    },
  ],
  'a binding that cannot be put back keeps a cluster that is out of reach': [
    {},
    async (world) => {
      world.network.troubles.set('ash', 'refused');
      await loseForGood(world);
      await push(world, { image: 'v1' });
      world.network.troubles.clear();
    },
  ],
  'a deleted binding is put back while its last copies are leaving': [
    {},
    async (world) => {
      world.network.troubles.set('ash', 'refused');
      await push(world, { isPresent: false });
      world.hub.delete(world.hub.get('ResourceBinding', 'root-app', 'app-deployment'));
      await world.run(MINUTE);
      world.network.troubles.clear();
    },
  ],
  'config stays for a workload that was leaving and comes back': [
    {},
    async (world) => {
      const mend = failing(world, ({ method, path }) => method === 'DELETE' && path.includes('/deployments/'));
      await push(world, { isPresent: false });
      await push(world, { isPresent: true, image: 'bad1' });
      mend();
    },
  ],
};

/** For a switch, a history in which only that keeps a rule. */
const GUARDED = {
  storedFormat: [{}, striking('record of a newer format')],
  suspension: [
    {},
    async (world) => {
      await push(world, { isSuspended: true });
      world.rules.settled();
      await push(world, { image: 'v1' });
    },
  ],
  credentials: [{}, (world) => push(world, {}, { address: 1 })],
  rollout: [
    { clusters: ['ash', 'birch'], rollout: { onFailure: 'Rollback' } },
    (world) => push(world, { image: 'bad1' }),
  ],
  dependencies: [{ job: {} }, (world) => push(world, { image: 'bad-job1' })],
  lowerBeforeRaise: [
    { maxReplicas: 16 },
    async (world) => {
      world.network.troubles.set('ash', 'slow');
      const pushed = push(world, { clusters: ['ash', 'birch'] });
      world.rules.settled();
      await pushed;
      world.network.troubles.clear();
    },
  ],
  growBeforeShrink: [{}, (world) => push(world, { clusters: ['birch'] })],
  removalOrder: [{}, (world) => push(world, { clusters: ['birch'] })],
  inUse: [{}, (world) => push(world, { image: 'bad1' })],
  removalHold: [{ hasBulk: true }, (world) => push(world, {}, { hasBulk: false })],
  deletePrecondition: [{}, striking('name taken before a write', 'DELETE')],
  memberApplyPrecondition: [{}, striking('name taken before a write', 'PATCH')],
  hubApplyPrecondition: [{}, striking('record of a newer format')],
  leaseExpiry: [
    {},
    async (world) => {
      const { leader } = world;
      leader.freeze();
      await push(world, { image: 'v1' });
      leader.thaw();
      await world.run(MINUTE);
    },
  ],
};

const [only] = process.argv.slice(2);

/** The rule that it breaks, or null. With a name on the command line, that history is traced. */
async function play(name, [app, history], without = undefined) {
  if (!name.includes(only ?? '')) return undefined;
  const restore = SWITCHES[without]?.();
  const steps = (world) => history(world).then(() => settle(world));
  const { broken } = await simulate(1, { model: modelOf(app), play: steps, trace: only && console.error });
  restore?.();
  if (only && broken) console.error(broken.detail);
  return broken?.rule ?? null;
}

const [found, guarded] = [{}, {}];
for (const [name, history] of Object.entries(FOUND)) found[name] = await play(name, history);
for (const [name, history] of Object.entries(GUARDED)) {
  found[name] = await play(name, history);
  guarded[name] = await play(name, history, name);
}
console.log(JSON.stringify({ found, guarded }));
