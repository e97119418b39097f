import type { Target } from '../../api/binding.ts';
import type { WholeNumbers } from '../../api/divided.ts';
import { shareText, withShare } from '../../api/divided.ts';
import { isImage } from '../../api/image.ts';
import { describe, type KubeObject, refOf, valueAt } from '../../api/object.ts';
import { messageOf, type Problem } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import { placeholdersIn, substitutes } from '../../api/substitution.ts';
import { withValue } from '../../api/values.ts';
import { append, groupBy, NONE, obtain, remembered, sortedSet, sumOf } from '../../lib/collections.ts';
import type { ClusterSet } from '../fleet/cluster-info.ts';
import type { Item } from '../item.ts';
import type { Rendered } from '../types.ts';
import { planError, someOf, warning } from '../words.ts';
import { addedRepeat } from './added-repeat.ts';
import { withoutForeignMarks } from './marks.ts';
import { hasBlanketEdit, missedImages } from './missed-images.ts';
import { type FieldChange, override } from './overriders.ts';
import type { Chain, OverrideRule } from './overrides.ts';
import { pointerOf } from './patch.ts';
import { type CopySite, isTailored, siteOf, tailor, tailoringOf } from './tailor.ts';

const COMPLETIONS = ['spec', 'completions'];
const IDENTITY = [['apiVersion'], ['kind'], ['metadata', 'name'], ['metadata', 'namespace']];

/** One cluster's part of an object. */
export interface Portion {
  readonly replicas?: number;
  readonly completions?: number;
  readonly share?: WholeNumbers;
}

export interface OverrideEffects {
  readonly problems: readonly Problem[];
  /** By cluster, each replica count that is not the cluster's share. */
  readonly counts?: Record<string, number>;
}

export const NO_EFFECTS: OverrideEffects = { problems: NONE };

/** Makes one object's manifests. Clusters with the same rules and portion share one, for as long as it is wanted. */
export class Renderer {
  readonly #made = new WeakMap<Chain, Map<string, Rendered>>();

  constructor(
    private readonly item: Item,
    private readonly source: Sourced,
  ) {}

