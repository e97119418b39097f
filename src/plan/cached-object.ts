import { isDeepStrictEqual } from 'node:util';
import type { Binding } from '../api/binding.ts';
import type { OverridePolicy } from '../api/override.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Problem } from '../api/problem.ts';
import { findNamed, NONE, sameItems } from '../lib/collections.ts';
import { shareOn } from './autoscaling/shares.ts';
import { type BindingInputs, makeBinding } from './binding.ts';
import type { ClusterSet } from './fleet/cluster-info.ts';
import type { Item } from './item.ts';
import { type Match, rankOverrides, type SelectorIndex } from './match.ts';
import { Memo } from './memo.ts';
import { bindingName } from './names.ts';
import type { WorkloadPods } from './nodes/pods.ts';
import { workloadPods } from './nodes/pods.ts';
import { isMemberQuota } from './quotas/assignments.ts';
import { type Chain, overrideRulesOf } from './render/overrides.ts';
import { karmadaRenderer, NO_EFFECTS, Renderer } from './render/renderer.ts';
import { siteOf, tailoringOf } from './render/tailor.ts';
import type { Rules } from './rules.ts';
import { type Circumstances, makeUnit, type SchedulingUnit } from './schedule/unit.ts';
import { sameTargets } from './targets.ts';
import type { PlannedBinding, Rendered } from './types.ts';
import { planError, warning } from './words.ts';

/** A binding with what it takes to render and explain it. Never edited, so an older plan goes on working. */
export interface CachedBinding {
  readonly binding: PlannedBinding;
  readonly inputs: BindingInputs;
  readonly renderer?: Renderer;
  /** Every override rule that selects the object. */
  readonly overrides: Chain;
  readonly completions?: ReadonlyMap<string, number>;
  readonly problems: readonly Problem[];
}

/** What a Planner knows of one object, for as long as that object is unchanged. */
export class CachedObject {
  readonly plainName: string;
  /** Rules that are not simply a policy's. */
  readonly rules = new Memo<Rules>();
  /** On the first of an object's versions, what each of them starts from. */
  readonly histories = new Memo<(Binding | undefined)[]>();
  readonly renderer?: Renderer;
  readonly #claims = new Memo<readonly Match<PropagationPolicy>[]>();
  readonly #overrides = new Memo<{ matches: readonly Match<OverridePolicy>[]; chain: Chain }>();
  readonly #unit = new Memo<SchedulingUnit>();
  readonly #pods = new Memo<WorkloadPods | undefined>();
  #entry?: CachedBinding;

  constructor(readonly item: Item) {
    this.plainName = bindingName(item.resource);
    this.renderer = item.source && new Renderer(item, item.source);
  }

  /** Every selector that matches. */
  claims(index: SelectorIndex<PropagationPolicy>): readonly Match<PropagationPolicy>[] {
    return this.#claims.for([index], () =>
      isMemberQuota(this.item.source) ? NONE : index.selecting(this.item.source),
    );
  }

  overrides(index: SelectorIndex<OverridePolicy>, root: Chain) {
    return this.#overrides.for([index], () => {
      const { source } = this.item;
      if (isMemberQuota(source)) return { matches: NONE, chain: root.with(source.assignments) };
      const matches = index.selecting(source);
      return { matches, chain: root.with(rankOverrides(matches).flatMap(overrideRulesOf)) };
    });
  }

  pods(overrides: Chain): WorkloadPods | undefined {
    return this.#pods.for([overrides], () => workloadPods(this.item, this.renderer, overrides));
  }

  unit(
    rules: Rules,
    stored: Binding | undefined,
    circumstances: Circumstances | undefined,
    pods?: WorkloadPods,
  ): SchedulingUnit {
    const inputs = [
      rules,
      stored?.spec,
      stored?.metadata.annotations,
      circumstances && JSON.stringify(circumstances),
      pods,
    ];
    return this.#unit.for(inputs, () => makeUnit(this.item, rules, stored, circumstances ?? {}, pods));
  }

  entry(inputs: BindingInputs, overrides: Chain): CachedBinding {
    const known = this.#entry;
    if (known?.overrides === overrides && sameInputs(known.inputs, inputs)) return known;
    const { fleet, placed, item, template } = inputs;
    const renderer = this.renderer ?? (template && karmadaRenderer(template));
    const completions = placed?.result.completions;
    const plain = makeBinding(inputs);
    const effects = renderer?.check(overrides, fleet, plain.clusters, completions) ?? NO_EFFECTS;
    const made = effects.counts ? makeBinding(inputs, effects.counts) : plain;
    const rendersAlike = (old: CachedBinding) =>
      made.clusters.every(({ name }) => {
        const chain = overrides.on(fleet, name);
        if (old.overrides.on(old.inputs.fleet, name) !== chain) return false;
        const tailoring = (of: ClusterSet) => item.source && tailoringOf(item.source, chain, siteOf(of, name));
        return old.inputs.fleet === fleet || tailoring(old.inputs.fleet) === tailoring(fleet);
      });
    const isAlike = known && known.inputs.verdict?.error === inputs.verdict?.error && sameBinding(known.binding, made);
    const binding = isAlike && rendersAlike(known) ? known.binding : made;
    const source = item.source ?? template?.source ?? { object: binding.record };
    const problems = [...(placed?.result.warnings ?? NONE).map((text) => warning(source, text)), ...effects.problems];
    if (inputs.verdict?.error) problems.push(planError(source, inputs.verdict.error));
    this.#entry = { binding, inputs, renderer, overrides, completions, problems };
    return this.#entry;
  }
}

/** One cluster's copy, at its share unless `replicas` says otherwise. */
export function renderCopy(entry: CachedBinding, cluster: string, replicas?: number): Rendered | undefined {
  const { fleet, verdict } = entry.inputs;
  if (verdict?.error) return { held: `It ${verdict.error}`, isError: true };
  return entry.renderer?.render(entry.overrides.on(fleet, cluster), siteOf(fleet, cluster), {
    replicas: replicas ?? findNamed(entry.binding.clusters, cluster)?.replicas,
    completions: entry.completions?.get(cluster),
    share: shareOn(entry.binding.shares, cluster),
  });
}

function sameInputs(a: BindingInputs, b: BindingInputs): boolean {
  const same = a.placed === b.placed && a.fleet === b.fleet && a.earlier === b.earlier && a.name === b.name;
  if (a.verdict !== b.verdict && !isDeepStrictEqual(a.verdict, b.verdict)) return false;
  if (
    a.apportionment !== b.apportionment &&
    !isDeepStrictEqual([a.apportionment, a.earlierShares], [b.apportionment, b.earlierShares])
  )
    return false;
  return same && a.bound === b.bound && a.template === b.template && sameItems(a.leaders, b.leaders);
}

function sameBinding(a: PlannedBinding, b: PlannedBinding): boolean {
  // The long lists are compared once, and by hand.
  const brief = ({ record, ...rest }: PlannedBinding) => ({
    ...rest,
    clusters: NONE,
    record: { ...record, spec: { ...record.spec, clusters: NONE } },
  });
  return sameTargets(a.clusters, b.clusters) && isDeepStrictEqual(brief(a), brief(b));
}
