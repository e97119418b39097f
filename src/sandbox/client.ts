import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject, ObjectMeta, TypeMeta } from '../api/object.ts';
import { jsonAsYaml } from '../kube/client.ts';

/** The URL path of an object, or of its collection when it has no name. Plurals are guessed from the kind. */
export function pathOf(object: TypeMeta & { metadata?: Partial<ObjectMeta> }): string {
  const { namespace, name } = object.metadata ?? {};
  const root = object.apiVersion.includes('/') ? '/apis' : '/api';
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${root}/${object.apiVersion}${scope}/${pluralOf(object.kind)}${name ? `/${encodeURIComponent(name)}` : ''}`;
}

function pluralOf(kind: string): string {
  const word = kind.toLowerCase();
  if (word === 'endpoints') return word;
  return /(s|x|ch|sh)$/.test(word) ? `${word}es` : `${word.replace(/(?<![aeiou])y$/, 'ie')}s`;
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

/** A small client that has verbs, paths and connections of its own, so that it can check the daemon's work. */
export class SandboxClient {
  readonly #agent = new https.Agent({ keepAlive: true });

  constructor(
    private readonly endpoint: () => ServerAccess,
    private readonly userAgent = 'sandbox',
  ) {}

  /** Gives parsed JSON, or text. A refusal throws an error whose `status` is the HTTP status. */
  async send<T = KubeObject>(method: string, path: string, body?: unknown, contentType?: string): Promise<T> {
    const response = await this.#open(method, path, body, contentType);
    const answer = await text(response);
    return response.headers['content-type']?.startsWith('application/json') ? JSON.parse(answer) : (answer as T);
  }

  get<T = KubeObject>(path: string): Promise<T> {
    return this.send<T>('GET', path);
  }

  /** As `get`, but undefined for what does not exist. */
  find<T = KubeObject>(path: string): Promise<T | undefined> {
    return this.get<T>(path).catch((error) => (error.status === 404 ? undefined : Promise.reject(error)));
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

  /** Everything in a collection and then each change to it, until the connection ends. */
  async *watch(path: string): AsyncGenerator<{ type: string; object: KubeObject }> {
    const response = await this.#open('GET', `${path}?watch=true&resourceVersion=0`);
    for await (const line of createInterface({ input: response })) {
      const event = JSON.parse(line);
      if (event.type !== 'ERROR') yield event;
    }
  }

  /** Ends every request and connection. The client can be used again. */
  disconnect(): void {
    this.#agent.destroy();
  }

  async #open(
    method: string,
    path: string,
    body?: unknown,
    contentType = 'application/json',
  ): Promise<IncomingMessage> {
    const { url, ca, token } = this.endpoint();
    const payload = body === undefined ? '' : typeof body === 'string' ? body : jsonAsYaml(body);
    const headers = {
      authorization: `Bearer ${token}`,
      'content-type': contentType,
      'content-length': Buffer.byteLength(payload),
      'user-agent': this.userAgent,
    };
    for (let attempt = 1; ; attempt++) {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        https
          .request(url + path, { method, headers, ca, agent: this.#agent }, resolve)
          .on('error', reject)
          .end(payload);
      });
      const status = response.statusCode ?? 0;
      if (status < 400) return response;
      const answer = await text(response);
      // A server answers 429 while it fills its cache of a new kind.
      if (status !== 429 || attempt === 100) {
        throw Object.assign(new Error(`${method} ${path}: ${status} ${answer.slice(0, 1000)}`), { status });
      }
      await sleep(100);
    }
  }
}
