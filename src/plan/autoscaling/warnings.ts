import { boundOf, DIVIDE_ANNOTATION, HPA, isDivided, PDB, scaleTargetOf, wholeNumbersOf } from '../../api/divided.ts';
import { describe, type KubeObject, keyOf, refOf, valueAt } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import { didYouMean } from '../../api/suggest.ts';
import { findNamed, groupBy, NONE, sumOf } from '../../lib/collections.ts';
import type { CachedBinding } from '../cached-object.ts';
import type { PlanningCycle } from '../cycle.ts';
import { appliesTo } from '../match.ts';
import { namesOf } from '../targets.ts';
import { plural, someOf, warning } from '../words.ts';
import type { Holder } from './shares.ts';

const ADVICE = `Annotate it ${DIVIDE_ANNOTATION}: "true" to divide it, or "false" to keep it so.`;

/** Autoscalers and budgets that do not do what their numbers say of the fleet. */
export function* scalingWarnings(cycle: PlanningCycle): Generator<Problem> {
  for (const entry of cycle.binder.entries.values()) {
    const { type, source, id } = entry.inputs.item;
    if ((type !== HPA && type !== PDB) || !source || source.isOld) continue;
    const texts = entry.binding.shares ? shortfalls(entry, source) : copyFaults(entry, source.object, cycle);
    for (const text of texts) yield warning(cycle.autoscaling.written.get(id) ?? source, text);
  }
  yield* aimless(cycle);
}

function* shortfalls({ binding: { shares = {} }, inputs }: CachedBinding, { object }: Sourced): Generator<string> {
  const { holders = NONE, headroom } = inputs.apportionment ?? {};
  const present = holders.filter(({ name }) => !headroom?.lost?.includes(name));
  for (const [field, declared] of Object.entries(wholeNumbersOf(object))) {
    const total = sumOf(present, ({ name }) => valueAt(shares, [name, field]) as number);
    if (total === declared || valueAt(object, ['spec', field]) === undefined) continue;
    const why =
      total > declared
        ? `each of its ${present.length} clusters needs at least 1`
        : 'each of its clusters has to be able to drain a node';
    yield `its shares of ${field} add up to ${total}, not ${declared}, since ${why}.`;
  }
  if (typeof valueAt(object, ['spec', 'minAvailable']) === 'string')
    yield* blockedDrains(object, holders, 'Use maxUnavailable, which rounds the other way.');
}

function* copyFaults(entry: CachedBinding, object: KubeObject, { autoscaling }: PlanningCycle): Generator<string> {
  const { item } = entry.inputs;
  const mark = object.metadata.annotations?.[DIVIDE_ANNOTATION];
  const workloads = mark === 'false' ? NONE : autoscaling.workloadsOf(item);
  if (isDivided(object)) {
    if (workloads.length === 0)
      yield 'is not divided, since the repository places no workload with replicas that it is for.';
    return;
  }
  // Each cluster's numbers may be meant, where an override gives it its own.
  const setsNumbers = entry.overrides.rules.some(({ overriders }) =>
    overriders.plaintext?.some(({ path }) => /^\/spec\/(min|max)/.test(path)),
  );
  if (setsNumbers || !workloads.some((one) => autoscaling.isDividedWorkload(one))) return;
  const holders = autoscaling.holdersOf(workloads).filter(({ name }) => findNamed(entry.binding.clusters, name));
  if (holders.length < 2) return;
  const { minReplicas = 1, maxReplicas, maxUnavailable = 0 } = wholeNumbersOf(object);
  const [times, copied] = [holders.length, `is copied whole to ${holders.length} clusters`];
  if (maxReplicas !== undefined) {
    const [fleet, meant] = [times, 1].map((by) => `${minReplicas * by} to ${maxReplicas * by}`);
    yield `${copied}, so the fleet runs ${fleet} replicas, not ${meant}. ${ADVICE}`;
  }
  if (maxUnavailable > 1)
    yield `${copied}, so ${maxUnavailable * times} pods may be down at once, not ${maxUnavailable}. ${ADVICE}`;
  const isPercent = typeof valueAt(object, ['spec', 'minAvailable']) === 'string';
  yield* blockedDrains(object, holders, isPercent ? 'Use maxUnavailable, which rounds the other way.' : ADVICE);
}

/** Only where one cluster with all the pods could drain a node. */
function* blockedDrains(budget: KubeObject, holders: readonly Holder[], advice: string): Generator<string> {
  const wanted = valueAt(budget, ['spec', 'minAvailable']);
  const needed = (pods: number) =>
    typeof wanted === 'string' ? Math.ceil((Number.parseInt(wanted, 10) * pods) / 100) : Number(wanted ?? 0);
  const blocks = (pods: number) => pods > 0 && needed(pods) >= pods;
  const blocked = holders.filter(({ pods }) => blocks(pods));
  if (blocked.length === 0 || blocks(sumOf(holders, ({ pods }) => pods))) return;
  const most = plural(Math.max(...blocked.map(({ pods }) => pods)), 'pod');
  yield `would block every node drain on ${someOf(namesOf(blocked))}, where minAvailable: ${wanted} spares none of ${most}. ${advice}`;
}

function* aimless({ catalog, autoscaling, binder }: PlanningCycle): Generator<Problem> {
  const federated = catalog.all('FederatedHPA');
  const missing = ({ object }: Sourced) => {
    const [kind, name] = ['kind', 'name'].map((field) => String(valueAt(object, ['spec', 'scaleTargetRef', field])));
    const others = [...catalog.manifests, ...federated]
      .map((one) => refOf(one.object))
      .filter((one) => one.kind === kind && one.namespace === object.metadata.namespace && one.name !== name);
    return `its target, the ${kind} ${name}, is placed nowhere.${didYouMean(name as string, namesOf(others))}`;
  };
  for (const source of federated) if (!autoscaling.used.has(source)) yield warning(source, missing(source));
  const federatedByKey = groupBy(federated, ({ object }) => keyOf(refOf(object)));
  for (const cron of catalog.all('CronFederatedHPA')) {
    const key = scaleTargetOf(cron.object) ?? '';
    const scalers = federatedByKey.get(key)?.filter((one) => appliesTo(cron, one)) ?? NONE;
    const items = binder
      .entriesOf(key)
      .flatMap(({ inputs: { item } }) => (appliesTo(cron, item.source as Sourced) ? item : []));
    if (scalers.length + items.length === 0) {
      const isOthers = federatedByKey.has(key) || binder.entriesOf(key).length > 0;
      yield warning(cron, isOthers ? 'has no effect, since its target is not in its source.' : missing(cron));
    }
    for (const item of items) {
      const [owner] = autoscaling.scalersOf(item);
      const target = describe(item.resource);
      if (owner) {
        const text = `has no effect, since ${describe(refOf(owner.object))} owns the count of ${target}. Aim it at a FederatedHPA.`;
        yield warning(cron, text);
      } else if (!item.replicasPath)
        yield warning(
          cron,
          `has no effect, since ${target} has no replica count. Give its kind a replicasPath in berth.yaml.`,
        );
    }
    for (const scaler of scalers) {
      const { schedules } = autoscaling;
      const least =
        schedules.inForce(scaler, 'targetMinReplicas')?.rule.targetMinReplicas ?? boundOf(scaler.object, 'least');
      const most = boundOf(schedules.apply(scaler).object, 'most');
      if (least > most)
        yield warning(cron, `leaves minReplicas at ${least}, above maxReplicas, so both are ${most} for now.`);
    }
  }
}
