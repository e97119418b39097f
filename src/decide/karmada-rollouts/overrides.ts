import { canonicalJson, type KubeObject, refOf } from '../../api/object.ts';
import type { OverridePolicy } from '../../api/override.ts';
import type { Sourced } from '../../api/repository.ts';
import type { VersionedObject } from '../../api/rollout-record.ts';
import { withValue } from '../../api/values.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import type { Desired } from '../../gates/types.ts';
import { append, defined, NONE, remembered } from '../../lib/collections.ts';
import { Catalog } from '../../plan/catalog.ts';
import { SelectorIndex } from '../../plan/match.ts';
import { Memo } from '../../plan/memo.ts';
import { keyOfSourced } from '../../plan/rollouts/suspendable.ts';
import { changedIn, objectIn, overridesOf, retainedIn } from './versions.ts';

type StoredOverride = VersionedObject['overrides'][number];

/** How the override policies on the control plane differ from Git's. Both are by key. */
export interface HeldOverrides {
  readonly older: ReadonlyMap<string, { readonly sourced: Sourced; readonly keptBy: string }>;
  /** The older objects that Git's policy must not select, since their version does not have it. */
  readonly unwanted: ReadonlyMap<string, readonly KubeObject[]>;
}

const overridesIn = remembered(
  (objects: readonly Sourced[]) =>
    new Map(new Catalog(objects).all('OverridePolicy', 'ClusterOverridePolicy').map((one) => [keyOfSourced(one), one])),
);
const textOf = remembered(({ object }: StoredOverride) => canonicalJson(object));
const olderSources = remembered((_: StoredOverride) => new Memo<Sourced>());

/** Where rollouts want one policy at different versions, the older one stays. */
export function heldOverrides(rollouts: readonly Rollout[], { objects }: Desired['repository']): HeldOverrides {
  const inGit = overridesIn(objects);
  const older = new Map<string, { sourced: Sourced; keptBy: string }>();
  const unwanted = new Map<string, KubeObject[]>();
  const keep = (stored: StoredOverride, { unit }: Rollout) => {
    const key = keyOfSourced(stored);
    const current = inGit.get(key);
    if (older.has(key) || (current && textOf(current) === textOf(stored))) return;
    const sourceName = current ? current.sourceName : unit.source;
    const sourced = olderSources(stored).for([sourceName], () => defined({ ...stored, sourceName }));
    older.set(key, { sourced, keptBy: unit.name });
  };

  for (const rollout of rollouts) {
    const { front, target } = rollout.record;
    const changed = changedIn(rollout);
    const ofTheFront = overridesOf(
      rollout,
      changed.filter((key) => objectIn(rollout, front, key)),
    );
    for (const key of changed) {
      const [held, current] = [objectIn(rollout, front, key), objectIn(rollout, target, key)];
      for (const stored of retainedIn(rollout, key)?.overrides ?? NONE) {
        const name = keyOfSourced(stored);
        if (!inGit.has(name) && !ofTheFront.includes(name)) keep(stored, rollout);
      }
      if (!held || held.id === current?.id) continue;
      for (const stored of held.overrides) keep(stored, rollout);
      const had = held.overrides.map(keyOfSourced);
      const added = (current?.overrides ?? NONE).map(keyOfSourced).filter((name) => !had.includes(name));
      for (const name of added) append(unwanted, name, held.object);
    }
  }
  return { older, unwanted };
}

/** Selectors cannot leave an object out, so those that match an unwanted one give way to the names of the rest. */
export function withNarrowed(objects: readonly Sourced[], unwanted: HeldOverrides['unwanted']): Sourced[] {
  return objects.flatMap((one) => {
    const spared = unwanted.get(keyOfSourced(one));
    if (!spared) return one;
    const policy = one as Sourced<OverridePolicy>;
    const index = new SelectorIndex([policy]);
    const selectorsFor = (object: KubeObject) => index.matches(object).map(({ selector }) => selector);
    const dropped = new Set(spared.flatMap(selectorsFor));
    if (dropped.size === 0) return one;
    const sparedKeys = new Set(spared.map((object) => keyOfSourced({ object })));
    const named = new Catalog(objects).manifests
      .filter((other) => !sparedKeys.has(keyOfSourced(other)))
      .filter(({ object }) => selectorsFor(object).some((selector) => dropped.has(selector)))
      .map(({ object }) => refOf(object));
    const selectors = [...(policy.object.spec.resourceSelectors ?? NONE).filter((own) => !dropped.has(own)), ...named];
    // With no selector it would select everything.
    if (selectors.length === 0) return [];
    return { ...one, object: withValue(one.object, ['spec', 'resourceSelectors'], selectors) };
  });
}
