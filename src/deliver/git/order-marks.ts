import type { Config } from '../../api/config.ts';
import { HASH_ANNOTATION } from '../../api/marks.ts';
import type { KubeObject } from '../../api/object.ts';
import {
  ARGO_HOOK,
  ARGO_HOOK_DELETE,
  ARGO_WAVE,
  HELM_HOOK,
  HELM_HOOK_DELETE,
  HELM_WEIGHT,
  hasOrderMarks,
  isHook,
  listedIn,
  runsOnce,
} from '../../api/ordering.ts';
import { stamp } from '../../api/stamp.ts';
import { without, withValue } from '../../api/values.ts';
import type { Work } from '../../decide/types.ts';
import { obtain, remembered } from '../../lib/collections.ts';
import { idOfPart } from '../../plan/sources/parts.ts';
import type { Placements, PlannedBinding } from '../../plan/types.ts';
import { runsOnInstall } from '../../source/build/helm.ts';
import { ARGO_OPTIONS } from './layout.ts';

const FLUX_FORCE = 'kustomize.toolkit.fluxcd.io/force';

const HELM_MARKS = [HELM_HOOK, HELM_WEIGHT, HELM_HOOK_DELETE];
/** Berth has run these in order, and Argo CD would run them again at each sync. */
const HOOK_MARKS = [ARGO_HOOK, ARGO_HOOK_DELETE, ...HELM_MARKS];

/** A Job's file is there only while it is to run, or has failed. Argo CD and Flux would make a deleted one again. */
export const isOffBranch = ({ run }: Work): boolean =>
  run !== undefined && ['clearing', 'Complete', 'skipped', 'lost'].includes(run.phase);

export interface Puller {
  readonly config: Config;
  /** Nothing sees the members, so the order is left to it. */
  readonly isBlind: boolean;
}

const markedOf = remembered((_: KubeObject) => new Map<string, KubeObject>());

/**
 * Argo CD takes Helm's hooks for its own in any manifest, and would make the object anew at each sync. A hook for
 * tests or for uninstalling keeps its marks, since without them it would run at once.
 */
const asOrdinary = remembered((manifest: KubeObject): KubeObject => {
  const { annotations } = manifest.metadata;
  if (!runsOnInstall(manifest) || annotations?.[ARGO_HOOK] !== undefined) return manifest;
  return withValue(manifest, ['metadata', 'annotations'], without(annotations ?? {}, HELM_MARKS));
});

/** A manifest with what its puller has to know of order: nothing if Berth sees the members, and otherwise all. */
export function withOrderMarks(
  { manifest: written, run }: Work & { manifest: KubeObject },
  part: PlannedBinding | undefined,
  plan: Placements,
  { config, isBlind }: Puller,
): KubeObject {
  const isHooked = part?.source !== undefined && isHook(part.source, config);
  const manifest = isHooked ? written : asOrdinary(written);
  if (!part?.source || (!plan.order && !hasOrderMarks(part.source))) return manifest;
  const given = manifest.metadata.annotations ?? {};
  const ordered = plan.order?.get(idOfPart(part));
  const wave = isBlind && ordered && !ordered.isArgos ? ordered.depth : undefined;
  const isReplaced = isBlind && !isHooked && runsOnce(part.source, config);
  if (wave === undefined && !isReplaced && !run && (isBlind || !isHooked)) return manifest;
  return obtain(markedOf(manifest), `${isBlind} ${wave} ${isReplaced} ${!run}`, () => {
    const options = listedIn(manifest, ARGO_OPTIONS).filter((option) => !/^(Force|Replace)=/.test(option));
    const annotations = {
      ...without(given, isBlind ? [] : HOOK_MARKS),
      // It tells this version's Job from the last one's, whose spec may be the same.
      ...(run && { [HASH_ANNOTATION]: stamp(written, part.replicasPath).hash }),
      ...(wave !== undefined && { [ARGO_WAVE]: String(wave) }),
      ...(isReplaced && {
        [ARGO_OPTIONS]: [...options, 'Force=true', 'Replace=true'].join(','),
        [FLUX_FORCE]: 'enabled',
      }),
    };
    return withValue(manifest, ['metadata', 'annotations'], annotations);
  });
}
