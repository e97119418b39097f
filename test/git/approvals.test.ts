import { expect, test } from 'vitest';
import { scratchRepository } from '../support/files.ts';
import { importCommits, openStore, times } from './support.ts';

const approving = (id) => `Approve hold ${id}\n\nBerth-Approve: ${id}`;

/** A repository that a store follows. `poll` gives the approvals since the poll before. */
async function followed(commits = [{ files: { a: '1' } }]) {
  const repo = scratchRepository();
  importCommits(repo, commits);
  repo.git('pull', 'origin', 'main');
  const store = await openStore(repo.bare);
  let since = await store.fetch('main');
  const poll = async () => {
    const earlier = since;
    since = await store.fetch('main');
    return [...(await store.approvals(since, earlier))].sort();
  };
  return { repo, store, poll };
}

test('a trailer counts as people write it, and once', async () => {
  const { repo, poll } = await followed();
  const messages = [
    'Go\r\n\r\nberth-approve:AAAA0001 \r\nSigned-off-by: Test <test@example.com>\r\n',
    'Go\n\nBerth-Approve: aaaa0002, aaaa0003',
    'Squash (#4)\n\n* Approve hold\n\n* Berth-Approve: aaaa0004\n\n* More',
    'Add Berth-Approve: bbbb0001 to release it\n\n> Berth-Approve: bbbb0002\n# Berth-Approve: bbbb0003',
    'Wrong length\n\nBerth-Approve: bbbb004\nBerth-Approve: bbbb00005',
    'Later',
  ];
  importCommits(
    repo,
    messages.map((message) => ({ message })),
  );
  expect(await poll()).toEqual(['aaaa0001', 'aaaa0002', 'aaaa0003', 'aaaa0004']);
  importCommits(repo, [{}]);
  expect(await poll()).toEqual([]);
});

test.each(['--no-ff', '--squash'])('an approval on a branch survives git merge %s', async (how) => {
  const { repo, poll } = await followed();
  repo.git('switch', '-c', 'topic');
  repo.commit({}, approving('aaaa0001'));
  repo.commit({ b: '1' });
  repo.git('switch', 'main');
  repo.push({ c: '1' }, approving('bbbb0001'));
  await poll();
  repo.git('merge', how, '--no-commit', 'topic');
  repo.git('commit', '--no-edit');
  repo.git('push', 'origin', 'main');
  expect(await poll()).toEqual(['aaaa0001']);
  const fresh = await openStore(repo.bare);
  expect([...(await fresh.approvals(await fresh.fetch('main')))]).toEqual(['aaaa0001']);
});

test('an approval is found under hundreds of commits between two polls', async () => {
  const { repo, poll } = await followed([{ message: approving('bbbb0001') }, ...times(80)]);
  importCommits(repo, [{ message: approving('aaaa0001') }, ...times(300)]);
  expect(await poll()).toEqual(['aaaa0001']);
});

test('a force-push brings its new approvals, and revives no old one', async () => {
  const { repo, poll } = await followed([{}, { message: approving('bbbb0001') }, {}]);
  repo.git('reset', '--hard', 'HEAD~2');
  repo.commit({ other: '1' }, approving('bbbb0001'));
  repo.commit({}, approving('aaaa0001'));
  repo.push({});
  expect(await poll()).toEqual(['aaaa0001']);
});

test('a long-lived branch does not bring back approvals from before the known history', async () => {
  const start = Math.floor(Date.now() / 1000) - 1000;
  const old = times(70, (n) => ({ time: start + n, message: n === 2 ? approving('bbbb0001') : 'Change' }));
  const { repo, poll } = await followed(old);
  repo.git('switch', '-c', 'topic', 'HEAD~65');
  repo.commit({ b: '1' }, approving('aaaa0001'));
  repo.git('switch', 'main');
  repo.git('merge', '--no-edit', 'topic');
  repo.git('push', 'origin', 'main');
  expect(await poll()).toEqual(['aaaa0001']);
});
