import type { Config } from '../api/config.ts';
import { formatFault } from '../api/fault.ts';
import { type KarmadaKind, karmadaKindOf } from '../api/kinds.ts';
import { describe, type KubeObject, keyOf, refOf, sameJson, valueAt } from '../api/object.ts';
import { ARGO_HOOK, followsWaves, isIdleHook, listedIn } from '../api/ordering.ts';
import { errorIn, hasErrors, type Problem } from '../api/problem.ts';
import { everyForm, lineOfField, type Sourced } from '../api/repository.ts';
import { isCrd } from '../api/roles.ts';
import type { Source } from '../api/source.ts';
import { substitutes } from '../api/substitution.ts';
import { stepsOf, typeOf } from '../api/workloads.ts';
import { NONE, obtain, remembered } from '../lib/collections.ts';
import { shouldYield, yieldIfDue } from '../lib/yield.ts';
import { warning } from '../plan/words.ts';
import { isWellKnownClusterScoped, KNOWN_KINDS } from './check/catalog.ts';
import { ingressPlaceholderFaults } from './check/ingress.ts';
import { shapeFaults } from './check/workload.ts';
import { parentOf } from './files.ts';
import type { Layout } from './layout.ts';
import { MAX_ERRORS_PER_FILE } from './limits.ts';
import type { KindRule, ParsedContents, ParsedObject, ScopedObject } from './manifest.ts';

/** A file, kustomization or chart, by the name that it is shown under, and what it gave. */
export interface NamedContents {
  readonly name: string;
  readonly loaded: ParsedContents;
}

/** What the root or one source gave. */
export interface Reading {
  readonly layout: Layout;
  readonly results: readonly NamedContents[];
}

export interface Collected extends Reading {
  readonly objects: readonly Sourced[];
  readonly problems: readonly Problem[];
  /** The files that gave objects, each with those objects. */
  readonly origins: ReadonlyMap<string, readonly ScopedObject[]>;
  readonly has: (key: string) => boolean;
}

const ROOT_ONLY = new Set<KarmadaKind | undefined>(['Cluster', 'Remedy', 'ClusterTaintPolicy']);

/** Joins what the files gave: fills in namespaces, and keeps each object once in each source. `beside` may define kinds. */
export async function collect(
  readings: readonly Reading[],
  config: Config,
  beside: readonly Sourced[] = NONE,
): Promise<Collected[]> {
  const ruleOf = kindRules(
    readings.flatMap(({ results }) => results),
    config,
    beside,
  );
  const collected: Collected[] = [];
  for (const reading of readings) collected.push(await collectOne(reading, ruleOf, config));
  return collected;
}

async function collectOne(
  reading: Reading,
  ruleOf: (object: KubeObject) => KindRule,
  config: Config,
): Promise<Collected> {
  const { source } = reading.layout;
  const objects: Sourced[] = [];
  const problems: Problem[] = [];
  const origins = new Map<string, ScopedObject[]>();
  const firsts = new Map<string, ParsedObject>();
  for (const { name, loaded } of reading.results) {
    // A chart may be listed more than once.
    const given = origins.get(name) ?? [];
    const known = obtain(
      loaded.scoped,
      source ? `${source.name} ${source.namespace} ${source.substitute}` : '',
      (): ScopedObject[] => [],
    );
    const room = problems.length + MAX_ERRORS_PER_FILE;
    let index = 0;
    for (const candidate of loaded.candidates) {
      if (problems.length >= room && hasErrors(problems)) break;
      if (objects.length % 256 === 0 && shouldYield()) await yieldIfDue();
      const rule = candidate.custom ? ruleOf(candidate.sourced.object) : undefined;
      const scoped = applyScope(candidate, rule, source, known[index]);
      known[index++] = scoped;
      if (followsWaves(scoped.sourced, config) && isIdleHook(scoped.sourced.object)) {
        const hooks = listedIn(scoped.sourced.object, ARGO_HOOK).join(' and ');
        problems.push(warning(scoped.sourced, `left out, because Berth does not run an Argo CD hook of ${hooks}.`));
        continue;
      }
      const first = firsts.get(scoped.key);
      given.push(scoped);
      if (!first) firsts.set(scoped.key, candidate);
      else if (!isSameNamespace(first, candidate)) {
        problems.push(duplicate(scoped.sourced.object, first, candidate, source));
      }
      if (scoped.problems.length > 0) problems.push(...scoped.problems);
      else if (!first) objects.push(scoped.sourced);
    }
    if (given.length > 0) origins.set(name, given);
  }
  return { ...reading, objects, problems, origins, has: (key) => firsts.has(key) };
}

function kindRules(
  results: readonly NamedContents[],
  config: Config,
  beside: readonly Sourced[],
): (object: KubeObject) => KindRule {
  let scopes: Map<string, unknown> | undefined;
  const rules = new Map<string, KindRule>();
  return ({ apiVersion, kind }) =>
    obtain(rules, `${apiVersion} ${kind}`, () => {
      scopes ??= declaredScopes(
        [...results.flatMap(({ loaded }) => loaded.candidates.map(({ sourced }) => sourced)), ...beside],
        config,
      );
      const type = typeOf({ apiVersion, kind });
      const listed = config.kinds.find((entry) => entry.apiVersion === apiVersion && entry.kind === kind);
      const clusterScoped = scopes.has(type) ? scopes.get(type) === 'Cluster' : isWellKnownClusterScoped(type);
      return { clusterScoped, replicasPath: listed?.replicasPath, podTemplatePath: listed?.podTemplatePath };
    });
}

