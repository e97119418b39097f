import { isUtf8 } from 'node:buffer';
import type { EncryptedFile } from '../api/encrypted.ts';
import { formatFault } from '../api/fault.ts';
import { isRecord } from '../api/object.ts';
import { errorIn, hasErrors, type Problem } from '../api/problem.ts';
import { lineOfField, type Sourced } from '../api/repository.ts';
import { lineIn, type Position } from '../api/yaml/documents.ts';
import { AliasBudget, LimitError, YamlError } from '../api/yaml/limits.ts';
import { lineAt, type Path } from '../api/yaml/syntax.ts';
import { NONE } from '../lib/collections.ts';
import { shouldYield, yieldIfDue } from '../lib/yield.ts';
import type { Asks } from './build/asks.ts';
import { classify, headingOf } from './check/object.ts';
import { itemsOf, type YamlDocument } from './documents.ts';
import { MAX_ERRORS_PER_FILE, type Meter, type Size, valuesIn } from './limits.ts';
import type { Decryptor } from './sops/decryptor.ts';
import { fillEncrypted } from './sops/fill.ts';
import { EncryptedInputs } from './sops/inputs.ts';
import { decode } from './text.ts';

/** Where a document was written. */
export interface Origin {
  readonly file: string;
  readonly line?: number;
  readonly position?: Position;
  /** The kustomization or chart whose output it is. */
  readonly builtBy?: string;
  readonly encrypted?: Sourced['encrypted'];
  readonly release?: string;
}

/** An object that is valid as far as its own file can tell. Its namespace may still be missing. */
export interface ParsedObject {
  readonly sourced: Sourced;
  readonly custom: boolean;
  /** A chart's. Otherwise its source decides. */
  readonly defaultNamespace?: string;
  readonly builtBy?: string;
}

/** What the rest of the repository says about a custom kind. */
export interface KindRule {
  readonly clusterScoped: boolean;
  readonly replicasPath?: string;
  readonly podTemplatePath?: string;
}

/** A candidate with its namespace and its kind's rule applied. */
export interface ScopedObject {
  readonly rule?: KindRule;
  readonly sourced: Sourced;
  readonly key: string;
  readonly problems: readonly Problem[];
}

/** What one file, kustomization or chart gave. */
export class ParsedContents {
  readonly candidates: ParsedObject[] = [];
  /** How each candidate was last scoped, in order, for each source that has read it. */
  readonly scoped = new Map<string, ScopedObject[]>();
  readonly problems: Problem[] = [];
  readonly skipped: { file: string; reason: string }[] = [];
  /** The documents that are not valid as they stand. A source's settings may yet mend them, or leave them out. */
  readonly rejected: { value: unknown; origin: Origin; defaultNamespace?: string }[] = [];
  bytes = 0;
  /** The same input may give another result next time. */
  transient = false;
  encrypted: readonly EncryptedFile[] = NONE;
  /** With the key it would give more objects. */
  isIncomplete = false;
  /** What its charts can tell of a cluster. */
  asks?: Asks;
  /** The ids of the sets of capabilities that its charts cannot be rendered for. */
  failedFor: readonly string[] = NONE;
  readonly #aliases = new AliasBudget();
  readonly #ofRejected = new Set<Problem>();
  #values = 0;

  /** `meter` hears of each object as it comes, since one file alone could fill the memory. */
  constructor(private readonly meter?: Meter) {}

  static failed(problems: readonly Problem[], transient = false): ParsedContents {
    const loaded = new ParsedContents();
    loaded.problems.push(...problems.slice(0, MAX_ERRORS_PER_FILE));
    loaded.transient = transient;
    return loaded;
  }

