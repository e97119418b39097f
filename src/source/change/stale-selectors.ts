import type { ResourceSelector } from '../../api/common.ts';
import { formatFault } from '../../api/fault.ts';
import type { KarmadaKind } from '../../api/kinds.ts';
import {
  canonicalJson,
  describe,
  groupOf,
  type KubeObject,
  refOf,
  type Typed,
  type TypeMeta,
} from '../../api/object.ts';
import type { OverridePolicy } from '../../api/override.ts';
import type { PropagationPolicy } from '../../api/policy.ts';
import { lineOfField, type Sourced } from '../../api/repository.ts';
import type { RolloutPolicy } from '../../api/rollout.ts';
import { obtain } from '../../lib/collections.ts';
import { shouldYield, yieldIfDue } from '../../lib/yield.ts';
import { Catalog } from '../../plan/catalog.ts';
import { appliesTo, type Match, rankClaims, SelectorIndex } from '../../plan/match.ts';
import type { Findings } from '../findings.ts';
import { type Change, keyOfSourced } from './change.ts';

type Policy = Typed<{ resourceSelectors?: ResourceSelector[] }>;

/** A selector that would match an object but for its apiVersion or kind, and what follows from that. */
interface Miss {
  readonly match: Match<Policy>;
  readonly effect: string;
}

const PLACING = ['PropagationPolicy', 'ClusterPropagationPolicy'] as const;
const OVERRIDING = ['OverridePolicy', 'ClusterOverridePolicy'] as const;
const STAGING = ['RolloutPolicy', 'ClusterRolloutPolicy'] as const;
const SELECTING = [...PLACING, ...OVERRIDING, ...STAGING];

const UNPLACED = 'No policy would select it, and what runs would be removed';
const UNSTAGED = 'No rollout policy would select it, and its new versions would reach every cluster at once';

/** Finds selectors that lose an object of theirs because only one of the two has moved to another apiVersion. */
export async function findStaleSelectors(change: Change, findings: Findings): Promise<void> {
  const touched = new Catalog(change.touched);
  const retyped = touched.manifests.filter((sourced) => {
    const old = change.predecessor(sourced);
    return old && !isSameType(old.object, sourced.object);
  });
  // Nearly every commit ends here.
  if (retyped.length === 0 && touched.all(...SELECTING).length === 0) return;
  const [before, now] = [new Catalog(change.inForce.objects), new Catalog(change.current.objects)];
  const versions = selectedVersions(now.all(...SELECTING));
  const suspects = new Set(retyped);
  for (const sourced of now.manifests) {
    const selected = versions.get(sourced.object.kind);
    if (selected && (selected.size > 1 || !selected.has(sourced.object.apiVersion))) suspects.add(sourced);
  }
  if (suspects.size === 0) return;

  const known = new Map<
    string,
    { placing: Policies<PropagationPolicy>; overriding: Policies<OverridePolicy>; staging: Policies<RolloutPolicy> }
  >();
  const policiesFor = (old: Sourced, current: Sourced) =>
    obtain(known, `${old.sourceName} ${current.sourceName}`, () => {
      const pair = <K extends KarmadaKind>(kinds: readonly K[]) =>
        [
          before.all(...kinds).filter((policy) => appliesTo(policy, old)),
          now.all(...kinds).filter((policy) => appliesTo(policy, current)),
        ] as const;
      return {
        placing: new Policies(...pair(PLACING)),
        overriding: new Policies(...pair(OVERRIDING)),
        staging: new Policies(...pair(STAGING)),
      };
    });
  const bySelector = new Map<unknown, Miss & { object: KubeObject; count: number }>();
  for (const sourced of suspects) {
    if (shouldYield()) await yieldIfDue();
    const { object } = sourced;
    const predecessor = change.predecessor(sourced);
    if (!predecessor) continue;
    const old = predecessor.object;
    const { placing, overriding, staging } = policiesFor(predecessor, sourced);
    const others = [...(versions.get(object.kind) ?? [])].filter((version) => version !== object.apiVersion);
    const types = others.map((apiVersion) => ({ apiVersion, kind: object.kind }));
    const isSameKind = old.kind === object.kind;
    const claimed = isSameKind ? types : [old];
    const misses = [
      ...lostClaim(placing, old, object, claimed, UNPLACED),
      ...(isSameKind ? lostOverrides(overriding, old, object, types) : []),
      // What is in no namespace is in no rollout.
      ...(object.metadata.namespace ? lostClaim(staging, old, object, claimed, UNSTAGED) : []),
    ];
    for (const miss of misses) obtain(bySelector, miss.match.selector, () => ({ ...miss, object, count: 0 })).count++;
  }
  for (const miss of bySelector.values()) findings.add('error', () => problemOf(miss, miss.object, miss.count));
}

