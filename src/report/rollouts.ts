import { compareText } from '../api/object.ts';
import { type RolloutState, type RolloutStatus, rolloutName } from '../api/rollout-record.ts';
import type { Redactor } from '../lib/redact.ts';
import { type Block, type Columns, code, command, paragraph, section, type Text, table } from './document.ts';
import { type StateLabel, stateText } from './health.ts';
import { namesText, number, shellWord, shortRevision } from './words.ts';

/** Worst first. */
export const ROLLOUT_LABELS: Record<RolloutState, StateLabel> = {
  Halted: { label: 'Halted', tone: 'bad' },
  RolledBack: { label: 'Rolled back', tone: 'bad' },
  Waiting: { label: 'Waiting', tone: 'warn' },
  Progressing: { label: 'Progressing', tone: 'warn' },
  Complete: { label: 'Complete', tone: 'good' },
};

export const ROLLOUTS_HEADING = 'Rollouts';
const MOST_COMMANDS = 10;

export const hasFailed = ({ state }: RolloutStatus): boolean => state === 'Halted' || state === 'RolledBack';
export const isUnderWay = ({ state }: RolloutStatus): boolean => state === 'Progressing' || state === 'Waiting';

/** Whether it has changed in more than its message and its clusters. */
export const isNewsOf = (before: RolloutStatus | undefined, now: RolloutStatus): boolean =>
  before?.state !== now.state || before.stage !== now.stage || before.version !== now.version;

/** Such as `shop/careful is halted at stage canary`. */
export function rolloutHeadline(rollout: RolloutStatus): string {
  const { state, stage } = rollout;
  const where = stage === undefined || state === 'Complete' ? '' : ` at stage ${stage}`;
  return `${rolloutName(rollout)} is ${ROLLOUT_LABELS[state].label.toLowerCase()}${where}`;
}

/** A message may quote a cluster or a check. A rollout with nothing to hide keeps its identity, for caches. */
export function redactedRollout(rollout: RolloutStatus, redactor: Redactor): RolloutStatus {
  const message = redactor.text(rollout.message);
  return message === rollout.message ? rollout : { ...rollout, message };
}

export function worstFirst(rollouts: readonly RolloutStatus[]): RolloutStatus[] {
  const rank = ({ state }: RolloutStatus) => Object.keys(ROLLOUT_LABELS).indexOf(state);
  return rollouts.toSorted((a, b) => rank(a) - rank(b) || compareText(rolloutName(a), rolloutName(b)));
}

/** Which stage it is in, counted from 1, or 0 for none. */
export const stageNumber = ({ stage, stages }: RolloutStatus): number =>
  stages.findIndex(({ name }) => name === stage) + 1;

function stageText(rollout: RolloutStatus): Text {
  const at = stageNumber(rollout);
  return rollout.stage === undefined ? '' : [code(rollout.stage), at ? ` (${at} of ${rollout.stages.length})` : ''];
}

function updatedText({ state, stages }: RolloutStatus): Text {
  const [all, updated] = [stages.flatMap(({ clusters }) => clusters), stages.flatMap((stage) => stage.updated)];
  if (all.length === 0) return '';
  const count = `${number(updated.length)} of ${number(all.length)}`;
  return state === 'Complete' || updated.length === 0 ? count : [`${count}: `, namesText(updated)];
}

const COLUMNS: Columns<RolloutStatus> = {
  Rollout: (rollout) => code(rolloutName(rollout)),
  State: ({ state }) => stateText(ROLLOUT_LABELS[state]),
  Commit: ({ revision }) => (revision ? code(shortRevision(revision)) : ''),
  Stage: stageText,
  'Its clusters': (rollout) => namesText(rollout.stages[stageNumber(rollout) - 1]?.clusters ?? []),
  Updated: updatedText,
  'Expedited by': ({ expeditedBy }) => (expeditedBy ? code(expeditedBy) : ''),
  Detail: ({ message }) => message,
};

export const retryCommand = (rollout: RolloutStatus): string =>
  `berth rollout retry ${shellWord(rolloutName(rollout))} --push`;

export function retryBlocks(failed: readonly RolloutStatus[]): Block[] {
  const advice = paragraph('A version that failed is not tried again by itself. Push a fix, or try it again:');
  return failed.length > 0 ? [advice, ...failed.map((rollout) => command(retryCommand(rollout)))] : [];
}

/** A section with at most `most` rollouts, the worst first, or nothing when there are none. */
export function rolloutBlocks(rollouts: readonly RolloutStatus[], most: number, heading = ROLLOUTS_HEADING): Block[] {
  const sorted = worstFirst(rollouts);
  const failed = sorted.slice(0, Math.min(most, MOST_COMMANDS)).filter(hasFailed);
  return section(heading, table('rollout', sorted, COLUMNS, most), retryBlocks(failed));
}
