import { describe, expect, test } from 'vitest';
import { timestamp } from '../../src/api/object.ts';
import {
  cluster,
  clusters,
  configMap,
  deployment,
  EQUAL,
  Hub,
  karmada,
  on,
  policy,
  policyFor,
  term,
} from './support.ts';

const fleet = clusters('ash', 'birch', 'cedar');
const web = deployment('web', 6);
const ready = (...statusValues) => [{ conditionType: 'Ready', operator: 'In', statusValues }];
const outage = karmada('ClusterTaintPolicy', 'outage', {
  addOnConditions: ready('False', 'Unknown'),
  removeOnConditions: ready('True'),
  taints: [{ key: 'outage', effect: 'NoExecute' }],
});
const patient = { ...EQUAL, clusterTolerations: [{ key: 'outage', operator: 'Exists', tolerationSeconds: 60 }] };
const drained = (name) => cluster(name, { taints: [{ key: 'drain', effect: 'NoExecute' }] });
const EVENLY = 'ash 2, birch 2, cedar 2';

/** Every plan of these is made by a new planner, so a timer works only if it is stored. */
function running(...objects) {
  const hub = new Hub();
  const plan = (fields) => hub.plan([fleet, ...objects], fields);
  plan();
  return { hub, plan };
}

test('without a taint policy, an unreachable cluster keeps what it has and gets nothing new', () => {
  const settings = configMap('settings');
  const { hub } = running(web, policy(EQUAL), settings, policyFor(settings, on('ash')));
  hub.setReady(false, 'ash');
  hub.wait(86_400);
  const result = hub.plan([fleet, deployment('web', 8), policy(EQUAL), settings, policyFor(settings, on('ash'))]);
  expect([result.where(), result.where('settings')]).toEqual(['ash 2, birch 3, cedar 3', 'ash']);
});

describe('under a ClusterTaintPolicy', () => {
  test('work leaves when the toleration ends, and comes back only on a rebalance', () => {
    const { hub, plan } = running(web, outage, policy(patient));
    hub.setReady(false, 'ash');
    const deadline = hub.now + 60_000;
    expect(plan().plan.replanAt).toBe(deadline);
    hub.wait(59);
    expect([plan().where(), plan().plan.replanAt]).toEqual([EVENLY, deadline]);
    hub.wait(1);
    const moved = plan();
    expect([moved.where(), moved.plan.replanAt]).toEqual(['birch 3, cedar 3', undefined]);
    expect(moved.binding().departures).toMatchObject([
      { cluster: 'ash', reason: 'TaintUntolerated', purgeMode: 'Gracefully' },
    ]);

    for (const isReady of [true, false, true]) {
      hub.setReady(isReady, 'ash');
      expect(plan().where()).toBe('birch 3, cedar 3');
    }
    expect(plan().plan.clusters[0].cluster.spec.taints).toBeUndefined();
    expect(plan().warnings).toEqual([
      expect.stringContaining('failed over from ash, and stays away until a rebalance'),
    ]);
    expect(plan({ rebalance: new Set([moved.binding().key]) }).where()).toBe(EVENLY);
    expect([plan().where(), plan().warnings]).toEqual([EVENLY, []]);
  });

  test('a cluster that flaps within the toleration loses nothing', () => {
    const { hub, plan } = running(web, outage, policy(patient));
    for (let turn = 0; turn < 6; turn++) {
      hub.setReady(turn % 2 === 1, 'ash');
      plan();
      hub.wait(50);
      expect(plan().where()).toBe(EVENLY);
    }
  });

  test('ash fails and recovers, then birch fails: back on ash', () => {
    const { hub, plan } = running(
      web,
      outage,
      policy({ clusterAffinities: [term('main', 'ash'), term('spare', 'birch')] }),
    );
    const after = (isReady, name) => hub.setReady(isReady, name) ?? plan().where();
    expect([after(false, 'ash'), after(true, 'ash'), after(false, 'birch')]).toEqual(['birch 6', 'birch 6', 'ash 6']);
  });

  test('with nowhere to go, work stays', () => {
    const { hub, plan } = running(web, outage, policy(on('ash')));
    hub.setReady(false, 'ash');
    expect(plan().where()).toBe('NoClusterFit: ash 6');
  });

  const stateful = deployment('web', 6, {
    pod: { volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'data' } }] },
  });

  test('a workload with volumes stays, unless a person drains the cluster', () => {
    const { hub, plan } = running(stateful, outage, policy(EQUAL));
    hub.setReady(false, 'ash');
    expect(plan().where()).toBe(EVENLY);
    expect(plan().warnings).toEqual([expect.stringContaining('it has volumes. Set failover in its policy')]);
    expect(hub.plan([fleet.with(0, drained('ash')), stateful, outage, policy(EQUAL)]).where()).toBe('birch 3, cedar 3');
  });

  test('a workload with volumes moves if its policy sets failover, with that purge mode', () => {
    const { hub, plan } = running(
      stateful,
      outage,
      policy(EQUAL, { failover: { cluster: { purgeMode: 'Directly' } } }),
    );
    hub.setReady(false, 'ash');
    expect(plan().binding().departures).toMatchObject([{ cluster: 'ash', purgeMode: 'Directly' }]);
  });

  test('when more than half vanish together nothing moves, and one that stays down gets its full toleration', () => {
    const { hub, plan } = running(web, outage, policy(patient));
    hub.setReady(false, 'ash');
    plan();
    hub.wait(10);
    hub.setReady(false, 'birch');
    hub.wait(3600);
    expect(plan().where()).toBe(EVENLY);
    expect(plan().warnings).toEqual([expect.stringContaining('More than half of the clusters stopped being ready')]);
    hub.setReady(true, 'birch');
    expect(plan().where()).toBe(EVENLY);
    hub.wait(60);
    expect(plan().where()).toBe('birch 3, cedar 3');
  });

  test('clusters that fail an hour apart both fail over', () => {
    const { hub, plan } = running(web, outage, policy(EQUAL));
    hub.setReady(false, 'ash');
    plan();
    hub.wait(3600);
    hub.setReady(false, 'birch');
    expect(plan().where()).toBe('cedar 6');
  });

  test("its taint stays between its two conditions, goes with the policy, and leaves others' taints alone", () => {
    const strict = { ...outage, spec: { ...outage.spec, addOnConditions: ready('False') } };
    const { hub, plan } = running(strict);
    const taints = (result) => result.plan.clusters[0].declaration.spec.taints.map(({ key }) => key);
    hub.clusters[0].spec.taints = [{ key: 'by-hand', effect: 'NoSchedule' }];
    hub.setReady(false, 'ash');
    expect(taints(plan())).toEqual(['by-hand', 'outage']);
    hub.report('ash', { conditions: [{ type: 'Ready', status: 'Unknown' }] });
    expect(taints(plan())).toEqual(['by-hand', 'outage']);
    expect(taints(hub.plan([fleet]))).toEqual(['by-hand']);
  });
});

