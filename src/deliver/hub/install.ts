import { setTimeout as sleep } from 'node:timers/promises';
import { HASH_ANNOTATION, MANAGED_LABEL } from '../../api/marks.ts';
import { type KubeObject, valueAt } from '../../api/object.ts';
import { isOwnApply } from '../../api/ownership.ts';
import { stamp } from '../../api/stamp.ts';
import { type Client, ONLY_IF_ABSENT } from '../../kube/client.ts';
import { Discovery } from '../../kube/discovery.ts';
import { hasStatus } from '../../kube/errors.ts';
import { CRDS } from '../../kube/paths.ts';
import type { Context } from '../types.ts';

const ESTABLISH_MS = 30_000;

/** Gives the hub the kinds that it lacks, and updates the CRDs that Berth installed. Anyone else's stay as they are. */
export async function installCrds(client: Client, crds: readonly KubeObject[], context: Context): Promise<void> {
  const discovery = new Discovery(client);
  const install = async (crd: KubeObject) => {
    const at = (...path: (string | number)[]) => String(valueAt(crd.spec, path));
    const kind = { apiVersion: `${at('group')}/${at('versions', 0, 'name')}`, kind: at('names', 'kind') };
    const served = await discovery.find(kind);
    // A role that may not read CRDs is enough where someone else has installed them.
    const stored = await client
      .find(CRDS, crd.metadata)
      .catch((error) => (served && hasStatus(error, 403) ? undefined : Promise.reject(error)));
    const { body, hash } = stamp(crd);
    const { labels, annotations, managedFields, resourceVersion = ONLY_IF_ABSENT } = stored?.metadata ?? { name: '' };
    const outdated =
      labels?.[MANAGED_LABEL] && managedFields?.some(isOwnApply) && annotations?.[HASH_ANNOTATION] !== hash;
    if (outdated || (!served && !stored)) {
      if (context.would) return context.would(`install the CRD ${crd.metadata.name} on the hub`);
      await client.apply(CRDS, body, resourceVersion);
      context.log.info({ crd: crd.metadata.name }, 'installed');
    }
    for (const started = performance.now(); !(await discovery.find(kind)); await sleep(20)) {
      if (performance.now() - started > ESTABLISH_MS) {
        throw new Error(`The hub has the CRD ${crd.metadata.name}, but does not serve ${kind.apiVersion}.`);
      }
    }
  };
  await Promise.all(crds.map(install));
}
