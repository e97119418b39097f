import { z } from 'zod';
import { type ClientOptions, ForgeClient, ForgeError, fitted } from './client.ts';
import type { Forge, ForgeAddress } from './types.ts';

const RIGHTS =
  'The token has to write pull requests and commit statuses. A workflow run for a fork gets none that can.';

const DESCRIPTION_LENGTH = 140;

const word = z.string().optional();
const user = z.object({ login: z.string() });
const comment = z.object({ id: z.number(), body: z.string().nullish(), user: user.nullish() });
const pull = z.object({ state: z.string(), base: z.object({ ref: z.string() }), head: z.object({ sha: z.string() }) });
// Gitea names the state `status`, and gives null for an empty list.
const combined = z.object({
  statuses: z
    .array(z.object({ context: z.string(), description: z.string().nullish(), state: word, status: word }))
    .nullish(),
});
const viewer = z.object({ data: z.object({ viewer: user }) });

export const githubHeaders = (token: string) => ({
  authorization: `Bearer ${token}`,
  accept: 'application/vnd.github+json',
});

export function repositoryUrl({ api, project }: ForgeAddress): string {
  return `${api}/repos/${project.split('/').map(encodeURIComponent).join('/')}`;
}

export function github(address: ForgeAddress, options: ClientOptions): Forge {
  const client = new ForgeClient(githubHeaders, RIGHTS, options);
  const forge = githubStyle(address, client);
  return {
    ...forge,
    // An App's token, which a workflow's is too, is no user, and may not ask for one.
    self: () =>
      forge.self().catch(async (error) => {
        if (!(error instanceof ForgeError && error.status === 403)) throw error;
        const query = { query: '{ viewer { login } }' };
        const { data } = await client.read(`${address.api.replace(/\/v3$/, '')}/graphql`, viewer, query);
        return data.viewer.login.replace(/(\[bot\])?$/, '[bot]');
      }),
  };
}

/** The part of GitHub's API that Gitea shares. */
export function githubStyle(address: ForgeAddress, client: ForgeClient): Forge {
  const repository = repositoryUrl(address);
  return {
    commentLimit: 65_536,
    pullRef: (number) => `refs/pull/${number}/head`,
    async pullRequest(number) {
      const { state, base, head } = await client.read(`${repository}/pulls/${number}`, pull);
      return { open: state === 'open', base: base.ref, head: head.sha };
    },
    self: async () => (await client.read(`${address.api}/user`, user)).login,
    async *comments(number) {
      for await (const found of client.pages(`${repository}/issues/${number}/comments?per_page=100`, comment)) {
        yield { id: found.id, body: found.body ?? '', author: found.user?.login };
      }
    },
    addComment: (number, body) => client.create(`${repository}/issues/${number}/comments`, { body }),
    editComment: (_, id, body) => client.write('PATCH', `${repository}/issues/comments/${id}`, { body }),
    deleteComment: (_, id) => client.write('DELETE', `${repository}/issues/comments/${id}`),
    setStatus: (commit, { context, state, description, url }) =>
      client.write('POST', `${repository}/statuses/${encodeURIComponent(commit)}`, {
        context,
        state,
        description: fitted(description, DESCRIPTION_LENGTH),
        target_url: url,
      }),
    async hasStatus(commit, { context, state, description }) {
      const url = `${repository}/commits/${encodeURIComponent(commit)}/status?per_page=100`;
      const shown = (await client.read(url, combined)).statuses?.find((status) => status.context === context);
      return (
        (shown?.state ?? shown?.status) === state && shown?.description === fitted(description, DESCRIPTION_LENGTH)
      );
    },
  };
}
