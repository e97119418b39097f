import fc from 'fast-check';
import { expect, test } from 'vitest';
import { cluster, EQUAL } from '../plan/support.ts';
import { careful, imageOf, MINUTE, rolloutFleet, withConfig } from './rollout-fleet.ts';

const STAGES = ['canary', 'europe', 'rest'];
const SOAK_MS = { canary: 3 * MINUTE, europe: 2 * MINUTE, rest: 0 };
const STAGE_OF = {
  ash: 'canary',
  birch: 'europe',
  cedar: 'europe',
  dogwood: 'rest',
  elm: 'canary',
  fir: 'europe',
  gum: 'rest',
};
const NAMES = Object.keys(STAGE_OF);

const name = fc.constantFrom(...NAMES);
const event = (does, fields = {}) => fc.record({ does: fc.constant(does), ...fields });
const EVENTS = fc.oneof(
  {
    weight: 4,
    arbitrary: event('commit', {
      troubled: fc.option(name, { freq: 2 }),
      trouble: fc.constantFrom('Failed', 'Progressing'),
    }),
  },
  { weight: 6, arbitrary: event('wait', { minutes: fc.integer({ min: 1, max: 6 }) }) },
  { weight: 2, arbitrary: event('approve') },
  event('revert', { back: fc.integer({ min: 1, max: 3 }) }),
  event('say', { verb: fc.constantFrom('retry', 'abort') }),
  event('scale', { replicas: fc.integer({ min: 7, max: 20 }) }),
  event('join', { name }),
  event('drain', { name }),
  event('heal'),
  event('restart'),
  event('crash', { after: fc.nat(3) }),
);
const HISTORIES = fc.record({
  onFailure: fc.constantFrom('Rollback', 'Halt'),
  approval: fc.boolean(),
  divided: fc.boolean(),
  events: fc.array(EVENTS, { minLength: 8, maxLength: 24 }),
});

/** Knows only what runs and when, and from that which stages each image has passed. */
class Referee extends Map {
  passed = new Set(STAGES.map((stage) => `v0 ${stage}`));
  since = new Map();
  breaches = [];
  placed = () => [];

  copyOn(name) {
    return this.get(`${name} shop/web/Deployment/apps`)?.manifest;
  }

  look(image) {
    for (const stage of STAGES) {
      const hasSoaked = (name) =>
        imageOf(this.copyOn(name) ?? {}) === image &&
        this.isHealthy(image, name) &&
        this.now() - this.since.get(name) >= SOAK_MS[stage];
      if (
        this.placed()
          .filter((name) => STAGE_OF[name] === stage)
          .every(hasSoaked)
      )
        this.passed.add(`${image} ${stage}`);
    }
  }

  set(id, work) {
    const image = imageOf(work.manifest);
    if (image && image !== imageOf(this.copyOn(work.cluster) ?? {})) {
      this.look(image);
      const ahead = STAGES.slice(0, STAGES.indexOf(STAGE_OF[work.cluster]));
      for (const stage of ahead.filter((one) => !this.passed.has(`${image} ${one}`))) {
        this.breaches.push(`${work.cluster} got ${image} before ${stage} had passed it`);
      }
      this.since.set(work.cluster, this.now());
    }
    return super.set(id, work);
  }
}

