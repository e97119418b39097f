import { findCondition } from '../api/common.ts';
import { type Gate, waitFor } from './types.ts';

export const LOOK_AGAIN_MS = 500;

/**
 * Karmada copies a changed policy into its bindings one at a time, so moves wait until it has finished. Judged as
 * they arrive, any number of removals would stay within the budget, and a new cluster would be filled by old policies.
 */
export const karmadaCatchUp: Gate = {
  steps({ delegated, now }) {
    if (!delegated?.catchingUp) return undefined;
    const wait = { ...waitFor("Karmada's bindings to follow their policy"), until: now + LOOK_AGAIN_MS };
    return ({ verb, cluster }, { growing, earlier }) => {
      const grows = growing.includes(cluster) && findCondition(earlier?.status?.conditions, 'Scheduled');
      return verb === 'remove' || grows ? wait : undefined;
    };
  },
};
