import { type Binding, bindingsByKey, type EvictionTask } from '../api/binding.ts';
import type { Config } from '../api/config.ts';
import { FIELD_MANAGER } from '../api/marks.ts';
import { compareText, keyOf, refOf, timestamp } from '../api/object.ts';
import { TIERS, tierOf } from '../api/order.ts';
import { restartsOnChange } from '../api/ordering.ts';
import { isInside, isNamespace, isReleased } from '../api/roles.ts';
import { ANY_CONFIG, movingOf, tenantOn } from '../api/stored.ts';
import { ownsNamespace, sourcesByName } from '../api/tenancy.ts';
import { keeperIn } from '../gates/kept-source.ts';
import { copyId, type Desired, type Draft, type GateContext, type Step } from '../gates/types.ts';
import { findNamed, NONE } from '../lib/collections.ts';
import { partOn, partsOf } from '../plan/sources/parts.ts';
import type { PlannedBinding } from '../plan/types.ts';
import { applyStep, type Renderable } from './apply-step.ts';
import { withoutAutoscaledCounts } from './autoscaled.ts';
import { lostUses } from './lost-uses.ts';
import { withSurges } from './surge.ts';
import { type Traits, traitsOf } from './traits.ts';
import type { Observed } from './types.ts';

/** Most objects are at rest in most decisions, and their draft then depends only on their plan and their record. */
const atRest = new WeakMap<PlannedBinding, Draft>();

/** Pairs what the plan gives each cluster with what is recorded there. The drafts are sorted by key. */
export function* draftSteps(
  plan: Renderable,
  bindings: readonly Binding[],
  observed: Pick<Observed, 'gone' | 'karmada' | 'copies' | 'staysEncrypted' | 'unsurveyed'> &
    Partial<Pick<Observed, 'stored'>>,
  desired: Desired,
  now: number,
): Generator<void, Pick<GateContext, 'drafts' | 'leaving'>> {
  const stored = bindingsByKey(bindings);
  // Karmada's bindings carry no manifest, so Git is asked whether a copy may be deleted.
  const inGit =
    observed.karmada && new Map(desired.repository.objects.map((from) => [keyOf(refOf(from.object)), from]));
  const drafts: Draft[] = [];
  let anyLeaves = false;
  const { kinds } = desired.repository.config;
  const keeperOf = keeperIn(desired.repository);
  const hasLostUses = lostUses(bindings, observed.stored?.bindings ?? bindings, observed.unsurveyed ?? NONE);
  const draft = (key: string, planned: PlannedBinding | undefined, earlier: Binding | undefined): Draft => {
    const paired = pair({ key, planned, earlier }, plan, observed, now);
    const mayUse = hasLostUses?.(paired) ? [ANY_CONFIG] : NONE;
    const traits = traitsOf(inGit?.get(key), paired, kinds, observed.copies, mayUse);
    const isPreserved = !planned && earlier?.spec.preserveResourcesOnDeletion === true;
    const made = Object.assign(paired, traits);
    const keptFor = keeperOf?.(made);
    if (keptFor !== undefined) return asRecorded(made, keptFor);
    anyLeaves ||= made.leaving.length > 0;
    return isReleased(made.resource, made.onRemoval, isPreserved) ? released(made, () => true) : made;
  };

  for (const planned of plan.bindings) {
    const earlier = stored.get(planned.key);
    stored.delete(planned.key);
    const known = atRest.get(planned);
    if (known && sameRecord(known.earlier, earlier) && keeperOf?.(known) === undefined) {
      drafts.push(known.earlier === earlier ? known : { ...known, earlier });
      continue;
    }
    const made = draft(planned.key, planned, earlier);
    const rests = made.steps.every(({ verb }) => verb === 'apply') && !earlier?.spec.gracefulEvictionTasks?.length;
    // What restarts with its config depends on other objects too.
    if (
      rests &&
      !made.hasOldPods &&
      made.keptFor === undefined &&
      !partsOf(planned).some(({ source }) => restartsOnChange(source))
    )
      atRest.set(planned, made);
    drafts.push(made);
    yield;
  }
  // Under Karmada, a binding outside the plan is another scheduler's.
  for (const [key, earlier] of observed.karmada ? NONE : stored) {
    drafts.push(draft(key, undefined, earlier));
    yield;
  }
  drafts.sort((a, b) => compareText(a.key, b.key));
  const surged = anyLeaves ? withSurges(spareContainers(drafts, desired.repository.config), plan, observed) : drafts;
  const adjusted = observed.staysEncrypted ? withoutAutoscaledCounts(surged) : surged;
  return { drafts: adjusted, leaving: anyLeaves ? adjusted.filter((each) => each.leaving.length > 0) : NONE };
}

/** With no copy leaving, so that no budget counts it and no hold lists it. */
function asRecorded(draft: Draft, keptFor: string): Draft {
  const { clusters = NONE, gracefulEvictionTasks = NONE } = (draft.earlier as Binding).spec;
  const steps = [
    ...clusters.map(({ name, replicas }): Step => ({ verb: 'apply', cluster: name, replicas })),
    ...gracefulEvictionTasks.map(
      ({ fromCluster, replicas }): Step => ({ verb: 'apply', cluster: fromCluster, replicas }),
    ),
  ];
  return { ...draft, steps, leaving: NONE, growing: NONE, keptFor };
}

