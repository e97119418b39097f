import type { Target } from '../api/binding.ts';
import type { WholeNumbers } from '../api/divided.ts';
import { describe, keyOf, type ResourceRef, refOf, valueAt } from '../api/object.ts';
import { append, defined, findNamed, groupBy, NONE, sortedSet } from '../lib/collections.ts';
import { explainScaling } from './autoscaling/explain.ts';
import { shareOn } from './autoscaling/shares.ts';
import type { CachedBinding, CachedObject } from './cached-object.ts';
import type { PlanningCycle } from './cycle.ts';
import { FitError } from './fit-error.ts';
import type { ClusterInfo } from './fleet/cluster-info.ts';
import { idIn } from './item.ts';
import { decidingRule, rankClaims } from './match.ts';
import { lackOn } from './nodes/verdicts.ts';
import { needsText } from './order/order.ts';
import { type ExplainedQuota, explainQuotas } from './quotas/explain.ts';
import type { FieldChange } from './render/overriders.ts';
import { pointerOf } from './render/patch.ts';
import { siteOf, tailoringOf } from './render/tailor.ts';
import { requestTexts } from './requests.ts';
import { policyRef } from './rules.ts';
import { scheduleUnit } from './schedule/by-kind.ts';
import { reasonAgainst } from './schedule/offers.ts';
import { type Attempt, strategyOf } from './schedule/schedule.ts';
import { constraintText } from './spread/constraints.ts';
import { deliveredOf, namesOf } from './targets.ts';
import type { Plan, PlannedBinding, PolicyRef, Reason } from './types.ts';
import { someOf } from './words.ts';

export interface ExplainedPolicy extends PolicyRef {
  readonly file?: string;
  readonly line?: number;
  readonly won: boolean;
  /** Why it lost. */
  readonly why?: string;
}

export interface ExplainedCluster {
  readonly name: string;
  readonly placed: boolean;
  /** The filter that rejected it. */
  readonly rejectedBy?: string;
  /** The rules of its nodes or namespace that leave it no room, with commas between. */
  readonly limitedBy?: string;
  /** Finishes a sentence that begins with the cluster's name. */
  readonly why?: string;
  /** How many more replicas fit. Absent where that is not known. */
  readonly room?: number;
  readonly weight?: number;
  readonly score?: number;
  readonly current?: number;
  /** What it is delivered. */
  readonly replicas?: number;
  /** What the strategy gave it, where an override delivers another count. */
  readonly share?: number;
  /** Its share of a divided autoscaler's or budget's numbers. */
  readonly divided?: WholeNumbers;
}

export interface ExplainedOverride {
  readonly policy: PolicyRef;
  readonly overrider: string;
  /** A JSON pointer. One into the JSON or YAML inside a field follows after a `#`. */
  readonly path: string;
  /** Only for images, numbers and booleans, and never for a Secret: any other text could be a credential. */
  readonly value?: string;
  readonly clusters: readonly string[];
}

/** Why an object goes where it goes. Plain data, with no Secret's values. */
export interface Explanation {
  readonly resource: ResourceRef;
  /** Absent for the root. */
  readonly source?: string;
  readonly file?: string;
  readonly line?: number;
  /** The files that it has encrypted values from. */
  readonly encrypted?: readonly string[];
  readonly scheduled: boolean;
  readonly reason: Reason | 'NoPolicy';
  readonly message: string;
  /** What placed it. */
  readonly policy?: PolicyRef;
  /** Every policy that selects it, the best first. */
  readonly policies: readonly ExplainedPolicy[];
  /** The objects that it goes along with: the first few, and how many there are. */
  readonly follows: readonly ResourceRef[];
  readonly followsCount: number;
  /** What a new version of it waits for. */
  readonly waitsFor?: readonly string[];
  /** What schedules and autoscalers do to its count or its bounds. */
  readonly scaling?: readonly string[];
  readonly strategy?: string;
  readonly replicas?: number;
  /** What one replica asks for, as quantities. */
  readonly requests?: Readonly<Record<string, string>>;
  /** Those that count it. */
  readonly quotas?: readonly ExplainedQuota[];
  readonly spread: readonly string[];
  /** Each term of `clusterAffinities` that was tried. One that failed has the reason. */
  readonly affinities: readonly { name: string; failure?: string }[];
  readonly clusters: readonly ExplainedCluster[];
  readonly overrides: readonly ExplainedOverride[];
  readonly warnings: readonly string[];
}

const MOST_LEADERS = 10;

