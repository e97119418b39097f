import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { standInKubelet } from '../../src/sandbox/kubelet.ts';
import { startSandbox } from '../../src/sandbox/sandbox.ts';
import { findTool } from '../../src/sandbox/tools.ts';
import { until } from '../../src/sandbox/until.ts';
import { startDaemon } from '../e2e/daemon.ts';
import { cluster, objectsIn } from '../e2e/objects.ts';
import { launchBrowser } from '../report/browser.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { startGitea } from './gitea.ts';
import { deployment, FLEET, policy } from './support.ts';
import { IN_FILES, IN_PLAN } from './ways-out.ts';

const SECRET = 'hook-secret';
const MEMBERS = ['ash', 'birch'];
const MARKUP = '@acme #1 <img src=x> **bold** [link](https://example.com) | `tick`';

let server: Awaited<ReturnType<typeof startGitea>>;
beforeAll(async () => {
  server = await startGitea();
  return server.stop;
});

/** The daemon, with so long a poll that only a webhook can wake it. */
function follow({ repoUrl, botToken }, flags, env = {}) {
  const daemon = startDaemon(['--repo', repoUrl, '--forge=gitea', '--interval=1h', ...flags], {
    env: { BERTH_GIT_TOKEN: botToken, BERTH_FORGE_TOKEN: botToken, BERTH_WEBHOOK_SECRET: SECRET, ...env },
  });
  onTestFinished(({ task }) => {
    if (task.result.state === 'fail') console.error(daemon.output());
    return daemon.kill();
  });
  return daemon;
}

async function addWebhook({ api }, daemon) {
  const config = { url: `${await daemon.url()}/webhook`, content_type: 'json', secret: SECRET };
  await api('POST', '/hooks', { type: 'gitea', active: true, events: ['push', 'pull_request'], config });
}

