import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { STATE_FILE } from '../../src/report/status-format.ts';
import { fileWith, PATH_WITH_SSH, pushSigned, sshKey } from '../git/signers.ts';
import { statusAt } from './daemon.ts';
import { fleetOf } from './fleet.ts';

const test = fleetOf('ash');

test('a commit from before the flag stays in force by the hub, whatever the status branch is made to say', async ({
  world,
}) => {
  const { repo, configMap, policy } = world;
  const files = (value) => ({
    'all.yaml': [...world.clusters, configMap('a', { value }), policy('a', configMap('a'))],
  });
  await world.makeNamespace(world.ash);
  const before = repo.push(files('before'));
  await world.run(['--once']).exited;

  const unsigned = pushSigned(repo, undefined, files('unsigned'));
  repo.git('fetch', '-q', 'origin');
  repo.git('switch', '-q', 'berth/status');
  const state = JSON.parse(fs.readFileSync(path.join(repo.work, STATE_FILE), 'utf8'));
  repo.push({ [STATE_FILE]: JSON.stringify({ ...state, revision: unsigned, since: state.since + 1 }) });

  const daemon = world.run(['--once', '--trusted-signers', fileWith(sshKey().trusted)], {
    env: { PATH: PATH_WITH_SSH },
  });
  expect((await daemon.exited).status).toBe(1);
  expect(daemon.logged('commit in force').map(({ revision }) => revision)).toEqual([before]);
  expect(await statusAt(repo, before)).toMatchObject({ refused: unsigned });
  expect(await world.across(configMap('a'), ({ data }) => data.value)).toEqual({ ash: 'before' });
});
