import { type RolloutStatus, rolloutName } from '../../api/rollout-record.ts';
import { code, paragraph } from '../document.ts';
import { hasFailed, ROLLOUT_LABELS, retryBlocks, worstFirst } from '../rollouts.ts';
import { shortRevision } from '../words.ts';
import type { PageLabel, PageRollout } from './data.ts';

const STAGE_LABELS: Record<RolloutStatus['stages'][number]['state'], PageLabel> = {
  Passed: { label: 'Passed', tone: 'good' },
  Skipped: { label: 'Skipped', tone: 'quiet' },
  Current: { label: 'Current', tone: 'warn' },
  Failed: { label: 'Failed', tone: 'bad' },
  Pending: { label: 'Pending', tone: 'quiet' },
};

/** The worst first. */
export function pageRollouts(rollouts: readonly RolloutStatus[]): PageRollout[] {
  return worstFirst(rollouts).map((rollout) => {
    const { state, revision, expeditedBy, message, stages } = rollout;
    const facts = paragraph(
      revision ? ['Commit ', code(shortRevision(revision)), '. '] : '',
      expeditedBy ? ['Expedited by ', code(expeditedBy), '. '] : '',
      message,
    );
    return {
      name: rolloutName(rollout),
      state: ROLLOUT_LABELS[state],
      isComplete: state === 'Complete',
      blocks: [facts, ...retryBlocks(hasFailed(rollout) ? [rollout] : [])],
      stages: stages.map((stage) => ({ ...stage, state: STAGE_LABELS[stage.state] })),
    };
  });
}
