import { errorIn, type Problem } from '../../api/problem.ts';
import type { Fault } from '../check/fault.ts';
import type { ConfigFile } from '../config.ts';
import type { FileScan } from '../scan.ts';
import { Chart } from './chart.ts';
import { helmBuild } from './helm.ts';
import type { Build, BuildContext } from './inputs.ts';
import { Kustomization } from './kustomization.ts';
import { kustomizeBuild } from './kustomize.ts';

interface Builds {
  readonly builds: Build[];
  /** The paths that builds take in, and that are therefore not read raw. */
  readonly inputs: Set<string>;
  readonly problems: Problem[];
}

/** The kustomizations that nothing includes, and the charts that berth.yaml lists. */
export async function findBuilds(context: BuildContext, scan: FileScan, settings: ConfigFile): Promise<Builds> {
  const found: Builds = { builds: [], inputs: new Set(), problems: [] };
  const folders = [...scan.kustomizations.keys()].filter((folder) => !scan.isInChart(folder)).sort();
  const all = await Kustomization.load(context, folders);
  const bases = new Set<string>();
  for (const kustomization of all.values()) {
    for (const problem of kustomization.problems) found.problems.push(problem);
    for (const path of kustomization.inputs.keys()) found.inputs.add(path);
    for (const folder of kustomization.includes) bases.add(folder);
  }
  for (const root of all.values()) {
    if (bases.has(root.folder)) found.inputs.add(root.path);
    const parts = root.closure(all);
    if (parts.some((part) => part.includes.has(root.folder))) {
      const message = 'includes itself, directly or through other kustomizations. Break the circle.';
      found.problems.push(errorIn(root.name, message));
    } else if (!bases.has(root.folder) && !root.isComponent && parts.every((part) => !part.problems.length)) {
      found.inputs.add(root.path);
      found.builds.push(kustomizeBuild(context, root, parts));
    }
  }
  for (const [index, listed] of settings.config.charts.entries()) {
    const problemAt = ({ path, text }: Fault) => settings.problemAt({ path: ['charts', index, ...path], text });
    const chart = await new Chart(context, listed, problemAt).load();
    for (const { entry } of chart.inputs.values()) found.inputs.add(entry.path);
    for (const problem of chart.problems) found.problems.push(problem);
    if (chart.problems.length === 0) found.builds.push(helmBuild(context, chart));
  }
  return found;
}
