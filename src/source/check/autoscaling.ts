import { AUTOSCALING, type CronFederatedHpa, type CronRule, type FederatedHpa } from '../../api/autoscaling.ts';
import { DIVIDE_ANNOTATION, isDivided, isDivisible, wholeNumbersOf } from '../../api/divided.ts';
import { cannotBe, each, type Fault, quoted } from '../../api/fault.ts';
import { isKind } from '../../api/kinds.ts';
import { groupOf, type KubeObject, valueAt } from '../../api/object.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { scheduleAdvice, timezoneAdvice } from './freeze.ts';
import { countFaults, quantityFaults } from './workload.ts';

const SOURCES = ['resource', 'containerResource', 'pods', 'object', 'external'] as const;
const TARGET_FIELDS = { Utilization: 'averageUtilization', Value: 'value', AverageValue: 'averageValue' } as const;

function* boundFaults(least: number | undefined, most: number | undefined, path: Path, other: string) {
  if (least !== undefined && most !== undefined && least > most)
    yield { path, text: `is ${least}, above ${other} (${most}).` };
}

/** What a member would refuse in its HorizontalPodAutoscaler, where a pull request shows it. */
export function* federatedHpaFaults(object: FederatedHpa): Generator<Fault> {
  const { minReplicas, maxReplicas, metrics = [] } = object.spec;
  yield* boundFaults(minReplicas, maxReplicas, ['spec', 'minReplicas'], 'maxReplicas');
  for (const [index, metric] of metrics.entries()) {
    for (const source of SOURCES) {
      const [path, target] = [['spec', 'metrics', index, source], metric[source]?.target];
      const isMeant = source.toLowerCase() === metric.type.toLowerCase();
      if (isMeant !== Boolean(target))
        yield { path, text: `${isMeant ? 'is required' : 'cannot be used'} with type: ${metric.type}.` };
      else if (target && target[TARGET_FIELDS[target.type]] === undefined)
        yield { path: [...path, 'target', TARGET_FIELDS[target.type]], text: `is required with type: ${target.type}.` };
    }
  }
  const quantities = ['metrics.*.*.target.value', 'metrics.*.*.target.averageValue', 'behavior.*.tolerance'];
  yield* quantityFaults(quantities.flatMap((pattern) => each(object, pattern, ['spec'])));
}

export function* cronFederatedHpaFaults({ spec: { scaleTargetRef, rules } }: CronFederatedHpa): Generator<Fault> {
  const { apiVersion = '', kind } = scaleTargetRef;
  const setsBounds = kind === 'FederatedHPA';
  if (setsBounds && apiVersion !== AUTOSCALING)
    yield { path: ['spec', 'scaleTargetRef', 'apiVersion'], text: `has to be ${AUTOSCALING} for a FederatedHPA.` };
  if (!setsBounds && (groupOf(apiVersion) === groupOf(AUTOSCALING) || kind === 'HorizontalPodAutoscaler')) {
    yield cannotBe(['spec', 'scaleTargetRef', 'kind'], kind, 'Name a workload or a FederatedHPA.');
    return;
  }
  const names = new Set<string>();
  for (const [index, rule] of rules.entries()) {
    const at = (field: keyof CronRule) => ['spec', 'rules', index, field];
    const { name, schedule, timeZone, targetReplicas, targetMinReplicas, targetMaxReplicas } = rule;
    if (names.has(name)) yield { path: at('name'), text: `repeats ${quoted(name)}. Give each its own name.` };
    names.add(name);
    const [ofSchedule, ofZone] = [scheduleAdvice(schedule, 'rule', 'timeZone'), timeZone && timezoneAdvice(timeZone)];
    if (ofSchedule) yield cannotBe(at('schedule'), schedule, ofSchedule);
    if (ofZone) yield cannotBe(at('timeZone'), timeZone, ofZone);
    if (setsBounds && (targetMinReplicas ?? targetMaxReplicas) === undefined)
      yield { path: at('targetMinReplicas'), text: 'or targetMaxReplicas is required to scale a FederatedHPA.' };
    if (!setsBounds && targetReplicas === undefined)
      yield { path: at('targetReplicas'), text: `is required to scale a ${kind}.` };
    yield* boundFaults(targetMinReplicas, targetMaxReplicas, at('targetMinReplicas'), 'targetMaxReplicas');
  }
}

/** Berth does sums with a divided object's numbers, so it cannot leave them to the members to judge. */
export function* divideFaults(object: KubeObject): Generator<Fault> {
  const value = object.metadata.annotations?.[DIVIDE_ANNOTATION];
  if (typeof value !== 'string') return;
  const path = ['metadata', 'annotations', DIVIDE_ANNOTATION];
  if (value !== 'true' && value !== 'false') yield cannotBe(path, value, 'Write "true" or "false".');
  else if (isKind(object, 'FederatedHPA') ? value === 'false' : value === 'true' && !isDivisible(object))
    yield { path, text: 'is only for a HorizontalPodAutoscaler or a PodDisruptionBudget.' };
  if (!isDivided(object)) return;
  const isBudget = object.kind === 'PodDisruptionBudget';
  for (const field of isBudget ? ['minAvailable', 'maxUnavailable'] : ['minReplicas', 'maxReplicas']) {
    const number = valueAt(object, ['spec', field]);
    if (!(isBudget && /^\d+%$/.test(String(number)))) yield* countFaults(number, ['spec', field]);
  }
  const { minReplicas, maxReplicas } = wholeNumbersOf(object);
  if (!isBudget && !valueAt(object, ['spec', 'maxReplicas']))
    yield { path: ['spec', 'maxReplicas'], text: 'is required, and has to be at least 1.' };
  else yield* boundFaults(minReplicas, maxReplicas, ['spec', 'minReplicas'], 'maxReplicas');
}
