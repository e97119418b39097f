const QUANTITY = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:[eE]([+-]?\d+)|([KMGTPE])i|([numkMGTPE]))?$/;
const BINARY_PREFIXES = 'KMGTPE';
const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** A Kubernetes quantity in its base unit: `250m` is 0.25 and `1.5Ki` is 1536. NaN for anything else. */
export function amountOf(quantity: unknown): number {
  const value = typeof quantity === 'string' ? fromText(quantity.trim()) : quantity;
  return typeof value === 'number' && Number.isFinite(value) ? value : Number.NaN;
}

/** As `amountOf`, but throws on anything else. */
export function parseQuantity(quantity: unknown): number {
  const value = amountOf(quantity);
  if (!Number.isNaN(value)) return value;
  throw new Error(`${JSON.stringify(quantity)?.slice(0, 40)} is not a quantity, such as 2, 250m or 1.5Gi`);
}

function fromText(text: string): number | undefined {
  const [, digits, exponent, binary, decimal = ''] = QUANTITY.exec(text) ?? [];
  if (digits === undefined) return undefined;
  if (binary) return Number(digits) * 1024 ** (BINARY_PREFIXES.indexOf(binary) + 1);
  // Read as one literal, so that it is rounded once.
  return Number(`${digits}e${exponent ?? DECIMAL_EXPONENTS[decimal] ?? 0}`);
}
