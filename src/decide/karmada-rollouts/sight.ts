import type { Binding } from '../../api/binding.ts';
import { describe, type ResourceRef, refOf } from '../../api/object.ts';
import { runsToCompletion } from '../../api/ordering.ts';
import { outcomeOf } from '../../api/progress.ts';
import { isPaused } from '../../api/state.ts';
import { isSuspendedOn, supersededIn } from '../../api/suspended.ts';
import { versionOn } from '../../gates/rollout/record.ts';
import { worstOf } from '../../gates/rollout/sight.ts';
import type { ClusterVerdict, Rollout, Sight } from '../../gates/rollout/types.ts';
import type { GateContext } from '../../gates/types.ts';
import { entryOf, NONE, obtain, sumOf } from '../../lib/collections.ts';
import { boundPolicy } from '../../plan/rules.ts';
import type { BindingChange, ChangeSet, KarmadaView } from '../types.ts';
import { isCurrent, reflectedHealth } from './reflected.ts';
import type { StagedTemplates } from './staged-templates.ts';
import { changedIn, objectIn, overridesOf } from './versions.ts';
import { claimingPolicy, type Whereabouts } from './whereabouts.ts';

/** How long Karmada is given to deliver a kind of which it does not say what version a cluster has. */
export const DELIVERY_MS = 10_000;

const HEALTHY: ClusterVerdict = { is: 'healthy' };

export interface KarmadaSightInput extends Pick<GateContext, 'unreachable' | 'pauses' | 'now'> {
  readonly karmada: KarmadaView;
  readonly bound: ReadonlyMap<string, Binding>;
  readonly where: Whereabouts;
}

/** Looks at rollouts through Karmada's bindings, for one decision. */
export class BindingJudge {
  /** When time alone may change a verdict that has been given. */
  wakeAt = Infinity;
  readonly #changes: ReadonlyMap<string, BindingChange>;

  constructor(
    private readonly input: KarmadaSightInput,
    private readonly staged: StagedTemplates,
    templates: ChangeSet,
  ) {
    this.#changes = new Map(templates.bindings.map((change) => [change.key, change]));
  }

  sightOf(rollout: Rollout): Omit<Sight, 'siteOf' | 'answers'> {
    const { where, unreachable } = this.input;
    const keys = [...rollout.unit.members.keys()];
    const changed = new Set(changedIn(rollout));
    const verdicts = new Map<string, ClusterVerdict>();
    return {
      placed: where.placed(rollout),
      // Karmada's bindings keep no record of a cluster that a failover has left.
      evacuated: new Set(
        (unreachable.size > 0 ? keys : NONE)
          .flatMap((key) => where.eligibleFor(rollout, key))
          .filter((name) => unreachable.has(name)),
      ),
      awayOf: (cluster) => this.#awayOf(rollout, cluster),
      sizeOf: (cluster) => sumOf(keys, (key) => this.#sizeOf(key, cluster)) || undefined,
      verdictOn: (cluster) => obtain(verdicts, cluster, () => this.#verdictOn(rollout, changed, cluster)),
    };
  }

  #awayOf(rollout: Rollout, cluster: string): string | undefined {
    const { unreachable, pauses, where } = this.input;
    const { policies, policyOf } = this.staged.layout;
    if (unreachable.has(cluster)) return 'cannot be reached';
    if (isPaused(pauses, cluster)) return 'is paused';
    for (const [key, { object }] of rollout.unit.members) {
      const policy = policies.get(policyOf.get(key) ?? '');
      if (policy && isSuspendedOn(policy.object, cluster) && where.clustersOf(rollout, key).includes(cluster))
        return `does not get ${describe(refOf(object))}, because dispatching is suspended`;
    }
    return undefined;
  }

  /** Both the count that is wanted and the one that is live, since either may change first. */
  #sizeOf(key: string, cluster: string): number {
    const { spec, status } = this.input.bound.get(key) ?? {};
    const live = status?.aggregatedStatus?.find(({ clusterName }) => clusterName === cluster)?.status?.replicas;
    return (spec?.clusters?.find(({ name }) => name === cluster)?.replicas ?? 0) + (live ?? 0);
  }

