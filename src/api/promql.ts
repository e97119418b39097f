import { type ClusterValues, placeholdersIn, substituted } from './substitution.ts';
import { nearest } from './suggest.ts';

/** A comment, or a string with the operator before it if that makes it a regular expression. */
const LITERAL = /#[^\r\n]*|([=!]~(?:\s|#[^\r\n]*[\r\n])*)?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)/gs;

/** The quotes that a string in a query can be escaped within. */
const isEscapable = (literal: string | undefined): literal is string =>
  literal !== undefined && !literal.startsWith('`');

/** Whether a placeholder stands where a cluster's text could become part of the query's structure. */
export function hasBarePlaceholder(query: string): boolean {
  const rest = query.replace(LITERAL, (whole, _operator, literal?: string) =>
    // A backslash before a value, or at the end of a default, would escape whatever came next.
    literal && (!isEscapable(literal) || /\\[$}]/.test(literal.replaceAll('\\\\', ''))) ? whole : ' ',
  );
  return placeholdersIn([rest]).variables.length > 0;
}

/** What was meant for a placeholder, and would be sent as it is. `${1}` and `${name}` are label_replace's own. */
export function misspeltPlaceholders(query: string): string[] {
  // A quote in a default ends the string, so each string is looked at by itself.
  const strings = [...query.matchAll(LITERAL)].flatMap(([, , literal]) => literal?.slice(1, -1) ?? []);
  const rest = query.replace(LITERAL, ' ');
  const starts = [...strings, rest].flatMap((text) => text.match(/\$\$\{|\$\{[^{}]*\}?/g) ?? []);
  return starts.filter((text) => {
    const [, word, dot] = /^\$\{\s*(\w+)(\.)?/.exec(text) ?? [];
    const isMeant = word && (dot || (nearest(word.slice(0, 7), ['cluster']) && !query.includes(`<${word}>`)));
    return isMeant && placeholdersIn([text]).variables.length === 0;
  });
}

const asEscape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
/** Prometheus takes a bare U+FFFD for broken UTF-8. */
const inString = (text: string) => text.replace(/\p{Cs}/gu, '\ufffd').replace(/["'\\\p{Cc}\ufffd]/gu, asEscape);
const inPattern = (text: string) => inString(text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));

/** A query for one cluster. Its values match as the text that they are, also in a pattern. Throws MissingValue. */
export function queryFor(query: string, cluster: ClusterValues): string {
  return query.replace(LITERAL, (whole, operator?: string, literal?: string) =>
    isEscapable(literal) ? (operator ?? '') + substituted(literal, cluster, operator ? inPattern : inString) : whole,
  );
}
