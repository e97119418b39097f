import { each, formatFault, quoted, textAt } from '../../api/fault.ts';
import { valueAt } from '../../api/object.ts';
import { errorIn, type Problem } from '../../api/problem.ts';
import { lineIn } from '../../api/yaml/documents.ts';
import { entryOf } from '../../lib/collections.ts';
import { identityOf } from '../charts/archive.ts';
import { type ChartReference, canonicalRepo, NEWEST } from '../charts/reference.ts';
import type { ChartProblemAt } from '../charts/remote.ts';
import { satisfies } from '../charts/versions.ts';
import { type BuildContext, documentsOf, type Input } from './inputs.ts';

/** Its `repo` may also be a file:// path. */
export interface ChartDependency extends ChartReference {
  readonly problemAt: ChartProblemAt;
  readonly refuse: (why: string) => void;
}

/** Charts of apiVersion v1 have the first pair. */
const LISTS = [
  ['requirements.yaml', 'requirements.lock'],
  ['Chart.yaml', 'Chart.lock'],
] as const;
const FIELDS: Record<string, string> = { repo: 'repository', chart: 'name' };

/**
 * The dependencies that are not committed in a chart's charts folder, each at the version of its Chart.lock. Helm
 * wants them all there, also those that a condition turns off.
 */
export async function missingDependencies(
  context: BuildContext,
  inputs: ReadonlyMap<string, Input>,
  target: string,
  problems: Problem[],
): Promise<ChartDependency[]> {
  const documentAt = async (name: string) => {
    const input = inputs.get(`${target}/${name}`);
    const [item] = input ? (await documentsOf(context, input.entry)).items : [];
    return input && item && { ...item, file: context.files.name(input.entry.path) };
  };
  const [listName, lockName] = inputs.has(`${target}/${LISTS[0][0]}`) ? LISTS[0] : LISTS[1];
  const list = await documentAt(listName);
  const listed = each(list?.value, 'dependencies.*').filter(([entry]) => textAt(entry, 'repository'));
  if (!list || listed.length === 0) return [];
  const committed = await committedCharts(context, inputs, `${target}/charts/`);
  const locked = each((await documentAt(lockName))?.value, 'dependencies.*').map(([entry]) => referenceOf(entry));
  const missing: ChartDependency[] = [];
  for (const [index, [entry, at]] of listed.entries()) {
    const reference = referenceOf(entry);
    const { repo, chart, version = NEWEST } = reference;
    if (committed.has(chart)) {
      if (URL.canParse(repo)) context.charts.repos.add(canonicalRepo(repo));
      continue;
    }
    const problemAt: ChartProblemAt = (fault) => {
      const path = [...at, ...fault.path.map((field) => entryOf(FIELDS, String(field)) ?? field)];
      return errorIn(list.file, formatFault({ path, text: fault.text }), lineIn(list.position, path));
    };
    const refuse = (why: string) =>
      problems.push(errorIn(list.file, `The dependency ${quoted(repo)} ${why}`, lineIn(list.position, at)));
    const pins = repo.startsWith('file://') ? [] : locked.filter((pin) => pin.chart === chart);
    // Aliases of one chart may be locked at several versions, in the order of the list.
    const turn = listed.slice(0, index).filter(([other]) => textAt(other, 'name') === chart).length;
    const pin = [...pins.slice(turn), ...pins].find((one) => satisfies(one.version ?? '', version));
    if (pin || pins.length === 0)
      missing.push({ ...reference, ...(pin && { version: pin.version }), problemAt, refuse });
    else {
      const text = `is ${quoted(version)}, which ${lockName} does not satisfy. Run helm dependency update.`;
      problems.push(problemAt({ path: ['version'], text }));
    }
  }
  return missing;
}

function referenceOf(entry: unknown): ChartReference {
  // Helm takes a bare number for text.
  const version = String(valueAt(entry, ['version']) ?? '') || undefined;
  return { repo: textAt(entry, 'repository'), chart: textAt(entry, 'name'), version };
}

/** The names of the charts in a charts folder. Helm goes by each one's Chart.yaml, whatever its folder is called. */
async function committedCharts(context: BuildContext, inputs: ReadonlyMap<string, Input>, folder: string) {
  const names = new Set<string>();
  for (const [staged, { entry }] of inputs) {
    const path = staged.startsWith(folder) ? staged.slice(folder.length) : '';
    if (/^[^/]+\/Chart\.yaml$/.test(path)) {
      names.add(path.slice(0, path.indexOf('/')));
      names.add(textAt((await documentsOf(context, entry)).items, 0, 'value', 'name'));
    } else if (/^[^/]+\.tgz$/.test(path)) {
      const [, name] = /^(.+?)-v?\d+\.\d+.*\.tgz$/.exec(path) ?? [];
      // What is wrong with an archive comes out when Helm loads it.
      const packaged = name
        ? { name }
        : await context.files
            .read(entry)
            .then(identityOf)
            .catch(() => undefined);
      if (packaged) names.add(packaged.name);
    }
  }
  return names;
}
