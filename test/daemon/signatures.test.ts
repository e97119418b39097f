import fs from 'node:fs';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { NO_STATE } from '../../src/api/state.ts';
import { Commits } from '../../src/daemon/commits.ts';
import { TrustedSigners } from '../../src/git/signatures/trusted-signers.ts';
import { Reader } from '../../src/source/reader.ts';
import { EVERY_SECOND, problemLike, startDaemon, statusAt, statusWhere } from '../e2e/daemon.ts';
import { cluster, objectsIn } from '../e2e/objects.ts';
import { fileWith, gitAccepts, gnupg, PATH_WITH_SSH, pushSigned, sshKey } from '../git/signers.ts';
import { openStore } from '../git/support.ts';
import { configMap } from '../source/support.ts';
import { runtimeOf } from '../support/clock.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';

beforeEach(() => void vi.stubEnv('PATH', PATH_WITH_SSH));

const gpgKey = gnupg();
const [key, stranger] = [sshKey(), sshKey()];

/** The daemon's way from a repository to the commit in force. `reads` counts the commits that were built. */
async function following({ verifies = true } = {}) {
  const [repo, file] = [scratchRepository({ 'a.yaml': configMap('a') }), fileWith(key.trusted)];
  const world = { repo, file, reads: 0, warnings: [] };
  const log = { info() {}, error() {}, warn: ({ revision }, message) => world.warnings.push([revision, message]) };
  const reader = {
    read(...args) {
      world.reads++;
      return new Reader().read(...args);
    },
  };
  let [dir, store, commits] = [scratchFolder()];
  async function restart(state = {}, { keepsFolder = true, verifies = true, followsRoot = undefined } = {}) {
    await store?.close();
    dir = keepsFolder ? dir : scratchFolder();
    store = await openStore(repo.bare, { dir, signers: verifies ? await TrustedSigners.open(file) : undefined });
    commits = new Commits(store, reader, '.', runtimeOf({ log }), followsRoot);
    await commits.resume({ ...NO_STATE, ...state });
    world.reads = 0;
    return poll();
  }
  async function poll() {
    commits.reconsider();
    await commits.advance(await store.fetch('main'), { refusalOf: async () => [] });
    const { revision, refused, inForce } = commits;
    return { ...inForce, revision, refused: refused?.revision, reason: refused?.problems[0].message };
  }
  const good = pushSigned(repo, verifies ? key : undefined);
  await restart({}, { verifies });
  return Object.assign(world, { good, restart, poll });
}

test('a tip that is not trusted is not read, until its key is', async () => {
  const world = await following();
  const { repo, file, good, poll } = world;
  const unsigned = pushSigned(repo, undefined);
  expect(await poll()).toMatchObject({ revision: good, refused: unsigned, reason: expect.stringMatching(/unsigned/) });
  const foreign = pushSigned(repo, stranger);
  expect((await poll()).reason).toContain(`(unknown key): the SSH key ${stranger.fingerprint}`);
  fs.writeFileSync(file, '');
  expect(await poll()).toMatchObject({ revision: good, reason: expect.stringContaining('The file is empty') });
  expect(world.reads).toBe(1);

  fs.writeFileSync(file, stranger.trusted);
  expect(await poll()).toMatchObject({ revision: foreign, refused: undefined });
});

test('trailers count only from commits that verify', async () => {
  const { repo, poll, warnings } = await following();
  const asking = (n) => `Go\n\nBerth-Approve: aaaa000${n}\nBerth-Abort: shop/p${n}`;
  const commits = [undefined, key, stranger].map((signer, n) => pushSigned(repo, signer, {}, asking(n)));
  pushSigned(repo, key, {}, asking(3));
  const { approvals, directives } = await poll();
  expect(approvals).toEqual(['aaaa0001', 'aaaa0003']);
  expect(directives.map(({ policy }) => policy)).toEqual(['p1', 'p3']);
  pushSigned(repo, key);
  await poll();
  expect(warnings.map(([revision]) => revision)).toEqual([commits[2], commits[0]]);
});

