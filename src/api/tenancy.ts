import { NONE, remembered } from '../lib/collections.ts';
import type { Config } from './config.ts';
import type { Repository } from './repository.ts';
import type { Directive } from './rollout.ts';
import type { Source } from './source.ts';

type SourceScope = Pick<Source, 'namespaces' | 'repo'>;

/** A source that is confined to its namespaces. */
export const isTenant = (source: SourceScope | undefined): boolean => source?.namespaces !== undefined;

/** A source that is read by itself, at a revision of its own, so that its faults stop nobody else. */
export const isSeparate = (source: SourceScope | undefined): boolean => isTenant(source) || source?.repo !== undefined;

/** A `*` in a pattern stands for any text, or none. */
export function matchesPattern(pattern: string, name: string): boolean {
  const [first = '', ...rest] = pattern.split('*');
  const last = rest.pop();
  if (last === undefined) return name === pattern;
  let at = name.startsWith(first) ? first.length : -1;
  for (const part of rest) {
    const found = at < 0 ? -1 : name.indexOf(part, at);
    at = found < 0 ? -1 : found + part.length;
  }
  return at >= 0 && at <= name.length - last.length && name.endsWith(last);
}

export function ownsNamespace({ namespaces = [] }: SourceScope, namespace: string | undefined): boolean {
  return namespace !== undefined && namespaces.some((pattern) => matchesPattern(pattern, namespace));
}

/** Whether some name matches both. Between their ends, two patterns with a `*` can make room for each other's text. */
function patternsMeet(one: string, other: string): boolean {
  if (!one.includes('*')) return matchesPattern(other, one);
  if (!other.includes('*')) return matchesPattern(one, other);
  const endsOf = (pattern: string) =>
    [pattern.slice(0, pattern.indexOf('*')), pattern.slice(pattern.lastIndexOf('*') + 1)] as const;
  const [[head, tail], [otherHead, otherTail]] = [endsOf(one), endsOf(other)];
  return (
    (head.startsWith(otherHead) || otherHead.startsWith(head)) && (tail.endsWith(otherTail) || otherTail.endsWith(tail))
  );
}

/** A pattern of each of two tenants, if one namespace can match both. */
export function sharedPatterns(one: SourceScope, other: SourceScope): [string, string] | undefined {
  for (const first of one.namespaces ?? NONE) {
    const second = other.namespaces?.find((pattern) => patternsMeet(first, pattern));
    if (second !== undefined) return [first, second];
  }
  return undefined;
}

/** Finishes a sentence about the `namespaces` of the second of two tenants. */
export const sharingText = (first: Source, [theirs, own]: [string, string], where: string): string =>
  `has ${own}, and the tenant ${first.name} has ${theirs} on ${where}. Two tenants cannot share a namespace.`;

export const sourcesByName = remembered(
  ({ sources = [] }: Config): ReadonlyMap<string | undefined, Source> => new Map(sources.map((one) => [one.name, one])),
);

/** How a separate source stands in a repository. */
export interface SourceStanding {
  readonly name: string;
  /**
   * `behind` has the objects of an earlier revision, since its newest is refused, out of reach or still being built.
   * `unread` has none, and nothing is known of what it wants.
   */
  readonly state: 'current' | 'behind' | 'unread';
  readonly revision?: string;
  /** A later commit that was refused. */
  readonly refused?: string;
  /** Its newest commit is still being read. */
  readonly isPending?: boolean;
  /** Its repository cannot be fetched. */
  readonly isUnreachable?: boolean;
  /** From the trailers in its own repository, which count only for what is its own. */
  readonly approvals?: readonly string[];
  readonly directives?: readonly Directive[];
  /** By each earlier commit that they were carried over from, how many of the directives it had. */
  readonly carried?: ReadonlyMap<string, number>;
}

export const unreadIn = ({ standings = NONE }: Pick<Repository, 'standings'>): string[] =>
  standings.flatMap(({ name, state }) => (state === 'unread' ? name : []));
