import { type Binding, recordedClusters } from '../../api/binding.ts';
import { isKind, isPropagationPolicy } from '../../api/kinds.ts';
import { canonicalJson, digest, keyOf, refOf } from '../../api/object.ts';
import { restartsOnChange } from '../../api/ordering.ts';
import type { OverridePolicy } from '../../api/override.ts';
import { sourceOf, storedParts } from '../../api/parts.ts';
import type { PropagationPolicy } from '../../api/policy.ts';
import type { Sourced } from '../../api/repository.ts';
import type { RolloutRecord } from '../../api/rollout-record.ts';
import { usedBy } from '../../api/stored.ts';
import type { BindingChange, Work } from '../../decide/types.ts';
import { groupBy, NONE, obtain, remembered, sortedSet } from '../../lib/collections.ts';
import { rankOverrides, SelectorIndex } from '../../plan/match.ts';
import { Memo } from '../../plan/memo.ts';
import { versionedObject } from '../../plan/rollouts/version.ts';
import { partOn, partsOf } from '../../plan/sources/parts.ts';
import { namesOf } from '../../plan/targets.ts';
import type { PlannedBinding } from '../../plan/types.ts';
import type { ObjectVersion } from './format.ts';

/** One source's share of an object, with the Works that are its own. */
export interface Share {
  readonly change: BindingChange;
  readonly source?: string;
  /** Absent once it has left the plan. */
  readonly planned?: PlannedBinding;
  readonly works: readonly Work[];
}

export function sharesOfChange(change: BindingChange): Share[] {
  const { planned, earlier, works } = change;
  const parts = planned ? partsOf(planned) : NONE;
  if (parts.length === 1 && works.every(({ task }) => !task))
    return [{ change, source: planned?.sourceName, planned, works }];
  const ownerOf = ({ cluster }: Work) => {
    const part = partOn(planned, cluster);
    return part ? part.sourceName : sourceOf(storedPartOn(earlier, cluster));
  };
  const owned = groupBy(works, ownerOf);
  return Array.from(new Set([...parts.map(({ sourceName }) => sourceName), ...owned.keys()]), (source) => ({
    change,
    source,
    planned: parts.find(({ sourceName }) => sourceName === source),
    works: owned.get(source) ?? NONE,
  }));
}

const storedPartOn = (binding: Binding | undefined, cluster: string) =>
  binding && storedParts(binding).find((part) => recordedClusters(part).includes(cluster));

const versions = remembered((_: Sourced) => new Memo<string>());
const digests = remembered((_: readonly Work[]) => new Memo<string>());

/** What one commit asks of each object. */
class Demands {
  readonly #byKey: ReadonlyMap<string, readonly Sourced[]>;
  readonly #overrides: SelectorIndex<OverridePolicy>;
  #policies?: SelectorIndex<PropagationPolicy>;
  readonly #known = new Map<Sourced, { version: string; isEncrypted: boolean }>();

  constructor(private readonly objects: readonly Sourced[]) {
    this.#byKey = groupBy(objects, ({ object }) => keyOf(refOf(object)));
    const overrides = objects.filter(
      ({ object }) => isKind(object, 'OverridePolicy') || isKind(object, 'ClusterOverridePolicy'),
    );
    this.#overrides = new SelectorIndex(overrides as Sourced<OverridePolicy>[]);
  }

  /** Under Karmada one template stands for every source that has its object. */
  sharesOfTemplate(change: BindingChange): Share[] {
    const { key, planned, works } = change;
    const sources = (planned && this.#byKey.get(key)?.map(({ sourceName }) => sourceName)) || [undefined];
    return sources.map((source) => ({ change, source, planned, works }));
  }

  /** Whether Karmada is to make a binding for a template. */
  isPropagated({ planned }: Share): boolean {
    const policies = () => this.objects.filter(({ object }) => isPropagationPolicy(object));
    this.#policies ??= new SelectorIndex(policies() as Sourced<PropagationPolicy>[]);
    return planned?.source !== undefined && this.#policies.matches(planned.source.object).length > 0;
  }

  /** `placement` is the change of Karmada's binding, for a template. */
  of(share: Share, rollouts: readonly RolloutRecord[], placement?: BindingChange): ObjectVersion {
    const { change, source, planned, works } = share;
    const inGit = this.#byKey.get(change.key)?.find(({ sourceName }) => sourceName === source);
    const sourced = planned && (inGit ?? (planned.source?.isOld ? undefined : planned.source));
    const { version, isEncrypted } = sourced
      ? this.#contentOf(sourced, planned.replicasPath)
      : { version: '', isEncrypted: false };
    const restarts = sourced !== undefined && restartsOnChange(sourced);
    const config = (restarts ? usedBy(change.record) : NONE)
      .flatMap((key) => this.#byKey.get(key) ?? NONE)
      .map((one) => this.#contentOf(one).version);
    const allowed = rollouts.map(({ attempt, approved, expeditedBy }) => [attempt, approved, expeditedBy]);
    const facts = canonicalJson([version, config, allowed]);
    const demand = digests(works).for([facts, placement?.works], () => {
      const placed = placement?.planned ?? planned;
      const isHeld = [...works, ...(placement?.works ?? NONE)].some(({ waits }) => waits?.some(({ hold }) => hold));
      // Stages change a rollout's Works under any commit, and a manifest's hash would let a decrypted value be guessed.
      const where =
        rollouts.length > 0
          ? [
              sortedSet([...namesOf(placed?.clusters ?? NONE), ...(placed?.withheld ?? NONE)]),
              placed?.record.spec.replicas,
            ]
          : [placed?.clusters, placed?.delivered, isEncrypted || restarts ? NONE : works.map(({ hash }) => hash)];
      return digest(canonicalJson([facts, where, isHeld, placed?.scheduled]), 12);
    });
    return { version, demand };
  }

  #contentOf(sourced: Sourced, replicasPath?: readonly string[]): { version: string; isEncrypted: boolean } {
    return obtain(this.#known, sourced, () => {
      const overrides = rankOverrides(this.#overrides.selecting(sourced));
      const idOf = () => versionedObject({ sourced, overrides, replicasPath }).id.slice(0, 12);
      return {
        version: versions(sourced).for([String(replicasPath), ...overrides], idOf),
        isEncrypted: [sourced, ...overrides].some(({ encrypted }) => encrypted?.length),
      };
    });
  }
}

export const demandsOf = remembered((objects: readonly Sourced[]) => new Demands(objects));
