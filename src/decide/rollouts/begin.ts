import { isDeepStrictEqual } from 'node:util';
import type { Binding } from '../../api/binding.ts';
import type { Config } from '../../api/config.ts';
import { compareText } from '../../api/object.ts';
import { runsToCompletion } from '../../api/ordering.ts';
import type { Directive } from '../../api/rollout.ts';
import type { RolloutRecord, UnitVersion } from '../../api/rollout-record.ts';
import { isMeantFor, rolloutName } from '../../api/rollout-record.ts';
import type { FleetState, Stored } from '../../api/state.ts';
import { unreadIn } from '../../api/tenancy.ts';
import { goesBack, isComplete, restarted, returned, stopped, tidied } from '../../gates/rollout/record.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import type { Desired } from '../../gates/types.ts';
import { NONE, sortedSet } from '../../lib/collections.ts';
import type { RolloutUnit } from '../../plan/rollouts/units.ts';
import { emptyUnit, rolloutUnitsOf, type Units } from '../../plan/rollouts/units.ts';
import { digestOfVersion } from '../../plan/rollouts/version.ts';
import { currentName } from '../renames.ts';
import { Membership } from './membership.ts';

/** A rollout before the plan is known. */
export type Begun = Pick<Rollout, 'unit' | 'record' | 'versions'>;

/** Stands for the versions that run where the record of a rollout was lost half-way. */
const LOST_VERSION = 'lost';

/** Takes in what a commit means for each rollout: a new version, other members, or someone's word. Sorted by name. */
export function beginRollouts(
  desired: Desired,
  stored: Stored,
  bindings: readonly Binding[],
  renamed: FleetState['renamed'],
): Begun[] {
  const units = rolloutUnitsOf(desired.repository);
  if (!units) return [];
  const records = new Map(stored.state.rollouts?.map((record) => [rolloutName(record), record]));
  const versionsIn = (record: RolloutRecord) =>
    new Map(
      Object.entries(record.versions).flatMap(([id, at]) =>
        stored.versions?.has(at) ? [[id, stored.versions.get(at) as UnitVersion]] : [],
      ),
    );
  const membership = new Membership(units, desired, bindings);
  const directives = directivesIn(desired, stored.state);
  const unread = unreadIn(desired.repository);
  const revisionOf = ({ source }: RolloutUnit) =>
    desired.repository.standings?.find(({ name }) => name === source)?.revision ?? desired.revision;
  const succeeded = new Set<RolloutRecord>();

  const begin = (unit: RolloutUnit): Begun => {
    const own = records.get(unit.name);
    const earlier = own ?? membership.predecessorOf(unit, records.values(), versionsIn);
    if (earlier) succeeded.add(earlier);
    const version = units.versionOf(unit);
    const isOnRecord = own?.target === version.id && own.versions[version.id] === digestOfVersion(version);
    // So it is for most rollouts in most decisions.
    if (isOnRecord && !renamed && directives.length === 0)
      return { unit, record: own, versions: versionsIn(own).set(version.id, version) };
    const known = earlier
      ? { unit, record: withPresentNames(earlier, unit, renamed), versions: versionsIn(earlier) }
      : adopted(unit, membership, revisionOf(unit));
    const framed = known.record.target === version.id ? known : membership.reframed(known);
    const versions = new Map(framed.versions).set(version.id, version);
    const record = followed({ unit, record: framed.record, versions }, version.id, revisionOf(unit), directives);
    const digests = Array.from(versions, ([id, content]) => [id, digestOfVersion(content)]);
    return asStored(
      { unit, record: { ...record, versions: { ...record.versions, ...Object.fromEntries(digests) } }, versions },
      own,
    );
  };

  const begun = Array.from(units.byName.values(), begin);
  // A commit that removes all of a rollout's objects is staged like any other.
  for (const record of [...records.values()].filter(
    (one) => !succeeded.has(one) && !unread.includes(one.source ?? ''),
  )) {
    const policy = policyOf(record, units, desired.repository.config);
    const emptied = policy && begin(emptyUnit(policy, record.namespace, record.source));
    if (emptied && !isComplete(emptied.record)) begun.push(emptied);
  }
  return begun.sort((a, b) => compareText(a.unit.name, b.unit.name));
}

/** Each counts once: in the decision that first stores its commit. Another repository's speak only for its own source. */
function directivesIn({ revision, directives = NONE, repository }: Desired, state: FleetState): Directive[] {
  const ofSources = (repository.standings ?? NONE).flatMap((standing) => {
    const saved = state.sources?.find(({ name }) => name === standing.name)?.revision ?? '';
    const unspent =
      saved === standing.revision ? NONE : (standing.directives?.slice(standing.carried?.get(saved)) ?? NONE);
    return unspent
      .filter(({ source = standing.name }) => source === standing.name)
      .map((one) => ({ ...one, source: standing.name }));
  });
  return [...(revision === state.revision ? NONE : directives), ...ofSources];
}

