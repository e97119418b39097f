import { describe, expect, test } from 'vitest';
import { NO_LIVE_STATE, plan } from '../../src/index.ts';
import { read } from '../source/support.ts';
import { together, workload } from './apps.ts';
import { HUBS, KarmadaHub } from './karmada-hub.ts';
import { CONTAINER, clusters, EQUAL, Hub, karmada, object, planOf, template, term } from './support.ts';

const fleet = clusters('ash', 'birch');
const INIT = '/spec/template/spec/initContainers/0/image';
const MIRROR = { component: 'Registry', operator: 'replace', value: 'mirror.example' };
const TAG = { component: 'Tag', operator: 'replace', value: '2.0' };
const helper = { name: 'wait', image: 'busybox:1.36' };

const overriding = (overriders, targetCluster = { clusterNames: ['ash'] }) =>
  karmada('OverridePolicy', 'local', { overrideRules: [{ targetCluster, overriders }] });
const images = (...imageOverrider) => overriding({ imageOverrider });
const withInit = (container) => together([workload('web', { pod: { initContainers: [container] } })], {});
const cron = (pod) =>
  object('batch/v1', 'CronJob', 'web', { spec: { jobTemplate: { spec: { template: template(pod) } } } });

test("an init container keeps its image, as it does under Karmada, and the warning's predicate reaches it", () => {
  const result = planOf(fleet, withInit(helper), images(MIRROR));
  const { containers, initContainers } = result.render('ash').manifest.spec.template.spec;
  expect([containers[0].image, initContainers[0].image]).toEqual(['mirror.example/shop/app:1.0', helper.image]);
  const [, path] = /predicate: \{path: (\S+)\}/.exec(result.warnings[0]);
  const mended = planOf(fleet, withInit(helper), images(MIRROR, { ...MIRROR, predicate: { path } }));
  expect(mended.render('ash').manifest.spec.template.spec.initContainers[0].image).toBe('mirror.example/busybox:1.36');
});

describe.each(HUBS)('planning %s', (_, Kind) => {
  const warningsOf = (...objects) => new Kind().plan([fleet, ...objects]).warnings;
  const pod = object('v1', 'Pod', 'web', template({ ephemeralContainers: [helper] }));
  const pool = object('example.com/v1', 'Pool', 'web', { spec: { workers: [template()] } });

  test.each([
    [INIT, withInit(helper), [MIRROR]],
    [INIT, withInit(helper), [MIRROR, { ...TAG, predicate: { path: INIT } }]],
    [INIT, withInit({ name: 'migrate', image: CONTAINER.image }), [TAG]],
    ['/spec/ephemeralContainers/0/image', together([pod], {}), [MIRROR]],
    ['/spec/workers/0/spec/containers/0/image', together([pool], {}), [MIRROR]],
  ])('an image override that misses %s gives the predicate to add (%#)', (path, objects, edits) => {
    const [text, ...others] = warningsOf(objects, images(...edits));
    expect(text).toMatch(/keeps its image on ash\. The \w+ override of OverridePolicy shop\/local/);
    expect(text).toContain(`predicate: {path: ${path}}`);
    expect(others).toEqual([]);
  });

  test.each([
    ['a predicate covers it', helper, images(MIRROR, { ...MIRROR, predicate: { path: INIT } })],
    ['it is from that registry already', { ...helper, image: 'mirror.example/busybox' }, images(MIRROR)],
    ['the tag is for another program', helper, images(TAG)],
    [
      'a patch sets it',
      helper,
      overriding({
        imageOverrider: [MIRROR],
        plaintext: [{ path: INIT, operator: 'replace', value: 'own.example/b' }],
      }),
    ],
  ])('there is no warning when %s', (_, container, override) => {
    expect(warningsOf(withInit(container), override)).toEqual([]);
  });

  const nowhere = { labelSelector: { matchLabels: { env: 'prdo' } } };
  const placed = (placement) => together([workload('web')], placement);
  const staticWeightList = [nowhere, {}].map((targetCluster) => ({ targetCluster, weight: 1 }));
  const taints = [{ key: 'down', effect: 'NoSchedule' }];
  test.each([
    ['spec.overrideRules[0].targetCluster', [placed({}), overriding({}, nowhere)]],
    ['spec.overrideRules[0].targetCluster', [placed({}), overriding({}, { exclude: ['ash', 'birch'] })]],
    [
      'spec.targetCluster',
      [placed({}), karmada('ClusterOverridePolicy', 'o', { targetCluster: nowhere, overriders: {} })],
    ],
    ['spec.targetClusters', [placed({}), karmada('ClusterTaintPolicy', 'down', { targetClusters: nowhere, taints })]],
    ['spec.placement.clusterAffinity', [placed({ clusterAffinity: nowhere })]],
    [
      'clusterAffinities[1]',
      [placed({ clusterAffinities: [term('first', 'ash'), { affinityName: 'b', ...nowhere }] })],
    ],
    [
      'staticWeightList[0].targetCluster',
      [placed({ replicaScheduling: { ...EQUAL.replicaScheduling, weightPreference: { staticWeightList } } })],
    ],
  ])('%s that matches no cluster is warned of (%#)', (field, objects) => {
    expect(warningsOf(...objects)).toEqual([expect.stringContaining(`${field} matches no cluster`)]);
  });

  test('a misspelt name is warned of once', () => {
    const warnings = warningsOf(placed({}), overriding({}, { clusterNames: ['ahs'] }));
    expect(warnings).toEqual([expect.stringContaining('names the cluster ahs')]);
  });
});

test("Berth reaches a CronJob's containers and Karmada does not, and neither reaches its init containers", () => {
  const pathsUnder = (Kind) =>
    new Kind()
      .plan([fleet, together([cron({ initContainers: [helper] })], {}), images(MIRROR)])
      .warnings.map((text) => /path: \/spec\/jobTemplate\/spec\/template\/spec\/(\w+)/.exec(text)[1])
      .sort();
  expect([pathsUnder(Hub), pathsUnder(KarmadaHub)]).toEqual([['initContainers'], ['containers', 'initContainers']]);
});

test('the warning of a targetCluster has its file and line', async () => {
  const repository = await read({
    'fleet.json': JSON.stringify({ ...fleet[0], status: undefined }),
    'override.yaml': `apiVersion: policy.karmada.io/v1alpha1
kind: ClusterOverridePolicy
metadata: {name: local}
spec:
  overrideRules:
    - overriders: {}
      targetCluster: {labelSelector: {matchLabels: {env: prdo}}}
`,
  });
  const { problems } = plan({ repository, live: NO_LIVE_STATE, now: 0 });
  expect(problems).toMatchObject([{ severity: 'warning', file: 'override.yaml', line: 7 }]);
});
