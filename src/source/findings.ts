import { distinctProblems, type Problem } from '../api/problem.ts';
import { MAX_PROBLEMS } from './limits.ts';

type Severity = Problem['severity'];

/** The problems of one read. Past a limit for each severity, they are only counted. */
export class Findings {
  readonly #kept: Problem[] = [];
  readonly #counts = { error: 0, warning: 0 };

  get hasErrors(): boolean {
    return this.#counts.error > 0;
  }

  /** `make` is called only for a problem that is kept, since finding a line parses a document again. */
  add(severity: Severity, make: () => Omit<Problem, 'severity'>): void {
    if (++this.#counts[severity] <= MAX_PROBLEMS) this.#kept.push({ severity, ...make() });
  }

  /** Overlays that share a base share its problems, which count once. */
  addAll(problems: readonly Problem[]): void {
    for (const problem of distinctProblems(problems)) this.add(problem.severity, () => problem);
  }

  list(): Problem[] {
    const notes = (['error', 'warning'] as const).flatMap((severity) => {
      const more = this.#counts[severity] - MAX_PROBLEMS;
      const noun = more === 1 ? `${severity} is` : `${severity}s are`;
      return more > 0 ? [{ severity, message: `${more.toLocaleString('en')} more ${noun} not shown.` }] : [];
    });
    return distinctProblems([...this.#kept, ...notes]);
  }
}
