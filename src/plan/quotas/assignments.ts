import type { Config } from '../../api/config.ts';
import { describe, keyOf, refOf } from '../../api/object.ts';
import type { OverridePolicy } from '../../api/override.ts';
import type { Problem } from '../../api/problem.ts';
import type { FederatedResourceQuota } from '../../api/quota.ts';
import type { Sourced } from '../../api/repository.ts';
import { isTenant, sourcesByName } from '../../api/tenancy.ts';
import { defined, groupBy, remembered, sortedSet } from '../../lib/collections.ts';
import type { OverrideRule } from '../render/overrides.ts';
import { makeRules, policyRef, type Rules } from '../rules.ts';
import { sourceText } from '../sources/parts.ts';
import { planError } from '../words.ts';

/** The ResourceQuota that a quota's static assignments stand for. No policy places it, and no override reaches it. */
export interface MemberQuota extends Sourced {
  readonly quota: Sourced<FederatedResourceQuota>;
  readonly clusterNames: readonly string[];
  readonly rules: Rules;
  /** They give each cluster its own `hard`. */
  readonly assignments: readonly OverrideRule[];
}

export const isMemberQuota = (source: Sourced | undefined): source is MemberQuota =>
  source !== undefined && 'assignments' in source;

const memberQuota = remembered((quota: Sourced<FederatedResourceQuota>): MemberQuota => {
  const { object, file, line, sourceName } = quota;
  const { name, namespace } = object.metadata;
  const { staticAssignments = [] } = object.spec;
  const clusterNames = sortedSet(staticAssignments.map(({ clusterName }) => clusterName));
  const policy: Sourced<OverridePolicy> = { file, line, object: { ...object, spec: {} } };
  const assignments = staticAssignments.map(({ clusterName, hard }, index): OverrideRule => {
    const value = Object.fromEntries(
      Object.entries(hard).map(([resource, amount]) => [resource, String(amount).trim()]),
    );
    return {
      policy,
      path: ['spec', 'staticAssignments', index],
      targetCluster: { clusterNames: [clusterName] },
      overriders: { plaintext: [{ path: '/spec/hard', operator: 'replace', value }] },
    };
  });
  // Pods that tolerate a taint, or that have yet to be drained, are still to be limited.
  const placement = { clusterAffinity: { clusterNames }, clusterTolerations: [{ operator: 'Exists' as const }] };
  return defined({
    object: { apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name, namespace }, spec: { hard: {} } },
    file,
    line,
    sourceName,
    quota,
    clusterNames,
    rules: makeRules(policyRef(object.kind, object.metadata), placement, {}),
    assignments,
  });
});

export interface Assigned {
  readonly quotas: readonly MemberQuota[];
  /** What is not delivered, since another has its name. */
  readonly displaced: ReadonlySet<Sourced>;
  readonly problems: readonly Problem[];
}

/** A cluster has one ResourceQuota of a name. A tenant's gives way to any other, and else a plain one does. */
export function assignedQuotas(
  quotas: readonly Sourced<FederatedResourceQuota>[],
  manifests: readonly Sourced[],
  config: Config,
  overlap: (one: string | undefined, other: string | undefined) => boolean,
): Assigned {
  const made = quotas.filter(({ object }) => object.spec.staticAssignments?.length).map(memberQuota);
  const plain = made.length > 0 ? manifests.filter(({ object }) => object.kind === 'ResourceQuota') : [];
  const rankOf = (one: Sourced) =>
    2 * Number(isTenant(sourcesByName(config).get(one.sourceName))) + Number(!isMemberQuota(one));
  const written = (one: Sourced) => (isMemberQuota(one) ? one.quota : one);
  const displaced = new Set<Sourced>();
  const problems: Problem[] = [];
  for (const namesakes of groupBy<string, Sourced>([...made, ...plain], ({ object }) =>
    keyOf(refOf(object)),
  ).values()) {
    for (const one of namesakes) {
      const first = namesakes.find(
        (other) =>
          [one, other].some(isMemberQuota) && rankOf(other) < rankOf(one) && overlap(one.sourceName, other.sourceName),
      );
      if (!first) continue;
      displaced.add(one);
      const owner = `${describe(refOf(written(first).object))} of ${sourceText(first.sourceName)}`;
      const text = `would replace the ResourceQuota that clusters get from ${owner}. Give it another name, and both hold.`;
      if (!one.isOld) problems.push(planError(written(one), text));
    }
  }
  return { quotas: made.filter((one) => !displaced.has(one)), displaced, problems };
}
