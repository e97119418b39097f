import type { ListedChart } from '../../api/chart.ts';
import type { Fault } from '../../api/fault.ts';
import { referenceFaults } from '../charts/reference.ts';
import { DNS_LABEL, DNS_SUBDOMAIN, nameFaults } from './identity.ts';

export const RELEASE_NAME = { ...DNS_SUBDOMAIN, longest: 53 };

/** What is wrong with an item of `charts` that has the right shape. */
export function* chartFaults(listed: ListedChart): Generator<Fault> {
  const { path, repo, chart, version, release, namespace } = listed;
  if (path !== undefined) {
    const extra = (['repo', 'chart', 'version'] as const).find((field) => listed[field] !== undefined);
    if (extra) yield { path: [extra], text: 'is for a remote chart, and path for one in the repository. Keep one.' };
  } else if (repo === undefined || chart === undefined) yield { path: [], text: 'needs a path, or repo and chart.' };
  else yield* referenceFaults({ repo, chart, version });
  if (release !== undefined) yield* nameFaults(release, ['release'], RELEASE_NAME);
  if (namespace !== undefined) yield* nameFaults(namespace, ['namespace'], DNS_LABEL);
}
