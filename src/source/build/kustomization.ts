import { posix } from 'node:path';
import { type Fault, formatFault, quoted, wrongType } from '../../api/fault.ts';
import { isRecord } from '../../api/object.ts';
import { errorIn, type Problem } from '../../api/problem.ts';
import { didYouMean } from '../../api/suggest.ts';
import { lineIn } from '../../api/yaml/documents.ts';
import { YamlError } from '../../api/yaml/limits.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { toYamlDocuments } from '../../api/yaml.ts';
import { scrubUrls } from '../../lib/redact.ts';
import { yieldIfDue } from '../../lib/yield.ts';
import { itemsOf, type YamlDocument } from '../documents.ts';
import { joined } from '../files.ts';
import { type Amendment, amended } from './amendment.ts';
import { type KustomizeChart, takeHelmCharts } from './helm-charts.ts';
import { type BuildContext, documentsOf, type Input } from './inputs.ts';
import { outsidePath } from './outside.ts';
import { kustomizationNames, pluginSettings } from './plugins.ts';
import {
  BUILT_IN_REFERENCES,
  folded,
  isBuiltIn,
  KUSTOMIZATION_FIELDS,
  KUSTOMIZATION_REFERENCES,
  looksInline,
  looksRemote,
  referencesAt,
  type Use,
} from './references.ts';

type Complain = (path: Path, text: string) => void;

/** kustomize opens as a path or a URL what it cannot read as YAML. This in front makes it neither. */
const INLINE = '# inline\n';
const KNOWN_FIELDS = new Set(KUSTOMIZATION_FIELDS.map(folded));
const FORMS = { env: 'text', data: 'bytes' } as Partial<Record<Use, Input['form']>>;
/** kustomize takes no absolute path for a base, and the scratch folder's depth is not known yet. */
const UP_TO_ROOT = '../'.repeat(64);

/**
 * One kustomization, checked for all that it makes kustomize open. kustomize is given `value`, in which every path
 * has been resolved, and never the file: it cannot then read the text in some other way than the check did.
 */
export class Kustomization {
  readonly problems: Problem[] = [];
  readonly inputs = new Map<string, Input>();
  /** The folders of its bases and components. */
  readonly includes = new Set<string>();
  value: Record<string, unknown> = {};
  /** Its `helmCharts`, which are not in `value`. */
  charts: readonly KustomizeChart[] = [];
  /** Whether it reaches what is in no tree: a URL, or a path outside. */
  reachesOut = false;
  runsPlugins = false;
  path: string;

  private constructor(
    private readonly context: BuildContext,
    readonly folder: string,
  ) {
    this.path = joined(folder, 'kustomization.yaml');
  }

  /** The kustomizations of these folders and all that they include, by folder. `amendment` is for the first. */
  static async load(
    context: BuildContext,
    folders: readonly string[],
    amendment?: Amendment,
  ): Promise<Map<string, Kustomization>> {
    const all = new Map<string, Kustomization>();
    const wanted = new Set(folders);
    for (const folder of wanted) {
      const kustomization = new Kustomization(context, folder);
      if (amendment && all.size === 0) await kustomization.#amend(amendment);
      else await kustomization.#read();
      all.set(folder, kustomization);
      for (const included of kustomization.includes) wanted.add(included);
      await yieldIfDue();
    }
    return all;
  }

  get name(): string {
    return this.context.files.name(this.path);
  }

  get isComponent(): boolean {
    return this.value.kind === 'Component';
  }

  /** Itself, and what it includes at any depth. */
  closure(all: ReadonlyMap<string, Kustomization>): Kustomization[] {
    const parts = new Set<Kustomization>([this]);
    for (const part of parts) for (const folder of part.includes) parts.add(all.get(folder) ?? this);
    return [...parts];
  }

