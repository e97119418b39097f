import { credentials } from './credentials.ts';
import { growBeforeShrink } from './grow-before-shrink.ts';
import { karmadaCatchUp } from './karmada-catch-up.ts';
import { pause } from './pause.ts';
import { purgeMode } from './purge-mode.ts';
import { removalBudget } from './removal-budget.ts';
import { removalOrder } from './removal-order.ts';
import { storedFormat } from './stored-format.ts';
import { suspension } from './suspension.ts';
import type { Gate } from './types.ts';

/** Every gate is asked about every step, and a step goes ahead when none makes it wait. The first gives the reason. */
export const GATES: readonly Gate[] = [
  storedFormat,
  pause,
  suspension,
  credentials,
  purgeMode,
  karmadaCatchUp,
  growBeforeShrink,
  removalOrder,
  removalBudget,
];