test('a commit that was taken before the flag, or before its key expired, stays in force', async () => {
  const { repo, file, good, restart, poll, warnings } = await following({ verifies: false });
  expect(await restart({ revision: good })).toMatchObject({ revision: good, refused: undefined });
  expect(warnings).toEqual([[good, 'the commit in force would be refused now']]);

  const signed = pushSigned(repo, key);
  await poll();
  fs.writeFileSync(file, `a valid-before="20200101" ${key.pub}`);
  const late = pushSigned(repo, key);
  expect(await restart({ revision: signed })).toMatchObject({ revision: signed, repository: {}, refused: late });
});

test('a state that names an untrusted commit, or approvals that no commit gave, is not believed', async () => {
  const world = await following();
  const { repo, restart, poll } = world;
  const good = pushSigned(repo, key, {}, 'Go\n\nBerth-Approve: aaaa0001');
  await poll();
  const unsigned = pushSigned(repo, undefined);
  const approvals = ['aaaa0001', 'bbbb0001'];

  expect(await restart({ revision: unsigned, approvals })).toMatchObject({ revision: good, approvals: [] });
  const afresh = await restart({ revision: unsigned }, { keepsFolder: false });
  expect([afresh.revision, afresh.refused, world.reads]).toEqual([undefined, unsigned, 0]);
  const honest = await restart({ revision: good, approvals }, { keepsFolder: false });
  expect(honest).toMatchObject({ revision: good, approvals: ['aaaa0001'], refused: unsigned });

  const next = pushSigned(repo, key);
  const unknown = await restart({ revision: '1'.repeat(40), approvals }, { keepsFolder: false });
  expect(unknown).toMatchObject({ revision: next, approvals: [] });
});

test("a tenant in the main repository takes the root's commit with no second look, but not the state's", async () => {
  const world = await following();
  const [claimed, roots] = [pushSigned(world.repo, undefined), pushSigned(world.repo, undefined)];
  const tenant = await world.restart({ revision: claimed }, { followsRoot: { pin: 'shop' } });
  expect([tenant.revision, world.reads]).toEqual([roots, 1]);
});

test('the daemon verifies every repository that it follows, and signs both of its branches', async () => {
  const [pgp, own] = [gpgKey(), sshKey()];
  const web = (namespace, image) => ({ 'web.yaml': objectsIn(namespace).deployment('web', 1, { image }) });
  const [repo, wiki] = [scratchRepository(), scratchRepository()];
  const settings = { sources: [{ name: 'wiki', namespaces: ['wiki'], repo: wiki.bare }] };
  const first = pushSigned(repo, key, { 'berth.yaml': settings, 'clusters.yaml': cluster('ash') });
  const good = pushSigned(wiki, pgp, web('wiki', 'wiki:1'));
  const signers = fileWith(key.trusted + pgp.trusted);
  const flags = ['--repo', repo.bare, '--interval', '300ms', '--signing-key', own.file, ...EVERY_SECOND];
  const daemon = startDaemon([...flags, '--trusted-signers', signers]);
  onTestFinished(daemon.kill);
  const wikiAt = (revision, refused) =>
    statusWhere(
      repo,
      `wiki at ${revision}`,
      ({ sources: [one] }) => one.revision === revision && one.refused === refused,
    );
  const delivered = () => repo.remote('grep', '-h', 'image:', 'berth/deploy');
  await wikiAt(good);

  const foreign = pushSigned(wiki, stranger, web('wiki', 'wiki:2'));
  pushSigned(repo, undefined, { 'clusters.yaml': null });
  await Promise.all([wikiAt(good, foreign), problemLike(repo, /\(unsigned\)/)]);
  const tips = () => repo.remote('rev-parse', 'berth/status', 'berth/deploy');
  const idle = tips();
  await daemon.passes(2);
  expect(tips()).toBe(idle);
  expect(delivered()).toContain('wiki:1');

  fs.appendFileSync(signers, stranger.trusted);
  await Promise.all([wikiAt(foreign), statusAt(repo, first)]);
  expect(delivered()).toContain('wiki:2');
  const made = repo.remote('rev-list', 'berth/status', 'berth/deploy').split('\n');
  expect(made.filter((commit) => !gitAccepts(repo, own, commit))).toEqual([]);

  const { status, stderr } = await startDaemon([...flags, '--trusted-signers', '']).exited;
  expect([status, stderr]).toEqual([2, expect.stringContaining('Cannot use --trusted-signers')]);
});
