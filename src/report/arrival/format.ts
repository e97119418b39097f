import { z } from 'zod';
import { strings } from '../../api/common.ts';
import { compareText } from '../../api/object.ts';
import { parseStored } from '../../api/stored.ts';
import { groupBy } from '../../lib/collections.ts';
import { withoutPasswords } from '../stored.ts';

export const ARRIVING_FILE = 'arriving.json';
export const VERSIONS_FILE = /^versions\/[^/]+\.json$/;

/** What Git asks of one source's share of an object. Neither digest depends on a decrypted value. */
export interface ObjectVersion {
  /** Of its content and overrides. Empty once it has left Git. */
  readonly version: string;
  /** Of all that a commit can change about it: also its clusters, its counts, and what its rollout allows. */
  readonly demand: string;
}

/** By `partId`. */
export type ObjectVersions = ReadonlyMap<string, ObjectVersion>;

/** No source has a space in its name, though an object may. */
export const partId = (key: string, source: string | undefined): string => `${key} ${source ?? ''}`;

export function parsePartId(id: string): { key: string; source?: string } {
  const at = id.lastIndexOf(' ');
  return { key: id.slice(0, at), source: id.slice(at + 1) || undefined };
}

/** The root, or a source with commits of its own. */
const trackSchema = z.object({
  /** Absent for the root. */
  source: z.string().optional(),
  /** A digest of the address and the branch, for a source with a `repo`. */
  repository: z.string().optional(),
  branch: z.string().optional(),
  /** The latest commits that have been in force, oldest first. */
  revisions: strings,
  refused: z.string().optional(),
  /** For a tenant in the main repository that lags: the root's commit that it first missed, and what it reads. */
  behindSince: z.string().optional(),
  paths: strings.optional(),
});
export type Track = z.infer<typeof trackSchema>;

const lagSchema = z.object({
  /** Whether every cluster has it as Git asks, healthy or not. */
  applied: z.boolean(),
  /** What has failed, so that waiting is of no use. */
  failed: z.enum(['rollout', 'health']).optional(),
  causes: z.array(z.object({ clusters: strings, why: z.string() })),
});
/** How far an object is from what Git asks. */
export type Lag = z.infer<typeof lagSchema>;

const arrivingObjectSchema = lagSchema.extend({
  resource: z.object({ apiVersion: z.string(), kind: z.string(), namespace: z.string().optional(), name: z.string() }),
  source: z.string().optional(),
  /** Those that have touched it since it last arrived. */
  commits: strings,
});
export type ArrivingObject = z.infer<typeof arrivingObjectSchema>;

const arrivingSchema = z.object({ tracks: z.array(trackSchema), objects: z.array(arrivingObjectSchema) });
/** arriving.json: what commits have touched, and has yet to be seen healthy as they left it. */
export type Arriving = z.infer<typeof arrivingSchema>;

export interface Arrivals extends Arriving {
  readonly versions: ObjectVersions;
}

export const parseArriving = (text: string | undefined): Arriving | undefined => parseStored(arrivingSchema, text);

/** No namespace has an underscore in its name. */
export const versionsFile = (namespace: string | undefined): string =>
  `versions/${namespace ? encodeURIComponent(namespace) : '_cluster'}.json`;

/** A file that cannot be read has none, so its objects count as touched by the next commit. */
export function parseVersions(text: string | undefined): [string, ObjectVersion][] {
  const entries = Object.entries(parseStored(z.record(z.string(), z.tuple([z.string(), z.string()])), text) ?? {});
  return entries.map(([id, [version, demand]]) => [id, { version, demand }]);
}

/** One item a line, so that a commit's diff shows what changed. */
export function arrivalFiles({ tracks, objects, versions }: Arrivals): Map<string, string> {
  const listed = (items: readonly object[]) =>
    `[${items.map((item) => `\n    ${JSON.stringify(item, withoutPasswords)}`).join(',')}${items.length ? '\n  ' : ''}]`;
  const files = new Map([[ARRIVING_FILE, `{\n  "tracks": ${listed(tracks)},\n  "objects": ${listed(objects)}\n}\n`]]);
  for (const [namespace, entries] of groupBy(versions, ([id]) => id.slice(0, id.indexOf('/')))) {
    const lines = entries
      .sort(([a], [b]) => compareText(a, b))
      .map(([id, { version, demand }]) => `  ${JSON.stringify(id)}: ${JSON.stringify([version, demand])}`);
    files.set(versionsFile(namespace), `{\n${lines.join(',\n')}\n}\n`);
  }
  return files;
}
