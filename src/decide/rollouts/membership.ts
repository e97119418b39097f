import type { Binding } from '../../api/binding.ts';
import { bindingsByKey, recordedClusters } from '../../api/binding.ts';
import { sourceOf, storedParts } from '../../api/parts.ts';
import type { RolloutRecord, UnitVersion, VersionedObject } from '../../api/rollout-record.ts';
import { BEHIND_ANNOTATION, ROLLOUT_ANNOTATION } from '../../api/rollout-record.ts';
import { unreadIn } from '../../api/tenancy.ts';
import { givenIn } from '../../gates/rollout/record.ts';
import { faultOf } from '../../gates/stored-format.ts';
import type { Desired } from '../../gates/types.ts';
import { groupBy, NONE, sumOf } from '../../lib/collections.ts';
import type { RolloutUnit, Units } from '../../plan/rollouts/units.ts';
import { rolloutUnitsOf } from '../../plan/rollouts/units.ts';
import { versionOf } from '../../plan/rollouts/version.ts';
import type { Begun } from './begin.ts';

type VersionsOf = (record: RolloutRecord) => ReadonlyMap<string, UnitVersion>;

/**
 * Objects join and leave a rollout when a selector, a policy or a source changes. That changes nothing that runs, so
 * it must not count as a new version.
 */
export class Membership {
  #bindings?: ReadonlyMap<string, Binding>;

  constructor(
    private readonly units: Units,
    private readonly desired: Desired,
    private readonly stored: readonly Binding[],
  ) {}

  /** The record that a rollout goes on from under a new name: the one that has most of its objects. */
  predecessorOf(
    unit: RolloutUnit,
    records: Iterable<RolloutRecord>,
    versionsOf: VersionsOf,
  ): RolloutRecord | undefined {
    const { objects } = this.units.versionOf(unit);
    const scored = [...records]
      .filter(({ namespace }) => namespace === unit.namespace)
      .map((record) => {
        const theirs = versionsOf(record).get(record.target)?.objects ?? {};
        const shared = Object.keys(theirs).filter((key) => objects[key] && this.#hasPassed(key, record.source, unit));
        return { record, score: sumOf(shared, (key) => (theirs[key]?.id === objects[key]?.id ? 2 : 1)) };
      });
    return scored.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score)[0]?.record;
  }

  /** What runs of a unit that has no record, as the commit before had it. Undefined if nothing does. */
  runningVersion(unit: RolloutUnit): UnitVersion | undefined {
    const dropped = [...(this.#before?.byName.get(unit.name)?.members.keys() ?? NONE)].filter(
      (key) => !this.units.find(key, unit.source),
    );
    const keys = [...unit.members.keys(), ...dropped];
    // The commit before may be older than a removal that has been carried out.
    const running = keys.some((key) => this.#bindingOf(key)?.spec.clusters?.length) ? this.#running(unit, keys) : NONE;
    return running.length > 0 ? versionOf(running) : undefined;
  }

  /** Whether its bindings say that some cluster has an older version than Git's. One that cannot be read may. */
  wasUnderWay({ name, members }: RolloutUnit): boolean {
    return [...members.keys()].some((key) => {
      const binding = this.#bindingOf(key);
      if (binding && faultOf(binding)) return true;
      const marks = binding?.metadata.annotations;
      return marks?.[BEHIND_ANNOTATION] && marks[ROLLOUT_ANNOTATION]?.split(' ').includes(name);
    });
  }

  /** Its versions as they would be had it always had its present members. */
  reframed(rollout: Begun): Begun {
    const { unit, record } = rollout;
    const known = [...rollout.versions.values()];
    const joined = this.#running(
      unit,
      [...unit.members.keys()].filter((key) => !known.some(({ objects }) => objects[key])),
    );
    const stays = (key: string) => unit.members.has(key) || !this.units.find(key, unit.source);
    const amended = new Map(
      known.map((version) => {
        const all = Object.entries(version.objects);
        const kept = all.filter(([key]) => stays(key));
        return [
          version.id,
          kept.length === all.length && joined.length === 0 ? version : versionOf([...kept, ...joined]),
        ];
      }),
    );
    const now = (id: string) => amended.get(id)?.id ?? id;
    const given = groupBy(givenIn(record), ([, id]) => now(id));
    return {
      unit,
      versions: new Map(Array.from(amended.values(), (version) => [version.id, version])),
      record: {
        ...record,
        target: now(record.target),
        stable: record.stable && now(record.stable),
        front: record.front && now(record.front),
        clusters: Object.fromEntries(Array.from(given, ([id, all]) => [id, all.map(([name]) => name).sort()])),
        stages: Object.fromEntries(Object.entries(record.stages ?? {}).map(([stage, id]) => [stage, now(id)])),
        failed: record.failed?.map(now),
      },
    };
  }

  /** Those of these objects that are on a cluster already, as the commit before had them. */
  #running(unit: RolloutUnit, keys: readonly string[]): [string, VersionedObject][] {
    return keys.flatMap((key): [string, VersionedObject][] => {
      const binding = this.#bindingOf(key);
      const part =
        binding &&
        storedParts(binding).find((one) => one.spec.clusters?.length && this.#hasPassed(key, sourceOf(one), unit));
      const before =
        this.#before?.find(key, part ? sourceOf(part) : unit.source) ?? this.#before?.find(key, unit.source);
      const current = unit.members.get(key);
      // One that is placed nowhere is no less a part of what was there before.
      if (!part && (!before || !current || (binding && recordedClusters(binding).length > 0))) return [];
      if (before) return [[key, (this.#before as Units).versioned(before)]];
      // If the commit before lacked it, its binding is an old one that was recalled, and is no sign of what runs.
      return current && !this.desired.previous ? [[key, this.units.versioned(current)]] : [];
    });
  }

  /** Whether an object that a source had is now this unit's: it is the same source, or that one has let go of it. */
  #hasPassed(key: string, source: string | undefined, unit: RolloutUnit): boolean {
    const isKnown = source === undefined || !unreadIn(this.desired.repository).includes(source);
    return source === unit.source || (isKnown && !this.units.find(key, source));
  }

  /** The commit before, seen through this one's policies. */
  get #before(): Units | undefined {
    return this.desired.previous && rolloutUnitsOf(this.desired.previous, this.units.policies);
  }

  #bindingOf(key: string): Binding | undefined {
    this.#bindings ??= bindingsByKey(this.stored);
    return this.#bindings.get(key);
  }
}