/** With the record in its stored form, and the very same one where nothing has changed. */
export function asStored<T extends Begun>(rollout: T, before: RolloutRecord | undefined): T {
  const tidy = rollout.record === before ? before : tidied(rollout.record);
  const record = isDeepStrictEqual(tidy, before) ? (before as RolloutRecord) : tidy;
  return { ...rollout, record, versions: new Map([...rollout.versions].filter(([id]) => id in record.versions)) };
}

function followed(
  rollout: Begun,
  target: string,
  revision: string | undefined,
  all: readonly Directive[],
): RolloutRecord {
  const { unit, versions } = rollout;
  let { record } = rollout;
  const directives = all.filter((directive) => isMeantFor(directive, record));
  const isNew = record.target !== target;
  // An abort that comes with a new version is meant for the old one.
  for (const directive of directives.filter(({ verb }) => isNew && verb === 'abort'))
    record = directed({ ...rollout, record }, directive, revision);
  if (isNew) {
    const next = {
      ...restarted(record, target),
      revision,
      expeditedBy: undefined,
      untouched: untouchedBy(target, { ...rollout, record }),
    };
    const why = 'This version has failed before.';
    if (target === record.stable) record = returned(next, target);
    else
      record = record.failed?.includes(target)
        ? stopped({ record: next, versions }, { why, goesBack: goesBack(unit) })
        : next;
  }
  for (const directive of directives.filter(({ verb }) => !isNew || verb !== 'abort'))
    record = directed({ ...rollout, record }, directive, revision);
  return record;
}

function untouchedBy(next: string, { record, versions }: Begun): string[] {
  if (record.stopped?.state !== 'Halted') return [];
  const halted = versions.get(record.target)?.objects ?? {};
  return Object.entries(versions.get(next)?.objects ?? {}).flatMap(([key, { id, object }]) =>
    halted[key]?.id === id && object.spec !== undefined && !runsToCompletion(object) ? key : [],
  );
}

function directed(rollout: Begun, { verb, by }: Directive, revision: string | undefined): RolloutRecord {
  const { record } = rollout;
  const { target, failed, attempt = 0, stopped: stop } = record;
  if (isComplete(record)) return record;
  if (verb === 'expedite') return { ...record, expeditedBy: by };
  if (verb === 'retry')
    return stop
      ? { ...restarted(record), revision, attempt: attempt + 1, failed: failed?.filter((id) => id !== target) }
      : record;
  const stage = stop?.stage ?? record.stage;
  return stop?.state === 'RolledBack'
    ? record
    : stopped(rollout, { why: `It was aborted by ${by}.`, stage, goesBack: true });
}

/** What runs when a policy first covers it counts as complete, so that adding a policy changes nothing. */
function adopted(unit: RolloutUnit, membership: Membership, revision: string | undefined): Begun {
  const { namespace, source, policy } = unit;
  const named = { policy: policy.object.metadata.name, namespace, source, revision, versions: {} };
  const running = membership.runningVersion(unit);
  const stable = membership.wasUnderWay(unit) ? LOST_VERSION : running?.id;
  const versions = new Map(running && stable === running.id ? [[running.id, running]] : []);
  return { unit, record: { ...named, target: stable ?? '', stable, front: stable }, versions };
}

function withPresentNames(
  record: RolloutRecord,
  { policy, source }: RolloutUnit,
  renamed: FleetState['renamed'],
): RolloutRecord {
  const named = { ...record, policy: policy.object.metadata.name, source };
  if (!renamed) return named;
  const now = (name: string) => currentName(renamed, name);
  return {
    ...named,
    clusters: Object.fromEntries(
      Object.entries(record.clusters ?? {}).map(([id, names]) => [id, sortedSet(names.map(now))]),
    ),
    timers: Object.fromEntries(Object.entries(record.timers ?? {}).map(([name, timer]) => [now(name), timer])),
    returned: record.returned?.map(now),
  };
}

function policyOf({ policy, namespace, source }: RolloutRecord, units: Units, { sources = [] }: Config) {
  if (source !== undefined && !sources.some(({ name }) => name === source)) return undefined;
  return units.policies.find(
    ({ object: { metadata }, sourceName = source }) =>
      metadata.name === policy && (metadata.namespace ?? namespace) === namespace && sourceName === source,
  );
}
