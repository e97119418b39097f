import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { configSchema } from '../../src/api/config.ts';
import { storedFrom } from '../../src/preview/settled.ts';
import { cluster, clusterPolicy, objectsIn, on, weighted } from '../e2e/objects.ts';
import { decideSeeing } from '../support/decide.ts';

const { configMap, deployment, claim, policy } = objectsIn('shop');
const NOW = Date.parse('2030-01-01T00:00:00Z');
const CLUSTERS = ['ash', 'birch'].map((name) => cluster(name));
const maps = (count) => Array.from({ length: count }, (_, index) => configMap(`map-${index}`));
const onAsh = policy('all', [configMap('x'), deployment('x'), claim('x')], on('ash'));
const HEALTHY = { applied: true, health: 'Healthy', replicas: Infinity };

/** Passes over one store of bindings, as a hub keeps them. A copy that was told to go has gone by the next pass. */
function fleet(settings = {}) {
  let bindings = [];
  const gone = new Set();
  return (objects, { config = configSchema.parse(settings), approvals, observe } = {}) => {
    const sourced = [...CLUSTERS, ...objects].map((object) => ({ object, file: 'fleet.yaml', line: 1 }));
    const desired = { repository: { config, objects: sourced }, approvals };
    const { changes, holds } = decideSeeing(
      desired,
      { stored: storedFrom({ clusters: [], bindings }), gone },
      NOW,
      observe,
    );
    bindings = changes.bindings.flatMap(({ record }) => (record ? [JSON.parse(JSON.stringify(record))] : []));
    const done = { apply: [], keep: [], remove: [], release: [] };
    for (const { key, resource, works } of changes.bindings) {
      for (const { verb, cluster: name, replicas, waits } of works) {
        done[verb].push(`${name} ${resource.name}${verb === 'apply' && waits ? ` at ${replicas}` : ''}`);
        if (verb !== 'keep') gone[verb === 'apply' ? 'delete' : 'add'](`${name} ${key}`);
      }
    }
    return { ...done, hold: holds[0] };
  };
}

describe('the removal gate', () => {
  test.each([
    [10, 5, false],
    [10, 6, true],
    [24, 6, false],
    [23, 6, true],
    [1, 1, true],
  ])('of %i objects, removing %i is held: %s', (total, removed, held) => {
    const pass = fleet();
    pass([onAsh, ...maps(total)]);
    const { remove, hold } = pass([onAsh, ...maps(total - removed)]);
    expect([remove.length, hold?.items.length]).toEqual(held ? [0, removed] : [removed, undefined]);
  });

  test('berth.yaml changes the budget', () => {
    const pass = fleet({ removals: { maxObjects: 8 } });
    pass([onAsh, ...maps(10)]);
    expect(pass([onAsh, ...maps(2)]).remove).toHaveLength(8);
  });

  test('an id approves its own set and no larger one', () => {
    const pass = fleet();
    pass([onAsh, ...maps(20)]);
    const { id } = pass([onAsh, ...maps(13)]).hold;
    const larger = pass([onAsh, ...maps(12)]).hold;
    expect(larger.id).not.toBe(id);
    expect(pass([onAsh, ...maps(12)], { approvals: [id] }).remove).toEqual([]);
    expect(pass([onAsh, ...maps(12)], { approvals: [larger.id] }).remove).toHaveLength(8);
  });

  test('objects that arrive later do not dilute a hold', () => {
    const pass = fleet();
    pass([onAsh, ...maps(7)]);
    const { id } = pass([onAsh, ...maps(1)]).hold;
    const crowd = [onAsh, ...maps(1), ...maps(60).slice(7)];
    pass(crowd);
    expect(pass(crowd)).toMatchObject({ remove: [], hold: { id } });
  });

  test('whatever the commits, nothing in the plan goes, and no pass takes more than the budget', () => {
    const commit = fc.subarray(maps(30));
    const property = fc.property(fc.array(commit, { minLength: 2, maxLength: 6 }), (commits) => {
      const pass = fleet();
      let recorded = 0;
      for (const objects of commits) {
        const { apply, keep, remove } = pass([onAsh, ...objects]);
        expect(apply.toSorted()).toEqual(objects.map(({ metadata }) => `ash ${metadata.name}`).sort());
        expect(remove.length).toBeLessThanOrEqual(objects.length === 0 ? 0 : Math.max(5, recorded / 4));
        recorded = apply.length + keep.length + remove.length;
      }
    });
    fc.assert(property, { seed: 5, numRuns: 60 });
  });
});

describe('order', () => {
  const annotations = { 'berth.dev/on-removal': 'delete' };
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', annotations } };
  const elsewhere = objectsIn('other');
  const rest = [elsewhere.configMap('stays'), elsewhere.policy('all', configMap('x'), on('birch'))];
  const shop = [namespace, clusterPolicy('namespaces', namespace, on('ash')), onAsh, configMap('settings')];

  test('a workload leaves first, then what it may use, then its namespace', () => {
    const pass = fleet();
    pass([...rest, ...shop, deployment('web', 1)]);
    expect([1, 2, 3, 4].map(() => pass(rest).remove)).toEqual([['ash web'], ['ash settings'], ['ash shop'], []]);
  });

  test('a namespace that opted in is not deleted over a claim that did not', () => {
    const pass = fleet();
    pass([...rest, ...shop, deployment('web', 1), claim('data')]);
    const passes = [1, 2, 3].map(() => pass(rest));
    expect(passes.flatMap(({ remove }) => remove)).toEqual(['ash web', 'ash settings']);
    expect(passes.flatMap(({ release }) => release).sort()).toEqual(['ash data', 'ash shop']);
  });
});

describe('moves', () => {
  const placed = (weights) => [deployment('web', 6), policy('web', deployment('web'), weighted(weights))];
  const seeing = (birch) => ({ observe: (name) => (name === 'birch' ? birch : HEALTHY) });

  test('a share shrinks only once the one that grows is healthy at its new size', () => {
    const pass = fleet();
    pass(placed({ ash: 2, birch: 1 }));
    const next = placed({ ash: 1, birch: 2 });
    const waiting = ['ash web at 4', 'birch web'];
    expect(pass(next, seeing({ ...HEALTHY, replicas: 2 })).apply).toEqual(waiting);
    expect(pass(next, seeing({ ...HEALTHY, health: 'Progressing' })).apply).toEqual(waiting);
    expect(pass(next, seeing(undefined)).apply).toEqual(waiting);
    expect(pass(next, seeing(HEALTHY)).apply).toEqual(['ash web', 'birch web']);
  });

  test('a move that is reverted half-way keeps the old copy and drops the new', () => {
    const pass = fleet();
    pass(placed({ ash: 1 }));
    const sick = seeing({ ...HEALTHY, health: 'Progressing' });
    expect(pass(placed({ birch: 1 }), sick)).toMatchObject({ apply: ['birch web'], keep: ['ash web'] });
    expect(pass(placed({ ash: 1 }), sick)).toMatchObject({ apply: ['ash web'], remove: ['birch web'] });
  });
});
