import fs from 'node:fs/promises';
import path from 'node:path';
import { z } from 'zod';
import { parseYaml } from '../api/yaml.ts';
import type { Redactor } from '../lib/redact.ts';
import { parseLocation } from './location.ts';
import type { RemoteOptions } from './remote.ts';

export interface SourceAccess {
  /** `--source-credentials`. */
  readonly file?: string;
  /** A source that names this very repository is fetched as it is. */
  readonly main?: RemoteOptions;
  /** Learns each token that is read. */
  readonly redactor?: Redactor;
}

interface PrefixToken {
  readonly origin: string;
  readonly segments: readonly string[];
  readonly tokenFile: string;
  readonly username?: string;
}

const filled = z.string().min(1);
const entrySchema = z.union([
  filled.transform((tokenFile) => ({ tokenFile })),
  z.strictObject({ tokenFile: filled, username: filled.optional() }),
]);

/** What some server would read as a step up or a separator: an encoded slash, a second encoding, or `..;`. */
const AMBIGUOUS = /%(2f|5c|25|3b|[01].)|;/i;

/** How the repository of a source is reached. The file is checked now, and read again before every exchange. */
export async function sourceRemotes({ file, main, redactor }: SourceAccess): Promise<(url: string) => RemoteOptions> {
  let entries = file ? await readEntries(file) : [];
  return (url) => {
    const location = parseLocation(url);
    if (main && withoutSuffix(parseLocation(main.url).display) === withoutSuffix(location.display)) return main;
    if (location.kind !== 'http') return { url };
    redactor?.learn(location.password);
    if (!file) return { url };
    return {
      url,
      get username() {
        return entryFor(entries, location.url)?.username;
      },
      async token() {
        entries = await readEntries(file);
        const entry = entryFor(entries, location.url);
        if (!entry) return undefined;
        if (AMBIGUOUS.test(location.url.pathname)) {
          throw new Error('its path has a ; or an encoded separator, so no token is sent to it.');
        }
        const token = (await readText(entry.tokenFile, `its token file in ${file}`)).trim();
        redactor?.learn(token);
        return token || undefined;
      },
    };
  };
}

function entryFor(entries: readonly PrefixToken[], url: URL): PrefixToken | undefined {
  const wanted = segmentsOf(url);
  const covers = ({ origin, segments }: PrefixToken) =>
    origin === url.origin &&
    (segments.every((segment, index) => segment === wanted[index]) ||
      withoutSuffix(segments.join('/')) === withoutSuffix(wanted.join('/')));
  return entries.find(covers);
}

/** The longest prefix comes first. No error quotes the file, since a token may have been pasted into it. */
async function readEntries(file: string): Promise<PrefixToken[]> {
  const text = await readText(file, `The source credentials ${file}`);
  const invalid = (reason: string) => new Error(`The source credentials ${file} are not valid: ${reason}`);
  let map: Record<string, unknown>;
  try {
    map = z.record(z.string(), z.unknown()).parse(parseYaml(text) ?? {});
  } catch {
    throw invalid('write a YAML map from URL prefixes to token files, with each prefix once.');
  }
  const entries = new Map<string, PrefixToken>();
  for (const [index, [prefix, value]] of Object.entries(map).entries()) {
    const url = URL.canParse(prefix) ? new URL(prefix) : undefined;
    if (!url || !/^https?:$/.test(url.protocol) || url.href !== url.origin + url.pathname || prefix.includes('*')) {
      throw invalid(`key ${index + 1} has to start with https:// or http://, and have no user, *, ? or #.`);
    }
    const entry = entrySchema.safeParse(value).data;
    if (!entry) throw invalid(`${url.href} takes a file's name, or tokenFile and username.`);
    const segments = segmentsOf(url);
    const key = withoutSuffix([url.origin, ...segments].join('/'));
    if (entries.has(key)) throw invalid(`${url.href} is there twice.`);
    const tokenFile = path.resolve(path.dirname(file), entry.tokenFile);
    entries.set(key, { ...entry, origin: url.origin, segments, tokenFile });
  }
  return [...entries.values()].sort((a, b) => b.segments.length - a.segments.length);
}

/** A URL has resolved its `..` already, however the dots were written. */
function segmentsOf(url: URL): string[] {
  return url.pathname.replace(/\/+$/, '').split('/').slice(1);
}

function withoutSuffix(repository: string): string {
  return repository.replace(/\.git$/, '');
}

function readText(file: string, what: string): Promise<string> {
  return fs.readFile(file, 'utf8').catch(({ code }: NodeJS.ErrnoException) => {
    throw new Error(`${what} cannot be read (${code}).`);
  });
}
