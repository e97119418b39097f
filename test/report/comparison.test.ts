import { describe, expect, test } from 'vitest';
import { keyOf, refOf } from '../../src/api/object.ts';
import { holdId } from '../../src/gates/hold.ts';
import { compare } from '../../src/preview/comparison.ts';
import { diffHeadline, diffMarkdown, hasChanges } from '../../src/report/diff-document.ts';
import {
  CLUSTERS,
  cluster,
  configMap,
  DIVIDED,
  deployment,
  many,
  NOW,
  named,
  on,
  override,
  policy,
  reportOf,
  repositoryOf,
  secret,
  shares,
} from './fixtures.ts';

const fleet = (...objects) => [...CLUSTERS, ...objects];
const WEB = fleet(deployment('web'), policy());
const MAPS = many(10, (name) => configMap(name));
const ERROR = { severity: 'error', file: 'web.yaml', line: 2, message: 'bad indent' };
const diff = (base, merged, rest = {}) =>
  compare({ base: repositoryOf(base), merged: repositoryOf(merged), now: NOW, ...rest });
const moves = ({ changes }) =>
  changes
    .filter(({ resource }) => resource.kind !== 'Namespace')
    .map(({ resource, before, after }) => `${resource.name}: ${shares(before)} -> ${shares(after)}`);

describe('placement', () => {
  test('is unchanged by an equal repository', () => {
    const comparison = diff(WEB, structuredClone(WEB).reverse());
    expect([diffHeadline(comparison), hasChanges(comparison)]).toEqual(['No changes', false]);
  });

  test('shows before, after, the cause and what leaves a cluster', () => {
    const comparison = diff(WEB, fleet(deployment('web'), policy(on('ash', 'birch'))));
    expect(moves(comparison)).toEqual(['web: ash 2, birch 2, cedar 2 -> ash 3, birch 3']);
    expect(comparison.changes.every(({ cause }) => cause)).toBe(true);
    expect(diffHeadline(comparison)).toBe('1 workload changed, 2 replicas moved, 1 removal, 0 newly unschedulable');
    expect(diffMarkdown(comparison)).toContain(
      '| Deployment `shop/web` | `cedar` | 🔴\u00a0Deleted | `ash`, `birch` |',
    );
    expect(comparison.manifests).toEqual([]);
  });

  test('is narrowed to what differs when it is long', () => {
    const comment = diffMarkdown(diff(fleet(MAPS[0], policy()), fleet(MAPS[0], policy(), cluster('elm'))));
    expect(comment).toContain('| ConfigMap `shop/app-0` | 3 clusters | `elm` and 3 others |');
  });

  test('gives a new cluster one row', () => {
    const comment = diffMarkdown(diff(WEB, [...WEB, cluster('elm', { provider: 'aws', zones: ['a', 'b'] })]));
    expect(comment.match(/^\| Cluster .*/gm)).toEqual(['| Cluster `elm` | added | provider `aws`; zones `a`, `b` |']);
  });

  test('counts growth as no move', () => {
    expect(diff(WEB, fleet(deployment('web', 9), policy())).summary).toMatchObject({ changed: 1, replicasMoved: 0 });
  });

  test('tells newly unschedulable work from old, and removes neither', () => {
    const old = [deployment('old'), policy(on('oak'), 'old')];
    const comparison = diff([...WEB, ...old], [...WEB, ...old, policy(on('elm'), 'web')]);
    expect(comparison.unschedulable.map((entry) => [entry.resource.name, entry.new])).toEqual([
      ['old', false],
      ['web', true],
    ]);
    expect(comparison.summary).toMatchObject({ newlyUnschedulable: 1, removals: 0 });
  });

  test('leaves out what the base has changed since the live state', () => {
    const { live } = reportOf([...WEB, deployment('gone')]);
    const base = fleet(deployment('web', 9), deployment('api', 3), policy());
    expect(hasChanges(diff(base, base, { live }))).toBe(false);
    const comparison = diff(base, fleet(deployment('web', 9), policy()), { live });
    expect(moves(comparison)).toEqual(['api: ash 1, birch 1, cedar 1 -> ']);
    expect(comparison.summary.removals).toBe(3);
  });

  test('starts from what runs when the base is refused', () => {
    const base = repositoryOf(fleet(policy()), [ERROR]);
    const comparison = diff([], fleet(deployment('web', 9), policy()), { base, live: reportOf(WEB).live });
    expect(moves(comparison)).toEqual(['web: ash 2, birch 2, cedar 2 -> ash 3, birch 3, cedar 3']);
  });

  test('is not shown for a merge with errors or conflicts', () => {
    for (const input of [{ merged: repositoryOf([], [ERROR]) }, { conflicts: ['web.yaml'] }]) {
      const comparison = diff(WEB, [], input);
      expect(comparison).toMatchObject({ refused: true, changes: [], removals: [], problems: [{ file: 'web.yaml' }] });
      expect(diffHeadline(comparison)).toBe('1 error: nothing would be delivered');
    }
  });

  test('says where it is suspended', () => {
    const suspension = { dispatchingOnClusters: { clusterNames: ['ash'] } };
    const { changes } = diff(WEB, fleet(deployment('web'), policy(DIVIDED, 'all', { suspension })));
    expect(changes).toMatchObject([{ resource: { name: 'web' }, suspended: ['ash'] }]);
  });
});

