import { describe, expect, test } from 'vitest';
import { parseDuration } from '../../src/cli/arguments.ts';
import { startDaemon } from '../e2e/daemon.ts';
import { cluster, objectsIn } from '../e2e/objects.ts';
import { berth } from '../support/cli.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';

const { configMap, policy } = objectsIn('shop');
const FLEET = { 'all.yaml': [cluster('ash'), configMap('settings'), policy('all', configMap('settings'))] };

describe('berth run', () => {
  test.each([
    [['--deliver', 'direct'], /--deliver direct needs a hub/],
    [['--kubeconfig', 'missing.yaml'], /kubeconfig missing\.yaml does not exist/],
    [['--status-branch', 'main'], /have to differ from --branch/],
    [['--resync', 'hourly'], /--resync is not a cron expression/],
    [['--prometheus-url', 'me:hunter2@127.0.0.1'], /^(?!.*hunter2).*--prometheus-url has to be an address/s],
    [['--interval', '30'], /with its unit/],
    [['--move-pending-after', '5m'], /--move-pending-after needs the members' pods\. Add --members/],
    [['--move-pending-after', '5m', '--deliver', 'karmada', '--kubeconfig', 'hub.yaml'], /only Karmada sees/],
    [['--branch', 'mian'], /no branch mian/],
  ])('refuses %j, and writes nothing', async (flags, message) => {
    const repo = scratchRepository(FLEET);
    const { status, stderr } = await startDaemon(['--repo', repo.bare, '--once', ...flags]).exited;
    expect([status, repo.remote('branch', '--format=%(refname:short)')]).toEqual([2, 'main']);
    expect(stderr).toMatch(message);
  });

  test('warns of a --resync that a crontab would read otherwise', async () => {
    const flags = ['--repo', scratchRepository(FLEET).bare, '--once', '--resync', '0 3 1 * 1'];
    expect(await startDaemon(flags).exited).toMatchObject({
      status: 0,
      stderr: expect.stringContaining('--resync names both a day of the month and a weekday'),
    });
  });

  test('takes flags from the environment, and never an ambient kubeconfig', async () => {
    const repo = scratchRepository(FLEET);
    const env = {
      KUBECONFIG: `${scratchFolder({ broken: '[' })}/broken`,
      BERTH_REPO: repo.bare,
      BERTH_STATE_DIR: scratchFolder(),
      BERTH_ONCE: 'true',
      BERTH_DRY_RUN: 'false',
      BERTH_MEMBERS: '',
      BERTH_STATUS_BRANCH: 'loses',
      BERTH_DEPLOY_BRANCH: 'rendered',
    };
    expect((await berth(['run', '--status-branch', 'wins'], { env })).status).toBe(0);
    expect(repo.remote('branch', '--format=%(refname:short)').split('\n')).toEqual(['main', 'rendered', 'wins']);
  });

  test.each([
    ['BERTH_INTERVAL', '30'],
    ['BERTH_DELIVER', 'post'],
    ['BERTH_ONCE', 'maybe'],
  ])('names %s when its value is wrong', async (variable, value) => {
    const { status, stderr } = await berth(['run', '--repo', scratchFolder()], { env: { [variable]: value } });
    expect([status, stderr]).toEqual([2, expect.stringContaining(variable)]);
  });

  test('a dry run names each file, or says that there is nothing to write', async () => {
    const flags = ['--repo', scratchRepository(FLEET).bare, '--once'];
    const foreseen = async () => (await startDaemon([...flags, '--dry-run']).exited).stdout;
    expect(await foreseen()).toContain('Would create clusters/ash/shop/configmap/settings.yaml on berth/deploy\n');
    await startDaemon(flags).exited;
    expect(await foreseen()).toBe('Would write nothing\n');
  });

  test('serves its routes, and only reads', async () => {
    const daemon = startDaemon(['--repo', scratchRepository(FLEET).bare]);
    try {
      await daemon.says('delivered');
      const statusOf = async (route, method = 'GET') => (await fetch((await daemon.url()) + route, { method })).status;
      const answers = await Promise.all([
        ...['/healthz', '/readyz', '/', '/nothing'].map((route) => statusOf(route)),
        statusOf('/', 'POST'),
        statusOf('/webhook', 'POST'),
      ]);
      expect(answers).toEqual([200, 200, 200, 404, 405, 404]);
      const metrics = await (await daemon.get('/metrics')).text();
      expect(metrics).toContain('berth_cluster_ready{cluster="ash"} 1');
      expect(metrics).toContain('berth_delivery_duration_seconds_count');
    } finally {
      expect((await daemon.stop()).status).toBe(0);
    }
  });
});

test.each([
  ['500ms', 500],
  ['1.5s', 1500],
  ['1h30m', 5_400_000],
])('the duration %s is %i ms', (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each(['', '-5s', '5 minutes', '0s', '400d'])('%j is no duration', (text) => {
  expect(() => parseDuration(text)).toThrow(/Write a time/);
});
