import { decisionCrd, hubCrds } from '../api/crds.ts';
import { valueAt } from '../api/object.ts';
import type { DeliveryMode } from '../report/types.ts';
import { DirectDelivery, type DirectOptions } from './direct.ts';
import { GitDelivery, type GitOptions } from './git/git.ts';
import { Hub, type HubOptions } from './hub/hub.ts';
import { installCrds } from './hub/install.ts';
import { KarmadaDelivery, type KarmadaOptions } from './karmada/karmada.ts';
import type { Context, Delivery } from './types.ts';

export interface DeliveryOptions extends DirectOptions, GitOptions, KarmadaOptions {
  readonly mode: DeliveryMode;
  readonly hub?: HubOptions;
}

export async function openDelivery(options: DeliveryOptions, context: Context): Promise<Delivery> {
  const hub = options.hub && (await openHub(options.hub, options, context));
  if (options.mode === 'git') return new GitDelivery(hub, options, context);
  if (!hub) throw new Error(`--deliver ${options.mode} needs a hub.`);
  return options.mode === 'karmada' ? new KarmadaDelivery(hub, options) : new DirectDelivery(hub, options);
}

async function openHub(
  access: HubOptions,
  { mode, decisionsNamespace }: DeliveryOptions,
  context: Context,
): Promise<Hub> {
  const needed = hubCrds().filter(
    (crd) => mode === 'direct' || (mode === 'git' && valueAt(crd, ['spec', 'names', 'kind']) === 'Cluster'),
  );
  const hub = new Hub(access, context);
  try {
    await installCrds(hub.client, [...needed, ...(decisionsNamespace ? [decisionCrd()] : [])], context);
    return hub;
  } catch (error) {
    hub.stop();
    throw error;
  }
}
