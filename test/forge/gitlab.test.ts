import { describe, expect, test } from 'vitest';
import { connectForge } from '../../src/forge/forge.ts';
import { postOn } from '../../src/preview/subject.ts';
import { FORK } from './gitlab-stand-in.ts';
import { standIn, TOKEN } from './stand-in.ts';

const [HEAD, OLDER, TRIAL] = ['a', 'b', 'c'].map((digit) => digit.repeat(40));

async function mergeRequest(fields = {}) {
  const server = await standIn('gitlab');
  server.pulls.set(1, { open: true, base: 'main', head: HEAD, ...fields });
  const forge = connectForge(server.address, { token: async () => TOKEN, pipelineWaitMs: 0 });
  const post = (state = 'success') =>
    postOn(forge, 1, { folder: '.' }, { head: HEAD, markdown: '', state, description: '' });
  return { server, forge, post, ci: server.gitlab };
}

describe('on a stand-in for GitLab', () => {
  test("a preview joins the merge request's pipeline, and not a newer one of the same commit", async () => {
    const { ci, post } = await mergeRequest();
    const own = ci.run(1);
    ci.pipelines.push({ ...own, id: 2, ref: 'topic', source: 'push', jobs: {} });
    await post();
    expect(ci.pipelines.map(({ jobs }) => jobs)).toEqual([{ test: 'running', 'berth/preview': 'success' }, {}]);
    expect(ci.mayMerge(1)).toBe(false);
  });

  test('it joins a pipeline for merged results only if that is of this commit', async () => {
    const { ci, post } = await mergeRequest();
    const { jobs } = ci.run(1, { sha: TRIAL, ref: 'refs/merge-requests/1/merge' });
    ci.parents.set(TRIAL, [OLDER]);
    await post();
    expect(jobs).toEqual({ test: 'running' });
    ci.parents.set(TRIAL, [OLDER, HEAD]);
    await post('failure');
    expect(jobs).toEqual({ test: 'running', 'berth/preview': 'failed' });
  });

  test('it waits for a pipeline that starts late', async () => {
    const { server, ci, post } = await mergeRequest();
    ci.run(1, { sha: OLDER });
    let looks = 0;
    server.intercept = ({ url }) => void (url.endsWith('/merge_requests/1') && ++looks === 3 && ci.run(1));
    await post();
    expect(ci.pipelines.map(({ jobs }) => jobs['berth/preview'])).toEqual([undefined, 'success']);
  });

  test('where CI never starts, a success allows no merge, and a failure is shown', async () => {
    const { server, ci, post } = await mergeRequest();
    ci.run(1, { sha: OLDER });
    await post();
    expect([server.statuses.length, ci.mayMerge(1)]).toEqual([1, false]);
    await post('failure');
    expect(server.pulls.get(1).pipeline.jobs).toEqual({ 'berth/preview': 'failed' });
    await post();
    expect(ci.mayMerge(1)).toBe(false);
  });

  test('in a project with no CI for merge requests, the preview alone decides', async () => {
    const { ci, post } = await mergeRequest();
    ci.pipelines.push({ id: 1, project_id: 7, sha: OLDER, ref: 'main', source: 'push', jobs: {} });
    await post('failure');
    expect(ci.mayMerge(1)).toBe(false);
    await post();
    expect(ci.mayMerge(1)).toBe(true);
  });

  test.each([
    ['no pipeline', undefined],
    ['a pipeline in the fork', { project_id: FORK }],
    ['a pipeline in the project', {}],
  ])("a fork's main with %s gets its status, and the project's main gets none", async (_, pipeline) => {
    const { server, ci, post } = await mergeRequest({ fork: true, branch: 'main' });
    ci.role = 'Developer';
    if (pipeline) ci.run(1, pipeline);
    await post();
    expect(server.statuses).toMatchObject([{ commit: HEAD, state: 'success' }]);
    expect(ci.pipelines.at(-1)).toMatchObject({
      ref: 'refs/merge-requests/1/head',
      jobs: { 'berth/preview': 'success' },
    });
  });

  test("a delivery's status is on the branch, and a Developer is told which role it takes", async () => {
    const { forge, ci } = await mergeRequest();
    ci.run(1);
    const status = { context: 'berth/delivery', state: 'success', description: '', branch: 'main' };
    await forge.setStatus(HEAD, status);
    expect(ci.pipelines.at(-1)).toMatchObject({ ref: 'main', jobs: { 'berth/delivery': 'success' } });
    ci.role = 'Developer';
    await expect(forge.setStatus(HEAD, status)).rejects.toThrow(/HTTP 403.*protected branch.*Maintainer/);
  });
});
