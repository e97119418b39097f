import { capabilitiesOf } from '../api/capabilities.ts';
import type { Repository } from '../api/repository.ts';
import type { Placements } from '../plan/types.ts';
import { type Gate, waitFor } from './types.ts';

/** The clusters whose version and APIs were not known, or were others, when a commit's charts were rendered. */
export function unrenderedClusters(
  { capabilities }: Pick<Repository, 'capabilities'>,
  { clusters }: Pick<Placements, 'clusters'>,
): string[] {
  if (!capabilities) return [];
  return clusters
    .filter(({ cluster, removed }) => !removed && !capabilities.includes(capabilitiesOf(cluster)?.id ?? ''))
    .map(({ name }) => name);
}

/** An object that a chart gives only to some clusters is missing from a commit that was not rendered for them. */
export const unrendered: Gate = {
  steps({ unrendered, delegated }) {
    if (!unrendered?.size || delegated) return undefined;
    return ({ verb, cluster }, { planned }) =>
      !planned && verb !== 'apply' && unrendered.has(cluster)
        ? waitFor(`the charts to be rendered for ${cluster}`)
        : undefined;
  },
};
