import { describe, expect, test } from 'vitest';
import { canonicalJson } from '../../src/api/object.ts';
import { statusCommitMessage } from '../../src/report/status-commit.ts';
import { ownsStatusFile, prepareBindings, statusFiles } from '../../src/report/status-files.ts';
import { parseStatus } from '../../src/report/status-format.ts';
import { folderTree } from '../../src/source/folder.ts';
import { readLive } from '../../src/source/live.ts';
import { scratchFolder } from '../support/files.ts';
import {
  CLUSTERS,
  cluster,
  configMap,
  deployment,
  many,
  NOW,
  named,
  on,
  policy,
  REVISION,
  reportOf,
  secret,
} from './fixtures.ts';

const WEB = [...CLUSTERS, deployment('web')];
const FLEET = [...WEB, policy()];
const readBack = (report) => readLive(folderTree(scratchFolder(Object.fromEntries(statusFiles(report)))));
const readme = (report) => statusFiles(report).get('README.md').replaceAll('\u00a0', ' ');
const editLive = (report, edit) => {
  const live = JSON.parse(JSON.stringify(report.live));
  for (const object of [...live.clusters, ...live.bindings]) edit(object);
  return { ...report, live };
};

/** web is moving to cedar, which is not healthy yet, and the removal of ten ConfigMaps is held. */
function busyFleet() {
  const { live } = reportOf([...WEB, ...many(10, (name) => configMap(name)), policy(on('ash', 'birch'))]);
  const sick = {
    health: 'Unhealthy',
    status: { replicas: 3, readyReplicas: 1, unhealthySince: '2030-01-01T00:00:00Z' },
  };
  const copy = (_name, place) => (place === 'cedar' ? sick : {});
  const observe = (place) => ({ applied: true, health: 'Healthy', replicas: 3, ...copy('', place) });
  const objects = [...WEB, policy(on('birch', 'cedar'))];
  return { objects, copy, observe, report: reportOf(objects, { live, copy, observe }) };
}

