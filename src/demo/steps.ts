import { TRAFFIC_CONTROL } from '../api/cluster.ts';
import { KINDS } from '../api/kinds.ts';
import type { MultiClusterIngress } from '../api/networking.ts';
import { timestamp } from '../api/object.ts';
import { code, list, paragraph } from '../report/document.ts';
import { objectText } from '../report/words.ts';
import { pathOf } from '../sandbox/client.ts';
import { clusterFile, declaredCluster, FIRST_MEMBERS, hasEncryptedSecret, MEMBERS, NEWCOMER } from './example.ts';
import type { DemoFleet } from './fleet.ts';
import { releaseBadImage, releaseGoodImage } from './releases.ts';
import { DEPLOY_BRANCH } from './repository.ts';
import type { Grid, Tour } from './tour.ts';

const [, DRAINED, AILING] = FIRST_MEMBERS;
const BUILT_APPS = { checkout: 'a kustomize overlay for each environment', search: 'a Helm chart' };
const DNS_CONDITION = 'ServiceDomainNameResolutionReady';
const INGRESS = pathOf({
  apiVersion: KINDS.MultiClusterIngress.apiVersion,
  kind: 'MultiClusterIngress',
  metadata: { namespace: 'shop', name: 'storefront' },
});

/** The walk on real API servers. */
export async function walkFleet(tour: Tour, fleet: DemoFleet): Promise<void> {
  await start(tour, 'The daemon reads the repository and delivers it. These numbers are read from the members.');
  if (hasEncryptedSecret(tour.repository)) await showSecret(tour, fleet);
  await scale(tour);
  await joinByHub(tour, fleet);
  await releaseBadImage(tour, fleet);
  await releaseGoodImage(tour, fleet);
  await remedy(tour, fleet);
  await drainSlowly(tour, fleet);
}

/** The walk with no cluster, where every change is a commit. */
export async function walkBranch(tour: Tour): Promise<void> {
  await start(
    tour,
    `The daemon plans the repository and commits it to ${DEPLOY_BRANCH}. These numbers are read there.`,
  );
  await scale(tour);

  tour.step('A cluster joins', code(NEWCOMER), ' is declared in Git, and takes its share.');
  tour.repository.write(`clusters/${NEWCOMER}.yaml`, tour.repository.read(clusterFile(NEWCOMER)));
  tour.repository.remove(clusterFile(NEWCOMER));
  tour.push(`Add ${NEWCOMER}`);
  await tour.settle(`${NEWCOMER} to get work`);
  await tour.showReplicas();

  await orderDrain(tour);
  await tour.settle(`${DRAINED} to be empty`, isDrained);
  await tour.showReplicas();
}

async function start(tour: Tour, explanation: string): Promise<void> {
  tour.step('The first commit', explanation);
  await tour.settle('the first delivery', ({ storefront }) => FIRST_MEMBERS.every((name) => storefront?.[name]));
  await tour.showReplicas();
  const grid = await tour.grid();
  const built = Object.entries(BUILT_APPS).filter(([name]) => grid[name]);
  if (built.length) tour.print(...list('app', built, ([name, origin]) => [code(name), ` was built from ${origin}.`]));
}

async function showSecret(tour: Tour, fleet: DemoFleet): Promise<void> {
  const { checkout = {} } = await tour.grid();
  const holders = MEMBERS.filter((name) => checkout[name]);
  for (const name of holders) await fleet.sandbox.servers[name].get('/api/v1/namespaces/shop/secrets/payments');
  tour.print(
    paragraph('The Secret ', code('payments'), ` is encrypted in Git. sops decrypted it for ${holders.join(' and ')}.`),
  );
}

async function scale(tour: Tour): Promise<void> {
  tour.step(
    'A push',
    'The storefront grows from 8 replicas to 12. Its policy gives Dublin twice the weight of others.',
  );
  tour.repository.replace('apps/storefront/deployment.yaml', 'replicas: 8', 'replicas: 12');
  tour.push('Scale the storefront');
  await tour.settle('the storefront to grow');
  await tour.showReplicas();
}