  render(chain: Chain, site: CopySite, portion: Portion): Rendered {
    const made = obtain(this.#made, chain, () => new Map<string, Rendered>());
    const variety = `${portion.replicas} ${portion.completions} ${portion.share && shareText(portion.share)} ${tailoringOf(this.source, chain, site)}`;
    return obtain(made, variety, () => this.trace(chain, site, portion));
  }

  /** Renders anew, and tells of each change. */
  trace(
    chain: Chain,
    site: CopySite,
    portion: Portion,
    onChange?: (rule: OverrideRule, change: FieldChange) => void,
  ): Rendered {
    const { replicasPath, podSpecPath } = this.item;
    const tailored = tailor(this.source, chain, site);
    if ('held' in tailored) return tailored;
    const { object, rules } = tailored;
    let manifest: KubeObject = withShare(withoutForeignMarks(object), portion.share);
    // A source's manifest that leaves its count to the cluster stays as kustomize or Helm gave it.
    const isDefault =
      portion.replicas === 1 &&
      this.source.sourceName &&
      !(replicasPath && valueAt(object, replicasPath) !== undefined);
    if (replicasPath && portion.replicas !== undefined && !isDefault)
      manifest = withValue(manifest, replicasPath, portion.replicas);
    if (portion.completions !== undefined) manifest = withValue(manifest, COMPLETIONS, portion.completions);
    const images: (readonly string[])[] = [];
    for (const rule of rules) {
      try {
        manifest = override(manifest, rule.overriders, podSpecPath, (change) => {
          if (change.overrider === 'imageOverrider') images.push(change.path);
          onChange?.(rule, change);
        });
        // The binding records the object by its name, so a renamed copy could never be removed.
        const renamed = IDENTITY.find((path) => valueAt(manifest, path) !== valueAt(object, path));
        if (renamed) throw new Error(`an override may not change ${renamed.join('.')}`);
      } catch (error) {
        return { held: `${describe(refOf(rule.policy.object))} does not apply: ${messageOf(error)}.` };
      }
    }
    const spoilt = images.find((path) => {
      const image = valueAt(manifest, path);
      return typeof image === 'string' && !isImage(image);
    });
    if (spoilt) return { manifest, warning: `overrides make ${pointerOf(spoilt)} an invalid image` };
    const repeat = rules.length > 0 && addedRepeat(this.item, object, manifest);
    return repeat ? { manifest, warning: repeat } : { manifest };
  }

  /** Renders every copy that may be special, to find those that fail, miss an image or change their count. */
  check(
    chain: Chain,
    fleet: ClusterSet,
    clusters: readonly Target[],
    completions?: ReadonlyMap<string, number>,
  ): OverrideEffects {
    if (chain.rules.length === 0 && !isTailored(this.source)) return NO_EFFECTS;
    const { replicasPath, podSpecPath } = this.item;
    const failed = new Map<string, { isError?: boolean; names: string[] }>();
    const doubtful = new Map<string, string[]>();
    const copies = new Map<KubeObject, { rules: Chain; names: string[] }>();
    const counts: [string, number][] = [];
    let delivered = 0;
    for (const { name, replicas } of clusters) {
      const rules = chain.on(fleet, name);
      const rendered = this.render(rules, siteOf(fleet, name), { replicas, completions: completions?.get(name) });
      if ('held' in rendered) obtain(failed, rendered.held, () => ({ ...rendered, names: [] })).names.push(name);
      else {
        if (rendered.warning) append(doubtful, rendered.warning, name);
        if (hasBlanketEdit(rules)) obtain(copies, rendered.manifest, () => ({ rules, names: [] })).names.push(name);
      }
      // Where an override removes the count, the API server's default applies.
      const count = 'manifest' in rendered && replicasPath && (valueAt(rendered.manifest, replicasPath) ?? 1);
      const isCount = typeof count === 'number' && Number.isSafeInteger(count) && count >= 0;
      if (isCount && replicas !== undefined && count !== replicas) counts.push([name, count]);
      delivered += isCount ? count : (replicas ?? 0);
    }
    const problems = [...failed].map(([why, { isError, names }]) => {
      const text = `is held on ${someOf(names)}. ${why}`;
      return isError ? planError(this.source, text, names) : warning(this.source, text);
    });
    for (const text of substitutes(this.source) ? placeholdersIn(this.source.object).misspelt : NONE) {
      const known = 'name, provider, region, labels.KEY or annotations.KEY';
      problems.push(warning(this.source, `${text}… stays as it is written, since it names none of ${known}.`));
    }
    for (const [text, names] of doubtful) problems.push(warning(this.source, `${text} on ${someOf(names)}.`));
    const missed = [...copies].flatMap(([manifest, { rules, names }]) =>
      missedImages(rules, this.source.object, manifest, podSpecPath).map((image) => ({ ...image, names })),
    );
    for (const [why, all] of groupBy(missed, (image) => image.why)) {
      const where = someOf(sortedSet(all.flatMap(({ names }) => names)));
      problems.push(warning(this.source, `the container ${all[0].container} keeps its image on ${where}. ${why}`));
    }
    const planned = sumOf(clusters, ({ replicas = 0 }) => replicas);
    if (delivered !== planned) {
      const text = `overrides bring its replicas to ${delivered} in all, not the ${planned} that were placed.`;
      problems.push(warning(this.source, text));
    }
    return { problems, counts: counts.length > 0 ? Object.fromEntries(counts) : undefined };
  }
}

/** With no predicate, Karmada edits the containers of these kinds and of no others. */
const KARMADA_POD_KINDS = new Set(['Pod', 'ReplicaSet', 'Deployment', 'DaemonSet', 'StatefulSet', 'Job']);

/** Foresees what Karmada makes of one of Git's manifests. */
export const karmadaRenderer = remembered((item: Item): Renderer => {
  const podSpecPath = KARMADA_POD_KINDS.has(item.resource.kind) ? item.podSpecPath : undefined;
  return new Renderer({ ...item, podSpecPath }, item.source as Sourced);
});
