import type { ClusterSpec } from '../api/cluster.ts';
import { valueAt } from '../api/object.ts';
import type { Client } from '../kube/client.ts';
import { type Access, type Credentials, type KubeconfigFile, tokenAccess } from '../kube/credentials.ts';
import { SECRETS } from '../kube/paths.ts';
import type { Clock } from '../lib/clock.ts';
import { NoCredentialsError } from './probe.ts';

export interface CredentialSources {
  readonly members?: KubeconfigFile;
  readonly hub?: Client;
}

const SECRET_LIFE_MS = 60_000;

/** The context of the cluster's name, or else its `apiEndpoint` with the Secret that it names on the hub. */
export function memberCredentials(
  name: string,
  spec: ClusterSpec | undefined,
  sources: CredentialSources,
  clock: Clock,
): Credentials {
  const { members, hub } = sources;
  const fromContext = members?.credentials(name);
  let known: { access: Access; until: number } | undefined;
  return async (rejected) => {
    if (fromContext && (await members?.hasContext(name))) return fromContext(rejected);
    if (!hub || !spec?.apiEndpoint || !spec.secretRef) {
      throw new NoCredentialsError(
        `Berth has no credentials for it. Add a context named ${name} to --members${hub ? ', or set spec.apiEndpoint and spec.secretRef' : ''}.`,
      );
    }
    if (known && !rejected && clock.elapsed() < known.until) return known.access;
    try {
      known = { access: await fromSecret(hub, spec), until: clock.elapsed() + SECRET_LIFE_MS };
    } catch (error) {
      // A hub that does not answer says nothing about the member.
      if (!known || error instanceof UnusableSecretError) throw error;
    }
    return known.access;
  };
}

class UnusableSecretError extends Error {}

async function fromSecret(hub: Client, spec: ClusterSpec): Promise<Access> {
  const { apiEndpoint = '', secretRef = { namespace: '', name: '' }, proxyURL } = spec;
  const secret = await hub.find(SECRETS, secretRef);
  const [token, caData] = ['token', 'caBundle'].map((key) => valueAt(secret, ['data', key]) as string | undefined);
  const skipTLSVerify = spec.insecureSkipTLSVerification === true;
  // With the system's authorities in place of the cluster's own, any public host could be handed the token.
  if (!token || !(caData || skipTLSVerify)) {
    const fault = secret ? 'needs the keys token and caBundle' : 'does not exist on the hub';
    throw new UnusableSecretError(`The Secret ${secretRef.namespace}/${secretRef.name} ${fault}.`);
  }
  return tokenAccess({
    server: apiEndpoint.includes('://') ? apiEndpoint : `https://${apiEndpoint}`,
    token: Buffer.from(token, 'base64').toString().trim(),
    caData: skipTLSVerify ? undefined : caData,
    skipTLSVerify,
    proxyUrl: proxyURL,
  });
}
