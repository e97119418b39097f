import fs from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { run, runJson } from '../cli/run.ts';
import { startDaemon, statusAt, statusWhere } from '../e2e/daemon.ts';
import { cluster, objectsIn, on } from '../e2e/objects.ts';
import { standInReceivers } from '../notify/stand-in.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';

const web = (namespace, image, name = 'web') => objectsIn(namespace).deployment(name, 1, { image });
const placed = (name) => objectsIn('shop').policy('all', web('shop'), on(name));
const CLUSTERS = { 'clusters.yaml': [cluster('ash'), cluster('birch')] };

/** The real daemon, delivering to a branch that nothing observes. */
function start(repo, ...flags) {
  const daemon = startDaemon(['--repo', repo.bare, '--deliver', 'git', '--interval', '200ms', ...flags]);
  onTestFinished(daemon.kill);
  return daemon;
}

async function wait({ work }, commit = 'HEAD', ...flags) {
  const { status, stdout } = await run('wait', commit, work, '--timeout', '60s', ...flags);
  return `${status} ${stdout}`;
}

test('berth wait follows a commit through a later one, a refusal, a hold and a force-push', async () => {
  const repo = scratchRepository({ ...CLUSTERS, 'web.yaml': web('shop', 'web:1'), 'policy.yaml': placed('ash') });
  const first = repo.git('rev-parse', 'HEAD');
  expect(await wait(repo, 'HEAD', '--timeout', '1ms')).toMatch(/^3 Timed out.* waits for a first report/);
  repo.push({ 'berth.yaml': { removals: { maxObjects: 0, maxPercent: 0 } } });
  start(repo);
  expect(await wait(repo, first)).toMatch(/^0 Commit \w{8} is on the deploy branch, as part of \w{8}\./);
  await expect(wait(repo, first, '--for', 'healthy')).rejects.toThrow('Nothing observes the clusters');

  const good = repo.commit({ 'web.yaml': web('shop', 'web:2') });
  expect(await wait(repo, good, '--timeout', '1ms')).toMatch(/^3 .* is not on main\. Has it been pushed\?/);
  repo.push({ 'broken.yaml': 'kind: [' });
  expect(await wait(repo)).toMatch(/^1 Commit \w{8} is refused\.\n\n- broken\.yaml/);
  expect(await wait(repo, good)).toMatch(/^1 .* is refused, as part of/);
  repo.push({ 'broken.yaml': null });
  expect(await wait(repo, good)).toMatch(/^0 /);

  const removal = repo.push({ 'web.yaml': null, 'policy.yaml': null });
  const [{ id }] = (await statusWhere(repo, 'a hold', ({ holds, revision }) => revision === removal && holds[0])).holds;
  expect(await wait(repo, removal, '--timeout', '1ms')).toMatch(new RegExp(`^3 [^]*Deployment shop/web +ash .*${id}`));
  repo.push({ 'README.md': 'Fleet' });
  expect(await wait(repo)).toMatch(/^0 /);
  repo.push({}, `Approve\n\nBerth-Approve: ${id}`);
  expect(await wait(repo, removal)).toMatch(/^0 /);

  repo.git('reset', '-q', '--hard', first);
  repo.git('push', '-q', '--force', 'origin', 'HEAD');
  expect(await wait(repo, good)).toMatch(/^1 .* a force-push has dropped it/);
  expect(await runJson('wait', first, repo.work)).toMatchObject({ commit: first, result: 'arrived' });
  expect(repo.remote('grep', '-h', 'image:', 'berth/deploy')).toMatch(/web:1/);
});

