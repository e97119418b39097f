import { isDeepStrictEqual } from 'node:util';
import type { Binding, Target } from '../../api/binding.ts';
import { canonicalJson, digest } from '../../api/object.ts';
import type { Placement } from '../../api/policy.ts';
import type { Problem } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import {
  MEMORY_ANNOTATION,
  memoryOf,
  memoryText,
  PARTS_ANNOTATION,
  type PartRecord,
  POLICY_ANNOTATION,
} from '../../api/stored.ts';
import {
  append,
  defined,
  findNamed,
  groupBy,
  NONE,
  obtain,
  remembered,
  sortedSet,
  sumOf,
} from '../../lib/collections.ts';
import { type CachedBinding, renderCopy } from '../cached-object.ts';
import { Memo } from '../memo.ts';
import { deliveredOf, namesOf, sharesOf, sortedTargets } from '../targets.ts';
import type { PlannedBinding, Rendered } from '../types.ts';
import { planError, someOf } from '../words.ts';
import { sourceText } from './parts.ts';

/** An object with all the sources that place it. A cluster has one copy of it, and the store one binding. */
export interface Joined {
  readonly binding: PlannedBinding;
  readonly entries: readonly CachedBinding[];
  /** By cluster, why sources that disagree leave its copy as it is. */
  readonly collisions: ReadonlyMap<string, string>;
  readonly problems: readonly Problem[];
}

const memoOf = remembered((_: PlannedBinding) => new Memo<Omit<Joined, 'entries'>>());

/** The same parts give the very same binding, which later steps cache by. */
export function join(entries: readonly [CachedBinding, ...CachedBinding[]], stored: Binding | undefined): Joined {
  const parts = entries.map(({ binding }) => binding);
  const joined = memoOf(entries[0].binding).for(
    [...parts, ...entries.map(({ inputs }) => inputs.bound), stored?.spec],
    () => {
      const { collisions, problems } = collisionsAmong(entries);
      const running = (stored?.spec.clusters ?? NONE).filter(({ name }) => collisions.has(name));
      const merged = (targetsOf: (part: PlannedBinding) => readonly Target[]) =>
        sortedTargets([...parts.toReversed().flatMap(targetsOf), ...running]);
      const clusters = merged((part) => part.clusters);
      const delivered = parts.some((part) => part.delivered) ? merged(deliveredOf) : undefined;
      return { binding: joinedBinding(entries, clusters, delivered), collisions, problems };
    },
  );
  return { ...joined, entries };
}

function collisionsAmong(entries: readonly CachedBinding[]): Pick<Joined, 'collisions' | 'problems'> {
  const claims = new Map<string, CachedBinding[]>();
  for (const entry of entries) for (const { name } of entry.binding.clusters) append(claims, name, entry);
  const clashes = new Map<CachedBinding, { first: CachedBinding; names: string[] }>();
  const collisions = new Map<string, string>();
  const place = ({ binding: { sourceName, source } }: CachedBinding) =>
    `${sourceText(sourceName)}${source?.file ? ` (${source.file})` : ''}`;
  for (const [name, [first, ...others]] of claims) {
    const textOf = (entry: CachedBinding) => versionOf(renderCopy(entry, name) as Rendered);
    // Two tenants in one namespace are the root's error, and neither is told of the other.
    const rival = others.find(
      (other) => other.binding.tenant === first?.binding.tenant && textOf(other) !== textOf(first as CachedBinding),
    );
    if (!first || !rival) continue;
    obtain(clashes, rival, () => ({ first, names: [] })).names.push(name);
    collisions.set(name, `Both ${place(first)} and ${place(rival)} put it here, and they differ.`);
  }
  const problems = [...clashes].map(([rival, { first, names }]): Problem => {
    const text =
      `both ${place(first)} and ${place(rival)} put it on ${someOf(names.sort())}, and they differ. ` +
      'It stays as it is there until they agree, or their clusters are kept apart.';
    return planError(rival.binding.source as Sourced, text, names);
  });
  return { collisions, problems };
}

const versionOf = remembered((rendered: Rendered) => digest(canonicalJson(rendered), 32));

