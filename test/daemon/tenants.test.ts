import fs from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startDaemon, statusAt, statusOf, statusWhere } from '../e2e/daemon.ts';
import { cluster, objectsIn } from '../e2e/objects.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';

const web = (namespace, image, name = 'web') => objectsIn(namespace).deployment(name, 1, { image });
const tenant = (name, more) => ({ name, path: `teams/${name}`, namespaces: [name], ...more });
const sourceIn = (status, name) => status.sources.find((one) => one.name === name);

/** The real daemon, delivering to a branch. `shop` and `blog` are in the main repository, and `wiki` in its own. */
function fleet() {
  const wiki = scratchRepository({ 'web.yaml': web('wiki', 'wiki:1') });
  const sources = [tenant('shop'), tenant('blog'), tenant('wiki', { path: undefined, repo: wiki.bare })];
  const repo = scratchRepository({
    'berth.yaml': { sources },
    'clusters.yaml': cluster('ash'),
    'teams/shop/web.yaml': web('shop', 'shop:1'),
    'teams/blog/web.yaml': web('blog', 'blog:1'),
  });
  const files = () => repo.remote('ls-tree', '-r', '--name-only', 'berth/deploy').split('\n');
  return {
    repo,
    wiki,
    sources,
    start(env) {
      const daemon = startDaemon(['--repo', repo.bare, '--deliver', 'git', '--interval', '500ms'], { env });
      onTestFinished(daemon.kill);
      return daemon;
    },
    images: () =>
      files()
        .filter((file) => file.includes('/deployment.apps/'))
        .map((file) => /image: "?([\w:]+)/.exec(repo.remote('show', `berth/deploy:${file}`))[1]),
    at: (name, revision) =>
      statusWhere(repo, `${name} at ${revision}`, (status) => sourceIn(status, name).revision === revision),
  };
}

test("a tenant's error or lost repository keeps that tenant as it was, across a restart too, and nobody else", async () => {
  const { repo, wiki, start, images, at } = fleet();
  const good = repo.git('rev-parse', 'HEAD');
  let daemon = start();
  await at('wiki', wiki.git('rev-parse', 'HEAD'));
  await at('wiki', wiki.push({ 'web.yaml': web('wiki', 'wiki:2') }));

  const broken = repo.push({
    'teams/shop/web.yaml': [web('shop', 'shop:2'), web('blog', 'shop:2', 'intruder')],
    'teams/blog/web.yaml': web('blog', 'blog:2'),
  });
  const status = await statusWhere(
    repo,
    'a refused tenant',
    (one) => sourceIn(one, 'shop').refused && sourceIn(one, 'blog').revision === broken,
  );
  expect([status.refused, sourceIn(status, 'shop')]).toMatchObject([undefined, { revision: good, refused: broken }]);
  expect(status.problems).toContainEqual(
    expect.objectContaining({ severity: 'error', file: 'teams/shop/web.yaml', line: expect.any(Number) }),
  );
  expect(images()).toEqual(['blog:2', 'shop:1', 'wiki:2']);

  // Neither last good commit can be had any more.
  await daemon.kill();
  fs.renameSync(wiki.bare, `${wiki.bare}.away`);
  repo.git('checkout', '-q', '--orphan', 'anew');
  repo.commit({ 'teams/blog/web.yaml': web('blog', 'blog:3') });
  repo.git('branch', '-M', 'main');
  const rewritten = repo.push({});
  daemon = start();
  const after = await at('blog', rewritten);
  expect([images(), after.holds, sourceIn(after, 'shop').revision]).toEqual([['blog:3', 'shop:1', 'wiki:2'], [], good]);
  expect(after.problems.map(({ message }) => message)).toContainEqual(
    expect.stringContaining('Cannot fetch the repository of the source wiki'),
  );

  fs.renameSync(`${wiki.bare}.away`, wiki.bare);
  await at('wiki', wiki.push({ 'web.yaml': web('wiki', 'wiki:3') }));
  await at('shop', repo.push({ 'teams/shop/web.yaml': web('shop', 'shop:3') }));
  expect(images()).toEqual(['blog:3', 'shop:3', 'wiki:3']);

  const tips = () => repo.remote('rev-parse', 'berth/status', 'berth/deploy');
  await statusWhere(repo, 'no error', ({ counts }) => counts.errors === 0);
  await daemon.stop();
  const before = tips();
  daemon = start();
  await daemon.says('delivered');
  await daemon.stop();
  expect(tips()).toBe(before);
});

test("a slow build delays no other tenant, and an error at the root refuses the main repository's commit", async () => {
  const { repo, wiki, start, images, at } = fleet();
  // A stand-in for kustomize that never ends.
  const bin = scratchFolder();
  fs.writeFileSync(path.join(bin, 'kustomize'), '#!/bin/sh\nwhile kill -0 $PPID; do sleep 1; done\n', { mode: 0o755 });
  const daemon = start({ PATH: `${bin}${path.delimiter}${process.env.PATH}` });
  const first = repo.git('rev-parse', 'HEAD');
  await at('shop', first);
  const slow = repo.push({
    'teams/shop/kustomization.yaml': { resources: ['web.yaml'] },
    'teams/blog/web.yaml': web('blog', 'blog:2'),
  });
  await expect.poll(images, { timeout: 30_000 }).toEqual(['blog:2', 'shop:1', 'wiki:1']);

  const refused = repo.push({ 'clusters.yaml': 'kind: [', 'teams/blog/web.yaml': web('blog', 'blog:3') });
  await daemon.says('commit refused', { revision: refused });
  const status = await at('wiki', wiki.push({ 'web.yaml': web('wiki', 'wiki:2') }));
  expect([status.revision, status.refused, sourceIn(status, 'shop').revision]).toEqual([slow, refused, first]);
  expect(images()).toEqual(['blog:2', 'shop:1', 'wiki:2']);
});

test("a small tenant's wipe is held by itself, and a repository approves only its own hold", async () => {
  const { repo, wiki, start, images, at } = fleet();
  start();
  await at('wiki', wiki.git('rev-parse', 'HEAD'));
  await statusAt(repo, repo.push({ 'teams/shop/web.yaml': null, 'teams/shop/README.md': 'Gone' }));
  await at('wiki', wiki.push({ 'web.yaml': null, 'README.md': 'Gone' }));
  const { holds } = await statusWhere(repo, 'two holds', (status) => status.holds.length === 2);
  expect(holds.map(({ reason }) => reason).sort()).toEqual(
    ['shop', 'wiki'].map((name) => `The commit leaves the source ${name} no workloads at all.`),
  );

  const trailers = holds.map(({ id }) => `Berth-Approve: ${id}`).join('\n');
  await at('wiki', wiki.push({}, `Approve both\n\n${trailers}`));
  await expect.poll(images, { timeout: 30_000 }).toEqual(['blog:1', 'shop:1']);
  expect(statusOf(repo).holds.map(({ items }) => items)).toEqual([['Deployment shop/web on ash']]);
  repo.push({}, `Approve\n\n${trailers}`);
  await expect.poll(images, { timeout: 30_000 }).toEqual(['blog:1']);
});

test('an object that moves from the root into a broken tenant stays', async () => {
  const { repo, start, images, at } = fleet();
  const { policy } = objectsIn('shop');
  const api = web('shop', 'api:1', 'api');
  start();
  await at('shop', repo.push({ 'api.yaml': [api, policy('api', api)] }));
  const moved = repo.push({ 'api.yaml': null, 'teams/shop/api.yaml': api, 'teams/shop/typo.yaml': 'kind: [' });
  await statusWhere(repo, 'a refused tenant', (status) => sourceIn(status, 'shop').refused === moved);
  await at('shop', repo.push({ 'teams/shop/typo.yaml': null }));
  expect(images()).toContain('api:1');
  expect(repo.remote('log', '--diff-filter=D', '--name-only', '--format=', 'berth/deploy', '--', '*/api.yaml')).toBe(
    '',
  );
});
