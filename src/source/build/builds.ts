import type { ListedChart } from '../../api/chart.ts';
import type { Fault } from '../../api/fault.ts';
import { errorIn, type Problem } from '../../api/problem.ts';
import type { FileScan } from '../scan.ts';
import { Chart } from './chart.ts';
import { helmBuild } from './helm.ts';
import type { Build, BuildContext } from './inputs.ts';
import { Kustomization } from './kustomization.ts';
import { kustomizeBuild } from './kustomize.ts';

interface BuildListing {
  readonly charts: readonly ListedChart[];
  /** An error at a field of the root or the source that lists them. */
  readonly problemAt: (fault: Fault) => Problem;
  /** What the sources' builds take in. */
  readonly taken?: ReadonlyMap<string, string>;
  /** Stands in for the kustomizations that the scan found. */
  readonly kustomizations?: Map<string, Kustomization>;
}

/** The kustomizations that nothing includes, and the charts that berth.yaml lists. */
export async function findBuilds(context: BuildContext, scan: FileScan, listing: BuildListing) {
  const builds: Build[] = [];
  /** The paths that are not read on their own, each with the name of a kustomization or chart that takes it in. */
  const inputs = new Map(listing.taken);
  /** Those of them that reach a build. What only an unused component takes in does not. */
  const used = new Set<string>();
  /** The builds that lie in another kustomization's folder, by name, each with that one's name. */
  const nested = new Map<string, string>();
  const problems: Problem[] = [];
  const folders = [...scan.kustomizations]
    .flatMap(([folder, path]) => (scan.isInChart(folder) || inputs.has(path) ? [] : folder))
    .sort();
  const all = listing.kustomizations ?? (await Kustomization.load(context, folders));
  const parents = new Map<string, string>();
  for (const kustomization of all.values()) {
    for (const problem of kustomization.problems) problems.push(problem);
    for (const { entry } of kustomization.inputs.values()) inputs.set(entry.path, kustomization.name);
    for (const folder of kustomization.includes) parents.set(folder, kustomization.name);
  }
  for (const root of all.values()) {
    const parent = parents.get(root.folder);
    if (parent) inputs.set(root.path, parent);
    const parts = root.closure(all);
    if (parts.some((part) => part.includes.has(root.folder))) {
      const message = 'includes itself, directly or through other kustomizations. Break the circle.';
      problems.push(errorIn(root.name, message));
    } else if (!parent && !root.isComponent && parts.every((part) => !part.problems.length)) {
      inputs.set(root.path, root.name);
      for (const part of parts) {
        if (part !== root) used.add(part.path);
        for (const { entry } of part.inputs.values()) used.add(entry.path);
      }
      builds.push(kustomizeBuild(context, root, parts));
      const around = scan.kustomizationAround(root.folder);
      // An overlay may lie inside the folder of its base.
      if (around && !parts.some(({ path }) => path === around)) nested.set(root.name, context.files.name(around));
    }
  }
  for (const [index, listed] of listing.charts.entries()) {
    const problemAt = ({ path, text }: Fault) => listing.problemAt({ path: ['charts', index, ...path], text });
    const chart = await new Chart(context, listed, problemAt).load();
    for (const { entry } of chart.inputs.values()) {
      inputs.set(entry.path, chart.name);
      used.add(entry.path);
    }
    for (const problem of chart.problems) problems.push(problem);
    if (chart.problems.length === 0) builds.push(helmBuild(context, chart));
  }
  return { builds, inputs, used, nested, problems };
}