  async #read(): Promise<void> {
    const item = await this.#document();
    if (!item) return;
    const complain: Complain = (path, text) => this.#fail(formatFault({ path, text }), lineIn(item.position, path));
    if (!isRecord(item.value)) return complain([], `The file ${wrongType('a map', item.value)}`);
    this.value = structuredClone(item.value);
    for (const key of Object.keys(this.value)) {
      if (!KNOWN_FIELDS.has(folded(key))) complain([key], `is not a field.${didYouMean(key, KUSTOMIZATION_FIELDS)}`);
    }
    const problemAt = (fault: Fault) => errorIn(this.name, formatFault(fault), lineIn(item.position, fault.path));
    this.charts = await takeHelmCharts(this, this.context, problemAt);
    await this.#check(this.value, complain);
  }

  async #amend({ settings, resources, problemAt }: Amendment): Promise<void> {
    const complain: Complain = (path, text) => void this.problems.push(problemAt({ path, text }));
    if (resources) {
      this.value = { resources: [...resources] };
      await this.#check(this.value, (_, text) => complain([], text));
    } else await this.#read();
    const added = structuredClone(settings);
    await this.#check(added, complain);
    this.value = amended(this.value, added);
  }

  async #check(value: object, complain: Complain): Promise<void> {
    for (const { text, path } of referencesAt(value, 'patches.*.patch', 'patchesJson6902.*.patch')) {
      checkInline(text, (why) => complain(path, why));
    }
    await this.#resolveAll(value, KUSTOMIZATION_REFERENCES, complain);
  }

  async #document(): Promise<YamlDocument | undefined> {
    const { files } = this.context;
    const [name, other] = await kustomizationNames(this.context, this.folder);
    if (name) this.path = joined(this.folder, name);
    const place = await files.resolve('', this.path);
    if (other) return this.#fail(`has ${other} beside it, and kustomize takes only one. Remove the other.`);
    if (place.type !== 'file') return this.#fail(files.whyNot(place));
    const { items, problems } = await documentsOf(this.context, place.entry);
    this.problems.push(...problems);
    if (items[1])
      return this.#fail('A second document starts here. Remove the --- line above it.', lineIn(items[1].position));
    return items[0] ?? (problems.length > 0 ? undefined : this.#fail('is empty. Give it resources, or delete it.'));
  }

  async #resolveAll(value: unknown, uses: Record<string, Use>, complain: Complain): Promise<void> {
    for (const [pattern, use] of Object.entries(uses)) {
      for (const { text, path, replace } of referencesAt(value, pattern)) {
        const refuse = (why: string) => complain(path, why);
        const secret = /^secret/i.test(pattern) || (isRecord(value) && value.kind === 'SecretGenerator');
        if (use === 'plugin') replace(await this.#plugin(text, refuse));
        else if (use === 'patch' && looksInline(text)) replace(inlinePatch(text, refuse));
        else if (use === 'data') {
          const [, key = posix.basename(text), source = ''] = /^(?:([^=]*)=)?(.*)$/s.exec(text) ?? [];
          replace(`${key}=${await this.#resolve(source, use, refuse, secret)}`);
        } else replace(await this.#resolve(text, use, refuse, secret));
      }
    }
  }

  /** Takes in what a reference leads to, and gives the reference that leads there in the scratch folder. */
  async #resolve(text: string, use: Use, refuse: (why: string) => void, secret = false): Promise<string> {
    const { files, options } = this.context;
    const place = await files.resolve(this.folder, text);
    const refused = (why: string) => {
      refuse(`${quoted(scrubUrls(text))} ${why}`);
      return text;
    };
    if (place.type === 'file') {
      const form = this.inputs.get(place.path)?.form === 'bytes' ? 'bytes' : (FORMS[use] ?? 'yaml');
      this.inputs.set(place.path, { entry: place.entry, form, secret });
    } else if (place.type === 'folder' && (use === 'resource' || use === 'plugin')) {
      if ((await kustomizationNames(this.context, place.path)).length === 0)
        return refused('has no kustomization.yaml.');
      this.includes.add(place.path);
    } else if (place.type === 'missing' && looksRemote(text)) {
      this.reachesOut = true;
      return options.allowRemoteBases
        ? text
        : refused('is remote. Copy it into the repository, or pass --allow-remote-bases.');
    } else if (place.type === 'outside') {
      this.reachesOut = true;
      const outside = outsidePath(this.context, place);
      return 'why' in outside ? refused(outside.why) : UP_TO_ROOT + outside.path.slice(1);
    } else return refused(files.whyNot(place));
    // The leading ./ keeps a folder named like a host from being taken for one.
    return `./${posix.relative(`/${this.folder}`, `/${place.path}`)}`;
  }

  /** Built-in plugins' settings name files too, so they are checked and written in place. */
  async #plugin(text: string, refuse: (why: string) => void): Promise<string> {
    const { files, options } = this.context;
    const found = await pluginSettings(this.context, this.folder, text);
    this.problems.push(...found.problems);
    for (const entry of found.files) this.inputs.set(entry.path, { entry, form: 'yaml' });
    for (const folder of found.folders) this.includes.add(folder);
    if (found.values?.every(isBuiltIn)) {
      const values = structuredClone(found.values);
      for (const value of values) {
        await this.#resolveAll(value, BUILT_IN_REFERENCES, (path, why) =>
          refuse(`has a plugin whose ${formatFault({ path, text: why })}`),
        );
      }
      return INLINE + toYamlDocuments(values);
    }
    const before = this.problems.length;
    const reference = looksInline(text) ? text : await this.#resolve(text, 'plugin', refuse);
    if (!options.allowExec && this.problems.length === before) {
      refuse('may run a plugin, which is a program that the repository names. To let it, pass --allow-exec.');
    }
    this.runsPlugins = true;
    // A plugin's own files are not declared anywhere.
    for (const entry of options.allowExec ? files.under(this.folder) : []) {
      if (entry.type === 'file' && !this.inputs.has(entry.path)) this.inputs.set(entry.path, { entry, form: 'bytes' });
    }
    return reference;
  }

  #fail(message: string, line?: number): undefined {
    this.problems.push(errorIn(this.name, message, line));
  }
}

function inlinePatch(text: string, refuse: (why: string) => void): string {
  checkInline(text, refuse);
  if (text.split('/').includes('..')) refuse('holds "/../" in an inline patch. Move the patch to a file.');
  return INLINE + text;
}

function checkInline(text: string, refuse: (why: string) => void): void {
  for (const item of itemsOf(text)) {
    if (item instanceof YamlError) refuse(`cannot be read. ${item.reason}`);
  }
}
