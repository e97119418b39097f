import { KINDS } from '../api/kinds.ts';
import type { Repository } from '../api/repository.ts';
import { LEASE_NAME } from '../daemon/election.ts';
import type { Settings } from '../daemon/settings.ts';
import { DECISIONS } from '../deliver/placement-decisions.ts';
import { CONFIG_MAPS, EVENTS, LEASES, SECRETS } from '../kube/paths.ts';
import { NONE } from '../lib/collections.ts';
import { rolloutPoliciesIn } from '../plan/rollouts/units.ts';
import { ROLLOUTS_MAP, STATE_MAP, TEMPLATES_MAP } from '../state/hub/store.ts';
import { FOLLOW, type NeededRight, WRITE } from './rights.ts';

type HubSettings = Pick<Settings, 'delivery' | 'leaseMs'>;

const KEEP = [...FOLLOW, ...WRITE];
const NO_PASS = 'no pass can run';
const BINDINGS = [KINDS.ResourceBinding, KINDS.ClusterResourceBinding];

const statusOf = (resource: NeededRight['resource'], loss: string): NeededRight => ({
  resource,
  subresource: 'status',
  verbs: ['patch'],
  loss,
});

/** What the daemon asks of its hub, apart from CRDs and Karmada's templates. The chart's roles have to cover it. */
export function* hubRights(
  { delivery: { mode, decisionsNamespace, ingressStatus }, leaseMs }: HubSettings,
  namespace: string,
  objects: Repository['objects'] = NONE,
): Generator<NeededRight> {
  const has = (kind: string) => objects.some(({ object }) => object.kind === kind);
  const configMap = (name: string, loss: string) => ({
    resource: CONFIG_MAPS,
    namespace,
    name,
    verbs: ['create', 'patch'],
    loss,
  });

  if (leaseMs) {
    const lease = { resource: LEASES, namespace, loss: 'no replica can lead' };
    yield { ...lease, verbs: ['create'] };
    yield { ...lease, verbs: ['get', 'patch'], name: LEASE_NAME };
  }
  yield { resource: CONFIG_MAPS, namespace, verbs: FOLLOW, loss: NO_PASS };
  yield configMap(STATE_MAP, NO_PASS);
  yield { resource: KINDS.Cluster, verbs: KEEP, loss: NO_PASS };
  if (rolloutPoliciesIn(objects).length > 0) {
    const loss = 'rollouts cannot be recorded, and no pass can run';
    yield { resource: SECRETS, namespace, verbs: KEEP, loss };
    yield configMap(ROLLOUTS_MAP, loss);
  }
  if (decisionsNamespace) {
    yield { resource: DECISIONS, namespace: decisionsNamespace, verbs: KEEP, loss: 'no decision can be published' };
  }
  if (mode !== 'karmada') yield statusOf(KINDS.Cluster, 'their status cannot be written');
  if (mode === 'git') return;

  for (const resource of BINDINGS) {
    yield { resource, verbs: mode === 'direct' ? KEEP : [...FOLLOW, 'patch'], loss: NO_PASS };
    yield statusOf(resource, 'their status cannot be written');
  }
  yield { resource: EVENTS, verbs: ['create'], loss: 'bindings get no Events', seriousness: 'warning' };
  if (mode === 'direct') {
    for (const kind of ['MultiClusterService', 'MultiClusterIngress'] as const) {
      const loss = 'they cannot be shown on the hub';
      if (has(kind)) yield* [{ resource: KINDS[kind], verbs: KEEP, loss }, statusOf(KINDS[kind], loss)];
    }
    return;
  }

  yield configMap(TEMPLATES_MAP, NO_PASS);
  for (const resource of [KINDS.PropagationPolicy, KINDS.ClusterPropagationPolicy])
    yield { resource, verbs: FOLLOW, loss: NO_PASS };
  yield { resource: KINDS.FederatedHPA, verbs: ['list'], loss: 'no replica count can change' };
  if (ingressStatus) {
    yield { resource: KINDS.MultiClusterIngress, verbs: FOLLOW, loss: NO_PASS };
    if (has('MultiClusterIngress')) yield statusOf(KINDS.MultiClusterIngress, 'their status cannot be written');
  }
}
