import type { Binding } from '../api/binding.ts';
import { recordFault } from '../api/stored.ts';
import { remembered } from '../lib/collections.ts';
import type { Gate, Wait } from './types.ts';

const UNREADABLE: Wait = { because: 'its binding cannot be read', freezes: true };

export const faultOf = remembered((binding: Binding): string => recordFault(binding) ?? '');

/** Acting on part of a record could undo a failover or a move, so an object with such a record is left alone. */
export const storedFormat: Gate = {
  steps({ stored }) {
    if (!stored.bindings.some(faultOf)) return undefined;
    return (_step, { earlier }) => (earlier && faultOf(earlier) ? UNREADABLE : undefined);
  },
  // An object that is on no cluster has no step that could wait.
  shapes({ stored }) {
    if (!stored.bindings.some(faultOf)) return undefined;
    return ({ earlier }) => (earlier && faultOf(earlier) ? { annotations: {}, freezes: true } : undefined);
  },
};
