/** What the fleet page shows, as plain values. The browser's code shares these types, so they import only types. */
import type { Block, Text, Tone } from '../document.ts';

export interface PageLabel {
  readonly label: string;
  readonly tone: Tone;
}

/** `placed` is for a copy that nothing observes. */
export type CellMark = 'healthy' | 'placed' | 'unknown' | 'failed' | 'leaving' | 'held';

export interface PageRow {
  /** The object's key, with its source. */
  readonly id: string;
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
  readonly source?: string;
  readonly state?: PageLabel;
  /** Such as `0:healthy:2 3:failed:`, which gives each copy's column, mark and replicas. As text it is quick to compare. */
  readonly cells: string;
}

export interface PageCluster {
  readonly name: string;
  readonly provider?: string;
  readonly region?: string;
  readonly zones: readonly string[];
  /** The most pressing first. */
  readonly states: readonly PageLabel[];
  readonly notes: readonly Text[];
  readonly load?: number;
}

export interface PageStage {
  readonly name: string;
  readonly state: PageLabel;
  readonly clusters: readonly string[];
  /** Those that have been given the rollout's version. */
  readonly updated: readonly string[];
}

export interface PageRollout {
  readonly name: string;
  readonly state: PageLabel;
  readonly isComplete: boolean;
  /** Its commit and message, and the command that mends it. */
  readonly blocks: readonly Block[];
  readonly stages: readonly PageStage[];
}

export interface PageEvent {
  /** In milliseconds since the epoch. */
  readonly time: number;
  readonly tone: Tone;
  readonly text: Text;
}

/** All but the rows. Each part is sent only when it has changed. */
export interface PageParts {
  /** Everything that is amiss, or that nothing is. */
  readonly findings: readonly PageLabel[];
  readonly summary: readonly Block[];
  readonly attention: readonly Block[];
  readonly warnings: readonly Block[];
  readonly rollouts: readonly PageRollout[];
  /** In the order of the grid's columns. */
  readonly clusters: readonly PageCluster[];
  readonly sources: readonly Block[];
  readonly traffic: readonly Block[];
  /** The newest first. Absent for a plan. */
  readonly timeline?: readonly PageEvent[];
}

export interface PageSnapshot {
  readonly parts: PageParts;
  readonly rows: ReadonlyMap<string, PageRow>;
}

/** One message of the stream. */
export interface PageUpdate {
  /** Why there is nothing to show. */
  readonly absent?: string;
  /** It starts from nothing. */
  readonly reset?: boolean;
  /** The next message belongs with it. */
  readonly more?: boolean;
  readonly parts?: Partial<PageParts>;
  /** Many rows have the same cells, so each row gives an index into `placements`. */
  readonly placements?: readonly string[];
  readonly rows?: readonly (Omit<PageRow, 'cells'> & { readonly cells: number })[];
  readonly removed?: readonly string[];
}

/** Every object's details, for a page with no daemon to ask. Blocks and their items repeat, so each is here once. */
export interface CarriedDetails {
  readonly pieces: readonly unknown[];
  /** By row, each block's index followed by its items'. */
  readonly rows: Readonly<Record<string, readonly (readonly number[])[]>>;
}

/** What a page starts with. One that carries its details is a file, and makes no request. */
export interface PageStart {
  readonly title: string;
  /** Names the script, so that an open page notices an upgrade. */
  readonly build: string;
  readonly updates: readonly PageUpdate[];
  readonly details?: CarriedDetails;
}

/** The longest that the stream is silent while all is well. */
export const HEARTBEAT_MS = 5000;
