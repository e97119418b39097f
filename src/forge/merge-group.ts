import { z } from 'zod';

/** The commit that GitHub's merge queue would land. It needs the required statuses, and has no pull request. */
export interface MergeGroup {
  /** The branch that it would be merged into. */
  readonly base: string;
  readonly head: string;
  readonly headRef: string;
}

const payloadSchema = z.object({
  action: z.literal('checks_requested').optional(),
  merge_group: z.object({
    base_ref: z.string(),
    head_ref: z.string().startsWith('refs/heads/'),
    head_sha: z.string().regex(/^[0-9a-f]{40}$/),
  }),
});

/** From a webhook's payload or a workflow's event, which are the same. */
export function mergeGroupOf(payload: unknown): MergeGroup | undefined {
  const group = payloadSchema.safeParse(payload).data?.merge_group;
  return group && { base: group.base_ref.replace(/^refs\/heads\//, ''), head: group.head_sha, headRef: group.head_ref };
}
