import { z } from 'zod';
import { type ClientOptions, ForgeClient, ForgeError, fitted } from './client.ts';
import { placeInMergeRequest, type StatusPlace } from './gitlab-pipeline.ts';
import type { Forge, ForgeAddress } from './types.ts';

const RIGHTS =
  'The token needs the api scope and the Developer role, and for a status on a protected branch a role that may ' +
  'merge into it, usually Maintainer. CI_JOB_TOKEN cannot write notes.';

const FIELD_LENGTH = 255;
const STATES = { pending: 'pending', success: 'success', failure: 'failed' };

const user = z.object({ username: z.string() });
const note = z.object({ id: z.number(), body: z.string().nullish(), author: user.nullish() });
const mergeRequest = z.object({ state: z.string(), target_branch: z.string(), sha: z.string() });
const statuses = z.array(z.object({ name: z.string(), status: z.string(), description: z.string().nullish() }));

export function gitlab({ api, project }: ForgeAddress, options: ClientOptions): Forge {
  const client = new ForgeClient((token) => ({ 'private-token': token }), RIGHTS, options);
  const root = `${api}/projects/${encodeURIComponent(project)}`;
  const notes = (number: number) => `${root}/merge_requests/${number}/notes`;
  return {
    commentLimit: 1_000_000,
    pullRef: (number) => `refs/merge-requests/${number}/head`,
    async pullRequest(number) {
      const { state, target_branch, sha } = await client.read(`${root}/merge_requests/${number}`, mergeRequest);
      return { open: state === 'opened', base: target_branch, head: sha };
    },
    self: async () => (await client.read(`${api}/user`, user)).username,
    async *comments(number) {
      for await (const found of client.pages(`${notes(number)}?per_page=100&sort=asc`, note)) {
        yield { id: found.id, body: found.body ?? '', author: found.author?.username };
      }
    },
    addComment: (number, body) => client.create(notes(number), { body }),
    editComment: (number, id, body) => client.write('PUT', `${notes(number)}/${id}`, { body }),
    deleteComment: (number, id) => client.write('DELETE', `${notes(number)}/${id}`),
    async setStatus(commit, { context, state, description, url, pull, branch }) {
      const { sha, ...place }: StatusPlace = pull
        ? await placeInMergeRequest(client, root, { pull, sha: commit, state }, options)
        : { sha: commit, ref: branch };
      try {
        await client.write('POST', `${root}/statuses/${encodeURIComponent(sha)}`, {
          ...place,
          name: context,
          state: STATES[state],
          description: fitted(description, FIELD_LENGTH),
          target_url: url && url.length <= FIELD_LENGTH ? url : undefined,
        });
      } catch (error) {
        // GitLab refuses to set an unfinished status to the state that it already has.
        const same = error instanceof ForgeError && error.status === 400 && /Cannot transition/.test(error.message);
        if (!same) throw error;
      }
    },
    async hasStatus(commit, { context, state, description, branch }) {
      const query = new URLSearchParams({ name: context, ...(branch && { ref: branch }) });
      const url = `${root}/repository/commits/${encodeURIComponent(commit)}/statuses?${query}`;
      const shown = (await client.read(url, statuses)).find(({ name }) => name === context);
      return shown?.status === STATES[state] && shown.description === fitted(description, FIELD_LENGTH);
    },
  };
}
