import { expect, test } from 'vitest';
import { compare } from '../../src/preview/comparison.ts';
import { statusCommitMessage } from '../../src/report/status-commit.ts';
import { statusFiles } from '../../src/report/status-files.ts';
import {
  cluster,
  DIVIDED,
  deployment,
  NOW,
  named,
  override,
  policy,
  reportOf,
  repositoryOf,
  shares,
  webPolicy,
} from '../report/fixtures.ts';
import { fleetPage } from '../report/page-data.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { publish, run, runJson } from './run.ts';

const ROOM = { resourceSummary: { allocatable: { cpu: '20' } } };
const BASE = [
  cluster('ash', {}, ROOM),
  cluster('birch', {}, ROOM),
  deployment('web', 20, { resources: { requests: { cpu: '1' } } }),
  webPolicy(DIVIDED),
];
const pin = (value) =>
  override('Deployment', 'birch', { plaintext: [{ path: '/spec/replicas', operator: 'replace', value }] });
const PINNED = [...BASE, pin(1)];
const folderOf = (objects) => scratchFolder({ 'fleet.yaml': objects });
const gridOf = (page) =>
  JSON.parse(/"placements":(\[.*?\])/.exec(page)[1]).map((cells) =>
    [...cells.matchAll(/(\d+):\w+:(\d+)/g)].map(([, column, replicas]) => [Number(column), Number(replicas)]),
  );

test('plan shows the delivered count, with totals and load to match', async () => {
  const folder = folderOf(PINNED);
  const { stdout } = await run('plan', folder);
  expect(stdout).toMatch(/^Deployment shop\/web +all +ash 10, birch 1$/m);
  expect(stdout).toContain('11 replicas on 2 clusters');
  const { bindings, clusters } = await runJson('plan', folder);
  expect([bindings[0].clusters, bindings[0].shares].map(shares)).toEqual(['ash 10, birch 1', 'ash 10, birch 10']);
  expect(clusters).toMatchObject([
    { replicas: 10, load: 0.5 },
    { replicas: 1, load: 0.05 },
  ]);
  expect(gridOf((await run('plan', folder, '-o', 'html')).stdout)).toEqual([
    [
      [0, 10],
      [1, 1],
    ],
  ]);
  expect((await runJson('plan', folderOf(BASE))).bindings[0]).not.toHaveProperty('shares');
});

test('an override that raises the count past the room is warned of', async () => {
  expect((await run('plan', folderOf([...BASE, pin(30)]))).stdout).toContain('Cluster birch: over capacity');
});

test('explain shows it beside the share', async () => {
  const args = ['deployment/web', folderOf(PINNED), '-n', 'shop'];
  expect((await run('explain', ...args)).stdout).toMatch(/^birch +placed .* 1, overriding 10/m);
  const { clusters } = await runJson('explain', ...args);
  expect(clusters.map(({ replicas, share }) => [replicas, share])).toEqual([
    [10, undefined],
    [1, 10],
  ]);
});

test('diff shows the override as a change of count', async () => {
  const repository = scratchRepository();
  repository.push({ 'fleet.yaml': BASE });
  repository.git('switch', '-q', '-c', 'pin');
  repository.commit({ 'fleet.yaml': PINNED });
  const args = [repository.work, '--base', 'main'];
  expect((await run('diff', ...args)).stdout).toMatch(
    /ash 10, birch 10 +ash 10, birch 1 +an override sets its replicas/,
  );
  const { changes, summary } = await runJson('diff', ...args);
  expect([shares(changes[0].after), summary.replicasMoved]).toEqual(['ash 10, birch 1', 0]);
});

test("a standing override is no change for a binding of Karmada's own scheduler", () => {
  const { live } = reportOf(BASE);
  const bindings = live.bindings.map((binding) => ({
    ...binding,
    spec: { ...binding.spec, schedulerName: 'default-scheduler' },
  }));
  const [base, merged] = [repositoryOf(PINNED), repositoryOf(PINNED)];
  expect(compare({ base, merged, live: { ...live, bindings }, mode: 'karmada', now: NOW }).changes).toEqual([]);
});

test('simulate counts what would be lost, and what would be left', async () => {
  const lose = (objects, name) => runJson('simulate', folderOf(objects), '--lose', `cluster=${name}`);
  expect((await lose(PINNED, 'birch')).summary).toMatchObject({ replicasLost: 1, cannotSurvive: 0 });
  const [impact] = (await lose(PINNED, 'ash')).changes;
  expect([impact.before, impact.remaining, impact.after].map(shares)).toEqual([
    'ash 10, birch 1',
    'birch 1',
    'birch 1',
  ]);
  const [idle] = (await lose([...BASE, pin(0)], 'ash')).changes;
  expect(idle).toMatchObject({ survives: false, message: expect.stringContaining('Overrides give it no replica') });
});

test('simulate says that a Job is not moved, and does not fail for one', async () => {
  const { template } = deployment('batch').spec;
  const batch = named('batch/v1', 'Job', 'batch', { spec: { parallelism: 2, completions: 2, template } });
  const placed = policy(DIVIDED, 'all', { resourceSelectors: [{ apiVersion: 'batch/v1', kind: 'Job' }] });
  const { status, stdout } = await run(
    'simulate',
    folderOf([...BASE.slice(0, 2), batch, placed]),
    '--lose',
    'cluster=ash',
  );
  expect([status, stdout]).toEqual([0, expect.stringMatching(/A Job is not moved.*Job shop\/batch/s)]);
});

test('the status branch, its commit message, berth status and the fleet page show it', async () => {
  const { live } = reportOf(BASE);
  const report = reportOf(PINNED, { live });
  expect(statusCommitMessage(live, report)).toContain(
    'ash 10, birch 10 -> ash 10, birch 1 (an override sets its replicas)',
  );
  expect(statusFiles(report).get('README.md')).toContain('`ash` 10, `birch` 1 ');
  expect(gridOf(await fleetPage(report))).toEqual([
    [
      [0, 10],
      [1, 1],
    ],
  ]);
  const repository = scratchRepository();
  repository.push({ 'fleet.yaml': PINNED });
  publish(repository, report);
  const { counts, clusters, bindings } = await runJson('status', repository.work);
  expect([counts.replicas, shares(clusters), shares(bindings[0].clusters)]).toEqual([
    11,
    'ash 10, birch 1',
    'ash 10, birch 1',
  ]);
  expect((await run('status', repository.work)).stdout).toMatch(/Deployment shop\/web .*ash 10, birch 1$/m);
});
