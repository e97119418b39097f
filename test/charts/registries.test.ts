import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { runPreviewJob } from '../../src/cli/preview-job.ts';
import { until } from '../../src/sandbox/until.ts';
import { digestOf } from '../../src/source/charts/archive.ts';
import { formatLock } from '../../src/source/charts/lock.ts';
import { relock } from '../../src/source/charts/relock.ts';
import { Reader } from '../../src/source/reader.ts';
import { startDaemon, statusAt, statusWhere } from '../e2e/daemon.ts';
import { startGitea } from '../preview/gitea.ts';
import { cluster } from '../preview/support.ts';
import { errorsOf, objectsOf, problemsOf, read, treeOf, useBuildTools } from '../source/support.ts';
import { berth } from '../support/cli.ts';
import { scratchFolder, scratchRepository, writeFiles } from '../support/files.ts';
import { chartFile, chartFiles, frontOf, packaged } from './support.ts';

let [gitea, front, token] = [];
/** Gitea's registries. The owner acme is public, and vault is private. */
const helmRepo = (owner = 'acme', host = front.host) => `http://${host}/api/packages/${owner}/helm`;
const ociRepo = (owner = 'acme', host = front.host) => `oci://${host}/${owner}`;
const direct = () => new URL(gitea.url).host;
const helm = (...args) => promisify(execFile)('helm', args);

async function call(method, route, body) {
  const headers = { authorization: `token ${token}`, 'content-type': 'application/json' };
  const response = await fetch(gitea.url + route, { method, headers, body });
  expect(response.status, await response.text()).toBeLessThan(300);
}

async function publish(name, version, { owner = 'acme', oci = false, files = {} } = {}) {
  const archive = packaged(name, chartFiles(name, version, files));
  if (oci) {
    const folder = scratchFolder({ 'chart.tgz': archive, 'config.json': login() });
    await helm(
      'push',
      `${folder}/chart.tgz`,
      ociRepo(owner, direct()),
      '--plain-http',
      `--registry-config=${folder}/config.json`,
    );
  } else await call('POST', `/api/packages/${owner}/helm/api/charts`, archive);
  return digestOf(archive);
}

const login = () => ({ auths: { [direct()]: { auth: btoa(`acme:${token}`) } } });
const digests = {};

beforeAll(async () => {
  await useBuildTools();
  gitea = await startGitea();
  token = gitea.ownerToken;
  front = await frontOf(gitea.url);
  await call('POST', '/api/v1/orgs', JSON.stringify({ username: 'vault', visibility: 'private' }));
  for (const version of ['1.0.0', '1.1.0', '2.0.0']) digests[`web ${version}`] = await publish('web', version);
  for (const version of ['1.0.0', '1.2.0']) digests[`db ${version}`] = await publish('db', version, { oci: true });
  for (const oci of [false, true]) await publish('paid', '1.0.0', { owner: 'vault', oci });
});
afterAll(() => {
  front?.close();
  return gitea?.stop();
});
beforeEach(() => {
  Object.assign(front, { state: 'up', connections: 0, heard: '' });
  // The configuration of whoever runs the tests stays out of them.
  const home = scratchFolder();
  for (const name of ['HELM_CONFIG_HOME', 'HELM_DATA_HOME', 'HELM_CACHE_HOME', 'DOCKER_CONFIG', 'XDG_CACHE_HOME']) {
    vi.stubEnv(name, path.join(home, name));
  }
  for (const name of ['HELM_REPOSITORY_CONFIG', 'HELM_REGISTRY_CONFIG']) vi.stubEnv(name, undefined);
});

const listing = (...charts) => ({ 'berth.yaml': JSON.stringify({ charts }, null, 1) });
const web = (version, more = {}) => ({ repo: helmRepo(), chart: 'web', version, ...more });
const db = (version, more = {}) => ({ repo: ociRepo(), chart: 'db', version, ...more });
const rendered = (repository) => {
  expect(problemsOf(repository)).toEqual([]);
  return Object.fromEntries(objectsOf(repository).map(({ metadata, data }) => [metadata.name, data]));
};
const versionsIn = (repository) =>
  Object.fromEntries(Object.entries(rendered(repository)).map(([name, { version }]) => [name, version]));

async function locked(files, update = false) {
  const { pins, problems } = await relock(await new Reader().surveyCharts(treeOf(files)), update);
  expect(problems).toEqual([]);
  return { ...files, 'berth.lock': formatLock(pins) };
}

