import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { afterAll } from 'vitest';
import { scratchFolder } from '../support/files.ts';
import { environment } from '../support/programs.ts';

export const SSH_BIN = path.join(await environment('shell'), 'bin');
const GPG_BIN = path.join(await environment('gnupg'), 'bin');
const KEYGEN = path.join(SSH_BIN, 'ssh-keygen');
export const PATH_WITH_SSH = SSH_BIN + path.delimiter + process.env.PATH;

const run = (program, args, options = {}) =>
  execFileSync(program, args, { encoding: 'utf8', stdio: 'pipe', ...options });

export const fileWith = (content) => path.join(scratchFolder({ file: content }), 'file');

/** Commits with real `git commit -S` and pushes, or pushes an unsigned commit for no key. */
export function pushSigned(repo, key, files = {}, message = 'Change', date = undefined) {
  repo.commit(files, message);
  if (key) {
    const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
    const env = { ...process.env, ...(date && { GIT_COMMITTER_DATE: date, GIT_AUTHOR_DATE: date }) };
    const amend = ['commit', '--amend', '--allow-empty', '--no-edit', '-S'];
    run('git', [...identity, ...key.settings, ...amend], { cwd: repo.work, env });
  }
  repo.git('push', '-q', '--force', 'origin', 'HEAD');
  return repo.git('rev-parse', 'HEAD');
}

/** Whether real `git verify-commit` accepts a commit as that key's. */
export const gitAccepts = (repo, key, commit) =>
  spawnSync('git', [...key.settings, 'verify-commit', commit], { cwd: repo.bare }).status === 0;

const asSettings = (values) => Object.entries(values).flatMap(([name, value]) => ['-c', `${name}=${value}`]);

export function sshKey({ type = 'ed25519', passphrase = '' } = {}) {
  const file = path.join(scratchFolder(), 'key');
  run(KEYGEN, ['-q', '-t', type, '-N', passphrase, '-C', 'a comment', '-f', file]);
  const pub = fs.readFileSync(`${file}.pub`, 'utf8').trim();
  const trusted = `test@example.com ${pub}\n`;
  const settingsFor = (key) =>
    asSettings({
      'gpg.format': 'ssh',
      'gpg.ssh.program': KEYGEN,
      'gpg.ssh.allowedSignersFile': fileWith(trusted),
      'user.signingKey': key,
    });
  return {
    file,
    pub,
    trusted,
    secret: fs.readFileSync(file, 'utf8'),
    fingerprint: run(KEYGEN, ['-l', '-f', file]).split(' ')[1],
    settings: settingsFor(file),
    /** The same key, signing with a certificate. */
    certifiedBy(authority, principal, validity = '-1d:+1d') {
      const copy = scratchFolder({ key: fs.readFileSync(file), 'key.pub': pub });
      fs.chmodSync(path.join(copy, 'key'), 0o600);
      run(KEYGEN, ['-s', authority.file, '-I', 'id', '-n', principal, '-V', validity, path.join(copy, 'key.pub')]);
      return { settings: settingsFor(path.join(copy, 'key-cert.pub')) };
    },
  };
}

/** A GnuPG home, whose agent ends with the test file. */
export function gnupg() {
  const home = scratchFolder({ 'gpg-agent.conf': 'disable-scdaemon\ns2k-count 65536\n' });
  afterAll(() => run(path.join(GPG_BIN, 'gpgconf'), ['--homedir', home, '--kill', 'gpg-agent']));
  /** Git takes a program with no arguments. */
  function programWith(flags) {
    const words = [path.join(GPG_BIN, 'gpg'), '--homedir', home, '--batch', '--pinentry-mode=loopback', ...flags];
    const program = fileWith(`#!/bin/sh\nexec ${words.map((word) => `'${word}'`).join(' ')} "$@"\n`);
    fs.chmodSync(program, 0o700);
    return program;
  }
  let count = 0;
  /** With `at`, as YYYYMMDD, GnuPG makes the key and its signatures on that day. */
  return function key({
    algorithm = 'ed25519',
    at = undefined,
    expires = 'never',
    passphrase = '',
    usage = 'sign',
  } = {}) {
    const own = ['--passphrase', passphrase];
    const then = at ? ['--faked-system-time', `${at}T120000!`] : [];
    const [now, past] = [programWith(own), programWith([...own, ...then])];
    const made = ['--status-fd', '1', '--quick-generate-key', `Test ${++count} <test@example.com>`];
    const fingerprint = /KEY_CREATED . (\w+)/.exec(run(past, [...made, algorithm, usage, expires]))[1];
    const settingsWith = (...flags) =>
      asSettings({
        'gpg.format': 'openpgp',
        'gpg.program': programWith([...own, ...then, ...flags]),
        'user.signingKey': fingerprint,
      });
    return {
      fingerprint,
      settings: settingsWith(),
      settingsWith,
      gpg: (args, input = undefined) => run(now, args, { input }),
      /** As GnuPG keeps it, with a colon that guards against its use. */
      revocation: fs
        .readFileSync(path.join(home, 'openpgp-revocs.d', `${fingerprint}.rev`), 'utf8')
        .split('\n:')
        .at(-1),
      get trusted() {
        return run(now, ['--armor', '--export', fingerprint]);
      },
      get secret() {
        return run(now, ['--armor', '--export-secret-keys', fingerprint]);
      },
    };
  };
}
