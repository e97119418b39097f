import pLimit from 'p-limit';
import { canonicalJson, describe, digest, type KubeObject, keyOf, refOf } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { ApiError, hasStatus, isPermanent } from '../../kube/errors.ts';
import { failureText } from '../../kube/failure.ts';
import type { Context } from '../types.ts';

const CONCURRENCY = 16;

/** The writes that a pass makes to the hub. One that is refused blocks only itself. */
export class Writes {
  readonly #limit = pLimit(CONCURRENCY);
  /** By object: what was refused, so that it is not sent again if it can never succeed. */
  #refusals = new Map<string, { sent: string; permanent: boolean; problem: Problem }>();
  #earlier = this.#refusals;
  #retry = false;
  #outage?: unknown;
  problems: Problem[] = [];

  constructor(private readonly context: Context) {}

  begin(): void {
    this.#earlier = this.#refusals;
    this.#refusals = new Map();
    this.#retry = false;
    this.#outage = undefined;
  }

  /** Never throws. True when the write went through. */
  attempt(subject: KubeObject, write: () => Promise<unknown>): Promise<boolean> {
    return this.#limit(async () => {
      if (this.#outage) return false;
      const key = keyOf(refOf(subject));
      const sent = () => digest(canonicalJson(subject));
      const earlier = this.#earlier.get(key);
      if (earlier?.permanent && earlier.sent === sent()) {
        this.#refusals.set(key, earlier);
        return false;
      }
      try {
        await write();
        return true;
      } catch (error) {
        const permanent = isPermanent(error);
        this.#retry ||= !permanent;
        if (!permanent && (!(error instanceof ApiError) || hasStatus(error, 401, 429, 503))) this.#outage = error;
        else if (!hasStatus(error, 409)) {
          const message = `The hub refused ${describe(refOf(subject))}: ${failureText(error, this.context.redactor)}`;
          if (message !== earlier?.problem.message) this.context.log.warn(message);
          this.#refusals.set(key, { sent: sent(), permanent, problem: { severity: 'error', message } });
        }
        return false;
      }
    });
  }

  /** Throws if the hub stopped answering. */
  end(): 'recorded' | 'retry' {
    this.problems = Array.from(this.#refusals.values(), ({ problem }) => problem);
    if (this.#outage) throw new Error(`Cannot write to the hub: ${failureText(this.#outage, this.context.redactor)}`);
    return this.#retry ? 'retry' : 'recorded';
  }

  resync(): void {
    for (const refusal of this.#refusals.values()) refusal.permanent = false;
  }
}
