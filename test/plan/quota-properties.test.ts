import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runs } from '../source/support.ts';
import {
  AGGREGATED,
  CONTAINER,
  cluster,
  DEPLOYMENTS,
  DYNAMIC,
  deployment,
  EQUAL,
  Hub,
  karmada,
  policyFor,
  spread,
  weights,
} from './support.ts';

const CLUSTERS = ['ash', 'birch', 'cedar'];
const APPS = ['api', 'cart', 'web'];
const PLACEMENTS = [{}, spread(['cluster', 1, 2]), EQUAL, DYNAMIC, AGGREGATED, weights({ ash: 4, birch: 1, cedar: 2 })];
const int = (min, max) => fc.integer({ min, max });
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

const setting = (name, value) => fc.tuple(name, value).map(([key, to]) => ({ [key]: to }));
const ofApp = (field) => fc.constantFrom(...APPS.map((app) => `${app} ${field}`));
const edits = fc.oneof(
  setting(ofApp('replicas'), int(0, 9)),
  setting(ofApp('replicas'), int(0, 9)),
  setting(ofApp('cpu'), int(1, 3)),
  setting(ofApp('placement'), int(0, PLACEMENTS.length - 1)),
  setting(ofApp('gone'), fc.boolean()),
  setting(ofApp('override'), fc.constantFrom(undefined, 'cpu', 'count')),
  setting(fc.constantFrom(...CLUSTERS), fc.constantFrom('open', 'drained')),
  setting(fc.constantFrom('cpu', 'pods'), int(0, 30)),
);

const OVERRIDES = { cpu: '/spec/template/spec/containers/0/resources/requests/cpu', count: '/spec/replicas' };

function objectsOf(world) {
  const taintsOf = (name) => (world[name] === 'drained' ? [{ key: 'drain', effect: 'NoExecute' }] : []);
  const apps = APPS.filter((name) => !world[`${name} gone`]).flatMap((name) => {
    const resources = { requests: { cpu: world[`${name} cpu`] ?? 1 } };
    const app = deployment(name, world[`${name} replicas`] ?? 2, {
      pod: { containers: [{ ...CONTAINER, resources }] },
    });
    const path = OVERRIDES[world[`${name} override`]];
    const override =
      path &&
      karmada('OverridePolicy', name, {
        resourceSelectors: [{ ...DEPLOYMENTS, name }],
        targetCluster: { clusterNames: ['birch'] },
        overriders: { plaintext: [{ path, operator: 'replace', value: 4 }] },
      });
    return [app, policyFor(app, PLACEMENTS[world[`${name} placement`] ?? 2]), override || []].flat();
  });
  return [...CLUSTERS.map((name) => cluster(name, { cpu: 500, taints: taintsOf(name) })), ...apps];
}

/** What the clusters run once a plan is carried out, worked out from nothing but the manifests. */
function carriedOut({ plan }, running) {
  const copies = plan.bindings.flatMap((binding) =>
    binding.clusters.map(({ name }) => {
      const id = `${binding.resource.name} ${name}`;
      const { spec } = plan.render(binding, name).manifest ?? {};
      if (!spec) return [id, running.get(id)];
      return [
        id,
        { pods: spec.replicas, cpu: spec.replicas * spec.template.spec.containers[0].resources.requests.cpu },
      ];
    }),
  );
  return new Map(copies);
}

const total = (running, resource) => sum([...running.values()].map((copy) => copy[resource]));
const shares = (binding) => sum(binding?.clusters.map(({ replicas }) => replicas) ?? []);
const placements = ({ plan }) => plan.bindings.map(({ key, reason, clusters }) => [key, reason, clusters]);

function copyOf({ clusters, bindings }) {
  return Object.assign(new Hub(), { clusters, bindings });
}

test('usage never grows past a quota, nothing is taken away for it, and no plan swings', () => {
  const seen = { held: 0, heldAndMoved: 0, errors: 0, over: 0 };
  const histories = fc.array(fc.array(edits, { minLength: 1, maxLength: 3 }), { minLength: 8, maxLength: 8 });
  const property = fc.property(histories, (commits) => {
    const hub = new Hub({ restarts: false });
    let [world, running, last] = [{ cpu: 12, pods: 10 }, new Map(), undefined];
    for (const commit of [[], ...commits]) {
      world = Object.assign({}, world, ...commit);
      const overall = { cpu: world.cpu, pods: world.pods };
      const objects = [...objectsOf(world), karmada('FederatedResourceQuota', 'team', { overall })];
      const free = copyOf(hub).plan(objectsOf(world));
      const reversed = copyOf(hub).plan(objects.toReversed());
      const result = hub.plan(objects);
      expect(placements(reversed)).toEqual(placements(result));

      const [after, unlimited] = [carriedOut(result, running), carriedOut(free, running)];
      const ceiling = (resource) => Math.max(overall[resource], total(running, resource));
      for (const { name, used, over } of result.plan.quotas[0].resources) {
        expect(total(after, name)).toBeLessThanOrEqual(ceiling(name));
        expect(Number(used)).toBe(total(after, name));
        seen.over += Number(over === true);
      }
      const fits = Object.keys(overall).every((resource) => total(unlimited, resource) <= overall[resource]);
      if (fits) expect(placements(result)).toEqual(placements(free));
      for (const binding of result.plan.bindings) {
        const [before, wanted] = [last, free].map((other) => other?.binding(binding.resource.name));
        expect(shares(binding)).toBeGreaterThanOrEqual(Math.min(shares(before), shares(wanted)));
        if (binding.reason !== 'QuotaExceeded') continue;
        seen.held++;
        seen.heldAndMoved += Number(binding.departures.length > 0);
      }
      seen.errors += result.plan.problems.filter(({ severity }) => severity === 'error').length;
      expect(placements(copyOf(hub).plan(objects))).toEqual(placements(result));
      [running, last] = [after, result];
    }
  });
  fc.assert(property, runs(40));
  expect(Object.values(seen)).not.toContain(0);
});
