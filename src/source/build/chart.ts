import fs from 'node:fs/promises';
import path from 'node:path';
import type { ListedChart } from '../../api/chart.ts';
import { type Fault, quoted } from '../../api/fault.ts';
import type { Problem } from '../../api/problem.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { scrubUrls } from '../../lib/redact.ts';
import { canonicalRepo } from '../charts/reference.ts';
import { baseOf, joined } from '../files.ts';
import { ChartFiles } from './chart-files.ts';
import type { BuildContext } from './inputs.ts';
import { outsidePath } from './outside.ts';

const CHART_FOLDER = 'chart';

/** A listed chart with its files found. Paths for Helm lead from the scratch folder, or are absolute if outside. */
export class Chart extends ChartFiles {
  /** Its Chart.yaml, as it is shown. A remote chart's files are shown under its address. */
  name = 'berth.yaml';
  release = '';
  location = CHART_FOLDER;
  readonly valuesFiles: string[] = [];
  readonly fileParameters: { name: string; file: string }[] = [];

  constructor(
    context: BuildContext,
    readonly listed: ListedChart,
    private readonly problemAt: (fault: Fault) => Problem,
  ) {
    super(context, CHART_FOLDER);
  }

  async load(): Promise<this> {
    const { listed } = this;
    const { repo, chart, version } = listed;
    if (repo !== undefined && chart !== undefined) {
      this.name = `${canonicalRepo(repo)}/${chart}/Chart.yaml`;
      this.release = listed.release ?? chart;
      this.addRemote({ repo, chart, version }, this.problemAt);
    } else await this.#loadFolder(listed.path ?? '');
    for (const [index, reference] of listed.valuesFiles?.entries() ?? []) {
      this.valuesFiles.push(await this.#addFile(reference, ['valuesFiles', index], `values-${index}.yaml`, 'yaml'));
    }
    for (const [index, { name, path: reference }] of listed.fileParameters?.entries() ?? []) {
      const file = await this.#addFile(reference, ['fileParameters', index, 'path'], `parameter-${index}`, 'bytes');
      this.fileParameters.push({ name, file });
    }
    return this;
  }

  async #addFile(reference: string, field: Path, staged: string, form: 'yaml' | 'bytes'): Promise<string> {
    const found = await this.#find(reference, field, 'file');
    if (typeof found === 'object' && found.type === 'file') this.inputs.set(staged, { entry: found.entry, form });
    return typeof found === 'string' ? found : staged;
  }

  /** Helm names a template from the chart's name, which need not be its folder's. */
  fileOf(template: string): string {
    const input = this.inputs.get(template.replace(/^[^/]*/, CHART_FOLDER));
    if (input) return this.context.files.name(input.entry.path);
    const [, inChart] = /^[^/]+\/(.+)$/.exec(template) ?? [];
    return this.listed.repo && inChart ? this.name.slice(0, -'Chart.yaml'.length) + inChart : this.name;
  }

  async #loadFolder(reference: string): Promise<void> {
    const folder = await this.#find(reference, ['path'], 'folder', 'Chart.yaml');
    if (typeof folder === 'string') this.location = folder;
    else if (folder) {
      this.name = this.context.files.name(joined(folder.path, 'Chart.yaml'));
      await this.addLocal(folder.path);
    }
    // A chart at the root has no folder name that a commit and a clone would agree on.
    this.release =
      this.listed.release ?? (baseOf(typeof folder === 'string' ? folder : (folder?.path ?? '')) || 'release');
  }

  async #find(reference: string, field: Path, type: 'file' | 'folder', mustContain = '') {
    const { files } = this.context;
    const refuse = (why: string) =>
      void this.problems.push(this.problemAt({ path: field, text: `${quoted(scrubUrls(reference))} ${why}` }));
    const place = await files.resolve(files.folder, reference);
    if (place.type === 'outside') {
      const outside = outsidePath(this.context, place);
      if ('why' in outside) return refuse(outside.why);
      const exists = await fs.stat(path.join(outside.path, mustContain)).catch(() => undefined);
      return exists ? outside.path : refuse('does not exist.');
    }
    if (reference.includes('://')) {
      return refuse(`is remote. ${type === 'file' ? 'Copy it into the repository' : 'Give repo and chart instead'}.`);
    }
    if (place.type !== type) return refuse(files.whyNot(place));
    const complete = !mustContain || (await files.resolve(place.path, mustContain)).type === 'file';
    return complete ? place : refuse(`has no ${mustContain}.`);
  }
}
