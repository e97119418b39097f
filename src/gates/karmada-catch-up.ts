import { type Gate, waitFor } from './types.ts';

const LOOK_AGAIN_MS = 500;

/**
 * Karmada copies a changed policy into its bindings one at a time. Judged as they arrive, any number of removals
 * would stay within the budget, so they wait until it has finished.
 */
export const karmadaCatchUp: Gate = {
  steps({ delegated, now }) {
    if (!delegated?.catchingUp) return undefined;
    const wait = { ...waitFor("Karmada's bindings to follow their policy"), until: now + LOOK_AGAIN_MS };
    return ({ verb }) => (verb === 'remove' ? wait : undefined);
  },
};
