import type { Binding } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import { describe } from '../api/object.ts';
import type { Live } from '../api/repository.ts';
import { parseState } from '../api/state.ts';
import { FOLDER_MODE, parseFolder } from '../git/objects.ts';
import type { ObjectPipe, WalkedCommit } from '../git/walk.ts';
import { NONE, sortedSet } from '../lib/collections.ts';
import { type ObjectVersion, parsePartId, parseVersions, versionsFile } from '../report/arrival/format.ts';
import { eventsBetween } from '../report/events/events.ts';
import type { FleetEvent, Reported } from '../report/events/types.ts';
import { RECORD_SUBJECT, reasonIn, revisionsIn } from '../report/status-commit.ts';
import { bindingsFile, parseStatus, STATE_FILE, STATUS_FILE, type Status } from '../report/status-format.ts';
import { readLive } from '../source/live.ts';

/** Blob ids by path. */
type Listing = ReadonlyMap<string, string>;

/** What may be left unread. Events of other things can still be among the results. */
export interface TimelineFocus {
  readonly namespace?: string;
  /** An object's. */
  readonly name?: string;
  readonly cluster?: string;
}

/** Each commit is compared with the one before, which is then compared with its own, so little has to be kept. */
const MOST_KEPT = 5000;
const MOST_KEPT_FILES = 8;
const FOLDERS = ['bindings', 'versions'];

/** Works out what a commit of the status branch tells of, from the documents that it changed. */
export class Timeline {
  readonly #listings = new Map<string, Listing>();
  readonly #texts = new Map<string, string>();
  readonly #statuses = new Map<string, Status>();
  readonly #documents = new Map<string, Live>();

  constructor(
    private readonly objects: Pick<ObjectPipe, 'read'>,
    private readonly focus: TimelineFocus = {},
  ) {}

  async eventsOf({ oid, parent, message }: WalkedCommit): Promise<FleetEvent[]> {
    const [is, was] = [await this.#list(oid), parent ? await this.#list(parent) : new Map<string, string>()];
    const changed = sortedSet([...is.keys(), ...was.keys()]).filter((path) => is.get(path) !== was.get(path));
    const { namespace } = this.focus;
    const scopes = changed
      .filter((path) => FOLDERS.some((folder) => path.startsWith(`${folder}/`)))
      .map((path) => decodeURIComponent(path.slice(path.indexOf('/') + 1, path.lastIndexOf('.'))));
    const [before, after] = [emptySide(), emptySide()];
    for (const scope of new Set(scopes)) {
      if (!namespace || scope === namespace || scope === '_cluster') await this.#compare(scope, was, is, before, after);
    }
    const earlier = parent === undefined ? undefined : { ...(await this.#rest(was)), ...before };
    const later = { ...(await this.#rest(is)), ...after };
    const events = eventsBetween(
      earlier,
      message.startsWith(RECORD_SUBJECT) ? await this.#ahead(later, is, message) : later,
    );
    // Karmada's bindings used not to say why they moved.
    return events.map((event) =>
      event.reason || !event.resource ? event : { ...event, reason: reasonIn(message, describe(event.resource)) },
    );
  }

  /** A record is ahead of the status.json beside it. */
  async #ahead(reported: Reported, files: Listing, message: string): Promise<Reported> {
    const [revision = ''] = revisionsIn(message);
    const text = await this.#text(files.get(STATE_FILE));
    const own = reported.sources && text ? parseState(STATE_FILE, () => JSON.parse(text)).sources : undefined;
    const sources = reported.sources?.map((source) => ({
      ...source,
      revision: own?.find(({ name }) => name === source.name)?.revision ?? revision,
    }));
    return { ...reported, revision, sources };
  }

  async #compare(scope: string, was: Listing, is: Listing, before: Side, after: Side): Promise<void> {
    const namespace = scope === '_cluster' ? undefined : scope;
    const [versionsPath, bindingsPath] = [versionsFile(namespace), bindingsFile(namespace)];
    const updated: string[] = [];
    if (was.get(versionsPath) !== is.get(versionsPath)) {
      for (const entry of parseVersions(await this.#text(was.get(versionsPath)))) before.versions.set(...entry);
      for (const [id, now] of parseVersions(await this.#text(is.get(versionsPath)))) {
        if ((before.versions.get(id)?.version ?? now.version) === now.version) continue;
        after.versions.set(id, now);
        updated.push(parsePartId(id).key.split('/')[1] ?? '');
      }
    }
    const old = new Set(documentsOf(await this.#text(was.get(bindingsPath))));
    const current = new Set(documentsOf(await this.#text(is.get(bindingsPath))));
    const { name = '', cluster = '' } = this.focus;
    const differing = [...old, ...current].filter((text) => old.has(text) !== current.has(text));
    // A binding that has left a cluster no longer names it, so only its earlier form can show that it matters.
    const isRelevant = differing.some((text) => text.includes(cluster)) || updated.length > 0;
    for (const text of isRelevant ? new Set([...old, ...current]) : NONE) {
      const isChanged = old.has(text) !== current.has(text) || updated.some((one) => text.includes(one));
      if (!isChanged || !text.includes(name)) continue;
      const { bindings } = await this.#parse(bindingsPath, text);
      if (old.has(text)) before.bindings.push(...bindings);
      if (current.has(text)) after.bindings.push(...bindings);
    }
  }

  async #rest(files: Listing): Promise<Omit<Reported, 'bindings'>> {
    const id = files.get(STATUS_FILE);
    const status = id
      ? await kept(this.#statuses, id, MOST_KEPT_FILES, async () => parseStatus(await this.#text(id)))
      : {};
    const clusters: Cluster[] = [];
    for (const text of documentsOf(await this.#text(files.get('clusters.yaml'))))
      clusters.push(...(await this.#parse('clusters.yaml', text)).clusters);
    return { ...status, clusters };
  }

  #parse(path: string, text: string): Promise<Live> {
    const tree = { list: async () => [{ path, type: 'file' as const, id: path }], read: async () => Buffer.from(text) };
    return kept(this.#documents, text, MOST_KEPT, () => readLive(tree));
  }

  async #text(id: string | undefined): Promise<string> {
    return id ? kept(this.#texts, id, MOST_KEPT_FILES, async () => (await this.objects.read(id)).toString()) : '';
  }

  #list(commit: string): Promise<Listing> {
    return kept(this.#listings, commit, MOST_KEPT_FILES, async () => {
      const files = new Map<string, string>();
      for (const { mode, name, oid } of parseFolder(await this.objects.read(`${commit}^{tree}`))) {
        if (mode !== FOLDER_MODE) files.set(name, oid);
        else if (FOLDERS.includes(name))
          for (const file of parseFolder(await this.objects.read(oid))) files.set(`${name}/${file.name}`, file.oid);
      }
      return files;
    });
  }
}

interface Side {
  readonly bindings: Binding[];
  readonly versions: Map<string, ObjectVersion>;
}

const emptySide = (): Side => ({ bindings: [], versions: new Map() });

const documentsOf = (text: string): string[] => (text ? text.split(/^---\n/m) : []);

/** Remembers the values that were used last. */
async function kept<V>(values: Map<string, V>, key: string, most: number, make: () => Promise<V>): Promise<V> {
  const value = values.get(key) ?? (await make());
  values.delete(key);
  values.set(key, value);
  if (values.size > most) values.delete(values.keys().next().value as string);
  return value;
}
