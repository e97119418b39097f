import { ForgeError } from './client.ts';
import type { Comment, Forge } from './types.ts';

const ATTEMPTS = 3;

/** Makes `body` the one comment of ours that starts with `marker`. Anyone can type a marker, so the author counts too. */
export async function keepComment(
  forge: Forge,
  pull: number,
  marker: string,
  body: string,
): Promise<'created' | 'updated' | 'unchanged'> {
  const text = `${marker}\n${body}`.trimEnd();
  for (let attempt = 1; ; attempt++) {
    const [own, ...doubles] = await ownComments(forge, pull, marker);
    try {
      // Two runs at once may each have made one.
      for (const { id } of doubles) await forge.deleteComment(pull, id);
      if (own?.body.trimEnd() === text) return 'unchanged';
      await (own ? forge.editComment(pull, own.id, text) : forge.addComment(pull, text));
      return own ? 'updated' : 'created';
    } catch (error) {
      // The comment may have been made though its answer was lost, or deleted since it was listed. Look again.
      const unclear = error instanceof ForgeError && (own ? error.status === 404 : error.passing);
      if (!unclear || attempt === ATTEMPTS) throw error;
    }
  }
}

async function ownComments(forge: Forge, pull: number, marker: string): Promise<Comment[]> {
  // By id, since a comment that arrives between two pages can show another one twice.
  const marked = new Map<number, Comment>();
  for await (const comment of forge.comments(pull)) {
    if (comment.body.startsWith(marker)) marked.set(comment.id, comment);
  }
  if (marked.size === 0) return [];
  const self = await forge.self();
  return [...marked.values()].filter(({ author }) => author === self).sort((a, b) => a.id - b.id);
}