/** Every object that `explain` knows of, those that no policy selects included. */
export function explainable(plan: Pick<Plan, 'trace'>): Pick<Explanation, 'resource' | 'source'>[] {
  const objects = plan.trace?.()?.objects.values() ?? [];
  return Array.from(objects, ({ cached, sourceName }) => ({ resource: cached.item.resource, source: sourceName }));
}

/**
 * Replays the code that placed one object of the root, or of a source, on the inputs that it had, and keeps the trace
 * this time. Undefined when the plan has no such object.
 */
export function explain(plan: Pick<Plan, 'trace'>, key: string, source?: string): Explanation | undefined {
  const cycle = plan.trace?.();
  // The source need not be named where only one places the object.
  const [only, other] = source === undefined ? (cycle?.binder.entriesOf(key) ?? NONE) : NONE;
  const candidate =
    cycle?.objects.get(idIn(source, key)) ?? cycle?.objects.get((!other && only?.inputs.item.id) || key);
  if (!cycle || !candidate) return undefined;
  const { cached, bound } = candidate;
  const { item } = cached;
  const entry = cycle.binder.entries.get(item.id);
  const unplaced = bound?.names.length === 0 ? 'No cluster is open to it' : 'No policy selects it';
  const placed = entry?.inputs.placed;
  const followed = [
    ...(entry?.inputs.leaders.map(({ resource }) => resource) ?? []),
    ...(placed?.result.follows ?? []),
  ];
  const leaders = [...new Map(followed.map((resource) => [keyOf(resource), resource])).values()];
  const ordered = cycle.order?.get(item.id);
  const scaling = entry ? explainScaling(entry, cycle) : NONE;
  const trace: Attempt[] = [];
  if (placed) scheduleUnit(placed.unit, cycle.context, placed.limits, trace);
  const strategy = placed && item.replicas !== undefined ? strategyOf(placed.unit, cycle.context.plugins) : undefined;
  const lastTries = new Map(trace.map(({ offer, outcome }) => [offer.term.name, outcome]));
  return defined({
    resource: item.resource,
    source: entry?.binding.sourceName ?? candidate.sourceName,
    file: item.source?.file,
    line: item.source?.line,
    encrypted: item.source?.encrypted && sortedSet(item.source.encrypted.map(({ file }) => file)),
    scheduled: entry?.binding.scheduled ?? false,
    reason: entry?.binding.reason ?? 'NoPolicy',
    message: entry?.binding.message ?? `${unplaced}, so it goes to no cluster.`,
    policy: entry?.binding.policy,
    policies: explainPolicies(cached, cycle, entry?.binding.policy),
    follows: leaders.slice(0, MOST_LEADERS),
    followsCount: leaders.length,
    waitsFor: ordered?.needs.length ? needsText(ordered) : undefined,
    scaling: scaling.length > 0 ? scaling : undefined,
    strategy: strategy instanceof FitError ? placed?.unit.rules.assigner : strategy?.name,
    replicas: item.replicas,
    requests: requestTexts(item.demand),
    quotas: entry && explainQuotas(entry, cycle),
    spread: placed ? cycle.context.view(placed.unit.rules).constraints.map(constraintText) : [],
    affinities: [...lastTries].flatMap(([name, outcome]) =>
      name === undefined ? [] : defined({ name, failure: outcome instanceof FitError ? outcome.message : undefined }),
    ),
    clusters: entry ? explainClusters(entry, cycle, trace).map((one) => withDivided(one, entry)) : [],
    overrides: entry ? explainOverrides(entry) : [],
    warnings: [
      ...[...(entry?.problems ?? NONE), ...(cycle.binder.joined(key)?.problems ?? NONE)].map(({ message }) => message),
      ...(entry ? confinedOn(entry.binding, cycle) : NONE),
    ],
  });
}

function confinedOn(part: PlannedBinding, { confinement }: PlanningCycle): string[] {
  const reasons = groupBy(namesOf(part.clusters), (name) => confinement?.whyHeld(part, name));
  return [...reasons].flatMap(([why, names]) =>
    why ? `${describe(part.resource)}: is held on ${someOf(names)}. ${why}` : [],
  );
}

function explainPolicies(
  cached: CachedObject,
  cycle: PlanningCycle,
  inForce: PolicyRef | undefined,
): ExplainedPolicy[] {
  const claims = rankClaims(cached.claims(cycle.policies));
  const overruled = inForce?.kind.startsWith('MultiCluster') ? `the ${inForce.kind} comes first` : undefined;
  return claims.map((claim) => {
    const { object, file, line } = claim.policy;
    const why = overruled ?? decidingRule(claim, claims[0] ?? claim)?.loss;
    return defined({ ...policyRef(object.kind, object.metadata), file, line, won: why === undefined, why });
  });
}

