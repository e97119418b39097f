import type { Config } from '../../api/config.ts';
import type { Sourced } from '../../api/repository.ts';
import type { VersionedObject } from '../../api/rollout-record.ts';
import { versionOn } from '../../gates/rollout/record.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import { defined, remembered } from '../../lib/collections.ts';
import type { ClusterSet } from '../../plan/fleet/cluster-info.ts';
import { itemOf } from '../../plan/item.ts';
import { Memo } from '../../plan/memo.ts';
import { Chain, overrideRulesOf } from '../../plan/render/overrides.ts';
import type { Portion } from '../../plan/render/renderer.ts';
import { Renderer } from '../../plan/render/renderer.ts';
import { siteOf } from '../../plan/render/tailor.ts';
import { sourcedOf, usesOf } from '../../plan/rollouts/version.ts';
import type { CopyStaging, Rendered } from '../../plan/types.ts';

/** What one cluster's version makes of one object. */
export type StagedCopy =
  | { readonly is: 'current'; readonly staging?: CopyStaging }
  | { readonly is: 'older'; readonly versioned: VersionedObject; readonly staging: CopyStaging }
  | { readonly is: 'absent' }
  /** What runs there is not known, and stays. */
  | { readonly is: 'kept' };

const [ABSENT, KEPT] = [{ is: 'absent' }, { is: 'kept' }] as const;

/** `isThere` says whether the cluster has a copy on record. */
export function stagedCopy(
  rollout: Rollout,
  key: string,
  cluster: string,
  isThere: boolean,
  kinds: Config['kinds'],
): StagedCopy {
  const { unit, record, versions, early } = rollout;
  const { target, stable, front, returned = [], attempt } = record;
  const own = versionOn(rollout, cluster);
  const objectIn = (id: string | undefined) => (id === undefined ? undefined : versions.get(id)?.objects[key]);
  // A Job that runs ahead of its stage takes along the config that the cluster lacks, and changes none that it has.
  const serves = (job: string) => {
    const ahead = versions.get(front ?? '')?.objects[job];
    return ahead && usesOf(ahead, kinds).includes(key);
  };
  const isEarly = early.has(key) || (!objectIn(own) && [...early].some(serves));
  const id = isEarly ? front : own;
  const wasReturned = id === stable && (isEarly ? returned.length > 0 : returned.includes(cluster));
  const [versioned, current] = [objectIn(id), objectIn(target)];
  if (!versioned) {
    const isLost = id !== undefined && !versions.has(id);
    // Another source or another tool has put it there, and its stage will take it on.
    return isThere && (isLost || (current && !wasReturned)) ? KEPT : ABSENT;
  }
  const isBehind = versioned.id !== current?.id;
  const isReturn = wasReturned || (early.has(key) && isBehind);
  const isSuperseded = (id !== target && versioned.id !== objectIn(stable)?.id) || undefined;
  if (isBehind)
    return {
      is: 'older',
      versioned,
      staging: defined({ isBehind, isReturn, isSuperseded, source: sourcedOf(versioned, unit.source) }),
    };
  return {
    is: 'current',
    staging: defined({ isReturn, isSuperseded, isAtRest: id !== target, attempt: id === target ? attempt : undefined }),
  };
}

const NO_OVERRIDES = new Chain();
const chainOf = remembered(({ overrides }: VersionedObject) => NO_OVERRIDES.with(overrides.flatMap(overrideRulesOf)));
const renderers = remembered((_: Sourced) => new Memo<Renderer>());

/** An older version's manifest for one cluster, from nothing but what was stored of it. */
export function renderOlder(
  versioned: VersionedObject,
  source: string | undefined,
  { fleet, kinds }: RenderSetting,
  cluster: string,
  portion: Portion,
): Rendered {
  const sourced = sourcedOf(versioned, source);
  const renderer = renderers(sourced).for([JSON.stringify(kinds)], () => new Renderer(itemOf(sourced, kinds), sourced));
  return renderer.render(chainOf(versioned).on(fleet, cluster), siteOf(fleet, cluster), portion);
}

export interface RenderSetting {
  readonly fleet: ClusterSet;
  readonly kinds: Config['kinds'];
}
