import { availableParallelism } from 'node:os';
import { posix } from 'node:path';
import pLimit from 'p-limit';
import { textAt } from '../api/fault.ts';
import { groupOf } from '../api/object.ts';
import { errorIn, formatProblem } from '../api/problem.ts';
import { YamlError } from '../api/yaml/limits.ts';
import { toYaml } from '../api/yaml.ts';
import { obtain } from '../lib/collections.ts';
import { isToolSettings } from '../source/check/catalog.ts';
import { CONFIG_NAME } from '../source/config.ts';
import { itemsOf } from '../source/documents.ts';
import { asUnreadable, baseOf, Files, isWithin, joined, parentOf, Unreadable } from '../source/files.ts';
import { MAX_FILES, tooManyFiles } from '../source/limits.ts';
import { Reader } from '../source/reader.ts';
import { KUSTOMIZATION_NAMES, MANIFEST_NAME } from '../source/scan.ts';
import { decode } from '../source/text.ts';
import type { Tree, TreeEntry } from '../source/tree.ts';
import { ClusterList } from './clusters.ts';
import { listAt, mapAt } from './fields.ts';
import type { GitIdentity } from './identity.ts';
import { NotCarried, Remarks, type SourceSettings, type Trial } from './proposal.ts';

export interface WrittenObject {
  /** From the root of the repository, as all paths here are. */
  readonly path: string;
  readonly value: unknown;
}

const HIDDEN = /(^|\/)(\.|node_modules\/)/;
const WITHOUT_KEY = 'These give more with their SOPS key, which is not used here. What it hides was not followed.';
const UNREADABLE = 'These documents cannot be read, so what they declare was not followed.';
const NEEDS_DOWNLOAD = /pass --allow-remote-bases|only chart repositories that/;

export const isOfKind = (value: unknown, group: string, ...kinds: string[]) =>
  groupOf(textAt(value, 'apiVersion')) === group && kinds.includes(textAt(value, 'kind'));

/** What a repository holds, and all that `berth init` learns of it on the way. */
export class Inventory {
  /** The objects in its files as they are written, outside of charts. */
  readonly written: WrittenObject[] = [];
  /** The folders that have a Chart.yaml, and lie in no other that has. */
  readonly charts: string[] = [];
  readonly kustomizations: string[] = [];
  readonly clusters = new ClusterList();
  readonly notCarried = new Remarks();
  readonly toCheck = new Remarks();
  readonly #reader = new Reader();
  readonly #trials = new Map<string, Promise<Trial>>();
  readonly #limit = pLimit(Math.min(4, availableParallelism()));

  private constructor(
    readonly files: Files,
    readonly identity: GitIdentity,
  ) {}

  static async take(tree: Tree, folder: string, identity: GitIdentity): Promise<Inventory> {
    const files = new Files(tree, await tree.list());
    if (files.entries.length > MAX_FILES) throw tooManyFiles();
    await files.enter(folder);
    const inventory = new Inventory(files, identity);
    const paths = files.under(files.folder).flatMap(({ path }) => (HIDDEN.test(files.name(path)) ? [] : path));
    const charts = paths.filter((path) => baseOf(path) === 'Chart.yaml').map(parentOf);
    inventory.charts.push(...charts.filter((chart) => !charts.some((one) => one !== chart && isWithin(chart, one))));
    for (const path of paths.sort()) {
      if (inventory.charts.some((chart) => isWithin(path, chart))) continue;
      if (KUSTOMIZATION_NAMES.includes(baseOf(path))) inventory.kustomizations.push(parentOf(path));
      else if (MANIFEST_NAME.test(path)) await inventory.#takeFile(path);
    }
    return inventory;
  }

