import { expect, test } from 'vitest';
import { CLUSTERS, deployment, many, on, policy, REVISION, reportOf } from '../report/fixtures.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { publish, run, runJson } from './run.ts';

const WEB = [...CLUSTERS, deployment('web')];

function published(objects, options) {
  const repository = scratchRepository({ 'README.md': 'Fleet' });
  publish(repository, reportOf(objects), options);
  return repository;
}

test('berth status fetches the latest report, from a clone or with --repo', async () => {
  const { work, bare } = published([...WEB, policy()], { fetched: false });
  for (const args of [[work], [bare], ['--repo', bare]]) {
    const { status, stdout } = await run('status', ...args);
    expect(status).toBe(0);
    expect(stdout).toContain('Everything is delivered and healthy');
    expect(stdout).toMatch(/^Deployment shop\/web +Healthy +ash 2, birch 2, cedar 2$/m);
  }
  const bindings = [{ resource: { name: 'web' }, state: 'healthy' }];
  expect(await runJson('status', work)).toMatchObject({ format: 1, revision: REVISION, bindings });
});

test('it exits 1 when something is unschedulable', async () => {
  const { status, stdout } = await run('status', published([...WEB, policy(on('oak'))]).work);
  expect(status).toBe(1);
  expect(stdout).toMatch(/Needs attention\n.*\nDeployment shop\/web +Unschedulable/);
});

test('it cuts long tables, unless --all is given', async () => {
  const { work } = published([...CLUSTERS, ...many(120, (name) => deployment(name)), policy()]);
  const rows = async (...flags) => (await run('status', work, ...flags)).stdout.match(/^Deployment /gm).length;
  expect([await rows(), await rows('--all')]).toEqual([100, 120]);
});

test('with the remote gone it shows the last report, says so and exits 2', async () => {
  const { work, git } = published([...WEB, policy()]);
  git('remote', 'set-url', 'origin', `${scratchFolder()}/gone.git`);
  const { status, stdout, stderr } = await run('status', work);
  expect([status, stdout.includes('shop/web')]).toEqual([2, true]);
  expect(stderr).toMatch(/^Cannot fetch berth\/status from origin: .* as it was last fetched\.\n$/);
});

test('it says what is missing', async () => {
  const { work } = scratchRepository({ 'README.md': 'Fleet' });
  await expect(run('status', work)).rejects.toThrow('There is no branch berth/status');
  await expect(run('status', work, '--status-branch', 'main')).rejects.toThrow('has no status.json');
  await expect(run('status', scratchFolder())).rejects.toThrow('pass --repo');
});
