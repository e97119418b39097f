import type { Binding } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import { type KarmadaKind, KINDS } from '../api/kinds.ts';
import { ON_REMOVAL_ANNOTATION } from '../api/marks.ts';
import { valueAt } from '../api/object.ts';
import { messageOf } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import type { Stored } from '../api/state.ts';
import type { Settings } from '../daemon/settings.ts';
import type { Decision } from '../decide/types.ts';
import { crdsFor } from '../deliver/open.ts';
import { Client } from '../kube/client.ts';
import { Discovery } from '../kube/discovery.ts';
import { hasStatus } from '../kube/errors.ts';
import { CONFIG_MAPS, CRDS } from '../kube/paths.ts';
import type { Ambient } from '../lib/runtime.ts';
import { PROBE_TIMEOUT_MS } from '../members/probe.ts';
import type { HubOptions } from '../state/hub/hub.ts';
import { kindDefinedBy } from '../state/hub/install.ts';
import type { ConfigMap } from '../state/hub/pauses.ts';
import { STATE_MAP, stateIn } from '../state/hub/store.ts';
import { DNS_ENDPOINTS } from '../traffic/dns.ts';
import { deliveryRights, namespacesOf, servedKinds } from './delivered.ts';
import { Examination, inTime } from './diagnosis.ts';
import { hubRights } from './hub-rights.ts';
import { contactRemedy } from './members.ts';
import { absentNamespaces, FOLLOW, type NeededRight, namespaceRights, noteLacking, Reviewer, WRITE } from './rights.ts';

const KARMADAS_OWN = [
  'Cluster',
  'ResourceBinding',
  'ClusterResourceBinding',
  'PropagationPolicy',
  'ClusterPropagationPolicy',
] as const;

/** What may not be read is reported with the rights. */
const unlessForbidden = (error: unknown): undefined => {
  if (!hasStatus(error, 403)) throw error;
};

/** Looks at the hub, first for what it holds, and once the plan is known, for what Berth may do there. */
export class HubCheck {
  readonly examination = new Examination('hub');
  readonly client: Client;
  readonly #discovery: Discovery;
  #answers = false;

  constructor(
    private readonly hub: HubOptions,
    private readonly settings: Settings,
    private readonly ambient: Omit<Ambient, 'log'>,
  ) {
    this.client = new Client(hub.credentials, { onToken: (token) => ambient.redactor.learn(token) });
    this.#discovery = new Discovery(this.client);
  }