function sameRecord(a: Binding | undefined, b: Binding | undefined): boolean {
  return a?.spec === b?.spec && a?.metadata.annotations === b?.metadata.annotations;
}

function pair(
  { key, planned, earlier }: Pick<Draft, 'key' | 'planned' | 'earlier'>,
  plan: Renderable,
  { gone, karmada }: Pick<Observed, 'gone' | 'karmada'>,
  now: number,
): Omit<Draft, keyof Traits> {
  const { apiVersion, kind, ...metadata } = planned?.resource ?? (earlier as Binding).spec.resource;
  const resource = planned?.resource ?? refOf({ apiVersion, kind, metadata });
  const moving = earlier && movingOf(earlier);
  const kept = new Map(Object.entries(moving?.keep ?? {}));
  // Karmada carries out its own eviction tasks.
  const tasks = new Map(
    (karmada ? NONE : earlier?.spec.gracefulEvictionTasks)?.map((task) => [task.fromCluster, task]),
  );
  const running = new Map<string, number | undefined>();
  for (const [name, task] of tasks) if (!gone?.has(copyId(name, key))) running.set(name, task.replicas);
  for (const { name, replicas } of earlier?.spec.clusters ?? NONE) running.set(name, kept.get(name) ?? replicas);

  const steps: Step[] = [];
  const growing: string[] = [];
  for (const { name: cluster, replicas } of planned?.clusters ?? NONE) {
    const [had, share] = [running.get(cluster) ?? 0, replicas ?? 0];
    steps.push(
      planned && !karmada ? applyStep(plan, planned, cluster, replicas) : { verb: 'apply', cluster, replicas },
    );
    if (earlier && (!running.has(cluster) || had < share || moving?.to.includes(cluster))) growing.push(cluster);
    if (had > share && (planned?.replicasPath || karmada)) steps.push({ verb: 'shrink', cluster, replicas: had });
    running.delete(cluster);
  }

  const leaving = Array.from(running, ([cluster, replicas]): Step => {
    const task = tasks.get(cluster) ?? newTask(cluster, replicas, planned, now);
    // `Never` keeps a failed copy for inspection, but not beyond the life of the object itself.
    const expired = !planned && task.purgeMode === 'Never' && { purgeMode: 'Gracefully', suppressDeletion: undefined };
    return { verb: 'remove', cluster, replicas, task: { ...task, ...expired } as EvictionTask };
  });
  return {
    key,
    resource,
    planned,
    earlier,
    steps: leaving.length > 0 ? [...steps, ...leaving] : steps,
    leaving,
    growing,
  };
}

function newTask(
  cluster: string,
  replicas: number | undefined,
  planned: PlannedBinding | undefined,
  now: number,
): EvictionTask {
  const departure = planned?.departures.find((candidate) => candidate.cluster === cluster);
  const failover =
    departure?.reason === 'ApplicationFailure'
      ? partOn(planned, cluster)?.record.spec.failover?.application
      : undefined;
  return {
    fromCluster: cluster,
    replicas,
    producer: FIELD_MANAGER,
    reason: departure?.reason ?? (planned ? 'PlacementChanged' : 'LeftThePlan'),
    message: departure?.message ?? (planned ? 'The placement changed.' : 'The object or its policy left Git.'),
    purgeMode: departure?.purgeMode ?? 'Gracefully',
    gracePeriodSeconds: failover?.gracePeriodSeconds,
    suppressDeletion: departure?.purgeMode === 'Never' ? true : undefined,
    creationTimestamp: timestamp(now),
  };
}

/**
 * A Namespace or CRD that opted in to deletion is still only released while something in it is to stay. What is a
 * tenant's counts only in a Namespace that is still that tenant's.
 */
function spareContainers(drafts: readonly Draft[], config: Config): Draft[] {
  return drafts.map((draft) => {
    if (draft.leaving.length === 0 || tierOf(draft.resource) !== TIERS.container) return draft;
    const contents = drafts.filter(({ resource }) => isInside(resource, draft.resource));
    const countsOn = (cluster: string) => (content: Draft) => {
      const tenant = tenantOn(content.earlier, cluster)?.name;
      if (tenant === undefined) return true;
      return isNamespace(draft.resource) && ownsNamespace(sourcesByName(config).get(tenant) ?? {}, draft.resource.name);
    };
    const isNeededOn = (cluster: string) =>
      contents
        .filter(countsOn(cluster))
        .some(
          ({ planned, leaving }) =>
            findNamed(planned?.clusters ?? NONE, cluster) ||
            leaving.some((step) => step.cluster === cluster && step.verb === 'release'),
        );
    return released(draft, isNeededOn);
  });
}

function released(draft: Draft, isReleasedOn: (cluster: string) => boolean): Draft {
  if (draft.leaving.length === 0) return draft;
  const steps = draft.steps.map(
    (step): Step => (step.task && isReleasedOn(step.cluster) ? { ...step, verb: 'release' } : step),
  );
  return { ...draft, steps, leaving: steps.filter(({ task }) => task) };
}
