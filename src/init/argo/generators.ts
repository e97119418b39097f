import mergePatch from 'json-merge-patch';
import picomatch from 'picomatch';
import type { ClusterAffinity, LabelSelector } from '../../api/common.ts';
import { labelSelectorSchema } from '../../api/common.ts';
import { textAt } from '../../api/fault.ts';
import { valueAt } from '../../api/object.ts';
import { type Labels, matchesLabels } from '../../api/selectors.ts';
import { without } from '../../api/values.ts';
import { sortedSet } from '../../lib/collections.ts';
import { baseOf, parentOf } from '../../source/files.ts';
import { MAX_WILDCARDS, wildcardsIn } from '../../source/ignore.ts';
import { MAX_SOURCES } from '../../source/limits.ts';
import type { KnownCluster } from '../clusters.ts';
import { isSet, listAt, mapAt, otherFields } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import { NotCarried } from '../proposal.ts';
import { addressOf, SECRET_TYPE } from './destinations.ts';
import { checkRepository } from './origin.ts';
import { normalized, rendered, type TemplateParameters } from './templates.ts';

/** Stands for whatever differs between clusters. */
export const ANY_CLUSTER = 'any-cluster';

/** What one Application is made from. */
export interface Generated {
  readonly parameters: TemplateParameters;
  /** From a cluster generator: the clusters that it selects, and the parameters of one that is none in particular. */
  readonly general?: { readonly affinity: ClusterAffinity; readonly parameters: TemplateParameters };
}

export interface GeneratorContext {
  readonly inventory: Inventory;
  readonly home: string;
  readonly isGoTemplate: boolean;
}

type Generate = (settings: Record<string, unknown>, context: GeneratorContext) => Promise<Generated[]>;

const GENERATORS = new Map<string, Generate>([
  ['list', fromList],
  ['clusters', fromClusters],
  ['git', fromGit],
  ['matrix', fromMatrix],
]);

export const kindOfGenerator = (generator: unknown) =>
  Object.keys(mapAt(generator)).find((key) => key !== 'selector') ?? '';

export async function generate(generator: unknown, context: GeneratorContext): Promise<Generated[]> {
  const kind = kindOfGenerator(generator);
  const make = GENERATORS.get(kind);
  if (!make) throw new NotCarried(`Its ${kind} generator is not followed. Only list, clusters, git and matrix are.`);
  const all = await make(mapAt(generator, kind), context);
  if (all.length > MAX_SOURCES) throw new NotCarried(`It is past the limit of ${MAX_SOURCES} Applications.`);
  const selector = selectorIn(generator);
  if (!isSet(selector)) return all;
  const labelsOf = (value: unknown, name: string): string[][] =>
    typeof value === 'object' && value
      ? Object.entries(value).flatMap(([key, item]) => labelsOf(item, name ? `${name}.${key}` : key))
      : [[name, String(value)]];
  const kept = all.filter(({ parameters }) => matchesLabels(selector, Object.fromEntries(labelsOf(parameters, ''))));
  return kept.map(({ parameters }) => ({ parameters }));
}

function selectorIn(fields: unknown): LabelSelector {
  const { data } = labelSelectorSchema.safeParse(mapAt(fields, 'selector'));
  if (!data) throw new NotCarried('It has a selector that is not a label selector.');
  return data;
}

async function fromList(settings: Record<string, unknown>): Promise<Generated[]> {
  if (settings.elementsYaml) throw new NotCarried('Its list generator has elementsYaml, which is not followed.');
  return listAt(settings, 'elements').map((element) => ({ parameters: mapAt(element) }));
}

/** A generator's `values` may be made of its other parameters. */
async function withValues(sets: TemplateParameters[], settings: unknown, { isGoTemplate }: GeneratorContext) {
  const values = await rendered(mapAt(settings, 'values'), sets, isGoTemplate);
  return sets.map((set, index) => (isSet(values[index]) ? { ...set, values: values[index] } : set));
}

async function fromClusters(settings: Record<string, unknown>, context: GeneratorContext): Promise<Generated[]> {
  if (settings.flatList) throw new NotCarried('Its cluster generator has flatList, which is not followed.');
  const { clusters, toCheck } = context.inventory;
  const { matchLabels, matchExpressions } = selectorIn(settings);
  const labels: Labels = without(matchLabels, [SECRET_TYPE]);
  const labelSelector = {
    ...(isSet(labels) && { matchLabels: labels }),
    ...(matchExpressions && { matchExpressions }),
  };
  // Argo CD's own cluster has no Secret, so that any selector passes over it.
  const skipsHome = isSet({ ...matchLabels, ...matchExpressions }) && !clusters.named(context.home)?.argo;
  const affinity = {
    ...(isSet(labelSelector) && { labelSelector }),
    ...(skipsHome && !isSet(labels) && { exclude: [context.home] }),
  };
  if (!skipsHome && !isSet(labelSelector) && !clusters.named(context.home)) clusters.add(context.home, 'manifests');
  if (clusters.matching(affinity).length === 0) {
    const wanted = (matchExpressions ?? []).flatMap(({ key, operator, values }) =>
      operator === 'In' || operator === 'Exists' ? [[key, values?.[0] ?? 'true']] : [],
    );
    const own: Labels = { ...Object.fromEntries(wanted), ...labels };
    const standIn = clusters.add(Object.entries(own).flat().join('-') || 'member', 'manifests');
    standIn.labels = own;
    toCheck.add(
      'These Clusters stand in for those that a cluster generator selects, which are not in Git.',
      standIn.name,
    );
  }
  const selected = clusters.matching(affinity);
  const sets = selected.flatMap((cluster) => {
    const parameters = parametersOf(cluster, context.home);
    const blank = (value: unknown): unknown =>
      typeof value === 'string'
        ? ANY_CLUSTER
        : Object.fromEntries(Object.entries(mapAt(value)).map(([key, item]) => [key, blank(item)]));
    return [parameters, blank(parameters) as TemplateParameters];
  });
  const all = await withValues(sets, settings, context);
  return selected.map((_, index) => ({
    parameters: all[2 * index] ?? {},
    general: { affinity, parameters: all[2 * index + 1] ?? {} },
  }));
}

