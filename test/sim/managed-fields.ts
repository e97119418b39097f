import { isDeepStrictEqual } from 'node:util';

const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const at = (value, path) => path.split('\n').reduce((inner, key) => inner?.[key], value);

/** The paths of a value's fields, with a newline between keys. A list is one field, which is coarser than Kubernetes. */
function leaves(value, path = []) {
  if (!isMap(value)) return value === undefined || value === null ? [] : [path.join('\n')];
  return Object.entries(value).flatMap(([key, inner]) => leaves(inner, [...path, key]));
}

function fieldsOf({ apiVersion: _version, kind: _kind, metadata, ...content }) {
  const { labels, annotations, finalizers } = metadata;
  return leaves({ ...content, metadata: { labels, annotations, finalizers } });
}

function unset(value, [key, ...rest]) {
  if (rest.length > 0 && isMap(value[key])) unset(value[key], rest);
  if (rest.length === 0 || Object.keys(value[key] ?? {}).length === 0) delete value[key];
}

function treeOf(paths) {
  const tree = {};
  for (const path of paths.toSorted()) path.split('\n').reduce((node, key) => (node[`f:${key}`] ??= {}), tree);
  return tree;
}

const pathsOf = (tree = {}) =>
  Object.entries(tree).flatMap(([step, inner]) =>
    Object.keys(inner).length > 0 ? pathsOf(inner).map((rest) => `${step.slice(2)}\n${rest}`) : step.slice(2),
  );

const isBy = (entry, writer) => ['manager', 'operation', 'subresource'].every((key) => entry[key] === writer[key]);

function overlaid(base, top) {
  if (!isMap(top)) return top ?? base;
  const inner = Object.entries(top).map(([key, value]) => [key, overlaid(base?.[key], value)]);
  return { ...base, ...Object.fromEntries(inner) };
}

/** Whoever changes a field takes it from its other owners. An apply also owns what it only repeats. */
export function withOwners(before, after, writer, applied = undefined) {
  const entries = after.metadata.managedFields ?? [];
  const all = new Set([...(before ? fieldsOf(before) : []), ...fieldsOf(after)]);
  const changed = new Set([...all].filter((path) => !isDeepStrictEqual(at(before, path), at(after, path))));
  const own = entries.find((entry) => isBy(entry, writer));
  const held = applied ?? [...pathsOf(own?.fieldsV1), ...changed].filter((path) => at(after, path) !== undefined);
  const managedFields = [...entries, ...(own ? [] : [writer])].flatMap((entry) => {
    const paths = isBy(entry, writer) ? held : pathsOf(entry.fieldsV1).filter((path) => !changed.has(path));
    return paths.length > 0 ? { ...entry, fieldsType: 'FieldsV1', fieldsV1: treeOf(paths) } : [];
  });
  return { ...after, metadata: { ...after.metadata, managedFields } };
}

/** A forced server-side apply. A field that the writer leaves out goes, unless it has another owner. */
export function serverSideApply(before, body, writer) {
  const entries = before?.metadata.managedFields ?? [];
  const applied = fieldsOf(body);
  const kept = new Set([...applied, ...entries.flatMap((one) => (isBy(one, writer) ? [] : pathsOf(one.fieldsV1)))]);
  const base = structuredClone(before ?? {});
  for (const path of pathsOf(entries.find((entry) => isBy(entry, writer))?.fieldsV1)) {
    if (!kept.has(path)) unset(base, path.split('\n'));
  }
  return withOwners(before, overlaid(base, body), writer, applied);
}
