import type { Problem } from '../../api/problem.ts';
import { LAST_STAGE } from '../../api/rollout.ts';
import type { RolloutRecord, RolloutStatus } from '../../api/rollout-record.ts';
import type { RolloutStep } from '../../gates/rollout/advance.ts';
import { versionOn } from '../../gates/rollout/record.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import { defined, remembered } from '../../lib/collections.ts';
import { Memo } from '../../plan/memo.ts';
import type { Stage } from '../../plan/rollouts/stages.ts';

const statuses = remembered((_: RolloutRecord) => new Memo<RolloutStatus>());

/** How a rollout stands. It is the same object until that changes, so that a report need not print it again. */
export function rolloutStatus(rollout: Rollout, step: RolloutStep, placed: ReadonlySet<string>): RolloutStatus {
  const inputs = [rollout.stages, step.state, step.stage, step.message, ...placed];
  return statuses(rollout.record).for(inputs, () => statusFrom(rollout, step, placed));
}

/** A complete one lists no stages, so that a move changes nothing in it. */
function statusFrom(
  { record, stages }: Rollout,
  { state, stage, message }: RolloutStep,
  placed: ReadonlySet<string>,
): RolloutStatus {
  const { policy, namespace, source, revision = '', target, expeditedBy } = record;
  const reached = stages.all.findIndex(({ name }) => name === stage);
  const stageStatus = ({ name, clusters: all }: Stage, index: number): RolloutStatus['stages'][number] => {
    const clusters = all.filter((cluster) => placed.has(cluster));
    const updated = clusters.filter((cluster) => versionOn({ record, stages }, cluster) === target);
    const passed = clusters.length > 0 ? 'Passed' : 'Skipped';
    const own = record.stopped ? 'Failed' : 'Current';
    return { name, state: index === reached ? own : index < reached ? passed : 'Pending', clusters, updated };
  };
  const listed = stages.all.map(stageStatus).filter(({ name, clusters }) => name !== LAST_STAGE || clusters.length > 0);
  return defined({
    policy,
    namespace,
    source,
    revision,
    version: target,
    state,
    stage,
    message,
    expeditedBy,
    stages: state === 'Complete' ? [] : listed,
  });
}

export function lostVersionProblems({ unit, record, versions }: Rollout): Problem[] {
  const isLost =
    Object.keys(record.versions).some((id) => !versions.has(id)) ||
    (record.stable !== undefined && !versions.has(record.stable));
  const message = `The rollout ${unit.name} has lost an older version. Clusters that wait for their stage keep what they run, but it is not scaled or repaired, and a failure cannot go back to it.`;
  return isLost ? [{ severity: 'warning', file: unit.policy.file, line: unit.policy.line, message }] : [];
}
