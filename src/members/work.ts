import type { ResourceRef } from '../api/object.ts';
import type { Sourced } from '../api/repository.ts';
import type { BindingChange, Work } from '../decide/types.ts';

/** A Work, with what a member has to know of its object. */
export interface MemberWork extends Pick<Work, 'verb' | 'manifest' | 'hash'> {
  readonly resource: ResourceRef;
  readonly replicasPath?: readonly string[];
  /** Whether an object that Berth did not make may be adopted. */
  readonly overwrite: boolean;
  /** On a cluster of the plan, why its copy is not brought up to date. */
  readonly why?: string;
  readonly source?: Pick<Sourced, 'file' | 'line'>;
}

export function memberWorkOf({ resource, planned }: BindingChange, work: Work): MemberWork {
  const { verb, manifest, hash, renderFault, waits } = work;
  return {
    verb,
    manifest,
    hash,
    resource,
    replicasPath: planned?.replicasPath,
    overwrite: planned?.record.spec.conflictResolution === 'Overwrite',
    why: renderFault ?? (verb === 'keep' && manifest ? `Not updated: ${waits?.[0]?.because}.` : undefined),
    source: planned?.source,
  };
}

export function sameWork(a: MemberWork, b: MemberWork): boolean {
  return a.verb === b.verb && a.manifest === b.manifest && a.overwrite === b.overwrite && a.why === b.why;
}
