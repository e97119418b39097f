import { compareText } from '../../api/object.ts';

/** A version, or one that is cut short, such as 1.2 or 1.x. */
interface SemanticVersion {
  /** Major, minor and patch, as far as they are given. */
  readonly numbers: readonly number[];
  readonly prerelease: readonly string[];
}

const VERSION = /^v?((?:\d+|[xX*])(?:\.(?:\d+|[xX*])){0,2})(?:-([\dA-Za-z.-]+))?(?:\+[\dA-Za-z.-]+)?$/;
const OPERATOR = /^(!=|>=|=>|<=|=<|~>|[=<>~^]|)(.*)$/;

function parseVersion(text: string): SemanticVersion | undefined {
  const [, core, prerelease] = VERSION.exec(text) ?? [];
  if (core === undefined) return undefined;
  const numbers = core.split('.').map(Number);
  const wildcard = numbers.findIndex(Number.isNaN);
  return { numbers: wildcard < 0 ? numbers : numbers.slice(0, wildcard), prerelease: prerelease?.split('.') ?? [] };
}

export const isVersion = (text: string) => VERSION.test(text) && /^v?[\d.]+([-+]|$)/.test(text);

/** Whether a constraint leaves Helm no choice. */
export const isExact = (text: string) => parseVersion(text)?.numbers.length === 3;

function compareNumbers(a: SemanticVersion, b: SemanticVersion, places: number): number {
  for (let place = 0; place < places; place++) {
    const difference = (a.numbers[place] ?? 0) - (b.numbers[place] ?? 0);
    if (difference !== 0) return difference;
  }
  return 0;
}

function comparePrereleases(a: readonly string[], b: readonly string[]): number {
  if (a.length === 0 || b.length === 0) return b.length - a.length;
  for (const [index, left] of a.entries()) {
    const right = b[index];
    if (right === undefined) return 1;
    const [leftIsNumber, rightIsNumber] = [left, right].map((part) => /^\d+$/.test(part));
    if (leftIsNumber !== rightIsNumber) return leftIsNumber ? -1 : 1;
    const order = leftIsNumber ? Number(left) - Number(right) : compareText(left, right);
    if (order !== 0) return order;
  }
  return a.length - b.length;
}

const compareParsed = (a: SemanticVersion, b: SemanticVersion) =>
  compareNumbers(a, b, 3) || comparePrereleases(a.prerelease, b.prerelease);

/** Older first. */
export function compareVersions(a: string, b: string): number {
  const [left, right] = [parseVersion(a), parseVersion(b)];
  return (left && right && compareParsed(left, right)) || compareText(a, b);
}

interface VersionBound {
  readonly operator: string;
  readonly bound: SemanticVersion;
}

/** Alternatives, each a list of bounds that all have to hold. */
function parseRange(range: string): VersionBound[][] | undefined {
  const alternatives: VersionBound[][] = [];
  for (const alternative of range.length > 200 ? [''] : range.split('||')) {
    const terms = alternative
      .replace(/([^\s,]+) +- +([^\s,]+)/g, '>=$1 <=$2')
      .replace(/([=<>~^]) +/g, '$1')
      .trim()
      .split(/[ ,]+/);
    const bounds: VersionBound[] = [];
    for (const term of terms) {
      const [, operator = '', text = ''] = OPERATOR.exec(term) ?? [];
      const bound = parseVersion(text);
      if (!bound) return undefined;
      bounds.push({ operator, bound });
    }
    alternatives.push(bounds);
  }
  return alternatives;
}

export const isRange = (text: string) => parseRange(text) !== undefined;

function isWithinBound(version: SemanticVersion, { operator, bound }: VersionBound): boolean {
  const given = bound.numbers.length;
  const fromStart = compareParsed(version, bound);
  // A bound that is cut short stands for every version that starts that way.
  const fromSpan = given === 3 ? fromStart : compareNumbers(version, bound, given);
  const keeps = (places: number) => fromStart >= 0 && compareNumbers(version, bound, Math.min(places, given)) === 0;
  switch (operator) {
    case '>':
      return fromSpan > 0;
    case '<':
      return fromStart < 0;
    case '>=':
    case '=>':
      return fromStart >= 0;
    case '<=':
    case '=<':
      return fromSpan <= 0;
    case '!=':
      return fromSpan !== 0;
    case '~':
    case '~>':
      return keeps(bound.numbers.join('.') === '0.0.0' ? 0 : 2);
    case '^':
      return keeps(bound.numbers.findIndex((number) => number > 0) + 1 || 3);
    default:
      return fromStart >= 0 && fromSpan === 0;
  }
}

/** As Helm reads a range. It picks versions itself; this checks a pinned one with no registry to ask. */
export function satisfies(text: string, range: string): boolean {
  const version = parseVersion(text);
  if (!version) return false;
  return (parseRange(range) ?? []).some(
    (bounds) =>
      (version.prerelease.length === 0 || bounds.some(({ bound }) => bound.prerelease.length > 0)) &&
      bounds.every((bound) => isWithinBound(version, bound)),
  );
}
