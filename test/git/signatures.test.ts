import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { openSigningKey } from '../../src/git/signatures/signing-key.ts';
import { TrustedSigners } from '../../src/git/signatures/trusted-signers.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { fileWith, gitAccepts, gnupg, PATH_WITH_SSH, pushSigned, sshKey } from './signers.ts';
import { failureOf, openStore } from './support.ts';

beforeEach(() => void vi.stubEnv('PATH', PATH_WITH_SSH));

const gpgKey = gnupg();
const [ssh, otherSsh, pgp, otherPgp] = [sshKey(), sshKey(), gpgKey(), gpgKey()];
const FORMATS = [
  ['SSH', ssh, otherSsh],
  ['OpenPGP', pgp, otherPgp],
];
const repo = scratchRepository({ a: '1' });

const bytesOf = (commit) => execFileSync('git', ['cat-file', 'commit', commit], { cwd: repo.bare });
const signedBy = (key, date = undefined) => bytesOf(pushSigned(repo, key, {}, 'Änderung\n\ngpgsig in the text', date));
const open = (content) => TrustedSigners.open(fileWith(content));
const distrustOf = async (content, commit) => (await open(content)).distrustOf(commit);
const causeOf = async (content, commit) => (await distrustOf(content, commit))?.cause ?? 'trusted';
const edited = (commit, from, to) => Buffer.from(commit.toString().replace(from, to));
const [bySsh, byPgp] = [signedBy(ssh), signedBy(pgp)];

describe.each(FORMATS)('a commit signed with %s', (_name, key, other) => {
  const commit = key === ssh ? bySsh : byPgp;

  test('is trusted by its key alone, and otherwise names the fingerprint', async () => {
    expect(await causeOf(other.trusted + key.trusted, commit)).toBe('trusted');
    for (const { trusted } of [otherSsh, otherPgp]) {
      const expected = { cause: 'unknown key', detail: expect.stringContaining(key.fingerprint) };
      expect(await distrustOf(trusted, commit)).toEqual(expected);
    }
  });

  test.each([
    ['another tree', /^tree \w+/, `tree ${'1'.repeat(40)}`],
    ['a trailer added', /$/, '\nBerth-Approve: aaaa0001\n'],
    ['a header after the signature', '-----\n\n', `-----\ntree ${'1'.repeat(40)}\n\n`],
    ['a second signature', /gpgsig -.*?END.*?\n/s, '$&$&'],
    ['a damaged signature', /\n [\w+/]{40}/, '\n '],
  ])('is bad with %s', async (_what, from, to) => {
    expect(await causeOf(key.trusted, edited(commit, from, to))).toBe('bad signature');
  });

  test('may be in another encoding, and a merge of a signed tag', async () => {
    const topic = repo.git('commit-tree', '-p', 'HEAD', '-m', 'Topic', 'HEAD^{tree}');
    repo.git(...key.settings, 'tag', '-f', '-s', '-m', 'Release', 'release', topic);
    repo.git('merge', '--no-ff', '--no-commit', 'release');
    const message = fileWith(Buffer.from('Änderung', 'latin1'));
    repo.git(...key.settings, '-c', 'i18n.commitEncoding=latin1', 'commit', '-S', '-F', message);
    repo.git('push', '-q', 'origin', 'HEAD');
    expect(bytesOf('main').toString('latin1')).toMatch(/mergetag.*Änderung/s);
    expect(await causeOf(key.trusted, bytesOf('main'))).toBe('trusted');
  });
});

test('a commit is unsigned, whatever its message holds', async () => {
  const signature = /gpgsig -.*?END.*?\n/s.exec(bySsh.toString())[0];
  const commit = bytesOf(pushSigned(repo, undefined, {}, `Change\n\n${signature}`));
  expect(await causeOf(ssh.trusted, commit)).toBe('unsigned');
});

