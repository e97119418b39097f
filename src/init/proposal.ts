import type { ClusterAffinity } from '../api/common.ts';
import type { Config } from '../api/config.ts';
import type { Sourced } from '../api/repository.ts';
import type { Source } from '../api/source.ts';
import { obtain, sortedSet } from '../lib/collections.ts';
import { scrubUrls } from '../lib/redact.ts';

export type SourceSettings = Omit<Source, 'name' | 'clusters'>;

/** What a source gave when it was tried. */
export interface Trial {
  readonly objects: readonly Sourced[];
  readonly errors: readonly string[];
  readonly warnings: readonly string[];
  /** The files that it read or accounts for, as they are shown. */
  readonly files: readonly string[];
  /** It was not built, since that would take a download. */
  readonly isRemote: boolean;
}

/** A source that berth.yaml may get. */
export interface ProposedSource {
  /** What `substituteFrom` calls it until it has its name. */
  readonly id: string;
  /** Names to choose from, the plainest first. */
  readonly names: readonly string[];
  /** What it stands for, such as `Kustomization flux-system/apps`. */
  readonly subject: string;
  /** Where that is written. */
  readonly file?: string;
  /** The clusters that are known to get it. */
  readonly clusters: readonly string[];
  /** Stands in for `clusters` where others may join. Empty for every cluster. */
  readonly affinity?: ClusterAffinity;
  readonly settings: SourceSettings;
  readonly trial: Trial;
  /** Why it is written as a comment. */
  readonly refusal?: string;
}

/** What was found of one tool's setup. */
export interface Proposal {
  /** Such as `Flux Kustomizations`. */
  readonly madeFrom: string;
  readonly sources: readonly ProposedSource[];
  /** The files that sources were made from, or that the other tool needs for itself. */
  readonly accountedFor: readonly string[];
  readonly kinds?: Config['kinds'];
  /** The repository has policies already, so what is no source goes on being read as the root. */
  readonly keepsRoot?: boolean;
}

/** Things to tell the user: each sentence once, with all that it is about. */
export class Remarks {
  readonly #subjects = new Map<string, string[]>();

  add(sentence: string, ...subjects: string[]): void {
    obtain(this.#subjects, scrubUrls(sentence), () => []).push(...subjects.map(scrubUrls));
  }

  list(): { sentence: string; subjects: string[] }[] {
    return Array.from(this.#subjects, ([sentence, subjects]) => ({ sentence, subjects: sortedSet(subjects) }));
  }
}

/** Stops one Kustomization or Application. Its message is a sentence for the user. */
export class NotCarried extends Error {}

/** For `catch`: gives the sentence of a NotCarried, and throws anything else on. */
export function reasonOf(error: unknown): string {
  if (error instanceof NotCarried) return error.message;
  throw error;
}

/** A name of Kubernetes' strictest form, as near to the text as can be. */
export function nameFrom(text: string, longest = 63): string {
  const words = text.toLowerCase().replace(/[^a-z0-9]+/g, '-');
  return words.slice(-longest).replace(/^-|-$/g, '') || 'default';
}

/**
 * Those of several starting points that no other one leads to. Of two that lead to each other, the first stays.
 */
export function outermost<T>(starts: readonly T[], leadsTo: (from: T, to: T) => boolean): T[] {
  const kept = new Set(starts);
  for (const start of starts.toReversed()) {
    if ([...kept].some((other) => other !== start && leadsTo(other, start))) kept.delete(start);
  }
  return [...kept];
}
