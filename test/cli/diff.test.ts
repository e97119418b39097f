import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { CLUSTERS, configMap, deployment, many, on, policy, reportOf, shares, webPolicy } from '../report/fixtures.ts';
import { scratchFolder, scratchRepository, writeFiles } from '../support/files.ts';
import { publish, run, runJson } from './run.ts';

const FILES = { 'clusters.yaml': CLUSTERS, 'web.yaml': deployment('web'), 'policy.yaml': webPolicy() };
const OBJECTS = [...CLUSTERS, deployment('web'), policy()];
const moves = ({ changes }) =>
  changes.map(({ resource, before, after }) => [resource.name, shares(before), shares(after)]);

/** A branch `topic`, and a `main` that has moved on since. */
function diverged(onTopic, onMain) {
  const repository = scratchRepository(FILES);
  repository.git('switch', '-q', '-c', 'topic');
  repository.commit(onTopic);
  repository.git('switch', '-q', 'main');
  repository.commit(onMain);
  return repository;
}

describe('berth diff', () => {
  test('shows only the effect of a branch that is behind', async () => {
    const { work, git } = diverged({ 'web.yaml': deployment('web', 9) }, { 'api.yaml': deployment('api') });
    const expected = [['web', 'ash 2, birch 2, cedar 2', 'ash 3, birch 3, cedar 3']];
    const json = await runJson('diff', work, '--base', 'main', '--head', 'topic');
    expect([moves(json), json.problems]).toEqual([expected, []]);
    git('switch', '-q', 'topic');
    expect(moves(await runJson('diff', work, '--base', 'main'))).toEqual(expected);
  });

  test('reads the working tree, and exits 1 for changes only with --exit-code', async () => {
    const { work } = scratchRepository(FILES);
    const same = await run('diff', work, '--base', 'main', '--exit-code');
    expect([same.status, same.stdout.split('\n')[0]]).toEqual([0, 'No changes']);
    writeFiles(work, { 'api.yaml': deployment('api', 3) });
    const { status, stdout } = await run('diff', work, '--base', 'main');
    expect(status).toBe(0);
    expect(stdout).toMatch(/^Deployment shop\/api +nowhere +ash 1, birch 1, cedar 1 +\w/m);
    expect((await run('diff', work, '--base', 'main', '--exit-code')).status).toBe(1);
  });

  test.each([
    ['a conflict', { 'web.yaml': deployment('web', 9) }, /web\.yaml conflicts with the base/],
    ['an error', { 'api.yaml': 'kind: [' }, /api\.yaml:1/],
    ['a file that has lost its objects', { 'policy.yaml': '# later\n' }, /Errors\n- policy\.yaml/],
    ['unschedulable work', { 'policy.yaml': policy(on('oak')) }, /1 newly unschedulable/],
  ])('exits 1 on %s', async (_name, files, message) => {
    const { work } = diverged(files, { 'web.yaml': deployment('web', 3) });
    const { status, stdout } = await run('diff', work, '--base', 'main', '--head', 'topic');
    expect(stdout).toMatch(message);
    expect(status).toBe(1);
  });

  test('shows a new folder as all new', async () => {
    const { work } = scratchRepository({ 'README.md': 'Fleet' });
    const fleet = writeFiles(path.join(work, 'fleet'), FILES);
    const json = await runJson('diff', fleet, '--base', 'main');
    expect([moves(json), json.problems]).toEqual([[['web', '', 'ash 2, birch 2, cedar 2']], []]);
  });

  test("gives the daemon's id for held removals, and honours its approval on the branch", async () => {
    const maps = many(10, (name) => configMap(name));
    const repository = scratchRepository({ ...FILES, 'policy.yaml': policy(), 'maps.yaml': maps });
    const running = reportOf([...OBJECTS, ...maps]);
    publish(repository, running);
    const [{ id }] = reportOf(OBJECTS, { live: running.live }).holds;
    repository.commit({ 'maps.yaml': null });
    const markdown = async () => (await run('diff', repository.work, '--base', 'origin/main', '-o', 'markdown')).stdout;
    expect(await markdown()).toContain(`berth approve ${id}`);
    expect(await markdown()).toMatch(/Live state from `berth\/status`, last changed \d+ seconds? ago/);
    repository.commit({}, `Approve\n\nBerth-Approve: ${id}`);
    expect(await markdown()).toContain('The removal gate lets these through.');
  });

  test('needs a repository and a base that exists', async () => {
    await expect(run('diff', scratchFolder(FILES), '--base', 'main')).rejects.toThrow('needs a Git repository');
    await expect(run('diff', scratchRepository(FILES).work, '--base', 'trunk')).rejects.toThrow(
      '"trunk" is not a branch',
    );
  });
});