describe('a drain', () => {
  test('moves work at once, and static weights return when it is lifted', () => {
    const { hub, plan } = running(web, policy(EQUAL));
    expect(hub.plan([fleet.with(0, drained('ash')), web, policy(EQUAL)]).where()).toBe('birch 3, cedar 3');
    expect(plan().where()).toBe(EVENLY);
  });

  test('set by hand on a cluster that is not in Git ends its toleration too', () => {
    const hub = new Hub();
    const objects = [web, policy({ ...EQUAL, clusterTolerations: [{ operator: 'Exists', tolerationSeconds: 60 }] })];
    hub.clusters = fleet.with(0, drained('ash'));
    expect(hub.plan(objects).where()).toBe(EVENLY);
    hub.wait(60);
    expect(hub.plan(objects).where()).toBe('birch 3, cedar 3');
  });

  test('follows when Git drops a cluster', () => {
    const { hub } = running(web, policy(EQUAL));
    const result = hub.plan([fleet.slice(1), web, policy(EQUAL)]);
    expect(result.binding().departures).toMatchObject([{ cluster: 'ash', reason: 'ClusterRemoved' }]);
    expect(result.plan.clusters[0]).toMatchObject({ name: 'ash', removed: true });
  });
});

describe('application failover', () => {
  const failover = { application: { decisionConditions: { tolerationSeconds: 30 }, purgeMode: 'Never' } };
  const placing = policy({ clusterAffinities: [term('main', 'ash'), term('spare', 'birch')] }, { failover });
  const unhealthy = (hub, clusterName, since) => {
    const copy = { clusterName, health: 'Unhealthy', status: { unhealthySince: timestamp(since) } };
    hub.bindings[0].status = { aggregatedStatus: [copy] };
  };

  test('moves a copy that stays unhealthy, and never back to where it failed', () => {
    const { hub, plan } = running(web, placing);
    unhealthy(hub, 'ash', hub.now - 29_000);
    const waiting = plan();
    expect([waiting.where(), waiting.plan.replanAt]).toEqual(['ash 6', hub.now + 1000]);
    unhealthy(hub, 'ash', hub.now - 30_000);
    expect(plan().binding().departures).toMatchObject([
      { cluster: 'ash', reason: 'ApplicationFailure', purgeMode: 'Never' },
    ]);
    unhealthy(hub, 'birch', hub.now - 30_000);
    const stuck = plan();
    expect(stuck.where()).toBe('birch 6');
    expect(stuck.warnings).toEqual([expect.stringContaining('is unhealthy on birch, and has no other cluster')]);
  });

  test('does not go by what an unreachable cluster last said', () => {
    const { hub, plan } = running(web, placing);
    unhealthy(hub, 'ash', hub.now - 60_000);
    hub.setReady(false, 'ash');
    expect(plan().where()).toBe('ash 6');
  });
});
