import { execFileSync } from 'node:child_process';
import { findTool } from '../../src/sandbox/tools.ts';
import { scratchFolder } from '../support/files.ts';

export async function kubectl(world, server, args, input = undefined) {
  const flags = ['--kubeconfig', server.kubeconfig, '--cache-dir', world.sandbox.dir];
  return execFileSync(await findTool('kubectl'), [...flags, ...args], { input, encoding: 'utf8', stdio: 'pipe' });
}

/** Stands in for Argo CD or Flux: builds a cluster's folder with the real kustomize, and applies it. */
export async function pull(world, name) {
  const folder = scratchFolder();
  world.repo.git('clone', '-q', '--branch', 'berth/deploy', world.repo.bare, folder);
  const built = execFileSync(await findTool('kustomize'), ['build', `${folder}/clusters/${name}`], {
    encoding: 'utf8',
  });
  const args = ['apply', '--server-side', '--field-manager', 'kustomize-controller', '-f', '-'];
  return kubectl(world, world[name], args, built);
}

/** The clusters whose folder on the deploy branch has a Deployment of this name. */
export const foldersWith = ({ repo }, name) =>
  repo
    .remote('ls-tree', '-r', '--name-only', 'berth/deploy')
    .split('\n')
    .filter((file) => file.endsWith(`/deployment.apps/${name}.yaml`))
    .map((file) => file.split('/')[1]);