export function declaredScopes(objects: readonly Sourced[], config: Config): Map<string, unknown> {
  const scopes = new Map<string, unknown>();
  for (const listed of config.kinds) if (listed.scope) scopes.set(typeOf(listed), listed.scope);
  for (const { object } of objects.filter((one) => isCrd(one.object))) {
    const [kind, group, scope] = [['names', 'kind'], ['group'], ['scope']].map((at) => valueAt(object.spec, at));
    if (typeof kind === 'string' && typeof group === 'string' && scope) scopes.set(`${kind}.${group}`, scope);
  }
  return scopes;
}

/** The same candidate under the same rule gives the very same `Sourced`, which later steps cache by. */
function applyScope(
  candidate: ParsedObject,
  rule: KindRule | undefined,
  source: Source | undefined,
  earlier?: ScopedObject,
): ScopedObject {
  if (earlier && sameRule(earlier.rule, rule)) return earlier;
  const placed = withScope(candidate, rule, source?.namespace ?? 'default');
  const sourced = source ? { ...placed, sourceName: source.name, substitute: source.substitute } : placed;
  const { object, file } = sourced;
  const counts = rule?.replicasPath ? [stepsOf(rule.replicasPath)] : [];
  const podTemplate = rule?.podTemplatePath ? stepsOf(rule.podTemplatePath) : undefined;
  const faults = everyForm(sourced).flatMap((form) => [
    ...shapeFaults(form, { counts, podTemplate }),
    ...(substitutes(sourced) ? ingressPlaceholderFaults(form) : NONE),
  ]);
  const problems = faults.map((fault) =>
    errorIn(file, `${describe(refOf(object))}: ${formatFault(fault)}`, lineOfField(sourced, fault.path)),
  );
  if (source && ROOT_ONLY.has(karmadaKindOf(object))) {
    const text = `is in the source ${source.name}, but concerns the whole fleet. Move it out of every source.`;
    problems.push(errorIn(file, `${describe(refOf(object))}: ${text}`, sourced.line));
  }
  return { rule, sourced, key: keyOf(refOf(object)), problems };
}

const sameRule = (a?: KindRule, b?: KindRule) =>
  a?.clusterScoped === b?.clusterScoped &&
  a?.replicasPath === b?.replicasPath &&
  a?.podTemplatePath === b?.podTemplatePath;

function withScope(
  { sourced, defaultNamespace }: ParsedObject,
  rule: KindRule | undefined,
  otherwise: string,
): Sourced {
  const { object, renditions } = sourced;
  const { clusterScoped } = rule ?? KNOWN_KINDS.get(typeOf(object)) ?? {};
  const namespace = defaultNamespace ?? otherwise;
  if (!renditions) {
    const placed = inScope(object, clusterScoped, namespace);
    return placed === object ? sourced : { ...sourced, object: placed };
  }
  const place = remembered((form: KubeObject) => inScope(form, clusterScoped, namespace));
  const placed = Object.entries(renditions).map(([id, form]) => [id, form && place(form)]);
  return { ...sourced, object: place(object), renditions: Object.fromEntries(placed) };
}

function inScope(object: KubeObject, clusterScoped: boolean | undefined, namespace: string): KubeObject {
  if (clusterScoped === (object.metadata.namespace === undefined)) return object;
  const { name, namespace: _, ...rest } = object.metadata;
  return { ...object, metadata: clusterScoped ? { name, ...rest } : { name, namespace, ...rest } };
}

/** Apps that share a namespace each declare it. That is one object, so long as they agree. */
function isSameNamespace({ sourced: a }: ParsedObject, { sourced: b }: ParsedObject): boolean {
  return typeOf(a.object) === 'Namespace.' && sameJson(a.object, b.object);
}

function duplicate(object: KubeObject, first: ParsedObject, second: ParsedObject, source?: Source): Problem {
  const place = ({ sourced: { file, line }, builtBy }: ParsedObject) =>
    `${file}${line ? `:${line}` : ''}${builtBy ? ` (built by ${builtBy})` : ''}`;
  const folderOf = ({ sourced: { file = '' } }: ParsedObject) => parentOf(file);
  const oneOfThem = 'read one folder, or list the other under ignore in berth.yaml.';
  let advice = 'Remove or rename one.';
  if (first.builtBy && second.builtBy) advice = `Give each build its own namespace, ${oneOfThem}`;
  else if (folderOf(first) !== folderOf(second)) advice = `Rename one, ${oneOfThem}`;
  if (!source && advice.endsWith(oneOfThem))
    advice += ' If they are for different clusters, run berth init to make them sources.';
  const message = `${describe(refOf(object))}: is defined twice, at ${place(first)} and at ${place(second)}. ${advice}`;
  return errorIn(second.sourced.file, message, second.sourced.line);
}
