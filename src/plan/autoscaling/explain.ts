import { boundOf, shareText, wholeNumbersOf } from '../../api/divided.ts';
import { isKind } from '../../api/kinds.ts';
import { describe, refOf, timestamp } from '../../api/object.ts';
import type { CachedBinding } from '../cached-object.ts';
import type { PlanningCycle } from '../cycle.ts';
import { someOf } from '../words.ts';

const SET_BY = { targetReplicas: 'count', targetMinReplicas: 'minReplicas', targetMaxReplicas: 'maxReplicas' } as const;

/** What schedules and autoscalers do to an object's count or bounds, one sentence each. */
export function explainScaling(
  { inputs: { item, apportionment } }: CachedBinding,
  { autoscaling }: PlanningCycle,
): string[] {
  const { source } = item;
  if (!source) return [];
  const written = autoscaling.written.get(item.id) ?? source;
  const facts: string[] = [];
  const [scaler] = autoscaling.scalersOf(item);
  if (scaler) {
    const isMoved = written !== source;
    const { object } = autoscaling.schedules.apply(scaler);
    const bounds = `${boundOf(object, 'least')} to ${boundOf(object, 'most')}`;
    facts.push(`${describe(refOf(object))} owns its count${isMoved ? `, so it starts within ${bounds} replicas` : ''}`);
    return facts;
  }
  const numbers = apportionment && shareText(wholeNumbersOf(source.object));
  if (numbers) facts.push(`Divided as its workload is: ${numbers} in all`);
  if (apportionment?.headroom?.lost)
    facts.push(`The others have taken over from ${someOf(apportionment.headroom.lost)}`);
  const isFederated = isKind(written.object, 'FederatedHPA');
  for (const field of isFederated
    ? (['targetMinReplicas', 'targetMaxReplicas'] as const)
    : (['targetReplicas'] as const)) {
    const firing = autoscaling.schedules.inForce(written, field);
    if (!firing) continue;
    const { cron, rule, last } = firing;
    const by = `The rule ${rule.name} of ${describe(refOf(cron.object))}`;
    facts.push(`${by} set its ${SET_BY[field]} to ${rule[field]} at ${timestamp(last)}`);
  }
  const [next] = autoscaling.schedules.firingsOf(written).toSorted((a, b) => a.next - b.next);
  if (next && next.next < Infinity) facts.push(`The next rule is ${next.rule.name}, at ${timestamp(next.next)}`);
  return facts;
}
