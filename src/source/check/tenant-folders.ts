import { type Fault, quoted } from '../../api/fault.ts';
import type { Source } from '../../api/source.ts';
import { DEFAULT_SOURCE_BRANCH } from '../../api/source.ts';
import { isTenant } from '../../api/tenancy.ts';
import { NONE } from '../../lib/collections.ts';
import { type Files, isWithin } from '../files.ts';
import { folderOf, placeOf, repositoryOf, sharedPathsOf } from '../separate.ts';

const overlaps = (one: string, other: string) => isWithin(one, other) || isWithin(other, one);

/** Whoever may write to a tenant's folder must not thereby write what is read with other rights. */
export async function tenantFolderFaults(sources: readonly Source[], files: Files): Promise<Fault[]> {
  if (!sources.some(isTenant)) return [];
  const folders: { source: Source; tree: string; written?: string; real?: string }[] = [];
  for (const source of sources) {
    const written = folderOf(source, files.folder);
    const place = source.repo === undefined && source.path && (await files.resolve(files.folder, source.path));
    const tree = source.repo === undefined ? '' : `${repositoryOf(source)} ${source.branch ?? DEFAULT_SOURCE_BRANCH}`;
    folders.push({ source, tree, written, real: place ? place.path : written });
  }
  return folders.flatMap(({ source, tree, written, real }, index): Fault[] => {
    if (!isTenant(source)) return [];
    const at = (field: string, text: string): Fault => ({ path: ['sources', index, field], text });
    const others = folders.filter((one) => one.tree === tree && one.source !== source);
    const faults: Fault[] = [];
    if (written !== undefined) {
      const met = others.find((one) =>
        [one.written, one.real].some((path) => path !== undefined && overlaps(path, written)),
      );
      if (tree === '' && isWithin(files.folder, written))
        faults.push(at('path', "holds berth.yaml, which is the root's. Give the tenant a folder of its own."));
      else if (real !== written)
        faults.push(at('path', 'goes through a symbolic link, or leaves the repository. Name the folder itself.'));
      else if (met)
        faults.push(at('path', `overlaps the folder of the source ${met.source.name}. Give the tenant its own.`));
    }
    for (const path of tree === '' ? sharedPathsOf(source) : NONE) {
      const place = placeOf(files.folder, path);
      const field = source.shared?.includes(path) ? 'shared' : source.charts?.length ? 'charts' : 'kustomize';
      const met = others.find(
        (one) => isTenant(one.source) && one.written !== undefined && overlaps(one.written, place),
      );
      if (isWithin(files.folder, place))
        faults.push(at(field, `has ${quoted(path)}, which holds all of the root. Name only what the tenant needs.`));
      else if (met)
        faults.push(at(field, `has ${quoted(path)}, which reaches into the folder of the tenant ${met.source.name}.`));
    }
    return faults;
  });
}