async function play({ onFailure, approval, divided, events }, seen) {
  const stages = STAGES.map((stage) => ({
    name: stage,
    clusters: { labelSelector: { matchLabels: { stage } } },
    soak: `${SOAK_MS[stage]}ms`,
    ...(stage === 'europe' && { maxClusters: 1 }),
    ...(stage === 'rest' && { approval }),
  }));
  const [fleet, drained, images] = [new Set(NAMES.slice(0, 4)), new Set(), ['v0']];
  let [replicas, writesLeft] = [8, Infinity];
  const crashing = (target, ...methods) => {
    for (const method of methods) {
      const write = target[method].bind(target);
      target[method] = (...given) =>
        writesLeft-- > 0 ? write(...given) : Promise.reject(new Error('It has crashed.'));
    }
    return target;
  };
  const referee = new Referee();
  const wrap = (store) => crashing(store.bindings, 'put', 'remove') && crashing(store, 'saveState');
  let world = rolloutFleet({ running: referee, wrap });
  Object.assign(referee, {
    now: world.clock.now,
    placed: () => [...fleet].filter((one) => !drained.has(one)),
    isHealthy: (image, on) => !world.states.has(`${image} ${on}`),
  });
  const push = (settings, policies = [careful({ stages, onFailure, timeout: '4m' })]) => {
    const taints = (one) => (drained.has(one) ? [{ key: 'drain', effect: 'NoExecute' }] : undefined);
    const clusters = [...fleet].map((one) => cluster(one, { labels: { stage: STAGE_OF[one] }, taints: taints(one) }));
    return world.push(
      [...clusters, ...policies, ...withConfig(images.at(-1), { replicas, placement: divided ? EQUAL : {} })],
      settings,
    );
  };
  const restart = async () => {
    world = await world.restarted();
    writesLeft = Infinity;
    await push();
  };
  const approve = () => push({ approvals: world.reconciler.last.decision.holds.map(({ id }) => id) });
  const commit = (troubled, trouble) => {
    images.push(`v${images.length}`);
    if (troubled) world.states.set(`${images.at(-1)} ${troubled}`, trouble);
    return push();
  };
  const heal = () => world.wake(world.states.clear());
  const ACTS = {
    commit: ({ troubled, trouble }) => commit(troubled, trouble),
    wait: ({ minutes }) => world.clock.advance(minutes * MINUTE),
    revert: ({ back }) => images.push(images.at(-1 - back) ?? 'v0') && push(),
    say: ({ verb }) => push({ directives: [{ verb, namespace: 'shop', policy: 'careful', by: 'on-call' }] }),
    scale: (given) => {
      ({ replicas } = given);
      return push();
    },
    join: (given) => fleet.add(given.name) && push(),
    drain: (given) => (drained.delete(given.name) || (drained.size < 2 && drained.add(given.name))) && push(),
    crash: async ({ after }) => {
      writesLeft = after;
      await commit();
      await restart();
    },
    approve,
    heal,
    restart,
  };

  await push({}, []);
  await push();
  for (const one of events) {
    await ACTS[one.does](one);
    for (const image of images) referee.look(image);
    seen.add(world.rollout().state);
    expect(referee.breaches).toEqual([]);
    for (const on of referee.placed()) {
      expect(world.holders(`config-${imageOf(referee.copyOn(on))}`).split(' ')).toContain(on);
    }
  }

  await heal();
  for (let round = 0; round < 3; round++) {
    await world.clock.advance(10 * MINUTE);
    for (const image of images) referee.look(image);
    await approve();
  }
  const { last } = world.reconciler;
  const { state } = world.rollout();
  const running = new Set(world.images().split(' '));
  expect(referee.breaches).toEqual([]);
  expect(['Complete', 'RolledBack', 'Halted']).toContain(state);
  expect(world.holders('web')).toBe(referee.placed().sort().join(' '));
  if (state === 'Complete') expect([...running]).toEqual([images.at(-1)]);
  if (state === 'RolledBack') expect([...running].map((image) => referee.passed.has(`${image} rest`))).toEqual([true]);
  // Each cluster has one Deployment and its one ConfigMap.
  expect(referee.size).toBe(2 * referee.placed().length);
  await world.clock.advance(60 * MINUTE);
  expect(world.reconciler.last).toBe(last);
  await world.reconciler.stop();
}

test('no cluster gets a version before the stages ahead of it have passed it, and every history settles', async () => {
  const seen = new Set();
  const numRuns = Number(process.env.ROLLOUT_HISTORIES ?? 40);
  await fc.assert(
    fc.asyncProperty(HISTORIES, (history) => play(history, seen)),
    { seed: 16, numRuns, endOnFailure: true },
  );
  expect([...seen].sort()).toEqual(['Complete', 'Halted', 'Progressing', 'RolledBack', 'Waiting']);
}, 900_000);
