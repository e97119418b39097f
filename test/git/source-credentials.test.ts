import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { sourceRemotes } from '../../src/git/source-credentials.ts';
import { Store } from '../../src/git/store.ts';
import { Redactor } from '../../src/lib/redact.ts';
import { scratchFolder, scratchRepository, writeFiles } from '../support/files.ts';
import { failureOf, serve } from './support.ts';

const main = { url: 'https://git.example/platform/fleet.git', token: async () => 'main-token' };
const MAP = `
https://git.example/team/: team
https://git.example/team/shop: {tokenFile: shop, username: deploy-7}
https://other.example:8443: other
`;

function credentials(map = MAP) {
  const dir = scratchFolder({ 'map.yaml': map, team: 'team-token\n', shop: 'shop-token', other: 'other-token' });
  return { dir, file: path.join(dir, 'map.yaml') };
}

test.each([
  ['https://git.example/team/app.git', 'team-token'],
  ['https://GIT.example:443/team/sub/app', 'team-token'],
  ['https://git.example/team/shop.git', 'shop-token'],
  ['https://git.example/team/shop/api.git', 'shop-token'],
  ['https://git.example/team/shop-b.git', 'team-token'],
  ['https://other.example:8443/any/thing.git', 'other-token'],
  ['https://git.example/platform/fleet', 'main-token'],
  ['https://git.example/platform/fleet-b.git', undefined],
  ['https://git.example/platform/fleet.git/other', undefined],
  ['https://git.example/team-b/app.git', undefined],
  ['https://git.example.evil/team/app.git', undefined],
  ['https://git.example@evil.example/team/app.git', undefined],
  ['http://git.example/team/app.git', undefined],
  ['https://other.example/any/thing.git', undefined],
  ['https://git.example/team/../secret/app.git', undefined],
  ['https://git.example/team/%2e%2E/secret/app.git', undefined],
  ['https://git.example/team\\..\\secret/app.git', undefined],
  ['https://git.example/team%2Fapp.git', undefined],
  ['git@git.example:team/app.git', undefined],
])('%s gets %s', async (url, token) => {
  const remoteFor = await sourceRemotes({ file: credentials().file, main });
  expect(await remoteFor(url).token?.()).toBe(token);
});

test.each(['..%2Fsecret', '..%5csecret', '%252e%252e/secret', '..;/secret', '..%00/secret'])(
  'a path with %s, which a server may read as leaving the prefix, is refused',
  async (rest) => {
    const remoteFor = await sourceRemotes({ file: credentials().file });
    await expect(remoteFor(`https://git.example/team/${rest}/app.git`).token()).rejects.toThrow(/no token is sent/);
  },
);

test("with no file, the main repository's token still goes to no other", async () => {
  const url = 'https://git.example/platform/other.git';
  expect((await sourceRemotes({ main }))(url)).toEqual({ url });
});

test('the map and its tokens are read again for each fetch, and no token follows a redirect away', async () => {
  const repo = scratchRepository({ a: '1' });
  const heard = [];
  const hear = ({ headers }) => void heard.push(headers.authorization && atob(headers.authorization.slice(6)));
  const elsewhere = await serve(repo, { intercept: hear });
  let moved = false;
  const server = await serve(repo, {
    intercept: (request, response) =>
      hear(request) ?? (moved && response.writeHead(307, { location: new URL(request.url, elsewhere.url).href }).end()),
  });
  const { dir, file } = credentials(`${server.url}: team`);
  const redactor = new Redactor();
  const remote = (await sourceRemotes({ file, redactor }))(server.url);
  const store = await Store.open(scratchFolder(), remote);
  onTestFinished(() => store.close());
  await store.fetch('main');
  writeFiles(dir, { 'map.yaml': `${server.url}: {tokenFile: shop, username: deploy-8}`, shop: 'rotated-token' });
  moved = true;
  await store.fetch('main');
  expect(heard).toEqual([...Array(2).fill('x-access-token:team-token'), 'deploy-8:rotated-token', undefined]);
  expect(redactor.text('rotated-token')).toBe('[redacted]');
  writeFiles(dir, { shop: null });
  expect(await failureOf(store.fetch('main'))).toMatch(/its token file in .*map.yaml cannot be read \(ENOENT\)/);
});

test.each([
  ['- hunter2', /write a YAML map/],
  ['https://git.example: [hunter2', /write a YAML map/],
  ['git.example/hunter2: team', /key 1 has to start with https/],
  ['https://me:hunter2@git.example: team', /have no user/],
  ['https://git.example/*: team', /have no user, \*/],
  ['https://git.example: {token: hunter2}', /takes a file's name, or tokenFile and username/],
  ['https://git.example/a: team\nhttps://git.example/a/: shop', /is there twice/],
])('the map %j is refused without being quoted', async (map, cause) => {
  const message = await failureOf(sourceRemotes({ file: credentials(map).file }));
  expect(message).toMatch(cause);
  expect(message).not.toContain('hunter2');
});
