import type { QuotaUsage } from '../../api/quota.ts';
import { sumOf } from '../../lib/collections.ts';

/** One workload of a namespace, before its quotas. */
export interface QuotaClaim {
  readonly sourceName?: string;
  /** Its part of the namespace's total before this plan. */
  readonly before: QuotaUsage;
  /** An earlier plan held it. */
  readonly isWaiting?: boolean;
  /** What it could be given, the best first. Each is worked out only if those before it do not fit. */
  readonly choices: readonly (() => QuotaUsage | undefined)[];
  /** What it has, and then what it is given. */
  usage: QuotaUsage;
  /** Which of its choices that is. Undefined while it keeps what it had. */
  choice?: number;
}

/** One resource of one quota. */
export interface QuotaLimit {
  /** The entry of a usage that it limits. */
  readonly key: string;
  readonly hard: number;
  readonly covers: (sourceName: string | undefined) => boolean;
}

/** The totals of one namespace. */
export class QuotaBook<Limit extends QuotaLimit> {
  readonly #totals = new Map<Limit, { used: number; readonly before: number }>();

  constructor(
    limits: readonly Limit[],
    private readonly claims: readonly QuotaClaim[],
  ) {
    for (const limit of limits) {
      const covered = claims.filter(({ sourceName }) => limit.covers(sourceName));
      const total = (field: 'usage' | 'before') => sumOf(covered, (claim) => claim[field][limit.key]);
      this.#totals.set(limit, { used: total('usage'), before: total('before') });
    }
  }

  used(limit: Limit): number {
    return this.#totals.get(limit)?.used ?? 0;
  }

  /** Gives each claim the best choice that fits, in their order. What does not grow always fits, and goes first. */
  admit(): void {
    for (const claim of this.claims) {
      const wanted = claim.choices[0]?.();
      if (wanted && this.#changes(claim, wanted).every(({ more }) => more <= 0)) this.#give(claim, 0, wanted);
    }
    const growing = this.claims.filter(({ choice, choices }) => choice === undefined && choices.length > 0);
    const ranks = growing.reduce((most, { choices }) => Math.max(most, choices.length), 0);
    for (let rank = 0; rank < ranks; ) {
      let hasFreed = false;
      for (const claim of growing) {
        const usage = (claim.choice ?? Infinity) > rank && claim.choices[rank]?.();
        if (!usage || this.passed(claim, usage).length > 0) continue;
        hasFreed ||= this.#changes(claim, usage).some(({ more }) => more < 0);
        this.#give(claim, rank, usage);
      }
      // Otherwise the next plan would admit what this one held.
      rank = hasFreed ? 0 : rank + 1;
    }
  }

  /**
   * The limits that a usage would pass, each with the total that it would make. A namespace that is over its quota may
   * trade one workload for another, but what it frees does not go to those that were already waiting.
   */
  passed(claim: QuotaClaim, usage: QuotaUsage): { limit: Limit; total: number }[] {
    return this.#changes(claim, usage).flatMap(({ limit, totals: { used, before }, more }) => {
      const ceiling = claim.isWaiting ? limit.hard : Math.max(limit.hard, before);
      return more > 0 && used + more > ceiling ? { limit, total: used + more } : [];
    });
  }

  #changes(claim: QuotaClaim, usage: QuotaUsage) {
    return [...this.#totals]
      .filter(([limit]) => limit.covers(claim.sourceName))
      .map(([limit, totals]) => ({ limit, totals, more: (usage[limit.key] ?? 0) - (claim.usage[limit.key] ?? 0) }));
  }

  #give(claim: QuotaClaim, choice: number, usage: QuotaUsage): void {
    for (const { totals, more } of this.#changes(claim, usage)) totals.used += more;
    [claim.usage, claim.choice] = [usage, choice];
  }
}