  /** What it counts towards the limits on total size. */
  get size(): Size {
    const objects = this.candidates.length + Math.max(this.problems.length, this.rejected.length);
    return { bytes: this.bytes + this.#aliases.used, values: this.#values, objects };
  }

  /** The problems that would remain if the rejected documents were mended. */
  get lastingProblems(): Problem[] {
    return this.problems.filter((problem) => !this.#ofRejected.has(problem));
  }

  report(severity: Problem['severity'], origin: Origin, path: Path, text: string, isRejection = false): void {
    const isFull = this.problems.length > MAX_ERRORS_PER_FILE;
    if (isFull && (severity === 'warning' || hasErrors(isRejection ? this.problems : this.lastingProblems))) return;
    const last = this.problems.length === MAX_ERRORS_PER_FILE ? ' Further problems in this file are not shown.' : '';
    const message = `${text}${origin.builtBy ? ` (Built by ${origin.builtBy}.)` : ''}${last}`;
    const problem = { severity, file: origin.file, line: lineOfField(origin, path), message };
    this.problems.push(problem);
    if (isRejection) this.#ofRejected.add(problem);
  }

  /** The documents of a file, or of a tool's output, which has no lines to point to. Any other is an error. */
  async *documentsIn(text: string, origin: Origin, inOutput = ''): AsyncGenerator<YamlDocument> {
    for (const item of itemsOf(text, this.#aliases)) {
      if (this.problems.length > MAX_ERRORS_PER_FILE && hasErrors(this.lastingProblems)) break;
      if (shouldYield()) await yieldIfDue();
      // Part of a file is of no use, and a plan would have something to say about each of its objects.
      if (item instanceof LimitError) this.candidates.length = this.rejected.length = 0;
      if (!(item instanceof YamlError)) yield item;
      else this.report('error', inOutput ? origin : { ...origin, line: item.line }, [], inOutput + item.reason);
    }
  }

  /** Takes in one document, and says what it was. */
  add(value: unknown, origin: Origin, defaultNamespace?: string) {
    const classification = classify(value);
    if (classification.is === 'object') {
      const { file, position, builtBy, encrypted, release } = origin;
      const line = position && lineIn(position);
      const sourced = {
        object: classification.object,
        file,
        line,
        position,
        ...(encrypted && { encrypted }),
        ...(release && { release }),
      };
      this.candidates.push({ sourced, custom: classification.custom, defaultNamespace, builtBy });
      this.#values += valuesIn(value);
      this.meter?.(this.size);
    } else if (classification.is === 'invalid') {
      for (const fault of classification.faults)
        this.report('error', origin, fault.path, headingOf(value) + formatFault(fault), true);
      this.rejected.push({ value, origin, defaultNamespace });
      this.#values += valuesIn(value);
      this.meter?.(this.size);
    } else if (classification.is === 'left out') {
      this.report('warning', origin, [], `${headingOf(value)}left out, because ${classification.why}.`);
    }
    return classification.is;
  }
}

const NOT_A_MANIFEST = 'not a Kubernetes manifest';
const STRAY_DOCUMENT = 'This document has no apiVersion and kind. If it belongs to the one above, remove the --- line.';
const BARE_ARRAY = 'This is a bare list of objects. Separate them with --- lines, or put them in a List.';

/** Reads a YAML or JSON file that may or may not be a manifest. */
export async function readManifest(
  file: string,
  bytes: Uint8Array,
  decryptor: Decryptor,
  meter?: Meter,
): Promise<ParsedContents> {
  const loaded = new ParsedContents(meter);
  const encrypted = new EncryptedInputs(decryptor);
  loaded.bytes = bytes.length;
  const text = decode(bytes);
  const misread = encodingProblem(file, bytes, text);
  if (misread) loaded.problems.push(misread);
  else if (/\b(apiVersion|kind)["']?\s*:/i.test(text)) await readDocuments(loaded, file, text, encrypted);
  else loaded.skipped.push({ file, reason: /^[ \t]*[^\s#-]/m.test(text) ? NOT_A_MANIFEST : 'empty' });
  return fillEncrypted(loaded, encrypted);
}

/** Text in another encoding would be delivered with its letters replaced, or not be recognised at all. */
export function encodingProblem(file: string, bytes: Uint8Array, text: string): Problem | undefined {
  const replaced = text.includes('\ufffd') && text.includes('apiVersion') && !isUtf8(bytes);
  const offset = text.indexOf(replaced ? '\ufffd' : '\0');
  if (offset < 0) return undefined;
  const message = 'This is not UTF-8 text, and has no byte order mark that says what it is. Save it as UTF-8.';
  return errorIn(file, message, lineAt({ text, line: 1 }, offset));
}

async function readDocuments(
  loaded: ParsedContents,
  file: string,
  text: string,
  encrypted: EncryptedInputs,
): Promise<void> {
  const open = await encrypted.openYaml(file, text, { manifestsOnly: true });
  const strays: Origin[] = [];
  const seen = new Set<string>();
  for await (const item of loaded.documentsIn(text, { file })) {
    const origin = { file, position: item.position };
    const value = open ? open(item.value) : item.value;
    if (value === undefined) continue;
    const was = loaded.add(value, origin);
    seen.add(was);
    if (was === 'object' || was === 'invalid') {
      for (const { line, reason } of item.doubts) {
        loaded.report('warning', { file, line }, [], headingOf(item.value) + reason);
      }
    } else if (Array.isArray(item.value) && item.value.some(looksLikeObject)) {
      loaded.report('error', origin, [], BARE_ARRAY);
    } else if (was === 'other' && strays.length < MAX_ERRORS_PER_FILE) strays.push(origin);
  }
  if (seen.has('object') || seen.has('invalid')) {
    for (const origin of strays) loaded.report('error', origin, [], STRAY_DOCUMENT);
  } else if (loaded.problems.length + encrypted.problems.length === 0) {
    const reason = seen.has('settings') ? "another tool's settings" : seen.has('other') ? NOT_A_MANIFEST : 'empty';
    loaded.skipped.push({ file, reason });
  }
}

const looksLikeObject = (value: unknown) =>
  isRecord(value) && ['apiVersion', 'kind', 'metadata'].every((key) => key in value);
