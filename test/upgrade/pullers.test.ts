import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { folderFiles } from '../../src/deliver/git/layout.ts';
import { findTool } from '../../src/sandbox/tools.ts';
import { startDaemon } from '../e2e/daemon.ts';
import { cluster } from '../e2e/objects.ts';
import { cloneDeployBranch } from '../e2e/puller.ts';
import { scratchRepository } from '../support/files.ts';
import { FORMATS, releaseAt } from './releases.ts';

const { entry, missing } = await releaseAt(FORMATS[0].commit);

const EXTENSIONS = ['jpg', 'jpeg', 'gif', 'png', 'wmv', 'flv', 'tar.gz', 'zip'];
const NAMES = ['cloudbuild.yaml', 'appveyor.yml', 'codeship-services.yml', 'codeship-steps.yml'];
const isIgnored = (step) => NAMES.includes(step) || EXTENSIONS.some((extension) => step.endsWith(`.${extension}`));

/**
 * A stand-in for Flux's source-controller, after sourceignore/sourceignore.go in fluxcd/pkg. It drops each file with
 * an ignored step in its path, unless a .sourceignore above it takes everything back. The real kustomize then builds.
 */
async function buildArtifact(repo, name) {
  const folder = path.join(cloneDeployBranch({ repo }), 'clusters', name);
  const rules = path.join(folder, '.sourceignore');
  if (!fs.existsSync(rules) || !/^!\*$/m.test(fs.readFileSync(rules, 'utf8'))) {
    for (const file of fs.readdirSync(folder, { recursive: true, encoding: 'utf8' }))
      if ([name, ...file.split('/')].some(isIgnored))
        fs.rmSync(path.join(folder, file), { recursive: true, force: true });
  }
  const built = execFileSync(await findTool('kustomize'), ['build', folder], { encoding: 'utf8', stdio: 'pipe' });
  return parseAllDocuments(built).map((document) => document.toJS());
}

const map = (name, annotations) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace: 'default', name, annotations },
});
const everywhere = {
  apiVersion: 'policy.karmada.io/v1alpha1',
  kind: 'PropagationPolicy',
  metadata: { namespace: 'default', name: 'all' },
  spec: { resourceSelectors: [{ apiVersion: 'v1', kind: 'ConfigMap' }] },
};

async function deliver(repo, options) {
  const { status, stderr } = await startDaemon(['--repo', repo.bare, '--once'], options).exited;
  expect(status, stderr).toBe(0);
}

test.each([
  ...EXTENSIONS.flatMap((extension) => [
    [`ash.${extension}`, 'shop/configmap/a.yaml', true],
    ['ash', `shop/widget.example.${extension}/a.yaml`, true],
    ['ash', `shop/configmap/a.${extension}.yaml`, false],
  ]),
  ...NAMES.map((name) => [name, 'shop/configmap/a.yaml', true]),
  ['ash', 'shop/configmap/my-cloudbuild.yaml', false],
])('whether Flux has to be told to keep %s/%s is %s', (name, file, expected) => {
  expect(new Map(folderFiles(name, [file])).has('.sourceignore')).toBe(expected);
});

test.skipIf(missing)(
  'a branch of the first format comes to build under Flux and to hold no stray hook, and no file moves',
  { timeout: 180_000 },
  async () => {
    const hook = (when) => ({ 'helm.sh/hook': when, 'helm.sh/hook-weight': '5', kept: 'yes' });
    const argos = { ...hook('pre-install'), 'argocd.argoproj.io/hook': 'PreSync' };
    const maps = [
      map('cloudbuild'),
      map('seed', { ...hook('pre-install,pre-upgrade'), 'helm.sh/hook-delete-policy': 'hook-succeeded' }),
      map('teardown', hook('pre-delete')),
      map('theirs', argos),
    ];
    const repo = scratchRepository({ 'fleet.yaml': [cluster('ash'), everywhere, ...maps] });
    await deliver(repo, { entry });
    await expect(buildArtifact(repo, 'ash')).rejects.toThrow('cloudbuild.yaml');
    const before = repo.remote('rev-parse', 'berth/deploy');

    await deliver(repo);
    expect(repo.remote('diff', '--name-status', before, 'berth/deploy').split('\n')).toEqual([
      'A\tclusters/ash/.sourceignore',
      'M\tclusters/ash/default/configmap/seed.yaml',
    ]);
    // Argo CD takes whatever has helm.sh/hook for a hook: gitops-engine/pkg/sync/hook/helm/hook.go.
    const built = await buildArtifact(repo, 'ash');
    expect(Object.fromEntries(built.map(({ metadata }) => [metadata.name, metadata.annotations]))).toEqual({
      cloudbuild: undefined,
      seed: { kept: 'yes' },
      teardown: hook('pre-delete'),
      theirs: argos,
    });
  },
);
