import type { Cluster, ClusterSpec } from '../api/cluster.ts';
import { KINDS } from '../api/kinds.ts';
import { ON_REMOVAL_ANNOTATION } from '../api/marks.ts';
import { messageOf } from '../api/problem.ts';
import { isSecret } from '../api/roles.ts';
import { tenantOn } from '../api/stored.ts';
import type { Decision } from '../decide/types.ts';
import { Client } from '../kube/client.ts';
import { Discovery, listApis } from '../kube/discovery.ts';
import { ApiError } from '../kube/errors.ts';
import {
  AUTOSCALERS,
  ENDPOINT_SLICES,
  EVENTS,
  LIMIT_RANGES,
  NODES,
  PODS,
  RESOURCE_QUOTAS,
  RUNTIME_CLASSES,
} from '../kube/paths.ts';
import { findNamed } from '../lib/collections.ts';
import type { Ambient } from '../lib/runtime.ts';
import { type CredentialSources, memberCredentials } from '../members/access.ts';
import { NoCredentialsError, PROBE_TIMEOUT_MS, READY, withReading } from '../members/probe.ts';
import { partOn } from '../plan/sources/parts.ts';
import { type DeliveredObject, deliveryRights, namespacesOf, servedKinds, userOf } from './delivered.ts';
import { Examination, inTime } from './diagnosis.ts';
import { absentNamespaces, FOLLOW, type NeededRight, namespaceRights, noteLacking, Reviewer, WRITE } from './rights.ts';

const SERVICE_ACCOUNTS = { apiVersion: 'v1', plural: 'serviceaccounts' };
const REPLICA_SETS = { apiVersion: 'apps/v1', plural: 'replicasets' };

const optional = (loss: string, verbs: string[], ...resources: NeededRight['resource'][]): NeededRight[] =>
  resources.map((resource) => ({ resource, verbs, loss, seriousness: 'warning' }));

const LOOKING = [
  ...optional("it cannot measure the cluster's room", FOLLOW, NODES, PODS),
  ...optional("the cluster's room leaves them out", FOLLOW, RESOURCE_QUOTAS, LIMIT_RANGES, RUNTIME_CLASSES),
  ...optional('it cannot always say why a workload is not healthy', ['list'], EVENTS, REPLICA_SETS),
];

/** Why an API server could not be used decides what is to be done about it. */
export function contactRemedy(error: unknown): string {
  if (error instanceof NoCredentialsError) return 'Give Berth its credentials, or take its Cluster out of the fleet.';
  if (!(error instanceof ApiError)) return 'Check its address, certificate and credentials, and the network from here.';
  if (error.status === 401) return 'It refuses the credentials. Give Berth ones that are valid.';
  return error.status === 403 ? "Give Berth's account the right that is named." : 'Check the health of its API server.';
}

/** Looks at one member, first to see what it is, and once the plan is known, what Berth may do there. */
export class MemberCheck {
  readonly examination: Examination;
  readonly #client: Client;
  #answers = false;

  constructor(
    readonly name: string,
    private readonly spec: ClusterSpec | undefined,
    private readonly sources: CredentialSources,
    private readonly ambient: Omit<Ambient, 'log'>,
  ) {
    this.examination = new Examination('member', name);
    const onToken = (token: string) => ambient.redactor.learn(token);
    this.#client = new Client(memberCredentials(name, spec, sources, ambient.clock), { onToken });
  }

