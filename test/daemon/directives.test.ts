import { expect, test } from 'vitest';
import { rolloutName } from '../../src/api/rollout-record.ts';
import { NO_STATE } from '../../src/api/state.ts';
import { Commits } from '../../src/daemon/commits.ts';
import { openCheckout } from '../../src/git/checkout.ts';
import { unspentDirectives } from '../../src/reconcile/directives.ts';
import { Reader } from '../../src/source/reader.ts';
import { importCommits, openStore, times } from '../git/support.ts';
import { configMap } from '../source/support.ts';
import { runtimeOf } from '../support/clock.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';

const retry = (name) => `Go\n\nBerth-Retry: shop/${name}`;
const words = (directives = []) => directives.map((one) => `${one.verb} ${rolloutName(one)}`);

/** The daemon's way from a repository to a pass. `pass` gives what the pass would act on, and saves its state. */
async function following(repo = scratchRepository({ 'a.yaml': configMap('a') })) {
  const warnings = [];
  const log = { info() {}, error() {}, warn: ({ trailer }) => warnings.push(trailer) };
  let [dir, state, store, commits] = [scratchFolder(), NO_STATE];
  async function restart({ keepsFolder = true, stored = state } = {}) {
    await store?.close();
    [dir, state] = [keepsFolder ? dir : scratchFolder(), stored];
    store = await openStore(repo.bare, { dir });
    commits = new Commits(store, new Reader(), '.', runtimeOf({ log }));
    await commits.resume(state);
  }
  async function build() {
    await commits.advance(await store.fetch('main'), { refusalOf: async () => [] });
    return commits.inForce;
  }
  function pass(commit, { fails = false, recorded = false } = {}) {
    const acted = commit.revision === state.revision ? [] : unspentDirectives(commit, state);
    state = { ...state, revision: commit.revision, since: Date.now() };
    if (!fails) commits.passed(commit, recorded);
    return words(acted);
  }
  const poll = async () => pass(await build());
  await restart();
  return { repo, restart, build, pass, poll, warnings, first: await poll() };
}

test('trailers count as people write them, oldest first, with their author', async () => {
  const { repo, build, warnings } = await following();
  const messages = [
    'Go\r\n\r\nberth-abort:Shop/Careful \r\nSigned-off-by: Test <test@example.com>\r\n',
    'Go\n\nBerth-Retry: shop/a.b@eu.prod, shop/c\nBerth-Expedite: shop/d but not shop/e',
    'Squash (#4)\n\n* Retry\n\n* Berth-Retry: shop/f\n\n* More',
    'Add Berth-Retry: shop/no to retry\n\n> Berth-Abort: shop/no\nBerth-Abort: careful\nBerth-Abort:\nshop/no',
  ];
  importCommits(
    repo,
    messages.map((message) => ({ message })),
  );
  const { directives } = await build();
  expect(words(directives)).toEqual([
    'abort shop/careful',
    'retry shop/a.b@eu.prod',
    'retry shop/c',
    'expedite shop/d',
    'retry shop/f',
  ]);
  expect(directives[0]).toEqual({ verb: 'abort', namespace: 'shop', policy: 'careful', by: 'Test <test@example.com>' });
  expect(warnings).toEqual(['Berth-Abort: careful', 'Berth-Abort:']);
});

test('the author is named, and not the committer', async () => {
  const { repo, build } = await following();
  repo.git('commit', '--allow-empty', '--author', 'Ön Call <call@example.com>', '-m', retry('a'));
  repo.push({});
  expect((await build()).directives[0].by).toBe('Ön Call <call@example.com>');
});

test('a trailer counts once, and again on a new commit', async () => {
  const { repo, poll } = await following();
  repo.push({}, retry('a'));
  expect([await poll(), await poll()]).toEqual([['retry shop/a'], []]);
  repo.push({});
  expect(await poll()).toEqual([]);
  repo.push({}, retry('a'));
  expect(await poll()).toEqual(['retry shop/a']);
});

