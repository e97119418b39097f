import { boundFieldsOf, boundOf, scaleTargetOf, shareOf } from '../api/divided.ts';
import type { KubeObject } from '../api/object.ts';
import { stamp } from '../api/stamp.ts';
import { surgeOf } from '../api/stored.ts';
import { withValue } from '../api/values.ts';
import { draftsBySource } from '../gates/by-source.ts';
import { isKept } from '../gates/purge-mode.ts';
import type { Copies, Draft, Step } from '../gates/types.ts';
import { entryOf, obtain, remembered, sameItems, sortedSet, sumOf } from '../lib/collections.ts';
import { namesOf } from '../plan/targets.ts';
import type { PlannedBinding } from '../plan/types.ts';
import { applyStep, type Renderable } from './apply-step.ts';
import type { AutoscalerCopy } from './autoscaled.ts';
import { autoscalersAmong } from './autoscaled.ts';
import type { Observed } from './types.ts';

type Floors = Record<string, number>;

/**
 * Autoscalers may run far more than Git says. While such a copy leaves a cluster, those that stay are raised by what
 * it runs, so that growing before shrinking keeps the real count.
 */
export function withSurges(
  drafts: readonly Draft[],
  plan: Renderable,
  { copies, staysEncrypted }: Pick<Observed, 'copies' | 'staysEncrypted'>,
): readonly Draft[] {
  const autoscalers = autoscalersAmong(drafts);
  const surges = new Map<string, Floors>();
  for (const draft of drafts) {
    if (!copies || draft.leaving.length === 0) continue;
    // A copy that no source has a say on hands its load to none of them.
    const floors = draftsBySource(draft)
      .map((part) => !part.planned?.parts && floorsOf(part, copies, autoscalers.get(draft.key), staysEncrypted))
      .filter(Boolean);
    if (floors.length > 0) surges.set(draft.key, Object.assign({}, ...floors));
  }
  if (surges.size === 0) return drafts;
  return drafts.map((draft) => {
    const own = surges.get(draft.key);
    return own ? raised(draft, own, plan) : withMinimum(draft, surges);
  });
}

/** The least that each cluster has to run. It is worked out once, since the counts change as it is carried out. */
function floorsOf(
  { key, planned, earlier, leaving }: Draft,
  copies: Copies,
  inGit: ReadonlyMap<string, AutoscalerCopy> | undefined,
  isPulled = false,
): Floors | undefined {
  const going = leaving.filter((step) => step.verb === 'remove' && !isKept(step));
  if (!planned?.replicasPath || going.length === 0) return undefined;
  const copyOn = (cluster: string) => copies.get(cluster)?.get(key);
  const staying = planned.clusters.filter(({ replicas }) => replicas);
  // A file with no count gives a new copy nothing but what its autoscaler asks for.
  const isAutoscaled =
    (isPulled && inGit) ||
    [...going.map(({ cluster }) => cluster), ...namesOf(staying)].some((name) => copyOn(name)?.autoscaler);
  const mostOn = (name: string) => {
    const { manifest } = inGit?.get(name)?.step ?? {};
    // A share grows with the move, so what was seen of it is out of date.
    const seen = shareOf(manifest) ? undefined : copyOn(name)?.autoscaler?.maxReplicas;
    return seen ?? (manifest ? boundOf(manifest, 'most') : Infinity);
  };

  const isOwn = ([name]: [string, number]) => planned.within?.includes(name) ?? true;
  const noted = Object.entries((earlier && surgeOf(earlier)) ?? {}).filter(isOwn);
  const stored = noted.length > 0 ? Object.fromEntries(noted) : undefined;
  const stands =
    String(Object.keys(stored ?? {}).sort()) === String(namesOf(staying)) &&
    staying.every(({ name }) => (entryOf(stored, name) ?? 0) <= mostOn(name));
  if (stored && stands) return stored;
  if (!stored && (!isAutoscaled || going.some(({ cluster }) => !copyOn(cluster)))) return undefined;

  const liveOn = (name: string) => copyOn(name)?.status?.replicas;
  const floors = Object.fromEntries(staying.map(({ name }) => [name, Math.min(liveOn(name) ?? 0, mostOn(name))]));
  const running = sumOf(Object.values(floors), Number);
  const total = stored
    ? sumOf(Object.values(stored), Number)
    : running + sumOf(going, (step) => liveOn(step.cluster) ?? step.replicas);
  // By their shares, and what one autoscaler's ceiling does not allow goes to the others.
  for (let left = total - running, open = staying; left > 0; ) {
    open = open.filter(({ name }) => (floors[name] as number) < mostOn(name));
    if (open.length === 0) break;
    const [round, weight] = [left, sumOf(open, ({ replicas }) => replicas)];
    for (const { name, replicas = 0 } of open) {
      const more = Math.min(left, Math.ceil((round * replicas) / weight), mostOn(name) - (floors[name] as number));
      floors[name] = (floors[name] as number) + more;
      left -= more;
    }
  }
  return floors;
}

function raised(draft: Draft, floors: Floors, plan: Renderable): Draft {
  const steps = draft.steps.flatMap((step): Step[] => {
    const floor = entryOf(floors, step.cluster);
    if (floor === undefined || step.task) return [step];
    const replicas = Math.max(floor, step.replicas ?? 0);
    return step.verb === 'shrink'
      ? []
      : [{ ...applyStep(plan, draft.planned as PlannedBinding, step.cluster, replicas), floor }];
  });
  return { ...draft, steps, growing: sortedSet([...draft.growing, ...Object.keys(floors)]), surge: floors };
}

/** The load has yet to arrive, so an autoscaler that is left as it is would scale straight back. */
function withMinimum(draft: Draft, surges: ReadonlyMap<string, Floors>): Draft {
  const [field] = boundFieldsOf(draft.resource)?.least ?? [];
  if (!field) return draft;
  const steps = draft.steps.map((step) => {
    const { manifest: planned, cluster } = step;
    const floor = entryOf(surges.get(scaleTargetOf(planned) ?? ''), cluster) ?? 0;
    const least = planned ? Math.min(floor, boundOf(planned, 'most')) : 0;
    if (!planned || least <= boundOf(planned, 'least')) return step;
    const manifest = obtain(minimums(planned), least, () => withValue(planned, ['spec', field], least));
    return { ...step, manifest, hash: stamp(manifest).hash };
  });
  return sameItems(steps, draft.steps) ? draft : { ...draft, steps };
}

/** Members take a new manifest for new work, so the same minimum has to give the same object. */
const minimums = remembered((_manifest: KubeObject) => new Map<number, KubeObject>());
