import type { Binding } from '../api/binding.ts';
import { type EncryptedFile, leavesObjectsOpen } from '../api/encrypted.ts';
import { fluxProblems, fluxWarnings } from '../api/flux-problems.ts';
import { compareText, keyOf, refOf } from '../api/object.ts';
import type { Repository, Sourced } from '../api/repository.ts';
import { groupBy, NONE, sortedSet } from '../lib/collections.ts';
import { attributedProblems } from '../report/attribution.ts';
import type { EncryptedChange } from '../report/comparison.ts';
import type { ComparisonInput } from './comparison.ts';

const keyOfObject = ({ object }: Sourced) => keyOf(refOf(object));

/** A preview has no key. What the daemon can see and it cannot is left out of the comparison, and not taken for gone. */
export function asFarAsReadable(input: ComparisonInput): ComparisonInput {
  const { base, merged, live, state } = input;
  if (!base.encrypted?.length && !merged.encrypted?.length) return input;
  if (input.mode === 'git') return { ...input, base: forFlux(base), merged: forFlux(merged) };
  const known = new Set(base.objects.map(keyOfObject));
  const isKnown = ({ spec }: Binding) => known.has(keyOf(spec.resource));
  const narrowed = base.encrypted?.some(leavesObjectsOpen) && {
    live: live && { ...live, bindings: live.bindings.filter(isKnown) },
    state: state && { ...state, templates: state.templates?.filter(isKnown) },
  };
  return { ...input, ...narrowed, merged: { ...merged, objects: [...merged.objects, ...outOfSight(base, merged)] } };
}

function forFlux(repository: Repository): Repository {
  return {
    ...repository,
    problems: [
      ...repository.problems,
      ...attributedProblems(repository, [...fluxProblems(repository), ...fluxWarnings(repository)]),
    ],
  };
}

/** The base's objects from files and builds that, after the merge, cannot be read to the end without the key. */
function outOfSight(base: Repository, { objects, incomplete = NONE, config }: Repository): Sourced[] {
  const idOf = (sourced: Sourced) => `${sourced.sourceName} ${keyOfObject(sourced)}`;
  const present = new Set(objects.map(idOf));
  const hidden = new Set<string>();
  for (const [source, origins] of base.origins ?? NONE) {
    if (source !== undefined && !config.sources?.some(({ name }) => name === source)) continue;
    for (const key of incomplete.flatMap((name) => origins.get(name) ?? NONE)) hidden.add(`${source} ${key}`);
  }
  return base.objects.filter((sourced) => hidden.has(idOf(sourced)) && !present.has(idOf(sourced)));
}

/** The encrypted files that the merge adds, changes or removes. */
export function encryptedChanges(base: Repository, merged: Repository): EncryptedChange[] {
  const [before, after] = [base, merged].map(({ encrypted = NONE }) => groupBy(encrypted, ({ file }) => file));
  const versionOf = (parts: readonly EncryptedFile[] = NONE) => sortedSet(parts.map(({ version }) => version)).join();
  const changes: EncryptedChange[] = [];
  for (const file of new Set([...(before?.keys() ?? NONE), ...(after?.keys() ?? NONE)])) {
    const [was, is] = [before?.get(file), after?.get(file)];
    if (versionOf(was) === versionOf(is)) continue;
    const change = was && is ? 'changed' : is ? 'added' : 'removed';
    changes.push({ file, change, complete: ![...(was ?? NONE), ...(is ?? NONE)].some(leavesObjectsOpen) });
  }
  return changes.sort((a, b) => compareText(a.file, b.file));
}