  /** Undefined for a hub that does not answer, or whose state is unreadable. */
  async read(): Promise<Stored | undefined> {
    const { client, examination } = this;
    const look = async () => {
      const call = { method: 'GET', path: '/version', timeoutMs: 2 * PROBE_TIMEOUT_MS };
      const { gitVersion } = await client.send<{ gitVersion: string }>(call);
      const named = { namespace: this.hub.namespace, name: STATE_MAP };
      const record: ConfigMap | undefined = await client.findByList(CONFIG_MAPS, named).catch(unlessForbidden);
      const kinds =
        this.settings.delivery.mode === 'direct' ? (['ResourceBinding', 'ClusterResourceBinding'] as const) : [];
      const bindings = (await Promise.all(kinds.map((kind) => this.#all<Binding>(kind)))).flat();
      return { gitVersion, record, bindings, clusters: await this.#all<Cluster>('Cluster') };
    };
    const found = await inTime(this.ambient.clock, look()).catch((error) =>
      examination.fault('error', messageOf(error), contactRemedy(error)),
    );
    if (!found) return undefined;
    const { gitVersion, record, ...live } = found;
    this.#answers = true;
    examination.ok(`Kubernetes ${gitVersion} answers.`);
    const remedy = 'Run the Berth that wrote it, restore it from a backup, or delete it to start afresh.';
    return examination.attempt(remedy, async () => ({ ...live, pauses: [], state: stateIn(record?.data ?? {}) }));
  }

  /** With no commit, only what the mode needs. */
  async review(repository: Repository | undefined, decision: Decision | undefined): Promise<void> {
    if (!this.#answers) return;
    const review = async () => {
      const { objects } = repository ?? {};
      const rights = [
        ...(await this.#kindRights()),
        ...hubRights(this.settings, this.hub.namespace, objects),
        ...(await this.#planRights(decision)),
      ];
      noteLacking(this.examination, await new Reviewer(this.client).lacking(rights));
    };
    await inTime(this.ambient.clock, review()).catch((error) =>
      this.examination.fault('error', `Its rights cannot be reviewed: ${messageOf(error)}`, contactRemedy(error)),
    );
  }

  async #all<T>(kind: KarmadaKind): Promise<T[]> {
    const served = await this.#discovery.find({ ...KINDS[kind], kind });
    const all: T[] = [];
    const list = async () => {
      for await (const { items } of served ? this.client.pages<T>(served) : []) {
        // An aggregated API, as Karmada's Clusters are, leaves the type out of a list's items.
        all.push(...items.map((item) => ({ apiVersion: KINDS[kind].apiVersion, kind, ...item })));
      }
    };
    await list().catch(unlessForbidden);
    return all;
  }

  /** The rights to install the CRDs that the hub lacks. */
  async #kindRights(): Promise<NeededRight[]> {
    const { examination } = this;
    const { delivery } = this.settings;
    const lacking = [];
    for (const kind of delivery.mode === 'karmada' ? KARMADAS_OWN : []) {
      if (!(await this.#discovery.find({ ...KINDS[kind], kind }))) lacking.push(kind);
    }
    if (lacking.length > 0) {
      const remedy = 'Give --kubeconfig the context of karmada-apiserver, and not of the cluster that it runs in.';
      examination.fault('error', `It is no Karmada control plane: it has no ${lacking.join(', ')}.`, remedy);
    }
    const missing = [];
    for (const crd of crdsFor(delivery)) if (!(await this.#discovery.find(kindDefinedBy(crd)))) missing.push(crd);
    const kinds = missing.map((crd) => valueAt(crd, ['spec', 'names', 'kind'])).join(', ');
    if (missing.length > 0) examination.ok(`The first start will try to install the CRDs of ${kinds}.`);
    else if (lacking.length === 0) examination.ok('It has the CRDs that Berth needs.');
    const loss = 'it cannot start until someone applies what `berth crds` prints';
    return missing.map(({ metadata: { name } }) => ({ resource: CRDS, name, verbs: ['get', 'create', 'patch'], loss }));
  }

  async #planRights(decision: Decision | undefined): Promise<NeededRight[]> {
    const { mode, decisionsNamespace } = this.settings.delivery;
    const templates = (decision?.templates?.bindings ?? []).flatMap(({ resource, planned, record }) =>
      planned
        ? {
            resource,
            manifest: planned.source?.object,
            onRemoval: record?.metadata.annotations?.[ON_REMOVAL_ANNOTATION],
          }
        : [],
    );
    const rights = (await servedKinds(this.examination, this.#discovery, templates)).flatMap(deliveryRights);
    // A binding lives in the namespace of its object.
    const filled = namespacesOf(mode === 'direct' ? (decision?.plan.bindings ?? []) : templates);
    const own = [this.hub.namespace, ...(decisionsNamespace ? [decisionsNamespace] : [])];
    const absent = await absentNamespaces(this.client, [...own, ...filled]);
    if (absent || filled.length > 0) rights.push(...namespaceRights(absent));
    if (mode === 'direct' && decision?.plan.ingresses.length && (await this.#discovery.find(DNS_ENDPOINTS))) {
      rights.push({ resource: DNS_ENDPOINTS, verbs: [...FOLLOW, ...WRITE], loss: 'no DNS record can be published' });
    }
    return rights;
  }
}
