import { z } from 'zod';
import { strings } from '../../api/common.ts';
import { cannotBe, type Fault, formatFault } from '../../api/fault.ts';
import { compareText, valueAt } from '../../api/object.ts';
import { errorIn, type Problem } from '../../api/problem.ts';
import { lineIn } from '../../api/yaml/documents.ts';
import { YamlError } from '../../api/yaml/limits.ts';
import { toYaml } from '../../api/yaml.ts';
import { defined } from '../../lib/collections.ts';
import { schemaFaults } from '../check/schema.ts';
import { itemsOf } from '../documents.ts';
import type { Files } from '../files.ts';
import { decode } from '../text.ts';
import { type ChartReference, canonicalRepo, NEWEST, referenceFaults } from './reference.ts';
import { compareVersions, isVersion, satisfies } from './versions.ts';

export const LOCK_NAME = 'berth.lock';
const FORMAT = 1;

const pinSchema = z.strictObject({
  repo: z.string(),
  chart: z.string(),
  version: z.string(),
  digest: z.string().regex(/^sha256:[0-9a-f]{64}$/),
  /** Those that were resolved to it. Without them, a pin added for one entry could move another. */
  ranges: strings.optional(),
});
export type ChartPin = z.infer<typeof pinSchema>;

const lockSchema = z.strictObject({ format: z.int(), charts: z.array(pinSchema) });

export interface ChartLock {
  readonly pins: readonly ChartPin[];
  readonly problems: readonly Problem[];
}

export const NO_LOCK: ChartLock = { pins: [], problems: [] };

/** The berth.lock of the folder that is read. */
export async function lockIn(files: Files): Promise<ChartLock> {
  // Most repositories have none, and to resolve a path indexes them whole.
  if (!files.entries.some(({ path }) => path.endsWith(LOCK_NAME))) return NO_LOCK;
  const place = await files.resolve(files.folder, LOCK_NAME);
  if (place.type === 'missing') return NO_LOCK;
  if (place.type !== 'file') return { pins: [], problems: [errorIn(LOCK_NAME, files.whyNot(place))] };
  return parseLock(decode(await files.read(place.entry)));
}

export function parseLock(text: string): ChartLock {
  const failed = (
    line: number,
    why: string,
    advice = 'Restore it, or run berth lock --update to write it afresh.',
  ) => ({
    pins: [],
    problems: [errorIn(LOCK_NAME, `${why} ${advice}`, line)],
  });
  const [item, second] = itemsOf(text);
  if (!item) return failed(1, 'is empty.');
  if (item instanceof YamlError) return failed(item.line, item.reason);
  if (second) return failed(second instanceof YamlError ? second.line : lineIn(second.position), 'has two documents.');
  const format = valueAt(item.value, ['format']);
  if (typeof format === 'number' && format > FORMAT) return failed(1, `has format ${format}.`, 'Use a newer Berth.');
  const parsed = lockSchema.safeParse(item.value).data;
  const [fault] = parsed ? pinFaults(parsed.charts) : schemaFaults(lockSchema, item.value);
  if (fault) return failed(lineIn(item.position, fault.path), formatFault(fault));
  return { pins: parsed?.charts.map((pin) => ({ ...pin, repo: canonicalRepo(pin.repo) })) ?? [], problems: [] };
}

function* pinFaults(pins: readonly ChartPin[]): Generator<Fault> {
  const seen = new Set<string>();
  for (const [index, pin] of pins.entries()) {
    const at = ['charts', index];
    const [fault] = referenceFaults(pin);
    if (fault) return yield { path: [...at, ...fault.path], text: fault.text };
    if (!isVersion(pin.version)) yield cannotBe([...at, 'version'], pin.version, 'It is one version.');
    const id = idOfChart({ ...pin, repo: canonicalRepo(pin.repo) });
    if (seen.has(id)) yield { path: at, text: 'repeats a version of a chart.' };
    seen.add(id);
  }
}

export const idOfChart = ({ repo, chart, version = NEWEST }: ChartReference) => `${repo} ${chart} ${version}`;

export const pinsOfChart = (pins: readonly ChartPin[], { repo, chart }: ChartReference) =>
  pins.filter((pin) => pin.repo === repo && pin.chart === chart);

/** The pin that was made for a reference, or else the newest that satisfies it. */
export function pinFor(pins: readonly ChartPin[], reference: ChartReference): ChartPin | undefined {
  const { version = NEWEST } = reference;
  const fitting = pinsOfChart(pins, reference)
    .filter((pin) => satisfies(pin.version, version))
    .sort((a, b) => compareVersions(b.version, a.version));
  return (
    fitting.find((pin) => pin.ranges?.includes(version)) ?? fitting.find((pin) => pin.version === version) ?? fitting[0]
  );
}

export function formatLock(pins: readonly ChartPin[]): string {
  const charts = pins
    .toSorted(
      (a, b) => compareText(a.repo, b.repo) || compareText(a.chart, b.chart) || compareVersions(a.version, b.version),
    )
    .map(({ repo, chart, version, digest, ranges }) => defined({ repo, chart, version, digest, ranges }));
  return `# Written by berth lock. Commit it.\n${toYaml({ format: FORMAT, charts })}`;
}
