import type { ClusterStatus } from '../api/cluster.ts';
import { byName, compareText, groupOf, type TypeMeta } from '../api/object.ts';
import { remembered } from '../lib/collections.ts';
import type { Client } from './client.ts';
import { hasStatus } from './errors.ts';
import { type Resource, versionPath } from './paths.ts';

export type Served = Resource & { readonly namespaced: boolean };

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

interface GroupList {
  groups: { name: string; versions: { groupVersion: string }[] }[];
}

/** Finds the URL of a kind on one server. */
export class Discovery {
  readonly #known = new Map<string, Served>();
  readonly #asking = new Map<string, Promise<void>>();

  constructor(private readonly client: Client) {}

  /** Undefined when the server says that it has no such kind. That is never cached, since a CRD may follow. */
  async find({ apiVersion, kind }: TypeMeta): Promise<Served | undefined> {
    const id = `${apiVersion} ${kind}`;
    if (!this.#known.has(id)) {
      const asking =
        this.#asking.get(apiVersion) ?? this.#ask(apiVersion).finally(() => this.#asking.delete(apiVersion));
      this.#asking.set(apiVersion, asking);
      await asking;
    }
    return this.#known.get(id);
  }

  /** As `find`, but in any version of the group: an object outlives the version that it was written in. */
  async findInGroup({ apiVersion, kind }: TypeMeta): Promise<Served | undefined> {
    const exact = await this.find({ apiVersion, kind });
    if (exact || !groupOf(apiVersion)) return exact;
    for (const groupVersion of await this.#versionsOf(groupOf(apiVersion))) {
      const served = await this.find({ apiVersion: groupVersion, kind });
      if (served) return served;
    }
    return undefined;
  }

  forget(): void {
    this.#known.clear();
  }

  async #ask(apiVersion: string): Promise<void> {
    const list = await this.client
      .send<ResourceList>({ method: 'GET', path: versionPath(apiVersion) })
      .catch(async (error) => {
        // A server's 404 for a group that it lacks is plain text, just like a proxy's, so its list of groups has to agree.
        const mayLack = hasStatus(error, 404) && apiVersion !== 'v1';
        if (!mayLack || (await this.#versionsOf(groupOf(apiVersion))).includes(apiVersion)) throw error;
        return { resources: [] };
      });
    if (!Array.isArray(list.resources)) throw new Error(`The answer about ${apiVersion} is not an API server's.`);
    for (const { name, kind, namespaced } of list.resources) {
      if (!name.includes('/')) this.#known.set(`${apiVersion} ${kind}`, { apiVersion, kind, plural: name, namespaced });
    }
  }

  async #versionsOf(group: string): Promise<string[]> {
    const { groups } = await this.client.send<GroupList>({ method: 'GET', path: '/apis' });
    if (!Array.isArray(groups)) throw new Error("The answer about API groups is not an API server's.");
    return groups.find(({ name }) => name === group)?.versions.map(({ groupVersion }) => groupVersion) ?? [];
  }
}

type Enablements = ClusterStatus['apiEnablements'];

interface Catalogue {
  items?: {
    metadata?: { name?: string };
    versions: {
      version: string;
      freshness?: string;
      resources?: { resource: string; responseKind?: { kind: string } }[];
    }[];
  }[];
}

const AGGREGATED = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join(',');

/** By path, what a server last listed. Most of an idle member's traffic would be the same list again. */
const lastListed = remembered((_: Client) => new Map<string, { tag?: string; apis: Enablements }>());

/** Every kind that a server has. Undefined before Kubernetes 1.27, which cannot tell in one answer. */
export async function listApis(client: Client, earlier: Enablements): Promise<Enablements> {
  const [core, others] = await Promise.all(['/api', '/apis'].map((path) => apisAt(client, path, earlier)));
  return core && others && [...core, ...others].sort((a, b) => compareText(a.groupVersion, b.groupVersion));
}

async function apisAt(client: Client, path: string, earlier: Enablements): Promise<Enablements> {
  const known = lastListed(client).get(path);
  const headers = { accept: `${AGGREGATED},application/json`, ...(known?.tag && { 'if-none-match': known.tag }) };
  let tag: string | undefined;
  const onTag = (given?: string) => {
    tag = given;
  };
  try {
    const apis = apisIn(await client.send<Catalogue>({ method: 'GET', path, headers, onTag }), earlier);
    lastListed(client).set(path, { tag, apis });
    return apis;
  } catch (error) {
    if (known && hasStatus(error, 304)) return known.apis;
    throw error;
  }
}

function apisIn({ items }: Catalogue, earlier: Enablements): Enablements {
  return items
    ?.flatMap(({ metadata, versions }) =>
      versions.map(({ version, freshness, resources = [] }) => {
        const groupVersion = metadata?.name ? `${metadata.name}/${version}` : version;
        // An aggregated API that is down has not lost its kinds.
        const kept = freshness === 'Stale' && earlier?.find((entry) => entry.groupVersion === groupVersion);
        const kinds = resources.flatMap(({ resource, responseKind }) =>
          responseKind?.kind ? [{ name: resource, kind: responseKind.kind }] : [],
        );
        return kept || { groupVersion, resources: kinds.sort(byName) };
      }),
    )
    .filter(({ resources }) => resources?.length);
}
