import { posix } from 'node:path';
import { z } from 'zod';
import { strings } from '../../api/common.ts';
import { type Fault, quoted } from '../../api/fault.ts';
import { digest, isRecord } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { entryOf } from '../../lib/collections.ts';
import { scrubUrls } from '../../lib/redact.ts';
import { RELEASE_NAME } from '../check/chart.ts';
import { DNS_LABEL, nameFaults } from '../check/identity.ts';
import { dropEmptyFields, schemaFaults } from '../check/schema.ts';
import { below, isWithin } from '../files.ts';
import { ChartFiles } from './chart-files.ts';
import type { BuildContext, Input } from './inputs.ts';
import { folded, looksRemote } from './references.ts';

const [text, flag] = [z.string().optional(), z.boolean().optional()];
const entrySchema = z.strictObject({
  name: z.string(),
  repo: text,
  version: text,
  devel: flag,
  releaseName: text,
  nameTemplate: text,
  namespace: text,
  valuesFile: text,
  additionalValuesFiles: strings.optional(),
  valuesInline: z.looseObject({}).optional(),
  valuesMerge: z.enum(['merge', 'override', 'replace']).optional(),
  includeCRDs: flag,
  skipHooks: flag,
  skipTests: flag,
  kubeVersion: text,
  apiVersions: strings.optional(),
  debug: flag,
});
const helmFieldsSchema = z.strictObject({
  helmGlobals: z.strictObject({ chartHome: text, configHome: text }).optional(),
  helmCharts: z.array(entrySchema).optional(),
});
export type HelmChartsEntry = z.infer<typeof entrySchema>;

const FIELD_NAMES = new Map(
  ['helmGlobals', 'chartHome', 'configHome', 'helmCharts', ...Object.keys(entrySchema.shape)].map((name) => [
    folded(name),
    name,
  ]),
);
const RENAMED: Record<string, string> = { chart: 'name' };

/** An item of `helmCharts`, with its chart and its values files moved to names of Berth's choosing. */
export interface KustomizeChart {
  readonly files: ChartFiles;
  readonly entry: HelmChartsEntry;
}

/** As much of a kustomization as its charts bear on. */
interface ChartOwner {
  readonly folder: string;
  readonly value: Record<string, unknown>;
  readonly inputs: Map<string, Input>;
  readonly problems: Problem[];
}

/** Takes the Helm fields off a kustomization. What kustomize gets in their place names no address and no program. */
export async function takeHelmCharts(
  { folder, value, inputs, problems }: ChartOwner,
  context: BuildContext,
  problemAt: (fault: Fault) => Problem,
): Promise<KustomizeChart[]> {
  const keys = Object.keys(value).filter((key) => /^helm(globals|charts|chartinflationgenerator)$/.test(folded(key)));
  if (keys.length === 0) return [];
  const written = respelled(Object.fromEntries(keys.map((key) => [key, value[key]])));
  for (const key of keys) delete value[key];
  const old = keys.find((key) => !FIELD_NAMES.has(folded(key)));
  dropEmptyFields(helmFieldsSchema, written);
  const faults = old
    ? [{ path: [old], text: 'is not supported. Write helmCharts.' }]
    : schemaFaults(helmFieldsSchema, written);
  problems.push(...faults.map(problemAt));
  if (faults.length > 0) return [];
  const { helmGlobals, helmCharts = [] } = helmFieldsSchema.parse(written);
  const home = `.berth-charts/${digest(folder)}`;
  value.helmGlobals = { chartHome: relativeTo(folder, home) };
  const charts: KustomizeChart[] = [];
  for (const [index, entry] of helmCharts.entries()) {
    const files = new ChartFiles(context, `${home}/chart-${index}`);
    const at = ({ path, text }: Fault) =>
      problemAt({ path: ['helmCharts', index, ...path.map((step) => entryOf(RENAMED, String(step)) ?? step)], text });
    charts.push(await loadEntry(context, folder, helmGlobals?.chartHome || 'charts', entry, files, at));
    problems.push(...files.problems);
    for (const [staged, input] of files.inputs) inputs.set(staged, input);
  }
  return charts;
}

async function loadEntry(
  { files: tree }: BuildContext,
  folder: string,
  chartHome: string,
  { name, repo, version, devel, nameTemplate, debug: _, ...entry }: HelmChartsEntry,
  files: ChartFiles,
  problemAt: (fault: Fault) => Problem,
): Promise<KustomizeChart> {
  const refuse = (path: Path, text: string) => void files.problems.push(problemAt({ path, text }));
  // kustomize hands these to Helm as arguments, where they could be options. A name template could read variables.
  const releaseName = entry.releaseName || nameTemplate || undefined;
  const faults = [
    ...(releaseName ? nameFaults(releaseName, [entry.releaseName ? 'releaseName' : 'nameTemplate'], RELEASE_NAME) : []),
    ...(entry.namespace ? nameFaults(entry.namespace, ['namespace'], DNS_LABEL) : []),
  ];
  files.problems.push(...faults.map(problemAt));

  // Where kustomize would look before it pulls, and would pull to.
  const usual = posix.join(chartHome, repo && version ? `${name}-${version}` : '', name);
  const place = await tree.resolve(folder, usual);
  const isLocal = place.type === 'folder' && (await tree.resolve(place.path, 'Chart.yaml')).type === 'file';
  if (isLocal) await files.addLocal(place.path);
  else if (repo)
    files.addRemote({ repo, chart: name, version: version || (devel ? '>0.0.0-0' : undefined) }, problemAt);
  else
    refuse(
      ['name'],
      `has no repo, and ${quoted(usual)} ${place.type === 'folder' ? 'has no Chart.yaml.' : tree.whyNot(place)}`,
    );

  // Helm splits the path of a values file at commas, so the repository's own names are not passed on.
  const stage = async (reference: string, path: Path) => {
    const file = await tree.resolve(folder, reference);
    let staged = `${files.target}-values-${path[1] ?? 'main'}.yaml`;
    if (file.type === 'file') files.inputs.set(staged, { entry: file.entry, form: 'yaml' });
    else if (!isLocal && file.type === 'missing' && isWithin(file.path, place.path) && /^[\w./-]+$/.test(file.path)) {
      staged = `${files.target}/${below(place.path, file.path)}`;
    } else {
      const why = looksRemote(reference) ? 'is remote. Copy it into the repository.' : tree.whyNot(file);
      refuse(path, `${quoted(scrubUrls(reference))} ${why}`);
    }
    return relativeTo(folder, staged);
  };
  const valuesFile = entry.valuesFile ? await stage(entry.valuesFile, ['valuesFile']) : undefined;
  const additionalValuesFiles: string[] = [];
  for (const [index, reference] of entry.additionalValuesFiles?.entries() ?? []) {
    additionalValuesFiles.push(await stage(reference, ['additionalValuesFiles', index]));
  }
  const more = additionalValuesFiles.length > 0 ? additionalValuesFiles : undefined;
  return {
    files,
    entry: { ...entry, name: posix.basename(files.target), releaseName, valuesFile, additionalValuesFiles: more },
  };
}

const relativeTo = (folder: string, path: string) => `./${posix.relative(`/${folder}`, `/${path}`)}`;

/** kustomize takes a field in any letter case. */
function respelled(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(respelled);
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => {
      const name = FIELD_NAMES.get(folded(key)) ?? key;
      return [name, name === 'valuesInline' ? inner : respelled(inner)];
    }),
  );
}
