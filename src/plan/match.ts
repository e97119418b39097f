import type { ResourceSelector } from '../api/common.ts';
import { compareText, type KubeObject, type Typed } from '../api/object.ts';
import type { OverridePolicy } from '../api/override.ts';
import type { Sourced } from '../api/repository.ts';
import { matchesLabels } from '../api/selectors.ts';
import { append, NONE } from '../lib/collections.ts';

type Selecting = Typed<{ resourceSelectors?: ResourceSelector[]; priority?: number }>;

/** One selector of a policy. */
export interface Match<Policy extends Selecting> {
  readonly policy: Sourced<Policy>;
  /** Absent for a policy that has none, and so appliesTo everything. */
  readonly selector?: ResourceSelector;
  /** 2 by name, 1 by labels, 0 by kind alone. */
  readonly exactness: number;
}

/** The root's policies apply to every source, and a source's to its own objects. */
export function appliesTo(policy: Sourced, { sourceName }: Sourced): boolean {
  return policy.sourceName === undefined || policy.sourceName === sourceName;
}

/** Finds the policies that select an object without trying each of them. */
export class SelectorIndex<Policy extends Selecting> {
  readonly #buckets = new Map<string, Match<Policy>[]>();
  readonly #kinds = new Set<string>();

  constructor(readonly policies: readonly Sourced<Policy>[]) {
    for (const policy of policies) {
      const { namespace } = policy.object.metadata;
      const selectors = policy.object.spec.resourceSelectors ?? [];
      if (selectors.length === 0) append(this.#buckets, namespace ?? '', { policy, exactness: 0 });
      for (const selector of selectors) {
        if (namespace && selector.namespace && selector.namespace !== namespace) continue;
        const exactness = selector.name ? 2 : selector.labelSelector ? 1 : 0;
        const bucket = `${namespace ?? selector.namespace ?? ''} ${selector.kind} ${hintOf(selector)}`;
        append(this.#buckets, bucket, { policy, selector, exactness });
        this.#kinds.add(selector.kind);
      }
    }
  }

  /** The same, of the policies that apply to the object's source. */
  selecting(sourced: Sourced | undefined): readonly Match<Policy>[] {
    return sourced ? this.matches(sourced.object).filter(({ policy }) => appliesTo(policy, sourced)) : NONE;
  }

  /** One for each selector that matches. */
  matches({ apiVersion, kind, metadata: { namespace, name, labels } }: KubeObject): readonly Match<Policy>[] {
    if (this.policies.length === 0) return NONE;
    const found: Match<Policy>[] = [];
    const hints = this.#kinds.has(kind) ? ['', `/${name}`, ...Object.entries(labels ?? {}).map(labelHint)] : NONE;
    for (const scope of namespace ? [namespace, ''] : ['']) {
      for (const match of this.#buckets.get(scope) ?? NONE) found.push(match);
      for (const hint of hints) {
        for (const match of this.#buckets.get(`${scope} ${kind} ${hint}`) ?? NONE) {
          const { selector, exactness } = match;
          if (selector?.apiVersion !== apiVersion) continue;
          if (exactness !== 1 || matchesLabels(selector.labelSelector ?? {}, labels)) found.push(match);
        }
      }
    }
    return found;
  }
}

const labelHint = ([key, value]: [string, string]): string => `=${key}=${value}`;

/** The key that a selector is indexed under. Every object that it matches has this key. */
function hintOf({ name, labelSelector }: ResourceSelector): string {
  if (name) return `/${name}`;
  const [label] = Object.entries(labelSelector?.matchLabels ?? {});
  return label ? labelHint(label) : '';
}

type PolicyMatch = Match<Selecting>;
const isLocal = ({ policy }: Match<Selecting>): number => Number(policy.object.metadata.namespace !== undefined);
const isOwn = ({ policy }: Match<Selecting>): number => Number(policy.sourceName !== undefined);
const priorityOf = ({ policy }: PolicyMatch): number => policy.object.spec.priority ?? 0;
const byPolicyName = (a: Match<Selecting>, b: Match<Selecting>): number =>
  compareText(a.policy.object.metadata.name, b.policy.object.metadata.name);

const PRECEDENCE: readonly { compare(a: PolicyMatch, b: PolicyMatch): number; loss: string }[] = [
  { compare: (a, b) => isOwn(b) - isOwn(a), loss: "a policy of the object's source comes first" },
  { compare: (a, b) => isLocal(b) - isLocal(a), loss: "a policy of the object's namespace comes first" },
  { compare: (a, b) => priorityOf(b) - priorityOf(a), loss: 'its priority is lower' },
  { compare: (a, b) => b.exactness - a.exactness, loss: 'its selector is less exact' },
  { compare: byPolicyName, loss: 'its name sorts later' },
];

export const decidingRule = (a: PolicyMatch, b: PolicyMatch) => PRECEDENCE.find(({ compare }) => compare(a, b) !== 0);

/** The winner first. */
export function rankClaims<Policy extends Selecting>(claims: readonly Match<Policy>[]): readonly Match<Policy>[] {
  if (claims.length < 2) return claims;
  return oncePerPolicy(claims).sort((a, b) => decidingRule(a, b)?.compare(a, b) ?? 0);
}

/** In the order that they are applied, so a source's own have the last word. */
export function rankOverrides(matches: readonly Match<OverridePolicy>[]): readonly Sourced<OverridePolicy>[] {
  if (matches.length === 0) return NONE;
  return oncePerPolicy(matches)
    .sort((a, b) => isOwn(a) - isOwn(b) || isLocal(a) - isLocal(b) || a.exactness - b.exactness || byPolicyName(a, b))
    .map(({ policy }) => policy);
}

function oncePerPolicy<Policy extends Selecting>(matches: readonly Match<Policy>[]): Match<Policy>[] {
  const exactLast = matches.toSorted((a, b) => a.exactness - b.exactness);
  return [...new Map(exactLast.map((match) => [match.policy, match])).values()];
}
