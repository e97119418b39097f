import { textAt } from '../../api/fault.ts';
import { isSet, listAt } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import { NotCarried } from '../proposal.ts';

/** One of an Application's sources, and where it is. */
export interface ApplicationSource {
  readonly inventory: Inventory;
  readonly application: unknown;
  readonly source: unknown;
  /** Empty for a remote chart. */
  readonly folder: string;
}

export function checkRepository({ identity, toCheck }: Inventory, url: string, revision: string, hasFolder: boolean) {
  if (!identity.isThis(url, hasFolder, toCheck)) throw new NotCarried(`It reads another repository, ${url}.`);
  if (!identity.isThisBranch(revision)) {
    throw new NotCarried(`It reads ${url} at ${revision}, and Berth reads one branch of one repository.`);
  }
}

export const sourcesOfApplication = (application: unknown): unknown[] =>
  isSet(listAt(application, 'spec', 'sources'))
    ? listAt(application, 'spec', 'sources')
    : listAt(application, 'spec', 'source');

/** Argo CD's build environment. Any other name is empty there too. */
export function expanded({ application, source }: ApplicationSource, text: unknown): string {
  const known = new Map([
    ['$', '$'],
    ['ARGOCD_APP_NAME', textAt(application, 'metadata', 'name')],
    ['ARGOCD_APP_NAMESPACE', textAt(application, 'spec', 'destination', 'namespace')],
    ['ARGOCD_APP_PROJECT_NAME', textAt(application, 'spec', 'project')],
    ['ARGOCD_APP_SOURCE_PATH', textAt(source, 'path')],
    ['ARGOCD_APP_SOURCE_REPO_URL', textAt(source, 'repoURL')],
    ['ARGOCD_APP_SOURCE_TARGET_REVISION', textAt(source, 'targetRevision')],
  ]);
  return String(text ?? '').replace(/\$(?:\{(\w+)\}|(\w+|\$))/g, (_, braced, bare) => {
    const name = braced ?? bare;
    if (!known.has(name) && /^(ARGOCD|KUBE)_/.test(name))
      throw new NotCarried(`It uses $${name}, which has no fixed value.`);
    return known.get(name) ?? '';
  });
}
