import type { Binding } from '../../api/binding.ts';
import { canonicalJson, keyOf } from '../../api/object.ts';
import type { PropagationPolicy } from '../../api/policy.ts';
import { remembered } from '../../lib/collections.ts';

const QUIET_MS = 1000;
/** For a binding that never follows its policy, as when Karmada's controllers are down. */
const PATIENCE_MS = 30_000;

const placementOf = remembered(({ spec }: Binding | PropagationPolicy) => canonicalJson(spec.placement ?? {}));

/** Tells whether Karmada is still copying changed policies into its bindings. */
export class CatchUp {
  #seen = new Map<string, readonly [own: string, wanted: string]>();
  #changedAt = -Infinity;

  constructor(private readonly policyOf: (binding: Binding) => PropagationPolicy | undefined) {}

  /** For a new commit, whose Clusters count at once while its policies have yet to be applied. */
  expectChanges(now: number): void {
    this.#changedAt = now;
  }

  /** `applying` says that more of a commit's policies may be on their way. */
  isUnderWay(bindings: readonly Binding[], applying: boolean, now: number): boolean {
    const seen = new Map<string, readonly [string, string]>();
    let behind = applying;
    for (const binding of bindings) {
      const key = keyOf(binding.spec.resource);
      const policy = this.policyOf(binding);
      const own = placementOf(binding);
      const wanted = policy && policy.spec.activationPreference !== 'Lazy' ? placementOf(policy) : own;
      const [ownBefore, wantedBefore] = this.#seen.get(key) ?? [own, own];
      if (own !== ownBefore || wanted !== wantedBefore) this.#changedAt = now;
      behind ||= own !== wanted;
      seen.set(key, [own, wanted]);
    }
    this.#seen = seen;
    return now - this.#changedAt < (behind ? PATIENCE_MS : QUIET_MS);
  }
}
