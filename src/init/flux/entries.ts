import { posix } from 'node:path';
import { textAt } from '../../api/fault.ts';
import { groupBy, sortedSet } from '../../lib/collections.ts';
import { baseOf, isWithin, parentOf } from '../../source/files.ts';
import { type Inventory, isOfKind } from '../inventory.ts';

export const KUSTOMIZE_GROUP = 'kustomize.toolkit.fluxcd.io';
export const BOOTSTRAP_FILE = /(^|\/)gotk-(components|sync)\.ya?ml$/;
/** Folder names that say what is in them, and not which cluster it is for. */
const GENERIC = /^(|clusters?|config|flux|fluxcd|flux-system|kubernetes|k8s|bootstrap|gitops|manifests|deploy)$/;

export const isFluxKustomization = (value: unknown) => isOfKind(value, KUSTOMIZE_GROUP, 'Kustomization');
export const isFluxInstance = (value: unknown) => isOfKind(value, 'fluxcd.controlplane.io', 'FluxInstance');

/** A path of Flux's as the tree has it. */
export const plainPath = (path: string) => posix.join('/', path, '.').slice(1);

/** A folder that Flux starts from on a cluster. */
export interface FluxEntry {
  readonly folder: string;
  readonly environment: string;
}

/** Where the bootstrap files point, the folders under clusters/, or else the Kustomizations that no other takes in. */
export function findEntries({ written, files, identity }: Inventory): FluxEntry[] {
  const kustomizations = written.filter(({ value }) => isFluxKustomization(value));
  if (kustomizations.length === 0) return [];
  const bootstrapped = files
    .under(files.folder)
    .flatMap(({ path }) => (BOOTSTRAP_FILE.test(path) ? parentOf(parentOf(path)) : []));
  for (const { path, value } of written) {
    if (BOOTSTRAP_FILE.test(path) && textAt(value, 'kind') === 'GitRepository') {
      identity.add(textAt(value, 'spec', 'url'), textAt(value, 'spec', 'ref', 'branch'));
    } else if (isFluxInstance(value) && textAt(value, 'spec', 'sync', 'path')) {
      identity.add(textAt(value, 'spec', 'sync', 'url'), textAt(value, 'spec', 'sync', 'ref'));
      const folder = plainPath(textAt(value, 'spec', 'sync', 'path'));
      if (files.under(folder).length > 0) bootstrapped.push(folder);
    }
  }
  const targetOf = (value: unknown) => plainPath(textAt(value, 'spec', 'path'));
  // One with no path most often reads another repository.
  const isTakenIn = (path: string) =>
    kustomizations.some((one) => one.path !== path && targetOf(one.value) && isWithin(path, targetOf(one.value)));
  const loose = sortedSet(kustomizations.map(({ path }) => path)).filter(
    (path) => !bootstrapped.some((folder) => isWithin(path, folder)),
  );
  const underClusters = loose.flatMap((path) => /^(.*\/)?clusters(\/[^/]+)?(?=\/)/.exec(path)?.[0] ?? []);
  let folders = sortedSet([...bootstrapped, ...underClusters]);
  if (folders.length === 0) folders = sortedSet(loose.filter((path) => !isTakenIn(path)).map(parentOf));

  const wordsOf = (folder: string) => folder.split('/').filter((name) => !GENERIC.test(name));
  const byLastWord = groupBy(folders, (folder) => wordsOf(folder).at(-1));
  return folders.map((folder) => {
    const words = wordsOf(folder);
    const isShared = (byLastWord.get(words.at(-1))?.length ?? 0) > 1;
    return { folder, environment: isShared ? words.join('-') : baseOf(words.join('/')) };
  });
}