function cloneOf({ pushUrl, api }) {
  const repo = scratchRepository();
  const statusesOf = async (commit) => (await api('GET', `/commits/${commit}/status`)).statuses ?? [];
  return {
    ...repo,
    push(changes, branch) {
      const commit = repo.commit(changes);
      repo.git('push', pushUrl, `HEAD:refs/heads/${branch}`);
      return commit;
    },
    statusOf: (commit, context, state) =>
      until(
        `${context} to be ${state}`,
        async () => (await statusesOf(commit)).find((one) => one.context === context && one.status === state),
        60_000,
      ),
  };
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
  const gitea = await server.repository('fleet', 'berth');
  for (const name of MEMBERS) stopLater(standInKubelet(sandbox.servers[name]));
  const { push, statusOf } = cloneOf(gitea);
  const comments = () => gitea.api('GET', '/issues/1/comments');

  const start = push(FLEET, 'main');
  const daemon = follow(gitea, ['--kubeconfig', sandbox.kubeconfig(['hub']), '--members', sandbox.kubeconfig(MEMBERS)]);
  await addWebhook(gitea, daemon);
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

test('of three tenants in two repositories, one is broken, one is refused each way out, and one waits for neither', async () => {
  const [platform, wiki] = await Promise.all([
    server.repository('platform', 'platform-bot', { private: true }),
    server.repository('wiki', 'wiki-bot', { private: true }),
  ]);
  const [root, own] = [cloneOf(platform), cloneOf(wiki)];
  const web = (name, image) => objectsIn(name).deployment('web', 1, { image });
  const tenant = (name, more) => ({ name, namespaces: [name], ...(more ?? { path: `teams/${name}` }) });
  const sources = [
    tenant('blog'),
    { ...tenant('shop'), clusters: { clusterNames: ['ash'] } },
    tenant('wiki', { repo: wiki.repoUrl }),
  ];
  const site = objectsIn('wiki').object('networking.k8s.io/v1', 'Ingress', 'site', {
    spec: { rules: [{ host: 'wiki.example.com' }] },
  });
  const start = own.push({ 'web.yaml': [web('wiki', 'wiki:1'), site, objectsIn('wiki').service('web')] }, 'main');
  const good = root.push(
    {
      'berth.yaml': { sources },
      'clusters.yaml': MEMBERS.map((name) => cluster(name)),
      'teams/blog/web.yaml': web('blog', 'blog:1'),
      'teams/shop/web.yaml': web('shop', 'shop:1'),
    },
    'main',
  );

  // The real kustomize, behind a stand-in that keeps it waiting until the file `go` is there.
  const folder = scratchFolder({ 'tokens.yaml': { [wiki.repoUrl]: 'token' }, token: wiki.botToken });
  const gate = `until [ -e ${folder}/go ]; do kill -0 $PPID || exit; sleep 0.1; done`;
  const script = `#!/bin/sh\n${gate}\nexec ${await findTool('kustomize')} "$@"\n`;
  fs.writeFileSync(path.join(folder, 'kustomize'), script, { mode: 0o755 });
  const daemon = follow(platform, ['--deliver=git', `--source-credentials=${folder}/tokens.yaml`], {
    PATH: `${folder}${path.delimiter}${process.env.PATH}`,
  });
  await Promise.all([addWebhook(platform, daemon), addWebhook(wiki, daemon)]);
  await Promise.all([
    root.statusOf(good, 'berth/delivery', 'success'),
    own.statusOf(start, 'berth/delivery', 'success'),
  ]);

  const fileOf = (branch, name) => {
    root.git('fetch', '-q', platform.pushUrl, branch);
    return root.git('show', `FETCH_HEAD:${name}`);
  };
  const deployed = () => {
    root.git('fetch', '-q', platform.pushUrl, 'berth/deploy');
    return [...root.git('grep', 'image:', 'FETCH_HEAD').matchAll(/\b(ash|birch)\/.*image: "?([\w:]+)/g)].map(
      ([, where, image]) => `${image} ${where}`,
    );
  };
  /** Waits until the commit is refused for `shop`, and checks that each way out is among its errors. */
  const expectRefused = async (commit, ways) => {
    const { problems } = await until(
      'shop to be refused',
      () => {
        const status = JSON.parse(fileOf('berth/status', 'status.json'));
        return status.sources.every(({ pending }) => !pending) && status.sources[1].refused === commit && status;
      },
      60_000,
    );
    for (const [file, { line, says }] of Object.entries(ways).filter(([, way]) => way.says)) {
      const message = expect.stringContaining(says);
      expect(problems).toContainEqual({ severity: 'error', source: 'shop', file: `teams/shop/${file}`, line, message });
    }
  };
  const filesOf = (ways, textOf = ({ text }) => text) =>
    Object.fromEntries(Object.entries(ways).map(([file, way]) => [`teams/shop/${file}`, textOf(way)]));

  const bad = root.push(
    {
      'teams/blog/kustomization.yaml': 'resources: [web.yaml]\npatches: [{patch: nonsense}]\n',
      'teams/shop/web.yaml': web('shop', 'shop:2'),
      ...filesOf(IN_PLAN),
    },
    'main',
  );
  await daemon.says('commit in force', { revision: bad, source: undefined });
  const next = own.push({ 'web.yaml': [web('wiki', 'wiki:2'), site, objectsIn('wiki').service('web')] }, 'main');
  const delivered = await own.statusOf(next, 'berth/delivery', 'success');
  expect(delivered).toMatchObject({ creator: { login: 'wiki-bot' }, target_url: '' });
  const RUNNING = ['blog:1 ash', 'shop:1 ash', 'wiki:2 ash', 'blog:1 birch', 'wiki:2 birch'];
  expect(deployed()).toEqual(RUNNING);
  // Only now may the build that the main repository's commit started come to its end.
  expect(daemon.logged('commit refused', { source: 'blog' })).toEqual([]);
  fs.writeFileSync(path.join(folder, 'go'), '');
  await daemon.says('commit refused', { source: 'blog', revision: bad });
  await expectRefused(bad, IN_PLAN);
  await root.statusOf(bad, 'berth/delivery', 'failure');

  const worse = root.push({ ...filesOf(IN_PLAN, () => null), ...filesOf(IN_FILES) }, 'main');
  const head = own.push({ 'extra.yaml': objectsIn('wiki').deployment('search', 3) }, 'topic');
  await until('the pull request', () => wiki.api('POST', '/pulls', { head: 'topic', base: 'main', title: 'Search' }));
  await expectRefused(worse, IN_FILES);
  expect((await root.statusOf(worse, 'berth/delivery', 'failure')).description).toMatch(
    /^Refused for the source shop: /,
  );
  expect(deployed()).toEqual(RUNNING);

  const { description } = await own.statusOf(head, 'berth/preview', 'success');
  const [{ user, body }] = await wiki.api('GET', '/issues/1/comments');
  expect([user.login, body]).toEqual(['wiki-bot', expect.stringContaining('Deployment `wiki/search`')]);
  expect(description).toBe('1 workload changed, 0 replicas moved, 0 removals, 0 newly unschedulable');
  expect(body).not.toMatch(/blog|shop|teams|error/i);

  const later = root.push({ 'README.md': 'Our fleet' }, 'main');
  expect((await root.statusOf(later, 'berth/delivery', 'success')).description).toMatch(
    /earlier commit: blog, shop\.$/,
  );
}, 240_000);
