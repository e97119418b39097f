import { posix } from 'node:path';
import picomatch from 'picomatch';
import type { Fault } from '../api/fault.ts';
import type { Problem } from '../api/problem.ts';
import type { Source } from '../api/source.ts';
import type { Amendment } from './build/amendment.ts';
import type { BuildContext } from './build/inputs.ts';
import { Kustomization } from './build/kustomization.ts';
import { kustomizationNames } from './build/plugins.ts';
import { baseOf } from './files.ts';
import { type FileScan, KUSTOMIZATION_NAMES } from './scan.ts';

/** The files that a source's `directory` passes over, by their names from its folder. */
export function outsideDirectory({ directory }: Pick<Source, 'directory'>): (name: string) => boolean {
  if (!directory) return () => false;
  const matcher = (glob: string) => picomatch(glob, { bash: true, dot: true, nonegate: true, noextglob: true });
  const [isIncluded, isExcluded] = [directory.include, directory.exclude].map((glob) => glob && matcher(glob));
  return (name) =>
    (!directory.recurse && name.includes('/')) ||
    [...KUSTOMIZATION_NAMES, 'Chart.yaml'].includes(baseOf(name)) ||
    (!!isIncluded && !isIncluded(name)) ||
    (!!isExcluded && isExcluded(name));
}

/**
 * The one kustomization of a source with `kustomize`, and all that it includes. A folder that has none is walked, and
 * a subfolder that has one stands for everything in it.
 */
export async function wholeFolder(
  context: BuildContext,
  folder: string,
  scan: FileScan,
  settings: Amendment['settings'],
  problemAt: (fault: Fault) => Problem,
): Promise<Map<string, Kustomization>> {
  const hasOwn = (await kustomizationNames(context, folder)).length > 0;
  const resources = hasOwn ? undefined : walk(folder, scan);
  if (resources?.length === 0 && !settings.components?.length) return new Map();
  return Kustomization.load(context, [folder], {
    settings,
    resources,
    problemAt: ({ path, text }) => problemAt({ path: ['kustomize', ...path], text }),
  });
}

function walk(folder: string, scan: FileScan): string[] {
  const files = scan.divide(new Map()).manifests.flatMap(({ path }) => (/\.ya?ml$/i.test(path) ? path : []));
  const folders = [...scan.kustomizations.keys()].filter((at) => !scan.kustomizationAround(at) && !scan.isInChart(at));
  return [...files, ...folders].sort().map((path) => `./${posix.relative(`/${folder}`, `/${path}`)}`);
}
