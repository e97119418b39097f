const spellings = (words: string, value: boolean | null) =>
  words
    .split(' ')
    .flatMap((word) => [word, word.toUpperCase(), word.charAt(0).toUpperCase() + word.slice(1)])
    .map((word) => [word, value] as const);

const WORDS = new Map<string, boolean | number | null>([
  ...spellings('y yes true on', true),
  ...spellings('n no false off', false),
  ...spellings('null ~ ', null),
  ...['.nan', '.NaN', '.NAN'].map((word) => [word, Number.NaN] as const),
  ...['.inf', '.Inf', '.INF'].flatMap((word) => ['', '+', '-'].map((sign) => [sign + word, Infinity] as const)),
]);

const LONGEST_NUMBER = 1000;
const INTEGER = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+)$/i;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const FRACTION = /^\.\d+(_\d+)*(e[-+]?\d+(_\d+)*)?$/i;

/** What kubectl makes of an unquoted scalar. It is neither YAML 1.1 nor 1.2: `0644` and `0o644` are both octal. */
export function resolvePlain(text: string): string | number | boolean | null {
  const word = text.length <= 5 ? WORDS.get(text) : undefined;
  if (word !== undefined) return word;
  return /^[-+.\d]/.test(text) && text.length <= LONGEST_NUMBER ? (numberOf(text) ?? text) : text;
}

function numberOf(text: string): number | undefined {
  if (text.startsWith('.') && !FRACTION.test(text)) return undefined;
  const bare = text.replaceAll('_', '').replace(/^0b([-+])/, '$10b');
  const [, sign, digits] = INTEGER.exec(bare) ?? [];
  if (digits) {
    const size = BigInt(digits.replace(/^0(?=\d)/, '0o'));
    const limit = sign === '-' ? 2n ** 63n + 1n : 2n ** (sign ? 63n : 64n);
    if (size < limit) return Number(sign === '-' ? -size : size);
  }
  const value = DECIMAL.test(bare) ? Number(bare) : Number.NaN;
  // Adding zero turns -0 into 0.
  return Number.isFinite(value) ? value + 0 : undefined;
}
