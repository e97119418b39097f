import { describe, expect, test } from 'vitest';
import { parseState } from '../../src/api/state.ts';
import { Metrics } from '../../src/daemon/metrics.ts';
import { Progress } from '../../src/daemon/progress.ts';
import { DeliveryStatuses } from '../../src/preview/delivery.ts';
import { deliveryStatusOf } from '../../src/report/delivery-status.ts';
import { objectStateOf } from '../../src/report/health.ts';
import { statusCommitMessage } from '../../src/report/status-commit.ts';
import { statusFiles } from '../../src/report/status-files.ts';
import { parseStatus } from '../../src/report/status-format.ts';
import { publish, run, runJson } from '../cli/run.ts';
import { manualClock, runtimeOf } from '../support/clock.ts';
import { scratchRepository } from '../support/files.ts';
import { CLUSTERS, deployment, many, REVISION, reportOf, webPolicy } from './fixtures.ts';
import { detailsText, fleetPage } from './page-data.ts';

const OBJECTS = [...CLUSTERS, deployment('web'), webPolicy()];
const PLAIN = reportOf(OBJECTS, { mode: 'git' });
const OLDER = 'a'.repeat(40);

const rollout = (state, rest = {}) => ({
  policy: 'careful',
  namespace: 'shop',
  revision: REVISION,
  version: 'new',
  state,
  stage: state === 'Complete' ? undefined : 'wave-1',
  message: 'Its message.',
  stages: [
    { name: 'wave-1', state: 'Current', clusters: ['ash'], updated: ['ash'] },
    { name: 'wave-2', state: 'Pending', clusters: ['birch', 'cedar'], updated: [] },
  ],
  ...rest,
});
const RECORD = {
  policy: 'careful',
  namespace: 'shop',
  target: 'new',
  stable: 'old',
  versions: { old: 'd1', new: 'd2' },
  clusters: { new: ['ash'] },
  timers: { ash: { goodSince: 1 } },
};
const having = (...rollouts) => ({ ...PLAIN, rollouts });

/** The report while `web` is only on these of its clusters. */
function staged(...names) {
  const [{ metadata, spec, ...binding }] = PLAIN.live.bindings;
  const annotations = {
    ...metadata.annotations,
    'berth.dev/rollout': 'shop/careful',
    'berth.dev/behind': 'true',
    'berth.dev/planned': JSON.stringify(spec.clusters),
  };
  const clusters = spec.clusters.filter(({ name }) => names.includes(name));
  const bindings = [{ ...binding, metadata: { ...metadata, annotations }, spec: { ...spec, clusters } }];
  return {
    ...having(rollout('Progressing')),
    state: { ...PLAIN.state, rollouts: [RECORD] },
    live: { ...PLAIN.live, bindings },
  };
}

describe('the status branch', () => {
  test('status.json always has rollouts, and one without them is read', () => {
    const textOf = (report) => statusFiles(report).get('status.json');
    const rollouts = [
      rollout('Halted', { message: 'A "quote", $& and\na line.' }),
      rollout('Complete', { stages: [] }),
    ];
    expect(parseStatus(textOf(having(...rollouts))).rollouts).toEqual(rollouts);
    const { rollouts: none, ...older } = JSON.parse(textOf(PLAIN));
    expect([none, parseStatus(JSON.stringify(older)).revision]).toEqual([[], REVISION]);
  });

  test('state.json has a line for each list and timer, whatever the order of the keys', () => {
    const textOf = (record) =>
      statusFiles({ ...PLAIN, state: { ...PLAIN.state, rollouts: [record] } }).get('state.json');
    const text = textOf(RECORD);
    expect(parseState('state.json', () => JSON.parse(text)).rollouts).toEqual([RECORD]);
    expect(text).toContain('\n        "new": ["ash"]\n');
    expect(text).toContain('\n        "ash": {"goodSince": 1}\n');
    expect(textOf({ timers: undefined, ...RECORD, versions: { new: 'd2', old: 'd1' } })).toBe(text);
  });

  test('the commit message tells each change of state or stage, and no other', () => {
    const messageOf = (before, after) => statusCommitMessage({ ...PLAIN.live, rollouts: before }, having(...after));
    expect(messageOf([rollout('Progressing')], [rollout('RolledBack', { expeditedBy: 'ops' })])).toMatch(
      /^Rollout shop\/careful is rolled back at stage wave-1\n\n- .*: Its message. \(expedited by ops\)\n/,
    );
    expect(messageOf([rollout('Waiting')], [rollout('Waiting', { message: 'Other.' })])).toMatch(/^Update the report/);
    expect(messageOf([], [rollout('Complete')])).toMatch(/^Update the report/);
    const before = staged('ash');
    expect(statusCommitMessage({ ...before.live, rollouts: before.rollouts }, staged('ash', 'birch'))).toContain(
      '- Place Deployment shop/web: ash 2, birch 2 (by its rollout)',
    );
  });
});

