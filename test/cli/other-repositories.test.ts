import fs from 'node:fs';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { startDaemon, statusOf } from '../e2e/daemon.ts';
import { cluster, objectsIn, on, weighted } from '../e2e/objects.ts';
import { serve } from '../git/support.ts';
import { scratchFolder, scratchRepository, writeFiles } from '../support/files.ts';
import { run, runJson } from './run.ts';

const web = (namespace, image, name = 'web') => objectsIn(namespace).deployment(name, 1, { image });
const tenant = (name, more) => ({ name, path: `teams/${name}`, namespaces: [name], ...more });
const BROKEN = 'kind: [';
const placed = ({ bindings }) =>
  bindings.filter(({ resource }) => resource.kind === 'Deployment').map(({ resource }) => resource.namespace);

beforeEach(() => void vi.stubEnv('XDG_CACHE_HOME', scratchFolder()));

/** `shop` and `blog` are in the main repository, and `wiki` in its own. */
function fleet({ files = {}, wikiFiles = {}, wikiUrl = (wiki) => wiki.bare } = {}) {
  const wiki = scratchRepository({ 'web.yaml': web('wiki', 'wiki:1'), ...wikiFiles });
  const sources = [tenant('shop'), tenant('blog'), tenant('wiki', { path: undefined, repo: wikiUrl(wiki) })];
  const repo = scratchRepository({
    'berth.yaml': { sources },
    'clusters.yaml': [cluster('ash'), cluster('birch')],
    'teams/shop/web.yaml': web('shop', 'shop:1'),
    'teams/blog/web.yaml': web('blog', 'blog:1'),
    ...files,
  });
  /** Has the real daemon deliver what is pushed, and gives its report. */
  async function deliver() {
    await startDaemon(['--repo', repo.bare, '--deliver', 'git', '--once']).exited;
    repo.git('fetch', '-q');
    return statusOf(repo);
  }
  return { repo, wiki, sources, deliver };
}

describe('an offline command', () => {
  test("fetches a source's repository with its own token, or reads a checkout of it", async () => {
    const { repo, wiki, sources } = fleet();
    const { url } = await serve(wiki, { token: 'wiki-token' });
    repo.commit({ 'berth.yaml': { sources: sources.with(2, { ...sources[2], repo: url }) } });
    const access = scratchFolder({ 'map.yaml': { [url]: 'token' }, token: 'wiki-token' });
    const fetched = await runJson('plan', repo.work, '--source-credentials', `${access}/map.yaml`);
    expect([placed(fetched), fetched.problems]).toEqual([['blog', 'shop', 'wiki'], []]);

    const refused = await run('plan', repo.work, '-o', 'json');
    expect([refused.status, placed(JSON.parse(refused.stdout))]).toEqual([1, ['blog', 'shop']]);
    expect(JSON.parse(refused.stdout).problems).toMatchObject([
      { source: 'wiki', message: expect.stringMatching(/^Cannot fetch/) },
    ]);

    writeFiles(wiki.work, { 'web.yaml': web('wiki', 'wiki:unsaved') });
    const rendered = await run('render', repo.work, '--cluster=ash', `--source-checkout=wiki=${wiki.work}`);
    expect([rendered.status, rendered.stdout]).toEqual([0, expect.stringContaining('wiki:unsaved')]);
    await expect(run('plan', repo.work, `--source-checkout=wikki=${wiki.work}`)).rejects.toThrow('Did you mean wiki?');
    await expect(run('plan', repo.work, '--source-checkout=wiki')).rejects.toThrow('NAME=PATH');
  });

  test('shows everyone else beside a broken tenant, names its source and exits 1', async () => {
    const { repo } = fleet({ wikiFiles: { 'typo.yaml': BROKEN } });
    for (const [args, shown] of [
      [['plan'], 'Deployment shop/web'],
      [['render', '--cluster=ash'], 'shop:1'],
      [['simulate', '--each=cluster'], 'birch'],
      [['explain', 'deploy/web', '-nshop'], 'shop/web'],
      [['explain', 'deploy/web', '-nwiki'], 'may be in a source that cannot be read: wiki'],
      [['diff', '--base=main'], 'No changes, 1 source held back'],
    ]) {
      const { status, stdout, stderr } = await run(...args, repo.work);
      expect([args, status, stdout + stderr]).toEqual([args, 1, expect.stringContaining(shown)]);
      expect(stdout + stderr).toMatch(/typo\.yaml:1 \(source wiki\) /);
    }
  });

  test("makes a trailer in a source's own clone, which may lack the policy", async () => {
    const { wiki } = fleet();
    wiki.git('config', 'user.name', 'Test');
    wiki.git('config', 'user.email', 'test@example.com');
    const { stderr } = await run('rollout', 'retry', 'wiki/careful@wiki', wiki.work);
    await run('approve', '3f9c01ab', wiki.work);
    expect(stderr).toContain('may be in the main repository');
    expect(wiki.git('log', '-2', '--format=%(trailers:separator=)').split('\n')).toEqual([
      'Berth-Approve: 3f9c01ab',
      'Berth-Retry: wiki/careful@wiki',
    ]);
  });
});

