import { errorIn, type Problem } from '../api/problem.ts';
import { LOCK_NAME } from './charts/lock.ts';
import { CONFIG_NAME } from './config.ts';
import { asUnreadable, baseOf, below, type Files, isWithin, parentOf } from './files.ts';
import type { TreeEntry } from './tree.ts';

export const MANIFEST_NAME = /\.(ya?ml|json)$/i;
export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
const UNLISTED_CHART = 'in a chart that berth.yaml does not list';
const HIDDEN = /(?:^|\/)(?:\.|node_modules\/)/;

/** A manifest under a kustomization that does not name it. */
export interface Unlisted {
  readonly entry: TreeEntry;
  readonly kustomization: string;
}

/** Sorts a folder's entries by their names alone, following links that stay inside the repository. */
export class FileScan {
  /** The files that may be read, by their real paths. A link's own name decides whether it is taken for a manifest. */
  readonly #visible: { entry: TreeEntry; isManifest: boolean }[] = [];
  /** Why entries are not read, by path. */
  readonly #passedOver = new Map<string, string>();
  readonly problems: Problem[] = [];
  /** Folders with a kustomization, and those with a Chart.yaml, each with that file's path. */
  readonly kustomizations = new Map<string, string>();
  readonly #charts = new Map<string, string>();
  readonly #links: TreeEntry[] = [];

  constructor(
    private readonly files: Files,
    /** Absent for a source that has only charts. */
    private readonly folder: string | undefined,
    private readonly ignores: (name: string) => boolean,
    /** The paths that are a source's, and so none of the root's business. */
    private readonly isClaimed: (path: string) => boolean = () => false,
  ) {}

  async run(): Promise<this> {
    const { folder } = this;
    if (folder === undefined) return this;
    for (const entry of this.files.under(folder)) this.#sort(entry, below(folder, entry.path));
    if (this.#links.length === 0) return this;
    const manifests = this.#visible.filter((file) => file.isManifest).map((file) => file.entry);
    const reached = new Set([...this.#links, ...manifests]);
    // Following a link may find more, which this loop then meets.
    for (const link of this.#links) {
      await this.#follow(link, reached).catch((error) => this.problems.push(asUnreadable(error).problem));
    }
    return this;
  }

  isInChart(folder: string): boolean {
    return this.#charts.has(folder) || (folder !== '' && this.isInChart(parentOf(folder)));
  }

  /** The kustomization in whose folder another one lies. */
  kustomizationAround(folder: string): string | undefined {
    if (folder === '') return undefined;
    return this.kustomizations.get(parentOf(folder)) ?? this.kustomizationAround(parentOf(folder));
  }

  /** The files to read raw, and why the others are not. What a build took in is in neither list. */
  divide(inputs: ReadonlyMap<string, string>) {
    const manifests: TreeEntry[] = [];
    const unlisted: Unlisted[] = [];
    const reasons = new Map(this.#passedOver);
    const parts = new Map<string, string>();
    for (const [path, owner] of inputs) {
      const name = this.files.name(path);
      if (name !== owner) parts.set(name, owner);
    }
    for (const { entry, isManifest } of this.#visible) {
      const owner = this.#ownerOf(entry.path);
      if (inputs.has(entry.path)) continue;
      if (owner && isManifest) parts.set(this.files.name(entry.path), this.files.name(owner));
      if (owner?.endsWith('Chart.yaml')) reasons.set(entry.path, UNLISTED_CHART);
      else if (!isManifest) reasons.set(entry.path, 'not YAML or JSON');
      else if (owner) unlisted.push({ entry, kustomization: this.files.name(owner) });
      else manifests.push(entry);
    }
    for (const { entry, kustomization } of unlisted) reasons.set(entry.path, `not listed in ${kustomization}`);
    for (const path of this.#charts.values()) reasons.set(path, UNLISTED_CHART);
    for (const [folder, path] of this.kustomizations) {
      reasons.set(path, this.isInChart(folder) ? UNLISTED_CHART : 'a kustomization that is not built');
      if (!inputs.has(path)) parts.set(this.files.name(path), this.files.name(path));
    }
    const skipped = [...reasons]
      .filter(([path]) => !inputs.has(path))
      .map(([path, reason]) => ({ file: this.files.name(path), reason }));
    return { manifests, skipped, unlisted, parts };
  }

  /** The nearest kustomization or chart above a path. */
  #ownerOf(path: string): string | undefined {
    if (this.kustomizations.size + this.#charts.size === 0) return undefined;
    for (let folder = parentOf(path); ; folder = parentOf(folder)) {
      const owner = this.#charts.get(folder) ?? this.kustomizations.get(folder);
      if (owner || folder === '') return owner;
    }
  }

  #sort(entry: TreeEntry, name: string): void {
    const { path, type } = entry;
    if (this.isClaimed(path)) return;
    const base = baseOf(name);
    if (HIDDEN.test(name)) this.#passedOver.set(path, name.includes('node_modules/') ? 'in node_modules' : 'hidden');
    else if (this.ignores(name)) this.#passedOver.set(path, 'ignored by berth.yaml');
    else if (type === 'submodule') {
      this.#passedOver.set(path, 'a Git submodule');
      const message =
        'is a Git submodule, whose files are not read. To silence this, list it under ignore in berth.yaml.';
      this.problems.push({ severity: 'warning', file: this.files.name(path), message });
    } else if (KUSTOMIZATION_NAMES.includes(base)) this.kustomizations.set(parentOf(path), path);
    else if (base === 'Chart.yaml') this.#charts.set(parentOf(path), path);
    else if (CONFIG_NAME.test(name) || name === LOCK_NAME) return;
    else if (/^kustomization\.ya?ml$/i.test(base)) {
      const message =
        'is not a name that kustomize knows, so its folder would be read raw. Name it kustomization.yaml.';
      this.problems.push(errorIn(this.files.name(path), message));
    } else if (type === 'symlink') this.#links.push(entry);
    else this.#visible.push({ entry, isManifest: MANIFEST_NAME.test(base) });
  }

  async #follow(link: TreeEntry, reached: Set<TreeEntry>): Promise<void> {
    const { files } = this;
    const name = files.name(link.path);
    const place = await files.resolve('', link.path);
    const owned = this.#ownerOf(link.path) !== undefined;
    if (place.type !== 'file' && place.type !== 'folder') {
      const why = place.type === 'bad link' ? 'leaves the repository or loops.' : files.whyNot(place);
      const message = `is a symbolic link whose target ${why} It is not read.`;
      const severity = MANIFEST_NAME.test(name) ? 'error' : 'warning';
      this.#passedOver.set(link.path, 'a symbolic link that cannot be followed');
      if (!owned) this.problems.push({ severity, file: name, message });
      return;
    }
    this.#passedOver.set(link.path, `a symbolic link to ${files.name(place.path)}`);
    // A link to a folder above itself would pull in all of the source's neighbours.
    if (owned || isWithin(link.path, place.path) || (place.type === 'file' && !MANIFEST_NAME.test(name))) return;
    for (const entry of place.type === 'file' ? [place.entry] : files.under(place.path)) {
      if (reached.has(entry)) continue;
      reached.add(entry);
      this.#passedOver.delete(entry.path);
      if (place.type === 'file') this.#visible.push({ entry, isManifest: true });
      else this.#sort(entry, below(this.folder ?? '', link.path) + entry.path.slice(place.path.length));
    }
  }
}
