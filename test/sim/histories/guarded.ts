import { dropUnrecorded, MINUTE, push, striking } from './steps.ts';

/** For a switch, a history in which only that keeps a rule. */
export const GUARDED = {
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
  unrecordedUsers: [{}, dropUnrecorded],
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
