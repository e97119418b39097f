import { MANAGED_LABEL } from '../api/marks.ts';
import type { KubeObject } from '../api/object.ts';
import type { Client, Page } from '../kube/client.ts';
import { collectionPath, type Named, type Resource } from '../kube/paths.ts';
import type { Clock } from '../lib/clock.ts';

const FRESH_MS = 10_000;
const UNMARKED = new URLSearchParams({ labelSelector: `${MANAGED_LABEL}!=true`, limit: '500' });
const ONLY_METADATA = { accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json' };

/**
 * Which names are free of objects that Berth does not watch. One list of a namespace stands in for a read of each new
 * object, which halves the round trips of a first sync. It may be out of date, so a create still has its precondition.
 */
export class Vacancies {
  /** By collection, the names that are taken. One that was asked about only once has not been listed. */
  readonly #taken = new Map<string, Promise<ReadonlySet<string> | undefined> | undefined>();
  #since = -Infinity;

  constructor(
    private readonly client: Client,
    private readonly clock: Clock,
  ) {}

  /** False where it is not known. */
  async isFree(resource: Resource, { namespace, name }: Named): Promise<boolean> {
    if (this.clock.elapsed() - this.#since > FRESH_MS) {
      this.#since = this.clock.elapsed();
      this.#taken.clear();
    }
    const path = collectionPath(resource, namespace);
    const taken = this.#taken.has(path) ? (this.#taken.get(path) ?? this.#list(path)) : undefined;
    this.#taken.set(path, taken);
    return (await taken)?.has(name) === false;
  }

  /** A failure is left for the object's own read to meet and report. */
  #list(path: string): Promise<ReadonlySet<string> | undefined> {
    return this.client
      .send<Page<KubeObject>>({ method: 'GET', path: `${path}?${UNMARKED}`, headers: ONLY_METADATA })
      .then(({ items, metadata }) =>
        metadata.continue ? undefined : new Set((items ?? []).map((item) => item.metadata.name)),
      )
      .catch(() => undefined);
  }
}