describe('held removals', () => {
  const held = reportOf(WEB, { live: reportOf([...WEB, ...MAPS]).live });
  const [{ id }] = held.holds;

  test.each([
    ['with live state', reportOf([...WEB, ...MAPS]).live],
    ['with live state that lags behind the base', reportOf([...WEB, MAPS[0], deployment('gone')]).live],
    ['with none', undefined],
  ])("have the daemon's id %s", (_name, live) => {
    const comparison = diff([...WEB, ...MAPS], WEB, { live });
    expect(comparison.holds).toMatchObject([{ id, new: true }]);
    expect(diffMarkdown(comparison)).toContain(`berth approve ${id}`);
  });

  test('are let through by a branch that only approves them', () => {
    const comparison = diff(WEB, WEB, { live: held.live, approvals: new Set([id]) });
    expect(comparison.holds).toEqual([]);
    expect(comparison.removals.map((removal) => removal.held)).toEqual(Array(30).fill(false));
  });

  test('are not put down to a branch that has no part in them', () => {
    const comparison = diff(WEB, fleet(deployment('web', 9), policy()), { live: held.live });
    expect(comparison.removals).toEqual([]);
    expect(diffMarkdown(comparison)).toContain('already holds 30 removals');
  });
});

describe("Karmada's two gates", () => {
  const apps = many(10, (name) => deployment(name));
  const base = fleet(...apps, ...MAPS, policy(DIVIDED, 'all', { schedulerName: 'berth' }));
  const karmada = (merged) => diff(base, merged, { mode: 'karmada', live: reportOf(base).live });
  const idOf = (place, objects) => holdId(objects.map((object) => `${place} ${keyOf(refOf(object))}`));

  test('hold the objects that leave the control plane', () => {
    const { holds, removals } = karmada(fleet(...apps, policy()));
    expect(holds).toMatchObject([{ id: idOf('the hub', MAPS), new: true }]);
    expect(removals.map(({ held }) => held)).toEqual(Array(30).fill(true));
  });

  test('and the copies that leave a cluster', () => {
    const { holds } = karmada(fleet(...apps, ...MAPS, policy(on('ash', 'birch'))));
    expect(holds).toMatchObject([{ id: idOf('cedar', [...apps, ...MAPS]) }]);
  });

  test('show a move that is held already only to the merge that approves or alters it', () => {
    const moved = (...clusters) => fleet(...apps, ...MAPS, policy(on(...clusters), 'all', { schedulerName: 'berth' }));
    const held = moved('ash', 'birch');
    const merge = (merged, approvals) => diff(held, merged, { mode: 'karmada', live: reportOf(base).live, approvals });
    const idle = merge(held);
    expect(idle).toMatchObject({ changes: [], removals: [], holds: [{ new: false }] });
    expect(moves(merge(held, new Set([idle.holds[0].id])))).toContain(
      'app-0: ash 2, birch 2, cedar 2 -> ash 3, birch 3',
    );
    expect(moves(merge(moved('ash')))).toContain('app-0: ash 2, birch 2, cedar 2 -> ash 6');
  });
});

