import { messageOf } from '../api/problem.ts';
import { type Clock, within } from '../lib/clock.ts';

/** A `warning` costs a feature. An `error` stops Berth, or a part of what it has to deliver. */
export type Seriousness = 'warning' | 'error';

/** One thing that was looked at. */
export interface Diagnosis {
  /** `flags`, `host`, `git`, `commit`, `hub`, `member`, `prometheus` or `forge`. */
  readonly check: string;
  readonly cluster?: string;
  readonly state: 'ok' | 'skipped' | Seriousness;
  readonly message: string;
  /** Every warning and error has one. */
  readonly remedy?: string;
  /** The RBAC rules that the remedy adds. */
  readonly rules?: readonly PolicyRule[];
}

export interface PolicyRule {
  readonly apiGroups: readonly string[];
  readonly resources: readonly string[];
  readonly resourceNames?: readonly string[];
  readonly verbs: readonly string[];
}

/** Collects the diagnoses of one subject, in the order that they are made. */
export class Examination {
  readonly diagnoses: Diagnosis[] = [];

  constructor(
    private readonly check: string,
    private readonly cluster?: string,
  ) {}

  ok(message: string): void {
    this.#add({ state: 'ok', message });
  }

  skip(message: string): void {
    this.#add({ state: 'skipped', message });
  }

  fault(state: Seriousness, message: string, remedy: string, rules?: readonly PolicyRule[]): void {
    this.#add({ state, message, remedy, rules });
  }

  /** The result of `work`, or undefined once its failure has been noted as an error. */
  async attempt<T>(remedy: string, work: () => Promise<T>, lead = ''): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      this.fault('error', lead + messageOf(error), remedy);
      return undefined;
    }
  }

  #add(found: Omit<Diagnosis, 'check' | 'cluster'>): void {
    this.diagnoses.push({ check: this.check, cluster: this.cluster, ...found });
  }
}

const PATIENCE_MS = 60_000;

/** Each request has its own deadline. This is for a server that lets a long row of them run out. */
export async function inTime<T>(clock: Clock, work: Promise<T>): Promise<T> {
  const ended = await within(
    clock,
    PATIENCE_MS,
    work.then((value) => ({ value })),
  );
  if (!ended) throw new Error(`It had not answered everything after ${PATIENCE_MS / 1000} s.`);
  return ended.value;
}
