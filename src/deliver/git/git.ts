import type { Cluster } from '../../api/cluster.ts';
import { DEFAULT_CONFIG } from '../../api/config.ts';
import { messageOf } from '../../api/problem.ts';
import { without } from '../../api/values.ts';
import type { Observed } from '../../decide/types.ts';
import type { KubeconfigFile } from '../../kube/credentials.ts';
import { RetryError, retryOf } from '../../lib/retry.ts';
import type { Runtime } from '../../lib/runtime.ts';
import { Fleet } from '../../members/fleet.ts';
import type { Delivery } from '../../reconcile/delivery.ts';
import { goneCopies } from '../gone.ts';
import type { DeployBranch } from './branch.ts';

/** Commits each cluster's manifests to a branch that Argo CD or Flux pulls. It writes to no member. */
export function gitDelivery(runtime: Runtime, branch: DeployBranch, members?: KubeconfigFile): Delivery {
  const fleet = members && new Fleet(runtime, { members, readOnly: true });
  let config = DEFAULT_CONFIG;
  return {
    health: fleet ? 'berth' : 'nobody',
    members: fleet,
    limits: () => ({ staysEncrypted: true }),
    parts: fleet ? [branch, fleet] : [branch],

    async observe({ repository }, stored) {
      ({ config } = repository);
      const [seen] = await Promise.all([fleet?.observe(repository, stored), branch.refresh()]);
      return {
        ...(seen ?? withoutShapes(stored.clusters)),
        staysEncrypted: true,
        isBlind: !fleet,
        gone: goneCopies(stored.bindings, (cluster, _key, resource) => !branch.has(cluster, resource)),
        found: await branch.unrecorded(stored, repository.config),
      };
    },

    async dispatch(decision) {
      if (fleet) fleet.unusedNames = decision.unusedNames;
      await fleet?.dispatcher.send(decision.changes.bindings);
      if (decision.paused) return;
      await branch.push(decision, { config, isBlind: !fleet }).catch((error) => {
        throw new RetryError(retryOf(error), `Cannot push ${branch.name}: ${messageOf(error)}`);
      });
    },
  };
}

/** Shapes from a time with `--members` would go on ruling pods out, and nothing would renew them. */
function withoutShapes(clusters: readonly Cluster[]): Pick<Observed, 'probed'> {
  if (!clusters.some(({ status }) => status?.nodeShapes)) return {};
  return { probed: clusters.map((cluster) => ({ ...cluster, status: without(cluster.status, ['nodeShapes']) })) };
}
