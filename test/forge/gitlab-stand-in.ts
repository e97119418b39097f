export const [PROJECT, FORK] = [7, 8];

/**
 * The stand-in for GitLab's pipelines, in which it keeps commit statuses. The rules are those of GitLab's
 * app/services/ci/create_commit_status_service.rb and app/policies/ci/pipeline_policy.rb. The branch main is protected.
 */
export function gitlabPipelines(forge) {
  const state = { pipelines: [], parents: new Map(), role: 'Maintainer' };
  const branchOf = (pull) => pull.branch ?? 'topic';
  const ownPulls = () => [...forge.pulls.values()].filter(({ fork }) => !fork);
  const ours = () => state.pipelines.filter(({ project_id }) => project_id === PROJECT).toReversed();
  const start = (fields) => {
    state.pipelines.push({ id: state.pipelines.length + 1, project_id: PROJECT, jobs: {}, ...fields });
    return state.pipelines.at(-1);
  };
  /** Only a fork's commit is on none of the project's branches. */
  const branchWith = (sha) => {
    const pull = [...forge.pulls.values()].find(({ head }) => head === sha);
    return pull ? !pull.fork && branchOf(pull) : 'main';
  };

  return Object.assign(state, {
    /** Starts CI for a merge request, with one job that has not ended. */
    run(number, fields = {}) {
      const pull = forge.pulls.get(number);
      const ref = `refs/merge-requests/${number}/head`;
      pull.pipeline = start({
        sha: pull.head,
        ref,
        source: 'merge_request_event',
        jobs: { test: 'running' },
        ...fields,
      });
      return pull.pipeline;
    },
    /** What "Pipelines must succeed" goes by. */
    mayMerge(number) {
      const { pipeline } = forge.pulls.get(number);
      return Boolean(pipeline) && Object.values(pipeline.jobs).every((job) => job === 'success');
    },
    fieldsOf: (pull) => ({
      source_branch: branchOf(pull),
      source_project_id: pull.fork ? FORK : PROJECT,
      target_project_id: PROJECT,
      head_pipeline: pull.pipeline ?? null,
    }),
    list: () => [200, ours()],
    commit: (sha) => [200, { id: sha, parent_ids: state.parents.get(sha) ?? [] }],
    /** Adds a status to its pipeline, or gives the refusal. */
    place(sha, { name, state: result, ref: asked, pipeline_id }) {
      const found = ours().find(
        (each) => each.sha === sha && (!asked || each.ref === asked) && (!pipeline_id || each.id === pipeline_id),
      );
      const ref = asked ?? found?.ref ?? branchWith(sha);
      if (!ref) return [404, { message: '404 References for commit Not Found' }];
      if (ref === 'main' && state.role === 'Developer') return [403, { message: '403 Forbidden' }];
      const pipeline = found ?? start({ sha, ref, source: 'external' });
      pipeline.jobs[name] = result;
      for (const pull of ownPulls()) if (branchOf(pull) === ref && pull.head === sha) pull.pipeline = pipeline;
    },
  });
}
