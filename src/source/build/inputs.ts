import type { Capabilities } from '../../api/capabilities.ts';
import { digest, isRecord } from '../../api/object.ts';
import { errorIn, hasErrors, type Problem } from '../../api/problem.ts';
import { splitDocuments, withUnixLines } from '../../api/yaml/documents.ts';
import { AliasBudget, YamlError } from '../../api/yaml/limits.ts';
import { lineAt } from '../../api/yaml/syntax.ts';
import { toYamlDocuments } from '../../api/yaml.ts';
import { sumOf } from '../../lib/collections.ts';
import { Redactor } from '../../lib/redact.ts';
import { shouldYield, yieldIfDue } from '../../lib/yield.ts';
import type { RecentCache } from '../cache.ts';
import type { RemoteCharts } from '../charts/remote.ts';
import { itemsOf, type YamlDocument } from '../documents.ts';
import { asUnreadable, type Files, Unreadable } from '../files.ts';
import { MAX_ERRORS_PER_FILE, type Meter, type SizeBudget, valuesIn } from '../limits.ts';
import { encodingProblem, ParsedContents } from '../manifest.ts';
import type { ReaderOptions } from '../options.ts';
import type { Decryptor } from '../sops/decryptor.ts';
import { fillEncrypted, withFindings } from '../sops/fill.ts';
import { EncryptedInputs } from '../sops/inputs.ts';
import { decode } from '../text.ts';
import type { TreeEntry } from '../tree.ts';
import type { Asks } from './asks.ts';
import { ToolFailure, withScratch } from './tool.ts';

/** What every build of one read shares. */
export interface BuildContext {
  readonly files: Files;
  readonly options: ReaderOptions;
  readonly budget: SizeBudget;
  readonly parsed: RecentCache<Documents>;
  readonly decryptor: Decryptor;
  readonly charts: RemoteCharts;
}

/** A kustomization or a chart that is ready to be built. */
export interface Build {
  /** The file that stands for it, as it is shown. */
  readonly name: string;
  /** Equal for equal input. Absent when some of the input lies outside the tree. */
  readonly cacheKey?: string;
  readonly inputs: ReadonlyMap<string, Input>;
  /** What its charts see of a cluster. Absent for Helm's defaults. */
  readonly capabilities?: Capabilities;
  readonly run: (staging: Staging, scratch: string, meter: Meter) => Promise<ParsedContents>;
}

/** A file that a tool is given: YAML and text are saved the way that tools want them, and bytes as they are. */
export interface Input {
  readonly entry: TreeEntry;
  readonly form: 'yaml' | 'text' | 'bytes';
  readonly secret?: boolean;
}

export interface Documents {
  readonly items: readonly YamlDocument[];
  readonly problems: readonly Problem[];
  readonly bytes: number;
  readonly values: number;
}

export function keyOfInputs(settings: unknown, inputs: Iterable<[string, Input]>): string {
  return digest(JSON.stringify([settings, [...inputs].map(([path, { entry }]) => [path, entry.id])]), 40);
}

/** A file that steers a build, and so is needed on every read. Its values are shared: copy before editing. */
export async function documentsOf({ files, parsed, budget }: BuildContext, entry: TreeEntry): Promise<Documents> {
  const parse = async () => parseDocuments(files.name(entry.path), await files.read(entry));
  const documents = await parsed.obtain(entry.path, files.versionOf(entry), parse).catch(asUnreadable);
  if (documents instanceof Unreadable) return { items: [], problems: [documents.problem], bytes: 0, values: 0 };
  budget.spend(documents);
  return documents;
}

async function parseDocuments(file: string, bytes: Uint8Array): Promise<Documents> {
  const text = decode(bytes);
  const misread = encodingProblem(file, bytes, text);
  const items: YamlDocument[] = [];
  const problems = misread ? [misread] : [];
  const aliases = new AliasBudget();
  for (const item of misread ? [] : itemsOf(text, aliases)) {
    if (!(item instanceof YamlError)) items.push(item);
    else if (problems.push(errorIn(file, item.reason, item.line)) > MAX_ERRORS_PER_FILE) break;
    if (shouldYield()) await yieldIfDue();
  }
  const values = sumOf(items, ({ value }) => valuesIn(value));
  return { items, problems, bytes: bytes.length + aliases.used, values };
}

/** The input of one run of a tool. YAML is parsed first: the tools neither bound it nor say where it is wrong. */
export class Staging {
  readonly contents = new Map<string, Uint8Array | string>();
  /** The documents of each YAML input, by its path in the scratch folder. */
  readonly items = new Map<string, readonly YamlDocument[]>();
  readonly problems: Problem[] = [];
  transient = false;
  /** What its charts can tell of a cluster, once they are at hand. */
  asks?: Asks;
  readonly #redactor = new Redactor();

