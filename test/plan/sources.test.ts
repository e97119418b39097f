import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { capabilitiesOf } from '../../src/api/capabilities.ts';
import { explain } from '../../src/index.ts';
import { bindingsBySource } from '../../src/plan/sources/parts.ts';
import {
  aimedAt,
  cluster,
  configMap,
  DEPLOYMENTS,
  deployment,
  EQUAL,
  from,
  Hub,
  karmada,
  object,
  on,
  policy,
  policyFor,
  selecting,
  spread,
} from './support.ts';

const inEnv = (name, env, spec = {}) => cluster(name, { labels: { env }, ...spec });
const FLEET = [inEnv('ash', 'staging'), inEnv('birch', 'production'), inEnv('cedar', 'production')];
const SOURCES = [aimedAt('staging'), aimedAt('production')];
const hubOf = (sources = SOURCES, options = {}) => new Hub({ config: { sources }, ...options });
const shown = ({ plan }, name = 'web') =>
  bindingsBySource(plan)
    .filter(({ resource }) => resource.name === name)
    .map(
      ({ sourceName = 'root', clusters }) =>
        `${sourceName}: ${clusters.map((to) => [to.name, to.replicas].join(' ').trim()).join(', ')}`,
    );
const errorsOf = ({ plan }) => plan.problems.filter(({ severity }) => severity === 'error');
const labelled = (value) => ({
  overrideRules: [{ overriders: { labelsOverrider: [{ operator: 'add', value: { by: value } }] } }],
});