  /** The Cluster with its version and APIs. One that does not answer is planned for as it was last seen. */
  async probe(stored: Cluster | undefined): Promise<Cluster | undefined> {
    const { name, examination, spec } = this;
    const { clock } = this.ambient;
    const client = this.#client;
    const look = async () => {
      (await client.stream({ method: 'GET', path: '/readyz', timeoutMs: 2 * PROBE_TIMEOUT_MS })).resume();
      const { gitVersion } = await client.send<{ gitVersion: string }>({ method: 'GET', path: '/version' });
      return { kubernetesVersion: gitVersion, apiEnablements: await listApis(client, stored?.status?.apiEnablements) };
    };
    try {
      const facts = await inTime(clock, look());
      const way = (await this.sources.members?.hasContext(name))
        ? 'its context'
        : `the Secret ${spec?.secretRef?.namespace}/${spec?.secretRef?.name}`;
      examination.ok(`Kubernetes ${facts.kubernetesVersion} answers, by ${way}.`);
      this.#answers = true;
      const bare = { apiVersion: KINDS.Cluster.apiVersion, kind: 'Cluster', metadata: { name }, spec: undefined };
      return withReading(stored ?? bare, { ...facts, ready: READY }, clock.now());
    } catch (error) {
      examination.fault('error', messageOf(error), contactRemedy(error));
      return stored;
    }
  }

  async review(decision: Decision, readOnly: boolean): Promise<void> {
    if (!this.#answers) return;
    await inTime(this.ambient.clock, this.#review(decision, readOnly)).catch((error) =>
      this.examination.fault('error', `Its rights cannot be reviewed: ${messageOf(error)}`, contactRemedy(error)),
    );
  }

  close(): void {
    this.#client.close();
  }

  async #review(decision: Decision, readOnly: boolean): Promise<void> {
    const objects = objectsOn(decision, this.name);
    const kinds = await servedKinds(this.examination, new Discovery(this.#client), objects);
    const reviewer = new Reviewer(this.#client);
    if (readOnly) {
      const seen = kinds.filter(({ objects: [first] }) => first && !isSecret(first.resource));
      const following = seen.map(({ resource }) => ({ resource, verbs: FOLLOW, loss: 'it cannot see their health' }));
      return noteLacking(this.examination, await reviewer.lacking([...following, ...LOOKING]));
    }
    const impersonating = await reviewer.lacking(objects.flatMap(impersonationOf));
    // A review as an account that Berth may not act as would be refused itself.
    const barred = new Set(impersonating.map(({ namespace, name = '' }) => userOf(namespace, name)));
    const rights = [
      ...kinds.flatMap(deliveryRights).filter(({ user }) => !user || !barred.has(user)),
      ...namespaceRights(await absentNamespaces(this.#client, namespacesOf(objects))),
      ...sliceRights(decision, this.name),
      ...objects.flatMap(autoscalerRights),
      ...LOOKING,
    ];
    noteLacking(this.examination, [...impersonating, ...(await reviewer.lacking(rights))]);
  }
}

function objectsOn({ changes }: Decision, cluster: string): (DeliveredObject & { isScaled: boolean })[] {
  return changes.bindings.flatMap(({ resource, planned, record }) => {
    if (!planned || !findNamed(planned.clusters, cluster)) return [];
    return {
      resource,
      manifest: partOn(planned, cluster)?.source?.object,
      onRemoval: record?.metadata.annotations?.[ON_REMOVAL_ANNOTATION],
      serviceAccount: tenantOn(record, cluster)?.serviceAccount,
      isScaled: planned.replicasPath !== undefined,
    };
  });
}

function impersonationOf({ resource: { namespace }, serviceAccount: name }: DeliveredObject): NeededRight[] {
  const loss = "that tenant's objects cannot be delivered";
  return name ? [{ resource: SERVICE_ACCOUNTS, verbs: ['impersonate'], namespace, name, loss }] : [];
}

function autoscalerRights({
  resource: { namespace },
  isScaled,
}: DeliveredObject & { isScaled: boolean }): NeededRight[] {
  return isScaled ? [{ resource: AUTOSCALERS, verbs: ['list'], namespace, loss: 'no replica count can change' }] : [];
}

function sliceRights({ plan }: Decision, cluster: string): NeededRight[] {
  const right = { resource: ENDPOINT_SLICES, loss: 'services do not reach across clusters' };
  return plan.services.flatMap(({ namespace, providers, consumers }) => [
    ...([...providers, ...consumers].includes(cluster) ? [{ ...right, verbs: FOLLOW }] : []),
    ...(consumers.includes(cluster) ? [{ ...right, namespace, verbs: ['get', ...WRITE] }] : []),
  ]);
}