test.each(['--no-ff', '--squash'])('a preview and the daemon both find what git merge %s brings', async (how) => {
  const { repo, poll } = await following();
  repo.git('switch', '-c', 'topic');
  repo.commit({}, retry('a'));
  repo.commit({ b: '1' });
  repo.git('switch', 'main');
  repo.push({ c: '1' }, retry('spent'));
  await poll();
  repo.commit({}, retry('first'));
  const checkout = await openCheckout(repo.work);
  expect(words((await checkout.mergedTree('main', 'topic')).directives)).toEqual(['retry shop/a']);
  expect((await checkout.mergedTree('main', 'main~1')).directives).toEqual([]);
  repo.git('merge', how, '--no-commit', 'topic');
  repo.git('commit', '--no-edit');
  repo.git('push', 'origin', 'main');
  expect(await poll()).toEqual(['retry shop/first', 'retry shop/a']);
  expect((await following(repo)).first).toEqual(['retry shop/a']);
});

test.each([
  ['an amended commit', ({ git }) => git('commit', '--amend', '--allow-empty', '-m', `${retry('b')}\nMore: text`), []],
  ['a step back', ({ git }) => git('reset', '--hard', 'HEAD~'), []],
  [
    'a squash, and a new commit',
    ({ git, commit }) => {
      git('reset', '--hard', 'HEAD~2');
      commit({}, `${retry('a')}\n\n${retry('b')}`);
      commit({}, retry('a'));
    },
    ['retry shop/a'],
  ],
  [
    'a new commit with the trailer of one that stays',
    ({ git, commit }) => {
      git('reset', '--hard', 'HEAD~');
      commit({}, retry('a'));
    },
    ['retry shop/a'],
  ],
])('a force-push of %s replays nothing', async (_, rewrite, expected) => {
  const { repo, poll } = await following();
  repo.commit({}, retry('a'));
  repo.push({}, retry('b'));
  await poll();
  rewrite(repo);
  repo.git('push', '--force', 'origin', 'main');
  expect(await poll()).toEqual(expected);
});

test('trailers wait through refused commits, and through commits that no pass has saved', async () => {
  const { repo, build, poll } = await following();
  repo.push({}, retry('a'));
  await build();
  const refused = repo.push({ 'a.yaml': configMap('No Name') }, retry('b'));
  expect((await build()).revision).not.toBe(refused);
  repo.push({ 'a.yaml': configMap('a') });
  await build();
  repo.push({}, retry('c'));
  expect(await poll()).toEqual(['retry shop/a', 'retry shop/b', 'retry shop/c']);
  repo.push({});
  expect((await build()).directives).toEqual([]);
});

test.each([false, true])(
  'a pass that saves while the next commit is built spends its own; it fails: %s',
  async (fails) => {
    const { repo, build, pass, poll } = await following();
    repo.push({}, retry('a'));
    const earlier = await build();
    repo.push({}, retry('b'));
    const later = await build();
    expect([pass(earlier, { fails }), pass(later, { fails })]).toEqual([['retry shop/a'], ['retry shop/b']]);
    repo.push({});
    expect(await poll()).toEqual([]);
  },
);

test.each([true, false])(
  'a restart replays nothing and loses nothing; it keeps its folder: %s',
  async (keepsFolder) => {
    const { repo, build, poll, restart } = await following();
    repo.push({}, retry('a'));
    await poll();
    await restart({ keepsFolder });
    expect(await poll()).toEqual([]);

    repo.git('commit', '--amend', '--allow-empty', '-m', `${retry('a')}\nMore: text`);
    repo.git('push', '--force', 'origin', 'main');
    await restart({ keepsFolder });
    expect(await poll()).toEqual([]);

    repo.push({}, retry('b'));
    await build();
    repo.push({});
    await restart({ keepsFolder });
    expect(await poll()).toEqual(['retry shop/b']);
  },
);

test.each([true, false])("with nothing stored, only head's own count; it keeps its folder: %s", async (keepsFolder) => {
  const { repo, poll, restart } = await following();
  importCommits(repo, [{ message: retry('old') }, { message: retry('own') }]);
  await restart({ keepsFolder, stored: NO_STATE });
  expect(await poll()).toEqual(['retry shop/own']);
  importCommits(repo, [{ message: retry('deep') }, ...times(80)]);
  expect(await poll()).toEqual(['retry shop/deep']);
});

test('a commit comes with the last one that was recorded', async () => {
  const { repo, build, pass } = await following();
  repo.push({ 'a.yaml': configMap('b') });
  const plain = await build();
  pass(plain, { recorded: true });
  const policy = { apiVersion: 'berth.dev/v1alpha1', kind: 'ClusterRolloutPolicy', metadata: { name: 'careful' } };
  repo.push({ 'policy.yaml': { ...policy, spec: { stages: [{ name: 'all' }] } } });
  expect((await build()).previous?.objects).toEqual(plain.repository.objects);
});
