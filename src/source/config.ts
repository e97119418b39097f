import { type Config, configSchema, DEFAULT_CONFIG } from '../api/config.ts';
import { dayFieldsWarning } from '../api/day-fields.ts';
import { cannotBe, type Fault, formatFault, quoted, wrongType } from '../api/fault.ts';
import { isRecord } from '../api/object.ts';
import { errorIn, type Problem } from '../api/problem.ts';
import type { Source } from '../api/source.ts';
import { didYouMean } from '../api/suggest.ts';
import { without } from '../api/values.ts';
import { lineIn } from '../api/yaml/documents.ts';
import { YamlError } from '../api/yaml/limits.ts';
import type { Path } from '../api/yaml/syntax.ts';
import { layersOf } from '../plan/order/graph.ts';
import { buildSettingFaults } from './check/build-settings.ts';
import { chartFaults } from './check/chart.ts';
import { healthFaults } from './check/health.ts';
import { DNS_LABEL, DNS_SUBDOMAIN, nameFaults, typeFaults } from './check/identity.ts';
import { selectorFaults } from './check/karmada.ts';
import { dropEmptyFields, schemaFaults } from './check/schema.ts';
import { tenancyFaults } from './check/tenancy.ts';
import { tenantFolderFaults } from './check/tenant-folders.ts';
import { itemsOf, type YamlDocument } from './documents.ts';
import { type Files, Unreadable } from './files.ts';
import { ignoreMatcher, MAX_WILDCARDS, wildcardsIn } from './ignore.ts';
import { MAX_SOURCES } from './limits.ts';
import { decode } from './text.ts';

export const CONFIG_NAME = /^berth\.ya?ml$/i;

/** berth.yaml as it was read. A setting with an error has its default, so that the others still apply. */
export interface ConfigFile {
  readonly config: Config;
  readonly problems: readonly Problem[];
  readonly ignores: (name: string) => boolean;
  /** An error at one of its fields. */
  readonly problemAt: (fault: Fault) => Problem;
}

const NO_SETTINGS: ConfigFile = settingsOf('berth.yaml', DEFAULT_CONFIG, []);

/** Reads the berth.yaml of the folder that is read, if it has one. */
export async function settingsIn(files: Files): Promise<ConfigFile> {
  const start = files.folder === '' ? 0 : files.folder.length + 1;
  const [found, other] = files.under(files.folder).filter(({ path }) => CONFIG_NAME.test(path.slice(start)));
  if (!found) return NO_SETTINGS;
  const file = files.name(found.path);
  if (other) throw new Unreadable(file, `has ${files.name(other.path)} beside it. Keep only one.`);
  const place = found.type === 'file' ? ({ type: 'file', entry: found } as const) : await files.resolve('', found.path);
  if (place.type !== 'file') throw new Unreadable(file, files.whyNot(place));
  return readSettings(file, decode(await files.read(place.entry)), files);
}

async function readSettings(file: string, text: string, files: Files): Promise<ConfigFile> {
  const [item, second] = itemsOf(text);
  if (!item) return NO_SETTINGS;
  const failed = (line: number, message: string) => settingsOf(file, DEFAULT_CONFIG, [errorIn(file, message, line)]);
  if (item instanceof YamlError) return failed(item.line, item.reason);
  if (second) {
    const line = second instanceof YamlError ? second.line : lineIn(second.position);
    return failed(line, 'A second document starts here. Remove the --- line above it.');
  }
  const { value } = item;
  if (!isRecord(value)) return failed(lineIn(item.position), `The file ${wrongType('a map', value)}`);
  dropEmptyFields(configSchema, value);
  const shapeFaults = schemaFaults(configSchema, value);
  const shaped = configSchema.parse(without(value, settingsAt(shapeFaults)));
  const ruleFaults = [...listFaults(shaped), ...(await scheduleFaults(shaped)), ...(await healthFaults(shaped))];
  if (!settingsAt(ruleFaults).includes('sources'))
    ruleFaults.push(...(await tenantFolderFaults(shaped.sources ?? [], files)));
  const settings = settingsOf(file, configSchema.parse(without(shaped, settingsAt(ruleFaults))), [], item);
  const problems = [...shapeFaults, ...ruleFaults].map(settings.problemAt);
  for (const { line, reason } of item.doubts) problems.push({ severity: 'warning', file, line, message: reason });
  const ofDays = dayFieldsWarning(settings.config.rebalance?.schedule ?? '');
  if (ofDays)
    problems.push({ ...settings.problemAt({ path: ['rebalance', 'schedule'], text: ofDays }), severity: 'warning' });
  // Without its sources, all their files would be taken for the root's, and the one error be lost among theirs.
  const lostSources = settingsAt([...shapeFaults, ...ruleFaults]).includes('sources');
  return { ...settings, problems, ...(lostSources && { ignores: () => true }) };
}

