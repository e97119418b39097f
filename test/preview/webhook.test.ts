import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { MOST_OBJECTS_ON_MAIN_THREAD } from '../../src/git/pack-index.ts';
import { systemClock } from '../../src/lib/clock.ts';
import { createForgeHooks } from '../../src/preview/hooks.ts';
import { pathWithTools } from '../../src/sandbox/tools.ts';
import { until } from '../../src/sandbox/until.ts';
import { standIn, TOKEN } from '../forge/stand-in.ts';
import { importCommits, serve, times } from '../git/support.ts';
import { projectPath } from '../support/cli.ts';
import { scratchFolder } from '../support/files.ts';
import { deployment, hostedFleet, policy } from './support.ts';

const SECRET = 'hook-secret';
const PUSH = { ref: 'refs/heads/main' };
const [A, B] = ['a'.repeat(40), 'b'.repeat(40)];

// The hooks run from source here, so their child process does too.
vi.stubEnv('NODE_OPTIONS', `--import ${pathToFileURL(projectPath('node_modules/tsx/dist/loader.mjs'))}`);

const hmac = (secret, body, encoding = 'hex') => createHmac('sha256', secret).update(body).digest(encoding);
const HEADERS = {
  github: (event, body, secret) => ({ 'x-github-event': event, 'x-hub-signature-256': `sha256=${hmac(secret, body)}` }),
  gitea: (event, body, secret) => ({ 'x-gitea-event': event, 'x-gitea-signature': hmac(secret, body) }),
  gitlab: (event, _, secret) => ({
    'x-gitlab-event': event === 'push' ? 'Push Hook' : 'Merge Request Hook',
    'x-gitlab-token': secret,
  }),
};

async function listening(forge, { repoUrl = `${forge.url}/acme/fleet.git`, sources = [], ...options } = {}) {
  const seen = { pushes: 0, woken: [], logs: [] };
  const record = (fields, msg) => seen.logs.push({ ...fields, msg });
  const settings = {
    remote: { url: repoUrl, token: async () => TOKEN },
    branch: 'main',
    folder: '.',
    statusBranch: 'berth/status',
    stateDir: scratchFolder(),
    forge: forge.kind,
    forgeUrl: forge.url,
    webhookSecret: async () => `${SECRET}\n`,
    forgeToken: async () => TOKEN,
    ...options,
  };
  const hooks = createForgeHooks(
    settings,
    { log: { info: record, warn: record }, clock: systemClock },
    (source) => (source ? seen.woken.push(...source.sources) : seen.pushes++),
    async () => sources,
  );
  const server = http.createServer(hooks.handleWebhook);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => hooks.stop().then(() => void server.close()));
  const url = `http://127.0.0.1:${server.address().port}/webhook`;
  const post = async (headers, body) => (await fetch(url, { method: 'POST', headers, body, duplex: 'half' })).status;
  const send = (kind, event, payload, secret = SECRET) =>
    post(HEADERS[kind](event, JSON.stringify(payload), secret), JSON.stringify(payload));
  const announce = (extra) => {
    const moved = { number: 1, action: 'synchronize', object_attributes: { iid: 1, action: 'update', oldrev: A } };
    return send(forge.kind, 'pull_request', { ...moved, ...extra });
  };
  /** Announces a change to pull request 1, and gives the status that follows. */
  const preview = async (extra) => {
    const count = forge.statuses.length;
    expect(await announce(extra)).toBe(202);
    return until('a status', () => forge.statuses[count], 80_000);
  };
  return { hooks, seen, url, post, send, announce, preview };
}

