import { isPaused } from '../api/state.ts';
import type { Gate, Wait } from './types.ts';

const PAUSED: Wait = { because: 'the cluster is paused', suspended: true };

/** `berth pause`. */
export const pause: Gate = {
  steps({ pauses, reach }) {
    if (pauses.length === 0) return undefined;
    return ({ cluster }, draft) =>
      [cluster, ...(reach?.(draft) ?? [])].some((name) => isPaused(pauses, name)) ? PAUSED : undefined;
  },
};
