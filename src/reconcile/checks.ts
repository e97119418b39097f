import { messageOf } from '../api/problem.ts';
import type { CheckAnswer, CheckRequest } from '../api/rollout.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Runtime } from '../lib/runtime.ts';
import type { Component } from './delivery.ts';

/** Says whether a query has a result. It rejects, with a short message, when there is no answer to rely on. */
export type Ask = (query: string, signal: AbortSignal) => Promise<'data' | 'empty'>;

type Answers = ReadonlyMap<string, CheckAnswer>;

interface FollowedCheck {
  request: CheckRequest;
  answer?: CheckAnswer;
  /** When it was last asked, by the clock that never jumps. */
  askedAt?: number;
}

const CONCURRENCY = 8;

const askNobody: Ask = () => Promise.reject(new Error('Berth was started without --prometheus-url'));

/** Keeps asking the queries that the last decision listed, and asks for a pass when an answer could change it. */
export class Checks implements Component {
  readonly #checks = new Map<string, FollowedCheck>();
  readonly #queue: WorkQueue;
  readonly #stopping = new AbortController();

  constructor(
    private readonly runtime: Runtime,
    private readonly ask: Ask = askNobody,
  ) {
    this.#queue = new WorkQueue(runtime, { concurrency: CONCURRENCY, run: (id) => this.#run(id) });
  }

  answers(): Answers | undefined {
    if (this.#checks.size === 0) return undefined;
    return new Map([...this.#checks].flatMap(([id, { answer }]) => (answer ? [[id, answer]] : [])));
  }

  /** `seen` is what the decision that lists these was given. */
  follow(requests: readonly CheckRequest[] = [], seen?: Answers): void {
    const listed = new Map(requests.map((request) => [request.id, request]));
    for (const [id, { request }] of this.#checks) if (listed.get(id)?.query !== request.query) this.#checks.delete(id);
    for (const [id, request] of listed) {
      const check = this.#checks.get(id) ?? { request };
      this.#checks.set(id, Object.assign(check, { request }));
      // An answer that came during the pass was judged by the `dueAt` from before it.
      if (isNews(check, seen?.get(id))) this.runtime.replan();
    }
    this.#queue.follow(listed);
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    return this.#queue.stop();
  }

  /** Gives the time until it is to be asked again. */
  async #run(id: string): Promise<number | undefined> {
    const check = this.#checks.get(id);
    if (!check) return undefined;
    if (this.#timeUntilDue(check) === 0) {
      const earlier = check.answer;
      check.askedAt = this.runtime.clock.elapsed();
      check.answer = await this.#answerTo(check.request.query);
      if (this.#checks.get(id) !== check || this.#queue.stopped) return undefined;
      if (isNews(check, earlier)) this.runtime.replan();
    }
    return this.#timeUntilDue(check);
  }

  #timeUntilDue({ request: { everyMs, dueAt }, answer, askedAt = -Infinity }: FollowedCheck): number | undefined {
    if (answer?.outcome === 'empty') return undefined;
    const { clock } = this.runtime;
    const untilEnd = dueAt === undefined || isFrom(answer, dueAt) ? Infinity : dueAt - clock.now();
    return Math.max(0, Math.min(askedAt + everyMs - clock.elapsed(), untilEnd));
  }

  async #answerTo(query: string): Promise<CheckAnswer> {
    const { clock, redactor } = this.runtime;
    const at = clock.now();
    try {
      return { outcome: await this.ask(query, this.#stopping.signal), at };
    } catch (error) {
      return { outcome: 'unanswered', at, message: redactor.text(messageOf(error)) };
    }
  }
}

const isFrom = (answer: CheckAnswer | undefined, time = Infinity) => answer !== undefined && answer.at >= time;

function isNews({ answer, request: { dueAt } }: FollowedCheck, earlier: CheckAnswer | undefined): boolean {
  if (!answer) return false;
  return answer.outcome !== earlier?.outcome || (isFrom(answer, dueAt) && !isFrom(earlier, dueAt));
}
