import fs from 'node:fs/promises';
import path from 'node:path';
import type { ListedChart } from '../../api/chart.ts';
import { each, type Fault, quoted, textAt } from '../../api/fault.ts';
import { errorIn, type Problem } from '../../api/problem.ts';
import { lineIn } from '../../api/yaml/documents.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { baseOf, isWithin, joined, type Place } from '../files.ts';
import { MAX_FILES, tooManyFiles } from '../limits.ts';
import { type BuildContext, documentsOf, type Input } from './inputs.ts';
import { outsidePath } from './outside.ts';

const CHART_FOLDER = 'chart';
const MAX_DEPTH = 20;

/** A listed chart with its files found. Paths for Helm lead from the scratch folder, or are absolute if outside. */
export class Chart {
  /** Its Chart.yaml, as it is shown. */
  name = 'berth.yaml';
  release = '';
  location = CHART_FOLDER;
  readonly valuesFiles: string[] = [];
  readonly inputs = new Map<string, Input>();
  readonly problems: Problem[] = [];

  constructor(
    private readonly context: BuildContext,
    readonly listed: ListedChart,
    private readonly problemAt: (fault: Fault) => Problem,
  ) {}

  async load(): Promise<this> {
    const { listed, context } = this;
    const folder = await this.#find(listed.path ?? listed.repo ?? '', ['path'], 'folder', 'Chart.yaml');
    if (typeof folder === 'string') this.location = folder;
    else if (folder) {
      this.name = context.files.name(joined(folder.path, 'Chart.yaml'));
      await this.#addChart(folder.path, CHART_FOLDER, []);
    }
    // A chart at the root has no folder name that a commit and a clone would agree on.
    this.release = listed.release ?? (baseOf(typeof folder === 'string' ? folder : (folder?.path ?? '')) || 'release');
    for (const [index, reference] of listed.valuesFiles?.entries() ?? []) {
      const found = await this.#find(reference, ['valuesFiles', index], 'file');
      this.valuesFiles.push(typeof found === 'string' ? found : `values-${index}.yaml`);
      if (typeof found === 'object' && found.type === 'file') {
        this.inputs.set(`values-${index}.yaml`, { entry: found.entry, form: 'yaml' });
      }
    }
    return this;
  }

  /** Helm names a template from the chart's name, which need not be its folder's. */
  fileOf(template: string): string {
    const input = this.inputs.get(template.replace(/^[^/]*/, CHART_FOLDER));
    return input ? this.context.files.name(input.entry.path) : this.name;
  }

  async #find(reference: string, field: Path, type: 'file' | 'folder', mustContain = '') {
    const { files } = this.context;
    const refuse = (why: string) =>
      void this.problems.push(this.problemAt({ path: field, text: `${quoted(reference)} ${why}` }));
    const place = await files.resolve(files.folder, reference);
    if (place.type === 'outside') {
      const outside = outsidePath(this.context, place);
      if ('why' in outside) return refuse(outside.why);
      const exists = await fs.stat(path.join(outside.path, mustContain)).catch(() => undefined);
      return exists ? outside.path : refuse('does not exist.');
    }
    if (reference.includes('://')) return refuse('is remote. Copy it into the repository, as helm pull --untar does.');
    if (place.type !== type) return refuse(files.whyNot(place));
    const complete = !mustContain || (await files.resolve(place.path, mustContain)).type === 'file';
    return complete ? place : refuse(`has no ${mustContain}.`);
  }

  /** Adds a chart, and the charts of the repository that it names with file://, as helm dependency build would. */
  async #addChart(folder: string, target: string, above: string[]): Promise<void> {
    const { files } = this.context;
    await this.#addFolder(folder, target, []);
    const manifest = this.inputs.get(`${target}/Chart.yaml`);
    const [item] = manifest ? (await documentsOf(this.context, manifest.entry)).items : [];
    for (const [dependency, at] of each(item?.value, 'dependencies.*')) {
      const [name, repository] = [textAt(dependency, 'name'), textAt(dependency, 'repository')];
      const inside = `${target}/charts/${name}`;
      const isThere = (staged: string) =>
        isWithin(staged, inside) || (staged.startsWith(`${inside}-`) && staged.endsWith('.tgz'));
      if (!repository.startsWith('file://') || [...this.inputs.keys()].some(isThere)) continue;
      const refuse = (why: string) => {
        const file = files.name(joined(folder, 'Chart.yaml'));
        this.problems.push(
          errorIn(file, `The dependency ${quoted(repository)} ${why}`, item && lineIn(item.position, at)),
        );
      };
      const place = await files.resolve(folder, repository.slice('file://'.length));
      const circular = [...above, folder].includes(place.path) || above.length > MAX_DEPTH;
      if (place.type !== 'folder') refuse(files.whyNot(place));
      else if (circular) refuse('depends on this chart in turn.');
      else if (!/^\w[\w.-]*$/.test(name)) refuse('has a name that Helm does not allow.');
      else await this.#addChart(place.path, inside, [...above, folder]);
    }
  }

  async #addFolder(folder: string, target: string, links: string[]): Promise<void> {
    const { files } = this.context;
    for (const entry of files.under(folder)) {
      const staged = `${target}/${entry.path.slice(folder === '' ? 0 : folder.length + 1)}`;
      const refuse = (place: Place) => this.problems.push(errorIn(files.name(entry.path), files.whyNot(place)));
      const place = entry.type === 'file' ? ({ type: 'file', entry } as const) : await files.resolve('', entry.path);
      if (place.type === 'file') this.inputs.set(staged, { entry: place.entry, form: formOf(staged) });
      else if (place.type !== 'folder') refuse(place);
      else if (links.includes(entry.path) || links.length >= MAX_DEPTH || isWithin(entry.path, place.path)) {
        refuse({ type: 'bad link', path: entry.path });
      } else await this.#addFolder(place.path, staged, [...links, entry.path]);
      if (this.inputs.size + this.problems.length > MAX_FILES) throw tooManyFiles();
    }
  }
}

/** Any other file may be wanted byte for byte, through .Files. */
function formOf(staged: string): Input['form'] {
  const [, inChart = ''] = /^chart\/(?:charts\/[^/]+\/)*(.*)$/s.exec(staged) ?? [];
  if (/^((Chart|values|requirements)\.yaml|Chart\.lock|crds\/.*\.ya?ml)$/.test(inChart)) return 'yaml';
  return /^(templates\/|\.helmignore$|values\.schema\.json$)/.test(inChart) ? 'text' : 'bytes';
}
