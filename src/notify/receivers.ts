import fs from 'node:fs/promises';
import path from 'node:path';
import { z } from 'zod';
import { digest } from '../api/object.ts';
import { didYouMean } from '../api/suggest.ts';
import { parseYaml } from '../api/yaml.ts';
import type { Redactor } from '../lib/redact.ts';
import type { EventType } from '../report/events/types.ts';

export const NOTIFIED_EVENTS = [
  'refused',
  'hold',
  'failover',
  'cluster-lost',
  'cluster-back',
  'unschedulable',
  'rollout-waiting',
  'rollout-failed',
  'rollout-complete',
] as const satisfies readonly EventType[];

export const RECEIVER_TYPES = ['slack', 'teams', 'webhook'] as const;

const filled = z.string().min(1);
const entrySchema = z.strictObject({
  type: z.enum(RECEIVER_TYPES),
  urlFile: filled,
  secretFile: filled.optional(),
  name: z
    .string()
    .regex(/^[\w.-]{1,63}$/)
    .optional(),
  events: z.array(z.enum(NOTIFIED_EVENTS)).min(1).optional(),
  namespaces: z
    .array(z.string().regex(/^[a-z0-9*-]+$/))
    .min(1)
    .optional(),
});
type Entry = z.infer<typeof entrySchema>;

const EXPECTED: Record<keyof Entry, string> = {
  type: `one of ${RECEIVER_TYPES.join(', ')}`,
  urlFile: 'the name of a file that holds the address',
  secretFile: 'the name of a file that holds the signing secret',
  name: 'up to 63 letters, digits, dots and hyphens',
  events: `a list of some of ${NOTIFIED_EVENTS.join(', ')}`,
  namespaces: 'a list of namespaces, in which * is a wildcard',
};

/** One item of `--notify`. Its files are read again on each use. */
export interface NoticeReceiver extends Pick<Entry, 'type' | 'events' | 'namespaces'> {
  /** For the log and the outbox. It holds nothing of the address. */
  readonly name: string;
  url(): Promise<URL>;
  /** Only for a generic webhook. */
  key?(): Promise<Buffer>;
}

const SHORTEST_KEY_BYTES = 24;

/** No error quotes a value, since an address may have been pasted in the wrong place. */
export async function readReceivers(file: string, redactor: Redactor): Promise<NoticeReceiver[]> {
  const invalid = (reason: string) => new Error(`--notify ${file} is not valid: ${reason}`);
  const text = await readText(file, `--notify ${file}`);
  let list: unknown;
  try {
    list = parseYaml(text) ?? [];
  } catch {
    throw invalid('it is not YAML.');
  }
  if (!Array.isArray(list)) throw invalid('it has to be a list of receivers, each with a type and a urlFile.');
  const receivers = list.map((value, index) => {
    const item = `item ${index + 1}`;
    const parsed = entrySchema.safeParse(value);
    if (!parsed.success) throw invalid(`${item} ${faultOf(parsed.error.issues[0] as z.core.$ZodIssue)}`);
    const { type, urlFile, secretFile } = parsed.data;
    if (/^https?:/i.test(urlFile))
      throw invalid(`${item} has an address as its urlFile. Put it in a file, and name that.`);
    if (type === 'webhook' && !secretFile) throw invalid(`${item} is a webhook, and needs a secretFile to sign with.`);
    if (type !== 'webhook' && secretFile) throw invalid(`${item} has a secretFile, which only a webhook takes.`);
    return receiverOf(parsed.data, path.dirname(file), redactor);
  });
  const twin = receivers.findIndex(({ name }, index) => receivers.findIndex((one) => one.name === name) < index);
  if (twin >= 0) throw invalid(`item ${twin + 1} repeats an earlier one, or its name.`);
  for (const [index, { url, key }] of receivers.entries()) {
    await Promise.all([url(), key?.()]).catch((error) =>
      Promise.reject(invalid(`item ${index + 1}: ${error.message}`)),
    );
  }
  return receivers;
}

function faultOf(issue: z.core.$ZodIssue): string {
  const fields = Object.keys(EXPECTED);
  if (issue.code === 'unrecognized_keys') {
    const [key = ''] = issue.keys;
    const advice = didYouMean(key, fields) || ` It takes ${fields.join(', ')}.`;
    return `has ${/^\w{1,30}$/.test(key) ? `the unknown field ${key}` : 'an unknown field'}.${advice}`;
  }
  const field = issue.path[0] as keyof Entry | undefined;
  return field ? `needs ${field} to be ${EXPECTED[field]}.` : 'has to be a map with a type and a urlFile.';
}

function receiverOf({ urlFile, secretFile, ...entry }: Entry, folder: string, redactor: Redactor): NoticeReceiver {
  const read = async (file: string, field: string) => {
    const text = (await readText(path.resolve(folder, file), `its ${field}`)).trim();
    redactor.learn(text);
    return text;
  };
  const url = async () => {
    const text = await read(urlFile, 'urlFile');
    const address = URL.canParse(text) && !/\s/.test(text) ? new URL(text) : undefined;
    if (!address || !/^https?:$/.test(address.protocol)) throw new Error('its urlFile does not hold one HTTP address.');
    redactor.learn(address.password);
    return address;
  };
  const key = async () => {
    const text = await read(secretFile ?? '', 'secretFile');
    // Receivers' libraries decode the secret, with or without its prefix.
    const [, encoded = ''] = /^(?:whsec_)?([A-Za-z0-9+/]+={0,2})$/.exec(text) ?? [];
    const bytes = Buffer.from(encoded, 'base64');
    if (bytes.length >= SHORTEST_KEY_BYTES) return bytes;
    throw new Error(
      `its secretFile has to hold ${SHORTEST_KEY_BYTES} bytes or more in base64, as openssl rand -base64 32 prints.`,
    );
  };
  // The namespaces are part of it, so that what waits for one audience never goes to another.
  const name = entry.name ?? `${entry.type}-${digest(JSON.stringify([urlFile, entry.events, entry.namespaces]), 6)}`;
  return { ...entry, name, url, key: secretFile ? key : undefined };
}

function readText(file: string, what: string): Promise<string> {
  return fs.readFile(file, 'utf8').catch(({ code }: NodeJS.ErrnoException) => {
    throw new Error(`${what} cannot be read (${code}).`);
  });
}
