import type { Config } from '../../api/config.ts';
import { withoutShare } from '../../api/divided.ts';
import { entryAt, mapLeaves, SURROGATE } from '../../api/encrypted.ts';
import type { KubeObject } from '../../api/object.ts';
import { canonicalJson, compareText, digest } from '../../api/object.ts';
import type { OverridePolicy } from '../../api/override.ts';
import type { Sourced } from '../../api/repository.ts';
import type { UnitVersion, VersionedObject } from '../../api/rollout-record.ts';
import { substitutes } from '../../api/substitution.ts';
import { withValue } from '../../api/values.ts';
import { defined, NONE, obtain, remembered, sortedSet } from '../../lib/collections.ts';
import { dependenciesOf } from '../dependencies.ts';
import { itemOf } from '../item.ts';
import { Memo } from '../memo.ts';
import type { OverrideRule } from '../render/overrides.ts';
import { overrideRulesOf } from '../render/overrides.ts';
import { pointerOf } from '../render/patch.ts';

/** An object of a commit, with the overrides that select it. */
export interface VersionInput {
  readonly sourced: Sourced;
  readonly overrides: readonly Sourced<OverridePolicy>[];
  readonly replicasPath?: readonly string[];
}

const MASK = 'encrypted';
const memos = remembered((_: Sourced) => new Memo<VersionedObject>());

export function versionedObject({ sourced, overrides, replicasPath }: VersionInput): VersionedObject {
  return memos(sourced).for([String(replicasPath), ...overrides], () => {
    const { object, release, substitute, renditions, encrypted } = sourced;
    const textOf = (form: KubeObject | null) =>
      canonicalJson(
        form && masked(replicasPath ? withValue(form, replicasPath, undefined) : withoutShare(form), encrypted),
      );
    // A cluster that joins adds a rendition, and mostly one that is there already.
    const forms = sortedSet([object, ...Object.values(renditions ?? {})].map(textOf));
    const rules = overrides.flatMap(overrideRulesOf).flatMap((rule) => contentOf(rule, replicasPath));
    const files = sortedSet(encrypted?.map(({ version }) => version) ?? NONE);
    return defined({
      id: digest(canonicalJson([forms, substitutes(sourced), rules, files])),
      object,
      release,
      substitute,
      renditions,
      encrypted,
      overrides: overrides.map((policy) => defined({ object: policy.object, substitute: policy.substitute })),
    });
  });
}

/** A rule without what it does to the replica count. Nothing if that is all it does. */
function contentOf({ policy, targetCluster, overriders }: OverrideRule, replicasPath: readonly string[] | undefined) {
  const plaintext = overriders.plaintext?.filter(({ path }) => !replicasPath || path !== pointerOf(replicasPath));
  const rest = Object.entries({ ...overriders, plaintext }).filter(([, edits]) => edits?.length);
  return rest.length > 0 ? [[targetCluster, Object.fromEntries(rest), substitutes(policy)]] : [];
}

/**
 * An id is published, and must be no way to try out guesses at a decrypted value. The files' own versions stand for
 * the values, which also gives a preview with no key the same id.
 */
function masked(object: KubeObject, files: Sourced['encrypted']): KubeObject {
  if (!files) return object;
  // A template can swap two values and leave their file as it is.
  const masks = files
    .flatMap(({ plain = NONE, use }) =>
      plain.map((value, at) => [value, use === 'values' || use === 'variables' ? `${MASK}${at}` : MASK] as const),
    )
    .filter(([value]) => value)
    .sort(([a], [b]) => b.length - a.length);
  const whole = new Set(files.map(({ key }) => key));
  return mapLeaves(object, (leaf, path) => {
    const entry = entryAt(object, leaf, path);
    if (entry && (whole.has(String(path[1])) || masks.some(([value]) => value === leaf))) return MASK;
    const text = (entry?.toString('latin1') ?? String(leaf)).replace(SURROGATE, MASK);
    const inside = (value: string) => (entry ? Buffer.from(value).toString('latin1') : value);
    return masks.reduce((rest, [value, mask]) => rest.replaceAll(inside(value), mask), text);
  });
}

export function versionOf(objects: Iterable<readonly [key: string, object: VersionedObject]>): UnitVersion {
  const sorted = [...objects].sort(([a], [b]) => compareText(a, b));
  return { id: digest(sorted.map(([, { id }]) => id).join(), 12), objects: Object.fromEntries(sorted) };
}

/** Also changes with the renditions that a version has, which its id leaves out. */
export const digestOfVersion = remembered(({ id, objects }: UnitVersion): string =>
  digest(canonicalJson([id, Object.values(objects).map(({ renditions = {} }) => Object.keys(renditions).sort())]), 20),
);

const sourcedIn = remembered((_: VersionedObject) => new Map<string | undefined, Sourced>());

/** An object of an older version, in the form that the planner and the renderer take. */
export function sourcedOf(versioned: VersionedObject, sourceName: string | undefined): Sourced {
  return obtain(sourcedIn(versioned), sourceName, () => {
    const { id: _id, overrides: _overrides, ...rest } = versioned;
    return defined({ ...rest, sourceName, isOld: true });
  });
}

const usesIn = remembered((_: VersionedObject) => new Memo<string[]>());

/** The keys of the config that a version of an object needs. */
export function usesOf(versioned: VersionedObject, kinds: Config['kinds']): string[] {
  return usesIn(versioned).for([kinds], () => dependenciesOf(itemOf(versioned, kinds)).map(({ key }) => key));
}