test('each tenant and repository answers for its own commits, and is told only of those', async () => {
  const wiki = scratchRepository({ 'web.yaml': web('wiki', 'wiki:1') });
  const tenant = (name, more) => ({ name, path: `teams/${name}`, namespaces: [name], ...more });
  const repo = scratchRepository({
    ...CLUSTERS,
    'berth.yaml': { sources: [tenant('shop'), tenant('blog'), tenant('wiki', { path: undefined, repo: wiki.bare })] },
    'teams/shop/web.yaml': web('shop', 'shop:1'),
    'teams/blog/web.yaml': web('blog', 'blog:1'),
  });
  const { file, got } = await standInReceivers({
    all: { type: 'webhook' },
    wiki: { type: 'slack', namespaces: ['wiki'] },
  });
  start(repo, '--notify', file);
  const waitInWiki = () => wait(wiki, 'HEAD', '--repo', repo.bare);
  expect([await wait(repo), await waitInWiki()].join('')).toMatch(/^0 .*\n0 /);

  repo.push({ 'teams/shop/broken.yaml': 'kind: [' });
  expect(await wait(repo)).toMatch(/^1 .* is refused for the source shop\.\n\n- teams\/shop\/broken\.yaml/);
  repo.push({ 'teams/blog/web.yaml': web('blog', 'blog:2') });
  const shallow = { work: scratchFolder() };
  repo.git('clone', '-q', '--depth=1', `file://${repo.bare}`, shallow.work);
  expect([await wait(repo), await wait(shallow)].join('')).toMatch(/^0 .*\n0 /);
  expect((await run('log', shallow.work)).stderr).toMatch(/This clone is shallow/);
  repo.push({ 'teams/shop/web.yaml': web('shop', 'shop:2') });
  expect(await wait(repo)).toMatch(/^1 .* is refused for the source shop/);

  const earlier = wiki.push({ 'web.yaml': objectsIn('wiki').deployment('web', 5) });
  expect(await waitInWiki()).toMatch(/^0 /);
  const later = wiki.push({ 'web.yaml': web('wiki', 'wiki:3') });
  expect(await waitInWiki()).toMatch(/^0 /);
  wiki.push({ 'broken.yaml': 'kind: [' });
  expect(await waitInWiki()).toMatch(/^1 .* is refused for the source wiki/);
  await expect.poll(() => got('all').map(({ data }) => data.source), { timeout: 30_000 }).toEqual(['shop', 'wiki']);
  await expect.poll(() => got('wiki').map(({ text }) => text.slice(16))).toEqual(['is refused for the source wiki']);

  const entries = await runJson('log', repo.work, '-n', 'wiki');
  expect(entries.slice(0, 3)).toMatchObject([
    { type: 'refused', source: 'wiki', resource: null },
    { type: 'update', revision: later },
    { type: 'scale', revision: later, reason: 'scaled from 5 to 1' },
  ]);
  expect(JSON.stringify(entries)).not.toMatch(/shop|blog/);
  const then = await run('explain', 'deploy/web', repo.work, '-n', 'wiki', '--at', earlier, '-o', 'json');
  expect(JSON.parse(then.stdout)).toMatchObject({ replicas: 5 });
});

test('berth log says what changed and why, and --at how things stood', async () => {
  const { deployment } = objectsIn('shop');
  const repo = scratchRepository({ ...CLUSTERS, 'web.yaml': deployment('web', 2), 'policy.yaml': placed('ash') });
  const first = repo.git('rev-parse', 'HEAD');
  const daemon = start(repo);
  await statusAt(repo, first);
  const skipped = repo.commit({ 'policy.yaml': placed('birch') });
  const moved = repo.push({ 'README.md': 'Fleet' });
  await wait(repo);
  const updated = repo.push({ 'web.yaml': deployment('web', 2, { image: 'web:2' }), 'b.yaml': deployment('web-2', 1) });
  await wait(repo);
  await daemon.stop();

  const log = async (...args) => (await runJson('log', ...args)).filter(({ type }) => type !== 'health');
  const [ash, birch] = ['ash', 'birch'].map((name) => [{ name, replicas: 2 }]);
  const entries = await log('deployment/web', repo.work);
  expect(entries).toMatchObject([
    { type: 'update', revision: updated, before: birch, after: birch },
    {
      type: 'move',
      revision: moved,
      resource: { name: 'web' },
      before: ash,
      after: birch,
      reason: 'its policy changed',
    },
    { type: 'place', revision: first, before: [], after: ash, reason: 'first placement' },
  ]);
  expect((await log('deploy/web', repo.bare, '--cluster', 'ash')).map(({ type }) => type)).toEqual(['move', 'place']);
  expect(await log(repo.work, '--since', '2999-01-01')).toEqual([]);
  expect(await log('deploy/web', repo.work, '-n', 'blog')).toEqual([]);
  const { stdout, stderr } = await run('log', repo.work, '--limit', '1', '--since', '1h');
  expect(stdout + stderr).toMatch(/^TIME +COMMIT +WHAT\n\S+Z +\w{8} .*\nThese are the newest 1\./);
  await expect(run('log', 'web', repo.work)).rejects.toThrow('KIND/NAME');

  const at = async (moment) => (await runJson('status', repo.work, '--at', moment)).revision;
  expect([await at(first), await at(skipped), await at('0s'), await at(entries[0].report)]).toEqual([
    first,
    moved,
    updated,
    updated,
  ]);
  await expect(at('2001-01-01')).rejects.toThrow(/Nothing was reported by 2001-01-01T00:00:00Z/);
  await expect(at('2026-02-31')).rejects.toThrow(/is not a branch, tag or commit.* Write a time such as/);
  await expect(at(repo.commit({}))).rejects.toThrow(/No report is of commit/);
  fs.rmSync(`${repo.work}/web.yaml`);
  const explained = await run('explain', 'deploy/web', repo.work, '--at', first, '-o', 'json');
  expect(JSON.parse(explained.stdout).clusters.filter(({ replicas }) => replicas)).toMatchObject(ash);
  expect(explained.stderr).toMatch(/^As it stood at \S+, under commit \w{8}\.\n$/);
});
