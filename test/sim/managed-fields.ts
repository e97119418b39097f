import { sameJson } from '../../src/api/object.ts';
import { remembered } from '../../src/lib/collections.ts';

const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const at = (value, path) => path.split('\n').reduce((inner, key) => inner?.[key], value);

/**
 * The paths of the fields that differ, with a newline between keys. A list is one field, which is coarser than
 * Kubernetes.
 */
function differing(a, b, path = '', found = []) {
  if (a === b) return found;
  const [left, right] = [a, b].map((value) => (isMap(value) ? value : undefined));
  if (!sameJson(left ? undefined : (a ?? undefined), right ? undefined : (b ?? undefined))) found.push(path);
  for (const key in left) differing(left[key], right?.[key], path ? `${path}\n${key}` : key, found);
  for (const key in right) {
    if (left?.[key] === undefined) differing(undefined, right[key], path ? `${path}\n${key}` : key, found);
  }
  return found;
}

function contentOf({ apiVersion: _version, kind: _kind, metadata = {}, ...content } = {}) {
  const { labels, annotations, finalizers } = metadata;
  return { ...content, metadata: { labels, annotations, finalizers } };
}

function unset(value, [key, ...rest]) {
  const { [key]: inner, ...others } = value;
  const left = rest.length > 0 && isMap(inner) ? unset(inner, rest) : inner;
  return rest.length === 0 || Object.keys(left ?? {}).length === 0 ? others : { ...value, [key]: left };
}

function treeOf(paths) {
  const tree = {};
  for (const path of paths.toSorted()) path.split('\n').reduce((node, key) => (node[`f:${key}`] ??= {}), tree);
  return tree;
}

const pathsIn = (tree) =>
  Object.entries(tree).flatMap(([step, inner]) =>
    Object.keys(inner).length > 0 ? pathsIn(inner).map((rest) => `${step.slice(2)}\n${rest}`) : step.slice(2),
  );
const pathsOf = remembered((entry) => new Set(pathsIn(entry.fieldsV1 ?? {})));

const isBy = (entry, writer) => ['manager', 'operation', 'subresource'].every((key) => entry[key] === writer[key]);

/** A null removes a field in a merge patch, and says nothing in an apply. */
export function overlaid(base, top, isPatch = false) {
  if (!isMap(top)) return top ?? base;
  const result = { ...base };
  for (const key in top) {
    if (isPatch && top[key] === null) delete result[key];
    else result[key] = overlaid(base?.[key], top[key], isPatch);
  }
  return result;
}

/** Whoever changes a field takes it from its other owners. An apply also owns what it only repeats. */
export function withOwners(before, after, writer, applied = undefined) {
  const entries = after.metadata.managedFields ?? [];
  const changed = new Set(differing(contentOf(before), contentOf(after)));
  const isLeft = (path) => !changed.has(path) || at(after, path) !== undefined;
  const managedFields = (entries.some((one) => isBy(one, writer)) ? entries : [...entries, writer]).flatMap((entry) => {
    const had = pathsOf(entry);
    const paths = isBy(entry, writer)
      ? (applied ?? [...new Set([...had, ...changed])].filter(isLeft))
      : [...had].filter((path) => !changed.has(path));
    if (paths.length === 0) return [];
    if (paths.length === had.size && paths.every((path) => had.has(path))) return entry;
    return { ...entry, fieldsType: 'FieldsV1', fieldsV1: treeOf(paths) };
  });
  return { ...after, metadata: { ...after.metadata, managedFields } };
}

/** A forced server-side apply. A field that the writer leaves out goes, unless it has another owner. */
export function serverSideApply(before, body, writer) {
  const entries = before?.metadata.managedFields ?? [];
  const applied = differing(undefined, contentOf(body));
  const kept = new Set([...applied, ...entries.flatMap((one) => (isBy(one, writer) ? [] : [...pathsOf(one)]))]);
  const dropped = [...pathsOf(entries.find((entry) => isBy(entry, writer)) ?? {})].filter((path) => !kept.has(path));
  const base = dropped.reduce((left, path) => unset(left, path.split('\n')), before ?? {});
  return withOwners(before, overlaid(base, body), writer, applied);
}
