import fc from 'fast-check';
import { expect, test } from 'vitest';
import { timestamp } from '../../src/api/object.ts';
import { NO_STATE } from '../../src/api/state.ts';
import { DecisionCache, decide } from '../../src/decide/decide.ts';
import { clusterPolicy, objectsIn, on } from '../e2e/objects.ts';
import { AGGREGATED, cluster, DYNAMIC, EQUAL, from, karmada, spread, term, weights } from '../plan/support.ts';
import { runs } from '../source/support.ts';
import { repositoryOf } from './rig.ts';

const NAMES = ['ash', 'birch', 'cedar', 'elm'];
const shop = objectsIn('shop');
const some = fc.subarray(NAMES, { minLength: 1 });

/** Each asks for clusters that it was not offered, or prefers them. */
const PLUGINS = [
  { name: 'anywhere', assign: ({ replicas, options }) => ({ [options.to]: replicas }) },
  { name: 'lure', filter: () => true, score: ({ cluster }) => (cluster.labels.geo === 'eu' ? 0 : 100) },
];

const placements = fc.oneof(
  some.map((names) => on(...names)),
  some.map((names) => weights(Object.fromEntries(names.map((name) => [name, 1])))),
  fc.tuple(some, some).map(([first, fallback]) => ({
    clusterAffinities: [term('first', ...first), term('fallback', ...fallback)],
    ...EQUAL,
  })),
  fc.constantFrom({}, DYNAMIC, AGGREGATED, spread(['cluster', 1, 1]), { ...spread(['cluster', 3, 4]), ...EQUAL }),
);

const steps = fc.record({
  inside: fc.subarray(NAMES),
  down: fc.subarray(NAMES, { maxLength: 3 }),
  placement: placements,
  isRootsPolicy: fc.boolean(),
  assignTo: fc.option(fc.constantFrom(...NAMES), { freq: 2 }),
  version: fc.integer({ min: 1, max: 3 }),
  replicas: fc.integer({ min: 1, max: 9 }),
  exportedBy: fc.constantFrom(undefined, 'eu', 'root'),
  consumers: fc.subarray(NAMES),
});

function objectsOf({ inside, placement, isRootsPolicy, assignTo, version, replicas, exportedBy, consumers }) {
  const using = (name) => ({
    image: `web:${version}`,
    container: { envFrom: [{ configMapRef: { name } }], resources: { requests: { cpu: '1' } } },
  });
  // Each version has config of its own, so that an older one has objects that Git lacks.
  const web = shop.deployment('web', replicas, using(`config-${version}`));
  const own = [web, shop.configMap(`config-${version}`), shop.service('web'), shop.multiIngress('door', 'web')];
  const settings = { propagateDeps: true, failover: { cluster: { purgeMode: 'Directly' } } };
  const policy = (isRootsPolicy ? clusterPolicy : shop.policy)('web', [web, shop.service('web')], placement, settings);
  if (assignTo)
    policy.metadata.annotations = {
      'berth.dev/assigner': 'anywhere',
      'berth.dev/assigner-options': JSON.stringify({ to: assignTo }),
    };
  const exported = shop.multiService('web', { consumerClusters: consumers.map((name) => ({ name })) });
  const leader = shop.deployment('leader', 1, using(`config-${version}`));
  const everywhere = clusterPolicy('leader', leader, {}, { propagateDeps: true, priority: 1 });
  everywhere.spec.resourceSelectors[0].name = 'leader';
  return [
    ...NAMES.map((name) => cluster(name, { cpu: 4, labels: { geo: inside.includes(name) ? 'eu' : 'us' } })),
    karmada('ClusterTaintPolicy', 'down', {
      addOnConditions: [{ conditionType: 'Ready', operator: 'In', statusValues: ['False'] }],
      removeOnConditions: [{ conditionType: 'Ready', operator: 'In', statusValues: ['True'] }],
      taints: [{ key: 'down', effect: 'NoExecute' }],
    }),
    leader,
    everywhere,
    ...from('eu', own, karmada('RolloutPolicy', 'slow', { stages: [{ name: 'all', maxClusters: 1, soak: '100h' }] })),
    ...(isRootsPolicy ? [policy] : from('eu', policy)),
    ...(exportedBy === 'root' ? [exported] : from('eu', exportedBy ? exported : [])),
  ];
}

test.each([
  ['source', {}],
  ['tenant', { namespaces: ['shop'] }],
])("nothing puts a %s's object outside its clusters", (_, kind) => {
  const sources = [{ name: 'eu', path: 'eu', clusters: { labelSelector: { matchLabels: { geo: 'eu' } } }, ...kind }];
  const seen = new Set();
  const check = (history) => {
    const cache = new DecisionCache(PLUGINS);
    let stored = { clusters: [], bindings: [], state: NO_STATE, pauses: [] };
    for (const [index, step] of history.flatMap((one) => [one, one]).entries()) {
      const now = index * 3_600_000;
      const probed = NAMES.map((name) => {
        const ready = {
          type: 'Ready',
          status: step.down.includes(name) ? 'False' : 'True',
          lastTransitionTime: timestamp(now - 1_800_000),
        };
        return cluster(name, { status: { conditions: [ready] } });
      });
      const desired = { repository: repositoryOf(objectsOf(step), { sources }), revision: `r${index}` };
      const { plan, changes, state, versions } = decide(
        desired,
        { stored: { ...stored, clusters: probed }, copies: new Map() },
        now,
        cache,
      );
      const works = changes.bindings
        .filter(({ resource }) => resource.name !== 'leader')
        .flatMap((change) => change.works);
      const written = works.filter(({ verb }) => verb === 'apply');
      const reached = [
        ...written.map((work) => work.cluster),
        ...plan.bindings.flatMap(({ sourceName, clusters }) => (sourceName ? clusters.map(({ name }) => name) : [])),
        ...plan.services.flatMap(({ providers, consumers }) => [...providers, ...consumers]),
        ...plan.ingresses.flatMap(({ serviceLocations }) => serviceLocations.flatMap(({ clusters }) => clusters)),
      ];
      expect(reached.filter((name) => !step.inside.includes(name))).toEqual([]);
      if (written.some(({ staging }) => staging?.isBehind)) seen.add('an older version');
      if (plan.services.some(({ consumers }) => consumers.length > 0)) seen.add('a consumer');
      if (plan.bindings.some(({ affinityName }) => affinityName === 'fallback')) seen.add('a fallback');
      if (plan.bindings.some(({ departures }) => departures.some(({ reason }) => reason === 'TaintUntolerated')))
        seen.add('a failover');
      if (plan.bindings.some(({ message }) => message.includes('anywhere'))) seen.add('a refused plugin');
      stored = { ...stored, state, versions, bindings: changes.bindings.flatMap(({ record }) => record ?? []) };
    }
  };
  fc.assert(fc.property(fc.array(steps, { minLength: 2, maxLength: 4 }), check), runs(60));
  expect([...seen].sort()).toEqual(['a consumer', 'a failover', 'a fallback', 'a refused plugin', 'an older version']);
});
