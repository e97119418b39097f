import type { Problem } from '../api/problem.ts';
import { distinctProblems } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import type { SourceStanding } from '../api/tenancy.ts';
import { defined, NONE, sortedSet } from '../lib/collections.ts';
import type { RootRepository, SeparateSource } from './separate.ts';

/** One separate source, as far as it is known. */
export interface SourcePiece {
  readonly standing: SourceStanding;
  /** Absent while it is unread. */
  readonly repository?: Repository;
  /** Why it is not current. */
  readonly faults?: readonly Problem[];
}

/** The root and its separate sources as one repository. Each problem of a source's names it. */
export function compose(
  { separate = NONE, ...root }: RootRepository,
  pieceOf: (source: SeparateSource) => SourcePiece | undefined,
): Repository {
  if (separate.length === 0) return root;
  const pieces = separate.map(
    (one): SourcePiece => pieceOf(one) ?? { standing: { name: one.source.name, state: 'unread', isPending: true } },
  );
  const all = [root, ...pieces.flatMap(({ repository }) => repository ?? [])];
  const problems = pieces.flatMap(({ standing, repository, faults = NONE }) =>
    [...faults, ...(repository?.problems ?? NONE)].map((problem) => ({ ...problem, source: standing.name })),
  );
  // A cluster counts as rendered for once every chart has been.
  const [first, ...others] = all.flatMap(({ capabilities }) => (capabilities ? [capabilities] : []));
  return defined({
    ...root,
    objects: all.flatMap(({ objects }) => objects),
    problems: distinctProblems([...root.problems, ...problems]),
    skipped: all.flatMap(({ skipped }) => skipped),
    origins: new Map(all.flatMap(({ origins = NONE }) => [...origins])),
    encrypted: all.flatMap(({ encrypted = NONE }) => encrypted),
    incomplete: all.flatMap(({ incomplete = NONE }) => incomplete),
    chartRepos: sortedSet([
      ...all.flatMap(({ chartRepos = NONE }) => chartRepos),
      ...(separate[0]?.chartRepos ?? NONE),
    ]),
    capabilities: first?.filter((id) => others.every((ids) => ids.includes(id))),
    standings: pieces.map(({ standing }) => standing),
  });
}
