import { expect, test } from 'vitest';
import { CLUSTERS, deployment, policy, reportOf } from '../report/fixtures.ts';
import { scratchRepository } from '../support/files.ts';
import { publish, run } from './run.ts';

const OBJECTS = [...CLUSTERS, deployment('web'), policy()];
const repository = scratchRepository({ 'all.yaml': OBJECTS });
repository.git('tag', 'old');
publish(repository, reportOf(OBJECTS));
const { work } = repository;

test.each([
  ['plan', [work, '-o', 'json']],
  ['explain', ['deployment/web', work]],
  ['render', [work, '--cluster', 'ash']],
  ['simulate', [work, '--lose', 'cluster=ash']],
])("%s --ref says that the live state is today's, and names --no-live", async (command, args) => {
  const old = await run(command, ...args, '--ref', 'old');
  expect(old.stderr).toMatch(/files are those of old, but the live state is today's, from berth\/status\..*--no-live/);
  expect([old.status, old.stdout]).toEqual([0, expect.not.stringContaining('--no-live')]);
  expect((await run(command, ...args, '--ref', 'old', '--no-live')).stderr).not.toContain('live state');
  expect((await run(command, ...args)).stderr).not.toContain('--no-live');
});
