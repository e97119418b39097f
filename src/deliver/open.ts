import path from 'node:path';
import { decisionCrd, hubCrds } from '../api/crds.ts';
import { type KubeObject, valueAt } from '../api/object.ts';
import { NO_LIVE_STATE } from '../api/repository.ts';
import { NO_STATE } from '../api/state.ts';
import { Store, type StoreOptions } from '../git/store.ts';
import type { KubeconfigFile } from '../kube/credentials.ts';
import type { Runtime } from '../lib/runtime.ts';
import type { Delivery } from '../reconcile/delivery.ts';
import type { DeliveryMode } from '../report/types.ts';
import { BranchStore } from '../state/branch.ts';
import { KarmadaBindings, OwnBindings } from '../state/hub/bindings.ts';
import { Hub, type HubOptions } from '../state/hub/hub.ts';
import { HubStore } from '../state/hub/store.ts';
import { MemoryStore } from '../state/memory.ts';
import type { Published } from '../state/published.ts';
import type { StatusBranch } from '../state/status-branch.ts';
import type { StateStore } from '../state/store.ts';
import { directDelivery } from './direct.ts';
import { DeployBranch } from './git/branch.ts';
import { gitDelivery } from './git/git.ts';
import { BranchVersions } from './git/versions.ts';
import { type KarmadaOptions, karmadaDelivery } from './karmada/karmada.ts';
import { withPlacementDecisions } from './placement-decisions.ts';

export interface DeliveryOptions extends KarmadaOptions {
  readonly mode: DeliveryMode;
  readonly hub?: HubOptions;
  readonly members?: KubeconfigFile;
  readonly decisionsNamespace?: string;
  readonly stateDir: string;
  readonly deployRemote: StoreOptions;
  readonly deployBranch: string;
  /** Take over state that was stored for another repository, branch or folder. */
  readonly repoMoved?: boolean;
}

export interface Opened {
  readonly store: StateStore;
  readonly delivery: Delivery;
  /** What the status branch holds, where the store has read it. */
  readonly published?: Published;
  /** The store's commit in force may be older than what was delivered. */
  readonly mayLag?: boolean;
}

/** The CRDs that a mode installs on a hub that lacks them. */
export function crdsFor({ mode, decisionsNamespace }: DeliveryOptions): KubeObject[] {
  const needed = hubCrds().filter(
    (crd) => mode === 'direct' || (mode === 'git' && valueAt(crd, ['spec', 'names', 'kind']) === 'Cluster'),
  );
  return [...needed, ...(decisionsNamespace ? [decisionCrd()] : [])];
}

/** The store and the delivery of a mode. */
export async function openDelivery(options: DeliveryOptions, status: StatusBranch, runtime: Runtime): Promise<Opened> {
  const { mode, decisionsNamespace } = options;
  if (!options.hub) return openGit(options, status, runtime, undefined);
  const hub = new Hub(options.hub, runtime);
  try {
    await hub.install(crdsFor(options));
    const opened = mode === 'git' ? await openGit(options, status, runtime, hub) : openOnHub(options, hub);
    const delivery = decisionsNamespace
      ? withPlacementDecisions(opened.delivery, hub, decisionsNamespace)
      : opened.delivery;
    return { ...opened, delivery: { ...delivery, parts: [...delivery.parts, hub] } };
  } catch (error) {
    hub.stop();
    throw error;
  }
}

function openOnHub(options: DeliveryOptions, hub: Hub): Opened {
  if (options.mode === 'karmada') {
    return { store: new HubStore(hub, new KarmadaBindings(hub)), delivery: karmadaDelivery(hub, options) };
  }
  const store = new HubStore(hub, new OwnBindings(hub));
  return { store, delivery: directDelivery(hub, store.bindings, options.members) };
}

async function openGit(options: DeliveryOptions, status: StatusBranch, runtime: Runtime, hub?: Hub): Promise<Opened> {
  const published = await status.read();
  const { live = NO_LIVE_STATE, state = NO_STATE, mayLag } = published ?? {};
  const inventory = hub
    ? new HubStore(hub)
    : new MemoryStore({ clusters: live.clusters, bindings: [], pauses: [], state: { ...state, hub: false } });
  const git = await Store.open(path.join(options.stateDir, 'deploy'), options.deployRemote);
  const branch = new DeployBranch(git, options.deployBranch, runtime, options.repoMoved);
  const versions = hub ? undefined : new BranchVersions(branch, runtime);
  return {
    store: new BranchStore(status, { bindings: live.bindings, state }, inventory, versions),
    delivery: gitDelivery(runtime, branch, options.members),
    published,
    mayLag: mayLag && !hub,
  };
}