describe('the status files', () => {
  test('are those of the interface, and Berth claims no others', () => {
    const role = named('rbac.authorization.k8s.io/v1', 'ClusterRole', 'reader');
    const resourceSelectors = [{ apiVersion: role.apiVersion, kind: role.kind }];
    const wide = named('policy.karmada.io/v1alpha1', 'ClusterPropagationPolicy', 'roles', {
      spec: { resourceSelectors },
    });
    const files = statusFiles(reportOf([...FLEET, role, wide]));
    const paths = [...files.keys()].sort();
    expect(paths).toEqual([
      'README.md',
      'bindings/_cluster.yaml',
      'bindings/shop.yaml',
      'clusters.yaml',
      'state.json',
      'status.json',
    ]);
    expect(paths.every(ownsStatusFile)).toBe(true);
    expect(['CODEOWNERS', 'docs/README.md', 'bindings/notes.md', 'bindings/a/b.yaml'].some(ownsStatusFile)).toBe(false);
    const counts = { clusters: 3, replicas: 6, errors: 0, unschedulable: 0 };
    expect(parseStatus(files.get('status.json'))).toMatchObject({
      format: 1,
      revision: REVISION,
      counts,
    });
  });

  test('give back a move, a hold and statuses, so that the next pass is the same', async () => {
    const { objects, copy, observe, report } = busyFleet();
    const live = await readBack(report);
    const texts = (list) => list.map(canonicalJson).sort();
    expect(texts(live.bindings)).toEqual(texts(report.live.bindings));
    const web = live.bindings.find(({ spec }) => spec.resource.name === 'web');
    expect(web.spec.gracefulEvictionTasks).toMatchObject([{ fromCluster: 'ash', replicas: 3 }]);
    expect(web.metadata.annotations).toHaveProperty(['berth.dev/moving']);

    const stored = JSON.parse(statusFiles(report).get('state.json'));
    const next = reportOf(objects, { live, stored, copy, observe, now: NOW + 3_600_000 });
    expect(next.holds).toEqual([expect.objectContaining({ id: report.holds[0].id })]);
    expect(statusFiles(next)).toEqual(statusFiles(report));
  });

  test('give back names that YAML would read as something else', async () => {
    const names = ['no', '0644', '1e3', 'null', 'y'];
    const report = reportOf([
      ...names.map((name) => cluster(name)),
      ...names.map((name) => deployment(name)),
      policy(),
    ]);
    const live = await readBack(report);
    expect(live.clusters.map(({ metadata }) => metadata.name)).toEqual(names.toSorted());
    expect(live.bindings.map(({ spec }) => spec.resource.name)).toEqual(expect.arrayContaining(names));
  });

  test('of an empty fleet read back as one', async () => {
    expect(await readBack(reportOf([]))).toEqual({ clusters: [], bindings: [] });
    expect(readme(reportOf([]))).toContain('Nothing is placed');
  });

  test.each(['direct', 'karmada'])('stay the same while a %s fleet is idle', (mode) => {
    const report = reportOf([...FLEET, deployment('api')], { mode });
    const at = (tick) =>
      editLive(report, ({ metadata, spec, status }) => {
        Object.assign(metadata, { resourceVersion: `${tick}`, managedFields: [{ time: `${tick}` }] });
        if (!spec.resource) return;
        spec.resource.resourceVersion = `${tick}`;
        status.conditions[0].lastHeartbeatTime = `${tick}`;
        if (mode === 'karmada') status.aggregatedStatus[0].status = { replicas: 2, lastScheduleTime: `${tick}` };
      });
    const later = at(2);
    later.live.bindings.reverse();
    later.live.clusters.reverse();
    expect(statusFiles(later)).toEqual(statusFiles(at(1)));
  });

  test('do not print a binding again that has not changed', () => {
    const report = reportOf(FLEET);
    let prints = 0;
    // Only printing looks into this field.
    const spec = {
      ...report.live.bindings[0].spec,
      components: [Object.defineProperty({}, 'name', { enumerable: true, get: () => `c${prints++ * 0}` })],
    };
    const watched = { ...report.live.bindings[0], spec };
    const withOthers = (others) => ({ ...report, live: { ...report.live, bindings: [watched, ...others] } });
    statusFiles(withOthers([]));
    expect(prints).toBeGreaterThan(0);
    prints = 0;
    const others = reportOf([...CLUSTERS, deployment('api'), policy()]).live.bindings.slice(-1);
    expect(statusFiles(withOthers(others)).get('bindings/shop.yaml')).toContain('api-deployment');
    expect(prints).toBe(0);
  });

  test('can be prepared in steps, one for each new binding', () => {
    const report = reportOf(FLEET);
    expect([...prepareBindings(report.live, report.mode)]).toHaveLength(report.live.bindings.length);
    const [first, ...rest] = report.live.bindings;
    const changed = { ...first, metadata: { ...first.metadata, generation: 77 } };
    const next = { ...report, live: { ...report.live, bindings: [...rest, changed] } };
    expect(statusFiles(report).get('bindings/shop.yaml')).not.toContain('generation: 77');
    expect([...prepareBindings(next.live, next.mode)]).toHaveLength(1);
    expect(statusFiles(next).get('bindings/shop.yaml')).toContain('generation: 77');
  });

  test('hold no Secret value and no credential of a cluster', () => {
    const reach = { proxyURL: 'https://me:hunter22@proxy.example.com', proxyHeader: { Authorization: 'hunter22' } };
    const report = editLive(
      reportOf([cluster('ash', reach), secret('db', { key: 'hunter22' }), policy()]),
      (object) => {
        object.metadata.annotations = { 'kubectl.kubernetes.io/last-applied-configuration': 'hunter22' };
      },
    );
    const everything = [...statusFiles(report).values()].join();
    expect(everything).toContain('proxy.example.com');
    expect(everything).not.toContain('hunter22');
  });

  test('name the scheduler that Berth serves Karmada as', () => {
    const schedulerName = 'default-scheduler';
    const { live } = editLive(reportOf(FLEET), ({ spec }) => spec.resource && Object.assign(spec, { schedulerName }));
    const status = (mode) =>
      parseStatus(statusFiles(reportOf(FLEET, { mode, live, schedulerName })).get('status.json'));
    expect([status('karmada').schedulerName, status('git').schedulerName]).toEqual(['default-scheduler', undefined]);
  });

  test.each([
    ['{"format": 2}', 'a format that this version of Berth does not know'],
    ['{"format": 1}', 'revision is wrong or missing'],
    ['<<<<<<< ours', 'status.json is not JSON'],
  ])('are refused when status.json is %s', (text, message) => {
    expect(() => parseStatus(text)).toThrow(message);
  });
});

