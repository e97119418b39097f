import { createHmac } from 'node:crypto';
import { expect, onTestFinished } from 'vitest';
import { serveGit } from '../support/git-server.ts';
import { startDaemon, statusAt } from './daemon.ts';
import { fleetOf } from './fleet.ts';

const test = fleetOf();

test('a push that the standby hears of wakes the leader, and pushes do not keep a dead leader in place', async ({
  world,
}) => {
  const { repo, hub } = world;
  const first = repo.push({ 'a.yaml': world.configMap('a') });
  // Over HTTP nothing but a webhook tells of a push before the next poll.
  const server = await serveGit(repo.bare);
  onTestFinished(() => server.close());
  const start = () => {
    const flags = ['--repo', server.url, '--kubeconfig', hub.kubeconfig, '--interval', '1h', '--resync', '0 0 29 2 *'];
    const daemon = startDaemon([...flags, '--lease-duration', '6s'], { env: { BERTH_WEBHOOK_SECRET: 'secret' } });
    onTestFinished(() => daemon.kill());
    return daemon;
  };
  const leader = start();
  await statusAt(repo, first);
  const standby = start();
  await standby.says('standing by');
  const body = JSON.stringify({ ref: 'refs/heads/main' });
  const headers = {
    'x-gitea-event': 'push',
    'x-gitea-signature': createHmac('sha256', 'secret').update(body).digest('hex'),
  };
  const announce = async () =>
    (await fetch(`${await standby.url()}/webhook`, { method: 'POST', headers, body })).text();

  const second = repo.push({ 'b.yaml': world.configMap('b') });
  expect(await announce()).toContain('Fetching');
  await statusAt(repo, second);
  expect(standby.logged('leading')).toEqual([]);

  await leader.kill();
  await expect
    .poll(() => announce().then(() => standby.logged('leading')), { interval: 200, timeout: 60_000 })
    .toHaveLength(1);
});