  constructor(
    readonly encrypted: EncryptedInputs,
    readonly capabilities?: Capabilities,
  ) {}

  async add(files: Files, inputs: Iterable<[string, Input]>, budget: SizeBudget): Promise<this> {
    for (const [path, { entry, form, secret }] of inputs) {
      const bytes = await files.read(entry).catch(asUnreadable);
      if (bytes instanceof Unreadable) {
        this.problems.push(bytes.problem);
        this.transient ||= bytes.transient;
        continue;
      }
      if (form === 'yaml') {
        const documents = await parseDocuments(files.name(entry.path), bytes);
        this.problems.push(...documents.problems);
        this.items.set(path, documents.items);
        budget.spend(documents);
      } else budget.spend({ bytes: bytes.length });
      const saved = form === 'bytes' ? bytes : form === 'yaml' ? asYaml(bytes) : withUnixLines(decode(bytes));
      const name = files.name(entry.path);
      this.contents.set(path, typeof saved === 'string' ? await this.#opened(path, name, saved, form) : saved);
      if (secret) for (const line of decode(bytes).split('\n')) this.hide([line, line.slice(line.indexOf('=') + 1)]);
    }
    for (const { plain } of this.encrypted.handedOver) this.hide(plain);
    return this;
  }

  /** What the tool gets in place of a file that sops encrypted. */
  async #opened(path: string, name: string, text: string, form: Input['form']): Promise<string> {
    if (form === 'text') return (await this.encrypted.openEnv(name, text)) ?? text;
    const open = await this.encrypted.openYaml(name, text);
    if (!open) return text;
    const items = this.items.get(path)?.map((item) => ({ ...item, value: open(item.value) })) ?? [];
    this.items.set(path, items);
    return toYamlDocuments(items.flatMap(({ value }) => (value === undefined ? [] : [value])));
  }

  /** Both tools quote their input when they fail, and some of it may be secret. */
  hide(value: unknown): void {
    if (typeof value === 'string' || typeof value === 'number') this.#redactor.learn(String(value));
    else if (Array.isArray(value) || isRecord(value)) for (const item of Object.values(value)) this.hide(item);
  }

  /** One line of a tool's complaint, without scratch paths, known secrets, or the documents that it dumps. */
  retell(complaint: string, scratchRoot: string): string {
    const text = complaint
      .replaceAll(`${scratchRoot}/`, '')
      .replaceAll(scratchRoot, '.')
      .replace(/(map\[|\{\{|\{\\?"|\[\{|\[\]byte|"[^"\n]*\\n|\[[^\]\n]*\n)[\s\S]*/, '…');
    const line = this.#redactor
      .text(text)
      .replace(/[\s\p{C}]+/gu, ' ')
      .trim();
    return line.length > 600 ? `${line.slice(0, 200)} … ${line.slice(-400)}` : line;
  }
}

/** Runs the tool unless the input is faulty. A tool that crashes or times out is a transient error. */
export async function runBuild(build: Build, { files, budget, decryptor }: BuildContext, meter: Meter) {
  const { name, inputs, run, capabilities } = build;
  const encrypted = new EncryptedInputs(decryptor);
  const staging = await new Staging(encrypted, capabilities).add(files, inputs, budget.forBuild(name));
  if (staging.problems.length > 0 || hasErrors(encrypted.problems)) {
    return withFindings(ParsedContents.failed(staging.problems, staging.transient), encrypted);
  }
  const loaded = await withScratch((scratch) => run(staging, scratch, meter), encrypted.handedOver.size > 0).catch(
    (error) => {
      if (!(error instanceof ToolFailure)) throw error;
      return ParsedContents.failed([errorIn(name, `cannot be built: ${error.message}`)], true);
    },
  );
  loaded.asks = staging.asks;
  return fillEncrypted(loaded, encrypted, true);
}

/** With no empty documents, which a tool that reads only the first would take for the whole file. Lines stay put. */
function asYaml(bytes: Uint8Array): string {
  const parts: string[] = [];
  let line = 1;
  for (const fragment of splitDocuments(decode(bytes))) {
    const gap = '\n'.repeat(Math.max(0, fragment.line - line - (parts.length ? 1 : 0)));
    const text = `${parts.length ? '---\n' : ''}${gap}${fragment.text}`;
    parts.push(text);
    line = lineAt({ text, line }, Infinity);
  }
  return parts.join('');
}