  #verdictOn(rollout: Rollout, changed: ReadonlySet<string>, cluster: string): ClusterVerdict {
    const { unit, record } = rollout;
    if (record.front !== record.target) return HEALTHY;
    const hasIt = versionOn(rollout, cluster) === record.target;
    const verdicts = [...unit.members.keys()].flatMap((key) => {
      const change = this.#changes.get(key);
      // A Job that the version leaves as it was says nothing about it.
      const isOldJob = change && runsToCompletion(change.resource) && !isNew(rollout, key);
      if (!change || isOldJob) return [];
      const clusters = this.input.where.clustersOf(rollout, key);
      if (this.staged.layout.unstagedJobs.has(key)) return this.#ofJob(change, clusters, cluster);
      if (!hasIt) return [];
      const onHub = this.#ofTemplate(key);
      return onHub ?? (clusters.includes(cluster) ? this.#ofCopy(rollout, change, cluster, changed.has(key)) : []);
    });
    const overrides = hasIt ? overridesOf(rollout, [...changed]) : NONE;
    const behind = this.staged.rollouts.find(({ name }) => name === unit.name)?.behind;
    if (behind)
      verdicts.push({ is: 'away', why: `waits for the rollout ${behind}, which keeps an older override policy` });
    return worstOf([...verdicts, ...overrides.flatMap((key) => this.#ofTemplate(key) ?? [])]);
  }

  /** Undefined once the control plane has it. */
  #ofTemplate(key: string): ClusterVerdict | undefined {
    const change = this.#changes.get(key);
    if (!change || this.staged.isInPlace(key)) return undefined;
    const { waits: [wait] = NONE, renderFault } = change.works[0] ?? {};
    const what = describe(change.resource);
    if (wait) {
      const isAnothers = this.staged.isSuspended(wait.awaits);
      const is = wait.isStaged || wait.suspended || wait.hold || isAnothers ? 'away' : 'unhealthy';
      return { is, why: wait.for ? `waits for ${wait.for}` : `does not get ${what}, because ${wait.because}` };
    }
    const fault = renderFault ?? this.input.karmada.templates?.get(key)?.appliedMessage;
    return fault ? { is: 'unhealthy', why: `cannot be given ${what} (${fault})` } : { is: 'unseen' };
  }

  /** It runs on all its clusters at once, and Karmada sums them up on its template. */
  #ofJob(
    { key, resource, works: [work] }: BindingChange,
    clusters: readonly string[],
    cluster: string,
  ): ClusterVerdict {
    // What it waits for is judged in its own right, and may take until the last stage.
    if (clusters.length === 0 || work?.waits?.some(({ awaits }) => awaits)) return HEALTHY;
    const finished = this.staged.isInPlace(key) ? this.input.karmada.templates?.get(key)?.finished : undefined;
    const outcome = work?.run ? outcomeOf(work.run) : finished;
    if (outcome === 'Healthy' || outcome === 'Complete') return HEALTHY;
    return outcome === 'Failed' && clusters.includes(cluster)
      ? { is: 'failed', why: `has a failed ${describe(resource)}` }
      : { is: 'unhealthy', why: `waits for ${describe(resource)} to complete` };
  }

  #ofCopy(
    rollout: Rollout,
    { key, resource, record }: BindingChange,
    cluster: string,
    isChanged: boolean,
  ): ClusterVerdict {
    const { bound, karmada, where } = this.input;
    const [binding, what] = [bound.get(key), describe(resource)];
    if (!binding || !where.boundTo(key)) return { is: 'away', why: `waits for Karmada to bind ${what}` };
    const copy = binding.status?.aggregatedStatus?.find(({ clusterName }) => clusterName === cluster);
    const superseded = supersededIn(record, rollout.record.target).get(cluster);
    const current = copy?.applied === true && isCurrent(resource, copy, karmada.generations?.get(key), superseded);
    const isInDoubt = current === undefined && isChanged;
    if ((current === false || isInDoubt) && isSuspendedOn(binding, cluster))
      return this.#suspended(binding, resource, cluster);
    const lagging: ClusterVerdict = {
      is: 'unhealthy',
      why: `has no healthy ${what}${copy?.appliedMessage ? ` (${copy.appliedMessage})` : ''}`,
    };
    if (!copy || current === false) return lagging;
    const health = reflectedHealth(resource, copy);
    if (health === 'Failed') return { is: 'failed', why: `has a failed ${what}` };
    if (health === 'Healthy') {
      const isDelivered = !isInDoubt || this.#hasWaited(rollout, cluster, DELIVERY_MS);
      return isDelivered ? HEALTHY : { is: 'unhealthy', why: `waits for Karmada to deliver ${what}` };
    }
    // Such a kind may never turn healthy, for reasons outside it.
    const patienceMs = karmada.templates?.get(key)?.patienceMs;
    return patienceMs && this.#hasWaited(rollout, cluster, patienceMs) ? HEALTHY : lagging;
  }

  #suspended(binding: Binding, resource: ResourceRef, cluster: string): ClusterVerdict {
    const policy = claimingPolicy(binding) ?? '';
    const other = this.staged.rollouts.find((one) => one.policies.includes(policy) && one.clusters.includes(cluster));
    const why = other
      ? `is suspended for the rollout ${other.name}, which shares ${describe(boundPolicy(binding))}`
      : `waits for Karmada to lift the suspension of ${describe(resource)}`;
    return { is: 'away', why };
  }

  /** Its time starts anew whenever it is away, as it is while it is suspended. */
  #hasWaited({ record, stages }: Rollout, cluster: string, ms: number): boolean {
    const { now } = this.input;
    const { badSince = now, relapsedMs } = entryOf(record.timers, cluster) ?? {};
    const hasPassed = record.passed?.includes(stages.ofCluster.get(cluster)?.name ?? '');
    if (hasPassed || relapsedMs !== undefined || now >= badSince + ms) return true;
    this.wakeAt = Math.min(this.wakeAt, badSince + ms);
    return false;
  }
}

const isNew = (rollout: Rollout, key: string): boolean =>
  objectIn(rollout, rollout.record.stable, key)?.id !== objectIn(rollout, rollout.record.target, key)?.id;