test('exact versions render with no lock, from a repository and a registry, at the root and in a source', async () => {
  const sources = [{ name: 'data', namespace: 'shop', charts: [db('1.0.0', { release: 'main' })] }];
  const charts = [web('1.0.0', { valuesFiles: ['v.yaml'], values: { b: 'inline' } })];
  const repository = await read({ 'berth.yaml': JSON.stringify({ charts, sources }), 'v.yaml': 'a: file\nb: file' });
  expect(rendered(repository)).toEqual({
    'web-web': { version: '1.0.0', a: 'file', b: 'inline' },
    'main-db': { version: '1.0.0', a: 'chart', b: 'chart' },
  });
  expect(repository.objects.map(({ file, object }) => [file, object.metadata.namespace])).toEqual([
    [`${helmRepo()}/web/templates/main.yaml`, 'default'],
    [`${ociRepo()}/db/templates/main.yaml`, 'shop'],
  ]);
});

test('berth lock pins ranges, keeps them until --update, and drops what is unused', async () => {
  await publish('moving', '1.0.0');
  const moving = { repo: `${helmRepo()}/`, chart: 'moving' };
  const folder = scratchFolder(listing(web('1.x'), db('^1.0.0'), moving));
  const pins = () => parse(fs.readFileSync(`${folder}/berth.lock`, 'utf8')).charts;
  expect(await berth(['lock', folder])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('Pinned web 1.1.0'),
  });
  expect(pins()).toEqual([
    { repo: helmRepo(), chart: 'moving', version: '1.0.0', digest: expect.any(String), ranges: ['*'] },
    { repo: helmRepo(), chart: 'web', version: '1.1.0', digest: digests['web 1.1.0'], ranges: ['1.x'] },
    { repo: ociRepo(), chart: 'db', version: '1.2.0', digest: digests['db 1.2.0'], ranges: ['^1.0.0'] },
  ]);

  await publish('moving', '1.1.0');
  writeFiles(folder, listing(moving));
  front.state = 'down';
  const mistyped = { ...listing(web('7.0.0')), 'berth.lock': fs.readFileSync(`${folder}/berth.lock`) };
  expect((await relock(await new Reader().surveyCharts(treeOf(mistyped)), false)).pins).toEqual(pins());
  expect((await berth(['lock', folder])).stdout).toContain('Dropped web 1.1.0');
  const failed = await berth(['lock', folder, '--update']);
  expect(failed).toMatchObject({ status: 1, stderr: expect.stringContaining('cannot be downloaded') });
  expect(pins()).toMatchObject([{ chart: 'moving', version: '1.0.0' }]);
  // The command has filled the user's cache.
  expect((await berth(['plan', folder])).status).toBe(0);

  front.state = 'up';
  const files = { ...listing(moving), 'berth.lock': fs.readFileSync(`${folder}/berth.lock`) };
  expect(versionsIn(await read(files))).toEqual({ 'moving-moving': '1.0.0' });
  expect(versionsIn(await read(await locked(files, true)))).toEqual({ 'moving-moving': '1.1.0' });
});

test('a pin that is added for one entry does not move another', async () => {
  const before = await locked(listing(web('1.0.0')));
  const ranged = await locked({ ...before, ...listing(web('1.x')) });
  const after = await locked({ ...ranged, ...listing(web('1.x'), web('1.1.0', { release: 'next' })) });
  expect(versionsIn(await read(after))).toEqual({ 'web-web': '1.0.0', 'next-web': '1.1.0' });
});

test('other bytes under a locked version are an error, and are not cached', async () => {
  const pinned = await publish('twice', '1.0.0');
  const files = await locked(listing({ repo: helmRepo(), chart: 'twice', version: '1.0.0' }));
  await call('DELETE', '/api/v1/packages/acme/helm/twice/1.0.0');
  const other = await publish('twice', '1.0.0', { files: { 'values.yaml': 'a: other' } });
  const chartCache = scratchFolder();
  const repository = await read(files, { chartCache });
  expect(errorsOf(repository)).toEqual([
    expect.stringMatching(`^berth.yaml:3 charts\\[0\\] needs twice 1.0.0 .* ${other}, but berth.lock pins ${pinned}`),
  ]);
  expect([repository.objects, fs.readdirSync(chartCache)]).toEqual([[], []]);
  expect((await locked(files))['berth.lock']).toBe(files['berth.lock']);
  expect((await locked(files, true))['berth.lock']).toContain(other);
});

