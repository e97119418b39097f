import type { Sourced } from '../../api/repository.ts';

/** One source's version of an object, as ordering sees it. */
export interface Orderable {
  readonly key: string;
  readonly source: Sourced;
}

/** Objects that have to be ready before others go. A whole wave is one of these, shared by all that wait for it. */
export interface Prerequisite {
  /** Such as `wave 1`. Absent for one object that is named. */
  readonly label?: string;
  readonly members: readonly Orderable[];
  /** What has to be ready too, even if no member has changed. */
  readonly after: readonly Prerequisite[];
  /** Its members need only be applied. */
  readonly appliedSuffices?: boolean;
  /** Argo CD knows of it from the annotations that are there already. */
  readonly isArgos?: boolean;
}

/** An object that waits for others, or that others wait for. */
export interface Ordered {
  readonly needs: readonly Prerequisite[];
  /** The longest chain of objects before it. */
  readonly depth: number;
  /** The same for all objects that are linked, in any direction. */
  readonly group: string;
  /** Whether Argo CD would find the order of that group by itself. */
  readonly isArgos: boolean;
  /** It is in a cycle, or names what is not there. */
  readonly fault?: string;
}

/** By the object's id. */
export type Order = ReadonlyMap<string, Ordered>;
