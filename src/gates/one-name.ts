import type { Gate, Wait } from './types.ts';

const TWO_NAMES: Wait = { because: 'its cluster has two names' };

/** What leaves one name of a server may be the very copy that its other name is to keep. */
export const oneName: Gate = {
  steps({ twins }) {
    return twins?.size
      ? ({ verb, cluster }) => (verb !== 'apply' && twins.has(cluster) ? TWO_NAMES : undefined)
      : undefined;
  },
};