async function joinByHub(tour: Tour, fleet: DemoFleet): Promise<void> {
  tour.step('A cluster joins', code(NEWCOMER), ' is added to the hub, with no commit, and takes its share.');
  const { apiVersion, kind, metadata, spec } = declaredCluster(tour.repository, NEWCOMER);
  await fleet.hub.apply({ apiVersion, kind, metadata, spec });
  await tour.settle(`${NEWCOMER} to get work`, ({ storefront }) => storefront?.[NEWCOMER]);
  await tour.showReplicas();
  await fleet.sandbox.servers[NEWCOMER].get('/api/v1/namespaces/shop/services/catalog');
  tour.print(paragraph('It also has the Service ', code('catalog'), ', whose MultiClusterService names no cluster.'));
}

async function remedy(tour: Tour, fleet: DemoFleet): Promise<void> {
  tour.step('A remedy', 'A Remedy takes traffic from any cluster whose DNS is broken. Its pods keep running.');
  const showAddresses = async (when: string, blocked: boolean) => {
    const serving = MEMBERS.filter((name) => !blocked || name !== AILING);
    const wanted = serving.map((name) => fleet.sandbox.servers[name].address);
    await tour.report(`the ingress to point at ${serving.join(', ')}`, async ({ clusters }) => {
      const addresses = (await fleet.hub.get<MultiClusterIngress>(INGRESS)).status?.loadBalancer?.ingress ?? [];
      const reported = clusters.find(({ name }) => name === AILING);
      return (
        addresses.length === wanted.length &&
        addresses.every(({ ip = '' }) => wanted.includes(ip)) &&
        reported?.remedyActions.includes(TRAFFIC_CONTROL) === blocked
      );
    });
    tour.print(paragraph(when, ' the ingress points at ', serving.join(', '), '.'));
  };
  await showAddresses('At first', false);
  await reportDns(fleet, 'False');
  await showAddresses(`Once ${AILING} reports broken DNS,`, true);
  await reportDns(fleet, 'True');
  await showAddresses('Once it recovers,', false);
}

/** Writes the condition as a monitor on the cluster would. */
async function reportDns(fleet: DemoFleet, status: 'True' | 'False'): Promise<void> {
  const conditions = [{ type: DNS_CONDITION, status, reason: 'Probed', lastTransitionTime: timestamp(Date.now()) }];
  await fleet.hub.apply(
    { apiVersion: KINDS.Cluster.apiVersion, kind: 'Cluster', metadata: { name: AILING }, status: { conditions } },
    { manager: 'dns-monitor', subresource: 'status' },
  );
}

async function drainSlowly(tour: Tour, fleet: DemoFleet): Promise<void> {
  const before = await tour.grid();
  const leaving = Object.keys(before).filter((name) => before[name]?.[DRAINED]);
  const elsewhere = (grid: Grid, name: string) => total({ ...grid[name], [DRAINED]: 0 });
  fleet.slowOn = MEMBERS;
  await orderDrain(tour);
  const moves = await tour.report('the other clusters to grow', async (status) => {
    const grid = await tour.grid();
    const waiting = status.moves.filter(({ resource }) => resource.kind === 'Deployment');
    const grown = leaving.every((name) => elsewhere(grid, name) >= total(before[name]));
    return !status.holds.length && grown && waiting.length === leaving.length && waiting;
  });
  tour.print(paragraph('The others grow first. While the stand-in keeps the new pods unready, nothing shrinks.'));
  await tour.showReplicas();
  tour.print(...list('move', moves, ({ resource, waitingFor }) => [objectText(resource), ' waits for ', waitingFor]));

  fleet.slowOn = [];
  await tour.settle(`${DRAINED} to be empty`, isDrained);
  tour.print(paragraph('The new pods turn ready, and the old ones go.'));
  await tour.showReplicas();
}

async function orderDrain(tour: Tour): Promise<void> {
  tour.step('A drain', 'A commit gives ', code(DRAINED), ' a NoExecute taint, and its work moves away.');
  const taint = '  taints:\n    - {key: example.com/maintenance, effect: NoExecute}\n';
  tour.repository.replace(clusterFile(DRAINED), /^status:/m, `${taint}status:`);
  tour.push(`Drain ${DRAINED}`);
  const { id, reason } = await tour.report('the removals to be held', ({ holds }) => holds[0]);
  tour.print(paragraph('A mistake could look the same, so Berth asks first. ', reason));
  tour.berth(['approve', id, '--push']);
}

function isDrained(grid: Grid): boolean {
  return Object.values(grid).every((replicas) => !replicas[DRAINED]);
}

function total(replicas: Grid[string] = {}): number {
  return Object.values(replicas).reduce((sum: number, count = 0) => sum + count, 0);
}
