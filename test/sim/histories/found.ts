import { recordedClusters } from '../../../src/api/binding.ts';
import { FORMAT, usedBy } from '../../../src/api/stored.ts';
import { STATE_MAP } from '../../../src/state/hub/store.ts';
import { imageOf } from '../controllers.ts';
import { FAULTS } from '../faults.ts';
import { HUB_NAMESPACE } from '../replica.ts';
import { inFormat, NEWER_FORMAT } from '../rules.ts';
import { stayIdle } from '../settle.ts';
import {
  bindingOf,
  configMaps,
  crashAll,
  dropUnrecorded,
  failing,
  loseForGood,
  loseUnseen,
  MINUTE,
  push,
  statusAsOfNow,
  striking,
  underLoad,
} from './steps.ts';

/** Faults that the simulation found in Berth. A seed would not outlive the next edit, so each is a short history. */
export const FOUND = {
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
      const [{ status }] = bindingOf(world).status.aggregatedStatus;
      if (status.maxReplicas !== 12) world.rules.broke('the status is true', JSON.stringify(status));
      await push(world, { maxReplicas: undefined });
    },
  ],
  'a record of a newer format is left alone while no cluster has its object': [
    { clusters: ['dogwood'], rollout: { onFailure: 'Halt', approval: true } },
    async (world) => {
      await push(world, { image: 'v1' });
      const mark = (format) => {
        const binding = bindingOf(world, 'config-v1-configmap');
        world.hub.put(inFormat(binding, format));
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
      loseUnseen(world);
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
      crashAll(world);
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
      loseUnseen(world);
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
      world.hub.delete(bindingOf(world));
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
  'config stays for a workload whose binding was lost while its cluster was out of reach': [
    {},
    async (world) => {
      loseUnseen(world);
      world.network.troubles.set('ash', 'refused');
      await push(world, { image: 'bad1' });
      world.network.troubles.clear();
      await world.run(2 * MINUTE);
    },
  ],
  'config stays for a workload that has left Git and has no binding': [{}, dropUnrecorded],
  'config stays for such a workload through an outage of its cluster': [
    {},
    async (world) => {
      await dropUnrecorded(world);
      world.network.troubles.set('ash', 'refused');
      await world.run(MINUTE);
      world.network.troubles.clear();
      await world.run(MINUTE);
    },
  ],
  'an autoscaler stays on a cluster that has yet to show what runs there': [
    { clusters: ['birch'], maxReplicas: 16 },
    async (world) => {
      world.network.troubles.set('birch', 'refused');
      await world.run(MINUTE);
      loseUnseen(world);
      await world.run(2 * MINUTE);
      world.network.troubles.clear();
      await world.run(MINUTE);
    },
  ],
  'a restart does not hand a spent approval on to the next commit': [
    { hasBulk: true },
    async (world) => {
      await push(world, {}, { hasBulk: false });
      world.approve();
      await push(world, {}, { hasBulk: true });
      world.rules.settled();
      crashAll(world);
      await push(world, {}, { hasBulk: false });
    },
  ],
  'an app that comes back goes through its stages, though an old binding is recalled': [
    { clusters: ['ash', 'birch'], rollout: { onFailure: 'Rollback' } },
    async (world) => {
      const rewind = statusAsOfNow(world);
      await push(world, { isPresent: false });
      crashAll(world);
      rewind();
      await push(world, { isPresent: true, image: 'v1' });
    },
  ],
  'an app that comes back does not return to a version that ran before it left': [
    { clusters: ['ash', 'birch'], rollout: { onFailure: 'Rollback' } },
    async (world) => {
      // No commit is recorded in full while the hub fails one binding.
      const mend = failing(world, ({ path }) => path.includes('/base-deployment?'), world.hub);
      world.hub.delete(world.hub.get('ResourceBinding', 'root-base', 'base-deployment'));
      await push(world, { isPresent: false });
      world.members.get('birch').listeners.add(({ after }) => {
        if (imageOf(after) === 'v0') world.rules.broke('no version before its stages', 'v0 is back');
      });
      await push(world, { isPresent: true, image: 'v1' });
      mend();
    },
  ],
  'a version that works nowhere is not made complete by a move to a stage that was skipped': [
    { clusters: ['birch'], rollout: { onFailure: 'Rollback' } },
    async (world) => {
      world.commit('edit', ({ apps: [app] }) => (app.image = 'bad1'));
      await world.run(5000);
      await push(world, { clusters: ['ash'] });
      const [{ state }] = world.leader.controller.report().rollouts;
      if (state === 'Complete') world.rules.broke('a bad version is taken back', state);
    },
  ],
  'a copy that Berth has deleted does not pass for healthy while its watch is dead': [
    { clusters: ['ash', 'birch'] },
    async (world) => {
      for (const watch of world.network.watches) watch.isDead ||= watch.server.name === 'birch';
      world.commit('edit', ({ apps: [app] }) => (app.clusters = ['ash']));
      await world.run(3000);
      await push(world, { clusters: ['birch'] });
    },
  ],
  'a version that no cluster fits does not reach every stage at once when it is placed': [
    { isPresent: false, clusters: ['birch'], job: {}, rollout: { onFailure: 'Rollback' } },
    async (world) => {
      await push(world, { isPresent: true, image: 'bad1' }, { drained: 'birch' });
      await push(world, { clusters: ['ash', 'cedar'] });
      if (world.members.get('cedar').get('Deployment', 'root-app', 'app'))
        world.rules.broke('no version before its stages', 'It is on cedar.');
    },
  ],
  'a version that an unreadable binding kept back does not count as running': [
    { clusters: ['ash', 'birch'], rollout: { onFailure: 'Halt' } },
    async (world) => {
      world.hub.put(inFormat(bindingOf(world), NEWER_FORMAT));
      await push(world, { image: 'v1' });
      const mend = failing(world, ({ path }) => path.includes('/config-v0-configmap?'), world.hub);
      await push(world, { isPresent: false });
      await push(world, { isPresent: true, image: 'v2' });
      mend();
      world.hub.put(inFormat(bindingOf(world), String(FORMAT)));
    },
  ],
  'a standby that has missed a commit does not take the fleet back when it comes to lead': [
    {},
    async (world) => {
      const { leader } = world;
      const standby = world.replicas.find((replica) => replica !== leader);
      standby.freeze();
      await push(world, { image: 'v1' });
      world.remotes.main.isDown = true;
      standby.thaw();
      leader.freeze();
      await world.run(2 * MINUTE);
      world.remotes.main.isDown = false;
      leader.thaw();
    },
  ],
  'the warning of a fight over an object leaves the report when it is over': [
    {},
    async (world) => {
      for (let edits = 0; edits < 3; edits++) {
        FAULTS['edited copy'][1](world);
        await world.run(5000);
      }
      await stayIdle(world);
    },
  ],
  'a version that the hub failed to delete is tried again': [
    { rollout: { onFailure: 'Rollback' } },
    async (world) => {
      const mend = failing(world, ({ method, path }) => method === 'DELETE' && path.includes('/secrets/'), world.hub);
      await push(world, { image: 'v1' });
      mend();
      await stayIdle(world);
    },
  ],
  'a state that was never saved is not reported, and so is not restored over a newer one': [
    {},
    async (world) => {
      const mend = failing(world, ({ path }) => path.includes('/berth-state?'), world.hub);
      world.leader.skewMs = 60 * MINUTE;
      await push(world, { image: 'v1' });
      const rewind = statusAsOfNow(world);
      world.leader.skewMs = 0;
      await push(world, { image: 'v2' });
      mend();
      await world.run(MINUTE);
      crashAll(world);
      rewind();
      await world.run(2 * MINUTE);
    },
  ],
  'what old pods used leaves the record, though nothing waits for them': [
    {},
    async (world) => {
      // It stays in Git, so no removal follows the workload's health.
      await push(world, { image: 'v1' }, { extras: configMaps('root-app', ['config-v0'], 'ash') });
      const uses = usedBy(bindingOf(world));
      if (uses.length !== 1) world.rules.broke('an idle fleet causes no write', String(uses));
      await push(world, {}, { extras: undefined });
    },
  ],
  "an unread source's unspent approval does not ask for pass after pass": [
    { name: 'remote-app', home: 'remote' },
    async (world) => {
      crashAll(world);
      world.remotes.other.isDown = true;
      const stored = world.hub.get('ConfigMap', HUB_NAMESPACE, STATE_MAP);
      const fleet = JSON.parse(stored.data.fleet);
      fleet.sources[0].approvals = ['0123abcd'];
      world.hub.put({ ...stored, data: { ...stored.data, fleet: JSON.stringify(fleet) } });
      await world.run(25_000);
      let passes = 0;
      for (const replica of world.replicas) {
        replica.onPass = () => {
          if (++passes < 100) return;
          world.rules.broke('an idle fleet makes no pass', `${passes} passes`);
          void replica.controller.stop();
        };
      }
      await world.run(2 * MINUTE);
      world.remotes.other.isDown = false;
    },
  ],
  'a rebuilt binding is not given the last commit, whose Job has failed': [
    { job: {} },
    async (world) => {
      await push(world, { image: 'bad-job1' });
      loseUnseen(world);
      await push(world, { image: 'bad-job2' });
    },
  ],
  'a first version waits for a canary that is out of reach': [
    { isPresent: false, clusters: ['ash', 'birch'], rollout: { onFailure: 'Rollback' } },
    async (world) => {
      world.network.troubles.set('ash', 'refused');
      await world.run(MINUTE);
      await push(world, { isPresent: true, image: 'v1' });
      world.network.troubles.clear();
    },
  ],
  'a binding that has turned up since the decision is not overwritten': [
    {},
    async (world) => {
      // The watch has to tell of it before the state's write is answered, which it does about half the time.
      for (const replicas of [5, 6, 7, 8, 9]) {
        if (world.rules.broken) return;
        const before = bindingOf(world);
        const mend = failing(world, ({ path }) => path.includes('/app-deployment?'), world.hub);
        world.hub.delete(before);
        await world.run(MINUTE);
        world.network.traps.add(({ path }) => {
          if (!path.includes('/berth-state')) return false;
          world.hub.put(inFormat(before, NEWER_FORMAT));
          return mend();
        });
        await push(world, { replicas });
        world.hub.put(inFormat(bindingOf(world), String(FORMAT)));
        await world.run(MINUTE);
      }
    },
  ],
  'a binding that the hub has lost stays on the status branch until it is back': [
    {},
    async (world) => {
      const mend = failing(world, ({ path }) => path.includes('/app-deployment?'), world.hub);
      world.hub.delete(bindingOf(world));
      await world.run(2 * MINUTE);
      crashAll(world);
      mend();
      await push(world, { isPresent: false });
      await world.run(2 * MINUTE);
      if (world.members.get('ash').get('Deployment', 'root-app', 'app'))
        world.rules.broke('the fleet settles', 'The copy was left behind with no record.');
    },
  ],
  'config stays for an unrecorded copy that is placed again before its cluster is searched': [
    { clusters: ['ash', 'birch'], isDivided: true },
    async (world) => {
      world.network.troubles.set('birch', 'refused');
      loseUnseen(world);
      await push(world, { image: 'v1', clusters: ['ash'] });
      await world.run(2 * MINUTE);
      const isList = ({ method, path }) => method === 'GET' && path.includes('/deployments');
      const mend = failing(world, isList, world.members.get('birch'));
      world.network.troubles.clear();
      await push(world, { image: 'bad2', clusters: ['ash', 'birch'] });
      mend();
      await world.run(2 * MINUTE);
    },
  ],
  'an autoscaler that comes back and scales nothing is reported before the next resync': [
    { maxReplicas: 16, isDivided: true },
    async (world) => {
      await underLoad(world, 'ash', 9);
      await push(world, { maxReplicas: undefined, replicas: 9 });
      crashAll(world);
      await world.run(2 * MINUTE);
      const mend = failing(world, ({ method, path }) => method === 'PATCH' && path.includes('autoscalers/'));
      await push(world, { maxReplicas: 16 });
      mend();
      await stayIdle(world);
    },
  ],
};
