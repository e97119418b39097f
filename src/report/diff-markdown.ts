import type { Comparison } from './comparison.ts';
import { diffDocument } from './diff-document.ts';
import { toMarkdown } from './markdown.ts';

const GITHUB_COMMENT_LIMIT = 65_536;

/**
 * A preview for a pull request. It fits `limit` whether a forge counts characters or bytes; removals get the room
 * first, and each section says what was cut from it.
 */
export function diffMarkdown(comparison: Comparison, limit = GITHUB_COMMENT_LIMIT): string {
  return toMarkdown(diffDocument(comparison), limit);
}
