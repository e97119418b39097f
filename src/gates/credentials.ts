import type { Cluster, ClusterSpec } from '../api/cluster.ts';
import { canonicalJson } from '../api/object.ts';
import type { FleetState } from '../api/state.ts';
import { append } from '../lib/collections.ts';
import { scrubUrls } from '../lib/redact.ts';
import { holdId, waitForApproval } from './hold.ts';
import type { Gate } from './types.ts';

/** Holds each Cluster in Git that would send a Secret somewhere new. Without a hub there is no Secret to send. */
export const credentials: Gate = {
  clusters({ approvals }, { clusters, state }) {
    if (!state.hub) return undefined;
    const trusted = trustedRoutes(clusters, state.routes);
    const stored = new Map(clusters.map(({ metadata, spec }) => [metadata.name, spec]));
    return ({ metadata: { name }, spec: declared }) => {
      const spec = { ...stored.get(name), ...declared };
      const route = routeOf(spec);
      const doubtful = secretsOf(spec).filter((secret) => !(trusted[secret]?.includes(route) ?? isPinned(spec)));
      if (!spec.apiEndpoint || doubtful.length === 0) return undefined;
      const id = holdId(doubtful.map((secret) => `${name} ${secret} ${canonicalJson([route, spec.apiEndpoint])}`));
      if (approvals?.includes(id)) return undefined;
      return waitForApproval({
        id,
        reason: `The Cluster ${name} would send credentials to an address that has not had them.`,
        items: doubtful.map((secret) => `Secret ${secret} to ${route}`),
      });
    };
  },
};

/** Stored Clusters are trusted. `remembered` covers those that have left, so that adding one again gains nothing. */
export function trustedRoutes(stored: readonly Cluster[], remembered: FleetState['routes']): FleetState['routes'] {
  const routes = new Map<string, string[]>();
  for (const { spec } of stored) {
    for (const secret of spec?.apiEndpoint ? secretsOf(spec) : []) append(routes, secret, routeOf(spec));
  }
  for (const list of routes.values()) list.sort();
  return { ...remembered, ...Object.fromEntries(routes) };
}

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
