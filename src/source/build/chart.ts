import fs from 'node:fs/promises';
import path from 'node:path';
import type { Config } from '../../api/config.ts';
import type { Problem } from '../../api/problem.ts';
import { lineIn } from '../../api/yaml/documents.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { each, type Fault, quoted, textAt } from '../check/fault.ts';
import { baseOf, isWithin, joined } from '../files.ts';
import { MAX_FILES, tooManyFiles } from '../limits.ts';
import { type BuildContext, documentsOf, type Input } from './inputs.ts';
import { outsidePath } from './outside.ts';

type ListedChart = Config['charts'][number];

export const CHART_FOLDER = 'chart';
const MAX_DEPTH = 20;

/** A listed chart with its files found. Paths for Helm lead from the scratch folder, or are absolute if outside. */
export interface Chart {
  readonly listed: ListedChart;
  /** Its Chart.yaml, as it is shown. */
  name: string;
  release: string;
  location: string;
  readonly valuesFiles: string[];
  readonly inputs: Map<string, Input>;
  readonly problems: Problem[];
}

export async function prepareChart(
  context: BuildContext,
  listed: ListedChart,
  at: (fault: Fault) => Problem,
): Promise<Chart> {
  const { files } = context;
  const chart: Chart = {
    listed,
    name: 'berth.yaml',
    release: '',
    location: CHART_FOLDER,
    valuesFiles: [],
    inputs: new Map(),
    problems: [],
  };
  const find = async (reference: string, field: Path, type: 'file' | 'folder', mustContain = '') => {
    const refuse = (why: string) => void chart.problems.push(at({ path: field, text: `${quoted(reference)} ${why}` }));
    const place = await files.resolve(files.folder, reference);
    if (place.type === 'outside') {
      const outside = outsidePath(context, place);
      if ('why' in outside) return refuse(outside.why);
      const exists = await fs.stat(path.join(outside.path, mustContain)).catch(() => undefined);
      return exists ? outside.path : refuse('does not exist.');
    }
    if (reference.includes('://')) return refuse('is remote. Copy it into the repository, as helm pull --untar does.');
    if (place.type !== type) return refuse(files.whyNot(place));
    return mustContain && (await files.resolve(place.path, mustContain)).type !== 'file'
      ? refuse(`has no ${mustContain}.`)
      : place;
  };
  const folder = await find(listed.path, ['path'], 'folder', 'Chart.yaml');
  if (typeof folder === 'string') chart.location = folder;
  else if (folder) {
    chart.name = files.name(joined(folder.path, 'Chart.yaml'));
    await addChart(context, chart, folder.path, CHART_FOLDER, []);
  }
  // A chart at the root has no folder name that a commit and a clone would agree on.
  chart.release = listed.release ?? (baseOf(typeof folder === 'string' ? folder : (folder?.path ?? '')) || 'release');
  for (const [index, reference] of listed.valuesFiles?.entries() ?? []) {
    const found = await find(reference, ['valuesFiles', index], 'file');
    chart.valuesFiles.push(typeof found === 'string' ? found : `values-${index}.yaml`);
    if (typeof found === 'object' && found.type === 'file') {
      chart.inputs.set(`values-${index}.yaml`, { entry: found.entry, form: 'yaml' });
    }
  }
  return chart;
}

/** Adds a chart, and the charts of the repository that it names with file://, as helm dependency build would. */
async function addChart(
  context: BuildContext,
  chart: Chart,
  folder: string,
  target: string,
  above: string[],
): Promise<void> {
  const { files } = context;
  await addFolder(context, chart, folder, target, []);
  const manifest = chart.inputs.get(`${target}/Chart.yaml`);
  const [item] = manifest ? (await documentsOf(context, manifest.entry)).items : [];
  for (const [dependency, at] of each(item?.value, 'dependencies.*')) {
    const [name, repository] = [textAt(dependency, 'name'), textAt(dependency, 'repository')];
    const inside = `${target}/charts/${name}`;
    const isThere = (staged: string) =>
      isWithin(staged, inside) || (staged.startsWith(`${inside}-`) && staged.endsWith('.tgz'));
    if (!repository.startsWith('file://') || [...chart.inputs.keys()].some(isThere)) continue;
    const place = await files.resolve(folder, repository.slice('file://'.length));
    const circular = [...above, folder].includes(place.path) || above.length > MAX_DEPTH;
    if (place.type === 'folder' && !circular && /^\w[\w.-]*$/.test(name)) {
      await addChart(context, chart, place.path, inside, [...above, folder]);
    } else {
      const why =
        place.type !== 'folder'
          ? files.whyNot(place)
          : circular
            ? 'depends on this chart in turn.'
            : 'has a name that Helm does not allow.';
      const file = files.name(joined(folder, 'Chart.yaml'));
      chart.problems.push({
        severity: 'error',
        file,
        line: item && lineIn(item.position, at),
        message: `The dependency ${quoted(repository)} ${why}`,
      });
    }
  }
}

async function addFolder(
  context: BuildContext,
  chart: Chart,
  folder: string,
  target: string,
  links: string[],
): Promise<void> {
  const { files } = context;
  for (const entry of files.under(folder)) {
    const staged = `${target}/${entry.path.slice(folder === '' ? 0 : folder.length + 1)}`;
    const place = entry.type === 'file' ? ({ type: 'file', entry } as const) : await files.resolve('', entry.path);
    if (place.type === 'file') chart.inputs.set(staged, { entry: place.entry, form: formOf(staged) });
    else if (
      place.type === 'folder' &&
      !links.includes(entry.path) &&
      links.length < MAX_DEPTH &&
      !isWithin(entry.path, place.path)
    ) {
      await addFolder(context, chart, place.path, staged, [...links, entry.path]);
    } else {
      const message = files.whyNot(place.type === 'folder' ? { type: 'bad link', path: entry.path } : place);
      chart.problems.push({ severity: 'error', file: files.name(entry.path), message });
    }
    if (chart.inputs.size + chart.problems.length > MAX_FILES) throw tooManyFiles();
  }
}

/** Any other file may be wanted byte for byte, through .Files. */
function formOf(staged: string): Input['form'] {
  const [, inChart = ''] = /^chart\/(?:charts\/[^/]+\/)*(.*)$/s.exec(staged) ?? [];
  if (/^((Chart|values|requirements)\.yaml|Chart\.lock|crds\/.*\.ya?ml)$/.test(inChart)) return 'yaml';
  return /^(templates\/|\.helmignore$|values\.schema\.json$)/.test(inChart) ? 'text' : 'bytes';
}
