import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { parseLocation } from '../../src/git/location.ts';
import { OwnedProcess } from '../../src/sandbox/owned.ts';
import { reservePort } from '../../src/sandbox/ports.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { environment } from '../support/programs.ts';
import { contentsOf, failureOf, openStore } from './support.ts';

const prefix = await environment('shell');
const [SSHD, SSH, KEYGEN] = ['sshd', 'ssh', 'ssh-keygen'].map((name) => path.join(prefix, 'bin', name));

/**
 * As root, sshd confines itself to an empty folder and to the user sshd, which only a system package would make.
 * nss_wrapper shows that user to this one server, so the system gets no new account.
 */
function sshdEnvironment() {
  if (process.getuid() !== 0 || process.platform !== 'linux') return process.env;
  fs.mkdirSync('/var/empty', { recursive: true, mode: 0o755 });
  const accounts = scratchFolder({
    passwd: `${os.userInfo().username}:*:0:0::${scratchFolder()}:/bin/sh\nsshd:*:65534:65534::/var/empty:/bin/false\n`,
    group: 'root:*:0:\nsshd:*:65534:\n',
  });
  return {
    LD_PRELOAD: path.join(prefix, 'lib/libnss_wrapper.so'),
    NSS_WRAPPER_PASSWD: path.join(accounts, 'passwd'),
    NSS_WRAPPER_GROUP: path.join(accounts, 'group'),
  };
}

describe('a real sshd', () => {
  const dir = scratchFolder({ nobody: '' });
  const file = (name) => path.join(dir, name);
  const host = `${os.userInfo().username}@127.0.0.1`;
  let port = 0;
  let stop = async () => {};

  beforeAll(async () => {
    for (const key of ['host', 'user', 'stranger']) {
      execFileSync(KEYGEN, ['-q', '-t', 'ed25519', '-N', '', '-f', file(key)]);
    }
    const claim = await reservePort();
    port = claim.port;
    fs.writeFileSync(file('known'), `[127.0.0.1]:${port} ${fs.readFileSync(file('host.pub'))}`);
    const settings = {
      ListenAddress: `127.0.0.1:${port}`,
      HostKey: file('host'),
      AuthorizedKeysFile: file('user.pub'),
      AuthenticationMethods: 'publickey',
      KexAlgorithms: 'curve25519-sha256',
      StrictModes: 'no',
      PidFile: 'none',
      // Git may be in none of the folders that sshd searches.
      SetEnv: `"PATH=${process.env.PATH}"`,
    };
    const flags = Object.entries(settings).map(([name, value]) => `-o${name}=${value}`);
    const sshd = new OwnedProcess(SSHD, ['-D', '-e', '-f', '/dev/null', ...flags], file('sshd.log'), sshdEnvironment());
    stop = () => sshd.stop().finally(claim.release);
    await sshd.until('sshd', () => fs.readFileSync(file('sshd.log'), 'utf8').includes('Server listening'));
  });
  afterAll(() => stop());
  afterEach(() => vi.unstubAllEnvs());

  const useKeys = (key, known, more = '') =>
    vi.stubEnv(
      'GIT_SSH_COMMAND',
      `'${SSH}' -F /dev/null -i ${file(key)} -o IdentitiesOnly=yes -o UserKnownHostsFile=${file(known)} ${more}`,
    );

  test('serves fetches and pushes, for a path that a shell would act on', async () => {
    useKeys('user', 'known');
    const repo = scratchRepository({ a: '1' });
    const odd = path.join(dir, "it's $HOME; a fleet!.git");
    fs.symlinkSync(repo.bare, odd);
    const store = await openStore(`ssh://${host}:${port}${encodeURI(odd)}`);
    expect(await contentsOf(store.tree(await store.fetch('main')))).toEqual({ a: '1' });
    await store.publish('berth/status', new Map([['README.md', 'hi']]), { message: 'Report', owns: () => true });
    expect(repo.remote('show', 'berth/status:README.md')).toBe('hi');

    useKeys('user', 'known', `-p ${port}`);
    const tip = repo.push({ a: '2' });
    expect(await (await openStore(`${host}:${repo.bare}`)).fetch('main')).toBe(tip);
  });

  test.each([
    ['an unknown host key', 'user', 'nobody', /Host key verification failed/],
    ['a refused key', 'stranger', 'known', /Permission denied/],
    ['a wrong path', 'user', 'known', /does not appear to be a git repository/],
  ])('%s is named, with no prompt', async (_, key, known, cause) => {
    useKeys(key, known);
    const store = await openStore(`ssh://${host}:${port}${file('absent.git')}`);
    expect(await failureOf(store.fetch('main'))).toMatch(cause);
  });
});

test.each([
  ['ssh://-oProxyCommand=x/fleet', /not a valid SSH address/],
  ['git@example.com:-flag', /not a valid SSH address/],
  ['ssh://git:hunter2@example.com/fleet', /with no password/],
  ['https://me:hunter2/x@example.com/fleet', /percent-encoded/],
  ['https://example.com/fleet?token=hunter2', /takes no \? or #/],
  ['https://me:hunter2%@example.com/fleet', /stray %/],
  ['git://hunter2@example.com/fleet', /cannot fetch over git:/],
  [' ', /is empty/],
])('the address %s is refused without being quoted', async (address, cause) => {
  const message = await failureOf((async () => parseLocation(address))());
  expect(message).toMatch(cause);
  expect(message).not.toContain('hunter2');
});
