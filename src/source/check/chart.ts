import type { ListedChart } from '../../api/chart.ts';
import { cannotBe, type Fault } from '../../api/fault.ts';
import { referenceFaults } from '../charts/reference.ts';
import { DNS_LABEL, DNS_SUBDOMAIN, nameFaults } from './identity.ts';

export const RELEASE_NAME = { ...DNS_SUBDOMAIN, longest: 53 };
/** They are arguments of a command. */
const MAX_PARAMETER_CHARACTERS = 30_000;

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
  for (const field of ['parameters', 'fileParameters'] as const) {
    for (const [index, { name }] of listed[field]?.entries() ?? []) {
      // Helm would take the rest for further assignments, and with --set-file open whatever they name.
      if (/^[^=,\0]+$/.test(name)) continue;
      yield cannotBe([field, index, 'name'], name, 'Name one value, such as image.tag, with no "=" or ",".');
    }
  }
  const parameters = listed.parameters?.map(({ name, value }) => name + value).join('') ?? '';
  if (parameters.length > MAX_PARAMETER_CHARACTERS || parameters.includes('\0')) {
    const limit = MAX_PARAMETER_CHARACTERS.toLocaleString('en');
    yield { path: ['parameters'], text: `have a NUL, or are past the limit of ${limit} characters. Use values.` };
  }
}
