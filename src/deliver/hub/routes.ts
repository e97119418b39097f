import type { Cluster, ClusterSpec } from '../../api/cluster.ts';
import { isKind } from '../../api/kinds.ts';
import { canonicalJson, compareText } from '../../api/object.ts';
import type { Repository, Sourced } from '../../api/repository.ts';
import { holdId } from '../../changes/gate.ts';
import type { Hold } from '../../changes/types.ts';
import { scrubUrls } from '../../lib/redact.ts';

/** For each Secret, as `namespace/name`, where it has been sent. */
export type Routes = Record<string, string[]>;

export interface Vetted {
  /** With each held Cluster's way in left as the hub has it. */
  readonly repository: Repository;
  readonly holds: Hold[];
  readonly trusted: Routes;
}

const ROUTE_FIELDS = [
  'apiEndpoint',
  'proxyURL',
  'insecureSkipTLSVerification',
  'secretRef',
  'impersonatorSecretRef',
] as const;

function secretsOf(spec: ClusterSpec | undefined): string[] {
  return [spec?.secretRef, spec?.impersonatorSecretRef].flatMap((ref) => (ref ? `${ref.namespace}/${ref.name}` : []));
}

function routeOf({ apiEndpoint = '', proxyURL, insecureSkipTLSVerification }: ClusterSpec = {}): string {
  const unchecked = insecureSkipTLSVerification ? ' with no check of its certificate' : '';
  return scrubUrls(`${apiEndpoint}${proxyURL ? ` through ${proxyURL}` : ''}${unchecked}`);
}

/** Only the cluster that a Secret's own `caBundle` vouches for can receive it this way. */
function isPinned({ apiEndpoint = '', insecureSkipTLSVerification }: ClusterSpec): boolean {
  return !insecureSkipTLSVerification && (apiEndpoint.startsWith('https://') || !apiEndpoint.includes('://'));
}

/**
 * Holds back each Cluster in Git that would send a Secret somewhere new. The hub is trusted, and `remembered`
 * stands for Clusters that have left it, so that deleting one and adding it again gets round nothing.
 */
export function vetRoutes(
  repository: Repository,
  stored: readonly Cluster[],
  remembered: Routes,
  approvals: readonly string[],
): Vetted {
  const onHub = new Map<string, string[]>();
  for (const { spec } of stored) {
    if (!spec?.apiEndpoint) continue;
    for (const secret of secretsOf(spec)) onHub.set(secret, [...(onHub.get(secret) ?? []), routeOf(spec)].sort());
  }
  const trusted = new Map([...Object.entries(remembered), ...onHub]);
  const current = new Map(stored.map(({ metadata, spec }) => [metadata.name, spec]));
  const holds: Hold[] = [];

  const objects = repository.objects.map((sourced): Sourced => {
    const { object } = sourced;
    if (!isKind(object, 'Cluster')) return sourced;
    const { name } = object.metadata;
    const spec = { ...current.get(name), ...object.spec };
    const route = routeOf(spec);
    const doubtful = secretsOf(spec).filter((secret) => !(trusted.get(secret)?.includes(route) ?? isPinned(spec)));
    if (!spec.apiEndpoint || doubtful.length === 0) return sourced;
    const id = holdId(doubtful.map((secret) => `${name} ${secret} ${canonicalJson([route, spec.apiEndpoint])}`));
    if (approvals.includes(id)) return sourced;
    holds.push({
      id,
      reason: `The Cluster ${name} would send credentials to an address that has not had them.`,
      items: doubtful.map((secret) => `Secret ${secret} to ${route}`),
    });
    const kept = Object.fromEntries(ROUTE_FIELDS.map((field) => [field, current.get(name)?.[field]]));
    return { ...sourced, object: JSON.parse(JSON.stringify({ ...object, spec: { ...object.spec, ...kept } })) };
  });
  return {
    repository: holds.length > 0 ? { ...repository, objects } : repository,
    holds,
    trusted: Object.fromEntries([...trusted].sort(([a], [b]) => compareText(a, b))),
  };
}
