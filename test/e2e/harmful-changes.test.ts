import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { formatProblem } from '../../src/api/problem.ts';
import { pathOf, startSandbox } from '../../src/sandbox/sandbox.ts';
import { until } from '../../src/sandbox/until.ts';
import { run } from '../cli/run.ts';
import { useBuildTools } from '../source/support.ts';
import { scratchRepository } from '../support/files.ts';
import { startDaemon, statusAt, statusWhere } from './daemon.ts';
import { standInKarmada } from './karmada-stand-in.ts';
import { cluster, objectsIn } from './objects.ts';

let [sandbox, stopStandIn] = [];
beforeAll(async () => {
  await useBuildTools();
  sandbox = await startSandbox(['hub', 'ash', 'karmada']);
  stopStandIn = await standInKarmada(sandbox.servers.karmada);
  await sandbox.servers.karmada.apply(cluster('ash', { syncMode: 'Push' }));
  await sandbox.servers.karmada.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } });
});
afterAll(async () => {
  await stopStandIn?.();
  await sandbox?.stop();
});

const { deployment, object, policy } = objectsIn('shop');
const bare = objectsIn(undefined);
const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'old' };
const scaler = (version) =>
  object(`autoscaling/${version}`, 'HorizontalPodAutoscaler', 'old', { spec: { maxReplicas: 3, scaleTargetRef } });
const policyFor = (version) => policy('all', [deployment('web', 1), scaler(version)]);
const withEnv = (...names) => bare.deployment('web', 1, { container: { env: names.map((name) => ({ name })) } });

const FILES = {
  'cluster.yaml': cluster('ash'),
  'policy.yaml': policyFor('v1'),
  'scaler.yaml': scaler('v1'),
  'shop/kustomization.yaml': 'namespace: shop\nresources: [web.yaml, old]',
  'shop/web.yaml': withEnv('A'),
  'shop/old/kustomization.yaml': 'resources: [old.yaml]',
  'shop/old/old.yaml': bare.deployment('old', 1),
};
const RUNNING = [deployment('web', 1), deployment('old', 1), scaler('v1')];
const FOLDER_LEFT = { 'shop/kustomization.yaml': 'namespace: shop\nresources: [web.yaml]' };
const SELECTOR_LEFT = { 'scaler.yaml': scaler('v2') };
const NAME_TWICE = { 'shop/web.yaml': withEnv('A', 'A') };
const TOO_MANY = { 'shop/web.yaml': JSON.stringify({ kind: 'List', items: Array(100_001).fill(0) }) };

const onServer = (name) => () =>
  Promise.all(
    RUNNING.map(async (wanted) => {
      const live = await sandbox.servers[name].find(pathOf(wanted));
      return live && [live.metadata.uid, live.spec];
    }),
  );
const DELIVERIES = {
  direct: {
    flags: () => ['--kubeconfig', sandbox.servers.hub.kubeconfig, '--members', sandbox.kubeconfig(['ash'])],
    delivered: onServer('ash'),
  },
  git: {
    flags: () => [],
    delivered: async (repo) => repo.remote('ls-tree', '-r', 'berth/deploy').match(/^.*\/(web|old)\b.*$/gm) ?? [],
  },
  karmada: {
    flags: () => ['--kubeconfig', sandbox.servers.karmada.kubeconfig, '--namespace', 'shop'],
    delivered: onServer('karmada'),
  },
};

const errorsIn = ({ problems }) => problems.filter(({ severity }) => severity === 'error').map(formatProblem);

/** What `berth diff` says of the last commit, by the report as it is now. */
async function previewed(repo) {
  repo.git('fetch', '-q');
  const { status, stdout } = await run('diff', repo.work, '--base', 'HEAD~', '--head', 'HEAD', '-o', 'json');
  const comparison = JSON.parse(stdout);
  return { status, errors: errorsIn(comparison), removals: comparison.removals };
}

describe.each(Object.entries(DELIVERIES))('--deliver %s', (mode, { flags, delivered }) => {
  let [repo, daemon, before] = [];
  beforeAll(async () => {
    repo = scratchRepository(FILES);
    daemon = startDaemon(['--repo', repo.bare, '--deliver', mode, '--no-leader-elect', ...flags()]);
    await statusAt(repo, repo.git('rev-parse', 'HEAD'));
    await until('the delivery', async () => (await delivered(repo)).filter(Boolean).length === RUNNING.length, 60_000);
    before = await delivered(repo);
  });
  afterAll(() => daemon?.kill());

  test.each([
    [
      'a folder left behind',
      FOLDER_LEFT,
      /^shop\/old\/kustomization.yaml .* Delete the folder or list it under ignore/,
    ],
    ['a selector left behind', SELECTOR_LEFT, /^policy.yaml:\d+ .*Selectors\[1\].apiVersion is autoscaling\/v1/],
    ['an env name twice', NAME_TWICE, /^shop\/web.yaml:\d+ .* repeats the name "A"/],
    ['a file past a limit', TOO_MANY, /^shop\/web.yaml:1 .* limit of 100,000 documents/],
  ])('%s is refused until it is mended, as the preview says, and what runs is untouched', async (_, edits, error) => {
    for (const change of [edits, { 'notes.txt': String(error) }]) {
      const revision = repo.commit(change);
      const preview = await previewed(repo);
      expect(preview).toEqual({ status: 1, errors: [expect.stringMatching(error)], removals: [] });
      repo.git('push', '-q', 'origin', 'HEAD');
      const status = await statusWhere(repo, 'the refusal', ({ refused }) => refused === revision);
      expect(errorsIn(status)).toEqual(preview.errors);
      expect(await delivered(repo)).toEqual(before);
    }
    const mended = repo.commit(FILES);
    expect(await previewed(repo)).toEqual({ status: 0, errors: [], removals: [] });
    repo.git('push', '-q', 'origin', 'HEAD');
    expect((await statusAt(repo, mended)).refused).toBeUndefined();
    expect(await delivered(repo)).toEqual(before);
  });
});

test('a commit in force that has all three stays in force, and so do the commits after it', async () => {
  const repo = scratchRepository({ ...FILES, ...FOLDER_LEFT, ...SELECTOR_LEFT, ...NAME_TWICE });
  for (const change of [{}, { 'shop/old/old.yaml': bare.deployment('old', 2) }]) {
    const revision = repo.push(change);
    const { status } = await startDaemon(['--repo', repo.bare, '--deliver', 'git', '--once']).exited;
    const report = await statusAt(repo, revision);
    expect([status, errorsIn(report)]).toEqual([0, []]);
    expect(report.problems.map(({ file }) => file)).toEqual(
      expect.arrayContaining(['shop/old/kustomization.yaml', 'scaler.yaml', 'shop/web.yaml']),
    );
  }
  expect(await previewed(repo)).toMatchObject({ status: 0, errors: [] });
});
