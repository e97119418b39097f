import { ORDER_ANNOTATION, RUNNING_ANNOTATION, RUNS_ANNOTATION } from '../api/progress.ts';
import { leavingWaits } from './order/leaving.ts';
import { progressIn } from './order/progress.ts';
import { isRunOnce } from './order/runs.ts';
import { type Draft, type Gate, type GateContext, waitFor } from './types.ts';

const NOTES = [ORDER_ANNOTATION, RUNNING_ANNOTATION, RUNS_ANNOTATION];

/**
 * A new version goes once what it depends on is healthy at its own, and removals go in the opposite order. A Job that
 * runs once is replaced only when it has ended. Where health cannot be seen, nothing waits.
 */
export const dependencies: Gate = {
  steps(context) {
    const { copies, delegated, unreachable } = context;
    if (!copies || delegated) return undefined;
    const [progressOf, leavingWait] = [progressIn(context), leavingWaits(context)];
    return (step, draft) => {
      const { verb, cluster } = step;
      if (verb === 'apply')
        return isInOrder(draft, context) ? (progressOf(draft) || undefined)?.waits.get(step) : undefined;
      const copy = copies.get(cluster)?.get(draft.key);
      const isRunning = copy?.exists && !copy.finished && !unreachable.has(cluster);
      if (
        verb === 'remove' &&
        isRunning &&
        draft.planned &&
        isRunOnce(draft, cluster, context) &&
        step.task?.reason === 'PlacementChanged'
      ) {
        return waitFor(`its run on ${cluster} to finish`);
      }
      return leavingWait?.(step, draft);
    };
  },

  shapes(context) {
    if (context.delegated) return undefined;
    const progressOf = progressIn(context);
    return (draft) => {
      const isInGit = draft.planned && !draft.planned.source?.isOld;
      if (isInGit && context.copies) return (isInOrder(draft, context) && progressOf(draft)) || undefined;
      const earlier = draft.earlier?.metadata.annotations;
      // An object that has left the plan still has its place in the order of removals.
      const kept = (isInGit ? NOTES : [ORDER_ANNOTATION, RUNS_ANNOTATION]).filter((name) => earlier?.[name]);
      const annotations = Object.fromEntries(kept.map((name) => [name, earlier?.[name]]));
      const runs = draft.planned && context.copies && progressOf(draft);
      if (runs) return { ...runs, annotations: { ...annotations, ...runs.annotations } };
      return kept.length > 0 ? { annotations } : undefined;
    };
  },
};

/** Most fleets order nothing, and should not pay for asking. */
const isInOrder = ({ resource }: Draft, { order }: GateContext) =>
  order !== undefined || resource.kind === 'Job' || resource.kind === 'Pod';
