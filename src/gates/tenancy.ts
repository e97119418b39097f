import type { Config } from '../api/config.ts';
import { hostsOf, takesHosts } from '../api/hosts.ts';
import { canonicalJson, compareText } from '../api/object.ts';
import { tenantOn, tenantRecordsOf } from '../api/stored.ts';
import { sourcesByName } from '../api/tenancy.ts';
import { TENANTS_ANNOTATION, type TenantRecord } from '../api/tenant-record.ts';
import { defined, groupBy, NONE, remembered, sortedSet } from '../lib/collections.ts';
import { Memo } from '../plan/memo.ts';
import { partOn } from '../plan/sources/parts.ts';
import { tenantOf, tenantsOf } from '../plan/tenants/owner.ts';
import type { Draft, Gate, Shape, Step } from './types.ts';

const memoOf = remembered((_: readonly Step[]) => new Memo<Shape | undefined>());

/** Makes nothing wait. It notes on each binding whose its copies are, what they are written as, and their hosts. */
export const tenancy: Gate = {
  shapes({ desired, delegated }) {
    if (delegated) return undefined;
    const { config } = desired.repository;
    return (draft) => {
      const before = draft.earlier?.metadata.annotations?.[TENANTS_ANNOTATION];
      if (!before && tenantsOf(config).length === 0) return undefined;
      return memoOf(draft.steps).for([config, before], () => {
        const records = recordsOf(draft, config);
        return records.length > 0 ? { annotations: { [TENANTS_ANNOTATION]: canonicalJson(records) } } : undefined;
      });
    };
  },
};

function recordsOf({ resource, planned, earlier, steps: all }: Draft, config: Config): TenantRecord[] {
  const steps = all.filter(({ verb }) => verb !== 'shrink');
  const nameOn = ({ cluster, task }: Step) => {
    const present = tenantOf((partOn(planned, cluster) ?? planned)?.source, config);
    return task ? (tenantOn(earlier, cluster)?.name ?? present) : present;
  };
  const records = Array.from(groupBy(steps, nameOn), ([name, own]): TenantRecord[] => {
    if (name === undefined) return [];
    const before = tenantRecordsOf(earlier).find((one) => one.name === name);
    // A copy that is held, or leaving, still has the hosts that it had.
    const hostsIn = ({ manifest, cluster }: Step): readonly string[] =>
      manifest ? hostsOf(manifest) : (tenantOn(earlier, cluster)?.hosts ?? NONE);
    const hosts = takesHosts(resource) ? sortedSet(own.flatMap(hostsIn)) : NONE;
    return [
      defined({
        name,
        serviceAccount: (sourcesByName(config).get(name) ?? before)?.serviceAccount,
        hosts: hosts.length > 0 ? [...hosts] : undefined,
        clusters: own.length < steps.length ? sortedSet(own.map(({ cluster }) => cluster)) : undefined,
      }),
    ];
  });
  return records.flat().sort((a, b) => compareText(a.name, b.name));
}

/** Whether one object's copy may keep another from leaving a cluster. A tenant's may keep only its own. */
export function mayDelay(holder: Draft, { earlier }: Draft, cluster: string): boolean {
  const tenant = tenantOn(holder.earlier, cluster)?.name;
  return tenant === undefined || tenant === tenantOn(earlier, cluster)?.name;
}
