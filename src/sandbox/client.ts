import type { KubeObject, ObjectMeta, TypeMeta } from '../api/object.ts';
import { jsonAsYaml } from '../api/yaml/print.ts';
import { Client } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { collectionPath, objectPath, type Resource } from '../kube/paths.ts';

/** Longer than a server's own limit, which removing a large collection can come near. */
const TIMEOUT_MS = 90_000;

/** The URL path of an object, or of its collection when it has no name. */
export function pathOf(object: TypeMeta & { metadata?: Partial<ObjectMeta> }): string {
  const { namespace, name } = object.metadata ?? {};
  return name ? objectPath(resourceOf(object), { namespace, name }) : collectionPath(resourceOf(object), namespace);
}

/** The plural is guessed from the kind. */
export function resourceOf({ apiVersion, kind }: TypeMeta): Resource {
  const word = kind.toLowerCase();
  const plural = /(s|x|ch|sh)$/.test(word) ? `${word}es` : `${word.replace(/(?<![aeiou])y$/, 'ie')}s`;
  return { apiVersion, kind, plural: word === 'endpoints' ? word : plural };
}

export interface ApplyOptions {
  /** Defaults to `sandbox`. */
  manager?: string;
  /** Such as `status`. */
  subresource?: string;
  /** Defaults to true. */
  force?: boolean;
}

export interface ServerAccess {
  readonly url: string;
  /** PEM. */
  readonly ca: string;
  readonly token: string;
}

/** Requests by URL path, under a user agent that tells them from the daemon's in the audit log. */
export class SandboxClient {
  #connection?: Client;

  constructor(
    private readonly endpoint: () => ServerAccess,
    private readonly userAgent = 'sandbox',
  ) {}

  get connection(): Client {
    this.#connection ??= new Client(async () => {
      const { url, ca, token } = this.endpoint();
      const headers = { Authorization: `Bearer ${token}`, 'user-agent': this.userAgent };
      return { server: new URL(url), options: { ca, headers } };
    });
    return this.#connection;
  }

  /** Gives parsed JSON, or text. A refusal throws an `ApiError`. */
  send<T = KubeObject>(method: string, path: string, value?: unknown, type = 'application/json'): Promise<T> {
    const body = value === undefined ? undefined : jsonAsYaml(value);
    return this.connection.send({ method, path, body, headers: { 'content-type': type }, timeoutMs: TIMEOUT_MS });
  }

  get<T = KubeObject>(path: string): Promise<T> {
    return this.send<T>('GET', path);
  }

  /** As `get`, but undefined for what does not exist. */
  find<T = KubeObject>(path: string): Promise<T | undefined> {
    return this.get<T>(path).catch((error) => (hasStatus(error, 404) ? undefined : Promise.reject(error)));
  }

  apply(
    object: KubeObject,
    { manager = 'sandbox', subresource, force = true }: ApplyOptions = {},
  ): Promise<KubeObject> {
    const query = new URLSearchParams({ fieldManager: manager, force: String(force) });
    const path = `${pathOf(object)}${subresource ? `/${subresource}` : ''}?${query}`;
    return this.send('PATCH', path, object, 'application/apply-patch+yaml');
  }

  merge(path: string, patch: unknown): Promise<KubeObject> {
    return this.send('PATCH', path, patch, 'application/merge-patch+json');
  }

  remove(path: string): Promise<KubeObject> {
    // No garbage collector runs, so any other policy would leave a finalizer for ever.
    return this.send('DELETE', path, { propagationPolicy: 'Background' });
  }

  /** Ends every request and connection. The client can be used again. */
  disconnect(): void {
    this.#connection?.close();
    this.#connection = undefined;
  }
}
