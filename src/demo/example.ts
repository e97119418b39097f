import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Cluster } from '../api/cluster.ts';
import { parseYaml } from '../api/yaml.ts';
import { findTool, installedTool, type OnInstall, type Tool } from '../sandbox/tools.ts';
import { ScratchRepository } from './repository.ts';

const EXAMPLE = fileURLToPath(new URL('../../example-repo', import.meta.url));

const PRODUCTION = 'apps/checkout/overlays/production';
const SECRET_FILE = 'payments.sops.yaml';

export const ROLLOUT_FILE = 'apps/storefront/rollout.yaml';
export const DEMO_SOAK = '1s';

export const FIRST_MEMBERS = ['aws-dublin', 'gcp-frankfurt', 'azure-virginia'] as const;
export const NEWCOMER = 'gcp-oregon';
export const MEMBERS = [...FIRST_MEMBERS, NEWCOMER] as const;
export type MemberName = (typeof MEMBERS)[number];

export function clusterFile(name: MemberName): string {
  return `${name === NEWCOMER ? 'spare' : 'clusters'}/${name}.yaml`;
}

export function declaredCluster(repository: ScratchRepository, name: MemberName): Cluster {
  return parseYaml(repository.read(clusterFile(name))) as Cluster;
}

export const keyFileOf = ({ work }: ScratchRepository): string => path.join(work, 'demo-only.agekey');

export const hasEncryptedSecret = ({ work }: ScratchRepository): boolean =>
  fs.existsSync(path.join(work, PRODUCTION, SECRET_FILE));

/** A scratch copy of the example, the programs that reading it needs, and what is left out for want of one. */
export async function copyExample(dir: string, onInstall: OnInstall) {
  const repository = new ScratchRepository(dir);
  fs.cpSync(EXAMPLE, repository.work, { recursive: true });
  repository.replace(ROLLOUT_FILE, /soak: \w+/g, `soak: ${DEMO_SOAK}`);
  const tools: Tool[] = [];
  const omissions: string[] = [];
  const obtain = (tool: Tool) =>
    findTool(tool, onInstall).then(
      () => tools.push(tool),
      () => false,
    );

  // kubectl has kustomize built in, and can be had in more ways.
  if (!(await obtain(installedTool('kustomize') ? 'kustomize' : 'kubectl'))) {
    repository.remove('apps/checkout');
    repository.replace('berth.yaml', /^#.*\nsources:\n( .*\n)+\n/m, '');
    omissions.push(
      'The checkout app is left out: it is a kustomize overlay, and neither kustomize nor kubectl was found.',
    );
  } else if (!(await obtain('sops'))) {
    repository.remove(`${PRODUCTION}/${SECRET_FILE}`);
    repository.replace(`${PRODUCTION}/kustomization.yaml`, `, ${SECRET_FILE}`, '');
    omissions.push('The payments Secret is left out: it is encrypted, and sops was not found.');
  }
  if (!(await obtain('helm'))) {
    repository.remove('apps/search');
    repository.replace('berth.yaml', /^charts:\n( .*\n)+\n/m, '');
    omissions.push('The search app is left out: it is a Helm chart, and helm was not found.');
  }
  return { repository, tools, omissions };
}
