import { type Block, code, command, note, paragraph, table, title } from '../report/document.ts';
import { cacheFolder } from '../sandbox/tools.ts';
import type { DaemonProcess } from './daemon.ts';
import { keyFileOf, MEMBERS } from './example.ts';
import type { DemoFleet } from './fleet.ts';
import { DEPLOY_BRANCH } from './repository.ts';

/** The paths and commands for trying things on a demo that stays. */
export async function playground(daemon: DaemonProcess, fleet?: DemoFleet): Promise<Block[]> {
  const { berth, repository } = daemon.settings;
  const places = Object.entries({
    'Fleet page': await daemon.url(),
    'Git clone': repository.work,
    "Daemon's log": daemon.log,
  });
  const toolFolders = [process.env.KUBEBUILDER_ASSETS || [], cacheFolder()].flat();
  const commands = [
    `cd ${quoted(repository.work)}`,
    `export PATH="$PATH":${quoted(toolFolders.join(':'))}`,
    `export SOPS_AGE_KEY_FILE=${quoted(keyFileOf(repository))}`,
    `alias berth=${quoted([process.execPath, ...berth].map(quoted).join(' '))}`,
    ...(fleet ? clusterCommands(fleet) : [`git fetch && git ls-tree -r --name-only origin/${DEPLOY_BRANCH}`]),
    'git revert --no-edit HEAD~1 && git push',
    'berth status',
    'berth explain deployment/storefront -n shop',
    'berth simulate --lose provider=gcp',
  ];
  return [
    title('Still running'),
    ...table('place', places, { What: ([what]) => what, Where: ([, where]) => code(where) }),
    paragraph('Things to try in another terminal. The revert ends the drain.'),
    ...commands.map(command),
    note('Ctrl-C stops everything and removes the files.'),
  ];
}

function clusterCommands({ sandbox }: DemoFleet): string[] {
  return [
    `export KUBECONFIG=${quoted(sandbox.kubeconfig(['hub', ...MEMBERS]))}`,
    'kubectl get clusters',
    'kubectl get rb,mci -A',
    `kubectl --context ${MEMBERS[0]} get deployments -n shop`,
  ];
}

function quoted(word: string): string {
  return /^[\w./:=@+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
