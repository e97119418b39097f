import type { Binding } from './binding.ts';
import type { Cluster } from './cluster.ts';
import type { Config } from './config.ts';
import type { EncryptedFile } from './encrypted.ts';
import type { KubeObject } from './object.ts';
import type { Problem } from './problem.ts';
import type { SourceStanding } from './tenancy.ts';
import { lineIn, type Position } from './yaml/documents.ts';
import type { Path } from './yaml/syntax.ts';

/**
 * An object and where it was written. Nobody edits one, and a reader hands back the same one for as long as its
 * file is unchanged, so later steps may cache by identity.
 */
export interface Sourced<T extends KubeObject = KubeObject> {
  readonly object: T;
  readonly file?: string;
  readonly line?: number;
  /** The source in berth.yaml that it belongs to. Absent for the root. */
  readonly sourceName?: string;
  /** The Helm release that it is part of, where berth.yaml asks for that chart's hooks. */
  readonly release?: string;
  /** Its source asks for each cluster's values to be filled in. */
  readonly substitute?: boolean;
  /** In place of `sourceName` on Karmada's control plane, where one template stands for all of these sources. */
  readonly boundBy?: readonly string[];
  /**
   * What a chart renders for each set of capabilities that it was given, by the set's id, and null where it leaves the
   * object out. '' is for a cluster whose capabilities are not known. Absent where no chart can tell clusters apart.
   */
  readonly renditions?: Readonly<Record<string, KubeObject | null>>;
  /** The files that it has encrypted values from. Where one was not decrypted, it holds surrogates for them. */
  readonly encrypted?: readonly EncryptedFile[];
  /** It is of an older version, which a rollout keeps on some clusters. */
  readonly isOld?: boolean;
  /** The text that the reader found it in. A Secret's includes its values. */
  readonly position?: Position;
  /** Finds a field's line in an object that a library's user has read in some other way. */
  readonly lineOf?: (path: Path) => number | undefined;
}

/** The object, and each other form that a chart gives it. */
export function everyForm({ object, renditions }: Sourced): KubeObject[] {
  return renditions ? [...new Set([object, ...Object.values(renditions).filter((form) => form !== null)])] : [object];
}

/** The line of a field, or of its nearest parent that was written. Slow: meant for problems. */
export function lineOfField({ line, position, lineOf }: Omit<Sourced, 'object'>, path: Path): number | undefined {
  return lineOf?.(path) ?? (position ? lineIn(position, path) : line);
}

/** What a commit or a folder contains. */
export interface Repository {
  readonly config: Config;
  /** The valid objects, each once in its source, with namespaces filled in and server-set fields dropped. */
  readonly objects: readonly Sourced[];
  readonly problems: readonly Problem[];
  readonly skipped: readonly { file: string; reason: string }[];
  /**
   * By source, the files that gave objects, each with those objects' keys. A kustomization or a Chart.yaml stands for
   * its build.
   */
  readonly origins?: ReadonlyMap<string | undefined, ReadonlyMap<string, readonly string[]>>;
  /** The files that are not read on their own, each with the kustomization or Chart.yaml that is the reason. */
  readonly parts?: ReadonlyMap<string, string>;
  readonly encrypted?: readonly EncryptedFile[];
  /** The files and builds, as `origins` names them, that would give more objects with the key. */
  readonly incomplete?: readonly string[];
  /** The repositories and registries that its remote charts come from. */
  readonly chartRepos?: readonly string[];
  /** The ids of the sets of capabilities that its charts were given. Absent where no chart can tell clusters apart. */
  readonly capabilities?: readonly string[];
  /** One for each tenant, and each source in another repository. */
  readonly standings?: readonly SourceStanding[];
  /** By a tenant's name, where berth.yaml declares it. */
  readonly tenantsAt?: ReadonlyMap<string, Pick<Problem, 'file' | 'line'>>;
  /** Set when an error may not lie in the files, such as a tool that ran out of time: reading again may succeed. */
  readonly transient?: boolean;
}

/** What exists now: read from a hub, from the status branch or from `--live`. */
export interface Live {
  readonly clusters: readonly Cluster[];
  readonly bindings: readonly Binding[];
}

export const NO_LIVE_STATE: Live = { clusters: [], bindings: [] };
