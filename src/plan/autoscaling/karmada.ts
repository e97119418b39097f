import { AUTOSCALING } from '../../api/autoscaling.ts';
import { DIVIDE_ANNOTATION, isDivided } from '../../api/divided.ts';
import { isKind } from '../../api/kinds.ts';
import type { Problem } from '../../api/problem.ts';
import type { Repository, Sourced } from '../../api/repository.ts';
import { remembered } from '../../lib/collections.ts';
import { Memo } from '../memo.ts';
import { planError } from '../words.ts';
import { isCron, schedulesIn } from './schedules.ts';

type ObjectsAndConfig = Pick<Repository, 'objects' | 'config'>;

export function undividable({ objects }: ObjectsAndConfig): Problem[] {
  const why = `which sends one template to every cluster and does not follow ${DIVIDE_ANNOTATION}`;
  return objects
    .filter(({ object }) => isDivided(object))
    .map((one) => {
      const advice = one.object.kind === 'PodDisruptionBudget' ? 'a percentage or an OverridePolicy' : 'a FederatedHPA';
      return planError(one, `cannot be delivered by Karmada, ${why}. Use ${advice}.`);
    });
}

const scheduled = remembered((_: ObjectsAndConfig) => new Memo<ObjectsAndConfig>());

/** Karmada's controller writes a rule's numbers into its target. The templates have the same, so Berth undoes none. */
export function atScheduledNumbers<T extends ObjectsAndConfig>(
  repository: T,
  now: number,
): { repository: T; wakeAt: number } {
  const schedules = schedulesIn(repository, now);
  if (schedules.wakeAt === Infinity) return { repository, wakeAt: Infinity };
  const objects = repository.objects.map((one) => schedules.apply(one));
  const same = scheduled(repository).for(objects, () => ({ ...repository, objects }));
  return { repository: same as T, wakeAt: schedules.wakeAt };
}

const staysOnControlPlane = (one: Sourced) =>
  isKind(one.object, 'FederatedHPA') || (isCron(one) && one.object.spec.scaleTargetRef.apiVersion === AUTOSCALING);

/** For showing what members get. Karmada scales the template, and gives them no autoscaler. */
export function withoutFederatedAutoscalers<T extends ObjectsAndConfig>(repository: T): T {
  const objects = repository.objects.filter((one) => !staysOnControlPlane(one));
  return objects.length === repository.objects.length ? repository : { ...repository, objects };
}
