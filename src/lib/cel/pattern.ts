import { setFlagsFromString } from 'node:v8';

// Turns on the `l` flag, with which V8 matches in linear time or refuses the pattern. No other RegExp is affected.
setFlagsFromString('--enable-experimental-regexp-engine');

/** V8 repeats an item at most this often. */
const MOST_REPEATS = 16;
const MAX_PATTERN_LENGTH = 2000;
/** An escape, a class or a character, and its count if it has one. */
const ITEM = /(\\.|\[(?:\\.|[^\\\]])*\]|[^\\[])(?:\{(\d{1,3})(,\d{0,3})?\})?/gs;
/** RE2 has these, and JavaScript would silently read them as something else. */
const ONLY_IN_RE2 = /^\\[ACEPQpz]|^\[.*(\[:|\\[Pp])/s;

function repeated(item: string, least: number, most: number): string {
  if (most <= MOST_REPEATS) return `${item}{${least},${most}}`;
  if (most === Infinity) return `${repeated(item, least, least)}${item}*`;
  const first = Math.min(least, MOST_REPEATS);
  return repeated(item, first, MOST_REPEATS) + repeated(item, least - first, most - MOST_REPEATS);
}

/** A regular expression that never backtracks, or undefined if the pattern cannot be matched that way. */
export function linearPattern(pattern: string): RegExp | undefined {
  let isForeign = false;
  const spelled = pattern.replace(ITEM, (whole, item: string, least?: string, rest?: string) => {
    isForeign ||= ONLY_IN_RE2.test(item);
    if (least === undefined || item === ')') return whole;
    return repeated(item, Number(least), rest === ',' ? Infinity : Number(rest?.slice(1) ?? least));
  });
  try {
    return isForeign || spelled.length > MAX_PATTERN_LENGTH ? undefined : new RegExp(spelled, 'l');
  } catch {
    return undefined;
  }
}
