import { inMiB, MAX_FILE_BYTES } from '../limits.ts';

const NAME = /[\p{L}\p{Nd}_]+/uy;
const OPERATOR = /:[-=?+]|[=:]|[,^]{1,2}|\/[/#%]?|##?|%%?/y;
const MAX_NESTING = 20;

export const isVariableName = (name: string) => /^[A-Za-z_]\w*$/.test(name);
export const VARIABLE_NAME_RULE = 'is not a name for a variable. Use letters, digits and "_", and no digit first.';

/** Its message finishes a sentence about a field, and never quotes the text. */
export class BadSubstitution extends Error {}

export interface Expansion {
  readonly variables: ReadonlyMap<string, string>;
  /** Whether Berth fills in the cluster's values later, and so has its own use for an escape in front of one. */
  readonly keepsEscapes?: boolean;
  /** Hears of each variable that is read, and whether the text has a default for it. */
  readonly onUse?: (name: string, hasDefault: boolean) => void;
}

/** Fills in variables with the forms, and the departures from Bash, that Flux has. A cluster's values stay as written. */
export function envsubst(text: string, expansion: Expansion): string {
  return new Expander(text, expansion).until('');
}

class Expander {
  #at = 0;
  #depth = 0;

  constructor(
    private readonly text: string,
    private readonly expansion: Expansion,
  ) {}

  /** Expands up to one of the characters in `ends`, or with none to the end of the text. */
  until(ends: string, escapes = ends ? [] : ['$$']): string {
    let result = '';
    while (this.#at < this.text.length) {
      const [char, pair] = [this.text.charAt(this.#at), this.text.slice(this.#at, this.#at + 2)];
      const kept = char === '$' && this.#clusterValue();
      if (kept) result += kept;
      else if (escapes.includes(pair)) result += this.#take(2).charAt(1);
      else if (ends.includes(char)) return result;
      else result += char === '$' && pair.endsWith('{') ? this.#variable() : this.#take(1);
      checkLength(result.length);
    }
    if (ends) throw malformed();
    return result;
  }

  #clusterValue(): string | undefined {
    return this.#match(this.expansion.keepsEscapes ? /\$?\$\{cluster\.[^}$]*\}?/y : /\$\{cluster\.[^}$]*\}?/y);
  }

  #variable(): string {
    if (++this.#depth > MAX_NESTING) throw new BadSubstitution(`is past the limit of ${MAX_NESTING} nested variables.`);
    this.#take(2);
    const wantsLength = this.#match(/#/y);
    const name = this.#match(NAME);
    if (!name) throw malformed();
    const operator = (!wantsLength && this.#match(OPERATOR)) || '';
    const hasDefault = /^(=|:.)$/.test(operator);
    this.expansion.onUse?.(name, hasDefault);
    const value = this.expansion.variables.get(name) ?? '';
    let result = wantsLength ? String(Buffer.byteLength(value)) : value;
    if (hasDefault) {
      const fallback = this.until('}');
      result ||= fallback;
    } else if (operator) result = this.#apply(operator, value);
    if (this.#take(1) !== '}') throw malformed();
    this.#depth--;
    return result;
  }

  #apply(operator: string, value: string): string {
    if (operator === ':') return substring(value, this.until(':}'), this.#match(/:/y) && this.until('}'));
    if (/^[#%]/.test(operator)) return trimmed(value, operator, this.until('}'));
    if (operator.startsWith('/')) {
      const escapes = ['$$', '\\/', '\\\\'];
      const sought = this.until('/', escapes);
      this.#match(/\/+/y);
      return replaced(value, operator, sought, this.until('}', escapes));
    }
    const [first = ''] = value;
    const part = operator.length === 1 ? first : value;
    const cased = {
      ',': part.toLowerCase(),
      ',,': part.toLowerCase(),
      '^': part.toUpperCase(),
      '^^': part.toUpperCase(),
    };
    return (cased[operator as keyof typeof cased] ?? part) + value.slice(part.length);
  }

  #take(length: number): string {
    this.#at += length;
    return this.text.slice(this.#at - length, this.#at);
  }

  #match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const [found] = pattern.exec(this.text) ?? [];
    return found && this.#take(found.length);
  }
}

const malformed = () =>
  new BadSubstitution(
    'has a "${" that is no variable. Write "$${" for the text itself, or annotate the object with ' +
      'kustomize.toolkit.fluxcd.io/substitute: disabled.',
  );

function checkLength(length: number): void {
  if (length > MAX_FILE_BYTES) throw new BadSubstitution(`would grow past the limit of ${inMiB(MAX_FILE_BYTES)}.`);
}

function substring(value: string, offset: string, length: string | undefined): string {
  if (![offset, length ?? '0'].every((number) => /^[-+]?\d+$/.test(number))) return value;
  const rest = Buffer.from(value).subarray(Number(offset));
  return rest.subarray(0, length === undefined ? undefined : Number(length)).toString();
}

function replaced(value: string, operator: string, sought: string, replacement: string): string {
  if (!sought) throw malformed();
  if (operator === '/') return value.replace(sought, () => replacement);
  if (operator === '//') {
    const parts = value.split(sought);
    checkLength(parts.length * replacement.length);
    return parts.join(replacement);
  }
  // Flux takes an empty replacement here for none, and changes nothing.
  if (!replacement) return value;
  if (operator === '/#') return value.startsWith(sought) ? replacement + value.slice(sought.length) : value;
  return value.endsWith(sought) ? value.slice(0, -sought.length) + replacement : value;
}

/** Takes the shortest or the longest match of a glob off the start (`#`) or the end (`%`). */
function trimmed(value: string, operator: string, glob: string): string {
  checkLength(value.length * glob.length);
  const inOrder = <T>(items: T[]) => (operator.startsWith('%') ? items.reverse() : items);
  const chars = inOrder([...value]);
  // The lengths at which the pattern so far can end. A regular expression could backtrack for minutes.
  let ends = [0];
  for (const token of inOrder([...(glob.match(/\[[^\]]{1,100}\]|\\?./gsu) ?? [])])) {
    const [from = Infinity] = ends;
    if (token === '*') ends = [...chars.keys(), chars.length].filter((end) => end >= from);
    else ends = ends.flatMap((end) => (end < chars.length && fits(token, chars[end] ?? '') ? end + 1 : []));
  }
  const lengths = ends.filter((end) => end > 0);
  return inOrder(chars.slice(lengths.at(operator.length === 1 ? 0 : -1) ?? 0)).join('');
}

function fits(token: string, char: string): boolean {
  const [, negated, set] = /^\[(\^?)(.+)\]$/su.exec(token) ?? [];
  if (!set) return token === '?' || token.replace(/^\\/, '') === char;
  const ranges = [...set.matchAll(/(.)(?:-(.))?/gsu)];
  return ranges.some(([, low = '', high = low]) => low <= char && char <= high) === !negated;
}