describe('for people', () => {
  function published(report) {
    const repository = scratchRepository({ 'fleet.yaml': OBJECTS });
    publish(repository, report);
    return repository.work;
  }

  test('berth status puts what failed first, with the command to retry, and --check fails', async () => {
    const work = published(
      having(
        rollout('Complete', { policy: 'a' }),
        rollout('Waiting', { policy: 'b' }),
        rollout('Halted', { source: "it's" }),
      ),
    );
    const { status, stdout } = await run('status', work);
    expect(stdout).toContain('1 rollout halted · 1 rollout under way');
    expect(stdout).toMatch(/^shop\/careful@it's +Halted +01234567 +wave-1 \(1 of 2\) +ash +1 of 3: ash +Its message/m);
    expect(stdout).toMatch(/Halted.*shop\/b +Waiting.*What runs where.*shop\/a +Complete/s);
    expect(stdout).toContain(String.raw`berth rollout retry 'shop/careful@it'\''s' --push`);
    expect([status, (await run('status', work, '--check')).status]).toEqual([0, 1]);
    expect((await run('status', published(having(rollout('Waiting'))), '--check')).status).toBe(0);
  });

  test('a message stays text in the README and on the page', async () => {
    const report = having(rollout('Halted', { message: '<img src=x> [a](b)' }));
    const [readme, page] = [statusFiles(report).get('README.md'), await fleetPage(report)];
    for (const text of [readme, page]) expect(text).toContain('berth rollout retry shop/careful --push');
    expect(readme).toContain('`<img` `src=x>` `[a](b)`');
    expect(page).not.toContain('<img');
  });

  test('an object that no version has yet is not rolled out, which needs no attention', () => {
    const readme = statusFiles(staged()).get('README.md');
    expect(readme).toContain('Not rolled out');
    expect(readme).not.toMatch(/not known|attention/i);
    expect(objectStateOf(staged('ash').live.bindings[0]).state).toBe('healthy');
  });

  test('berth explain and the page name the rollout, and the clusters that are behind', async () => {
    const report = staged('ash', 'birch');
    const work = published(report);
    expect((await run('explain', 'deploy/web', work)).stdout.replace(/\s+/g, ' ')).toContain(
      'rolled out by shop/careful. An older version is still on birch. It is not on cedar,',
    );
    expect((await runJson('explain', 'deploy/web', work)).rollout).toEqual({
      names: ['shop/careful'],
      behind: true,
      older: ['birch'],
      lacking: ['cedar'],
    });
    expect(detailsText(report, report.plan.bindings[0].key)).toMatch(
      /ash +Git's +app:1\nbirch +The last complete one.*An older version is still on birch/s,
    );
  });
});

describe('the commit status', () => {
  const holds = [{ id: 'abc', reason: '', items: [] }];
  const waiting = { ...staged('ash').live.bindings[0] };
  const changes = { bindings: [{ record: waiting, waitingFor: 'its rollout' }] };

  test.each([
    [having(rollout('Progressing')), 'pending', 'Rollout shop/careful: at stage wave-1.'],
    [
      having(rollout('Waiting', { revision: OLDER }), rollout('Waiting', { stage: 'eu' })),
      'pending',
      '2 rollouts: at stage eu, wave-1.',
    ],
    [
      { ...having(rollout('Waiting')), holds },
      'pending',
      'Rollout shop/careful: at stage wave-1. Waiting for approval: abc.',
    ],
    [
      having(rollout('Waiting'), rollout('Halted')),
      'failure',
      'Rollout shop/careful is halted at stage wave-1: Its message.',
    ],
    [having(rollout('Complete')), 'success', 'Committed to the deploy branch.'],
    [
      { ...having(rollout('RolledBack', { revision: OLDER })), changes },
      'success',
      'Committed to the deploy branch. From an earlier commit, shop/careful is rolled back at stage wave-1.',
    ],
  ])('%#', (report, state, description) => {
    expect(deliveryStatusOf(report)).toEqual({ state, description });
  });

  test('follows each stage, and ends on the commit that brought the version', async () => {
    const clock = manualClock();
    const sent = [];
    const statuses = new DeliveryStatuses(clock, async (revision, { state }) => sent.push(`${revision[0]} ${state}`));
    const hooks = { reportDelivery: (...args) => statuses.report(...args) };
    const runtime = runtimeOf({ clock });
    let report;
    const progress = new Progress(
      runtime,
      { ...runtime, hooks, fetcher: { head: { revision: 'later' } } },
      () => report,
    );
    for (const [revision, state, stage] of [
      [OLDER, 'Progressing', 'wave-1'],
      [OLDER, 'Waiting', 'wave-1'],
      [OLDER, 'Progressing', 'wave-2'],
      [REVISION, 'Progressing', 'wave-2'],
      [REVISION, 'RolledBack', 'wave-2'],
    ]) {
      report = { ...having(rollout(state, { revision: OLDER, stage })), revision };
      progress.wake();
      await clock.advance(100);
    }
    expect(sent).toEqual(['a pending', 'a pending', '0 pending', 'a failure', '0 success']);
  });
});

test('metrics count every rollout, and give the worst hundred a series', async () => {
  const metrics = new Metrics();
  const rollouts = [...many(150, (policy) => rollout('Waiting', { policy })), rollout('Halted'), rollout('Complete')];
  const text = await metrics.text({ report: having(...rollouts), leading: true, statusPushFailing: false });
  expect(text).toContain('berth_rollouts{state="Waiting"} 150\n');
  expect(text).toContain('berth_rollouts{state="RolledBack"} 0\n');
  expect(text).toContain('berth_rollout_stage{rollout="shop/careful",stage="wave-1",state="Halted"} 1\n');
  expect(text.match(/^berth_rollout_stage/gm)).toHaveLength(100);
});
