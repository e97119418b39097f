import type { ResourceSelector } from '../../api/common.ts';
import type { Config } from '../../api/config.ts';
import { isRolloutPolicy } from '../../api/kinds.ts';
import { keyOf, refOf } from '../../api/object.ts';
import type { OverridePolicy } from '../../api/override.ts';
import type { Repository, Sourced } from '../../api/repository.ts';
import type { RolloutPolicy } from '../../api/rollout.ts';
import type { UnitVersion, VersionedObject } from '../../api/rollout-record.ts';
import { rolloutName } from '../../api/rollout-record.ts';
import { typeOf } from '../../api/workloads.ts';
import { groupBy, NONE, obtain, remembered } from '../../lib/collections.ts';
import { Catalog } from '../catalog.ts';
import { pathsOf } from '../item.ts';
import { rankClaims, rankOverrides, SelectorIndex } from '../match.ts';
import { Memo } from '../memo.ts';
import { versionedObject, versionOf } from './version.ts';

/** The objects of one namespace and source that a policy selects. They travel together. */
export interface RolloutUnit {
  readonly name: string;
  readonly policy: Sourced<RolloutPolicy>;
  readonly namespace: string;
  readonly source?: string;
  /** By key. */
  readonly members: ReadonlyMap<string, Sourced>;
}

type Kinds = Config['kinds'];

export const rolloutPoliciesIn = remembered((objects: readonly Sourced[]) =>
  objects.filter((one): one is Sourced<RolloutPolicy> => isRolloutPolicy(one.object)),
);

/** A commit's objects as rollouts see them. */
export class Units {
  readonly byName = new Map<string, RolloutUnit & { members: Map<string, Sourced> }>();
  /** Every object that could be placed, by key. */
  readonly manifests: ReadonlyMap<string, readonly Sourced[]>;
  readonly unitOf = new Map<Sourced, RolloutUnit>();
  /** The selectors that match an object in a namespace. */
  readonly used = new Set<ResourceSelector | undefined>();
  /** Policies that share a name with another that covers the same namespace and source. */
  readonly namesakes = new Set<Sourced<RolloutPolicy>>();
  readonly #overrides: SelectorIndex<OverridePolicy>;
  readonly #versions = new Map<RolloutUnit, UnitVersion>();

  constructor(
    objects: readonly Sourced[],
    readonly kinds: Kinds,
    readonly policies: readonly Sourced<RolloutPolicy>[],
  ) {
    const catalog = new Catalog(objects);
    const index = new SelectorIndex(policies);
    this.#overrides = new SelectorIndex(catalog.all('OverridePolicy', 'ClusterOverridePolicy'));
    this.manifests = groupBy(catalog.manifests, ({ object }) => keyOf(refOf(object)));
    for (const [key, variants] of this.manifests) {
      for (const sourced of variants) {
        const { namespace } = sourced.object.metadata;
        const claims = namespace ? index.selecting(sourced) : NONE;
        for (const { selector } of claims) this.used.add(selector);
        const policy = rankClaims(claims)[0]?.policy;
        if (!policy || !namespace) continue;
        const made = { ...emptyUnit(policy, namespace, sourced.sourceName), members: new Map() };
        const unit = obtain(this.byName, made.name, () => made);
        if (unit.policy !== policy) this.namesakes.add(policy).add(unit.policy);
        unit.members.set(key, sourced);
        this.unitOf.set(sourced, unit);
      }
    }
  }

  find(key: string, source: string | undefined): Sourced | undefined {
    return this.manifests.get(key)?.find(({ sourceName }) => sourceName === source);
  }

  versioned(sourced: Sourced): VersionedObject {
    const { replicasPath } = pathsOf(sourced.object, typeOf(sourced.object), this.kinds);
    return versionedObject({ sourced, replicasPath, overrides: rankOverrides(this.#overrides.selecting(sourced)) });
  }

  versionOf(unit: RolloutUnit): UnitVersion {
    return obtain(this.#versions, unit, ({ members }) =>
      versionOf(Array.from(members, ([key, sourced]) => [key, this.versioned(sourced)] as const)),
    );
  }
}

export function emptyUnit(policy: Sourced<RolloutPolicy>, namespace: string, source?: string): RolloutUnit {
  const name = rolloutName({ namespace, policy: policy.object.metadata.name, source });
  return { name, policy, namespace, source, members: new Map() };
}

const memos = remembered((_: readonly Sourced[]) => new Memo<Units>());

/** By default a commit is seen through its own policies. Undefined where there are none. */
export function rolloutUnitsOf(
  { objects, config }: Pick<Repository, 'objects' | 'config'>,
  policies: readonly Sourced<RolloutPolicy>[] = rolloutPoliciesIn(objects),
): Units | undefined {
  if (policies.length === 0) return undefined;
  return memos(objects).for([config.kinds, ...policies], () => new Units(objects, config.kinds, policies));
}
