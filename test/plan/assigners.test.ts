import { describe, expect, test } from 'vitest';
import { checkPlugin } from '../../src/plan/plugin.ts';
import {
  cluster,
  clusters,
  DYNAMIC,
  deployment,
  EQUAL,
  Hub,
  on,
  planOf,
  policy,
  policyFor,
  scaling,
  spread,
  term,
  withRoom,
} from './support.ts';

const fleet = clusters('ash', 'birch', 'cedar');

describe('the assigners that ship', () => {
  test('even levels regions, then zones, then clusters, within room', () => {
    const places = [
      cluster('ash', { region: 'eu', zone: 'a' }),
      cluster('birch', { region: 'eu', zone: 'a' }),
      cluster('cedar', { region: 'eu', zone: 'b' }),
      cluster('elm', { region: 'us', cpu: 8 }),
    ];
    expect(scaling([places, policy({}, { assigner: 'even' })], 8, 20)).toEqual([
      'ash 1, birch 1, cedar 2, elm 4',
      'ash 3, birch 3, cedar 6, elm 8',
    ]);
  });

  test('gang keeps all replicas on one cluster, stays while it fits, and otherwise places none', () => {
    const hub = new Hub();
    const place = (rooms, replicas) =>
      hub.plan([withRoom(rooms), deployment('web', replicas), policy({}, { assigner: 'gang' })]);
    expect(place({ ash: 6, birch: 5 }, 4).where()).toBe('ash 4');
    expect(place({ ash: 6, birch: 9 }, 6).where()).toBe('ash 6');
    expect(place({ ash: 6, birch: 9 }, 7).where()).toBe('birch 7');
    const stuck = place({ ash: 6, birch: 9 }, 10);
    expect(stuck.where()).toBe('Unschedulable: birch 7');
    expect(stuck.binding().message).toContain('No one cluster has room for 10 replicas.');
  });

  test('cheapest fills by cost, shrinks on the dearest, and counts no price as the highest', () => {
    const priced = (label) => [
      cluster('ash', { cpu: 50 }),
      cluster('birch', { cpu: 4, labels: { [label]: '10' } }),
      cluster('cedar', { cpu: 3, labels: { [label]: '9.5' } }),
    ];
    expect(scaling([priced('berth.dev/cost'), policy({}, { assigner: 'cheapest' })], 2, 9, 5)).toEqual([
      'cedar 2',
      'ash 2, birch 4, cedar 3',
      'birch 2, cedar 3',
    ]);
    const byPrice = policy(spread(['cluster', 1, 1]), { assigner: 'cheapest', options: { label: 'price' } });
    expect(scaling([priced('price'), byPrice], 3)).toEqual(['cedar 3']);
  });

  const fixed = (options, placement) => [
    fleet,
    deployment('web', 3),
    policy(placement, { assigner: 'fixed', options }),
  ];

  test('fixed follows its counts, also to another cluster under maxGroups', () => {
    const hub = new Hub();
    expect(hub.plan(fixed({ ash: 2, birch: 1, cedar: 0 })).where()).toBe('ash 2, birch 1');
    expect(hub.plan(fixed({ cedar: 3 }, spread(['cluster', 1, 1]))).where()).toBe('cedar 3');
  });

  test.each([
    [{ ash: 2 }, {}, 'its counts add up to 2, but the workload has 3'],
    [{ ash: 1.5, birch: 1.5 }, {}, 'have to give a whole number for each cluster'],
    ['{ash: 3}', {}, 'berth.dev/assigner-options of its policy is not JSON'],
    [{ ash: 3 }, on('birch'), 'ash cannot take its fixed count of 3'],
    [{ ash: 3 }, spread(['cluster', 2]), 'The stated counts break the spread by cluster (minGroups 2)'],
  ])('fixed refuses %j', (options, placement, message) => {
    expect(planOf(...fixed(options, placement)).binding()).toMatchObject({
      scheduled: false,
      message: expect.stringContaining(message),
    });
  });
});