function explainClusters(
  { binding, inputs }: CachedBinding,
  { context }: PlanningCycle,
  trace: readonly Attempt[],
): ExplainedCluster[] {
  const { placed, item } = inputs;
  // After a success the last try is the one that counts; after a failure the first says most.
  const offer = (binding.scheduled ? trace.at(-1) : trace[0])?.offer;
  const delivered = deliveredOf(binding);
  const shareOn = (name: string) => {
    const share = findNamed(binding.clusters, name)?.replicas;
    return share === findNamed(delivered, name)?.replicas ? undefined : share;
  };
  if (!placed || !offer || placed.result.fixed) {
    const why = placed?.result.fixed ? 'keeps its part, since a Job stays as it was delivered' : undefined;
    return delivered.map((target) => defined({ ...target, placed: true, why, share: shareOn(target.name) }));
  }
  const counted = item.replicas !== undefined;
  const strategy = strategyOf(placed.unit, context.plugins);
  const finite = (value: number | undefined) => (counted && Number.isFinite(value) ? value : undefined);
  const explainCluster = (cluster: ClusterInfo): ExplainedCluster => {
    const { name } = cluster;
    const candidate = findNamed(offer.candidates, name);
    const target = findNamed(delivered, name);
    // A companion may be with its leader on a cluster that is closed to it alone.
    const reason = target && placed.result.follows ? undefined : reasonAgainst(cluster, offer);
    const unmeasured = placed.result.unmeasured?.includes(name);
    const filtered = reason && (candidate ? `${reason.why}, so it keeps what it has and gets nothing new` : reason.why);
    const lack = candidate && !reason ? lackOn(placed.unit, context, cluster) : undefined;
    const weight = candidate && !(strategy instanceof FitError) ? strategy.weightOf?.(candidate) : undefined;
    return defined({
      name,
      placed: target !== undefined,
      rejectedBy: candidate ? undefined : reason?.filter,
      why: unmeasured ? 'has unknown room, so it gets only what the others have no room for' : (filtered ?? lack?.why),
      limitedBy: lack?.rule,
      room: finite(candidate?.room),
      weight: unmeasured ? 0 : finite(weight),
      score: candidate?.score || undefined,
      current: finite(findNamed(placed.unit.previous, name)?.replicas),
      replicas: target?.replicas,
      share: shareOn(name),
    });
  };
  return context.fleet.clusters.map(explainCluster);
}

function withDivided(cluster: ExplainedCluster, { binding }: CachedBinding): ExplainedCluster {
  const divided = cluster.placed && shareOn(binding.shares, cluster.name);
  return divided ? { ...cluster, divided } : cluster;
}

function explainOverrides({ binding, inputs, overrides, renderer }: CachedBinding): ExplainedOverride[] {
  const clustersOf = new Map<string, string[]>();
  const shown = ({ overrider, path, result }: FieldChange) => {
    const value = valueAt(result, path);
    const harmless = overrider === 'imageOverrider' || typeof value === 'number' || typeof value === 'boolean';
    return harmless && inputs.item.type !== 'Secret.' ? String(value) : undefined;
  };
  const { fleet, item, template } = inputs;
  const varieties = groupBy(binding.clusters, ({ name }) => overrides.on(fleet, name));
  const alike = [...varieties].flatMap(([chain, all]) => {
    const tailoring = ({ name }: Target) =>
      tailoringOf((template ?? item).source ?? { object: binding.record }, chain, siteOf(fleet, name));
    return Array.from(groupBy(all, tailoring).values(), (targets) => [chain, targets] as const);
  });
  for (const [chain, targets] of alike) {
    const seen = new Set<string>();
    const [{ name: first, replicas }] = targets;
    renderer?.trace(chain, siteOf(fleet, first), { replicas }, ({ policy: { object } }, change) => {
      const path = `${pointerOf(change.path)}${change.within ? `#${change.within}` : ''}`;
      const policy = policyRef(object.kind, refOf(object));
      seen.add(JSON.stringify({ policy, overrider: change.overrider, path, value: shown(change) }));
    });
    for (const change of seen) for (const name of namesOf(targets)) append(clustersOf, change, name);
  }
  return [...clustersOf].map(([change, clusters]) => ({ ...JSON.parse(change), clusters: clusters.sort() }));
}