describe('a webhook', () => {
  test.each(['github', 'gitlab', 'gitea'])(
    'from %s wakes the loop only for a signed push to the branch',
    async (kind) => {
      const { send, seen } = await listening(await standIn('github'));
      expect(await send(kind, 'push', PUSH, 'wrong')).toBe(401);
      expect(await send(kind, 'push', PUSH, '')).toBe(401);
      expect(await send(kind, 'push', { ref: 'refs/heads/berth/status' })).toBe(202);
      expect(await send(kind, 'push', null)).toBe(202);
      expect(seen.pushes).toBe(0);
      expect([await send(kind, 'push', PUSH), seen.pushes]).toEqual([202, 1]);
    },
  );

  test.each([
    ['gitea', (name) => ({ repository: { full_name: name } })],
    ['gitlab', (name) => ({ project: { path_with_namespace: name } })],
  ])("from %s wakes a source only for its own repository's branch", async (kind, from) => {
    const sources = [
      { repo: 'git@git.internal:acme/wiki.git', branch: 'main', sources: ['wiki'] },
      { repo: 'https://git.internal/acme/wiki', branch: 'next', sources: ['wiki-next'] },
      { repo: 'https://git.internal/not-acme/wiki.git', branch: 'main', sources: ['other'] },
    ];
    const { send, seen } = await listening(await standIn('github'), { sources });
    for (const ref of ['refs/heads/main', 'refs/heads/topic']) await send(kind, 'push', { ref, ...from('Acme/wiki') });
    expect([seen.woken, seen.pushes]).toEqual([['wiki'], 0]);
    await send(kind, 'push', { ...PUSH, ...from('acme/fleet') });
    expect([seen.woken, seen.pushes]).toEqual([['wiki'], 1]);
  });

  test("takes GitHub's form encoding, and GitLab's signing token while it is fresh", async () => {
    const key = Buffer.alloc(32, 7);
    const secret = `whsec_${key.toString('base64')}`;
    const { post, seen } = await listening(await standIn('github'), { webhookSecret: async () => secret });
    const body = JSON.stringify(PUSH);
    const form = `${new URLSearchParams({ payload: body })}`;
    await post({ ...HEADERS.github('push', form, secret), 'content-type': 'application/x-www-form-urlencoded' }, form);
    const signed = (time) => ({
      'x-gitlab-event': 'Push Hook',
      'webhook-id': 'one',
      'webhook-timestamp': `${time}`,
      'webhook-signature': `v1,${hmac(key, `one.${time}.${body}`, 'base64')}`,
    });
    const now = Math.floor(Date.now() / 1000);
    expect([await post(signed(now), body), await post(signed(now - 3600), body), seen.pushes]).toEqual([202, 401, 2]);
  });

  test.each([undefined, async () => undefined, async () => ' \n'])('is off without a secret (%#)', async (source) => {
    const { send, seen } = await listening(await standIn('github'), { webhookSecret: source });
    expect([await send('github', 'push', PUSH, ''), seen.pushes]).toEqual([404, 0]);
  });

  test('that is altered, malformed or too large is refused', async () => {
    const { url, post, seen } = await listening(await standIn('github'));
    const headers = (body) => HEADERS.github('push', body, SECRET);
    const large = JSON.stringify({ ...PUSH, padding: 'x'.repeat(5 * 2 ** 20) });
    expect((await fetch(url)).status).toBe(405);
    expect(await post({}, '{}')).toBe(401);
    expect(await post(headers('{}'), JSON.stringify(PUSH))).toBe(401);
    expect(await post(headers('{'), '{')).toBe(400);
    // The sender may find the connection closed before it has read the answer.
    for (const body of [large, new Blob([large]).stream()]) await post(headers(large), body).catch(() => {});
    expect([seen.logs.slice(-2).map(({ status }) => status), seen.pushes]).toEqual([[413, 413], 0]);
  });

  test('for a closed pull request, another base or a mere edit writes nothing', async () => {
    const forge = await standIn('github');
    forge.pulls.set(1, { open: false, base: 'main', head: A }).set(2, { open: true, base: 'release', head: A });
    const { announce, seen } = await listening(forge);
    for (const extra of [{ number: 3, action: 'labeled' }, { number: '../4' }, {}, { number: 2 }, { number: 5 }]) {
      await announce(extra);
    }
    await until('the last one to fail', () => seen.logs.find(({ pull }) => pull === 5));
    expect(forge.requests).toEqual([1, 2, 5].map((number) => `GET /api/v3/repos/acme/fleet/pulls/${number}`));
  });
});

