import { ON_REMOVAL_ANNOTATION } from '../api/marks.ts';
import type { ResourceRef } from '../api/object.ts';
import type { Sourced } from '../api/repository.ts';
import { tenantOn } from '../api/stored.ts';
import type { BindingChange, Work } from '../decide/types.ts';
import type { ObservedCopy } from '../gates/types.ts';
import { partOn } from '../plan/sources/parts.ts';

/** A Work, with what a member has to know of its object. */
export interface MemberWork
  extends Pick<Work, 'verb' | 'manifest' | 'hash' | 'replicas' | 'floor' | 'run' | 'ttlSeconds'> {
  readonly resource: ResourceRef;
  readonly replicasPath?: readonly string[];
  /** Its `berth.dev/on-removal`, as Git last had it. */
  readonly onRemoval?: string;
  readonly tenant?: string;
  /** Whose rights it is written with, if not Berth's. */
  readonly user?: string;
  /** Whether an object that Berth did not make may be adopted. */
  readonly overwrite: boolean;
  /** On a cluster of the plan, why its copy is not brought up to date. */
  readonly why?: string;
  /** Whether its binding says that an autoscaler has it, which an earlier process may have found. */
  readonly wasAutoscaled?: boolean;
  readonly source?: Pick<Sourced, 'file' | 'line'>;
}

export function memberWorkOf({ resource, planned, earlier, record }: BindingChange, work: Work): MemberWork {
  const { verb, manifest, hash, replicas, floor, run, ttlSeconds, renderFault, waits } = work;
  const part = partOn(planned, work.cluster);
  const { name: tenant, serviceAccount } = tenantOn(record, work.cluster) ?? {};
  return {
    verb,
    manifest,
    hash,
    replicas,
    floor,
    run,
    ttlSeconds,
    resource,
    replicasPath: planned?.replicasPath,
    onRemoval: record?.metadata.annotations?.[ON_REMOVAL_ANNOTATION],
    tenant,
    user: serviceAccount && `system:serviceaccount:${resource.namespace}:${serviceAccount}`,
    overwrite: part?.record.spec.conflictResolution === 'Overwrite',
    why: renderFault ?? (verb === 'keep' && manifest ? `Not updated: ${waits?.[0]?.because}.` : undefined),
    wasAutoscaled: earlier?.status?.aggregatedStatus?.some(
      ({ clusterName, status }) => status?.autoscaled && clusterName === work.cluster,
    ),
    source: part?.source,
  };
}

export function sameWork(a: MemberWork, b: MemberWork): boolean {
  const same = (['verb', 'manifest', 'floor', 'overwrite', 'why', 'tenant', 'user'] as const).every(
    (field) => a[field] === b[field],
  );
  return same && a.run?.phase === b.run?.phase;
}

/** The least that an autoscaled copy has to run. */
export function leastOf({ floor = 0 }: MemberWork, { maxReplicas }: NonNullable<ObservedCopy['autoscaler']>): number {
  return Math.min(floor, maxReplicas);
}
