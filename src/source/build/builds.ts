import { errorIn, type Problem } from '../../api/problem.ts';
import type { Fault } from '../check/fault.ts';
import type { ConfigFile } from '../config.ts';
import type { FileScan } from '../scan.ts';
import { Chart } from './chart.ts';
import { helmBuild } from './helm.ts';
import type { Build, BuildContext } from './inputs.ts';
import { Kustomization } from './kustomization.ts';
import { kustomizeBuild } from './kustomize.ts';

/** The kustomizations that nothing includes, and the charts that berth.yaml lists. */
export async function findBuilds(context: BuildContext, scan: FileScan, settings: ConfigFile) {
  const builds: Build[] = [];
  /** The paths that builds take in, and that are therefore not read raw. */
  const inputs = new Set<string>();
  const problems: Problem[] = [];
  const folders = [...scan.kustomizations.keys()].filter((folder) => !scan.isInChart(folder)).sort();
  const all = await Kustomization.load(context, folders);
  const bases = new Set<string>();
  for (const kustomization of all.values()) {
    for (const problem of kustomization.problems) problems.push(problem);
    for (const path of kustomization.inputs.keys()) inputs.add(path);
    for (const folder of kustomization.includes) bases.add(folder);
  }
  for (const root of all.values()) {
    if (bases.has(root.folder)) inputs.add(root.path);
    const parts = root.closure(all);
    if (parts.some((part) => part.includes.has(root.folder))) {
      const message = 'includes itself, directly or through other kustomizations. Break the circle.';
      problems.push(errorIn(root.name, message));
    } else if (!bases.has(root.folder) && !root.isComponent && parts.every((part) => !part.problems.length)) {
      inputs.add(root.path);
      builds.push(kustomizeBuild(context, root, parts));
    }
  }
  for (const [index, listed] of settings.config.charts.entries()) {
    const problemAt = ({ path, text }: Fault) => settings.problemAt({ path: ['charts', index, ...path], text });
    const chart = await new Chart(context, listed, problemAt).load();
    for (const { entry } of chart.inputs.values()) inputs.add(entry.path);
    for (const problem of chart.problems) problems.push(problem);
    if (chart.problems.length === 0) builds.push(helmBuild(context, chart));
  }
  return { builds, inputs, problems };
}
