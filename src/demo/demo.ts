import { once } from 'node:events';
import type { KubeObject } from '../api/object.ts';
import { messageOf } from '../api/problem.ts';
import { type Block, code, list, note, paragraph, title } from '../report/document.ts';
import { ownedFolder } from '../sandbox/owned.ts';
import { findTool, type OnInstall, pathWithTools } from '../sandbox/tools.ts';
import { DaemonProcess, type DaemonSettings } from './daemon.ts';
import { copyExample, keyFileOf, MEMBERS, type MemberName } from './example.ts';
import { DemoFleet } from './fleet.ts';
import { playground } from './playground.ts';
import { DEPLOY_BRANCH, type ScratchRepository, STATUS_BRANCH } from './repository.ts';
import { walkBranch, walkFleet } from './steps.ts';
import { Tour } from './tour.ts';

interface DemoSettings extends Pick<DaemonSettings, 'berth'> {
  readonly stay?: boolean;
  print(blocks: readonly Block[]): void;
  /** For progress, which is no part of the result. */
  tell(message: string): void;
}

/** Ctrl-C needs no handler during the walk: the folders and programs are owned, and go when this process does. */
export async function runDemo({ berth, stay, print, tell }: DemoSettings): Promise<void> {
  const onInstall: OnInstall = (tool, source) => tell(`Fetching ${tool} from ${source}. It is kept for next time.`);
  const folder = ownedFolder('berth-demo-');
  let fleet: DemoFleet | undefined;
  let daemon: DaemonProcess | undefined;
  try {
    const { repository, tools, omissions } = await copyExample(folder.path, onInstall);
    const lack = await whyNoServers(onInstall);
    print([title('Berth demo'), ...introduction(lack), ...omissions.map((omission) => note(omission))]);
    if (!lack) {
      tell(`Starting etcd and ${MEMBERS.length + 1} API servers on loopback…`);
      fleet = await DemoFleet.start(repository);
    }

    const env = { PATH: await pathWithTools(tools), SOPS_AGE_KEY_FILE: keyFileOf(repository) };
    const flags = fleet
      ? ['--kubeconfig', fleet.hub.kubeconfig, '--members', fleet.sandbox.kubeconfig(MEMBERS)]
      : ['--deliver', 'git'];
    repository.commit('Describe the fleet');
    repository.push();
    daemon = new DaemonProcess({ berth, repository, dir: folder.path, flags, env });
    const deployments = async (member: MemberName) => fleet?.deployments(member) ?? onDeployBranch(repository, member);
    const tour = new Tour(daemon, deployments, (...blocks) => print(blocks));
    await (fleet ? walkFleet(tour, fleet) : walkBranch(tour));

    tour.step('The report', `The daemon has committed each change to the branch ${STATUS_BRANCH}.`);
    const subjects = repository.remote('log', '--reverse', '--format=%s', STATUS_BRANCH).split('\n');
    print(list('commit', subjects, (subject) => subject));
    tour.berth(['status']);

    if (!stay) return print([note('Add --stay to keep it all running and try your own changes.')]);
    if (fleet) await findTool('kubectl', onInstall).catch((error) => print([note(messageOf(error))]));
    const stopped = ['SIGINT', 'SIGTERM'].map((signal) => once(process, signal));
    print(await playground(daemon, fleet));
    await Promise.race([...stopped, daemon.failure()]);
  } finally {
    await daemon?.stop();
    await fleet?.stop();
    await folder.remove();
  }
}

async function whyNoServers(onInstall: OnInstall): Promise<string | undefined> {
  try {
    for (const tool of ['kube-apiserver', 'etcd'] as const) await findTool(tool, onInstall);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

function introduction(lack: string | undefined): Block[] {
  if (!lack) {
    return [
      paragraph(
        'The daemon, Git and the Kubernetes API servers here are real. One server is the hub, where Berth keeps ',
        'its records. The others are the members, where work is placed.',
      ),
      paragraph('No kubelet runs, so a stand-in marks workloads ready. No container is started.'),
    ];
  }
  return [
    paragraph(
      'No API server can be started here, so this shows ',
      code('berth run --deliver git'),
      ', which needs none.',
    ),
    ...list('reason', lack.split('\n'), (line) => line),
    paragraph(
      'For the whole demo, put etcd and kube-apiserver on PATH, or name their folder in KUBEBUILDER_ASSETS, ',
      'or install micromamba (https://mamba.readthedocs.io). Then run it again.',
    ),
  ];
}

function onDeployBranch(repository: ScratchRepository, member: MemberName): KubeObject[] {
  return repository.published(DEPLOY_BRANCH, `clusters/${member}`).filter(({ kind }) => kind === 'Deployment');
}
