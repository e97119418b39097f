import { type ClusterValues, placeholdersIn, substituted } from './substitution.ts';

/** A comment, or a string with the operator before it if that makes it a regular expression. */
const LITERAL = /#.*|([=!]~(?:\s|#.*\n)*)?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)/g;

/** The quotes that a string in a query can be escaped within. */
const isEscapable = (literal: string | undefined): literal is string =>
  literal !== undefined && !literal.startsWith('`');

/** Whether a placeholder stands where a cluster's text could become part of the query's structure. */
export function hasBarePlaceholder(query: string): boolean {
  const rest = query.replace(LITERAL, (whole, _operator, literal?: string) =>
    // After a backslash, the first character of a value would be read as an escape.
    literal && (!isEscapable(literal) || literal.replaceAll('\\\\', '').includes('\\$')) ? whole : ' ',
  );
  return placeholdersIn([rest]).variables.length > 0;
}

const asHex = (character: string) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`;
const inString = (text: string) => text.replace(/["'\\\n\r]/g, asHex);
const inPattern = (text: string) => inString(text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));

/** A query for one cluster. Its values match as the text that they are, also in a pattern. Throws MissingValue. */
export function queryFor(query: string, cluster: ClusterValues): string {
  return query.replace(LITERAL, (whole, operator?: string, literal?: string) =>
    isEscapable(literal) ? (operator ?? '') + substituted(literal, cluster, operator ? inPattern : inString) : whole,
  );
}
