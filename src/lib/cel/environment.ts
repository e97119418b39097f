import { isDeepStrictEqual } from 'node:util';
import { type ASTNode, Environment } from '@marcbachmann/cel-js';
import { StepBudget } from './budget.ts';
import { BOUNDED, BRIEF, PAID } from './metered.ts';
import { linearPattern } from './pattern.ts';

/** Making an error takes about this many steps' time, and `||`, `all` and `exists` go on after one. */
const STEPS_PER_ERROR = 50;
/** For a call that compiles a pattern, parses a time or looks up a zone. */
const STEPS_PER_SLOW_CALL = 25;

/** Evaluation is synchronous, so one budget serves every expression. */
export const budget = new StepBudget();

interface PaidMacro {
  readonly operand: ASTNode;
}

const paidMacro = ({ args: [operand] }: { args: ASTNode[] }) => ({
  operand,
  async: false,
  typeCheck: (checker: { check(node: ASTNode, scope: unknown): unknown }, macro: PaidMacro, scope: unknown) =>
    checker.check(macro.operand, scope),
  evaluate(evaluator: { run(node: ASTNode, scope: unknown): unknown }, macro: PaidMacro, scope: unknown) {
    budget.spend(1);
    try {
      const value = evaluator.run(macro.operand, scope);
      budget.spend(budget.weightOf(value));
      return value;
    } catch (error) {
      budget.spend(STEPS_PER_ERROR);
      throw error;
    }
  },
});

function matches(text: string, pattern: string): boolean {
  const linear = linearPattern(pattern) as RegExp;
  budget.spend(STEPS_PER_SLOW_CALL);
  budget.spendOnText(text.length * linear.source.length);
  return linear.test(text);
}

function brief(value: unknown): unknown {
  budget.spend(STEPS_PER_SLOW_CALL);
  if (typeof value === 'string') budget.spendOnText(value.length ** 2 * Math.max(1, value.length / 100));
  return value;
}

function join(parts: string[], separator: string): string {
  budget.spendOnText(parts.length * separator.length);
  return parts.join(separator);
}

function containsAll(list: unknown[], wanted: unknown[]): boolean {
  budget.spend(budget.weightOf(list) * wanted.length);
  return wanted.every((item) => list.some((other) => isDeepStrictEqual(item, other)));
}

/** As in Flux, any name is a field of the object, and optional fields and most of the extensions are there. */
export const environment = new Environment({
  unlistedVariablesAreDyn: true,
  enableOptionalTypes: true,
  homogeneousAggregateLiterals: false,
})
  .registerFunction(`${PAID}(ast): dyn`, paidMacro)
  .registerFunction(`${BRIEF}(dyn): dyn`, brief)
  .registerFunction(`string.${BOUNDED.matches}(string): bool`, matches)
  .registerFunction(`list<string>.${BOUNDED.join}(string): string`, join)
  .registerFunction('string.replace(string, string): string', (text: string, old: string, next: string) =>
    join(old === '' ? ['', ...text, ''] : text.split(old), next),
  )
  .registerFunction('sets_contains(list, list): bool', containsAll)
  .registerFunction('sets_equivalent(list, list): bool', (a, b) => containsAll(a, b) && containsAll(b, a))
  .registerFunction('sets_intersects(list, list): bool', (a, b) => b.some((item: unknown) => containsAll(a, [item])));
