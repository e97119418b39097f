import { type ASTNode, EvaluationError, ParseError, type ParseResult } from '@marcbachmann/cel-js';
import { MAX_STEPS } from './budget.ts';
import { budget, environment } from './environment.ts';
import { BOUNDED, metered } from './metered.ts';
import { linearPattern } from './pattern.ts';

const MAX_LENGTH = 4096;
const MAX_DEPTH = 32;

const asWritten = environment.clone({ limits: { maxDepth: MAX_DEPTH, maxAstNodes: 500 } });
const asMetered = environment.clone({ limits: { maxDepth: 2000 } });

/** Its message finishes a sentence that begins with the expression's name, and quotes no value that it was given. */
export class ExpressionError extends Error {}

/** The fields of an object, as the variables of an expression. */
export type CelVariables = ReadonlyMap<string, unknown>;

/** Whole numbers become CEL's `int`, as they do in Go. */
function toCel(value: unknown): unknown {
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : value;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(toCel);
  return new Map(Object.entries(value).flatMap(([key, item]) => (item === undefined ? [] : [[key, toCel(item)]])));
}

export const variablesOf = (object: object) => toCel(object) as CelVariables;

function checkPattern({ op, args }: ASTNode): void {
  if (op !== 'value' || typeof args !== 'string') {
    throw new ExpressionError('has a pattern that is worked out. Give matches() one quoted string.');
  }
  if (linearPattern(args)) return;
  throw new ExpressionError(
    'has a pattern that is not valid, or cannot be matched in linear time. Leave out lookarounds, back references, ' +
      'flags such as (?i), named classes, and groups that repeat more than 16 times.',
  );
}

function parse(text: string): ParseResult {
  if (text.length > MAX_LENGTH)
    throw new ExpressionError(`is past the limit of ${MAX_LENGTH.toLocaleString('en')} characters.`);
  try {
    return asMetered.parse(metered(asWritten.parse(text).ast, checkPattern));
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    const place = error.range ? `, at character ${error.range.start + 1}` : '';
    throw new ExpressionError(`is not valid CEL: ${error.summary}${place}.`);
  }
}

/** The library's own messages quote keys and values. The names here are the expression's. */
function faultOf(error: unknown): string {
  const node = error instanceof EvaluationError ? (error.node as ASTNode | undefined) : undefined;
  const code = error instanceof EvaluationError ? error.code : undefined;
  if (code === 'unknown_variable' && node?.op === 'id') return `finds no ${node.args}`;
  if (code === 'no_such_key') return node?.op === '.' ? `finds no ${node.args[1]}` : 'finds no such key';
  return code ? `fails with ${code}` : 'fails';
}

/** Checks a CEL expression that says yes or no. Both this and the function that it gives throw ExpressionError. */
export function compilePredicate(text: string): (variables: CelVariables) => boolean {
  const evaluate = parse(text);
  const { type, error } = evaluate.check();
  if (error) {
    const summary = Object.entries({ ...BOUNDED, 'sets.': 'sets_' }).reduce(
      (message, [written, called]) => message.replace(called, written),
      error.summary ?? error.message,
    );
    throw new ExpressionError(`cannot be evaluated: ${summary}.`);
  }
  if (type !== 'bool' && type !== 'dyn') throw new ExpressionError(`has to give true or false, but gives ${type}.`);

  return (variables) => {
    budget.reset();
    let [result, fault]: [unknown, string] = [undefined, 'gives neither true nor false'];
    try {
      result = evaluate(variables);
    } catch (error) {
      fault = faultOf(error);
    }
    // `||` may have swallowed the error.
    if (budget.isExhausted) throw new ExpressionError(`takes more than ${MAX_STEPS.toLocaleString('en')} steps`);
    if (typeof result !== 'boolean') throw new ExpressionError(fault);
    return result;
  };
}
