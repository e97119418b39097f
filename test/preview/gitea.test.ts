import { expect, onTestFinished, test } from 'vitest';
import { standInKubelet } from '../../src/sandbox/kubelet.ts';
import { startSandbox } from '../../src/sandbox/sandbox.ts';
import { until } from '../../src/sandbox/until.ts';
import { launchBrowser } from '../report/browser.ts';
import { spawnBerth } from '../support/cli.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { startGitea } from './gitea.ts';
import { deployment, FLEET, policy } from './support.ts';

const SECRET = 'hook-secret';
const MEMBERS = ['ash', 'birch'];
const MARKUP = '@acme #1 <img src=x> **bold** [link](https://example.com) | `tick`';

/** The daemon, with so long a poll that only a webhook can wake it. Gives its webhook's URL. */
async function startDaemon(gitea, sandbox) {
  const flags = {
    repo: gitea.repoUrl,
    forge: 'gitea',
    kubeconfig: sandbox.kubeconfig(['hub']),
    members: sandbox.kubeconfig(MEMBERS),
    interval: '1h',
    listen: '127.0.0.1:0',
    'state-dir': scratchFolder(),
  };
  const env = { BERTH_GIT_TOKEN: gitea.botToken, BERTH_FORGE_TOKEN: gitea.botToken, BERTH_WEBHOOK_SECRET: SECRET };
  const daemon = spawnBerth(['run', ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)], { env });
  let log = '';
  daemon.stderr.on('data', (chunk) => {
    log += chunk;
  });
  onTestFinished(({ task }) => {
    daemon.kill('SIGKILL');
    if (task.result.state === 'fail') console.error(log);
  });
  const [, address] = await until('the daemon to listen', () => /"address":"(.+?)"/.exec(log), 60_000);
  return `http://${address}/webhook`;
}

/** The After column of a comment's Placement table, by workload. */
function promisedBy(comment) {
  const rows = [...comment.matchAll(/^\| Deployment `shop\/(\S+)` \|[^|]+\|([^|]+)\|[^|]+\|$/gm)];
  const targets = (cell) => [...cell.matchAll(/`(\w+)` (\d+)/g)].map(([, name, count]) => ({ name, replicas: +count }));
  return Object.fromEntries(rows.map(([, workload, after]) => [workload, targets(after)]));
}

async function drawnComment(url) {
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage({ javaScriptEnabled: false });
    await page.goto(url);
    const comment = page.locator('.comment .markup', { hasText: "Berth's preview" });
    return {
      text: await comment.innerText(),
      active: await comment.locator('img, a:not(.anchor, [href*="/commit/"])').count(),
    };
  } finally {
    await browser.close();
  }
}

test('on a real Gitea, a pull request gets one comment, and merging it does what the comment said', async () => {
  const stopLater = (started) => onTestFinished(() => started.stop()) ?? started;
  const sandbox = stopLater(await startSandbox(['hub', ...MEMBERS]));
  const gitea = stopLater(await startGitea());
  for (const name of MEMBERS) stopLater(standInKubelet(sandbox.servers[name]));
  const repo = scratchRepository();
  const push = (changes, branch) => {
    const commit = repo.commit(changes);
    repo.git('push', gitea.pushUrl, `HEAD:refs/heads/${branch}`);
    return commit;
  };
  const statusOf = (commit, context, state) =>
    until(
      `${context} to be ${state}`,
      async () =>
        (await gitea.api('GET', `/commits/${commit}/status`)).statuses.find(
          (status) => status.context === context && status.status === state,
        ),
      60_000,
    );
  const comments = () => gitea.api('GET', '/issues/1/comments');

  const start = push(FLEET, 'main');
  const config = { url: await startDaemon(gitea, sandbox), content_type: 'json', secret: SECRET };
  await gitea.api('POST', '/hooks', { type: 'gitea', active: true, events: ['push', 'pull_request'], config });
  await statusOf(start, 'berth/delivery', 'success');
  await until('the status branch', () => gitea.api('GET', '/contents/bindings/shop.yaml?ref=berth/status'));

  const mistaken = policy({ ash: 1, birch: 3 });
  mistaken.spec[MARKUP] = true;
  const first = push({ 'policy.yaml': mistaken }, 'topic');
  await until('the pull request', () => gitea.api('POST', '/pulls', { head: 'topic', base: 'main', title: 'Grow' }));
  await statusOf(first, 'berth/preview', 'failure');
  const [{ id }] = await comments();
  const drawn = await drawnComment(`${gitea.url}/acme/fleet/pulls/1`);
  expect(drawn).toEqual({ text: expect.stringContaining(MARKUP), active: 0 });

  const workloads = { 'web.yaml': deployment('web', 9), 'cart.yaml': deployment('cart', 5) };
  const second = push({ ...workloads, 'policy.yaml': policy({ ash: 1, birch: 3 }) }, 'topic');
  await statusOf(second, 'berth/preview', 'success');
  const after = await comments();
  expect(after).toMatchObject([{ id, user: { login: 'berth' }, body: expect.stringContaining('`berth/status`') }]);
  const promised = promisedBy(after[0].body);
  expect(Object.keys(promised).sort()).toEqual(['cart', 'web']);

  await until('the merge', () => gitea.api('POST', '/pulls/1/merge', { Do: 'merge' }).then(() => true));
  const delivered = await statusOf((await gitea.api('GET', '/pulls/1')).merge_commit_sha, 'berth/delivery', 'success');
  const { items } = await sandbox.servers.hub.get('/apis/work.karmada.io/v1alpha2/resourcebindings');
  expect(Object.fromEntries(items.map(({ spec }) => [spec.resource.name, spec.clusters]))).toEqual(promised);
  for (const { name, replicas } of promised.web) {
    const copy = await sandbox.servers[name].get('/apis/apps/v1/namespaces/shop/deployments/web');
    expect(copy.spec.replicas).toBe(replicas);
  }
  expect((await fetch(delivered.target_url)).status).toBe(200);
}, 240_000);
