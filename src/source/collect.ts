import type { Config } from '../api/config.ts';
import { formatFault } from '../api/fault.ts';
import { canonicalJson, describe, type KubeObject, keyOf, refOf, valueAt } from '../api/object.ts';
import { errorIn, type Problem } from '../api/problem.ts';
import { lineOfField, type Sourced } from '../api/repository.ts';
import { stepsOf, typeOf } from '../api/workloads.ts';
import { obtain } from '../lib/collections.ts';
import { shouldYield, yieldIfDue } from '../lib/yield.ts';
import { isWellKnownClusterScoped, KNOWN_KINDS } from './check/catalog.ts';
import { shapeFaults } from './check/workload.ts';
import { parentOf } from './files.ts';
import { MAX_ERRORS_PER_FILE } from './limits.ts';
import type { KindRule, LoadedSource, ParsedObject, ScopedObject } from './manifest.ts';

/** A file, kustomization or chart, by the name that it is shown under, and what it gave. */
export interface NamedSource {
  readonly source: string;
  readonly loaded: LoadedSource;
}

/** Joins what each source gave: fills in namespaces, and keeps each object once. */
export async function collect(results: readonly NamedSource[], config: Config) {
  const ruleOf = kindRules(results, config);
  const objects: Sourced[] = [];
  const problems: Problem[] = [];
  const sources = new Map<string, string[]>();
  const firsts = new Map<string, ParsedObject>();
  for (const { source, loaded } of results) {
    // A chart may be listed more than once.
    const keys = sources.get(source) ?? [];
    const known = loaded.scoped;
    const room = problems.length + MAX_ERRORS_PER_FILE;
    let index = 0;
    for (const candidate of loaded.candidates) {
      if (problems.length >= room) break;
      if (objects.length % 256 === 0 && shouldYield()) await yieldIfDue();
      const rule = candidate.custom ? ruleOf(candidate.sourced.object) : undefined;
      const scoped = applyScope(candidate, rule, known[index]);
      known[index++] = scoped;
      const first = firsts.get(scoped.key);
      keys.push(scoped.key);
      if (!first) firsts.set(scoped.key, candidate);
      else if (!isSameNamespace(first, candidate)) problems.push(duplicate(scoped.sourced.object, first, candidate));
      if (scoped.problems.length > 0) problems.push(...scoped.problems);
      else if (!first) objects.push(scoped.sourced);
    }
    if (keys.length > 0) sources.set(source, keys);
  }
  return { objects, problems, sources, has: (key: string) => firsts.has(key) };
}

function kindRules(results: readonly NamedSource[], config: Config): (object: KubeObject) => KindRule {
  let scopes: Map<string, unknown> | undefined;
  const rules = new Map<string, KindRule>();
  return ({ apiVersion, kind }) =>
    obtain(rules, `${apiVersion} ${kind}`, () => {
      scopes ??= declaredScopes(results, config);
      const type = typeOf({ apiVersion, kind });
      const listed = config.kinds.find((entry) => entry.apiVersion === apiVersion && entry.kind === kind);
      const clusterScoped = scopes.has(type) ? scopes.get(type) === 'Cluster' : isWellKnownClusterScoped(type);
      return { clusterScoped, replicasPath: listed?.replicasPath, podTemplatePath: listed?.podTemplatePath };
    });
}

function declaredScopes(results: readonly NamedSource[], config: Config): Map<string, unknown> {
  const scopes = new Map<string, unknown>();
  for (const listed of config.kinds) if (listed.scope) scopes.set(typeOf(listed), listed.scope);
  for (const { loaded } of results) {
    for (const { sourced, custom } of loaded.candidates) {
      if (custom || sourced.object.kind !== 'CustomResourceDefinition') continue;
      const [kind, group, scope] = [['names', 'kind'], ['group'], ['scope']].map((at) =>
        valueAt(sourced.object.spec, at),
      );
      if (typeof kind === 'string' && typeof group === 'string' && scope) scopes.set(`${kind}.${group}`, scope);
    }
  }
  return scopes;
}

/** The same candidate under the same rule gives the very same `Sourced`, which later steps cache by. */
function applyScope(candidate: ParsedObject, rule: KindRule | undefined, earlier?: ScopedObject): ScopedObject {
  if (earlier && sameRule(earlier.rule, rule)) return earlier;
  const sourced = withScope(candidate, rule);
  const { object, file } = sourced;
  const counts = rule?.replicasPath ? [stepsOf(rule.replicasPath)] : [];
  const podTemplate = rule?.podTemplatePath ? stepsOf(rule.podTemplatePath) : undefined;
  const problems = shapeFaults(object, { counts, podTemplate }).map((fault) =>
    errorIn(file, `${describe(refOf(object))}: ${formatFault(fault)}`, lineOfField(sourced, fault.path)),
  );
  return { rule, sourced, key: keyOf(refOf(object)), problems };
}

const sameRule = (a?: KindRule, b?: KindRule) =>
  a?.clusterScoped === b?.clusterScoped &&
  a?.replicasPath === b?.replicasPath &&
  a?.podTemplatePath === b?.podTemplatePath;

function withScope({ sourced, defaultNamespace }: ParsedObject, rule: KindRule | undefined): Sourced {
  const { object } = sourced;
  const { clusterScoped } = rule ?? KNOWN_KINDS.get(typeOf(object)) ?? {};
  if (clusterScoped === (object.metadata.namespace === undefined)) return sourced;
  const { name, namespace: _, ...rest } = object.metadata;
  const metadata = clusterScoped ? { name, ...rest } : { name, namespace: defaultNamespace, ...rest };
  return { ...sourced, object: { ...object, metadata } };
}

/** Apps that share a namespace each declare it. That is one object, so long as they agree. */
function isSameNamespace({ sourced: a }: ParsedObject, { sourced: b }: ParsedObject): boolean {
  return typeOf(a.object) === 'Namespace.' && canonicalJson(a.object) === canonicalJson(b.object);
}

function duplicate(object: KubeObject, first: ParsedObject, second: ParsedObject): Problem {
  const place = ({ sourced: { file, line }, builtBy }: ParsedObject) =>
    `${file}${line ? `:${line}` : ''}${builtBy ? ` (built by ${builtBy})` : ''}`;
  const folderOf = ({ sourced: { file = '' } }: ParsedObject) => parentOf(file);
  const oneOfThem = 'read one folder, or list the other under ignore in berth.yaml.';
  let advice = 'Remove or rename one.';
  if (first.builtBy && second.builtBy) advice = `Give each build its own namespace, ${oneOfThem}`;
  else if (folderOf(first) !== folderOf(second)) advice = `Rename one, ${oneOfThem}`;
  const message = `${describe(refOf(object))}: is defined twice, at ${place(first)} and at ${place(second)}. ${advice}`;
  return errorIn(second.sourced.file, message, second.sourced.line);
}
