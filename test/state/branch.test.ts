import { expect, onTestFinished, test } from 'vitest';
import { DEFAULT_CONFIG } from '../../src/api/config.ts';
import { openDelivery } from '../../src/deliver/open.ts';
import { recordingWriter } from '../../src/lib/writer.ts';
import { StatusBranch } from '../../src/state/status-branch.ts';
import { openStore } from '../git/support.ts';
import { runtimeOf } from '../support/clock.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { digestsIn, recorderOf, versionOf } from './fixtures.ts';

const [a, b] = [versionOf('a'), versionOf('b')];

/** `--deliver git` with no hub, from an empty state folder. */
async function start({ bare }, { installation = 'test', ...parts } = {}) {
  // As in the daemon, the store is read before the installation is known.
  let id = '';
  const runtime = runtimeOf({ installation: () => id, ...parts });
  const status = new StatusBranch(await openStore(bare), 'status', runtime);
  const options = { mode: 'git', stateDir: scratchFolder(), deployRemote: { url: bare }, deployBranch: 'deploy' };
  const { store, delivery } = await openDelivery(options, status, runtime);
  const [branch] = delivery.parts;
  onTestFinished(() => branch.stop());
  const first = await store.read();
  id = installation;
  const observe = () => delivery.observe({ repository: { config: DEFAULT_CONFIG } }, first);
  const record = recorderOf(runtime, store);
  return { runtime, store, branch, first, observe, record: (...args) => observe().then(() => record(...args)) };
}

function editDeployBranch(repo, files, message = 'Edit') {
  repo.git('fetch', '-q');
  repo.git('checkout', '-q', '-B', 'deploy', 'origin/deploy');
  repo.push(files, message);
}

test('versions go to the deploy branch, outlast a restart, and go when no record names them', async () => {
  const repo = scratchRepository({ 'README.md': 'Fleet' });
  const files = () => repo.remote('ls-tree', '-r', '--name-only', 'deploy');
  expect((await (await start(repo)).record({ a, b })).versions.get('b')).toBe(b);
  expect(files()).toBe('.berth/versions/a\n.berth/versions/b');
  expect(repo.remote('log', '-p', 'status')).not.toContain('password');
  editDeployBranch(repo, { 'NOTES.md': 'Ours' }, 'Place\n\nSource-Revision: r0');

  const { first, runtime, record } = await start(repo);
  expect(Object.fromEntries(first.versions)).toEqual({ a, b });
  expect(runtime.redactor.text('quoting password-of-a')).toBe('quoting [redacted]');
  const tips = repo.remote('rev-parse', 'deploy', 'status');
  expect((await record({ a, b })).versions).toBe(first.versions);
  expect(repo.remote('rev-parse', 'deploy', 'status')).toBe(tips);

  expect((await record({ b })).versions.get('b')).toBe(first.versions.get('b'));
  expect(files()).toBe('.berth/versions/b\nNOTES.md');
  expect(repo.remote('log', '-1', '--format=%B', 'deploy')).toMatch(
    /^Source-Revision: r0\n.*\nBerth-Installation: test$/m,
  );
  await expect((await start(repo, { installation: 'other' })).observe()).rejects.toThrow('the installation test');
});

test.each([
  ['edited', (text) => text.replace('password-of-a', 'another')],
  ['cut short', (text) => text.slice(0, 50)],
  ['newer', (text) => text.replace('"format":2', '"format":3')],
  ["another version's", (text) => text.replace('"digest":"a"', '"digest":"b"')],
  ['deleted', () => null],
])('a file that is %s is absent, and is written again', async (_, damage) => {
  const repo = scratchRepository({ 'README.md': 'Fleet' });
  const { record, branch, observe, store } = await start(repo);
  await record({ a, b });
  const text = repo.remote('show', 'deploy:.berth/versions/a');
  editDeployBranch(repo, { '.berth/versions/a': damage(text) });
  branch.resync();
  await observe();
  expect(digestsIn(await store.read())).toEqual(['b']);
  expect(digestsIn(await record({ a, b }))).toEqual(['a', 'b']);
  expect(repo.remote('show', 'deploy:.berth/versions/a')).toBe(text);
});

test('a version with decrypted values is refused, and a dry run pushes none', async () => {
  const repo = scratchRepository({ 'README.md': 'Fleet' });
  const opened = versionOf('a', undefined, { encrypted: [{ file: 'login.yaml', plain: ['password-of-a'] }] });
  await expect((await start(repo)).record({ a: opened })).rejects.toThrow('decrypted from login.yaml');
  const { record } = await start(repo, { writer: recordingWriter(() => {}) });
  expect(digestsIn(await record({ a }))).toEqual(['a']);
  expect(digestsIn(await record({ b }))).toEqual(['b']);
  expect(repo.remote('branch', '--format=%(refname:short)')).toBe('main');
});
