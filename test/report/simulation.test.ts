import { expect, test } from 'vitest';
import { NO_LIVE_STATE } from '../../src/api/repository.ts';
import { Redactor } from '../../src/lib/redact.ts';
import { plan } from '../../src/plan/planner.ts';
import { decideOn } from '../../src/preview/settled.ts';
import { simulate } from '../../src/preview/simulation.ts';
import { lossesBy } from '../../src/report/losses.ts';
import {
  CLUSTERS,
  cluster,
  configMap,
  DIVIDED,
  deployment,
  NOW,
  named,
  on,
  policy,
  repositoryOf,
  shares,
} from './fixtures.ts';

const TAINTS = named('policy.karmada.io/v1alpha1', 'ClusterTaintPolicy', 'down', {
  spec: {
    addOnConditions: [{ conditionType: 'Ready', operator: 'In', statusValues: ['False'] }],
    taints: [{ key: 'down', effect: 'NoExecute' }],
  },
});
const tolerating = (tolerationSeconds) => ({
  ...DIVIDED,
  clusterTolerations: [{ key: 'down', operator: 'Exists', effect: 'NoExecute', tolerationSeconds }],
});

function lose(objects, ...losses) {
  const snapshot = { repository: repositoryOf(objects), live: NO_LIVE_STATE, now: NOW + 700 };
  const lost = losses.map((loss) => loss.split('=')).map(([field, value]) => ({ field, value }));
  return simulate(snapshot, decideOn(snapshot), lost, new Redactor());
}
const impactOn = ({ changes }, name) => changes.find(({ resource }) => resource.name === name);
const WEB = [...CLUSTERS, deployment('web')];

test.each([
  [['region=eu'], ['ash', 'birch']],
  [['provider=aws'], ['ash', 'cedar']],
  [['zone=eu-a'], ['ash', 'birch']],
  [
    ['zone=eu-b', 'cluster=cedar'],
    ['ash', 'cedar'],
  ],
])('losing %s takes %s', (losses, clusters) => {
  expect(lose([...WEB, policy()], ...losses).lostClusters).toEqual(clusters);
});

test('a divided workload would move, but not by itself when nothing taints a cluster', () => {
  const outage = lose([...WEB, policy()], 'region=eu');
  const { before, remaining, after, ...rest } = impactOn(outage, 'web');
  expect([before, remaining, after].map(shares)).toEqual(['ash 2, birch 2, cedar 2', 'cedar 2', 'cedar 6']);
  expect(rest).toMatchObject({ fits: true, survives: true, automatic: false });
  expect(outage.summary).toEqual({ affected: 1, down: 0, replicasLost: 4, automatic: 0, cannotSurvive: 0 });
});

test('each workload moves by itself when its own toleration ends, if it ever does', () => {
  const placements = { now: DIVIDED, soon: tolerating(60), late: tolerating(300), never: tolerating(undefined) };
  const apps = Object.entries(placements).flatMap(([name, placement]) => [deployment(name), policy(placement, name)]);
  const outage = lose([...CLUSTERS, TAINTS, ...apps], 'cluster=ash');
  const delays = Object.keys(placements).map((name) => impactOn(outage, name).automaticAfterSeconds);
  expect(delays).toEqual([0, 60, 300, undefined]);
  expect(shares(impactOn(outage, 'never').after)).toBe('birch 3, cedar 3');
});

test('nothing moves by itself when most of the fleet goes at once, and the reason is given', () => {
  const outage = lose([...WEB, TAINTS, policy()], 'region=eu');
  expect(impactOn(outage, 'web')).toMatchObject({ survives: true, automatic: false });
  expect(outage.notices).toEqual([expect.stringContaining('nothing fails over')]);
});

test('an object with no pods is listed only when its last copy goes', () => {
  const changes = (placement) => lose([...CLUSTERS, configMap('settings'), policy(placement)], 'cluster=ash').changes;
  expect(changes(on('ash', 'birch'))).toEqual([]);
  expect(changes(on('ash'))).toMatchObject([{ resource: { name: 'settings' }, survives: false }]);
});

test('a pinned workload is down and cannot survive, and one elsewhere is not touched', () => {
  const apps = [deployment('api'), policy(on('ash'), 'web'), policy(on('cedar'), 'api')];
  const outage = lose([...WEB, TAINTS, ...apps], 'cluster=ash');
  expect(impactOn(outage, 'web')).toMatchObject({ after: [], fits: false, survives: false, automatic: false });
  expect(impactOn(outage, 'web').message).not.toBe('');
  expect(outage.summary).toMatchObject({ affected: 1, down: 1, cannotSurvive: 1 });
});

test('a whole copy that remains survives, though its spread cannot be kept', () => {
  const spreadConstraints = [{ spreadByField: 'region', minGroups: 2 }];
  const impact = impactOn(lose([...WEB, policy({ spreadConstraints })], 'region=us'), 'web');
  expect(impact).toMatchObject({ fits: false, survives: true });
});

test.each([
  ['dynamic', { dynamicWeight: 'AvailableReplicas' }],
  ['static', undefined],
])('with %s weights, what the other clusters have no room for does not survive', (_name, weightPreference) => {
  const sized = (name) => cluster(name, {}, { resourceSummary: { allocatable: { cpu: '4', pods: '100' } } });
  const replicaScheduling = {
    replicaSchedulingType: 'Divided',
    replicaDivisionPreference: 'Weighted',
    weightPreference,
  };
  const survives = (replicas) => {
    const web = deployment('web', replicas, { resources: { requests: { cpu: '1' } } });
    return impactOn(lose([sized('ash'), sized('birch'), web, policy({ replicaScheduling })], 'cluster=ash'), 'web')
      .survives;
  };
  expect([survives(4), survives(6)]).toEqual([true, false]);
});

test('a workload scaled to zero loses nothing', () => {
  expect(lose([...CLUSTERS, deployment('web', 0), policy(on('ash'))], 'cluster=ash').summary.affected).toBe(0);
});

test('a mistyped or missing value is an error rather than a survival', () => {
  expect(() => lose(WEB, 'cluster=brich')).toThrow('Did you mean birch?');
  expect(() => lose(WEB, 'region=mars')).toThrow('There are: eu, us.');
  const bare = plan({ repository: repositoryOf([cluster('ash')]), live: NO_LIVE_STATE, now: NOW });
  expect(() => lossesBy(bare, 'zone')).toThrow('No cluster has a zone.');
});
