import { generateKeyPairSync } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { appTokensOf } from '../../src/cli/run-github-app.ts';
import { connectForge } from '../../src/forge/forge.ts';
import { installationTokens } from '../../src/forge/github-app.ts';
import { Redactor } from '../../src/lib/redact.ts';
import { until } from '../../src/sandbox/until.ts';
import { startDaemon } from '../e2e/daemon.ts';
import { serve } from '../git/support.ts';
import { FLEET } from '../preview/support.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { APP_ID, appKey, appStandIn } from './github-app-stand-in.ts';
import { standIn } from './stand-in.ts';

const KEY = appKey();
const STATUS = { context: 'berth/delivery', state: 'success', description: 'Delivered' };

async function github(owners) {
  const app = appStandIn(KEY, owners);
  const accepts = ({ authorization }) => app.opens(authorization?.replace(/^Bearer /, ''), 'acme/fleet');
  return { app, server: await standIn('github', { app: true, intercept: app.intercept, accepts }) };
}

const tokensFrom = (server, fields = {}) =>
  installationTokens({ id: APP_ID, keyFile: KEY.file, redactor: new Redactor(), ...fields }, server.address);
const minutesPass = (minutes) => vi.setSystemTime(Date.now() + minutes * 60_000);
afterEach(() => vi.useRealTimers());

describe('with a stand-in for GitHub', () => {
  test('one token serves all callers, opens one repository and is kept out of logs', async () => {
    const { app, server } = await github();
    const redactor = new Redactor();
    const token = await tokensFrom(server, { redactor });
    const [first, second] = await Promise.all([token(), token()]);
    expect([second, await token(), app.issued.length]).toEqual([first, first, 1]);
    expect([app.opens(first, 'acme/fleet'), app.opens(first, 'acme/other')]).toEqual([true, false]);
    expect(redactor.text(`sent ${first}`)).toBe('sent [redacted]');
  });

  test('a token is renewed before it runs out, and after a long sleep', async () => {
    const { app, server } = await github();
    const token = await tokensFrom(server);
    const first = await token();
    minutesPass(50);
    expect(await token()).toBe(first);
    await vi.waitFor(async () => expect(await token()).not.toBe(first), 30_000);
    const forge = connectForge(server.address, { token });
    for (const minutes of [20, 36, 600]) {
      minutesPass(minutes);
      await forge.setStatus('a'.repeat(40), STATUS);
    }
    expect([app.opens(first, 'acme/fleet'), server.statuses.length, app.issued.length]).toEqual([false, 3, 4]);
  });

  test('a token is used to its end while renewal fails, and a rotated key is taken up', async () => {
    const { app, server } = await github();
    const keyFile = path.join(scratchFolder({ key: KEY.pem }), 'key');
    const token = await tokensFrom(server, { keyFile });
    const first = await token();
    app.key = appKey();
    minutesPass(57);
    expect(await token()).toBe(first);
    minutesPass(4);
    await expect(token()).rejects.toThrow(/HTTP 401.*Check the App's ID and key/);
    fs.writeFileSync(keyFile, app.key.pem);
    expect(app.opens(await token(), 'acme/fleet')).toBe(true);
  });

  test('an App that is not installed is named', async () => {
    const token = await tokensFrom((await github(['other'])).server);
    await expect(token()).rejects.toThrow(/HTTP 404.*installed on the repository/);
  });

  test('a deploy repository gets a token of its own, and one on another host gets none', async () => {
    const { app, server } = await github(['acme', 'ops']);
    const flags = { repo: `${server.url}/acme/fleet.git`, githubAppId: APP_ID, githubAppKeyFile: KEY.file };
    const deployTo = async (deployRepo) => (await appTokensOf({ ...flags, deployRepo }, new Redactor())).deploy;
    const token = await (await deployTo(`${server.url}/ops/deploy.git`))();
    expect([app.opens(token, 'ops/deploy'), app.opens(token, 'acme/fleet')]).toEqual([true, false]);
    expect(await deployTo('https://git.example/acme/fleet.git')).toBeUndefined();
  });

  test("berth run fetches, pushes both branches and sets a status with the App's token alone", async () => {
    const { app, server } = await github();
    const repo = scratchRepository(FLEET);
    fs.symlinkSync('.', path.join(path.dirname(repo.bare), 'acme'));
    const intercept = ({ headers }, response) => {
      const [user, token] = atob(headers.authorization?.replace(/^Basic /, '') ?? '').split(':');
      return !(user === 'x-access-token' && app.opens(token, 'acme/fleet')) && response.writeHead(401).end();
    };
    const url = (await serve(repo, { intercept })).url.replace('/fleet.git', '/acme/fleet.git');
    const flags = ['--github-app-id', APP_ID, '--github-app-key-file', KEY.file, '--forge-url', server.url];
    const { status, stderr } = await startDaemon(['--repo', url, '--once', ...flags]).exited;
    expect(status, stderr).toBe(0);
    expect(repo.remote('branch', '--format=%(refname:short)')).toBe('berth/deploy\nberth/status\nmain');
    await until('the status', () => server.statuses.find(({ context }) => context === 'berth/delivery'));
    expect([app.issued.length, stderr.includes('ghs_')]).toEqual([1, false]);
  });
});

const otherKey = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
const fileWith = (key) => path.join(scratchFolder({ key }), 'key');

test.each([
  ['no key', { githubAppKeyFile: undefined }, /go together/],
  ['a name for an ID', { githubAppId: 'my-app' }, /ID is a number/],
  ['another forge', { forge: 'gitlab' }, /no use with --forge gitlab/],
  ['a local repository', { repo: '/srv/fleet.git' }, /is a local path/],
  [
    'the key in place of its file',
    { githubAppKeyFile: KEY.pem },
    /^The GitHub App's key file cannot be read \(\w+\)\.$/,
  ],
  ['a key that is not RSA', { githubAppKeyFile: fileWith(otherKey) }, /not an RSA private key/],
  ['half a key', { githubAppKeyFile: fileWith(KEY.pem.slice(0, 300)) }, /not an RSA private key/],
])('%s is refused at the start', async (_, change, message) => {
  const flags = { repo: 'https://git.example/acme/fleet.git', githubAppId: APP_ID, githubAppKeyFile: KEY.file };
  await expect(appTokensOf({ ...flags, ...change }, new Redactor())).rejects.toThrow(message);
});