test('dependencies follow aliases, conditions, Chart.lock and what is committed under charts', async () => {
  const dependencies = [
    { name: 'web', version: '1.x', repository: helmRepo() },
    { name: 'web', version: '2.0.0', repository: helmRepo(), alias: 'next' },
    { name: 'web', version: '2.0.0', repository: helmRepo(), alias: 'off', condition: 'enable.off' },
    { name: 'db', version: '~1.2', repository: ociRepo() },
    { name: 'cache', version: '1.x', repository: helmRepo('nobody') },
  ];
  const files = {
    ...listing({ path: 'app', values: { enable: { off: false }, next: { a: 'parent' } } }),
    'app/Chart.yaml': chartFile('app', '1.0.0', `dependencies: ${JSON.stringify(dependencies)}`),
    'app/charts/cache-1.5.0.tgz': packaged('cache', chartFiles('cache', '1.5.0')),
  };
  expect(errorsOf(await read(files))).toEqual([
    expect.stringMatching(/^app\/Chart.yaml:4 dependencies\[0\].version is "1.x", .*Run berth lock/),
    expect.stringContaining('dependencies[3].version'),
  ]);
  const repository = await read(await locked(files));
  expect(versionsIn(repository)).toEqual({
    'app-web': '1.1.0',
    'app-next': '2.0.0',
    'app-db': '1.2.0',
    'app-cache': '1.5.0',
  });
  expect(rendered(repository)['app-next'].a).toBe('parent');

  const withLock = (...versions) => ({
    ...files,
    'app/Chart.lock': JSON.stringify({
      dependencies: dependencies.map((one, at) => ({ ...one, version: versions[at] })),
    }),
  });
  expect(versionsIn(await read(withLock('1.0.0', '2.0.0', '2.0.0', '1.2.0', '1.5.0')))['app-web']).toBe('1.0.0');
  expect(errorsOf(await read(withLock('1.0.0', '2.0.0', '2.0.0', '1.0.0', '1.5.0')))).toEqual([
    expect.stringContaining('which Chart.lock does not satisfy. Run helm dependency update.'),
  ]);
});

test("kustomize's helmCharts give what kustomize gives when it downloads them itself", async () => {
  await publish('tuned', '1.0.0', { files: { 'values-prod.yaml': 'a: prod' } });
  const helmCharts = [
    {
      name: 'web',
      repo: helmRepo(),
      version: '1.x',
      releaseName: 'one',
      namespace: 'shop',
      valuesFile: 'v.yaml',
      valuesInline: { b: 'inline' },
    },
    { name: 'web', repo: helmRepo(), version: '2.0.0', additionalValuesFiles: ['v.yaml'] },
    { name: 'tuned', repo: helmRepo(), version: '1.0.0', valuesFile: 'charts/tuned-1.0.0/tuned/values-prod.yaml' },
  ];
  const files = {
    'base/kustomization.yaml': JSON.stringify({ helmCharts }),
    'base/v.yaml': 'a: file\nb: file',
    'prod/kustomization.yaml': 'resources: [../base]\nnamePrefix: prod-',
  };
  const { stdout } = await promisify(execFile)('kustomize', ['build', '--enable-helm', `${scratchFolder(files)}/prod`]);
  const expected = stdout.split('---\n').map((text) => parse(text));
  expect(expected).toHaveLength(3);
  expect(errorsOf(await read(files))).toEqual([expect.stringMatching(/helmCharts\[0\].version is "1.x".*berth lock/)]);
  expect(rendered(await read(await locked(files)))).toEqual(
    Object.fromEntries(expected.map(({ metadata, data }) => [metadata.name, data])),
  );
});

test("credentials come from Helm's configuration, go only to their address, and are kept nowhere", async () => {
  const paid = (repo, release) => ({ repo, chart: 'paid', version: '1.0.0', release });
  const files = listing(paid(helmRepo('vault', direct()), 'a'), paid(ociRepo('vault', direct()), 'b'));
  const refused = await read(files);
  expect(errorsOf(refused)).toEqual([
    expect.stringMatching(/helm repo add\.$/),
    expect.stringMatching(/helm registry login\.$/),
  ]);

  await helm('repo', 'add', 'vault', `${helmRepo('vault', direct())}/`, '--username=acme', `--password=${token}`);
  writeFiles(process.env.HELM_CONFIG_HOME, { 'registry/config.json': login() });
  const chartCache = scratchFolder();
  const withLock = await locked(files);
  expect(versionsIn(await read(withLock, { chartCache }))).toEqual({ 'a-paid': '1.0.0', 'b-paid': '1.0.0' });

  const elsewhere = await read(listing(paid(helmRepo('vault'), 'a'), paid(ociRepo('vault'), 'b')), { chartCache });
  expect([errorsOf(elsewhere).length, front.connections > 0]).toEqual([2, true]);
  const cached = fs.readdirSync(chartCache).map((name) => name + fs.readFileSync(path.join(chartCache, name)));
  const seen = [front.heard, withLock['berth.lock'], ...errorsOf(elsewhere), ...cached].join();
  for (const secret of [token, btoa(`acme:${token}`)]) expect(seen).not.toContain(secret);
});