function settingsOf(file: string, config: Config, problems: Problem[], item?: YamlDocument): ConfigFile {
  const problemAt = (fault: Fault) => errorIn(file, formatFault(fault), item && lineIn(item.position, fault.path));
  return { config, problems, ignores: ignoreMatcher(config.ignore), problemAt };
}

const settingsAt = (faults: Fault[]) => faults.map(({ path }) => path[0]);

const SOURCE_NAME = { ...DNS_SUBDOMAIN, longest: 128 };

/** The settings that the root and a source both have. */
function* readingFaults({ ignore = [], charts = [] }: Pick<Source, 'ignore' | 'charts'>): Generator<Fault> {
  for (const [index, pattern] of ignore.entries()) {
    const path = ['ignore', index];
    if (/^!?$/.test(pattern)) yield { path, text: 'is empty. Quote a pattern that starts with ! or #.' };
    else if (/\\\w/.test(pattern)) yield { path, text: 'has a backslash. Separate folders with /.' };
    else if (pattern.length > 1000 || wildcardsIn(pattern) > MAX_WILDCARDS) {
      yield { path, text: `is past the limit of 1,000 characters or ${MAX_WILDCARDS} wildcards.` };
    }
  }
  for (const [index, chart] of charts.entries()) {
    for (const { path, text } of chartFaults(chart)) yield { path: ['charts', index, ...path], text };
  }
}

function* sourceFaults(source: Source, earlier: Set<string>): Generator<Fault> {
  const { name, path, namespace, charts } = source;
  yield* nameFaults(name, ['name'], SOURCE_NAME);
  if (earlier.has(name)) yield { path: ['name'], text: `repeats ${quoted(name)}. Give each source its own name.` };
  earlier.add(name);
  if (path === '' || (path === undefined && !charts?.length && source.repo === undefined))
    yield { path: [], text: 'needs a path, or charts.' };
  if (path?.includes('\\')) yield { path: ['path'], text: 'has a backslash. Separate folders with /.' };
  if (namespace !== undefined) yield* nameFaults(namespace, ['namespace'], DNS_LABEL);
  yield* selectorFaults(source.clusters, ['clusters']);
  yield* readingFaults(source);
}

function* dependencyFaults(sources: readonly Source[]): Generator<Fault> {
  const needs = new Map(sources.map(({ name, dependsOn = [] }) => [name, dependsOn]));
  const at = (name: string, ...rest: Path): Path => [
    'sources',
    sources.findIndex((one) => one.name === name),
    'dependsOn',
    ...rest,
  ];
  for (const [name, others] of needs) {
    for (const [index, other] of others.entries()) {
      if (!needs.has(other))
        yield { path: at(name, index), text: `names no source.${didYouMean(other, needs.keys())}` };
    }
  }
  for (const cycle of layersOf(
    needs.keys(),
    (name) => needs.get(name) ?? [],
    () => 1,
  ).cycles) {
    yield { path: at(cycle[0] as string), text: `leads back to it: ${cycle.join(' → ')}. Break the cycle.` };
  }
}

function* listFaults(config: Config): Generator<Fault> {
  const { sources = [], kinds } = config;
  yield* readingFaults(config);
  if (sources.length > MAX_SOURCES)
    yield { path: ['sources'], text: `is past the limit of ${MAX_SOURCES.toLocaleString('en')}.` };
  const names = new Set<string>();
  for (const [index, source] of sources.entries()) {
    const faults = [
      ...sourceFaults(source, names),
      ...buildSettingFaults(source, sources),
      ...tenancyFaults(source, sources),
    ];
    for (const { path, text } of faults) yield { path: ['sources', index, ...path], text };
  }
  yield* dependencyFaults(sources);
  const listed = new Set<string>();
  for (const [index, { apiVersion, kind }] of kinds.entries()) {
    for (const { path, text } of typeFaults(apiVersion, kind)) yield { path: ['kinds', index, ...path], text };
    if (listed.has(`${apiVersion} ${kind}`)) yield { path: ['kinds', index], text: 'repeats a kind. Merge the two.' };
    listed.add(`${apiVersion} ${kind}`);
  }
}

async function scheduleFaults({ rebalance }: Config): Promise<Fault[]> {
  if (!rebalance) return [];
  const { schedule, timezone } = rebalance;
  const faults: Fault[] = [];
  const { validate } = await import('node-cron');
  // Ranges are expanded before they are checked, so a long number would fill the memory.
  if (schedule.length > 200 || /\d{3}/.test(schedule) || !validate(schedule)) {
    faults.push(cannotBe(['rebalance', 'schedule'], schedule, 'Write a cron expression, such as "0 3 * * *".'));
  }
  try {
    new Intl.DateTimeFormat('en', { timeZone: timezone });
  } catch {
    faults.push(cannotBe(['rebalance', 'timezone'], timezone, 'Write an IANA time zone, such as Europe/Berlin.'));
  }
  return faults;
}