describe('a change to the main repository', () => {
  test('meets a broken or lost tenant at its last good commit, and has the ids that the daemon will', async () => {
    const { repo, wiki, deliver } = fleet();
    await deliver();
    repo.push({ 'teams/shop/typo.yaml': BROKEN });
    fs.renameSync(wiki.bare, `${wiki.bare}.away`);
    await deliver();
    const plan = await run('plan', repo.work, '-o', 'json');
    expect(placed(JSON.parse(plan.stdout))).toEqual(['blog', 'shop']);
    expect(plan.stderr).toMatch(/source shop is shown at its last good commit.*\n.*source wiki is left out/);
    const { stdout } = await run('status', repo.work);
    expect(stdout).toMatch(/1 source unread.*1 source refused/);
    expect(stdout).toMatch(/Deployment wiki\/web +wiki +Kept as it was/);

    repo.git('switch', '-qc', 'topic');
    repo.commit({ 'teams/blog/web.yaml': null, 'teams/blog/README.md': 'Gone' });
    const diff = await runJson('diff', repo.work, '--base=main');
    expect(diff).toMatchObject({
      refused: false,
      summary: { errors: 0, removals: 2 },
      heldBack: [
        { source: 'shop', new: false },
        { source: 'wiki', new: false },
      ],
    });
    repo.git('push', '-q', 'origin', 'topic:main');
    const { holds } = await deliver();
    expect(holds).toMatchObject([{ id: diff.holds[0].id, source: 'blog' }]);
  });

  const copy = objectsIn('shop').configMap('settings', { owner: 'root' });
  const { policy } = objectsIn('shop');
  test.each([
    ['its files', { 'teams/shop/typo.yaml': BROKEN }],
    ['its plan', { 'teams/shop/copy.yaml': { ...copy, data: { owner: 'shop' } } }],
  ])('holds back only the tenant in whose %s it makes an error', async (_, mistake) => {
    const { repo } = fleet({ files: { 'settings.yaml': [copy, policy('settings', copy)] } });
    const changes = { 'teams/shop/web.yaml': web('shop', 'shop:2'), 'teams/blog/web.yaml': web('blog', 'blog:2') };
    writeFiles(repo.work, { ...mistake, ...changes });
    const diff = await runJson('diff', repo.work, '--base=main');
    expect(diff).toMatchObject({ refused: false, summary: { errors: 1 }, changes: [{ source: 'blog' }] });
    const { status, stdout } = await run('diff', repo.work, '--base=main');
    expect([status, stdout]).toEqual([1, expect.stringContaining('Its errors hold back only shop.')]);
  });
});

