import type { Gate, Step, Wait } from './types.ts';

const KEPT: Wait = { because: 'purgeMode is Never' };

export function isKept({ task }: Pick<Step, 'task'>): boolean {
  return task?.purgeMode === 'Never' && task.suppressDeletion !== false;
}

/** `purgeMode: Never` keeps a failed copy for inspection, until someone sets its `suppressDeletion` to false. */
export const purgeMode: Gate = {
  steps: ({ leaving }) => (leaving.length > 0 ? (step) => (isKept(step) ? KEPT : undefined) : undefined),
};
