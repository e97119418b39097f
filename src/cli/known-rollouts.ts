import { isKind, isRolloutPolicy } from '../api/kinds.ts';
import { hasErrors } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import type { Directive } from '../api/rollout.ts';
import { rolloutName } from '../api/rollout-record.ts';
import { didYouMean } from '../api/suggest.ts';
import type { Checkout } from '../git/checkout.ts';
import { sortedSet } from '../lib/collections.ts';
import { someOf } from '../plan/words.ts';
import type { Loaded } from './load.ts';
import { Workspace } from './load.ts';
import { tell } from './output.ts';
import type { SourceAccessFlags } from './source-access.ts';

export type NamedRollout = Pick<Directive, 'namespace' | 'policy' | 'source'>;

/** A name with no source stands for every source. */
export const isNamedBy = (named: NamedRollout, { namespace, policy, source }: NamedRollout): boolean =>
  named.namespace === namespace && named.policy === policy && (named.source ?? source) === source;

/** What to say of a name that is none of these, or nothing if there are none. */
export function adviceOn(named: NamedRollout, known: readonly NamedRollout[]): string {
  const names = sortedSet(known.map((one) => rolloutName({ ...one, source: named.source && one.source })));
  if (names.length === 0) return '';
  return didYouMean(rolloutName(named), names) || ` Name one of ${someOf(names)}.`;
}

/** Throws only where there plainly is no such rollout: files that cannot be read must not stand in an abort's way. */
export async function requireRollout(
  named: NamedRollout,
  folder: string,
  checkout: Checkout,
  access: SourceAccessFlags,
): Promise<void> {
  const known: NamedRollout[] = [];
  let [isCertain, isMain] = [true, false];
  // The command may be given from any folder of the clone.
  for (const place of checkout.folder === '.' ? [folder] : [folder, checkout.root]) {
    const loaded = await (await Workspace.open(place, access)).load().catch(() => undefined);
    // A namespace that Git has emptied is only in the daemon's record.
    if (loaded) known.push(...rolloutsIn(loaded.repository), ...(loaded.state?.state?.rollouts ?? []));
    isMain ||= !loaded || isMainRepository(loaded);
    // A source's own repository does not know its name.
    if (known.some((one) => isNamedBy(isMain ? named : { ...named, source: undefined }, one))) return;
    if (place === folder) isCertain = loaded !== undefined && !hasErrors(loaded.repository.problems);
  }
  const [name, advice] = [rolloutName(named), adviceOn(named, known)];
  if (!isMain) return tell(`This clone has no policy for ${name}, which may be in the main repository.${advice}`);
  if (isCertain) throw new Error(`There is no rollout ${name} in this clone.${advice || ' It has no RolloutPolicy.'}`);
  tell(`No rollout ${name} was found, but the files here have errors (see berth plan).${advice}`);
}

const isMainRepository = ({ state, repository: { config, objects } }: Loaded): boolean =>
  state !== undefined || config.sources !== undefined || objects.some(({ object }) => isKind(object, 'Cluster'));

/** All that the policies could cover, whatever they select. */
function rolloutsIn({ objects, config }: Repository): NamedRollout[] {
  const namespaces = sortedSet(objects.flatMap(({ object }) => object.metadata.namespace ?? []));
  const sources = [undefined, ...(config.sources ?? []).map(({ name }) => name)];
  return objects.flatMap(({ object, sourceName }) => {
    if (!isRolloutPolicy(object)) return [];
    const { namespace: own, name: policy } = object.metadata;
    return (own ? [own] : namespaces).flatMap((namespace) =>
      (sourceName ? [sourceName] : sources).map((source) => ({ namespace, policy, source })),
    );
  });
}
