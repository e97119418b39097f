import type { Target } from '../../api/binding.ts';
import { isImage } from '../../api/image.ts';
import { describe, type KubeObject, refOf, valueAt } from '../../api/object.ts';
import { messageOf, type Problem } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import { withValue } from '../../api/values.ts';
import { append, NONE, obtain, sumOf } from '../../lib/collections.ts';
import { webster } from '../assign/webster.ts';
import type { ClusterSet } from '../fleet/cluster-info.ts';
import { hashText, tieOf } from '../hash.ts';
import type { Item } from '../item.ts';
import type { Rendered } from '../types.ts';
import { someOf, warning } from '../words.ts';
import { withoutForeignMarks } from './marks.ts';
import { type FieldChange, override } from './overriders.ts';
import type { Chain, OverrideRule } from './overrides.ts';
import { pointerOf } from './patch.ts';

const COMPLETIONS = ['spec', 'completions'];
const IDENTITY = [['apiVersion'], ['kind'], ['metadata', 'name'], ['metadata', 'namespace']];

/** One cluster's part of an object. */
export interface Portion {
  readonly replicas?: number;
  readonly completions?: number;
}

/** Makes one object's manifests. Clusters with the same rules and portion share one, for as long as it is wanted. */
export class Renderer {
  readonly #made = new WeakMap<Chain, Map<string, Rendered>>();

  constructor(
    private readonly item: Item,
    private readonly source: Sourced,
  ) {}

  render(chain: Chain, portion: Portion): Rendered {
    const made = obtain(this.#made, chain, () => new Map<string, Rendered>());
    return obtain(made, `${portion.replicas} ${portion.completions}`, () => this.trace(chain, portion));
  }

  /** Renders anew, and tells of each change. */
  trace({ rules }: Chain, portion: Portion, onChange?: (rule: OverrideRule, change: FieldChange) => void): Rendered {
    const { replicasPath, podSpecPath } = this.item;
    const { object } = this.source;
    let manifest: KubeObject = withoutForeignMarks(object);
    if (replicasPath && portion.replicas !== undefined) manifest = withValue(manifest, replicasPath, portion.replicas);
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
    return spoilt ? { manifest, warning: `overrides make ${pointerOf(spoilt)} an invalid image` } : { manifest };
  }

  /** A divided Job's completions by cluster, in proportion to its parallelism. */
  completions(clusters: readonly Target[]): ReadonlyMap<string, number> | undefined {
    const total = this.item.type === 'Job.batch' && valueAt(this.source.object, COMPLETIONS);
    if (typeof total !== 'number' || !Number.isInteger(total)) return undefined;
    const idle = clusters.every(({ replicas }) => !replicas);
    const seats = clusters.map(({ name, replicas = 0 }) => {
      const tie = tieOf(hashText(this.item.key), hashText(name));
      return { weight: idle ? 1 : replicas, least: 0, most: Infinity, current: 0, score: 0, tie };
    });
    const shares = webster(total, seats);
    return new Map(clusters.map(({ name }, index) => [name, shares[index] ?? 0]));
  }

  /** Renders every copy that has overrides, to find those whose overrides fail and counts that no longer add up. */
  check(
    chain: Chain,
    fleet: ClusterSet,
    clusters: readonly Target[],
    completions?: ReadonlyMap<string, number>,
  ): readonly Problem[] {
    if (chain.rules.length === 0) return NONE;
    const { replicasPath } = this.item;
    const failed = new Map<string, string[]>();
    const doubtful = new Map<string, string[]>();
    let delivered = 0;
    for (const { name, replicas } of clusters) {
      const rendered = this.render(chain.on(fleet, name), { replicas, completions: completions?.get(name) });
      if ('held' in rendered) append(failed, rendered.held, name);
      else if (rendered.warning) append(doubtful, rendered.warning, name);
      const count = 'manifest' in rendered && replicasPath && valueAt(rendered.manifest, replicasPath);
      delivered += typeof count === 'number' ? count : (replicas ?? 0);
    }
    const problems = [...failed].map(([why, names]) => warning(this.source, `is held on ${someOf(names)}. ${why}`));
    for (const [text, names] of doubtful) problems.push(warning(this.source, `${text} on ${someOf(names)}.`));
    const planned = sumOf(clusters, ({ replicas = 0 }) => replicas);
    if (delivered === planned) return problems;
    const text = `overrides bring its replicas to ${delivered} in all, not the ${planned} that were placed.`;
    return [...problems, warning(this.source, text)];
  }
}
