import { describe, expect, test } from 'vitest';
import { digest } from '../../src/api/object.ts';
import { toYaml } from '../../src/api/yaml.ts';
import { DeadBand, SETTLE_MS } from '../../src/members/nodes/dead-band.ts';
import { PodRecords } from '../../src/members/nodes/records.ts';
import { unschedulableIn, waitingAmong } from '../../src/members/nodes/waiting.ts';
import { asking, node, nodes, podOn } from '../plan/nodes-support.ts';
import { cluster, DYNAMIC, deployment, Hub, object, policy } from '../plan/support.ts';
import { interestIn, statusOf } from '../scheduler/summary.ts';

const roll = (text, below) => Number.parseInt(digest(text, 8), 16) % below;

function roomOn(status, pod) {
  const hub = new Hub();
  hub.clusters = [cluster('ash', { status })];
  return hub.plan([deployment('web', 1, { pod }), policy(DYNAMIC)]).explain().clusters[0].room;
}

describe('a large cluster', () => {
  const members = Array.from({ length: 1000 }, (_, at) =>
    node(`n${at}`, 16, { labels: { zone: `z${at % 3}`, id: `i-${at}` } }),
  );
  const usedOn = (at, round) =>
    at === 0 ? [0, 0] : [6000 + roll(`cpu ${at} ${round}`, 10_000), roll(`memory ${at} ${round}`, 65_536)];
  const statusIn = (round, order = (all) => all) => {
    const pods = members.map((_, at) => {
      const [cpu, memory] = usedOn(at, round);
      return podOn(`n${at}`, 0, { spec: asking({ cpu: `${cpu}m`, memory: `${memory}Mi` }) });
    });
    return statusOf({ nodes: order(members), pods: order(pods) });
  };
  const status = statusIn(0);

  test('has a short summary, whatever the order of its objects', () => {
    expect(toYaml(status).length).toBeLessThan(12_000);
    expect(status.nodeShapes.omittedLabels).toEqual(['id', 'kubernetes.io/hostname', 'metadata.name']);
    expect(statusIn(0, (all) => all.toReversed())).toEqual(status);
  });

  test.each([
    [500, 1024],
    [1000, 4096],
    [2000, 2048],
    [4000, 16_384],
    [15_000, 1024],
  ])('has room for pods of %i millicores and %i MiB to within a tenth', (cpu, memory) => {
    const fitOn = ([usedCpu, usedMemory]) =>
      Math.floor(Math.min((16_000 - usedCpu) / cpu, (65_536 - usedMemory) / memory));
    const exact = members.reduce((sum, _, at) => sum + fitOn(usedOn(at, 0)), 0);
    const room = roomOn(status, asking({ cpu: `${cpu}m`, memory: `${memory}Mi` }));
    expect(Math.abs(room - exact)).toBeLessThanOrEqual(exact / 10);
  });

  test('judges a selector that no workload has yet, and passes one on a label that it left out', () => {
    const roomFor = (nodeSelector) => roomOn(status, asking({ cpu: 15 }, { nodeSelector }));
    expect([roomFor({ zone: 'z0' }), roomFor({ zone: 'z1' }), roomFor({ typo: 'x' }), roomFor({ id: 'i-7' })]).toEqual([
      1, 0, 0, 1,
    ]);
  });

  test('keeps its summary while every pod changes, at each reading for ten minutes', () => {
    const band = new DeadBand();
    // The loads change places, so that the cluster stays as full as it was.
    for (let round = 1; round <= 20; round++) {
      const shifted = (at) => (at === 0 ? 0 : 1 + ((at * (6 * round + 1) * 7 + round) % 999));
      const pods = members.map((_, at) => {
        const [[cpu], [, memory]] = [usedOn(at % 50 ? shifted(at) : at, 0), usedOn(at, 0)];
        return podOn(`n${at}`, 0, { spec: asking({ cpu: `${cpu}m`, memory: `${memory}Mi` }) });
      });
      const measured = statusOf({ nodes: members, pods });
      expect(measured).not.toEqual(status);
      expect(band.settle(measured, status, interestIn(), round * 30_000)).toEqual(status);
    }
  });
});

