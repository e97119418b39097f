import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { TOKEN } from '../forge/stand-in.ts';
import { openStore, serve, times } from '../git/support.ts';
import { berth, projectPath } from '../support/cli.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { overTls } from '../support/tls.ts';
import { deployment, FLEET, hostedFleet, policy } from './support.ts';

/** These tests may themselves be running in a CI job, whose forge and token must stay out of them. */
const NO_JOB = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^(GITHUB|GITLAB|GITEA|FORGEJO|CI|BERTH)_/.test(name))
    .map((name) => [name, undefined]),
);

function actionsJob(forge, head, event = { number: 1, pull_request: { base: { ref: 'main' }, head: { sha: head } } }) {
  return {
    ...NO_JOB,
    GITHUB_REPOSITORY: 'acme/fleet',
    GITHUB_API_URL: forge.address.api,
    GITHUB_EVENT_PATH: path.join(scratchFolder({ 'event.json': event }), 'event.json'),
  };
}

/** What a job has of Berth before it installs anything. */
function withSource(folder) {
  for (const name of ['src', 'scripts', 'package.json', 'package-lock.json']) {
    fs.cpSync(projectPath(name), path.join(folder, name), { recursive: true });
  }
  return folder;
}

/** Runs a CI job's script. npm keeps its registry and cache, but not the settings that lead back to this checkout. */
function runScript(script, env) {
  const own = Object.entries(process.env).filter(([name]) => !/^npm_(config_local_prefix|package)/.test(name));
  const quiet = { npm_config_loglevel: 'error', npm_config_update_notifier: 'false' };
  const cwd = scratchFolder();
  const options = { cwd, env: { ...Object.fromEntries(own), ...NO_JOB, ...quiet, TMPDIR: cwd, ...env } };
  return promisify(execFile)('bash', ['--norc', '-eo', 'pipefail', '-c', script], options).catch((error) => error);
}

test('in a clone, it posts what berth diff prints, and leaves the comment to a newer commit', async () => {
  const { repo, forge, propose } = await hostedFleet('github', { app: true });
  const head = propose({ 'policy.yaml': policy({ ash: 2, birch: 1 }) });
  const job = { cwd: repo.work, env: { ...actionsJob(forge, head), GITHUB_TOKEN: TOKEN } };
  const [preview, diff] = await Promise.all([
    berth(['preview'], job),
    berth(['diff', '--base', 'main', '-o', 'markdown'], job),
  ]);
  expect(preview).toMatchObject({ status: 0, stderr: 'Comment created. Status: success.\n' });
  expect(diff.stdout).toContain('`ash` 4, `birch` 2');
  expect(forge.comments).toMatchObject([{ body: expect.stringContaining(diff.stdout) }]);
  expect(forge.statuses).toMatchObject([{ commit: head, context: 'berth/preview', state: 'success' }]);

  propose({ 'web.yaml': deployment('web', 9) });
  expect((await berth(['preview'], job)).stderr).toMatch(/has a newer commit/);
  expect(forge.writes()).toHaveLength(2);
});

test('in a shallow clone, it says so on the pull request and exits 2', async () => {
  const { repo, forge, propose } = await hostedFleet('github');
  const head = propose({ 'web.yaml': deployment('web', 9) });
  const clone = scratchFolder();
  repo.git('clone', '--depth=1', pathToFileURL(repo.work).href, clone);
  const result = await berth(['preview', clone], { env: { ...actionsJob(forge, head), GITHUB_TOKEN: TOKEN } });
  expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining('This clone is shallow') });
  expect(forge.comments[0].body).toMatch(/No preview.*This clone is shallow/s);
  expect(forge.statuses).toMatchObject([{ state: 'failure' }]);
});