describe('manifests', () => {
  test('are grouped across the clusters that get the same change', () => {
    const mirror = override('Deployment', 'cedar', {
      imageOverrider: [{ component: 'Registry', operator: 'replace', value: 'mirror.example.com' }],
    });
    const { manifests } = diff([...WEB, mirror], fleet(deployment('web', 7, { image: 'app:2' }), policy(), mirror));
    expect(manifests.map(({ clusters, patch }) => [clusters, patch.match(/(?<=^\+.*image: ).*/gm)])).toEqual([
      [['ash', 'birch'], ['app:2']],
      [['cedar'], ['mirror.example.com/app:2']],
    ]);
  });

  test('on a new cluster are compared with a copy that runs', () => {
    const rule = override('ConfigMap', 'cedar', { plaintext: [{ path: '/data/a', operator: 'replace', value: 'c' }] });
    const { manifests } = diff(fleet(MAPS[0], rule, policy(on('ash'))), fleet(MAPS[0], rule, policy()));
    expect(manifests).toMatchObject([{ clusters: ['cedar'], against: 'ash' }]);
  });

  test('change by an override alone', () => {
    const rule = override('ConfigMap', 'ash', { plaintext: [{ path: '/data/a', operator: 'replace', value: 'c' }] });
    const { manifests } = diff([...WEB, MAPS[0]], [...WEB, MAPS[0], rule]);
    expect(manifests).toMatchObject([{ clusters: ['ash'], patch: expect.stringContaining('-  a: b\n+  a: c') }]);
  });

  test('of Secrets show key names only', () => {
    const rule = override('Secret', 'ash', {
      plaintext: [{ path: '/stringData/extra', operator: 'add', value: 'v4' }],
    });
    const before = secret('db', { same: 'v0', changed: 'v1x', dropped: 'long-v2' });
    const after = secret('db', { same: 'v0', changed: 'v3' });
    after.metadata.annotations = { copy: 'v3' };
    const comparison = diff([...WEB, before], [...WEB, after, rule, configMap('leak', { url: 'db?long-v2' })]);
    expect(JSON.stringify(comparison)).not.toMatch(/v[0234]|v1x/);
    expect(diffMarkdown(comparison)).toMatch(/\+ {2}changed: .*hidden, changed/);
    expect(diffMarkdown(comparison)).toMatch(/- {2}dropped: .*\n(.*\n)*\+ {2}extra: /);
  });
});

test('services, ingress and blocked traffic are compared', () => {
  const NETWORKING = 'networking.karmada.io/v1alpha1';
  const base = [
    ...WEB,
    named('v1', 'Service', 'web', { spec: { ports: [{ port: 80 }] } }),
    named(NETWORKING, 'MultiClusterService', 'web', { spec: { types: ['CrossCluster'] } }),
    named(NETWORKING, 'MultiClusterIngress', 'web', { spec: { defaultBackend: { service: { name: 'web' } } } }),
  ];
  const spec = { clusterAffinity: { clusterNames: ['ash'] }, actions: ['TrafficControl'] };
  const remedy = { apiVersion: 'remedy.karmada.io/v1alpha1', kind: 'Remedy', metadata: { name: 'drain' }, spec };
  expect(diff(base, [...base, remedy]).fleet.map(({ kind, field, after }) => [kind, field, after])).toEqual([
    ['Cluster', 'remedy actions', ['TrafficControl']],
    ['MultiClusterIngress', 'traffic blocked', ['ash']],
    ['MultiClusterService', 'traffic blocked', ['ash']],
  ]);
});

test.each([
  ['karmada', undefined, 'default-scheduler', true],
  ['karmada', undefined, undefined, true],
  ['karmada', undefined, 'berth', undefined],
  ['karmada', 'default-scheduler', 'default-scheduler', undefined],
  ['karmada', 'default-scheduler', 'berth', true],
  ['direct', undefined, 'default-scheduler', undefined],
])('in %s mode, serving %s, a policy kept by %s gives estimates: %s', (mode, schedulerName, kept, estimate) => {
  const stored = reportOf(WEB).live;
  const bindings = stored.bindings.map((binding) => ({ ...binding, spec: { ...binding.spec, schedulerName: kept } }));
  const merged = fleet(deployment('web', 9), deployment('new'), policy());
  const comparison = diff(WEB, merged, { live: { ...stored, bindings }, mode, schedulerName });
  expect(comparison.changes.map((change) => change.estimate)).toEqual([estimate, estimate]);
  expect(diffMarkdown(comparison).includes('(estimate)')).toBe(!!estimate);
});

test('a comment says how old its live state is', () => {
  const liveOrigin = { name: 'berth/status', ageMs: 3 * 3_600_000 };
  expect(diffMarkdown(diff(WEB, WEB, { liveOrigin }))).toContain('`berth/status`, last changed 3 hours ago');
  expect(diffMarkdown(diff(WEB, WEB))).toContain('No live state');
});

test('a comment past the limit fits it, with every removal, and says what was cut', () => {
  const apps = (image) => many(700, (name) => deployment(name, 6, { image }));
  const maps = many(300, (name) => configMap(name));
  const comparison = diff(fleet(...apps('app:1'), ...maps, policy()), fleet(...apps('app:2'), policy()));
  expect(diffMarkdown(comparison, Infinity).length).toBeGreaterThan(200_000);
  const comment = diffMarkdown(comparison);
  expect(Buffer.byteLength(comment)).toBeLessThanOrEqual(65_536);
  expect(comment.match(/^### .*/m)[0]).toBe('### Removals');
  expect(comment.match(/Held/g)).toHaveLength(300);
  expect(comment).toMatch(/Cut to fit: \d+ of 700 manifest diffs not shown/);
});
