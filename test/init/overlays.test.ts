import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, expect, test, vi } from 'vitest';
import { parseYaml } from '../../src/api/yaml.ts';
import { run } from '../cli/run.ts';
import { useBuildTools } from '../source/support.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { config, init } from './support.ts';

beforeAll(useBuildTools);

const overlay = (base, env) =>
  `resources: [${base}]\npatches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /data/env, value: ${env}}'}]`;
const OVERLAYS = {
  'web/base/kustomization.yaml': 'resources: [web.yaml]',
  'web/base/web.yaml': config('web', { env: 'none' }),
  'web/overlays/staging/kustomization.yaml': overlay('../../base', 'staging'),
  'web/overlays/production/kustomization.yaml': overlay('../staging', 'production'),
};
const cluster = (name, labels) => ({
  apiVersion: 'cluster.karmada.io/v1alpha1',
  kind: 'Cluster',
  metadata: { name, labels },
});

test('a plan of overlays that collide suggests berth init, after which it succeeds', async () => {
  const folder = scratchFolder({
    ...OVERLAYS,
    'web/overlays/qa/kustomization.yaml': overlay('../../base', 'qa'),
    'agent/agent.yaml': config('agent'),
    'search/Chart.yaml': 'apiVersion: v2\nname: search\nversion: 1.0.0',
    'search/templates/a.yaml':
      'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: search}\ndata: {size: {{ .Values.size }} }',
    'search/values-staging.yaml': 'size: small',
    'search/values-production.yaml': 'size: large',
    'search/values-debug.yaml': 'size: tiny',
  });
  expect(await run('plan', folder)).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/defined twice.*run berth init/s),
  });
  const result = await init(folder);
  expect(result.clusters()).toEqual(['production', 'qa', 'staging']);
  expect((await result.plan()).status).toBe(0);
  // Production includes it, and it is an environment all the same.
  expect(await result.dataOn('staging')).toEqual({
    'default/agent': {},
    'default/search': { size: 'small' },
    'default/web': { env: 'staging' },
  });
  expect(await result.dataOn('production')).toMatchObject({ 'default/web': { env: 'production' } });
  expect(result.stdout).toContain('- search/values-debug.yaml');
});

test('an app that another includes stays an app, and alternatives get a Cluster each', async () => {
  const result = await init({
    'web/kustomization.yaml': 'resources: [web.yaml]',
    'web/web.yaml': config('web'),
    'copy/kustomization.yaml': 'namePrefix: copy-\nresources: [../web]',
    'blue/db.yaml': config('db', { colour: 'blue' }),
    'green/db.yaml': config('db', { colour: 'green' }),
  });
  expect(result.clusters()).toEqual(['blue', 'green']);
  expect(await result.dataOn('green')).toEqual({
    'default/web': {},
    'default/copy-web': {},
    'default/db': { colour: 'green' },
  });
});

test('the Clusters and policies that a repository has stay in force', async () => {
  const result = await init({
    ...OVERLAYS,
    'fleet/all.yaml': [cluster('ash', { env: 'production' }), cluster('staging')],
    'tools/all.yaml': [
      config('tools'),
      {
        apiVersion: 'policy.karmada.io/v1alpha1',
        kind: 'PropagationPolicy',
        metadata: { name: 'tools' },
        spec: {
          resourceSelectors: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'tools' }],
          placement: { clusterAffinity: { clusterNames: ['ash'] } },
        },
      },
    ],
  });
  expect(fs.existsSync(path.join(result.folder, 'berth'))).toBe(false);
  expect(await result.dataOn('ash')).toEqual({ 'default/tools': {}, 'default/web': { env: 'production' } });
  expect(await result.dataOn('staging')).toEqual({ 'default/web': { env: 'staging' } });
});

test('a folder of a repository gets paths from that folder', async () => {
  const { work } = scratchRepository({
    'base/kustomization.yaml': 'resources: [web.yaml]',
    'base/web.yaml': config('web', { env: 'none' }),
    'deploy/prod/kustomization.yaml': overlay('../../base', 'prod'),
    'deploy/a.yaml': config('a'),
  });
  const result = await init(path.join(work, 'deploy'));
  expect(result.sources().map((source) => source.path)).toEqual(['prod', '.']);
  expect(await result.dataOn('prod')).toEqual({ 'default/a': {}, 'default/web': { env: 'prod' } });
});

test('nothing is overwritten, or written through a link', async () => {
  const kept = await init({ ...OVERLAYS, 'Berth.yml': '# mine' });
  expect(kept).toMatchObject({ status: 1, stderr: expect.stringContaining('Berth.yml exists, and stays as it is.') });
  expect(parseYaml(kept.stdout).sources).toHaveLength(2);
  expect(fs.readdirSync(kept.folder)).toEqual(['Berth.yml', 'web']);

  const taken = await init({ ...OVERLAYS, 'berth/clusters/staging.yaml': '# mine' });
  expect(taken.read('berth/clusters/staging.yaml')).toBe('# mine');
  expect(taken.stdout).toMatch(/were not written.\s+- berth\/clusters\/staging.yaml/);

  const [folder, elsewhere] = [scratchFolder(OVERLAYS), scratchFolder()];
  fs.symlinkSync(elsewhere, path.join(folder, 'berth'));
  await init(folder);
  expect(fs.readdirSync(elsewhere)).toEqual([]);
});

test('a folder with nothing to deploy is left alone', async () => {
  const result = await init({ 'README.md': '' });
  expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining('nothing was written') });
  expect(fs.readdirSync(result.folder)).toEqual(['README.md']);
});

test('a missing program stops it, and is not taken for a source that does not build', async () => {
  const folder = scratchFolder({ ...OVERLAYS, 'agent/a.yaml': config('agent') });
  const programs = scratchFolder();
  fs.symlinkSync(execFileSync('which', ['git'], { encoding: 'utf8' }).trim(), path.join(programs, 'git'));
  vi.stubEnv('PATH', programs);
  await expect(init(folder).finally(vi.unstubAllEnvs)).rejects.toThrow('is not on PATH');
  expect(fs.readdirSync(folder)).toEqual(['agent', 'web']);
});

test('a rollout policy stays in the root, and is not taken for a policy that places', async () => {
  const rollout = { apiVersion: 'berth.dev/v1alpha1', kind: 'ClusterRolloutPolicy', metadata: { name: 'a' }, spec: {} };
  const result = await init({ 'agent/a.yaml': config('agent'), 'policies/rollout.yaml': rollout });
  expect(result.sources().map((source) => source.path)).toEqual(['agent']);
  expect(result.read('berth.yaml')).toMatch(/!\/?policies/);
  expect(await result.dataOn('default')).toEqual({ 'default/agent': {} });
});
