import { digest } from '../../api/object.ts';
import type { Source } from '../../api/source.ts';
import { sourcesByName } from '../../api/tenancy.ts';
import { defined, NONE } from '../../lib/collections.ts';
import { scrubUrls } from '../../lib/redact.ts';
import { branchOf, repoIdOf } from '../other-repositories.ts';
import type { Report } from '../types.ts';
import type { Track } from './format.ts';

const MOST_REVISIONS = 30;

/** The root first, and then each source that has commits of its own. */
export function tracksOf(before: readonly Track[], report: Report): Track[] {
  const { revision: root, refused, standings = NONE, repository, state } = report;
  const extended = (earlier: Track | undefined, revision: string | undefined) => {
    const known = earlier?.revisions ?? [];
    return !revision || known.at(-1) === revision ? known : [...known, revision].slice(-MOST_REVISIONS);
  };
  const own = standings.map(({ name, revision, refused }): Track => {
    const source = repository && sourcesByName(repository.config).get(name);
    const elsewhere =
      source?.repo === undefined
        ? undefined
        : {
            repository: digest(`${repoIdOf(scrubUrls(source.repo))} ${branchOf(source)}`),
            branch: branchOf(source),
          };
    const earlier = before.find((one) => one.source === name && one.repository === elsewhere?.repository);
    const lag = !elsewhere &&
      revision !== root && { behindSince: earlier?.behindSince ?? root, paths: pathsOf(source, state.follows?.folder) };
    // One that has taken a commit since is behind afresh.
    const isAfresh = lag && earlier?.revisions.at(-1) !== revision;
    return defined({
      source: name,
      ...elsewhere,
      revisions: extended(earlier, revision),
      refused,
      ...lag,
      ...(isAfresh && { behindSince: root }),
    });
  });
  const first = before.find(({ source }) => source === undefined);
  return [defined({ branch: state.follows?.branch, revisions: extended(first, root), refused }), ...own];
}

/** From the top of the repository. Git resolves the dots. */
function pathsOf(source: Source | undefined, folder = '.'): string[] {
  const ofCharts = source?.charts?.flatMap(({ path, valuesFiles = NONE }) => [path, ...valuesFiles]) ?? NONE;
  return [source?.path, ...(source?.shared ?? NONE), ...ofCharts].flatMap((path) => (path ? `${folder}/${path}` : []));
}
