import type { ClusterAffinity } from '../../api/common.ts';
import type { OverridePolicy, Overriders } from '../../api/override.ts';
import type { Sourced } from '../../api/repository.ts';
import { matchesCluster } from '../../api/selectors.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { obtain, remembered } from '../../lib/collections.ts';
import type { ClusterSet } from '../fleet/cluster-info.ts';

export interface OverrideRule {
  readonly policy: Sourced<OverridePolicy>;
  /** Where the policy has it. */
  readonly path: Path;
  readonly targetCluster?: ClusterAffinity;
  readonly overriders: Overriders;
}

export const overrideRulesOf = remembered((policy: Sourced<OverridePolicy>): OverrideRule[] => {
  const { overrideRules, targetCluster, overriders } = policy.object.spec;
  if (overrideRules?.length) {
    return overrideRules.map((rule, index) => ({ ...rule, policy, path: ['spec', 'overrideRules', index] }));
  }
  return overriders ? [{ policy, path: ['spec'], targetCluster, overriders }] : [];
});

/**
 * A sequence of override rules. Equal sequences are the same object, so one can be a cache key. They are kept in a
 * tree of WeakMaps, so a removed policy frees every sequence that it was in.
 */
export class Chain {
  readonly #longer = new WeakMap<OverrideRule, Chain>();
  readonly #onClusters = new WeakMap<ClusterSet, Map<string, Chain>>();

  constructor(
    readonly rules: readonly OverrideRule[] = [],
    private readonly root?: Chain,
  ) {}

  with(rules: readonly OverrideRule[]): Chain {
    return rules.reduce<Chain>(
      (chain, rule) => obtain(chain.#longer, rule, () => new Chain([...chain.rules, rule], chain.root ?? chain)),
      this,
    );
  }

  /** Those of its rules that apply on a cluster. */
  on(fleet: ClusterSet, name: string): Chain {
    const { root } = this;
    if (!root) return this;
    const known = obtain(this.#onClusters, fleet, () => new Map<string, Chain>());
    return obtain(known, name, () => {
      const facts = fleet.byName.get(name)?.facts ?? { name, zones: [], labels: {} };
      return root.with(this.rules.filter(({ targetCluster }) => matchesCluster(targetCluster, facts)));
    });
  }
}