describe('the README', () => {
  test('says first that all is well', () => {
    const text = readme(reportOf(FLEET));
    expect(text.split('\n')[2]).toBe('🟢 Everything is delivered and healthy');
    expect(text).toContain('| Deployment `shop/web` | 🟢 Healthy | `ash` 2, `birch` 2, `cedar` 2 |');
  });

  test('claims no health that nothing observed', () => {
    const text = readme(reportOf(FLEET, { observed: false, copy: () => ({ health: undefined }) }));
    expect(text).toContain('Nothing observes the clusters');
    expect(text).not.toContain('Healthy');
  });

  test('puts what needs someone before what runs where', () => {
    const { report } = busyFleet();
    const problems = [{ severity: 'error', file: 'web.yaml', line: 3, message: 'ask @octocat' }];
    const pauses = [{ cluster: 'ash', by: 'ops', since: '2030-01-01T00:00:00Z' }];
    const text = readme({ ...report, refused: 'f'.repeat(40), problems, pauses });
    const order = [
      'Errors',
      'Waiting for approval',
      'Paused',
      'Needs attention',
      'Moving',
      'Clusters',
      'What runs where',
    ];
    expect(text.match(/(?<=^### ).*/gm)).toEqual(order);
    expect(text).toContain('`web.yaml:3` ask `@octocat`');
    expect(text).toContain(`berth approve ${report.holds[0].id}`);
    expect(text).toContain('cedar: 1 of 3 ready');
  });

  test('of a large fleet links each namespace, and keeps a late failure in sight', () => {
    const copy = (name) => (name === 'app-99' ? { applied: false, appliedMessage: 'quota exceeded' } : {});
    const text = readme(reportOf([...CLUSTERS, ...many(400, (name) => deployment(name)), policy()], { copy }));
    expect(text).toContain('[`shop`](bindings/shop.yaml)');
    expect(text).toContain('ash, birch, cedar: quota exceeded');
    expect(text).toMatch(/20\d of 40\d objects not shown/);
  });
});

describe('the commit message', () => {
  const start = reportOf([...WEB, policy(on('ash', 'birch'))]);
  const message = (objects, options) =>
    statusCommitMessage(start.live, reportOf(objects, { live: start.live, ...options }));

  test('says what moved and why', () => {
    const report = reportOf(FLEET, { live: start.live });
    const { cause } = report.plan.bindings.find(({ resource }) => resource.name === 'web');
    const text = statusCommitMessage(start.live, report);
    expect(text).toMatch(/^Move Deployment shop\/web\n\n/);
    expect(text).toContain(`- Move Deployment shop/web: ash 3, birch 3 -> ash 2, birch 2, cedar 2 (${cause})\n`);
    expect(text.endsWith(`\n\nSource-Revision: ${REVISION}\n`)).toBe(true);
  });

  test.each([
    ['Scale Deployment shop/web', [...CLUSTERS, deployment('web', 8)], {}],
    ['Cluster dogwood joined', [...WEB, cluster('dogwood')], {}],
    ['Place 2 objects', [...WEB, deployment('a'), deployment('b')], {}],
    ['Deployment shop/web is unhealthy', WEB, { copy: (name) => (name === 'web' ? { health: 'Unhealthy' } : {}) }],
    ['Report that ffffffff is refused', WEB, { refused: 'f'.repeat(40) }],
    ['Update the report at 01234567', WEB, {}],
  ])('has the subject "%s"', (subject, objects, options) => {
    expect(message([...objects, policy(on('ash', 'birch'))], options).split('\n')[0]).toBe(subject);
  });

  test('stays short, and cannot mention anyone or close an issue', () => {
    const pauses = [{ by: '@octocat fixes #1\nBerth-Approve: 00000000', since: '' }];
    const text = message([...FLEET, ...many(300, (name) => deployment(name))], { pauses });
    expect(text.split('\n').length).toBeLessThan(110);
    expect(text).toMatch(/- and 20\d more/);
    expect(text).not.toMatch(/@octocat|#1|^Berth-Approve/m);
  });
});
