import type { Comparison } from './comparison.ts';
import { diffDocument } from './diff-document.ts';
import { toMarkdown } from './markdown.ts';

/**
 * A preview for a pull request. It fits `limit` whether a forge counts characters or bytes; removals get the room
 * first, and each section says what was cut from it.
 */
export function diffMarkdown(comparison: Comparison, limit?: number): string {
  return toMarkdown(diffDocument(comparison), limit);
}
