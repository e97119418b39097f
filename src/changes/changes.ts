import type { Binding } from '../api/binding.ts';
import { ON_REMOVAL_ANNOTATION } from '../api/marks.ts';
import { compareText, keyOf, type ResourceRef } from '../api/object.ts';
import { CAUSE_ANNOTATION, HELD_ANNOTATION, MOVING_ANNOTATION } from '../api/stored.ts';
import { atOnce } from '../plan/pace.ts';
import type { PlannedBinding } from '../plan/types.ts';
import { type Draft, isHeld, isKept, type Leaver, startDraft } from './draft.ts';
import { budgetText, passGate } from './gate.ts';
import { orderDepartures, spareContainers } from './order.ts';
import { movingText, ownAnnotations } from './record.ts';
import { awaitGrowth } from './rollout.ts';
import { suspend } from './suspension.ts';
import type { Action, BindingChange, ChangeInput, ChangeSet, Hold } from './types.ts';

/** Most objects are at rest in most passes, and their change depends only on these inputs. */
const atRest = new WeakMap<PlannedBinding, BindingChange>();

/** Compares a plan with the stored bindings, and says what to record and what to do on each cluster. */
export function computeChanges(input: ChangeInput): ChangeSet {
  return atOnce(changeSteps(input));
}

/** The same, yielding after each object that takes work, so that a daemon can let other things run. */
export function* changeSteps(input: ChangeInput): Generator<void, ChangeSet> {
  const { plan, live } = input;
  const earlier = new Map(live.bindings.map((binding) => [keyOf(binding.spec.resource), binding]));
  const changes: BindingChange[] = [];
  const drafts: Draft[] = [];
  for (const planned of plan.bindings) {
    const stored = earlier.get(planned.key);
    earlier.delete(planned.key);
    const known = atRest.get(planned);
    if (known && sameRecord(known.earlier, stored)) {
      changes.push(known.earlier === stored ? known : { ...known, earlier: stored });
      continue;
    }
    drafts.push(startDraft(input, planned.key, planned.resource, planned, stored));
    yield;
  }
  for (const [key, stored] of earlier) drafts.push(startDraft(input, key, plainRef(stored), undefined, stored));
  drafts.sort((a, b) => compareText(a.key, b.key));

  const unreachable = new Set(plan.clusters.filter((cluster) => !cluster.ready).map((cluster) => cluster.name));
  const leaving = drafts.filter((draft) => draft.leavers.length > 0);
  const resting = new Set(drafts.filter(isAtRest));
  for (const draft of drafts) awaitGrowth(draft, input, unreachable);
  spareContainers(leaving, plan);
  orderDepartures(leaving);
  const hold = passGate(leaving, input);

  for (const draft of drafts) {
    const change = finish(draft, input, hold);
    if (draft.planned && resting.has(draft)) atRest.set(draft.planned, change);
    changes.push(change);
    yield;
  }
  changes.sort((a, b) => compareText(a.key, b.key));
  const removals = leaving.flatMap(({ resource, leavers }) =>
    leavers
      .filter((leaver) => !isKept(leaver))
      .map((leaver) => ({ cluster: leaver.task.fromCluster, resource, release: leaver.release, held: isHeld(leaver) })),
  );
  return { bindings: suspend(changes, input), removals, hold };
}

function sameRecord(a: Binding | undefined, b: Binding | undefined): boolean {
  return a?.spec === b?.spec && a?.metadata.annotations === b?.metadata.annotations;
}

function isAtRest({ leavers, surplus, earlier }: Draft): boolean {
  return leavers.length === 0 && surplus.size === 0 && !earlier?.spec.gracefulEvictionTasks?.length;
}

function plainRef({ spec: { resource } }: Binding): ResourceRef {
  const { apiVersion, kind, namespace, name } = resource;
  return namespace ? { apiVersion, kind, namespace, name } : { apiVersion, kind, name };
}

function finish(draft: Draft, input: ChangeInput, hold: Hold | undefined): BindingChange {
  const { key, resource, planned, earlier, leavers, surplus } = draft;
  const actions: Action[] = [
    ...(planned?.clusters ?? []).map(
      ({ name }): Action => ({
        verb: 'apply',
        cluster: name,
        ...(surplus.has(name) && { replicas: surplus.get(name) }),
      }),
    ),
    ...leavers.map((leaver) => leaveAction(leaver, hold)),
  ].sort((a, b) => compareText(a.cluster, b.cluster));
  const waitingFor = draft.waitingFor ?? leavers.find((leaver) => leaver.waitingFor)?.waitingFor;
  return { key, resource, planned, earlier, record: recordOf(draft, input), actions, waitingFor };
}

function leaveAction(leaver: Leaver, hold: Hold | undefined): Action {
  const cluster = leaver.task.fromCluster;
  if (isKept(leaver)) return { verb: 'keep', cluster, why: 'purgeMode is Never' };
  if (isHeld(leaver)) return { verb: 'keep', cluster, why: `its removal waits for approval ${hold?.id}` };
  if (leaver.waitingFor) return { verb: 'keep', cluster, why: `waiting for ${leaver.waitingFor}` };
  return { verb: leaver.release ? 'release' : 'remove', cluster };
}

function recordOf(
  { planned, earlier, leavers, surplus, growing }: Draft,
  { config }: ChangeInput,
): Binding | undefined {
  const base = planned?.record ?? (leavers.length > 0 ? earlier : undefined);
  if (!base) return undefined;
  const before = earlier?.metadata.annotations;
  const annotations = Object.entries({
    ...ownAnnotations(base),
    [ON_REMOVAL_ANNOTATION]: (planned?.source?.object ?? base).metadata.annotations?.[ON_REMOVAL_ANNOTATION],
    [CAUSE_ANNOTATION]: planned ? planned.cause || before?.[CAUSE_ANNOTATION] : 'it left the plan',
    [MOVING_ANNOTATION]: growing.length > 0 ? movingText({ to: growing, keep: surplus }) : undefined,
    [HELD_ANNOTATION]: leavers.some(isHeld) ? budgetText(config.removals) : undefined,
  }).filter((entry): entry is [string, string] => entry[1] !== undefined);
  const tasks = leavers.map(({ task }) => task).sort((a, b) => compareText(a.fromCluster, b.fromCluster));
  const { name, namespace, labels } = base.metadata;
  return {
    apiVersion: base.apiVersion,
    kind: base.kind,
    metadata: { name, namespace, labels, annotations: Object.fromEntries(annotations) },
    spec: {
      ...base.spec,
      clusters: planned ? base.spec.clusters : [],
      gracefulEvictionTasks: tasks.length > 0 ? tasks : undefined,
    },
  };
}