function joinedBinding(
  entries: readonly CachedBinding[],
  clusters: readonly Target[],
  delivered: readonly Target[] | undefined,
): PlannedBinding {
  const parts = entries.map(({ binding }) => binding);
  const first = parts.find((part) => part.clusters.length > 0) ?? (parts[0] as PlannedBinding);
  const stuck = parts.filter(({ scheduled }) => !scheduled);
  return defined({
    key: first.key,
    resource: first.resource,
    policy: first.policy,
    source: first.source,
    replicasPath: first.replicasPath,
    scheduled: stuck.length === 0,
    reason: stuck[0]?.reason ?? 'Success',
    message: stuck.map(({ sourceName, message }) => `In ${sourceText(sourceName)}: ${message}`).join(' '),
    clusters,
    delivered,
    departures: parts.flatMap(({ departures }) => departures).filter(({ cluster }) => !findNamed(clusters, cluster)),
    cause: parts.find(({ cause }) => cause)?.cause ?? '',
    parts,
    record: joinedRecord(first, entries, clusters),
  });
}

/** With the careful choice of each setting. What the next plan needs of each source is in an annotation. */
function joinedRecord(
  { record: { metadata, spec, ...header } }: PlannedBinding,
  entries: readonly CachedBinding[],
  clusters: readonly Target[],
): Binding {
  const parts = entries.map(({ binding }) => binding);
  const specs = parts.map(({ record }) => record.spec);
  const placement = specs.find((one) => one.placement)?.placement;
  const counts = Object.assign({}, ...parts.map(({ record }) => memoryOf(record).delivered));
  const annotations = defined({
    [POLICY_ANNOTATION]: metadata.annotations?.[POLICY_ANNOTATION],
    [MEMORY_ANNOTATION]: Object.keys(counts).length > 0 ? memoryText({ delivered: counts }) : undefined,
    [PARTS_ANNOTATION]: canonicalJson(entries.map((entry) => partRecord(entry, clusters, placement))),
  }) as Record<string, string>;
  const requiredBy = groupBy(
    specs.flatMap((one) => one.requiredBy ?? []),
    ({ namespace, name }) => `${namespace}/${name}`,
  );
  const clusterNames = sortedSet(parts.flatMap((part) => suspendedBy(part, clusters)));
  return {
    ...header,
    metadata: { ...metadata, annotations },
    spec: defined({
      ...spec,
      clusters: clusters as Target[],
      replicas: spec.replicas === undefined ? undefined : sumOf(specs, ({ replicas }) => replicas),
      placement,
      requiredBy: requiredBy.size > 0 ? Array.from(requiredBy.values(), ([leader]) => leader) : undefined,
      failover: (specs.find(({ failover }) => failover?.application) ?? specs.find((one) => one.failover))?.failover,
      preserveResourcesOnDeletion: specs.some((one) => one.preserveResourcesOnDeletion) || undefined,
      suspension: specs.every(({ suspension }) => suspension?.dispatching)
        ? { dispatching: true }
        : clusterNames.length > 0
          ? { dispatchingOnClusters: { clusterNames } }
          : undefined,
    }),
  };
}

function partRecord(
  { binding: part, inputs }: CachedBinding,
  joined: readonly Target[],
  usual: Placement | undefined,
): PartRecord {
  const { metadata, spec } = part.record;
  const apart = part.clusters.filter(({ name, replicas }) => findNamed(joined, name)?.replicas !== replicas);
  const memory = memoryOf(part.record);
  return {
    source: part.sourceName,
    aim: inputs.bound?.aim,
    policy: metadata.annotations?.[POLICY_ANNOTATION] ?? '',
    clusters: namesOf(part.clusters),
    counts: apart.length > 0 ? Object.fromEntries(sharesOf(apart)) : undefined,
    replicas: spec.replicas,
    placement: isDeepStrictEqual(spec.placement, usual) ? undefined : spec.placement,
    memory: Object.keys(memory).length > 0 ? memory : undefined,
    unschedulable: !part.scheduled || undefined,
  };
}

/** A source's suspension covers the clusters that it is on or is leaving, and not those of the others. */
function suspendedBy({ record, clusters, within, departures }: PlannedBinding, joined: readonly Target[]): string[] {
  const { dispatching, dispatchingOnClusters } = record.spec.suspension ?? {};
  if (!dispatching && !dispatchingOnClusters) return [];
  const free = [...(within ?? NONE), ...departures.map(({ cluster }) => cluster)];
  const own = [...namesOf(clusters), ...free.filter((name) => !findNamed(joined, name))];
  return dispatching ? own : own.filter((name) => dispatchingOnClusters?.clusterNames?.includes(name));
}