describe('SSH keys', () => {
  test.each([
    [`a@b,"c d" namespaces="file,git",valid-after="20200101",valid-before="29990101Z" KEY`, 'trusted'],
    ['*@example.com,!bot@example.com KEY', 'trusted'],
    ['KEY', 'trusted'],
    ['old namespaces="file" KEY\nold valid-before="20200101" KEY\nnew KEY', 'trusted'],
    ['a valid-after="29990101" KEY', 'not yet valid'],
    ['a namespaces="file" KEY', 'unfit key'],
    ['a cert-authority KEY', 'unknown key'],
    ['a KEY\n@revoked KEY', 'revoked'],
    ['@revoked * KEY\na KEY', 'revoked'],
    ['@revoked a namespaces="git" KEY', 'revoked'],
    [`# a KEY\nb ${otherSsh.pub} KEY`, 'unknown key'],
  ])('%j makes a commit %s', async (lines, cause) => {
    expect(await causeOf(lines.replaceAll('KEY', ssh.pub), bySsh)).toBe(cause);
  });

  test.each(['rsa', 'ecdsa'])('may be %s', async (type) => {
    const key = sshKey({ type });
    expect(await causeOf(key.trusted, signedBy(key))).toBe('trusted');
  });

  test('expire for a back-dated commit too, which Git accepts', async () => {
    const line = `a valid-before="20210101" ${ssh.pub}\n`;
    const commit = signedBy(ssh, '2020-06-01T00:00:00Z');
    const settings = [...ssh.settings, '-c', `gpg.ssh.allowedSignersFile=${fileWith(line)}`];
    expect(gitAccepts(repo, { settings }, 'main')).toBe(true);
    expect(await distrustOf(line, commit)).toEqual({
      cause: 'expired',
      detail: `the SSH key ${ssh.fingerprint} has expired`,
    });
  });

  test('are trusted through an authority, for its names and while the certificate lasts', async () => {
    const authority = `*@example.com cert-authority ${otherSsh.pub}\n`;
    const commit = signedBy(ssh.certifiedBy(otherSsh, 'x,dev@example.com'));
    const old = signedBy(ssh.certifiedBy(otherSsh, 'dev@example.com', '20200101:20210101'), '2020-06-01T00:00:00Z');
    expect(await causeOf(authority, commit)).toBe('trusted');
    expect(await causeOf(authority, old)).toBe('expired');
    expect(await causeOf(authority, signedBy(ssh.certifiedBy(otherSsh, 'dev@example.org')))).toBe('unknown key');
    for (const { pub } of [ssh, otherSsh]) expect(await causeOf(`${authority}@revoked ${pub}`, commit)).toBe('revoked');
  });
});

describe('OpenPGP keys', () => {
  test.each(['rsa2048', 'nistp256'])('may be %s', async (algorithm) => {
    const key = gpgKey({ algorithm });
    expect(await causeOf(key.trusted, signedBy(key))).toBe('trusted');
  });

  test('expire for a back-dated signature too, until their life is extended', async () => {
    const key = gpgKey({ at: '20200101', expires: '1y' });
    const [commit, before] = [signedBy(key, '2020-01-01T12:00:00Z'), key.trusted];
    expect(await distrustOf(before, commit)).toEqual({
      cause: 'expired',
      detail: `the OpenPGP key ${key.fingerprint} has expired`,
    });
    key.gpg(['--quick-set-expire', key.fingerprint, '1y']);
    expect(await causeOf(key.trusted, commit)).toBe('trusted');
    expect(await causeOf(before + key.trusted, commit)).toBe('trusted');
  });

  test('are revoked by a certificate or a new export, in any order', async () => {
    const key = gpgKey();
    const [commit, before] = [signedBy(key), key.trusted];
    key.gpg(['--import'], key.revocation);
    for (const revoked of [key.revocation, key.trusted]) {
      expect(await causeOf(before + revoked, commit)).toBe('revoked');
      expect(await causeOf(revoked + before, commit)).toBe('revoked');
    }
    expect(await causeOf(pgp.trusted + key.revocation, byPgp)).toBe('trusted');
  });

  test('sign by a subkey, whose retirement covers what it signed before', async () => {
    const key = gpgKey({ at: '20200101', usage: 'cert' });
    key.gpg(['--faked-system-time', '20200101T120000!', '--quick-add-key', key.fingerprint, 'ed25519', 'sign']);
    const [commit, before] = [signedBy(key), key.trusted];
    expect(await causeOf(before, commit)).toBe('trusted');
    key.gpg(['--command-fd', '0', '--edit-key', key.fingerprint], 'key 1\nrevkey\ny\n3\n\ny\nsave\n');
    expect(await causeOf(key.trusted, commit)).toBe('revoked');
    expect(await causeOf(before + key.trusted, commit)).toBe('revoked');
  });

  test('may sign by a clock that is ahead, but not with SHA-1', async () => {
    const ahead = pgp.settingsWith('--faked-system-time', `${Math.floor(Date.now() / 1000) + 3600}`);
    expect(await causeOf(pgp.trusted, signedBy({ settings: ahead }))).toBe('trusted');
    const key = gpgKey({ algorithm: 'rsa2048' });
    const weak = signedBy({ settings: key.settingsWith('--digest-algo', 'SHA1') });
    expect(await distrustOf(key.trusted, weak)).toMatchObject({ detail: expect.stringContaining('weak hash') });
  });
});