const isSameType = (a: TypeMeta, b: TypeMeta) => a.apiVersion === b.apiVersion && a.kind === b.kind;

function selectedVersions(policies: readonly Sourced<Policy>[]): Map<string, Set<string>> {
  const versions = new Map<string, Set<string>>();
  for (const { object } of policies) {
    for (const { kind, apiVersion } of object.spec.resourceSelectors ?? []) {
      obtain(versions, kind, () => new Set<string>()).add(apiVersion);
    }
  }
  return versions;
}

/** The policies of one sort, in force and in this commit. */
class Policies<P extends Policy> {
  readonly before: SelectorIndex<P>;
  readonly now: SelectorIndex<P>;
  readonly #keys: { before: Set<string>; now: Set<string> };

  constructor(before: readonly Sourced<P>[], now: readonly Sourced<P>[]) {
    this.before = new SelectorIndex(before);
    this.now = new SelectorIndex(now);
    this.#keys = { before: new Set(before.map(keyOfSourced)), now: new Set(now.map(keyOfSourced)) };
  }

  /** Whether a policy is an earlier one, perhaps under a new name. */
  continues(policy: Sourced, earlier: Sourced): boolean {
    const [key, earlierKey] = [keyOfSourced(policy), keyOfSourced(earlier)];
    return key === earlierKey || (!this.#keys.before.has(key) && !this.#keys.now.has(earlierKey));
  }

  /** The selectors of what was `earlier` that would match the object if it had one of these types. */
  nearMisses(earlier: Sourced, old: KubeObject, object: KubeObject, types: readonly TypeMeta[]): Match<P>[] {
    return types.flatMap(({ apiVersion, kind }) => {
      // Two projects may have a kind of one name. A selector that was already for the other's is not stale.
      const isForAnother =
        ![old, object].some((own) => groupOf(own.apiVersion) === groupOf(apiVersion)) &&
        this.before.matches({ ...old, apiVersion, kind }).some(({ policy }) => policy === earlier);
      if (isForAnother) return [];
      const matches = this.now.matches({ ...object, apiVersion, kind });
      return matches.filter(({ policy, selector }) => selector && this.continues(policy, earlier));
    });
  }
}

/** For policies of which one wins an object. `unclaimed` is what follows when none does. */
function lostClaim<P extends Policy>(
  policies: Policies<P>,
  old: KubeObject,
  object: KubeObject,
  types: readonly TypeMeta[],
  unclaimed: string,
): Miss[] {
  const [earlier] = rankClaims(policies.before.matches(old));
  if (!earlier) return [];
  const claims = policies.now.matches(object);
  const [winner] = rankClaims(claims);
  const misses = policies.nearMisses(earlier.policy, old, object, types);
  const [match] = rankClaims([...misses, ...claims]);
  if (!match || !misses.includes(match)) return [];
  if (!winner) return [{ match, effect: unclaimed }];
  const isHandedOver =
    old.kind !== object.kind ||
    !policies.before.matches(object).some(({ policy }) => policies.continues(winner.policy, policy));
  if (isHandedOver || doTheSame(winner.policy, match.policy)) return [];
  return [{ match, effect: `It would fall to ${describe(refOf(winner.policy.object))}` }];
}

function lostOverrides(
  policies: Policies<OverridePolicy>,
  old: KubeObject,
  object: KubeObject,
  types: readonly TypeMeta[],
): Miss[] {
  const applied = policies.now.matches(object);
  return [...new Set(policies.before.matches(old).map(({ policy }) => policy))].flatMap((earlier) => {
    const [match] = policies.nearMisses(earlier, old, object, types);
    if (!match || applied.some(({ policy }) => doTheSame(policy, match.policy))) return [];
    return [{ match, effect: 'These overrides would stop applying to it' }];
  });
}

function doTheSame(a: Sourced<Policy>, b: Sourced<Policy>): boolean {
  const effectOf = ({ object }: Sourced<Policy>) =>
    canonicalJson({ ...object.spec, resourceSelectors: undefined, priority: undefined });
  return a === b || effectOf(a) === effectOf(b);
}

function problemOf({ match: { policy, selector }, effect }: Miss, object: KubeObject, count: number) {
  const index = policy.object.spec.resourceSelectors?.indexOf(selector as ResourceSelector) ?? 0;
  const field = selector?.kind === object.kind ? 'apiVersion' : 'kind';
  const path = ['spec', 'resourceSelectors', index, field];
  const others = count > 1 ? ` The same goes for ${count - 1} more.` : '';
  const text =
    `is ${selector?.[field]}, but that of ${describe(refOf(object))} is ${object[field]}. ${effect}.${others} ` +
    'Change both in one commit, or add a second selector. If that is meant, remove this selector or narrow it.';
  const message = `${describe(refOf(policy.object))}: ${formatFault({ path, text })}`;
  return { file: policy.file, line: lineOfField(policy, path), message };
}
