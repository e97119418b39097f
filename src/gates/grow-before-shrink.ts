import { canonicalJson, valueAt } from '../api/object.ts';
import { MOVING_ANNOTATION, type Moving } from '../api/stored.ts';
import { obtain, sortedSet } from '../lib/collections.ts';
import { draftsBySource } from './by-source.ts';
import { isHealthyAt } from './healthy.ts';
import { isKept } from './purge-mode.ts';
import { type Copies, type Draft, type Gate, type ObservedCopy, type Step, type Wait, waitFor } from './types.ts';

interface Waits {
  readonly toShrink?: Wait;
  readonly toLeave?: Wait;
  readonly moving?: Moving;
}

/** Grow, see that very version healthy, then shrink. Where health cannot be seen, a move shrinks as it grows. */
export const growBeforeShrink: Gate = {
  steps({ copies, unreachable, now }) {
    if (!copies) return undefined;
    const known = new Map<Draft, ReadonlyMap<Step, Wait | undefined>>();
    return (step, draft) => {
      if (step.verb === 'apply' || !draft.planned) return undefined;
      const wait = obtain(known, draft, () =>
        waitsByStep(draft, (part) => waitsOf(part, copies, unreachable, now)),
      ).get(step);
      if (step.verb === 'shrink') return wait;
      const until = Math.min(patienceOf(step), wait?.until ?? Infinity);
      return wait && now < until ? { ...wait, until } : undefined;
    };
  },
};

/** Each source moves by itself, and their one binding notes all of the moves. */
function waitsByStep(draft: Draft, judge: (part: Draft) => Waits): Map<Step, Wait | undefined> {
  const judged = draftsBySource(draft).map((part) => ({ part, ...judge(part) }));
  const moves = judged.flatMap(({ moving }) => moving ?? []);
  const all = {
    to: sortedSet(moves.flatMap(({ to }) => to)),
    keep: Object.assign({}, ...moves.map(({ keep }) => keep)),
  };
  const annotations = { [MOVING_ANNOTATION]: canonicalJson(all) };
  const waits = new Map<Step, Wait | undefined>();
  for (const { part, toShrink, toLeave, moving } of judged) {
    for (const step of part.steps) {
      const wait = step.verb === 'shrink' ? toShrink : toLeave;
      waits.set(step, wait && moving ? { ...wait, annotations } : wait);
    }
  }
  return waits;
}

/** Until when a leaving copy waits for the others' health. */
function patienceOf(step: Step): number {
  const { purgeMode, gracePeriodSeconds, creationTimestamp } = step.task ?? {};
  if (isKept(step) || purgeMode === 'Directly' || purgeMode === 'Immediately') return -Infinity;
  if (gracePeriodSeconds === undefined || !creationTimestamp) return Infinity;
  return Date.parse(creationTimestamp) + gracePeriodSeconds * 1000;
}

/** Until when a move waits for copies that are in place, where their kind is not waited for without end. */
function kindsPatience(
  draft: Draft,
  awaited: readonly string[],
  copyOn: (step: Step) => ObservedCopy | undefined,
): number {
  const arriving = draft.steps.filter(({ verb, cluster }) => verb === 'apply' && awaited.includes(cluster));
  if (arriving.some((step) => !copyOn(step)?.applied || copyOn(step)?.hash !== step.hash)) return Infinity;
  // A copy that no controller looks at is not waited for, unless one does look at the copy that leaves.
  const leaving = draft.leaving.map(copyOn).filter((copy) => copy && copy.health !== 'Unknown');
  const patience = [...arriving.map(copyOn), ...leaving].map((copy) => copy?.patienceMs ?? Infinity);
  const started = draft.leaving.map(({ task }) => Date.parse(task?.creationTimestamp ?? '') || 0);
  return Math.max(0, ...started) + Math.max(...patience);
}

function waitsOf(draft: Draft, copies: Copies, unreachable: ReadonlySet<string>, now: number): Waits {
  const copyOn = ({ cluster }: Step) => copies.get(cluster)?.get(draft.key);
  // Where one copy has a status to judge by, a copy with none has yet to be seen by its controller.
  const hasStatus = draft.resource.kind !== 'Service' && draft.steps.some((step) => copyOn(step)?.judged);
  const path = draft.planned?.replicasPath;
  // An override may ask for another count than the share.
  const askedOf = ({ manifest, floor }: Step) => Number((path && valueAt(manifest, path)) ?? floor ?? 0);
  const isReady = (step: Step) => {
    const { unwatched, replicas = 0, judged, status } = copyOn(step) ?? {};
    // An autoscaled copy counts as having what is asked, and its member may not have been told of the floor yet.
    const isAtFloor = (status?.replicas ?? Infinity) >= (step.floor ?? 0);
    const isWhole = replicas >= askedOf(step) && isAtFloor && !(hasStatus && judged === false);
    return isHealthyAt(copies, draft.key, step) && (unwatched || isWhole);
  };
  const serves = (step: Step) => {
    const { health = 'Unknown', status } = copyOn(step) ?? {};
    return health === 'Healthy' || health === 'Unknown' || Boolean(status?.readyReplicas);
  };

  const unseen = draft.leaving.find((step) => !copyOn(step) && !unreachable.has(step.cluster));
  if (unseen && draft.steps.some((step) => copyOn(step)?.autoscaler)) {
    return { toLeave: waitFor(`the count that runs on ${unseen.cluster}`) };
  }

  const lagging = draft.steps.filter((step) => step.verb === 'apply' && !isReady(step)).map(({ cluster }) => cluster);
  const growing = lagging.filter((name) => draft.growing.includes(name));
  // Even where nothing grows, a copy that works is not given up while the ones that stay do not.
  const stillServing = draft.leaving.some((step) => now < patienceOf(step) && serves(step));
  // A cluster that is out of reach holds up nothing, as long as some other is to have a copy.
  const isAnyInReach = draft.steps.some(({ verb, cluster }) => verb === 'apply' && !unreachable.has(cluster));
  const counts = (name: string) => !isAnyInReach || !unreachable.has(name);
  const awaited = lagging.filter((name) => growing.includes(name) || (stillServing && counts(name)));
  if (awaited.length === 0) return {};
  const wait = waitFor(`${awaited.join(', ')} to turn healthy`);
  const toLeave = { ...wait, until: kindsPatience(draft, awaited, copyOn) };
  if (growing.length === 0) return { toLeave };

  const kept = draft.steps.filter(({ verb }) => verb === 'shrink').map(({ cluster, replicas }) => [cluster, replicas]);
  return { toShrink: wait, toLeave, moving: { to: growing, keep: Object.fromEntries(kept) } };
}