describe('the file of signers', () => {
  const both = `# The team\n\n${ssh.trusted}${pgp.trusted}`;

  test.each([
    ['as it is', both],
    ['from Windows', `\uFEFF${both.replaceAll('\n', '\r\n')}`],
    ['in UTF-16', Buffer.from(`\uFEFF${both}`, 'utf16le')],
    ['indented', both.replace(/^/gm, '\t ')],
    ['joined with no line breaks', [otherPgp, pgp, ssh].map(({ trusted }) => trusted.trim()).join('')],
    ['with two keys in a block', ssh.trusted + pgp.gpg(['-a', '--export', otherPgp.fingerprint, pgp.fingerprint])],
    ['with a listing above a key', pgp.gpg(['--list-sigs', pgp.fingerprint]) + both],
  ])('is read %s', async (_how, content) => {
    const signers = await open(content);
    expect([await signers.distrustOf(bySsh), await signers.distrustOf(byPgp)]).toEqual([undefined, undefined]);
  });

  test('does not trust a block that is commented out', async () => {
    expect(await causeOf(ssh.trusted + pgp.trusted.replace(/^/gm, '# '), byPgp)).toBe('unknown key');
  });

  test.each([
    ['nothing', ' \n', 'is empty'],
    ['only comments', '# Nobody yet\n', 'has no key'],
    ['a stray line', `${ssh.trusted}hunter2\n`, 'Line 2 is not'],
    ['a mistyped marker', `@revoke ${ssh.pub}`, 'Line 1 is not'],
    ['a marker with no @', `revoked ${ssh.pub}`, 'Line 1 has to start with a name'],
    ['an option with no name', `valid-before="20200101" ${ssh.pub}`, 'Line 1 has to start with a name'],
    ['a date with dashes', `a valid-before="2020-01-01" ${ssh.pub}`, 'Line 1 has an option'],
    ['a cut SSH key', `${ssh.trusted}a ${otherSsh.pub.slice(0, 60)}`, 'key on line 2 is damaged'],
    ['a cut OpenPGP key', `\n${pgp.trusted.slice(0, 200)}`, 'key on line 2 has no END'],
    ['a damaged OpenPGP key', pgp.trusted.replace(/\n\n.*\n/, '\n\n'), 'key on line 1 is damaged'],
    ['a kind of key that the library lacks', gpgKey({ algorithm: 'ed448' }).trusted, 'Ed448'],
    ['a private SSH key', ssh.secret, 'Line 1 starts a private key'],
    ['a private OpenPGP key', pgp.secret, 'Line 1 starts a private key'],
  ])('is refused with %s', async (_what, content, message) => {
    const failure = await failureOf(open(content));
    expect(failure).toMatch(/^Cannot use --trusted-signers /);
    expect(failure).toContain(message);
    expect(failure).not.toContain('hunter2');
  });

  test('is read again on each use, and trusts nobody while it is gone', async () => {
    const file = fileWith(otherSsh.trusted);
    const signers = await TrustedSigners.open(file);
    fs.writeFileSync(file, ssh.trusted);
    expect(await signers.distrustOf(bySsh)).toBeUndefined();
    fs.rmSync(file);
    expect(await failureOf(signers.distrustOf(bySsh))).toContain('no such file');
    expect(await failureOf(TrustedSigners.open(file))).toContain('no such file');
  });

  test('needs ssh-keygen only for SSH', async () => {
    const { trusted } = pgp;
    vi.stubEnv('PATH', scratchFolder());
    expect(await failureOf(open(ssh.trusted))).toContain('The ssh-keygen command is needed');
    expect(await causeOf(trusted, byPgp)).toBe('trusted');
  });
});

describe('a signing key', () => {
  const publish = (store, text) =>
    store.publish('out', new Map([['a', text]]), { message: 'Bericht ü', owns: () => true });

  test.each(FORMATS)('of %s makes commits that Git verifies, and only for a change', async (_name, key, other) => {
    const target = scratchRepository({ a: '1' });
    // As a Secret often has it: readable by all, and pasted from Windows with no last line break.
    const file = fileWith(key.secret.trim().replaceAll('\n', '\r\n'));
    const store = await openStore(target.bare, { sign: await openSigningKey(file) });
    const { tip } = await publish(store, '1');
    expect(gitAccepts(target, key, tip)).toBe(true);
    expect(await publish(store, '1')).toEqual({ tip, committed: false });

    fs.writeFileSync(file, other.secret);
    const next = await store.edit('out', tip, new Map([['b', '2']]), 'Place\n\nSource-Revision: 1\n');
    expect(gitAccepts(target, other, next)).toBe(true);
    expect(
      await (await open(other.trusted)).distrustOf(
        execFileSync('git', ['cat-file', 'commit', next], { cwd: target.bare }),
      ),
    ).toBeUndefined();
    expect(await store.commitMessage(next)).toBe('Place\n\nSource-Revision: 1\n');
    target.remote('fsck', '--strict');

    fs.rmSync(file);
    expect(await failureOf(publish(store, '3'))).toContain('Cannot use --signing-key');
    expect(target.remote('rev-parse', 'out')).toBe(next);
  });

  test.each([
    ['an SSH key with a passphrase', () => sshKey({ passphrase: 'secret words' }).secret, 'has a passphrase'],
    ['an OpenPGP key with a passphrase', () => gpgKey({ passphrase: 'secret words' }).secret, 'has a passphrase'],
    ['a public SSH key', () => ssh.pub, 'has no private key'],
    ['a public OpenPGP key', () => pgp.trusted, 'has no private key'],
    ['a damaged key', () => ssh.secret.replace(/\n.*\n/, '\n'), 'ssh-keygen cannot sign'],
    ['two keys', () => pgp.secret + otherPgp.secret, 'exactly one key'],
    ['an expired key', () => gpgKey({ at: '20200101', expires: '1y' }).secret, 'expired'],
  ])('cannot be %s', async (_what, content, message) => {
    expect(await failureOf(openSigningKey(fileWith(content())))).toContain(message);
  });
});