describe('a plugin', () => {
  const [web, other] = [deployment('web', 4), deployment('other', 3)];

  test('is offered the clusters that qualify, by name, with room net of other workloads', () => {
    const inputs = [];
    const assign = (input) => inputs.push(input) && { [input.clusters[0].name]: input.replicas };
    const places = [
      fleet[2],
      cluster('birch', { provider: 'aws', region: 'eu', zone: 'a', labels: { a: 'b' }, cpu: 9 }),
      fleet[0],
    ];
    const placing = policyFor(web, on('birch', 'cedar'), { assigner: 'first', options: { depth: 1 } });
    const hub = new Hub({ plugins: [{ name: 'first', assign }] });
    expect(hub.plan([places, web, other, placing, policyFor(other, on('birch'))]).where()).toBe('birch 4');
    expect(inputs).toMatchObject([
      {
        resource: { kind: 'Deployment', namespace: 'shop', name: 'web' },
        replicas: 4,
        options: { depth: 1 },
        clusters: [
          { name: 'birch', provider: 'aws', region: 'eu', zones: ['a'], labels: { a: 'b' }, room: 6, current: 0 },
          { name: 'cedar', room: Infinity },
        ],
      },
    ]);
  });

  const fails = () => {
    throw new Error('Out of ideas.');
  };
  const cheats = ({ clusters }) => clusters.push({ name: 'cedar' }) && { cedar: 4 };
  test.each([
    [{ assign: () => ({ ash: 2.5, birch: 1.5 }) }, 'its share for ash is not a whole number from 0'],
    [{ assign: () => ({ ash: 5, birch: -1 }) }, 'its share for birch is not a whole number from 0'],
    [{ assign: () => ({ ash: '2', birch: 2 }) }, 'its share for ash is not a whole number from 0'],
    [{ assign: () => ({ ash: 2, birch: 1 }) }, 'its shares add up to 3, not 4'],
    [{ assign: () => ({ ash: 2, cedar: 2 }) }, 'it chose cedar, which it was not offered'],
    [{ assign: cheats }, 'it chose cedar, which it was not offered'],
    [{ assign: () => ({ ash: 4 }) }, 'its shares break the spread by cluster (minGroups 2)'],
    [{ assign: () => [2, 2] }, 'it has to return replicas by cluster name'],
    [{ assign: () => undefined }, 'it has to return replicas by cluster name'],
    [{ assign: async () => fails() }, 'it returned a promise, and has to answer at once'],
    [{ assign: fails }, 'Out of ideas'],
    [{ filter: ({ resource }) => resource.name === 'other' || fails() }, 'Out of ideas'],
    [
      { filter: ({ resource }) => resource.name === 'other' || undefined },
      'its filter has to return true, false or a reason',
    ],
    [{ score: ({ resource }) => (resource.name === 'other' ? 0 : Number.NaN) }, 'its score has to be a finite number'],
  ])('with wrong answer %# fails one binding, which keeps its place', (hooks, why) => {
    const hub = new Hub();
    const placement = { ...EQUAL, ...spread(['cluster', 2]) };
    const terms = { clusterAffinities: [term('first', 'ash', 'birch'), term('second', 'birch', 'cedar')] };
    const objects = (assigner) => [
      fleet,
      web,
      other,
      policyFor(web, { ...placement, ...terms }, { assigner }),
      policyFor(other, EQUAL),
    ];
    hub.plan(objects());
    hub.plugins = [{ name: 'odd', ...hooks }];
    const result = hub.plan(objects(hooks.assign && 'odd'));
    expect(result.where()).toBe('SchedulerError: ash 2, birch 2');
    expect(result.binding().message).toBe(`The ${hooks.assign ? 'assigner' : 'plugin'} odd failed: ${why}.`);
    expect(result.where('other')).toBe('ash 1, birch 1, cedar 1');
    expect(result.explain().message).toBe(result.binding().message);
  });

  test('may not add to a cluster that takes nothing new', () => {
    const hub = new Hub({ plugins: [{ name: 'odd', assign: () => ({ ash: 4 }) }] });
    hub.plan([fleet.slice(0, 2), web, policy(EQUAL)]);
    hub.setReady(false, 'ash');
    const { message } = hub.plan([fleet.slice(0, 2), web, policy(EQUAL, { assigner: 'odd' })]).binding();
    expect(message).toContain('it added to ash, which takes nothing new');
  });

  test('that finds no fit lets the next term be tried', () => {
    const assign = ({ clusters: [{ name }], noFit }) => (name === 'ash' ? noFit('Too warm.') : new Map([[name, 4]]));
    const placing = policy(
      { clusterAffinities: [term('first', 'ash'), term('second', 'birch')] },
      { assigner: 'cool' },
    );
    expect(new Hub({ plugins: [{ name: 'cool', assign }] }).plan([fleet, web, placing]).where()).toBe('birch 4');
  });

  test('that is not loaded is named, with the nearest that is', () => {
    const message = (assigner) => planOf(fleet, web, policy({}, { assigner })).binding().message;
    expect(message('chaepest')).toBe('There is no assigner named "chaepest". Did you mean cheapest?');
    expect(message('carbon')).toBe('There is no assigner named "carbon". Load its plugin with --plugin.');
  });

  test('filters and scores clusters under every policy', () => {
    const filter = ({ cluster }) => cluster.name !== 'ash' || 'burns coal';
    const score = ({ cluster }) => (cluster.name === 'cedar' ? 5 : 0);
    const hub = new Hub({ plugins: [{ name: 'green', filter, score }] });
    const placing = policy({ ...DYNAMIC, ...spread(['cluster', 1, 1]) });
    expect(hub.plan([withRoom({ ash: 90, birch: 50, cedar: 9 }), web, placing]).explain().clusters).toMatchObject([
      { name: 'ash', rejectedBy: 'plugin green', why: 'is rejected by green: burns coal' },
      { name: 'birch', placed: false },
      { name: 'cedar', score: 5, replicas: 4 },
    ]);
  });

  test.each([
    [undefined, 'default export'],
    [{ assign() {} }, 'needs a name'],
    [{ name: 'odd', asign() {} }, 'has none of filter, score and assign'],
    [{ name: 'odd', score: 5 }, 'score has to be a function'],
  ])('of the shape %j is refused on loading', (value, message) => {
    expect(() => checkPlugin(value)).toThrow(message);
  });
});
