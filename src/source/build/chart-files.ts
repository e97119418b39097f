import { errorIn, type Problem } from '../../api/problem.ts';
import { sumOf } from '../../lib/collections.ts';
import { unpack } from '../charts/archive.ts';
import { type ChartReference, describeChart } from '../charts/reference.ts';
import { type ChartProblemAt, type WantedChart, whyUnavailable } from '../charts/remote.ts';
import { below, isWithin, type Place } from '../files.ts';
import { MAX_FILES, tooManyFiles } from '../limits.ts';
import { type ChartDependency, missingDependencies } from './dependencies.ts';
import type { BuildContext, Input, Staging } from './inputs.ts';

const MAX_DEPTH = 20;

/** One chart as Helm is given it: files of the repository, and archives that are yet to be fetched. */
export class ChartFiles {
  readonly inputs = new Map<string, Input>();
  readonly problems: Problem[] = [];
  /** By path in the scratch folder. The chart itself is unpacked there, and a dependency stays an archive. */
  readonly #remote = new Map<string, WantedChart>();

  constructor(
    protected readonly context: BuildContext,
    /** Its folder in the scratch folder. */
    readonly target: string,
  ) {}

  /** Equal for equal archives. */
  get remoteKey(): unknown {
    return [...this.#remote].map(([at, { repo, chart, version, digest }]) => [at, repo, chart, version, digest]);
  }

  addRemote(reference: ChartReference, problemAt: ChartProblemAt): void {
    const wanted = this.context.charts.want(reference, problemAt, this.problems);
    if (wanted) this.#remote.set(this.target, wanted);
  }

  /** Adds a chart of the repository, and the charts that it depends on, as helm dependency build would. */
  async addLocal(folder: string, target = this.target, above: string[] = []): Promise<void> {
    await this.#addFolder(folder, target, []);
    const missing = await missingDependencies(this.context, this.inputs, target, this.problems);
    for (const dependency of missing) {
      const { repo, chart, version, problemAt } = dependency;
      if (repo.startsWith('file://')) await this.#addNeighbour(dependency, folder, target, above);
      else {
        const wanted = this.context.charts.want({ repo, chart, version }, problemAt, this.problems);
        if (wanted) this.#remote.set(`${target}/charts/${chart}-${wanted.version}.tgz`, wanted);
      }
    }
  }

  /** Fetches the archives into `staging`, and gives what stood in the way. */
  async fetchInto({ contents }: Staging): Promise<Problem[]> {
    const problems: Problem[] = [];
    for (const [staged, wanted] of this.#remote) {
      try {
        const archive = await this.context.charts.archiveOf(wanted);
        if (staged !== this.target) contents.set(staged, archive);
        else for (const [name, bytes] of await unpack(archive)) contents.set(`${staged}/${name}`, bytes);
        // Helm applies it to a folder and not to an archive.
        if (staged === this.target) contents.delete(`${staged}/.helmignore`);
      } catch (error) {
        problems.push(whyUnavailable(wanted, error));
      }
      // Each archive is bounded, but a build may name any number of them.
      const bytes = sumOf([...contents.values()], ({ length }) => length);
      this.context.budget.forBuild(`a build with ${describeChart(wanted)}`).spend({ bytes });
    }
    return problems;
  }

  async #addNeighbour({ repo, chart, refuse }: ChartDependency, folder: string, target: string, above: string[]) {
    const { files } = this.context;
    const place = await files.resolve(folder, repo.slice('file://'.length));
    const circular = [...above, folder].includes(place.path) || above.length > MAX_DEPTH;
    const inside = `${target}/charts/${chart}`;
    if (place.type !== 'folder') refuse(files.whyNot(place));
    else if (circular) refuse('depends on this chart in turn.');
    else if (!/^\w[\w.-]*$/.test(chart)) refuse('has a name that Helm does not allow.');
    // One chart may be named under several aliases.
    else if (!this.inputs.has(`${inside}/Chart.yaml`)) await this.addLocal(place.path, inside, [...above, folder]);
  }

  async #addFolder(folder: string, target: string, links: string[]): Promise<void> {
    const { files } = this.context;
    for (const entry of files.under(folder)) {
      const staged = `${target}/${below(folder, entry.path)}`;
      const refuse = (place: Place) => this.problems.push(errorIn(files.name(entry.path), files.whyNot(place)));
      const place = entry.type === 'file' ? ({ type: 'file', entry } as const) : await files.resolve('', entry.path);
      if (place.type === 'file')
        this.inputs.set(staged, { entry: place.entry, form: formOf(below(this.target, staged)) });
      else if (place.type !== 'folder') refuse(place);
      else if (links.includes(entry.path) || links.length >= MAX_DEPTH || isWithin(entry.path, place.path)) {
        refuse({ type: 'bad link', path: entry.path });
      } else await this.#addFolder(place.path, staged, [...links, entry.path]);
      if (this.inputs.size + this.problems.length > MAX_FILES) throw tooManyFiles();
    }
  }
}

/** Any other file may be wanted byte for byte, through .Files. */
function formOf(path: string): Input['form'] {
  const inChart = path.replace(/^(charts\/[^/]+\/)*/, '');
  if (/^((Chart|values|requirements)\.yaml|(Chart|requirements)\.lock|crds\/.*\.ya?ml)$/.test(inChart)) return 'yaml';
  return /^(templates\/|\.helmignore$|values\.schema\.json$)/.test(inChart) ? 'text' : 'bytes';
}
