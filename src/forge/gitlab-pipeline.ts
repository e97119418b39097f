import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { ClientOptions, ForgeClient } from './client.ts';
import type { CommitStatus } from './types.ts';

/** Where a status goes. GitLab keeps each as a job of a pipeline, and starts a pipeline if none matches. */
export interface StatusPlace {
  readonly sha: string;
  readonly ref?: string;
  readonly pipeline_id?: number;
}

const PIPELINE_WAIT_MS = 30_000;
const LOOKS = 10;

const pipeline = z.object({
  id: z.int(),
  project_id: z.int().optional(),
  sha: z.string(),
  ref: z.string(),
  source: z.string().optional(),
});
const mergeRequest = z.object({
  source_branch: z.string(),
  target_branch: z.string(),
  source_project_id: z.int().nullable(),
  target_project_id: z.int(),
  head_pipeline: pipeline.nullish(),
});
const recentPipelines = z.array(z.object({ ref: z.string(), source: z.string().optional() }));
const commit = z.object({ parent_ids: z.array(z.string()) });

/**
 * A merge request's status joins the pipeline that CI runs for it. A pipeline of its own on the source branch would
 * become the head pipeline, and its success alone would then allow the merge.
 */
export async function placeInMergeRequest(
  client: ForgeClient,
  root: string,
  { pull, sha, state }: Pick<CommitStatus, 'state'> & { pull: number; sha: string },
  { signal, pipelineWaitMs = PIPELINE_WAIT_MS }: ClientOptions,
): Promise<StatusPlace> {
  // No branch has this ref, so a pipeline on it is the head of no merge request.
  const aside = { sha, ref: `refs/merge-requests/${pull}/head` };
  const isOfCommit = async (run: z.infer<typeof pipeline>) =>
    run.sha === sha ||
    // A pipeline for merged results runs on a trial merge.
    (run.ref.startsWith(`refs/merge-requests/${pull}/`) &&
      run.ref !== aside.ref &&
      (await client.read(`${root}/repository/commits/${encodeURIComponent(run.sha)}`, commit)).parent_ids.includes(
        sha,
      ));

  let hasCi: boolean | undefined;
  for (let look = 0; ; look++) {
    const request = await client.read(`${root}/merge_requests/${pull}`, mergeRequest);
    const { head_pipeline: run, source_project_id: source, target_project_id: target } = request;
    const expectsCi = async () => {
      hasCi ??= await runsCi(client, root, request.target_branch);
      return hasCi;
    };
    // One that an earlier status started does not stand for CI.
    if (run && (await isOfCommit(run)) && !(run.source === 'external' && (await expectsCi()))) {
      // The token has no rights in a fork.
      return (run.project_id ?? source) === target ? { sha: run.sha, ref: run.ref, pipeline_id: run.id } : aside;
    }
    if (!(await expectsCi()) || look === LOOKS) {
      // A fork's branch may have the name of one of ours.
      const mayLead = source === target && (!hasCi || state === 'failure');
      return mayLead ? { sha, ref: request.source_branch } : aside;
    }
    await sleep(pipelineWaitMs / LOOKS, undefined, { signal });
  }
}

/** Whether the project's recent pipelines show that it runs CI before a merge. */
async function runsCi(client: ForgeClient, root: string, target: string): Promise<boolean> {
  const recent = await client.read(`${root}/pipelines?per_page=100`, recentPipelines);
  return recent.some(({ source, ref }) => source === 'merge_request_event' || (source === 'push' && ref !== target));
}
