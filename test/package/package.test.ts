import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import { startSandbox } from '../../src/sandbox/sandbox.ts';
import { statusOf } from '../e2e/daemon.ts';
import { projectPath } from '../support/cli.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';

// As in a user's shell: `npm test` adds settings and a PATH that lead back to this checkout.
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(config_local_prefix|package)/.test(name)),
  ),
  PATH: process.env.PATH.split(path.delimiter)
    .filter((folder) => !folder.endsWith(path.join('node_modules', '.bin')))
    .join(path.delimiter),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_update_notifier: 'false',
};
const run = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout;

// Packing builds, so it is done on a copy, away from the dist that other tests are running.
const project = scratchRepository();
const leftOut = ['.git', 'dist', 'node_modules'].map(projectPath);
fs.cpSync(projectPath('.'), project.work, { recursive: true, filter: (file) => !leftOut.includes(file) });
project.push({});

const sandbox = await startSandbox(['ash']);
afterAll(() => sandbox.stop());
const { ash } = sandbox.servers;

const SOURCES = {
  async 'npm pack'() {
    fs.symlinkSync(projectPath('node_modules'), path.join(project.work, 'node_modules'));
    const archive = (await run(project.work, 'npm', 'pack', '--silent')).trim();
    return path.join(project.work, archive);
  },
  'a Git URL': () => `git+${pathToFileURL(project.bare)}`,
};

const fleet = (name) => [
  { apiVersion: 'cluster.karmada.io/v1alpha1', kind: 'Cluster', metadata: { name: 'ash' } },
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'origin' }, data: { name } },
  {
    apiVersion: 'policy.karmada.io/v1alpha1',
    kind: 'PropagationPolicy',
    metadata: { name: 'all' },
    spec: { resourceSelectors: [{ apiVersion: 'v1', kind: 'ConfigMap' }] },
  },
];
const repository = scratchRepository();

test.each(Object.keys(SOURCES))('installed from %s, it delivers and reports', { timeout: 300_000 }, async (name) => {
  const home = scratchFolder({ 'package.json': '{}' });
  await run(home, 'npm', 'install', await SOURCES[name]());

  const revision = repository.push({ 'fleet.yaml': fleet(name) });
  const flags = ['--repo', repository.bare, '--kubeconfig', ash.kubeconfig, '--members', ash.kubeconfig];
  await run(home, 'node_modules/.bin/berth', 'run', '--once', '--state-dir=state', '--listen=127.0.0.1:0', ...flags);
  expect((await ash.get('/api/v1/namespaces/default/configmaps/origin')).data).toEqual({ name });
  expect(statusOf(repository)).toMatchObject({ revision });

  const examples = fs
    .readFileSync(projectPath('docs/plugins.md'), 'utf8')
    .matchAll(/^```js\n\/\/ ([\w.-]+)(.*?)^```/gms);
  for (const [, file, rest] of examples) fs.writeFileSync(path.join(home, file), `//${rest}`);
  expect(await run(home, process.execPath, 'home-first.test.mjs')).toMatch(/pass 1$/m);

  const shipped = fs.readdirSync(path.join(home, 'node_modules/berth-gitops'), { recursive: true });
  expect(shipped).toEqual(
    expect.arrayContaining(['dist/index.d.ts', 'example-repo/berth.yaml', 'charts/berth/Chart.yaml']),
  );
});
