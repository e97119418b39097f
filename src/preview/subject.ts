import type { MergeGroup } from '../forge/merge-group.ts';
import type { Forge } from '../forge/types.ts';
import { postPreview, statusContext } from './post.ts';
import type { Preview } from './types.ts';

/** What is previewed: a pull request, by its number, or a merge queue's commit. */
export type PreviewSubject = number | MergeGroup;

/** Posts a preview where its subject shows it, and says what became of the comment. A merge group has none. */
export async function postOn(
  forge: Forge,
  subject: PreviewSubject,
  where: { folder: string; url?: string },
  preview: Preview,
): Promise<string | undefined> {
  if (typeof subject === 'number') {
    const setStatus: Forge['setStatus'] = (commit, status) => forge.setStatus(commit, { ...status, pull: subject });
    return postPreview({ ...forge, setStatus }, { ...where, pull: subject }, preview);
  }
  const { head, state, description } = preview;
  await forge.setStatus(head, { context: statusContext('preview', where.folder), state, description, url: where.url });
  return undefined;
}