describe('a preview by webhook', () => {
  test('has room for the thread that indexes a large download', async () => {
    const { repo, forge, propose, repoUrl } = await hostedFleet('github');
    propose({ 'web.yaml': deployment('web', 8) });
    const notes = times(MOST_OBJECTS_ON_MAIN_THREAD, (index) => [`notes/${index}.txt`, `${index}`]);
    importCommits(repo, [{ files: Object.fromEntries(notes) }]);
    const { preview } = await listening(forge, { repoUrl });
    expect(await preview()).toMatchObject({ state: 'success', description: expect.stringMatching(/^1 workload/) });
  });

  test('shows only its own effect when it is far behind, and is fetched from the configured address', async () => {
    const { repo, forge, propose, repoUrl } = await hostedFleet('gitlab');
    const head = propose({ 'policy.yaml': policy({ ash: 1, birch: 2 }) });
    importCommits(repo, [{ files: { 'web.yaml': JSON.stringify(deployment('web', 12)) } }, ...times(70)]);
    const decoy = await serve(repo);
    const { preview } = await listening(forge, { repoUrl });
    expect(await preview({ project: { git_http_url: decoy.url }, repository: { url: decoy.url } })).toMatchObject({
      commit: head,
      context: 'berth/preview',
      state: 'success',
      description: '1 workload changed, 2 replicas moved, 0 removals, 0 newly unschedulable',
    });
    expect(forge.comments[0].body).toContain('`ash` 6, `birch` 6 | `ash` 4, `birch` 8');
    expect(decoy.requests).toEqual([]);
  });

  test("sets the status on a merge queue's commit, and not once the group is gone", async () => {
    const { forge, enqueue, repoUrl } = await hostedFleet('github');
    const { head, event } = enqueue({ 'policy.yaml': policy({ nowhere: 1 }) });
    const { send } = await listening(forge, { repoUrl });
    await send('github', 'merge_group', { action: 'destroyed', merge_group: { ...event.merge_group, head_sha: A } });
    await send('github', 'merge_group', event);
    await until('a status', () => forge.statuses[0], 80_000);
    expect(forge.statuses).toMatchObject([
      { commit: head, description: expect.stringMatching(/1 newly unschedulable/) },
    ]);
    expect(forge.comments).toEqual([]);
  });

  test('runs no exec plugin, fetches no remote base and reads no outside file', async () => {
    vi.stubEnv('PATH', await pathWithTools(['kustomize']));
    const { repo, forge, propose, repoUrl } = await hostedFleet('github');
    const outside = scratchFolder({ 'private.yaml': deployment('private', 1) });
    const remote = await serve(repo);
    const annotations = { 'config.kubernetes.io/function': 'exec:\n  path: ./run.sh\n' };
    propose({
      'exec/kustomization.yaml': { generators: ['plugin.yaml'] },
      'exec/plugin.yaml': { apiVersion: 'example.com/v1', kind: 'Run', metadata: { name: 'run', annotations } },
      'exec/run.sh': `#!/bin/sh\ntouch ${outside}/ran\n`,
      'remote/kustomization.yaml': { resources: [`${remote.url}//base`] },
      'outside/kustomization.yaml': { resources: [path.join(outside, 'private.yaml')] },
    });
    const { preview } = await listening(forge, { repoUrl });
    expect(await preview()).toMatchObject({ state: 'failure', description: expect.stringMatching(/^3 errors/) });
    for (const folder of ['exec', 'remote', 'outside']) expect(forge.comments[0].body).toContain(`\`${folder}/`);
    expect([fs.readdirSync(outside), remote.requests]).toEqual([['private.yaml'], []]);
  });

  test.each([
    ['time', 'for (;;);', { seconds: 1, memoryMiB: 1024 }, /took more than 1 second/],
    ['memory', 'Array.from({ length: 30 }, () => Buffer.alloc(2 ** 26));', undefined, /more than 1024 MiB/],
  ])('that passes its %s limit fails alone', async (_, code, limits, reason) => {
    const { forge, propose, repoUrl } = await hostedFleet('github');
    const head = propose({ 'web.yaml': deployment('web', 8) });
    forge.say(forge.self, 'A remark');
    const pluginFiles = [path.join(scratchFolder({ 'greedy.mjs': code }), 'greedy.mjs')];
    const stateDir = scratchFolder();
    const { preview, send } = await listening(forge, { repoUrl, pluginFiles, limits, stateDir });
    expect(await preview()).toMatchObject({
      commit: head,
      state: 'failure',
      description: expect.stringMatching(reason),
    });
    expect(forge.comments[1].body).toContain('**No preview**');
    expect([await send('github', 'push', PUSH), fs.readdirSync(stateDir)]).toEqual([202, []]);
  });
});

