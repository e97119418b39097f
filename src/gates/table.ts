import { credentials } from './credentials.ts';
import { dependencies } from './dependencies.ts';
import { growBeforeShrink } from './grow-before-shrink.ts';
import { inUse } from './in-use.ts';
import { karmadaCatchUp } from './karmada-catch-up.ts';
import { karmadaSuspension } from './karmada-suspension.ts';
import { keptSource } from './kept-source.ts';
import { lowerBeforeRaise } from './lower-before-raise.ts';
import { oneName } from './one-name.ts';
import { pause } from './pause.ts';
import { purgeMode } from './purge-mode.ts';
import { removalHold } from './removal-hold.ts';
import { removalOrder } from './removal-order.ts';
import { rollout } from './rollout.ts';
import { storedFormat } from './stored-format.ts';
import { suspension } from './suspension.ts';
import { tenancy } from './tenancy.ts';
import type { Gate } from './types.ts';
import { unrecordedUsers } from './unrecorded-users.ts';
import { unrendered } from './unrendered.ts';

/** Every gate is asked about every step, and a step goes ahead when none makes it wait. The first gives the reason. */
export const GATES: readonly Gate[] = [
  storedFormat,
  keptSource,
  pause,
  suspension,
  credentials,
  oneName,
  unrendered,
  purgeMode,
  karmadaCatchUp,
  rollout,
  karmadaSuspension,
  dependencies,
  lowerBeforeRaise,
  growBeforeShrink,
  removalOrder,
  inUse,
  unrecordedUsers,
  removalHold,
  tenancy,
];
