import { rolloutName } from '../api/rollout-record.ts';
import type { Block, Text } from './document.ts';
import { code, section, state, table } from './document.ts';
import { duration, namesText } from './words.ts';

/** What a merge means for one rollout. */
export interface RolloutPreview {
  readonly policy: string;
  readonly namespace: string;
  readonly source?: string;
  /** `atOnce` and `stopped` have no stages to go through. */
  readonly course: 'staged' | 'atOnce' | 'stopped';
  /** With the clusters that have a copy. For a release, the clusters that get the version. */
  readonly stages: readonly {
    readonly name: string;
    readonly clusters: readonly string[];
    readonly soakSeconds?: number;
    readonly maxClusters?: number;
    readonly checks?: readonly string[];
    readonly approval?: boolean;
  }[];
  /** The soaks alone. */
  readonly leastSeconds: number;
  readonly note?: string;
}

type StageRow = RolloutPreview['stages'][number];

function conditionsOf({ clusters, approval, maxClusters, soakSeconds, checks }: StageRow): Text {
  if (clusters.length === 0) return state('quiet', 'Skipped: no copy');
  const all = [
    approval && 'approval',
    maxClusters && `${maxClusters} at a time`,
    soakSeconds && `soak ${duration(soakSeconds * 1000)}`,
    checks?.length && `checks: ${checks.join(', ')}`,
  ];
  return all.filter(Boolean).join('; ');
}

export function rolloutPreviewSection(rollouts: readonly RolloutPreview[] = []): Block[] {
  const summaries = table('rollout', rollouts, {
    Rollout: (one) => code(rolloutName(one)),
    Course: ({ course, leastSeconds }) =>
      course === 'staged'
        ? `In stages${leastSeconds ? `, at least ${duration(leastSeconds * 1000)}` : ''}`
        : state('warn', course === 'atOnce' ? 'At once' : 'Stopped'),
    Note: ({ note = '' }) => note,
  });
  const rows = rollouts.flatMap((one) => one.stages.map((stage) => ({ one, stage })));
  const stages = table('stage', rows, {
    Rollout: ({ one }) => code(rolloutName(one)),
    Stage: ({ stage }) => stage.name,
    Clusters: ({ stage }) => namesText(stage.clusters),
    Conditions: ({ stage }) => conditionsOf(stage),
  });
  return section('Rollouts', summaries, stages);
}
