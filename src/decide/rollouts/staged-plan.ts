import type { Binding, Target } from '../../api/binding.ts';
import { recordedClusters } from '../../api/binding.ts';
import type { KubeObject } from '../../api/object.ts';
import { canonicalJson } from '../../api/object.ts';
import { restartsOnChange } from '../../api/ordering.ts';
import type { Sourced } from '../../api/repository.ts';
import type { VersionedObject } from '../../api/rollout-record.ts';
import { PLANNED_ANNOTATION } from '../../api/rollout-record.ts';
import { isPartOf } from '../../gates/rollout/sight.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import { defined, findNamed, groupBy, NONE, remembered } from '../../lib/collections.ts';
import { dividedAmong, shareOn } from '../../plan/autoscaling/shares.ts';
import { Memo } from '../../plan/memo.ts';
import { withConfigHash } from '../../plan/render/restarts.ts';
import { sourcedOf } from '../../plan/rollouts/version.ts';
import { partOn, partsOf } from '../../plan/sources/parts.ts';
import { namesOf } from '../../plan/targets.ts';
import type { Departure, PlannedBinding, Rendered } from '../../plan/types.ts';
import type { Renderable } from '../apply-step.ts';
import { withCountOf } from '../apply-step.ts';
import type { RenderSetting, StagedCopy } from './copy.ts';
import { renderOlder, stagedCopy } from './copy.ts';

const KEPT: Rendered = { held: 'Its rollout has yet to reach this cluster.' };
const narrowings = remembered((_: PlannedBinding) => new Memo<PlannedBinding>());

export interface StagingInput extends RenderSetting {
  readonly plan: Renderable;
  /** With the copies that were found, which no version may be taken to lack. */
  readonly stored: ReadonlyMap<string, Binding>;
  readonly salt?: string;
  readonly completionsOf: (part: PlannedBinding, cluster: string) => number | undefined;
}

/**
 * The plan as each cluster's version has it. Steps are drafted from this, so every gate, and every failover, scaling
 * and repair, works on an older version just as on Git's.
 */
export class StagedPlan implements Renderable {
  readonly bindings: readonly PlannedBinding[];
  readonly #whole: ReadonlyMap<string, PlannedBinding>;
  /** By namespace, the rollouts in which some cluster may not simply have Git's version. */
  readonly #unsettled: ReadonlyMap<string | undefined, readonly Rollout[]>;

  constructor(
    rollouts: readonly Rollout[],
    private readonly input: StagingInput,
  ) {
    this.#unsettled = groupBy(rollouts, ({ unit }) => unit.namespace);
    this.#whole = new Map(input.plan.bindings.map((binding) => [binding.key, binding]));
    this.bindings = input.plan.bindings.map((binding) => this.#staged(binding));
  }

  readonly render: Renderable['render'] = ({ key }, cluster, replicas) =>
    this.#render(key, cluster, replicas) as Rendered;

  /** A copy as its rollout's last complete version has it. */
  stableCopy(key: string, cluster: string): { source: Sourced; manifest: KubeObject } | undefined {
    const rendered = this.#renderStable(key, cluster);
    return rendered?.staging?.source && 'manifest' in rendered
      ? { source: rendered.staging.source, manifest: rendered.manifest }
      : undefined;
  }

  #renderStable(key: string, cluster: string): Rendered | undefined {
    const part = partOn(this.#whole.get(key), cluster);
    const rollout = this.#rolloutOf(part);
    if (!part || !rollout) return this.#render(key, cluster);
    const versioned = rollout.versions.get(rollout.record.stable ?? '')?.objects[key];
    if (!versioned) return undefined;
    const source = sourcedOf(versioned, rollout.unit.source);
    const rendered = this.#older(versioned, part, cluster);
    return {
      ...this.#withRestart(rendered, source, cluster, (other) => this.#renderStable(other, cluster)),
      staging: { source },
    };
  }

  #render(key: string, cluster: string, replicas?: number): Rendered | undefined {
    const whole = this.#whole.get(key);
    const part = partOn(whole, cluster);
    if (!whole || !this.#unsettled.has(whole.resource.namespace))
      return whole && this.input.plan.render(whole, cluster, replicas);
    const copy = this.#copyOf(part, cluster);
    if (copy.is === 'absent') return undefined;
    if (copy.is === 'kept') return { ...KEPT, staging: { isBehind: true } };
    const rendered =
      copy.is === 'older'
        ? this.#older(copy.versioned, part as PlannedBinding, cluster, replicas)
        : this.input.plan.render(whole, cluster, replicas);
    const restarting = this.#withRestart(rendered, copy.staging?.source ?? part?.source, cluster, (other) =>
      this.#render(other, cluster),
    );
    return { ...restarting, staging: copy.staging };
  }