test('charts that are each within the limit may not fill one build past its own', async () => {
  await publish('heavy', '1.0.0', { files: { 'zeros.bin': Buffer.alloc(45 * 2 ** 20) } });
  const helmCharts = ['a', 'b', 'c'].map((releaseName) => ({
    name: 'heavy',
    repo: helmRepo(),
    version: '1.0.0',
    releaseName,
  }));
  expect(errorsOf(await read({ 'kustomization.yaml': JSON.stringify({ helmCharts }) }))).toEqual([
    expect.stringMatching(/a build with heavy 1.0.0 .* past the limit of 128 MiB/),
  ]);
});

test('the cache stands in for a registry that is down, and a damaged file for nothing', async () => {
  const chartCache = scratchFolder();
  const files = listing(web('1.0.0'), db('1.0.0'));
  const first = rendered(await read(files, { chartCache }));
  Object.assign(front, { state: 'down', connections: 0 });
  expect([rendered(await read(files, { chartCache })), front.connections]).toEqual([first, 0]);

  const swapped = packaged('web', chartFiles('web', '6.6.6'));
  for (const name of fs.readdirSync(chartCache)) fs.writeFileSync(path.join(chartCache, name), swapped);
  const reader = new Reader({ chartCache });
  const down = await reader.read(treeOf(listing(web('1.0.0'))));
  expect([errorsOf(down), down.transient]).toEqual([[expect.stringContaining('cannot be downloaded')], true]);
  front.state = 'up';
  expect(rendered(await reader.read(treeOf(files)))).toEqual(first);
});

test('a pull request may use only the repositories of its base, and cannot pass one chart off as another', async () => {
  const repo = scratchRepository(listing(web('1.0.0')));
  const [other, cacheDir] = [await frontOf(gitea.url), scratchFolder()];
  onTestFinished(other.close);
  const preview = (changes) => {
    const head = repo.commit(changes);
    repo.git('push', '--force', 'origin', 'HEAD:refs/pull/1/head');
    const pull = { base: 'main', head, headRef: 'refs/pull/1/head', folder: '.', commentLimit: 60_000 };
    return runPreviewJob({ ...pull, repoUrl: repo.bare, cacheDir });
  };
  const foreign = helmRepo('acme', other.host);
  const dependencies = [{ name: 'web', version: '1.0.0', repository: foreign }];
  const refused = await preview({
    ...listing(web('1.0.0'), web('1.0.0', { repo: foreign, release: 'two' }), { path: 'app' }),
    'app/Chart.yaml': chartFile('app', '1.0.0', `dependencies: ${JSON.stringify(dependencies)}`),
    'k/kustomization.yaml': { helmCharts: [{ name: 'db', version: '1.0.0', repo: ociRepo('acme', other.host) }] },
  });
  expect(refused.markdown.match(/only chart repositories that its base names/g)).toHaveLength(3);
  expect([refused.state, other.connections]).toEqual(['failure', 0]);

  const lie = formatLock([{ ...web('2.0.0'), digest: digests['web 1.0.0'] }]);
  const lied = await preview({ ...listing(web('2.0.0')), app: null, k: null, 'berth.lock': lie });
  expect(lied.markdown).toContain('It was published again');
  expect((await preview({ 'berth.lock': null })).state).toBe('success');
});

test('in the daemon, a registry that is down delays only a commit that needs something new', async () => {
  const commit = (version, a) => ({
    'berth.yaml': JSON.stringify({ sources: [{ name: 'web', charts: [web(version, { values: { a } })] }] }),
  });
  const repo = scratchRepository({ ...commit('1.0.0', 'first'), 'clusters.yaml': cluster('ash', 'eu') });
  const stateDir = scratchFolder();
  const start = () => {
    const daemon = startDaemon(['--repo', repo.bare, '--interval', '300ms'], { stateDir });
    onTestFinished(() => daemon.kill());
    return daemon;
  };
  const delivered = (text) => repo.remote('grep', '-c', text, 'berth/deploy');
  expect((await startDaemon(['--repo', repo.bare, '--once'], { stateDir }).exited).status).toBe(0);

  front.state = 'down';
  const offline = repo.push(commit('1.0.0', 'offline'));
  start();
  await statusAt(repo, offline);
  const delayed = repo.push(commit('1.1.0', 'offline'));
  const { revision, problems } = await statusWhere(repo, 'a refusal', ({ refused }) => refused === delayed);
  expect([revision, problems[0].message]).toEqual([offline, expect.stringContaining('cannot be downloaded')]);
  front.state = 'up';
  await statusAt(repo, delayed);
  await until('the new version', () => delivered('version: 1.1.0'));

  Object.assign(front, { state: 'hanging', connections: 0 });
  repo.push(commit('2.0.0', 'stuck'));
  await until('a download', () => front.connections > 0);
  const reverted = repo.push(commit('1.1.0', 'reverted'));
  await until('the revert, well before the download would time out', () => delivered('reverted'), 30_000);
  await statusAt(repo, reverted);
});