describe('placing sources', () => {
  const WEBS = [...from('staging', deployment('web', 1)), ...from('production', deployment('web', 4))];

  test("with no policy, an object is Duplicated on its source's clusters, under one binding", () => {
    const result = hubOf().plan([...FLEET, ...WEBS]);
    expect(shown(result)).toEqual(['production: birch 4, cedar 4', 'staging: ash 1']);
    expect([result.plan.bindings.length, result.where(), result.warnings]).toEqual([1, 'ash 1, birch 4, cedar 4', []]);
    expect(result.render('ash').manifest.spec.replicas).toBe(1);
    const why = explain(result.plan, result.binding().key, 'staging');
    expect([why.source, why.clusters.map(({ rejectedBy }) => rejectedBy)]).toEqual([
      'staging',
      [undefined, 'source', 'source'],
    ]);
  });

  test("the root's policies apply to each source by itself, and a source's come first and stay at home", () => {
    expect(shown(hubOf().plan([...FLEET, ...WEBS, policy(EQUAL)]))).toEqual([
      'production: birch 2, cedar 2',
      'staging: ash 1',
    ]);
    const own = from('production', policy(on('cedar'), { kind: 'ClusterPropagationPolicy' }));
    const result = hubOf().plan([...FLEET, ...WEBS, policy(EQUAL, { priority: 9 }), ...own]);
    expect(shown(result)).toEqual(['production: cedar 4', 'staging: ash 1']);
    expect(explain(result.plan, result.binding().key, 'production').policies[1].why).toMatch(/source comes first/);
  });

  test("a source's overrides have the last word, on its own objects only", () => {
    const overrides = [
      karmada('OverridePolicy', 'z', labelled('root')),
      ...from('staging', karmada('ClusterOverridePolicy', 'a', labelled('own'))),
    ];
    const result = hubOf().plan([...FLEET, ...WEBS, ...overrides]);
    expect(['ash', 'birch'].map((name) => result.render(name).manifest.metadata.labels.by)).toEqual(['own', 'root']);
  });

  test("the root's config and Namespace follow every source, unless a source has its own", () => {
    const pod = { volumes: [{ name: 'v', configMap: { name: 'settings' } }] };
    const webs = ['staging', 'production'].flatMap((name) => from(name, deployment('web', 1, { pod })));
    const namespace = object('v1', 'Namespace', 'shop', {}, { namespace: undefined });
    const own = from('staging', configMap('settings', { debug: 'yes' }));
    const result = hubOf().plan([
      ...FLEET,
      ...webs,
      ...own,
      namespace,
      configMap('settings'),
      policy({}, { propagateDeps: true }),
    ]);
    expect([shown(result, 'settings'), shown(result, 'shop'), result.warnings]).toEqual([
      ['root: birch, cedar', 'staging: ash'],
      ['root: ash, birch, cedar'],
      [],
    ]);
  });

  test("a Service goes with its own source's pods", () => {
    const template = { metadata: { labels: { app: 'web' } }, spec: { containers: [] } };
    const pods = object('apps/v1', 'Deployment', 'web', { spec: { replicas: 1, template } });
    const service = object('v1', 'Service', 'front', { spec: { selector: { app: 'web' } } });
    const both = policy(spread(['cluster', 1, 1]), { resourceSelectors: [DEPLOYMENTS, selecting(service)] });
    const result = hubOf().plan([
      ...FLEET,
      both,
      ...from('staging', pods, service),
      ...from('production', pods, service),
    ]);
    expect([shown(result, 'front'), result.warnings]).toEqual([
      shown(result).map((line) => line.replace(' 1', '')),
      [],
    ]);
  });

  test('a MultiClusterService in each source joins only its own clusters', () => {
    const exported = [
      object('v1', 'Service', 'web', { spec: {} }),
      karmada('MultiClusterService', 'web', { types: ['CrossCluster'] }),
    ];
    const { plan } = hubOf().plan([...FLEET, ...from('staging', exported), ...from('production', exported)]);
    expect(plan.services.map(({ sourceName, providers, consumers }) => [sourceName, providers, consumers])).toEqual([
      ['production', ['birch', 'cedar'], ['birch', 'cedar']],
      ['staging', ['ash'], ['ash']],
    ]);
  });

  test('a source with no cluster places nothing, and says so once', () => {
    const result = hubOf([aimedAt('staging', 'stagin')]).plan([
      ...FLEET,
      ...from('staging', configMap('a'), configMap('b')),
    ]);
    expect([result.plan.bindings, result.warnings]).toEqual([
      [],
      ['Source staging: matches no cluster, so its objects go nowhere.'],
    ]);
  });

  test('two sources may put one object on one cluster only if they agree', () => {
    const sources = [aimedAt('production'), { name: 'all', path: 'all' }];
    const production = from('production', configMap('web', { a: '1' }));
    const agreed = hubOf(sources).plan([...FLEET, ...production, ...from('all', configMap('web', { a: '1' }))]);
    expect([agreed.where(), agreed.warnings]).toEqual(['ash, birch, cedar', []]);
    const result = hubOf(sources).plan([...FLEET, ...production, ...from('all', configMap('web', { a: '2' }))]);
    expect(errorsOf(result)).toMatchObject([
      {
        message: expect.stringMatching(
          /both the source all \(all\/web.yaml\) and the source production \(production\/web.yaml\) put it on birch, cedar/,
        ),
        clusters: ['birch', 'cedar'],
      },
    ]);
    expect([result.render('ash').manifest.data, result.render('birch').held]).toEqual([
      { a: '2' },
      expect.stringMatching(/they differ/),
    ]);
  });

  test('a selector with a wildcard points to sources', () => {
    const all = policy({}, { resourceSelectors: [{ apiVersion: '*', kind: '*' }] });
    expect(hubOf([]).plan([...FLEET, all]).warnings).toEqual([
      expect.stringMatching(/no wildcards.*under sources in berth.yaml/),
    ]);
  });

  test("a chart's object goes where it is rendered, as it is rendered there, and waits for a new version's render", () => {
    const [hub, versions] = [hubOf(), { ash: 'v1.30.0', birch: 'v1.34.0', cedar: 'v1.35.0' }];
    hub.plan(FLEET);
    for (const [name, kubernetesVersion] of Object.entries(versions)) hub.report(name, { kubernetesVersion });
    const idOf = (name) => capabilitiesOf(hub.clusters.find(({ metadata }) => metadata.name === name)).id;
    const [old, recent] = [configMap('web', { api: 'old' }), configMap('web', { api: 'new' })];
    const chart = { object: old, renditions: { [idOf('ash')]: null, [idOf('birch')]: old, [idOf('cedar')]: recent } };
    const result = hub.plan([...FLEET, chart, policyFor(old)]);
    expect([result.where(), result.render('cedar').manifest.data]).toEqual(['birch, cedar', { api: 'new' }]);
    for (const name of ['ash', 'birch']) hub.report(name, { kubernetesVersion: 'v1.36.0' });
    const upgraded = hub.plan([...FLEET, chart, policyFor(old)]);
    expect([upgraded.where(), upgraded.render('birch').held, errorsOf(upgraded)]).toEqual([
      'birch, cedar',
      expect.stringMatching(/yet to be rendered/),
      [],
    ]);
  });
});