  /** Pods restart for the config that their cluster has, and not for Git's. */
  #withRestart(
    rendered: Rendered,
    source: Sourced | undefined,
    cluster: string,
    configAt: (key: string) => Rendered | undefined,
  ): Rendered {
    const { kinds, salt } = this.input;
    const isPlaced = (key: string) => findNamed(this.#whole.get(key)?.clusters ?? NONE, cluster);
    return restartsOnChange(source)
      ? withConfigHash(rendered, kinds, (key) => isPlaced(key) && configAt(key), salt)
      : rendered;
  }

  /** At Git's count, which is no part of a version. */
  #older(versioned: VersionedObject, part: PlannedBinding, cluster: string, replicas?: number): Rendered {
    const { plan, completionsOf } = this.input;
    const portion = {
      replicas: replicas ?? findNamed(part.clusters, cluster)?.replicas,
      completions: completionsOf(part, cluster),
      // For the numbers that Git's version no longer has.
      share: part.holders && shareOn(dividedAmong(versioned.object, part.holders), cluster),
    };
    const older = renderOlder(versioned, part.sourceName, this.input, cluster, portion);
    const current = plan.render(this.#whole.get(part.key) as PlannedBinding, cluster, replicas);
    if ('held' in current && current.inAnyVersion) return current;
    if ('held' in older || part.source?.isOld || 'held' in current) return older;
    return { manifest: withCountOf(current.manifest, older.manifest, part.replicasPath) };
  }

  #rolloutOf(part: PlannedBinding | undefined): Rollout | undefined {
    return this.#unsettled.get(part?.resource.namespace)?.find((rollout) => isPartOf(rollout, part));
  }

  #copyOf(part: PlannedBinding | undefined, cluster: string): StagedCopy {
    const rollout = this.#rolloutOf(part);
    // An older version's object is still in the plan in the decision that ends its rollout.
    if (!part || !rollout) return { is: part?.source?.isOld ? 'absent' : 'current' };
    const stored = this.input.stored.get(part.key);
    const isThere = stored !== undefined && recordedOn(stored).has(cluster);
    return stagedCopy(rollout, part.key, cluster, isThere, this.input.kinds);
  }

  /** The same binding for as long as its copies stay the same, and another when they do not: drafts are kept by it. */
  #staged(binding: PlannedBinding): PlannedBinding {
    const parts = partsOf(binding);
    const rollouts = parts.flatMap((part) => this.#rolloutOf(part) ?? []);
    if (rollouts.length === 0 && !parts.some(({ source }) => source?.isOld)) return binding;
    const { fleet, stored } = this.input;
    const inputs = [
      fleet,
      stored.get(binding.key)?.spec,
      ...rollouts.flatMap(({ record, stages, early }) => [record, stages, ...early]),
    ];
    return narrowings(binding).for(inputs, () => {
      const lacking = namesOf(binding.clusters).filter(
        (name) => this.#copyOf(partOn(binding, name), name).is === 'absent',
      );
      return narrowed(binding, new Set(lacking));
    });
  }
}

const recordedOn = remembered((binding: Binding) => new Set(recordedClusters(binding)));

function narrowed(binding: PlannedBinding, lacking: ReadonlySet<string>): PlannedBinding {
  const { clusters, delivered, departures, record, parts } = binding;
  const withheld = namesOf(clusters).filter((name) => lacking.has(name));
  if (withheld.length === 0) return { ...binding };
  const has = ({ name }: Target) => !lacking.has(name);
  const message = 'The version that its rollout gives the cluster does not have it.';
  const annotations = { ...record.metadata.annotations, [PLANNED_ANNOTATION]: canonicalJson(record.spec.clusters) };
  return defined({
    ...binding,
    withheld,
    clusters: clusters.filter(has),
    delivered: delivered?.filter(has),
    parts: parts?.map((part) => narrowed(part, lacking)),
    departures: [
      ...departures,
      ...withheld.map(
        (cluster): Departure => ({ cluster, reason: 'PlacementChanged', message, purgeMode: 'Gracefully' }),
      ),
    ],
    record: {
      ...record,
      metadata: { ...record.metadata, annotations },
      spec: { ...record.spec, clusters: record.spec.clusters?.filter(has) },
    },
  });
}