  /** A broken document may be an Application or a Kustomization, which no build would then miss. */
  async #takeFile(path: string): Promise<void> {
    const text = await this.text(path);
    for (const item of itemsOf(text)) {
      if (!(item instanceof YamlError)) {
        if (isObject(item.value)) this.written.push({ path, value: item.value });
      } else if (text.includes('apiVersion')) {
        this.notCarried.add(UNREADABLE, formatProblem(errorIn(this.files.name(path), item.reason, item.line)));
      }
    }
  }

  /** Empty for a file that is missing or cannot be read. A build that needs it says why. */
  async text(path: string): Promise<string> {
    const place = await this.files.resolve('', path);
    const bytes = place.type === 'file' ? await this.files.read(place.entry).catch(asUnreadable) : undefined;
    return !bytes || bytes instanceof Unreadable ? '' : decode(bytes);
  }

  async documents(path: string): Promise<unknown[]> {
    return [...itemsOf(await this.text(path))].flatMap((item) => (item instanceof YamlError ? [] : [item.value]));
  }

  async has(folder: string, ...names: string[]): Promise<boolean> {
    const places = await Promise.all(names.map((name) => this.files.resolve(folder, name)));
    return places.some(({ type }) => type === 'file' || type === 'folder');
  }

  /** A folder that Flux or Argo CD names, which both take from the root of the repository. */
  async folderAt(path: string): Promise<string> {
    const place = await this.files.resolve('', posix.join('.', path));
    if (place.type !== 'folder') throw new NotCarried(`Its path ${path} ${this.files.whyNot(place)}`);
    return place.path;
  }

  /** The `components` among some fields, under the `ignoreMissingComponents` that both tools have. */
  async components(folder: string, fields: Record<string, unknown>): Promise<unknown[]> {
    const all = listAt(fields, 'components');
    const exist = await Promise.all(all.map((component) => this.has(folder, textAt(component))));
    return all.filter((_, index) => exist[index] || !fields.ignoreMissingComponents);
  }

  /** The entry for an image in a folder's own kustomization. Empty if there is none. */
  async ownImage(folder: string, name: string): Promise<Record<string, unknown>> {
    const documents = await Promise.all(KUSTOMIZATION_NAMES.map((file) => this.documents(joined(folder, file))));
    return mapAt(listAt(documents.flat()[0], 'images').find((image) => textAt(image, 'name') === name));
  }

  /** A path as berth.yaml has it. */
  shown(path: string): string {
    return path === this.files.folder ? '.' : this.files.name(path);
  }

  /** Reads one source with the very reader that a plan uses. `others` are those that it takes variables from. */
  try(id: string, settings: SourceSettings, others: readonly (SourceSettings & { name: string })[] = []) {
    // Without others nothing refers to it, and the same settings under any name give the same result.
    const name = settings.postBuild?.substituteFrom ? id : 'tried';
    const text = toYaml({ ignore: ['*'], sources: [{ name, ...settings }, ...others] });
    return obtain(this.#trials, text, () => this.#limit(() => this.#read(name, text)));
  }

  async #read(name: string, text: string): Promise<Trial> {
    const { files } = this;
    const config: TreeEntry = { path: joined(files.folder, 'berth.yaml'), type: 'file', id: text };
    const entries = [config, ...files.entries.filter(({ path }) => !CONFIG_NAME.test(files.name(path)))];
    const read = async (entry: TreeEntry) => (entry === config ? Buffer.from(text) : files.tree.read(entry));
    // With no chart repository allowed, a trial reaches no host, and says so where it would have to.
    const options = { folder: files.folder || '.', allowedChartRepos: [] };
    const repository = await this.#reader.read({ list: async () => entries, read }, options);
    const [errors = [], warnings = []] = ['error', 'warning'].map((wanted) =>
      repository.problems
        .filter(({ severity }) => severity === wanted)
        .map((problem) => formatProblem(problem).replace(/^berth\.yaml:\d+ (sources\[\d+\][. ])?/, '')),
    );
    // A program that is missing or ran out of time says nothing about the source.
    if (repository.transient) throw new Error(errors[0] ?? 'The repository could not be read.');
    if (repository.incomplete?.length) this.toCheck.add(WITHOUT_KEY, ...repository.incomplete);
    return {
      objects: repository.objects.filter(({ sourceName }) => sourceName === name),
      errors: errors.filter((error) => !NEEDS_DOWNLOAD.test(error)),
      warnings,
      files: [...(repository.origins?.get(name)?.keys() ?? []), ...(repository.parts?.keys() ?? [])],
      isRemote: errors.some((error) => NEEDS_DOWNLOAD.test(error)),
    };
  }
}

function isObject(value: unknown): boolean {
  const [apiVersion, kind] = [textAt(value, 'apiVersion'), textAt(value, 'kind')];
  return !!apiVersion && !!kind && !isToolSettings(apiVersion, kind);
}
