import { capabilitiesOf } from '../../../src/api/capabilities.ts';
import { sleep } from '../../../src/lib/clock.ts';
import { pastDeadline } from '../../../src/sandbox/statuses.ts';
import { Reader } from '../../../src/source/reader.ts';
import { DELIVERED } from '../../e2e/karmada-stand-in.ts';
import { storePause } from '../faults.ts';
import { BULK } from '../model.ts';
import { configMaps, crashAll, dropUnrecorded, failing, MINUTE, push, striking } from './steps.ts';

/** In place of settling, for a history that does not end as its model says. */
const aMinute = (world) => world.run(MINUTE);

async function whilePaused(world, act) {
  const stored = storePause(world, 'ash');
  await world.run(1000);
  world.rules.paused.add('ash');
  await act();
  world.rules.paused.clear();
  world.hub.delete(stored);
}

/** A stand-in for a slow chart that gives the base workload only to clusters whose version is known. */
async function withChart(world, act) {
  const { read } = Reader.prototype;
  Reader.prototype.read = async function (tree, options) {
    const [repository] = await Promise.all([read.call(this, tree, options), sleep(world.time, 5000)]);
    const capabilities = options.clusters.flatMap((cluster) => capabilitiesOf(cluster)?.id ?? []);
    const isGiven = ({ object }) => capabilities.length > 0 || object.metadata.namespace !== 'root-base';
    return { ...repository, capabilities, objects: repository.objects.filter(isGiven) };
  };
  await act();
  Reader.prototype.read = read;
}

/** For each switch, a history in which only that keeps a rule. */
export const GUARDED = {
  storedFormat: [{}, striking('record of a newer format')],
  keptSource: [
    { name: 'remote-app', home: 'remote' },
    async (world) => {
      crashAll(world);
      world.remotes.other.isDown = true;
      await world.run(2 * MINUTE);
      const { works } = world.leader.controller
        .report()
        .changes.bindings.find(({ key }) => key.startsWith('remote-app/app/'));
      if (!works.every(({ waits }) => waits?.length)) world.rules.broke('what waits says why', JSON.stringify(works));
      world.remotes.other.isDown = false;
    },
  ],
  pause: [
    {},
    (world) =>
      whilePaused(world, async () => {
        await push(world, { image: 'v1' });
        const { problems } = world.leader.controller.report();
        const error = problems.find(({ severity }) => severity === 'error');
        if (error) world.rules.broke('a pause is no failure', error.message);
      }),
  ],
  suspension: [
    {},
    async (world) => {
      await push(world, { isSuspended: true });
      world.rules.settled();
      await push(world, { image: 'v1' });
    },
  ],
  credentials: [{}, (world) => push(world, {}, { address: 1 })],
  oneName: [
    { clusters: ['ash', 'birch'] },
    (world) => {
      crashAll(world);
      world.contexts.birch = 'ash';
      return push(world, { clusters: ['ash'] });
    },
    aMinute,
  ],
  unrendered: [
    {},
    (world) =>
      withChart(world, () => {
        crashAll(world);
        for (const cluster of world.hub.all('Cluster')) world.hub.put({ ...cluster, status: undefined });
        return world.run(2 * MINUTE);
      }),
  ],
  purgeMode: [
    {
      clusters: ['ash', 'birch'],
      failover: { application: { decisionConditions: { tolerationSeconds: 10 }, purgeMode: 'Never' } },
    },
    async (world) => {
      const birch = world.members.get('birch');
      const app = birch.get('Deployment', 'root-app', 'app');
      world.rules.excuses.add('tampered root-app');
      birch.put({ ...app, status: pastDeadline(app) });
    },
    aMinute,
  ],
  karmadaCatchUp: [
    { mode: 'karmada', extras: configMaps('bulk', BULK, 'ash', 'birch') },
    async (world) => {
      await push(world, {}, { extras: configMaps('bulk', BULK, 'ash') });
      const left = world.hub
        .all('ResourceBinding')
        .filter(({ metadata, spec }) => metadata.namespace === 'bulk' && spec.clusters.length === 2);
      if (left.length < BULK.length) world.rules.broke('many removals wait for approval', `${left.length} are left`);
    },
    aMinute,
  ],
  karmadaSuspension: [
    {
      mode: 'karmada',
      clusters: ['ash', 'birch'],
      labels: { [DELIVERED]: 'true' },
    },
    async (world) => {
      await push(world, { rollout: { onFailure: 'Rollback' } });
      const mend = failing(world, ({ path }) => path.includes('/app-deployment?fieldManager=karmada'), world.hub);
      await push(world, { image: 'bad1' });
      mend();
      await world.run(MINUTE);
      const reached = world.sent.flatMap(([cluster, image]) => (image === 'bad1' ? cluster : []));
      if (String(reached) !== 'ash') world.rules.broke('no version before its stages', `It reached ${reached}`);
    },
    aMinute,
  ],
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
  unrecordedUsers: [{}, dropUnrecorded],
  removalHold: [{ hasBulk: true }, (world) => push(world, {}, { hasBulk: false })],
  tenancy: [
    { name: 'tenant-app', home: 'tenant', extras: configMaps('tenant-app', ['lent'], 'ash') },
    async (world) => {
      const mend = failing(world, ({ method, path }) => method === 'DELETE' && path.includes('/deployments/'));
      await push(world, { isPresent: false }, { extras: undefined });
      if (world.members.get('ash').get('ConfigMap', 'tenant-app', 'lent'))
        world.rules.broke('a tenant cannot keep what the root takes back', 'ConfigMap tenant-app/lent');
      mend();
    },
    aMinute,
  ],
  deletePrecondition: [{}, striking('name taken before a write', 'DELETE')],
  memberApplyPrecondition: [{}, striking('name taken before a write', 'PATCH')],
  hubApplyPrecondition: [{}, striking('record of a newer format')],
  pausePrecondition: [
    {},
    async (world) => {
      const mendMember = failing(world, ({ method }) => method === 'PATCH');
      await push(world, { image: 'v1' });
      // No pass ends, so the Works that were sent before the pause stand.
      const mendHub = failing(world, ({ path }) => path.includes('/berth-state'), world.hub);
      await push(world, { image: 'v2' });
      await whilePaused(world, () => mendMember() && world.run(MINUTE));
      mendHub();
    },
  ],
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