describe.each(['github', 'gitlab'])('the delivery status on %s', (kind) => {
  const said = (forge) =>
    forge.statuses.map(({ commit, state, description }) => `${commit[0]} ${state} ${description}`);

  test('repeats nothing, even after a restart', async () => {
    const forge = await standIn(kind);
    const { hooks } = await listening(forge, { folder: './fleets/prod/' });
    hooks.reportDelivery(A, { state: 'pending', description: '2 objects left' });
    await until('pending', () => forge.statuses[0]);
    hooks.reportDelivery(A, { state: 'pending', description: '1 object left' });
    hooks.reportDelivery(B, { state: 'failure', description: 'One error' });
    await until('the failure', () => forge.statuses[1]);
    hooks.reportDelivery(B, { state: 'failure', description: 'Another' });
    for (let pass = 0; pass < 3; pass++) hooks.reportDelivery(A, { state: 'success', description: 'Delivered' });
    await hooks.stop();
    const restarted = (await listening(forge, { folder: 'fleets/prod' })).hooks;
    restarted.reportDelivery(A, { state: 'success', description: 'Delivered' });
    restarted.reportDelivery(B, { state: 'success', description: 'Delivered' });
    await restarted.stop();
    const failure = kind === 'gitlab' ? 'failed' : 'failure';
    expect(said(forge)).toEqual([
      'a pending 2 objects left',
      `b ${failure} One error`,
      `b ${failure} Another`,
      'a success Delivered',
      'b success Delivered',
    ]);
    expect(forge.statuses[0].context).toBe('berth/delivery (fleets/prod)');
    expect(forge.statuses[0].url).toMatch(/\/acme\/fleet\/(-\/)?tree\/berth\/status$/);
  });

  test('that is refused is logged, and sent again later', async () => {
    const forge = await standIn(kind, { intercept: (_, reply) => reply(401) });
    const { hooks, seen } = await listening(forge);
    const timers = vi.spyOn(globalThis, 'setTimeout');
    onTestFinished(() => timers.mockRestore());
    hooks.reportDelivery(A, { state: 'success', description: 'Delivered' });
    await until('the warning', () => seen.logs.find(({ reason }) => /HTTP 401/.test(reason)));
    forge.intercept = undefined;
    const [retry] = timers.mock.calls.find(([, ms]) => ms === 5000);
    retry();
    await hooks.stop();
    expect(said(forge)).toEqual(['a success Delivered']);
  });
});

test('without a token for the forge, nothing is asked of it and nothing is logged', async () => {
  const forge = await standIn('github');
  const { hooks, seen, announce } = await listening(forge, { forgeToken: async () => undefined });
  hooks.reportDelivery(A, { state: 'success', description: 'Delivered' });
  await announce();
  await hooks.stop();
  expect([forge.requests, seen.logs]).toEqual([[], []]);
});

test.each([
  ['has no token of its own', { sourceRemote: (url) => ({ url }) }],
  ['is in a dry run', { sourceRemote: (url) => ({ url, token: async () => TOKEN }), dryRun: {} }],
])("a source's forge is asked nothing when it %s", async (_, options) => {
  const forge = await standIn('github');
  const source = { repo: `${forge.url}/acme/wiki.git`, branch: 'main', sources: ['wiki'] };
  const { hooks, seen, announce } = await listening(forge, { ...options, sources: [source] });
  hooks.reportDelivery(A, { state: 'success', description: 'Delivered' }, source);
  await announce({ repository: { full_name: 'acme/wiki' } });
  await hooks.stop();
  expect([forge.requests, seen.logs]).toEqual([[], []]);
});
