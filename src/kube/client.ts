import { FIELD_MANAGER } from '../api/marks.ts';
import type { KubeObject } from '../api/object.ts';
import { jsonAsYaml } from '../api/yaml/print.ts';
import { Connection } from './connection.ts';
import { hasStatus, isMissingNamespace, unlessMissing } from './errors.ts';
import { collectionPath, NAMESPACES, type Named, objectPath, type Resource } from './paths.ts';

/** No object has this resourceVersion, so an apply that names it can create but never change. */
export const ONLY_IF_ABSENT = '1';

const PAGE_SIZE = 500;

export interface ListOptions {
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  readonly pageSize?: number;
}

export interface Page<T> {
  readonly items: T[];
  readonly metadata: { resourceVersion: string; continue?: string };
}

export function selectorsOf({ labelSelector, fieldSelector }: ListOptions): Record<string, string> {
  return { ...(labelSelector && { labelSelector }), ...(fieldSelector && { fieldSelector }) };
}

/** What it takes to keep one object. */
export type ObjectClient = Pick<Client, 'find' | 'apply' | 'merge' | 'remove'>;

const actingAs = (user: string | undefined) => (user === undefined ? undefined : { 'Impersonate-User': user });

/** Kubernetes' verbs. Objects travel as plain JSON, so that no field is lost on the way. */
export class Client extends Connection {
  readonly #creatingNamespaces = new Map<string, Promise<unknown>>();

  /** Writes with another user's rights. Reading, and making a missing namespace, stay this client's own. */
  as(user: string): ObjectClient {
    return {
      find: (...given) => this.find(...given),
      apply: (resource, object, version, dryRun) => this.apply(resource, object, version, dryRun, user),
      merge: (resource, named, patch, subresource) => this.merge(resource, named, patch, subresource, user),
      remove: (resource, seen) => this.remove(resource, seen, user),
    };
  }

  find<T = KubeObject>(resource: Resource, named: Named, timeoutMs?: number): Promise<T | undefined> {
    return this.send<T>({ method: 'GET', path: objectPath(resource, named), timeoutMs }).catch(unlessMissing(named));
  }

  /** As `find`, for credentials that may only list and watch. */
  async findByList(resource: Resource, { namespace, name }: Named): Promise<KubeObject | undefined> {
    const { value } = await this.pages(resource, { namespace, fieldSelector: `metadata.name=${name}` }).next();
    return value?.items[0];
  }

  async *pages<T = KubeObject>(resource: Resource, options: ListOptions = {}): AsyncGenerator<Page<T>> {
    const limit = String(options.pageSize ?? PAGE_SIZE);
    let next: string | undefined;
    do {
      const query = new URLSearchParams({ ...selectorsOf(options), limit, ...(next && { continue: next }) });
      const path = `${collectionPath(resource, options.namespace)}?${query}`;
      const page = await this.send<Page<T>>({ method: 'GET', path });
      if (!page.metadata) throw new Error(`The answer to a list of ${resource.plural} is not a list.`);
      yield { ...page, items: page.items ?? [] };
      next = page.metadata.continue;
    } while (next);
  }

  /** A forced server-side apply, if the object is still at `resourceVersion`. Its namespace is created as needed. */
  apply<T extends KubeObject>(
    resource: Resource,
    object: T,
    resourceVersion?: string,
    dryRun = false,
    user?: string,
  ): Promise<T> {
    const query = `fieldManager=${FIELD_MANAGER}&force=true${dryRun ? '&dryRun=All' : ''}`;
    return this.#inNamespace(object, () =>
      this.send<T>({
        method: 'PATCH',
        path: `${objectPath(resource, object.metadata)}?${query}`,
        headers: { 'content-type': 'application/apply-patch+yaml', ...actingAs(user) },
        body: jsonAsYaml({ ...object, metadata: { ...object.metadata, resourceVersion } }),
      }),
    );
  }

  create<T extends KubeObject>(resource: Resource, object: T): Promise<T> {
    const path = `${collectionPath(resource, object.metadata.namespace)}?fieldManager=${FIELD_MANAGER}`;
    return this.#inNamespace(object, () => this.#sendJson<T>('POST', path, object));
  }

  /** A JSON merge patch. A resourceVersion in it is a precondition. */
  merge<T = KubeObject>(resource: Resource, named: Named, patch: object, subresource = '', user?: string): Promise<T> {
    const path = `${objectPath(resource, named)}${subresource && `/${subresource}`}?fieldManager=${FIELD_MANAGER}`;
    return this.#sendJson<T>('PATCH', path, patch, user, 'application/merge-patch+json');
  }

  /** Deletes the very object that was seen, and not one that has changed or taken its name since. */
  async remove(
    resource: Resource,
    seen: Named & { uid?: string; resourceVersion?: string },
    user?: string,
  ): Promise<void> {
    const preconditions = { uid: seen.uid, resourceVersion: seen.resourceVersion };
    const options = { propagationPolicy: 'Background', preconditions };
    await this.#sendJson('DELETE', objectPath(resource, seen), options, user).catch(unlessMissing(seen));
  }

  #sendJson<T>(method: string, path: string, body: object, user?: string, type = 'application/json'): Promise<T> {
    return this.send<T>({
      method,
      path,
      headers: { 'content-type': type, ...actingAs(user) },
      body: JSON.stringify(body),
    });
  }

  async #inNamespace<T>({ metadata: { namespace } }: KubeObject, write: () => Promise<T>): Promise<T> {
    try {
      return await write();
    } catch (error) {
      if (!namespace || !isMissingNamespace(error)) throw error;
      await this.#createNamespace(namespace);
      return write();
    }
  }

  #createNamespace(name: string): Promise<unknown> {
    const creating =
      this.#creatingNamespaces.get(name) ??
      this.create(NAMESPACES, { apiVersion: 'v1', kind: 'Namespace', metadata: { name } })
        .catch((error) => hasStatus(error, 409) || Promise.reject(error))
        .finally(() => this.#creatingNamespaces.delete(name));
    this.#creatingNamespaces.set(name, creating);
    return creating;
  }
}
