import { surrogateFor, surrogatesIn } from '../../api/encrypted.ts';
import { formatImage, type Image, isDigest, isImage, parseImage } from '../../api/image.ts';
import { canonicalJson, type KubeObject, valueAt } from '../../api/object.ts';
import type { Overriders } from '../../api/override.ts';
import { messageOf } from '../../api/problem.ts';
import { withValue } from '../../api/values.ts';
import { stepsOf } from '../../api/workloads.ts';
import { parseYaml, toYaml } from '../../api/yaml.ts';
import { listAt } from '../requests.ts';
import { type Operator, patched, pointerOf } from './patch.ts';

type Name = keyof Overriders;
type FieldEdit<N extends Name> = NonNullable<Overriders[N]>[number];
export type ImageEdit = FieldEdit<'imageOverrider'>;

/** A manifest on its way through the overriders. Each step replaces it with a copy. */
interface EditTarget {
  object: KubeObject;
  readonly podSpecPath?: readonly string[];
  changed(path: readonly string[], within?: string): void;
}

export interface FieldChange {
  readonly overrider: Name;
  readonly path: readonly string[];
  /** The pointer inside a field that contains JSON or YAML. */
  readonly within?: string;
  readonly result: KubeObject;
}

/** In the order that they run. */
const OVERRIDERS: { [N in Name]-?: (target: EditTarget, edit: FieldEdit<N>) => void } = {
  imageOverrider: editImages,
  commandOverrider: (target, edit) => editWords(target, 'command', edit),
  argsOverrider: (target, edit) => editWords(target, 'args', edit),
  labelsOverrider: (target, edit) => editMap(target, 'labels', edit),
  annotationsOverrider: (target, edit) => editMap(target, 'annotations', edit),
  fieldOverrider: editEmbedded,
  plaintext: (target, { path, operator, value = null }) => patch(target, stepsOf(path), operator, value),
};

/** Throws when an edit cannot be made. No message quotes a value, which may be a Secret's. */
export function override(
  object: KubeObject,
  overriders: Overriders,
  podSpecPath: readonly string[] | undefined,
  onChange: (change: FieldChange) => void,
): KubeObject {
  let result = object;
  for (const overrider of Object.keys(OVERRIDERS) as Name[]) {
    for (const [index, edit] of overriders[overrider]?.entries() ?? []) {
      const changed: EditTarget['changed'] = (path, within) =>
        onChange({ overrider, path, within, result: target.object });
      const target: EditTarget = { object: result, podSpecPath, changed };
      try {
        OVERRIDERS[overrider](target, edit as never);
      } catch (error) {
        throw new Error(`${overrider}[${index}]: ${messageOf(error)}`);
      }
      result = target.object;
    }
  }
  return result;
}

function set(target: EditTarget, path: readonly string[], value: unknown): void {
  if (valueAt(target.object, path) === value) return;
  target.object = withValue(target.object, path, value);
  target.changed(path);
}

function patch(target: EditTarget, path: readonly string[], operator: Operator, value?: unknown): void {
  target.object = patched(target.object, path, operator, value);
  target.changed(path);
}

function containerPaths({ object, podSpecPath }: EditTarget): string[][] {
  if (!podSpecPath) return [];
  return listAt(object, ...podSpecPath, 'containers').map((_, index) => [...podSpecPath, 'containers', `${index}`]);
}

function textAt({ object }: EditTarget, path: readonly string[]): string {
  const value = valueAt(object, path);
  if (typeof value === 'string') return value;
  throw new Error(value === undefined ? `there is no ${pointerOf(path)}` : `${pointerOf(path)} is not text`);
}

/** An edit inside a value that is still encrypted cannot be tried. Its result is another value that is not known. */
function editsUnseen(target: EditTarget, path: readonly string[], edit: unknown): boolean {
  const text = textAt(target, path);
  if (surrogatesIn(text)[0] !== text) return false;
  set(target, path, surrogateFor(text + canonicalJson(edit)));
  return true;
}

function editImages(target: EditTarget, edit: ImageEdit): void {
  const paths = edit.predicate ? [stepsOf(edit.predicate.path)] : containerPaths(target).map((at) => [...at, 'image']);
  for (const path of paths) {
    const text = textAt(target, path);
    if (editsUnseen(target, path, edit)) continue;
    if (!isImage(text)) throw new Error(`${pointerOf(path)} is not an image reference`);
    set(target, path, formatImage(editImage(parseImage(text), edit)));
  }
}

export function editImage(image: Image, { component, operator, value = '' }: ImageEdit): Image {
  const edited = (old: string) => ({ add: old + value, replace: value, remove: '' })[operator];
  if (component === 'Registry') return { ...image, registry: edited(image.registry) };
  if (component === 'Repository') return { ...image, repository: edited(image.repository) };
  // A digest left beside a new tag would go on pinning the old image.
  const version = edited(image.tag || image.digest);
  return isDigest(version) ? { ...image, tag: '', digest: version } : { ...image, tag: version, digest: '' };
}

function editWords(
  target: EditTarget,
  field: string,
  { containerName, operator, value = [] }: FieldEdit<'argsOverrider'>,
): void {
  for (const container of containerPaths(target)) {
    if (valueAt(target.object, [...container, 'name']) !== containerName) continue;
    const words = listAt(target.object, ...container, field);
    const edited = operator === 'add' ? [...words, ...value] : words.filter((word) => !value.includes(word as string));
    if (edited.length !== words.length) set(target, [...container, field], edited);
  }
}

function editMap(target: EditTarget, field: string, { operator, value }: FieldEdit<'labelsOverrider'>): void {
  for (const [key, text] of Object.entries(value)) {
    const path = ['metadata', field, key];
    if (operator !== 'add' && valueAt(target.object, path) === undefined) continue;
    if (operator !== 'remove') set(target, path, text);
    else patch(target, path, 'remove');
  }
}

function editEmbedded(target: EditTarget, { fieldPath, json, yaml }: FieldEdit<'fieldOverrider'>): void {
  const path = stepsOf(fieldPath);
  const [format, edits = [], parse, print] = json?.length
    ? ['JSON', json, JSON.parse, JSON.stringify]
    : ['YAML', yaml, parseYaml, toYaml];
  const text = textAt(target, path);
  if (editsUnseen(target, path, edits)) return;
  let document: unknown;
  try {
    document = parse(text);
  } catch {
    throw new Error(`${fieldPath} does not hold one ${format} document`);
  }
  for (const { subPath, operator, value = null } of edits) {
    try {
      document = patched(document, stepsOf(subPath), operator, value);
    } catch (error) {
      throw new Error(`${messageOf(error)} in ${fieldPath}`);
    }
    target.object = withValue(target.object, path, print(document));
    target.changed(path, subPath);
  }
}
