import { keyOf, type ResourceRef } from '../api/object.ts';
import { sourceOf, storedParts } from '../api/parts.ts';
import type { Problem } from '../api/problem.ts';
import { groupBy, NONE } from '../lib/collections.ts';
import { bindingsBySource } from '../plan/sources/parts.ts';
import { objectStateOf } from '../report/health.ts';
import type { Report } from '../report/types.ts';
import type { Published } from '../state/published.ts';

interface TenantFaults {
  /** The main repository's commit that they were seen at. */
  readonly revision: string;
  readonly ids: readonly string[];
  /** Those that it had before that commit, and since which. */
  readonly inherited: ReadonlySet<string>;
  readonly inheritedSince?: string;
}

const sinceOf = ({ revision, ids, inherited, inheritedSince }: TenantFaults): string | undefined =>
  ids.length === 0 ? undefined : ids.every((id) => inherited.has(id)) ? inheritedSince : revision;

/** Remembers which commit brought each tenant's faults, so that they fail that commit and no later one. */
export class Blame {
  readonly #tenants = new Map<string, TenantFaults>();

  /** An earlier process's report says what it knew. */
  constructor(published?: Pick<Published, 'status' | 'live'>) {
    const { revision = '', sources = [], problems = [] } = published?.status ?? {};
    const failing = sources.filter(({ failingSince }) => failingSince);
    const stuck = (failing.length > 0 ? (published?.live.bindings ?? NONE) : NONE)
      .flatMap(storedParts)
      .filter((part) => objectStateOf(part).state === 'unschedulable')
      .map((part) => ({ sourceName: sourceOf(part), resource: part.spec.resource }));
    const idsOf = faultsBySource(problems, stuck);
    for (const { name, failingSince } of failing) {
      const inherited = new Set(failingSince === revision ? NONE : idsOf(name));
      this.#tenants.set(name, { revision, ids: idsOf(name), inherited, inheritedSince: failingSince });
    }
  }

  /** For each tenant of the main repository that has errors or unschedulable objects, the commit that last added one. */
  see({ revision, repository, standings = NONE, problems, plan }: Report): Map<string, string> | undefined {
    if (standings.length === 0) return undefined;
    const local = new Set(repository?.config.sources?.flatMap(({ name, repo }) => (repo === undefined ? name : [])));
    const idsOf = faultsBySource(
      problems,
      bindingsBySource(plan).filter(({ scheduled }) => !scheduled),
    );
    for (const name of this.#tenants.keys()) if (!local.has(name)) this.#tenants.delete(name);
    for (const { name, isPending } of standings) {
      if (isPending || !local.has(name)) continue;
      const last = this.#tenants.get(name);
      const before =
        last?.revision === revision ? last : { inherited: new Set(last?.ids), inheritedSince: last && sinceOf(last) };
      this.#tenants.set(name, { ...before, revision, ids: idsOf(name) });
    }
    return new Map(
      [...this.#tenants].flatMap(([name, faults]) => {
        const since = sinceOf(faults);
        return since ? [[name, since] as const] : [];
      }),
    );
  }
}

/** An id has no line, since an edit above an error does not make it a new one. */
function faultsBySource(
  problems: readonly Problem[],
  unschedulable: readonly { sourceName?: string; resource: ResourceRef }[],
): (source: string) => string[] {
  const errors = groupBy(
    problems.filter(({ severity }) => severity === 'error'),
    ({ source }) => source,
  );
  const stuck = groupBy(unschedulable, ({ sourceName }) => sourceName);
  return (source) => [
    ...(errors.get(source) ?? NONE).map(({ file, message }) => `${file} ${message}`),
    ...(stuck.get(source) ?? NONE).map(({ resource }) => keyOf(resource)),
  ];
}
