import { expect, test } from 'vitest';
import { cluster, clusters, Hub, karmada, object, on, planOf, policyFor } from './support.ts';

const fleet = clusters('ash', 'birch', 'cedar');
const service = object('v1', 'Service', 'web');
const remedy = (spec, name = 'block') => karmada('Remedy', name, { actions: ['TrafficControl'], ...spec });
const shared = (spec) => karmada('MultiClusterService', 'web', { types: ['CrossCluster'], ...spec });
const dns = (operator, conditionStatus) => ({
  clusterConditionMatch: { conditionType: 'Dns', operator, conditionStatus },
});
const blocked = ({ plan }) => plan.clusters.filter(({ remedyActions }) => remedyActions.length).map(({ name }) => name);

test.each([
  [{}, ['ash', 'birch', 'cedar']],
  [{ clusterAffinity: { clusterNames: ['birch'] } }, ['birch']],
  [{ decisionMatches: [dns('Equal', 'False')] }, ['ash']],
  [{ decisionMatches: [dns('NotEqual', 'False')] }, ['birch']],
  [{ decisionMatches: [dns('Equal', 'False'), dns('Equal', 'True')] }, ['ash', 'birch']],
])('the Remedy %j fires on %j', (spec, expected) => {
  const saying = (name, status) => cluster(name, { status: { conditions: [{ type: 'Dns', status }] } });
  expect(blocked(planOf(saying('ash', 'False'), saying('birch', 'True'), fleet[2], remedy(spec)))).toEqual(expected);
});

test("actions are a sorted union, and only Berth's own clear when their Remedy goes", () => {
  const hub = new Hub();
  const actions = (...objects) => hub.plan([fleet, objects]).plan.clusters[0].remedyActions;
  actions();
  hub.report('ash', { remedyActions: ['Page'] });
  expect(actions(remedy(), remedy({ actions: ['Alert'] }, 'alert'))).toEqual(['Alert', 'Page', 'TrafficControl']);
  expect(actions()).toEqual(['Page']);
});

test('a MultiClusterService places its Service ahead of any policy, and an empty list is every cluster', () => {
  const sides = { providerClusters: [{ name: 'ash' }], consumerClusters: [{ name: 'birch' }] };
  const result = planOf(fleet, service, shared(sides), policyFor(service, on('cedar')));
  expect(result.where()).toBe('ash, birch');
  expect(result.explain().policies).toMatchObject([{ won: false, why: 'the MultiClusterService comes first' }]);

  const hub = new Hub();
  const open = shared({ providerClusters: sides.providerClusters });
  hub.plan([fleet.slice(0, 2), service, open]);
  const joined = hub.plan([fleet, service, open]);
  expect(joined.where()).toBe('ash, birch, cedar');
  expect(joined.plan.services).toMatchObject([{ providers: ['ash'], consumers: ['ash', 'birch', 'cedar'] }]);
});

test('a MultiClusterIngress follows its backends with its TLS Secrets, and stays when a backend is mistyped', () => {
  const ingress = (name) =>
    karmada('MultiClusterIngress', 'door', { defaultBackend: { service: { name } }, tls: [{ secretName: 'keys' }] });
  const blocks = remedy({ clusterAffinity: { clusterNames: ['birch', 'cedar'] } });
  const rest = [fleet, service, policyFor(service, on('ash', 'birch')), object('v1', 'Secret', 'keys'), blocks];
  const hub = new Hub();
  const result = hub.plan([...rest, ingress('web')]);
  expect([result.where('door', 'Ingress'), result.where('keys')]).toEqual(['ash, birch', 'ash, birch']);
  expect(result.plan.ingresses).toMatchObject([
    { serviceLocations: [{ name: 'web', clusters: ['ash', 'birch'] }], trafficBlockClusters: ['birch'] },
  ]);
  expect(hub.plan([...rest, ingress('wbe')]).where('door')).toBe('NoClusterFit: ash, birch');
});
