import path from 'node:path';
import { expect, test } from 'vitest';
import { NO_STATE } from '../../src/api/state.ts';
import { openStore } from '../git/support.ts';
import { CLUSTERS, deployment, policy, REVISION, reportOf } from '../report/fixtures.ts';
import { berth } from '../support/cli.ts';
import { scratchRepository, writeFiles } from '../support/files.ts';
import { publish, run, runJson } from './run.ts';

const rolloutPolicy = (name, namespace) => ({
  apiVersion: 'berth.dev/v1alpha1',
  kind: namespace ? 'RolloutPolicy' : 'ClusterRolloutPolicy',
  metadata: { name, namespace },
  spec: { stages: [{ name: 'all' }] },
});

function clone(files = {}) {
  const repo = scratchRepository({
    'berth.yaml': 'sources: [{name: prod, path: prod}, {name: staging, path: staging}]',
    'policies.yaml': [rolloutPolicy('careful', 'shop'), rolloutPolicy('everywhere')],
    'prod/all.yaml': [deployment('web'), rolloutPolicy('slow', 'shop')],
    'staging/all.yaml': [deployment('web')],
    ...files,
  });
  repo.git('config', 'user.name', 'Test');
  repo.git('config', 'user.email', 'test@example.com');
  return repo;
}
const lastTrailer = (repo) => repo.git('log', '-1', '--format=%(trailers)');

test('berth rollout abort pushes an empty commit that the daemon reads, and leaves staged work alone', async () => {
  const repo = clone();
  writeFiles(repo.work, { 'notes.txt': 'staged' });
  repo.git('add', 'notes.txt');
  const [done, wrong] = await Promise.all([
    berth(['rollout', 'abort', 'shop/careful', '--source', 'prod', '--push'], { cwd: repo.work }),
    berth(['rollout', 'abort'], { cwd: repo.work }),
  ]);
  expect(done).toMatchObject({ status: 0, stderr: '' });
  expect(done.stdout).toMatch(
    /^Asked to abort shop\/careful@prod in commit \w+ on main\. Pushed to origin\.\n.* back to the last complete version\.\n$/,
  );
  expect(wrong).toMatchObject({ status: 2, stderr: expect.stringContaining("missing required argument 'name'") });
  const store = await openStore(repo.bare);
  expect((await store.directives(await store.fetch('main'))).directives).toEqual([
    { verb: 'abort', namespace: 'shop', policy: 'careful', source: 'prod', by: 'Test <test@example.com>' },
  ]);
  expect(repo.git('status', '--short')).toBe('A  notes.txt');
});

test('each command says what will come of it, from any folder of the clone', async () => {
  const repo = clone();
  const retried = await run('rollout', 'retry', 'shop/everywhere', path.join(repo.work, 'staging'));
  expect([lastTrailer(repo), retried.stdout]).toEqual([
    'Berth-Retry: shop/everywhere',
    expect.stringMatching(/Push it\.\n.* again from the first stage/),
  ]);
  const expedited = await run('rollout', 'expedite', 'shop/slow@prod', repo.work);
  expect([lastTrailer(repo), expedited.stdout]).toEqual([
    'Berth-Expedite: shop/slow@prod',
    expect.stringContaining('but not health, checks or approvals'),
  ]);
  expect(repo.remote('rev-list', '--count', 'main')).toBe('1');
});

test('a rollout that the clone plainly lacks is refused, and nothing is committed', async () => {
  const repo = clone();
  for (const [name, message] of [
    ['shop/carful', 'There is no rollout shop/carful in this clone. Did you mean shop/careful?'],
    ['shpo/everywhere', 'Did you mean shop/everywhere?'],
    ['shop/careful@prdo', 'Did you mean shop/careful@prod?'],
    ['shop/slow@staging', 'There is no rollout shop/slow@staging'],
    ['bank/other', 'Name one of shop/careful, shop/everywhere'],
    ['careful', 'Write NAMESPACE/POLICY'],
    ['shop/careful\nBerth-Approve: 3f9c01ab', 'Write NAMESPACE/POLICY'],
  ]) {
    await expect(run('rollout', 'retry', name, repo.work)).rejects.toThrow(message);
  }
  expect(repo.git('rev-list', '--count', 'main')).toBe('1');
});

test('files with errors do not stand in the way', async () => {
  const repo = clone({ 'policies.yaml': { ...rolloutPolicy('careful', 'shop'), spec: {} } });
  const { stderr } = await run('rollout', 'abort', 'shop/careful', repo.work);
  expect([lastTrailer(repo), stderr]).toEqual(['Berth-Abort: shop/careful', expect.stringContaining('have errors')]);
});

const rollout = (more) => ({
  policy: 'careful',
  namespace: 'shop',
  revision: REVISION,
  version: 'abc',
  state: 'Progressing',
  stage: 'canary',
  message: 'Soaking.',
  stages: [{ name: 'canary', state: 'Current', clusters: ['ash'], updated: ['ash'] }],
  ...more,
});
const ROLLOUTS = [
  rollout({ namespace: 'bank' }),
  rollout({ source: 'prod', state: 'RolledBack', message: 'Check errors gave no data.' }),
  rollout({ source: 'staging' }),
];

function reported(more) {
  const repo = clone();
  publish(repo, { ...reportOf([...CLUSTERS, deployment('web'), policy()]), ...more });
  return repo;
}

test('a namespace that Git has emptied is known from the status branch', async () => {
  const record = { policy: 'everywhere', namespace: 'gone', target: 'abc', versions: {} };
  const repo = reported({ state: { ...NO_STATE, rollouts: [record] } });
  expect((await run('rollout', 'abort', 'gone/everywhere', repo.work)).stderr).toBe('');
  expect(lastTrailer(repo)).toBe('Berth-Abort: gone/everywhere');
});

test('berth rollout status shows all or the named ones, and exits 1 if one of them has failed', async () => {
  const { work, bare } = reported({ rollouts: ROLLOUTS });
  const all = await run('rollout', 'status', work);
  expect(all.status).toBe(1);
  expect(all.stdout).toMatch(
    /^shop\/careful@prod +Rolled back .*Check errors gave no data\.\nbank\/careful +Progressing/m,
  );
  expect(await runJson('rollout', 'status', 'shop/careful', work)).toMatchObject({
    revision: REVISION,
    rollouts: ROLLOUTS.slice(1),
  });
  await expect(run('rollout', 'status', 'shop/carful', work)).rejects.toThrow('Did you mean shop/careful?');
  const one = await run('rollout', 'status', 'shop/careful@staging', bare);
  expect([one.status, one.stdout.match(/^\w+\/\S+/gm)]).toEqual([0, ['shop/careful@staging']]);
});

test('berth rollout status says when there are none', async () => {
  const { work } = reported();
  expect((await runJson('rollout', 'status', work)).rollouts).toEqual([]);
  const { status, stdout } = await run('rollout', 'status', work, '-o', 'text');
  expect([status, stdout]).toEqual([0, expect.stringMatching(/^There are no rollouts\./)]);
});
