import { posix } from 'node:path';
import { digest } from '../api/object.ts';
import { keepComment } from '../forge/comment.ts';
import type { Forge } from '../forge/types.ts';
import { code, note, paragraph, strong } from '../report/document.ts';
import { toMarkdown } from '../report/markdown.ts';
import { shortRevision } from '../report/words.ts';
import type { Preview } from './types.ts';

/** Fleets in different folders of one repository each have statuses and a comment of their own. */
export function statusContext(subject: 'preview' | 'delivery', folder: string): string {
  const name = posix.join('.', folder, '.').replace(/\/$/, '');
  return name === '.' ? `berth/${subject}` : `berth/${subject} (${name})`;
}

/** Stands in for a preview that could not be made, so that the one of an earlier commit does not pass for it. */
export function failedPreview(head: string, reason: string): Preview {
  const blocks = [paragraph(strong('No preview'), ' of ', code(shortRevision(head)), '.'), note(reason)];
  return { head, markdown: toMarkdown(blocks), state: 'failure', description: `No preview: ${reason}` };
}

/** Brings the comment and the commit status up to date. Either is still tried when the other fails. */
export async function postPreview(
  forge: Forge,
  { pull, folder, url }: { pull: number; folder: string; url?: string },
  { head, markdown, state, description }: Preview,
): ReturnType<typeof keepComment> {
  const context = statusContext('preview', folder);
  try {
    return await keepComment(forge, pull, `<!-- berth-preview ${digest(context, 8)} -->`, markdown);
  } finally {
    await forge.setStatus(head, { context, state, description, url });
  }
}
