import {
  type EncryptedFile,
  entryAt,
  hasCiphertext,
  keepsCiphertext,
  leavesObjectsOpen,
  leavesOf,
  mapLeaves,
  SURROGATE,
  surrogatesIn,
} from '../../api/encrypted.ts';
import { each, formatFault } from '../../api/fault.ts';
import type { KubeObject } from '../../api/object.ts';
import { hasErrors } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import { isSecret } from '../../api/roles.ts';
import { withUnixLines } from '../../api/yaml/documents.ts';
import { hideAll } from '../../lib/redact.ts';
import { shouldYield, yieldIfDue } from '../../lib/yield.ts';
import { headingOf } from '../check/object.ts';
import type { ParsedContents } from '../manifest.ts';
import { decode } from '../text.ts';
import type { EncryptedInputs } from './inputs.ts';

const UNBUILT = 'That may be for want of the key to its encrypted files, so its objects are left out.';

/** Puts the plain text into what a file or a build gave, and marks each object that has encrypted values. */
export async function fillEncrypted(
  loaded: ParsedContents,
  inputs: EncryptedInputs,
  isBuild = false,
): Promise<ParsedContents> {
  const { candidates, rejected, problems } = loaded;
  const handedOver = [...inputs.handedOver].flatMap(({ plain = [] }) => plain);
  for (const problem of handedOver.length > 0 ? problems : []) problem.message = hideAll(problem.message, handedOver);
  const mayLackKey = isBuild && !loaded.transient && inputs.files.some(leavesObjectsOpen);
  if (mayLackKey && hasErrors(problems)) {
    candidates.length = rejected.length = 0;
    inputs.isIncomplete = true;
    for (const problem of problems.filter(({ severity }) => severity === 'error')) {
      Object.assign(problem, { severity: 'warning', message: `${problem.message} ${UNBUILT}` });
    }
  }
  if (isBuild) refuseCopiedFiles(loaded);
  for (const [index, candidate] of candidates.entries()) {
    if (inputs.files.length === 0 && !isSecret(candidate.sourced.object)) continue;
    candidates[index] = { ...candidate, sourced: await fillSourced(candidate.sourced, inputs) };
    if (shouldYield()) await yieldIfDue();
  }
  // A source's settings may yet make objects of these.
  for (const document of inputs.files.length > 0 ? rejected : []) {
    const { object, encrypted } = await fillSourced(
      { ...document.origin, object: document.value as KubeObject },
      inputs,
    );
    Object.assign(document, { value: object, origin: { ...document.origin, encrypted } });
  }
  return withFindings(loaded, inputs);
}

/** `replacements` may take an encrypted file out of a Secret, to where nothing decrypts it. */
function refuseCopiedFiles(loaded: ParsedContents): void {
  const objects = loaded.candidates.map(({ sourced }) => sourced);
  const entries = objects.flatMap(({ object }) =>
    isSecret(object) && !keepsCiphertext(object) ? each(object, 'data.*') : [],
  );
  const files = new Set(
    entries.flatMap(([text]) => (hasCiphertext(Buffer.from(String(text), 'base64')) ? [text] : [])),
  );
  for (const { object, file = '', position } of files.size > 0 ? objects : []) {
    for (const [leaf, path] of leavesOf(object)) {
      if (!files.has(leaf) || entryAt(object, leaf, path)) continue;
      const text =
        "is a copy of an encrypted file, which is decrypted only in a Secret's data. Refer to the Secret instead.";
      loaded.report('error', { file, position }, path, headingOf(object) + formatFault({ path, text }));
    }
  }
}

/** Adds what came of opening the encrypted files. */
export function withFindings(loaded: ParsedContents, { files, problems, transient, isIncomplete }: EncryptedInputs) {
  for (const problem of problems) loaded.problems.push(problem);
  return Object.assign(loaded, { encrypted: files, isIncomplete, transient: loaded.transient || transient });
}

async function fillSourced(sourced: Sourced, inputs: EncryptedInputs): Promise<Sourced> {
  const used = new Set<EncryptedFile>();
  const fill = (object: KubeObject) => fillObject(object, sourced.file ?? '', inputs, used);
  const object = await fill(sourced.object);
  const renditions: Record<string, KubeObject | null> = {};
  for (const [id, other] of Object.entries(sourced.renditions ?? {})) {
    renditions[id] = other === sourced.object ? object : other && (await fill(other));
  }
  return used.size === 0
    ? sourced
    : { ...sourced, object, ...(sourced.renditions && { renditions }), encrypted: [...used] };
}

async function fillObject(object: KubeObject, file: string, inputs: EncryptedInputs, used: Set<EncryptedFile>) {
  const entries = new Map<unknown, string>();
  const texts: string[] = [];
  for (const [leaf, path] of leavesOf(object)) {
    const entry = entryAt(object, leaf, path);
    const inside = entry ? decode(entry) : '';
    texts.push(String(leaf), inside);
    const opened = inside && !keepsCiphertext(object) && (await inputs.openEntry(file, inside, String(path[1])));
    if (!opened) continue;
    used.add(opened.source);
    // What stays encrypted is passed on as it was verified: Flux reads no byte order mark or CRLF in some formats.
    entries.set(path[1], (opened.bytes ?? Buffer.from(withUnixLines(inside))).toString('base64'));
  }
  const text = texts.join('\n');
  const surrogates = surrogatesIn(text);
  for (const source of inputs.files) {
    const hasPlainText = inputs.handedOver.has(source) && source.plain?.some((value) => text.includes(value));
    if (hasPlainText || surrogates.some((surrogate) => surrogate in source.values)) used.add(source);
  }
  if (entries.size === 0 && !surrogates.some((surrogate) => inputs.plain.has(surrogate))) return object;
  const filled = (value: string) => value.replace(SURROGATE, (word) => String(inputs.plain.get(word) ?? word));
  return mapLeaves(object, (leaf, path) => {
    const inside = entryAt(object, leaf, path)?.toString();
    if (inside !== undefined && path[0] === 'data' && entries.has(path[1])) return entries.get(path[1]);
    if (inside && filled(inside) !== inside) return Buffer.from(filled(inside)).toString('base64');
    return typeof leaf === 'string' ? filled(leaf) : leaf;
  });
}
