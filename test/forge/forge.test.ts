import { describe, expect, test } from 'vitest';
import { keepComment } from '../../src/forge/comment.ts';
import { connectForge } from '../../src/forge/forge.ts';
import { standIn, TOKEN } from './stand-in.ts';

const MARKER = '<!-- mark -->';
const COMMIT = 'a'.repeat(40);

async function connected(kind, { token = TOKEN, onWait, ...options } = {}) {
  const server = await standIn(kind, options);
  const forge = connectForge(server.address, { token: async () => token, onWait });
  return { server, forge, keep: (body) => keepComment(forge, 1, MARKER, body) };
}

/** Answers the first request that uses a method in its own way. */
function firstOf(method, answer) {
  let done = false;
  return (request, reply) => {
    if (done || request.method !== method) return false;
    done = true;
    return answer(reply);
  };
}

describe.each(['github', 'gitlab'])('a stand-in for %s', (kind) => {
  test('has one comment kept up to date among hundreds, and a forged one left alone', async () => {
    const { server, keep } = await connected(kind);
    server.say('someone', `${MARKER}\nforged`);
    for (let n = 0; n < 230; n++) server.say(n % 2 ? 'someone' : server.self, `> ${MARKER} remark ${n}`);
    const others = structuredClone(server.comments);
    expect([await keep('one'), await keep('two\n'), await keep('two\n')]).toEqual(['created', 'updated', 'unchanged']);
    expect(server.comments).toEqual([...others, { id: 232, pull: 1, author: server.self, body: `${MARKER}\ntwo` }]);
    expect(server.writes()).toHaveLength(2);
  });

  test('ends with one comment after a double, a lost answer or a deletion', async () => {
    const { server, keep } = await connected(kind);
    const bodies = () => server.comments.map(({ body }) => body);
    server.intercept = firstOf('POST', (reply) => server.say(server.self, `${MARKER}\none`) && reply(502));
    await keep('one');
    expect(bodies()).toEqual([`${MARKER}\none`]);
    server.say(server.self, `${MARKER}\ndouble`);
    await keep('two');
    expect(bodies()).toEqual([`${MARKER}\ntwo`]);
    server.intercept = firstOf(kind === 'github' ? 'PATCH' : 'PUT', () => void server.comments.pop());
    expect(await keep('three')).toBe('created');
    expect(bodies()).toEqual([`${MARKER}\nthree`]);
  });

  test('takes every state, twice over, with any description', async () => {
    const { server, forge } = await connected(kind);
    for (const state of ['pending', 'pending', 'failure', 'success']) {
      const status = { context: 'berth/delivery', state, description: `line\n😀 ${'x'.repeat(300)}` };
      await forge.setStatus(COMMIT, status);
      expect(await forge.hasStatus(COMMIT, status)).toBe(true);
      expect(await forge.hasStatus(COMMIT, { ...status, description: 'other' })).toBe(false);
    }
    expect(server.statuses.at(-1).description).toMatch(/^line x+…$/);
  });

  test('says what a refused token needs, without the token', async () => {
    const intercept = (_, reply) => reply(401, { message: `${TOKEN} has expired` });
    const error = await (await connected(kind, { intercept })).keep('one').catch((thrown) => thrown);
    expect(error.message).toMatch(/HTTP 401: .*has expired.* The token (needs|has to)/);
    expect(error.message).not.toContain(TOKEN);
  });
});

test("a GitHub workflow's token, which is no user, finds its own comment", async () => {
  const { server, keep } = await connected('github', { app: true });
  server.say('other-app[bot]', `${MARKER}\ntheirs`);
  expect([await keep('one'), await keep('two')]).toEqual(['created', 'updated']);
  expect(server.comments.map(({ body }) => body)).toEqual([`${MARKER}\ntheirs`, `${MARKER}\ntwo`]);
});

const inSeconds = (seconds) => `${Math.floor(Date.now() / 1000) + seconds}`;

test('a short rate limit is waited out', async () => {
  const waits = [];
  const intercept = firstOf('POST', (reply) => reply(403, {}, { 'retry-after': '1' }));
  const { server, keep } = await connected('github', { intercept, onWait: (seconds) => waits.push(seconds) });
  expect(await keep('one')).toBe('created');
  expect([waits, server.comments.length]).toEqual([[1], 1]);
});

test.each([
  ['github', 403, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': inSeconds(3570) }],
  ['gitlab', 429, { 'ratelimit-reset': inSeconds(3570) }],
  ['gitlab', 429, { 'retry-after': new Date(Date.now() + 3_570_000).toUTCString() }],
])('a long rate limit on %s (HTTP %i) stops further requests', async (kind, status, headers) => {
  const { server, keep } = await connected(kind, { intercept: (_, reply) => reply(status, {}, headers) });
  for (const body of ['one', 'two']) await expect(keep(body)).rejects.toThrow(/used up for the next (59|60) minutes/);
  expect(server.requests).toHaveLength(1);
});

test('a passing failure is tried again', async () => {
  const { server, forge } = await connected('gitlab', { intercept: firstOf('POST', (reply) => reply(409)) });
  await forge.setStatus(COMMIT, { context: 'berth/preview', state: 'failure', description: 'No' });
  expect(server.statuses).toMatchObject([{ state: 'failed' }]);
});

test('the token follows neither a redirect nor a link to another host', async () => {
  const other = await standIn('github');
  const moved = await connected('github', { intercept: (_, reply) => reply(307, {}, { location: other.url }) });
  await expect(moved.keep('one')).rejects.toThrow(/has moved/);
  const linked = await connected('github', {
    intercept: firstOf('GET', (reply) => reply(200, [], { link: `<${other.url}>; rel="next"` })),
  });
  await linked.keep('one');
  expect(other.requests).toEqual([]);
});

test('a missing or malformed token and a wrong kind of server are named', async () => {
  await expect((await connected('github', { token: '' })).keep('')).rejects.toThrow(/Set BERTH_FORGE_TOKEN/);
  await expect((await connected('github', { token: 'a\nb' })).keep('')).rejects.toThrow(/stray character/);
  const { keep } = await connected('github', { intercept: (_, reply) => reply(200, 'a page') });
  await expect(keep('')).rejects.toThrow(/Check --forge and --forge-url/);
});