function parametersOf(cluster: KnownCluster, home: string): TemplateParameters {
  const { name, server } = addressOf(cluster, home);
  const annotations = without(cluster.argo?.annotations, ['kubectl.kubernetes.io/last-applied-configuration']);
  return {
    name,
    nameNormalized: normalized(name),
    server,
    project: '',
    metadata: { labels: cluster.labels, annotations },
  };
}

async function fromGit(settings: Record<string, unknown>, context: GeneratorContext): Promise<Generated[]> {
  const { inventory } = context;
  const [unknown] = otherFields(
    settings,
    'repoURL revision directories files values pathParamPrefix template requeueAfterSeconds',
  );
  if (unknown) throw new NotCarried(`Its git generator has ${unknown}, which is not followed.`);
  const byFile = isSet(settings.files);
  const files = inventory.files.entries.map(({ path }) => path);
  const foldersOf = (path: string): string[] => (parentOf(path) ? [parentOf(path), ...foldersOf(parentOf(path))] : []);
  const rules = listAt(settings, byFile ? 'files' : 'directories').map((rule) => {
    const glob = textAt(rule, 'path');
    if (!glob || wildcardsIn(glob) > MAX_WILDCARDS)
      throw new NotCarried('Its git generator has an empty path, or too many wildcards.');
    // For files Argo CD asks Git, in whose patterns * matches / too.
    return {
      excludes: !!valueAt(rule, ['exclude']),
      matches: picomatch(glob, { bash: byFile, noglobstar: !byFile, dot: byFile }),
    };
  });
  const paths = sortedSet(byFile ? files : files.flatMap(foldersOf)).filter((path) => {
    const matching = rules.filter(({ matches }) => matches(path));
    return matching.length > 0 && !matching.some(({ excludes }) => excludes);
  });
  checkRepository(inventory, textAt(settings, 'repoURL'), textAt(settings, 'revision'), paths.length > 0);
  const sets: TemplateParameters[] = [];
  for (const found of paths) {
    const folder = byFile ? parentOf(found) || '.' : found;
    const path = {
      ...{
        path: folder,
        basename: baseOf(folder),
        basenameNormalized: normalized(baseOf(folder)),
        segments: folder.split('/'),
      },
      ...(byFile && { filename: baseOf(found), filenameNormalized: normalized(baseOf(found)) }),
    };
    const place = settings.pathParamPrefix ? { [textAt(settings, 'pathParamPrefix')]: { path } } : { path };
    const contents = byFile ? (await inventory.documents(found)).slice(0, 1).flat() : [{}];
    sets.push(...contents.map((content) => ({ ...mapAt(content), ...place })));
  }
  return (await withValues(sets, settings, context)).map((parameters) => ({ parameters }));
}

/** The second generator may be written in terms of what the first gives. */
async function fromMatrix(settings: Record<string, unknown>, context: GeneratorContext): Promise<Generated[]> {
  const [first, second, third] = listAt(settings, 'generators');
  if (!second || third) throw new NotCarried('Its matrix generator does not have two generators.');
  const outer = await generate(first, context);
  // Its own values and template are filled in later, from its own parameters.
  const kind = kindOfGenerator(second);
  const { values, template: _, ...rest } = mapAt(second, kind);
  const inners = await rendered(
    rest,
    outer.map(({ parameters }) => parameters),
    context.isGoTemplate,
  );
  const both = (a: TemplateParameters, b: TemplateParameters) =>
    mergePatch.apply(structuredClone(b), a) as TemplateParameters;
  const all: Generated[] = [];
  for (const [index, a] of outer.entries()) {
    const isFixed = JSON.stringify(inners[index]) === JSON.stringify(rest);
    for (const b of await generate({ ...mapAt(second), [kind]: { ...inners[index], values } }, context)) {
      const affinity = isFixed || !a.general ? (a.general ?? b.general)?.affinity : undefined;
      const parameters = both((a.general ?? a).parameters, (b.general ?? b).parameters);
      all.push({ parameters: both(a.parameters, b.parameters), general: affinity && { affinity, parameters } });
    }
    if (all.length > MAX_SOURCES) break;
  }
  return all;
}
