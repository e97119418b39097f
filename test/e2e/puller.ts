import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { findTool } from '../../src/sandbox/tools.ts';
import { scratchFolder } from '../support/files.ts';
import { repeat } from './repeat.ts';

export async function kubectl(world, server, args, input = undefined) {
  const flags = ['--kubeconfig', server.kubeconfig, '--cache-dir', world.sandbox.dir];
  return execFileSync(await findTool('kubectl'), [...flags, ...args], { input, encoding: 'utf8', stdio: 'pipe' });
}

/** A new clone of the deploy branch. */
export function cloneDeployBranch({ repo }) {
  const folder = scratchFolder();
  repo.git('clone', '-q', '--branch', 'berth/deploy', repo.bare, folder);
  return folder;
}

const build = async (folder, name) =>
  execFileSync(await findTool('kustomize'), ['build', `${folder}/clusters/${name}`], { encoding: 'utf8' });

/** Stands in for Argo CD or Flux: builds a cluster's folder with the real kustomize, and applies it. */
export async function pull(world, name) {
  const built = await build(cloneDeployBranch(world), name);
  const args = ['apply', '--server-side', '--field-manager', 'kustomize-controller', '-f', '-'];
  return kubectl(world, world[name], args, built);
}

/** The same stand-in, for each new commit until the test ends. It also prunes. */
export function keepPulling(world, names) {
  let pulled;
  const applied = new Map();
  repeat(world, async () => {
    const tip = fs.readFileSync(`${world.repo.bare}/refs/heads/berth/deploy`, 'utf8');
    if (tip === pulled) return;
    const folder = cloneDeployBranch(world);
    for (const name of names.filter((one) => fs.existsSync(`${folder}/clusters/${one}`))) {
      const objects = parseAllDocuments(await build(folder, name)).map((document) => document.toJS());
      for (const object of objects) await world[name].apply(object, { manager: 'kustomize-controller' });
      const paths = objects.map(pathOf);
      for (const path of applied.get(name) ?? []) if (!paths.includes(path)) await world[name].remove(path);
      applied.set(name, paths);
    }
    pulled = tip;
  });
}

/** The clusters whose folder on the deploy branch has a Deployment of this name. */
export const foldersWith = ({ repo }, name) =>
  repo
    .remote('ls-tree', '-r', '--name-only', 'berth/deploy')
    .split('\n')
    .filter((file) => file.endsWith(`/deployment.apps/${name}.yaml`))
    .map((file) => file.split('/')[1]);
