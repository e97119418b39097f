import type { Binding } from '../api/binding.ts';
import {
  BEHIND_ANNOTATION,
  PLANNED_ANNOTATION,
  plannedSchema,
  ROLLOUT_ANNOTATION,
  type RolloutRecord,
  rolloutName,
} from '../api/rollout-record.ts';
import { parseStored } from '../api/stored.ts';
import { namesOf, sameTargets } from '../plan/targets.ts';
import { type Block, paragraph, section } from './document.ts';
import { namesText } from './words.ts';

/** What rollouts mean for one object. */
export interface RolloutMembership {
  readonly names: readonly string[];
  /** Whether any cluster has an older version. */
  readonly behind: boolean;
  /** Which those are, as far as the rollouts' records say. */
  readonly older: readonly string[];
  /** The clusters that it is placed on, whose version lacks it. */
  readonly lacking: readonly string[];
}

const plannedOf = ({ metadata }: Binding) => parseStored(plannedSchema, metadata.annotations?.[PLANNED_ANNOTATION]);

export const rolloutNamesOf = (binding: Binding | undefined): string[] =>
  binding?.metadata.annotations?.[ROLLOUT_ANNOTATION]?.split(' ').filter(Boolean) ?? [];

/** Whether the placement stayed, and a rollout only brought the object to some of its clusters or took it back. */
export function isStageChange(before: Binding | undefined, after: Binding): boolean {
  const [was, is] = [before && plannedOf(before), plannedOf(after)];
  if (!before || (!was && !is)) return false;
  return sameTargets(was ?? before.spec.clusters ?? [], is ?? after.spec.clusters ?? []);
}

/** Undefined for an object that is in no rollout. */
export function membershipOf(
  binding: Binding | undefined,
  records: readonly RolloutRecord[] = [],
): RolloutMembership | undefined {
  const names = rolloutNamesOf(binding);
  if (!binding || names.length === 0) return undefined;
  const present = namesOf(binding.spec.clusters ?? []);
  const behind = binding.metadata.annotations?.[BEHIND_ANNOTATION] !== undefined;
  const own = behind ? records.filter((record) => names.includes(rolloutName(record))) : [];
  const older = present.filter((cluster) => own.some((record) => versionOn(record, cluster) !== record.target));
  const lacking = namesOf(plannedOf(binding) ?? []).filter((cluster) => !present.includes(cluster));
  return { names, behind, older, lacking };
}

export function versionOn({ clusters = {}, stable }: RolloutRecord, cluster: string): string | undefined {
  return Object.keys(clusters).find((version) => clusters[version]?.includes(cluster)) ?? stable;
}

export function membershipSection(membership: RolloutMembership | undefined): Block[] {
  if (!membership) return [];
  const { names, behind, older, lacking } = membership;
  const unnamed = behind && lacking.length === 0 ? ' Some cluster still has an older version.' : '';
  return section(
    'Rollout',
    paragraph(
      ['Its changes are rolled out by ', namesText(names), '.'],
      older.length > 0 ? [' An older version is still on ', namesText(older), '.'] : unnamed,
      lacking.length > 0 ? [' It is not on ', namesText(lacking), ', since the version there lacks it.'] : '',
    ),
  );
}
