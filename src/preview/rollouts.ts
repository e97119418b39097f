import { durationOf } from '../api/duration.ts';
import { frozenUntil } from '../api/freeze.ts';
import { timestamp } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Directive } from '../api/rollout.ts';
import type { RolloutRecord, RolloutStatus } from '../api/rollout-record.ts';
import { isMeantFor, rolloutName } from '../api/rollout-record.ts';
import type { Decision } from '../decide/types.ts';
import { givenIn, isComplete } from '../gates/rollout/record.ts';
import type { Desired } from '../gates/types.ts';
import { defined, NONE, sortedSet, sumOf } from '../lib/collections.ts';
import { mostAtOnce } from '../plan/rollouts/stages.ts';
import type { RolloutUnit } from '../plan/rollouts/units.ts';
import { rolloutUnitsOf } from '../plan/rollouts/units.ts';
import { bindingsBySource } from '../plan/sources/parts.ts';
import { namesOf } from '../plan/targets.ts';
import type { Placements } from '../plan/types.ts';
import { warning } from '../plan/words.ts';
import type { RolloutPreview } from '../report/rollout-preview.ts';

export interface RolloutPreviewInput {
  readonly merged: Desired;
  /** The first decision on the merge, with the base taken as complete. */
  readonly staged: Decision;
  /** The records of the running daemon, which may be half-way through the base. */
  readonly live: readonly RolloutRecord[];
  readonly now: number;
}

const AT_ONCE = { course: 'atOnce', stages: NONE, leastSeconds: 0 } as const;

/** The rollouts that a merge would start, stop or cut short, and what is doubtful about them. */
export function previewRollouts(input: RolloutPreviewInput): { rollouts: RolloutPreview[]; problems: Problem[] } {
  const { merged, staged, live } = input;
  const units = rolloutUnitsOf(merged.repository);
  const records = new Map(live.map((record) => [rolloutName(record), record]));
  const statuses = new Map(staged.rollouts?.map((status) => [rolloutName(status), status]));
  const rollouts: RolloutPreview[] = [];
  const problems: Problem[] = [];
  for (const [name, status] of statuses) {
    // Under another name, it goes on from the record of the same version.
    const isRenamed = (one: RolloutRecord) =>
      one.namespace === status.namespace && one.target === status.version && !statuses.has(rolloutName(one));
    const record = records.get(name) ?? [...records.values()].find(isRenamed);
    if (record) records.delete(rolloutName(record));
    const unit = units?.byName.get(name);
    const verbs = (merged.directives ?? NONE)
      .filter((directive) => isMeantFor(directive, status))
      .map(({ verb }) => verb);
    const course = courseOf(status.version, status.state !== 'Complete', record, verbs);
    if (!course) continue;
    const { policy, namespace, source } = status;
    const stages = course.course === 'staged' ? stageRows(status, unit, verbs.includes('expedite')) : NONE;
    const leastSeconds = sumOf(stages, ({ clusters, soakSeconds }) => (clusters.length > 0 ? soakSeconds : 0));
    const freeze =
      course.course === 'staged' &&
      !verbs.includes('expedite') &&
      frozenUntil(unit?.policy.object.spec.freezes ?? NONE, input.now);
    const note = [course.note, freeze && `A freeze lasts until ${timestamp(freeze)}.`].filter(Boolean).join(' ');
    rollouts.push(
      defined({ policy, namespace, source, course: course.course, stages, leastSeconds, note: note || undefined }),
    );
    if (unit && stages[0]) problems.push(...idleFirstStage(unit, stages[0], staged.plan));
  }
  for (const record of records.values()) if (!isComplete(record)) rollouts.push(releaseOf(record, staged.plan));
  return { rollouts, problems };
}

function courseOf(
  version: string,
  isNew: boolean,
  record: RolloutRecord | undefined,
  verbs: readonly Directive['verb'][],
): Pick<RolloutPreview, 'course' | 'note'> | undefined {
  const isUnderWay = record && !isComplete(record);
  if (record?.target === version) {
    if (!isUnderWay) return undefined;
    if (verbs.includes('abort'))
      return { course: 'stopped', note: 'It is aborted, and goes back to the last complete version.' };
    if (record.stopped) return verbs.includes('retry') ? { course: 'staged', note: 'It is tried again.' } : undefined;
    return verbs.includes('expedite')
      ? { course: 'staged', note: 'It is under way, and skips its soaks and freezes.' }
      : undefined;
  }
  if (!isNew) return undefined;
  if (record?.stable === version) return { course: 'atOnce', note: 'This is the last complete version.' };
  if (record?.failed?.includes(version) && !verbs.includes('retry')) {
    return { course: 'stopped', note: 'This version has failed before, and is not tried again until someone retries.' };
  }
  return {
    course: 'staged',
    note: isUnderWay ? 'It replaces a version that is not complete, from the first stage.' : undefined,
  };
}

function stageRows(
  status: RolloutStatus,
  unit: RolloutUnit | undefined,
  isExpedited: boolean,
): RolloutPreview['stages'] {
  return status.stages.map(({ name, clusters }) => {
    const spec = unit?.policy.object.spec.stages?.find((stage) => stage.name === name) ?? { name };
    return defined({
      name,
      clusters,
      soakSeconds: (!isExpedited && (durationOf(spec.soak ?? '') ?? 0) / 1000) || undefined,
      maxClusters: spec.maxClusters === undefined ? undefined : mostAtOnce(spec, clusters.length),
      checks: spec.checks && namesOf(spec.checks),
      approval: spec.approval,
    });
  });
}

function idleFirstStage(
  { name, policy, members, source }: RolloutUnit,
  stage: RolloutPreview['stages'][number],
  plan: Placements,
): Problem[] {
  const parts = bindingsBySource(plan).filter(({ key, sourceName }) => sourceName === source && members.has(key));
  const running = parts.flatMap(({ clusters, delivered = clusters }) => delivered.filter(({ replicas }) => replicas));
  if (running.length === 0 || running.some((target) => stage.clusters.includes(target.name))) return [];
  return [warning(policy, `its first stage, ${stage.name}, holds no replica of ${name}, so it tries nothing out.`)];
}

/** With its policy gone, every cluster gets what Git has. */
function releaseOf(record: RolloutRecord, plan: Placements): RolloutPreview {
  const { policy, namespace, source, stopped } = record;
  const parts = bindingsBySource(plan).filter(
    ({ resource, sourceName }) => resource.namespace === namespace && sourceName === source,
  );
  const clusters = sortedSet(parts.flatMap((part) => namesOf(part.clusters))).filter(
    (name) => givenIn(record).get(name) !== record.target,
  );
  const what = stopped ? 'a version that has failed' : 'a version that is still on its way';
  const note = `Its policy no longer covers it, which releases ${what} to every cluster.`;
  return defined({ policy, namespace, source, ...AT_ONCE, stages: [{ name: 'all', clusters }], note });
}
