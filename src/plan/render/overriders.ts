import { formatImage, type Image, isDigest, isImage, parseImage } from '../../api/image.ts';
import { type KubeObject, valueAt } from '../../api/object.ts';
import type { Overriders } from '../../api/override.ts';
import { messageOf } from '../../api/problem.ts';
import { withValue } from '../../api/values.ts';
import { parseYaml, toYaml } from '../../api/yaml.ts';
import { stepsOf } from '../item.ts';
import { listAt } from '../requests.ts';
import { patched, pointerOf } from './patch.ts';

type Name = keyof Overriders;
type Edit<N extends Name> = NonNullable<Overriders[N]>[number];

/** A manifest on its way through the overriders. Each step replaces it with a copy. */
interface Canvas {
  object: KubeObject;
  readonly podSpecPath?: readonly string[];
  changed(path: readonly string[], within?: string): void;
}

export interface Change {
  readonly overrider: Name;
  readonly path: readonly string[];
  /** The pointer inside a field that holds JSON or YAML. */
  readonly within?: string;
  readonly result: KubeObject;
}

/** In the order that they run. */
const OVERRIDERS: { [N in Name]-?: (canvas: Canvas, edit: Edit<N>) => void } = {
  imageOverrider: editImages,
  commandOverrider: (canvas, edit) => editWords(canvas, 'command', edit),
  argsOverrider: (canvas, edit) => editWords(canvas, 'args', edit),
  labelsOverrider: (canvas, edit) => editMap(canvas, 'labels', edit),
  annotationsOverrider: (canvas, edit) => editMap(canvas, 'annotations', edit),
  fieldOverrider: editEmbedded,
  plaintext(canvas, { path, operator, value = null }) {
    canvas.object = patched(canvas.object, stepsOf(path), operator, value);
    canvas.changed(stepsOf(path));
  },
};

/** Throws when an edit cannot be made. No message quotes a value, which may be a Secret's. */
export function override(
  object: KubeObject,
  overriders: Overriders,
  podSpecPath: readonly string[] | undefined,
  onChange: (change: Change) => void,
): KubeObject {
  let result = object;
  for (const overrider of Object.keys(OVERRIDERS) as Name[]) {
    for (const [index, edit] of overriders[overrider]?.entries() ?? []) {
      const changed: Canvas['changed'] = (path, within) => onChange({ overrider, path, within, result: canvas.object });
      const canvas: Canvas = { object: result, podSpecPath, changed };
      try {
        OVERRIDERS[overrider](canvas, edit as never);
      } catch (error) {
        throw new Error(`${overrider}[${index}]: ${messageOf(error)}`);
      }
      result = canvas.object;
    }
  }
  return result;
}

function set(canvas: Canvas, path: readonly string[], value: unknown): void {
  if (valueAt(canvas.object, path) === value) return;
  canvas.object = withValue(canvas.object, path, value);
  canvas.changed(path);
}

function containerPaths({ object, podSpecPath }: Canvas): string[][] {
  if (!podSpecPath) return [];
  return listAt(object, ...podSpecPath, 'containers').map((_, index) => [...podSpecPath, 'containers', `${index}`]);
}

function textAt({ object }: Canvas, path: readonly string[]): string {
  const value = valueAt(object, path);
  if (typeof value === 'string') return value;
  throw new Error(value === undefined ? `there is no ${pointerOf(path)}` : `${pointerOf(path)} is not text`);
}

function editImages(canvas: Canvas, edit: Edit<'imageOverrider'>): void {
  const paths = edit.predicate ? [stepsOf(edit.predicate.path)] : containerPaths(canvas).map((at) => [...at, 'image']);
  for (const path of paths) {
    const text = textAt(canvas, path);
    if (!isImage(text)) throw new Error(`${pointerOf(path)} is not an image reference`);
    set(canvas, path, formatImage(editImage(parseImage(text), edit)));
  }
}

function editImage(image: Image, { component, operator, value = '' }: Edit<'imageOverrider'>): Image {
  const edited = (old: string) => ({ add: old + value, replace: value, remove: '' })[operator];
  if (component === 'Registry') return { ...image, registry: edited(image.registry) };
  if (component === 'Repository') return { ...image, repository: edited(image.repository) };
  // A digest left beside a new tag would go on pinning the old image.
  const version = edited(image.tag || image.digest);
  return isDigest(version) ? { ...image, tag: '', digest: version } : { ...image, tag: version, digest: '' };
}

function editWords(
  canvas: Canvas,
  field: string,
  { containerName, operator, value = [] }: Edit<'argsOverrider'>,
): void {
  for (const container of containerPaths(canvas)) {
    if (valueAt(canvas.object, [...container, 'name']) !== containerName) continue;
    const words = listAt(canvas.object, ...container, field);
    const edited = operator === 'add' ? [...words, ...value] : words.filter((word) => !value.includes(word as string));
    if (edited.length !== words.length) set(canvas, [...container, field], edited);
  }
}

function editMap(canvas: Canvas, field: string, { operator, value }: Edit<'labelsOverrider'>): void {
  for (const [key, text] of Object.entries(value)) {
    const path = ['metadata', field, key];
    if (operator !== 'add' && valueAt(canvas.object, path) === undefined) continue;
    if (operator !== 'remove') set(canvas, path, text);
    else {
      canvas.object = patched(canvas.object, path, 'remove');
      canvas.changed(path);
    }
  }
}

function editEmbedded(canvas: Canvas, { fieldPath, json, yaml }: Edit<'fieldOverrider'>): void {
  const path = stepsOf(fieldPath);
  const [format, edits = [], parse, print] = json?.length
    ? ['JSON', json, JSON.parse, JSON.stringify]
    : ['YAML', yaml, parseYaml, toYaml];
  const text = textAt(canvas, path);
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
    canvas.object = withValue(canvas.object, path, print(document));
    canvas.changed(path, subPath);
  }
}
