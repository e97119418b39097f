import fs from 'node:fs';
import { z } from 'zod';
import { apiOf } from './forge.ts';
import { type MergeGroup, mergeGroupOf } from './merge-group.ts';
import type { ForgeAddress } from './types.ts';

/** What a CI job knows of the pull request that it runs for. */
export interface CiContext {
  readonly address: ForgeAddress;
  readonly pull?: number;
  /** The branch that it would be merged into. */
  readonly base?: string;
  /** Its own newest commit. CI often checks out a trial merge instead, on which no status would be seen. */
  readonly head?: string;
  /** In place of a pull request, when the job runs for a merge queue. */
  readonly group?: MergeGroup;
  readonly token?: string;
  readonly jobUrl?: string;
}

const eventSchema = z.object({
  number: z.int().optional(),
  pull_request: z.object({
    number: z.int().optional(),
    base: z.object({ ref: z.string().optional() }).optional(),
    head: z.object({ sha: z.string().optional() }).optional(),
  }),
});

export function ciContext(env: NodeJS.ProcessEnv): CiContext | undefined {
  if (env.GITLAB_CI || env.CI_API_V4_URL) return gitlabContext(env);
  return env.GITHUB_REPOSITORY ? actionsContext(env, env.GITHUB_REPOSITORY) : undefined;
}

function gitlabContext(env: NodeJS.ProcessEnv): CiContext | undefined {
  // A fork's pipeline runs in the fork, and the merge request is in the project that it targets.
  const project = env.CI_MERGE_REQUEST_PROJECT_ID || env.CI_PROJECT_ID;
  if (!project) return undefined;
  return {
    address: { kind: 'gitlab', api: apiOf('gitlab', env.CI_API_V4_URL || 'https://gitlab.com'), project },
    pull: Number(env.CI_MERGE_REQUEST_IID) || undefined,
    base: env.CI_MERGE_REQUEST_TARGET_BRANCH_NAME || undefined,
    head: env.CI_MERGE_REQUEST_SOURCE_BRANCH_SHA || env.CI_COMMIT_SHA || undefined,
    token: env.GITLAB_TOKEN,
    jobUrl: env.CI_JOB_URL,
  };
}

/** Gitea's and Forgejo's runners set GitHub's variables, and one of their own. */
function actionsContext(env: NodeJS.ProcessEnv, project: string): CiContext {
  const kind = env.GITEA_ACTIONS || env.FORGEJO_ACTIONS ? 'gitea' : 'github';
  const site = env.GITHUB_SERVER_URL || 'https://github.com';
  const file = env.GITHUB_EVENT_PATH;
  const payload: unknown = file && JSON.parse(fs.readFileSync(file, 'utf8'));
  const event = eventSchema.safeParse(payload).data;
  const fromRef = Number(/^refs\/pull\/(\d+)\//.exec(env.GITHUB_REF ?? '')?.[1]) || undefined;
  const run = kind === 'github' ? env.GITHUB_RUN_ID : undefined;
  return {
    address: { kind, api: env.GITHUB_API_URL?.replace(/\/+$/, '') || apiOf(kind, site), project },
    pull: event?.pull_request.number ?? event?.number ?? fromRef,
    base: event?.pull_request.base?.ref ?? (env.GITHUB_BASE_REF || undefined),
    head: event?.pull_request.head?.sha,
    group: mergeGroupOf(payload),
    token: (kind === 'gitea' && env.GITEA_TOKEN) || env.GITHUB_TOKEN,
    jobUrl: run && `${site}/${project}/actions/runs/${run}`,
  };
}
