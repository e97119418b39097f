import { HASH_ANNOTATION } from '../../api/marks.ts';
import { type KubeObject, type TypeMeta, valueAt } from '../../api/object.ts';
import { isOurs } from '../../api/ownership.ts';
import { stamp } from '../../api/stamp.ts';
import { type Client, ONLY_IF_ABSENT } from '../../kube/client.ts';
import { Discovery } from '../../kube/discovery.ts';
import { hasStatus } from '../../kube/errors.ts';
import { CRDS } from '../../kube/paths.ts';
import { sleep } from '../../lib/clock.ts';
import type { Runtime } from '../../lib/runtime.ts';

const ESTABLISH_MS = 30_000;

export function kindDefinedBy(crd: KubeObject): TypeMeta {
  const at = (...path: (string | number)[]) => String(valueAt(crd.spec, path));
  return { apiVersion: `${at('group')}/${at('versions', 0, 'name')}`, kind: at('names', 'kind') };
}

/**
 * Gives the hub the kinds that it lacks, and updates the CRDs that Berth installed. Anyone else's stay as they are.
 * False if a write was left out.
 */
export async function installCrds(client: Client, crds: readonly KubeObject[], runtime: Runtime): Promise<boolean> {
  const { clock, writer, log } = runtime;
  const discovery = new Discovery(client);
  const install = async (crd: KubeObject) => {
    const kind = kindDefinedBy(crd);
    // A group that is being added is listed a moment before it answers.
    const find = () =>
      discovery.find(kind).catch((error) => (hasStatus(error, 404) ? undefined : Promise.reject(error)));
    const served = await find();
    // A role that may not read CRDs is enough where someone else has installed them.
    const stored = await client
      .find(CRDS, crd.metadata)
      .catch((error) => (served && hasStatus(error, 403) ? undefined : Promise.reject(error)));
    const { body, hash } = stamp(crd);
    const { annotations, resourceVersion = ONLY_IF_ABSENT } = stored?.metadata ?? { name: '' };
    if (stored ? isOurs(stored) && annotations?.[HASH_ANNOTATION] !== hash : !served) {
      const action = `install the CRD ${crd.metadata.name} on the hub`;
      if (!(await writer.write(action, () => client.apply(CRDS, body, resourceVersion)))) return false;
      log.info({ crd: crd.metadata.name }, 'installed');
    }
    for (const started = clock.elapsed(); !(await find()); await sleep(clock, 20)) {
      if (clock.elapsed() - started > ESTABLISH_MS) {
        throw new Error(`The hub has the CRD ${crd.metadata.name}, but does not serve ${kind.apiVersion}.`);
      }
    }
    return true;
  };
  return (await Promise.all(crds.map(install))).every(Boolean);
}