describe('over random fleets and sources', () => {
  const NAMES = ['ash', 'birch', 'cedar', 'dogwood'];
  const ENVS = ['a', 'b', 'c'];
  const PLACEMENTS = [undefined, {}, EQUAL, { ...EQUAL, ...spread(['cluster', 1, 1]) }, on('ash', 'birch')];
  const POD = { volumes: [{ name: 'v', configMap: { name: 'settings' } }] };
  const STATE = fc.record({
    envs: fc.array(fc.constantFrom(...ENVS), { minLength: 4, maxLength: 4 }),
    drained: fc.subarray(NAMES, { maxLength: 1 }),
    apps: fc.array(fc.record({ replicas: fc.integer({ min: 1, max: 5 }), placement: fc.constantFrom(...PLACEMENTS) }), {
      minLength: 3,
      maxLength: 3,
    }),
    present: fc.subarray(ENVS, { minLength: 1 }),
  });
  const objectsOf = ({ envs, drained, apps, present }, prefix = '') => [
    ...NAMES.map((name, index) =>
      inEnv(name, envs[index], { taints: drained.includes(name) ? [{ key: 'drain', effect: 'NoExecute' }] : [] }),
    ),
    ...present.flatMap((env) => {
      const { replicas, placement } = apps[ENVS.indexOf(env)];
      const job = object('batch/v1', 'Job', 'once', { spec: { parallelism: 2, template: { spec: {} } } });
      const own = placement
        ? [policy(placement, { propagateDeps: true, resourceSelectors: [DEPLOYMENTS, selecting(job)] })]
        : [];
      return from(prefix + env, deployment('web', replicas, { pod: POD }), configMap('settings', { env }), job, own);
    }),
  ];
  const sourcesOf = (prefix = '') => ENVS.map((env) => aimedAt(prefix + env, env));
  const placesOf = ({ plan }) => plan.bindings.map(({ key, clusters }) => [key, clusters]);

  test('nothing passes its source, a second plan moves nothing, and nor does renaming every source', () => {
    const property = fc.property(fc.array(STATE, { minLength: 1, maxLength: 4 }), (states) => {
      const [cold, warm] = [hubOf(sourcesOf()), hubOf(sourcesOf(), { restarts: false })];
      let last;
      for (const state of states) {
        const objects = objectsOf(state);
        last = cold.plan(objects);
        expect(placesOf(warm.plan(objects))).toEqual(placesOf(last));
        for (const { sourceName, clusters } of bindingsBySource(last.plan)) {
          for (const { name } of clusters) expect(state.envs[NAMES.indexOf(name)]).toBe(sourceName);
        }
        expect([placesOf(cold.plan(objects)), errorsOf(last)]).toEqual([placesOf(last), []]);
        const records = cold.bindings;
        cold.plan(objects);
        expect(cold.bindings).toEqual(records);
        warm.plan(objects);
      }
      cold.config = { ...cold.config, sources: sourcesOf('new-') };
      expect(placesOf(cold.plan(objectsOf(states.at(-1), 'new-')))).toEqual(placesOf(last));
    });
    fc.assert(property, { seed: 14, numRuns: 100 });
  });
});
