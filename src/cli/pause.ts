import os from 'node:os';
import { Command } from 'commander';
import { KINDS } from '../api/kinds.ts';
import { timestamp } from '../api/object.ts';
import { activePauses, type Pause } from '../api/state.ts';
import { didYouMean } from '../api/suggest.ts';
import { Client } from '../kube/client.ts';
import { printable } from '../report/document.ts';
import { writePause } from '../state/hub/pauses.ts';
import { addHubOptions, type HubFlags, hubOf, parseDuration, readEnvironment } from './arguments.ts';

export const command = new Command('pause').description(
  'stop every write to the fleet, or to one cluster; it works through the hub, with no Git',
);

readEnvironment(addHubOptions(command))
  .argument('[cluster]', 'the one cluster to pause')
  .option('--cluster <name>', 'the same as the argument')
  .option('--for <time>', 'resume by itself after this long, such as 2h', parseDuration)
  .option('--reason <text>', 'shown in the report')
  .option('--by <name>', 'who paused; by default, the user that the hub takes you for')
  .action((cluster, flags) =>
    changePause(cluster ?? flags.cluster, flags, async (client) => {
      await checkCluster(client, cluster ?? flags.cluster);
      const now = Date.now();
      const until = flags.for ? timestamp(now + flags.for + 999) : undefined;
      return { by: flags.by ?? (await whoAmI(client)), reason: flags.reason, since: timestamp(now), until };
    }),
  );

/** Stores what `pauseOf` gives, or lifts the pause if it gives nothing, and prints the pauses then in force. */
export async function changePause(
  cluster: string | undefined,
  flags: HubFlags,
  pauseOf: (client: Client) => Promise<Pause | undefined>,
): Promise<void> {
  const hub = hubOf(flags);
  if (!hub) throw new Error('Pauses are kept on the hub. Add --kubeconfig or --in-cluster.');
  const client = new Client(hub.credentials);
  try {
    const pauses = await writePause(client, hub.namespace, cluster, await pauseOf(client));
    const lines = activePauses(pauses, Date.now()).map(({ cluster, by, reason, until }) => {
      const subject = cluster ? `Cluster ${cluster}` : 'The fleet';
      return printable(`${subject} is paused by ${by}${until ? ` until ${until}` : ''}${reason ? `: ${reason}` : '.'}`);
    });
    process.stdout.write(`${lines.join('\n') || 'Nothing is paused.'}\n`);
  } finally {
    client.close();
  }
}

/** A typo must not leave someone believing that a cluster is safe from writes. */
async function checkCluster(client: Client, cluster: string | undefined): Promise<void> {
  if (cluster === undefined) return;
  const names: string[] = [];
  for await (const { items } of client.pages({ ...KINDS.Cluster, kind: 'Cluster' })) {
    names.push(...items.map(({ metadata }) => metadata.name));
  }
  if (!names.includes(cluster))
    throw new Error(`The hub has no cluster named ${cluster}.${didYouMean(cluster, names)}`);
}

async function whoAmI(client: Client): Promise<string> {
  const review = await client
    .send<{ status?: { userInfo?: { username?: string } } }>({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' }),
    })
    .catch(() => undefined);
  return review?.status?.userInfo?.username ?? os.userInfo().username;
}
