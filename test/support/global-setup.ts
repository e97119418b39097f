import path from 'node:path';
import { ownedFolder } from '../../src/sandbox/owned.ts';
import { findTool } from '../../src/sandbox/tools.ts';
import { FORMATS, releaseAt } from '../upgrade/releases.ts';
import { bundle } from './bundle.ts';
import { projectPath } from './cli.ts';
import { environment } from './programs.ts';
import { fetchTinyproxy, HAS_TINYPROXY } from './tinyproxy.ts';

/** Fetches all that the tests need, so that no download counts against a test's time limit. */
export async function setup() {
  const shell = await environment('shell');
  await environment('firefox');
  await environment('prometheus');
  await environment('gnupg');
  if (HAS_TINYPROXY) await fetchTinyproxy();
  else console.error('No real proxy is tested, since tinyproxy is fetched with apt-get.');
  for (const tool of [
    'etcd',
    'kube-apiserver',
    'kube-controller-manager',
    'kube-scheduler',
    'kubectl',
    'helm',
    'kustomize',
    'sops',
    'age-keygen',
    'gitea',
  ]) {
    await findTool(tool, (_, source) => console.error(`Fetching ${tool} from ${source}.`));
  }
  for (const { format, commit } of FORMATS) {
    const { missing } = await releaseAt(commit);
    if (missing) console.error(`The upgrade from format ${format} is not tested: ${missing}.`);
  }
  // For a system that has no bash or openssl of its own.
  process.env.PATH += path.delimiter + path.join(shell, 'bin');

  const bundled = ownedFolder('berth-bundle-');
  process.env.TEST_BUNDLED_CLI = await bundle(projectPath('dist/cli/main.js'), bundled.path);
  return bundled.remove;
}