test("the Action's script fits a huge change into one comment, removals first", async () => {
  const apps = (from, count) => times(count, (n) => deployment(`app-${from + n}`, 2));
  const inFolder = Object.entries({ ...FLEET, 'apps.yaml': apps(0, 20) }).map(([name, value]) => [
    `a fleet/${name}`,
    value,
  ]);
  const { git, forge, propose } = await hostedFleet('github', { files: Object.fromEntries(inFolder), app: true });
  const head = propose({ 'a fleet/apps.yaml': apps(20, 250) });
  const { runs, inputs } = parse(fs.readFileSync(projectPath('action.yml'), 'utf8'));
  const [install, { run, env }] = runs.steps;
  const action = { GITHUB_ACTION_PATH: withSource(scratchFolder()) };
  expect(await runScript(install.run, action)).toEqual({ stdout: expect.stringContaining('added'), stderr: '' });
  expect(await runScript(install.run, action)).toEqual({ stdout: '', stderr: '' });
  const installed = fs.readdirSync(path.join(action.GITHUB_ACTION_PATH, '.preview/node_modules'));
  expect(installed.filter((name) => ['yaml', '@kubernetes', 'typescript'].includes(name))).toEqual(['yaml']);
  const given = { path: 'a fleet', token: TOKEN };
  const fill = (text) => text.replace(/\$\{\{ inputs\.(\S+) \}\}/, (_, name) => given[name] ?? inputs[name].default);
  const { stderr } = await runScript(run, {
    ...action,
    ...actionsJob(forge, head),
    ...Object.fromEntries(Object.entries(env).map(([name, text]) => [name, fill(text)])),
    GITHUB_SERVER_URL: new URL(git.url).origin,
  });
  expect(stderr).toBe('Comment created. Status: success.\n');
  const [{ body }] = forge.comments;
  expect(body.length).toBeGreaterThan(50_000);
  expect(body).toMatch(/### Removals.*berth approve [0-9a-f]{8}.*### Placement.*Cut to fit/s);
  expect(forge.statuses).toMatchObject([{ context: 'berth/preview (a fleet)' }]);
});

test("in a merge queue, it sets the required status on the queue's commit, and comments nowhere", async () => {
  const { forge, enqueue, repoUrl } = await hostedFleet('github', { app: true });
  const { head, event } = enqueue({ 'web.yaml': deployment('web', 8) });
  const env = { ...actionsJob(forge, head, event), GITHUB_TOKEN: TOKEN, BERTH_GIT_TOKEN: TOKEN };
  const result = await berth(['preview', '--repo', repoUrl], { env });
  expect(result).toMatchObject({ status: 0, stderr: 'Status: success.\n', stdout: expect.stringContaining('`ash` 4') });
  expect(forge.statuses).toMatchObject([{ commit: head, context: 'berth/preview', state: 'success' }]);
  expect(forge.writes()).toHaveLength(1);
});

// A change of base is the activity `edited`, which is not among the defaults: https://github.com/actions/runner/issues/980
test('the sample workflow runs when the base changes and in a merge queue, where groups do not cancel each other', () => {
  const [, sample] = /```yaml\n(name: Berth\n.*?)```/s.exec(fs.readFileSync(projectPath('docs/previews.md'), 'utf8'));
  const { on, concurrency } = parse(sample);
  expect(on).toEqual({ pull_request: { types: ['opened', 'reopened', 'synchronize', 'edited'] }, merge_group: null });
  expect(concurrency).toContain('github.event.number || github.ref');
});

test("the GitLab job's script fails on newly unschedulable work", async () => {
  const { forge, propose, repoUrl } = await hostedFleet('gitlab');
  const head = propose({ 'policy.yaml': policy({ nowhere: 1 }) });
  const job = parse(fs.readFileSync(projectPath('docs/gitlab-ci.yml'), 'utf8'))['berth-preview'];
  const source = scratchRepository();
  withSource(source.work);
  const result = await runScript([...job.before_script, ...job.script].join('\n'), {
    ...job.variables,
    BERTH_SOURCE: `git+file://${source.bare}#${source.push({})}`,
    BERTH_FORGE_TOKEN: TOKEN,
    CI_API_V4_URL: forge.address.api,
    CI_MERGE_REQUEST_PROJECT_ID: 'acme/fleet',
    CI_MERGE_REQUEST_PROJECT_URL: repoUrl.replace(/\.git$/, ''),
    CI_MERGE_REQUEST_IID: '1',
    CI_MERGE_REQUEST_TARGET_BRANCH_NAME: 'main',
    CI_COMMIT_SHA: head,
    CI_JOB_URL: 'https://lab.example.com/jobs/1',
  });
  expect(result).toMatchObject({ code: 1, stderr: 'Comment created. Status: failure.\n' });
  expect(forge.comments[0].body).toContain('1 newly unschedulable');
  expect(forge.statuses).toMatchObject([{ commit: head, state: 'failed', url: 'https://lab.example.com/jobs/1' }]);
});

test('outside CI it needs --pr, and a dry run of a new fleet over HTTPS posts nothing', async () => {
  const { forge, propose, repoUrl } = await hostedFleet('github', { files: { 'README.md': 'Empty' } });
  propose(Object.fromEntries(Object.entries(FLEET).map(([name, value]) => [`fleet/${name}`, value])));
  const { url, authority } = await overTls(repoUrl);
  await expect((await openStore(url)).fetch('main')).rejects.toThrow(/self.signed.*NODE_EXTRA_CA_CERTS/);
  const env = { ...NO_JOB, BERTH_FORGE_TOKEN: TOKEN, BERTH_GIT_TOKEN: TOKEN, NODE_EXTRA_CA_CERTS: authority };
  const flags = ['--repo', url, '--forge', 'github', '--forge-url', forge.url, '--dry-run'];
  const [without, dry] = await Promise.all([
    berth(['preview', ...flags], { env }),
    berth(['preview', 'fleet', ...flags, '--pr', '1'], { env }),
  ]);
  expect(without).toMatchObject({ status: 2, stderr: expect.stringContaining('pass --pr') });
  expect(dry).toMatchObject({ status: 0, stdout: expect.stringContaining('`ash` 3, `birch` 3') });
  expect(forge.writes()).toEqual([]);
});

test('it passes beside a tenant that was broken, and fetches no repository that its base does not name', async () => {
  const broken = { name: 'blog', path: 'blog', namespaces: ['blog'] };
  const files = { ...FLEET, 'berth.yaml': { sources: [broken] }, 'blog/typo.yaml': 'kind: [' };
  const { repo, forge, propose } = await hostedFleet('github', { files });
  const added = await serve(scratchRepository({ 'README.md': 'New' }));
  const sources = [broken, { name: 'wiki', repo: added.url, namespaces: ['wiki'] }];
  const head = propose({ 'berth.yaml': { sources }, 'web.yaml': deployment('web', 8) });
  const job = { cwd: repo.work, env: { ...actionsJob(forge, head), GITHUB_TOKEN: TOKEN } };
  expect(await berth(['preview'], job)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('wiki is not shown'),
  });
  expect(forge.statuses).toMatchObject([
    { state: 'success', description: expect.stringMatching(/^1 workload changed/) },
  ]);
  expect(added.requests).toEqual([]);
});

test("in a source's repository, it reads the main one with that one's own token", async () => {
  const { 'clusters.yaml': clusters, ...files } = FLEET;
  const { forge, propose, repoUrl } = await hostedFleet('github', { files });
  const sources = [{ name: 'shop', repo: repoUrl, namespaces: ['shop'] }];
  const root = await serve(scratchRepository({ 'berth.yaml': { sources }, 'clusters.yaml': clusters }), {
    token: 'root-token',
  });
  const access = scratchFolder({ 'map.yaml': { [root.url]: 'token' }, token: 'root-token' });
  const head = propose({ 'policy.yaml': policy({ ash: 2, birch: 1 }) });
  const flags = [`--repo=${repoUrl}`, `--root=${root.url}`, '--source=shop', `--source-credentials=${access}/map.yaml`];
  const env = {
    ...actionsJob(forge, head),
    GITHUB_TOKEN: TOKEN,
    BERTH_GIT_TOKEN: TOKEN,
    XDG_CACHE_HOME: scratchFolder(),
  };
  expect(await berth(['preview', ...flags], { env })).toMatchObject({ status: 0 });
  expect(forge.comments).toMatchObject([{ body: expect.stringContaining('`ash` 4, `birch` 2') }]);
});
