import type { ObjectPattern } from '../../api/build-settings.ts';
import { type EncryptedFile, undecrypted } from '../../api/encrypted.ts';
import { formatFault, textAt } from '../../api/fault.ts';
import { groupOf, isRecord, type KubeObject, valueAt } from '../../api/object.ts';
import { ARGO_HOOK, HELM_HOOK } from '../../api/ordering.ts';
import { type Labels, matchesLabels } from '../../api/selectors.ts';
import type { Source } from '../../api/source.ts';
import { without, withValue } from '../../api/values.ts';
import { shouldYield, yieldIfDue } from '../../lib/yield.ts';
import { classify, headingOf } from '../check/object.ts';
import type { Meter } from '../limits.ts';
import { type Origin, ParsedContents, type ParsedObject } from '../manifest.ts';
import { withVariables } from './post-build.ts';
import type { Variables } from './variables.ts';

/** What a file or a build gave, as one source delivers it. An object that does not change stays the same value. */
export async function reshaped(
  loaded: ParsedContents,
  source: Partial<Source>,
  { values: variables, encrypted }: Omit<Variables, 'faults'>,
  meter: Meter,
): Promise<ParsedContents> {
  const result = new ParsedContents(meter);
  result.problems.push(...loaded.lastingProblems);
  result.skipped.push(...loaded.skipped);
  result.transient = loaded.transient;
  result.isIncomplete = loaded.isIncomplete;
  const allFiles = new Set(loaded.encrypted);
  /** The encrypted files that each shaped document has values from, its variables' among them. */
  const marks = new Map<unknown, EncryptedFile[]>();
  const spend = (bytes: number) => {
    result.bytes += bytes;
    meter(result.size);
  };

  /** Undefined for what is left out. */
  const shape = (document: unknown, origin: Origin, defaultNamespace = source.namespace ?? 'default'): unknown => {
    const isOmitted = (value: unknown) => source.omit?.some((pattern) => matches(pattern, value, defaultNamespace));
    const filled = variables && withVariables(document, { variables, perCluster: !!source.substitute, spend });
    const value = withHookName(filled ? filled.value : document);
    if (isOmitted(value)) return undefined;
    const heading = headingOf(document);
    const files = [...(filled?.used ?? [])].flatMap((name) => encrypted?.get(name) ?? []);
    for (const file of files) allFiles.add(file);
    const [closed] = undecrypted(files);
    if (closed && (filled?.faults.length || classify(structuredClone(value)).is === 'invalid')) {
      const text = `left out, because it is not valid without the key to its variables in ${closed.file}.`;
      result.isIncomplete = true;
      return void result.report('warning', origin, [], heading + text);
    }
    for (const fault of filled?.faults ?? []) result.report('error', origin, fault.path, heading + formatFault(fault));
    if (filled?.faults.length) return undefined;
    for (const [name, path] of filled?.unset ?? []) {
      // What looks like a variable in a Secret may be part of a password.
      const variable = textAt(document, 'kind') === 'Secret' ? 'a variable' : `\${${name}}`;
      const text = `has ${variable}, which postBuild does not set, so it is empty. Set it, or write $$ for the $.`;
      result.report('warning', origin, path, heading + formatFault({ path, text }));
    }
    const shaped = withCommonMetadata(value, source);
    if (files.length > 0) marks.set(shaped, [...new Set([...(origin.encrypted ?? []), ...files])]);
    return shaped;
  };
  const take = (candidate: ParsedObject) => {
    const { sourced, builtBy, defaultNamespace } = candidate;
    const origin = { ...sourced, file: sourced.file ?? '', builtBy };
    const value = shape(sourced.object, origin, defaultNamespace);
    if (value === undefined) return;
    if (value === sourced.object && !sourced.renditions) return void result.candidates.push(candidate);
    // The check tidies an object in place, and parts of this one are shared.
    if (result.add(structuredClone(value), origin, defaultNamespace) !== 'object') return;
    const { custom, sourced: checked } = result.candidates.pop() as ParsedObject;
    const renditions = Object.entries(sourced.renditions ?? {}).map(([id, object]) => [
      id,
      (object && (shape(object, origin, defaultNamespace) as KubeObject)) ?? null,
    ]);
    const files = [value, ...renditions.map(([, object]) => object)].flatMap((shaped) => marks.get(shaped) ?? []);
    const changed = {
      object: checked.object,
      ...(files.length > 0 && { encrypted: [...new Set(files)] }),
      ...(sourced.renditions && { renditions: Object.fromEntries(renditions) }),
    };
    result.candidates.push({ ...candidate, custom, sourced: { ...sourced, ...changed } });
  };

  for (const candidate of loaded.candidates) {
    take(candidate);
    if (shouldYield()) await yieldIfDue();
  }
  for (const { value: document, origin, defaultNamespace } of loaded.rejected) {
    const value = shape(document, origin, defaultNamespace);
    const marked = { ...origin, encrypted: marks.get(value) ?? origin.encrypted };
    if (value !== undefined) result.add(structuredClone(value), marked, defaultNamespace);
    if (shouldYield()) await yieldIfDue();
  }
  result.encrypted = [...allFiles];
  return result;
}

function matches(pattern: ObjectPattern, value: unknown, defaultNamespace: string): boolean {
  const facts = {
    group: groupOf(textAt(value, 'apiVersion')),
    kind: textAt(value, 'kind'),
    name: textAt(value, 'metadata', 'name'),
    namespace: textAt(value, 'metadata', 'namespace') || defaultNamespace,
  };
  const labels = valueAt(value, ['metadata', 'labels']) as Labels | undefined;
  return (
    Object.entries(facts).every(([field, fact]) => (pattern[field as keyof typeof facts] ?? fact) === fact) &&
    matchesLabels(pattern.labelSelector ?? {}, labels)
  );
}

/** Argo CD makes a hook anew at each sync, under a generated name. Berth applies it, which takes a fixed one. */
function withHookName(value: unknown): unknown {
  const metadata = valueAt(value, ['metadata']);
  const isHook = [ARGO_HOOK, HELM_HOOK].some((key) => textAt(metadata, 'annotations', key));
  if (!isRecord(metadata) || metadata.name || typeof metadata.generateName !== 'string' || !isHook) return value;
  const name = metadata.generateName.replace(/[-.]$/, '');
  return withValue(value, ['metadata'], { ...without(metadata, ['generateName']), name });
}

function withCommonMetadata(value: unknown, { commonMetadata = {} }: Partial<Source>): unknown {
  let result = value;
  for (const [part, added] of Object.entries(commonMetadata)) {
    const own = valueAt(value, ['metadata', part]) ?? {};
    if (!isRecord(valueAt(value, ['metadata'])) || !isRecord(own) || Object.keys(added).length === 0) continue;
    result = withValue(result, ['metadata', part], { ...own, ...added });
  }
  return result;
}
