import { compareText, type ResourceRef } from './object.ts';

export interface Problem {
  severity: 'error' | 'warning';
  /** From the root of the folder that was read, with forward slashes. */
  file?: string;
  line?: number;
  /** On an error of the plan, and on whatever a tenant or another repository gave: its source. */
  source?: string;
  /** Names the object and the field, and says what to do next. Never quotes a Secret's value. */
  message: string;
  /** On an error of the plan: the object that it holds, and where, unless that is everywhere. */
  resource?: ResourceRef;
  clusters?: string[];
}

export function errorIn(file: string | undefined, message: string, line?: number): Problem {
  return { severity: 'error', file, line, message };
}

export function hasErrors(problems: readonly Problem[]): boolean {
  return problems.some((problem) => problem.severity === 'error');
}

export function formatProblem({ file, line, message }: Problem): string {
  return file ? `${file}${line ? `:${line}` : ''} ${message}` : message;
}

export function compareProblems(a: Problem, b: Problem): number {
  return (
    compareText(a.severity, b.severity) ||
    compareText(a.file ?? '', b.file ?? '') ||
    (a.line ?? 0) - (b.line ?? 0) ||
    compareText(a.message, b.message) ||
    compareText(a.source ?? '', b.source ?? '')
  );
}

/** Sorted, and each once. */
export function distinctProblems(problems: readonly Problem[]): Problem[] {
  return problems.toSorted(compareProblems).filter((problem, index, all) => {
    const previous = all[index - 1];
    return !previous || compareProblems(previous, problem) !== 0;
  });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
