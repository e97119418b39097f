import { createHash } from 'node:crypto';

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  subresource?: string;
  fieldsV1?: Record<string, unknown>;
  [field: string]: unknown;
}

export interface ObjectMeta {
  name: string;
  /** Set on every namespaced object once it has been read, and on no cluster-scoped one. */
  namespace?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  managedFields?: ManagedFieldsEntry[];
  [field: string]: unknown;
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  [field: string]: unknown;
}

/** An object of a kind that Berth has a schema for. */
export type Typed<Spec, Status = never> = KubeObject & { spec: Spec; status?: Status };

export interface ResourceRef {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
}

export type TypeMeta = Pick<ResourceRef, 'apiVersion' | 'kind'>;

export function refOf({ apiVersion, kind, metadata: { namespace, name } }: KubeObject): ResourceRef {
  return namespace ? { apiVersion, kind, namespace, name } : { apiVersion, kind, name };
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** What makes two objects the same one. The version is left out: moving to a newer one replaces nothing. */
export function keyOf({ apiVersion, kind, namespace = '', name }: ResourceRef): string {
  return `${namespace}/${name}/${kind}/${groupOf(apiVersion)}`;
}

/** How an object is named to people, such as `Deployment shop/web`. */
export function describe({ kind, namespace, name }: Pick<ResourceRef, 'kind' | 'namespace' | 'name'>): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

/** Orders text by code unit, so that results do not depend on the locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

export function byName(a: { name: string }, b: { name: string }): number {
  return compareText(a.name, b.name);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Follows own keys only, so that a key such as `constructor` finds nothing unless the user wrote it. */
export function valueAt(root: unknown, path: readonly (string | number)[]): unknown {
  let value = root;
  for (const key of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as Record<string | number, unknown>)[key];
  }
  return value;
}

/** JSON with sorted keys: equal values give equal text, whoever stored them in between. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  if (!isRecord(value)) return JSON.stringify(value) ?? 'null';
  let fields = '';
  for (const key of Object.keys(value).sort()) {
    if (value[key] !== undefined) fields += `${fields && ','}${JSON.stringify(key)}:${canonicalJson(value[key])}`;
  }
  return `{${fields}}`;
}

const isNullInJson = (value: unknown): boolean =>
  value === undefined || value === null || (typeof value === 'number' && !Number.isFinite(value));

const hasField = (map: Record<string, unknown>, key: string): boolean =>
  map[key] !== undefined && Object.hasOwn(map, key);

/** Whether two values have the same `canonicalJson`. It makes no text, and is quick where they share parts. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((item, at) => sameJson(item, b[at]));
  if (!isRecord(a) || !isRecord(b)) return isNullInJson(a) && isNullInJson(b);
  for (const key in a) if (a[key] !== undefined && !(hasField(b, key) && sameJson(a[key], b[key]))) return false;
  for (const key in b) if (b[key] !== undefined && !hasField(a, key)) return false;
  return true;
}

export function digest(text: string, length = 16): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length);
}

/** A time as Kubernetes stores it: whole seconds, in UTC. */
export function timestamp(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/\.\d+Z$/, 'Z');
}