describe('the stored summary', () => {
  const web = deployment('web', 1);
  const loaded = (...where) => statusOf({ nodes: nodes(2, 4), pods: where.map((name) => podOn(name, 2)) });
  const [apart, together] = [loaded('n0', 'n1'), loaded('n0', 'n0')];
  const settler = (stored) => {
    const band = new DeadBand();
    return (measured, at, ...workloads) => band.settle(measured, stored, interestIn(web, ...workloads), at);
  };

  test('stays while pods go back and forth, and follows once a change has lasted', () => {
    const settle = settler(apart);
    for (let minute = 0; minute < 20; minute++)
      expect(settle(minute % 3 ? together : apart, minute * 60_000)).toEqual(apart);
    settle(apart, 2e6);
    expect(settle(together, 3e6)).toEqual(apart);
    expect(settle(together, 3e6 + SETTLE_MS)).toBe(together);
  });

  test('follows at once a change of use in total, a node, or a quota of the repository', () => {
    const pods = [podOn('n0', 2), podOn('n1', 2)];
    const quota = (namespace) =>
      object('v1', 'ResourceQuota', 'team', { spec: { hard: { pods: '3' } } }, { namespace });
    const changes = [
      loaded('n0'),
      statusOf({ nodes: [node('n0', 4), node('n1', 4, { labels: { pool: 'new' } })], pods }),
      statusOf({ nodes: nodes(2, 4), pods, quotas: [quota('shop')] }),
      {},
    ];
    for (const measured of changes) expect(settler(apart)(measured, 0)).toBe(measured);
    expect(settler(apart)(statusOf({ nodes: nodes(2, 4), pods, quotas: [quota('preview-7')] }), 0)).toEqual(apart);
    expect(settler({ ...apart, nodeShapes: undefined })(apart, 0)).toBe(apart);
  });

  test('follows at once when a commit asks about other pods', () => {
    const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: {} };
    const pod = { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } };
    const shy = deployment('shy', 1, { pod });
    const settle = settler(apart);
    settle(apart, 0);
    const measured = statusOf({ nodes: nodes(2, 4), pods: [podOn('n0', 2), podOn('n1', 2)] }, shy);
    expect(settle(measured, 1, shy)).toBe(measured);
    expect(roomOn(measured, pod)).toBe(0);
  });
});

const UNSCHEDULABLE = {
  type: 'PodScheduled',
  status: 'False',
  reason: 'Unschedulable',
  lastTransitionTime: '2030-01-01T00:00:00Z',
};

test('a pod that awaits the scheduler takes room, and one that it has refused takes none', () => {
  const roomBeside = (status) =>
    roomOn(statusOf({ nodes: nodes(1, 4), pods: [podOn(undefined, 3, { status })] }), asking({ cpu: 1 }));
  expect([roomBeside(undefined), roomBeside({ conditions: [UNSCHEDULABLE] })]).toEqual([1, 4]);
});

describe('unschedulable pods', () => {
  const ownedBy = (kind, name, nodeName, metadata) =>
    podOn(nodeName, 1, {
      ...metadata,
      ownerReferences: [{ kind, name, controller: true }],
      status: nodeName ? undefined : { conditions: [UNSCHEDULABLE] },
    });
  const ofWeb = (hash, nodeName, more) =>
    ownedBy('ReplicaSet', `web-${hash}`, nodeName, { labels: { 'pod-template-hash': hash }, ...more });
  const seen = (members) =>
    unschedulableIn(
      Object.entries(members).map(([name, objects]) => {
        const pods = objects.map((pod) => new PodRecords().of(pod));
        const waiting = waitingAmong(pods, new Set(['Deployment shop/web', 'StatefulSet shop/db']));
        return { cluster: name, waiting, pods: () => pods };
      }),
    );
  const since = [Date.parse(UNSCHEDULABLE.lastTransitionTime)];

  test("are counted for the repository's workloads, without those that are being deleted", () => {
    const going = { deletionTimestamp: '2030-01-01T00:00:00Z' };
    const ash = [
      ofWeb('a', 'n0'),
      ofWeb('a'),
      ofWeb('a', 'n0', going),
      ofWeb('a', undefined, going),
      ownedBy('Job', 'x'),
    ];
    expect(seen({ ash })).toEqual([
      { cluster: 'ash', workload: 'Deployment shop/web', since, bound: 1, runsSomewhere: true },
    ]);
  });

  test('run somewhere only if their own version does', () => {
    const ash = [ofWeb('old', 'n0'), ofWeb('new')];
    expect(seen({ ash, birch: [ofWeb('old', 'n0')] })[0].runsSomewhere).toBe(false);
    expect(seen({ ash, birch: [ofWeb('new', 'n0')] })[0].runsSomewhere).toBe(true);
  });

  test('of a StatefulSet keep every replica up to the last that runs', () => {
    const ash = [undefined, 'n0', undefined].map((nodeName, at) =>
      ownedBy('StatefulSet', 'db', nodeName, { name: `db-${at}` }),
    );
    expect(seen({ ash })[0].bound).toBe(2);
  });
});