describe("a change to a source's repository", () => {
  const OTHERS = /shop|blog|secret-|teams\//;
  const diffIn = (wiki, root, ...more) =>
    run('diff', wiki.work, '--base=main', '--root', root, '--source=wiki', ...more);

  test("shows nothing of anyone else's, and approves only its own hold", async () => {
    const big = objectsIn('blog').deployment('big', 9, { container: { resources: { requests: { cpu: '4' } } } });
    const small = { ...cluster('ash'), status: { resourceSummary: { allocatable: { cpu: '1', pods: '99' } } } };
    const { repo, wiki, deliver } = fleet({
      files: {
        'clusters.yaml': [small, cluster('birch')],
        'teams/blog/big.yaml': big,
        'unplaced.yaml': objectsIn('ops').configMap('secret-plans'),
      },
    });
    await deliver();
    repo.push({ 'teams/shop/web.yaml': null, 'teams/shop/README.md': 'Gone', 'teams/blog/typo.yaml': BROKEN });
    const [shopHold] = (await deliver()).holds;

    const { policy, deployment } = objectsIn('wiki');
    const grown = deployment('web', 4, { image: 'wiki:2', container: { resources: { requests: { cpu: '1' } } } });
    wiki.git('switch', '-qc', 'topic');
    wiki.commit({ 'web.yaml': [grown, policy('web', grown, { ...on('ash', 'birch', 'cedar'), ...weighted() })] });
    for (const format of ['json', 'markdown']) {
      const { status, stdout } = await diffIn(wiki, repo.work, '-o', format);
      expect([status, stdout]).toEqual([0, expect.not.stringMatching(OTHERS)]);
      expect(stdout).toMatch(/wiki:2.*names the cluster cedar/s);
    }

    wiki.commit({ 'web.yaml': null, 'README.md': 'Gone' }, `Leave\n\nBerth-Approve: ${shopHold.id}`);
    const wipe = JSON.parse((await diffIn(wiki, repo.bare, '-o', 'json')).stdout);
    expect(wipe).toMatchObject({ summary: { changed: 1, removals: 2, errors: 0 }, holds: [{ source: 'wiki' }] });
    wiki.git('push', '-q', 'origin', 'topic:main');
    const { holds } = await deliver();
    expect(holds.map(({ id }) => id).sort()).toEqual([shopHold.id, wipe.holds[0].id].sort());
    expect((await run('status', repo.work)).stdout).toContain(
      `push to main of ${wiki.bare}, or to the main repository`,
    );

    wiki.commit({}, `Approve\n\nBerth-Approve: ${wipe.holds[0].id}`);
    const approved = JSON.parse((await diffIn(wiki, repo.bare, '-o', 'json')).stdout);
    expect([approved.holds, approved.removals.map(({ held }) => held)]).toEqual([[], [false, false]]);
  });

  test('is refused for a clash without naming the file that it clashes with', async () => {
    const { configMap, policy } = objectsIn('wiki');
    const theirs = configMap('settings', { owner: 'root' });
    const { repo, wiki } = fleet({ files: { 'secret-plans.yaml': [theirs, policy('secret-policy', theirs)] } });
    writeFiles(wiki.work, { 'settings.yaml': configMap('settings') });
    const { status, stdout } = await diffIn(wiki, repo.work);
    expect([status, stdout]).toEqual([1, expect.stringMatching(/^1 error: nothing would be delivered/)]);
    expect(stdout).not.toMatch(OTHERS);
  });

  test('shows the stages of its rollout, and the hold of the first', async () => {
    const spec = { stages: [{ name: 'first', clusters: { clusterNames: ['ash'] }, approval: true }, { name: 'rest' }] };
    const careful = objectsIn('wiki').object('berth.dev/v1alpha1', 'RolloutPolicy', 'careful', { spec });
    const { repo, wiki } = fleet({ wikiFiles: { 'careful.yaml': careful } });
    writeFiles(wiki.work, { 'web.yaml': web('wiki', 'wiki:2') });
    expect(JSON.parse((await diffIn(wiki, repo.work, '-o', 'json')).stdout)).toMatchObject({
      rollouts: [{ source: 'wiki', course: 'staged', stages: [{ clusters: ['ash'] }, { clusters: ['birch'] }] }],
      holds: [{ source: 'wiki', isStage: true }],
    });
  });

  test('says what is wrong with --root and --source', async () => {
    const { repo, wiki } = fleet();
    const diff = (...args) => run('diff', wiki.work, '--base=main', ...args);
    await expect(diff('--source=wiki')).rejects.toThrow('--source needs --root');
    await expect(diff('--root', repo.work)).rejects.toThrow('--root needs --source');
    await expect(diff('--root', repo.work, '--source=shop')).rejects.toThrow('"shop" has no repo');
    await expect(diff('--root', repo.work, '--source=wikki')).rejects.toThrow('is not in the berth.yaml in force');
  });
});
