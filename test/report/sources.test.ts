import { describe, expect, test } from 'vitest';
import { DEFAULT_CONFIG } from '../../src/api/config.ts';
import { Blame } from '../../src/daemon/blame.ts';
import { Metrics } from '../../src/daemon/metrics.ts';
import { storedFrom } from '../../src/preview/settled.ts';
import { attributedProblems } from '../../src/report/attribution.ts';
import { Concealer } from '../../src/report/conceal.ts';
import { mainPartOf, partOfBranch } from '../../src/report/report-parts.ts';
import { statusOf } from '../../src/report/status.ts';
import { parseStatus } from '../../src/report/status-format.ts';
import { cluster, objectsIn } from '../e2e/objects.ts';
import { decideSeeing } from '../support/decide.ts';
import { detailsText, fleetPage, snapshotOf } from './page-data.ts';

const [FIRST, SECOND, THIRD, OWN] = ['1', '2', '3', 'a'].map((digit) => digit.repeat(40));
const WIKI = { repo: 'https://git.example.com/acme/wiki.git', branch: 'main', sources: ['wiki'] };
const repository = {
  config: {
    ...DEFAULT_CONFIG,
    sources: [
      { name: 'shop', path: 'shop', namespaces: ['shop'] },
      { name: 'wiki', repo: WIKI.repo, namespaces: ['wiki'] },
    ],
  },
  objects: [
    { object: cluster('ash') },
    ...['shop', 'wiki'].map((name) => ({
      object: objectsIn(name).deployment('web', 1),
      file: 'web.yaml',
      sourceName: name,
    })),
  ],
};
const decided = decideSeeing({ repository }, { stored: storedFrom({ clusters: [], bindings: [] }) }, 0);

function reportOf({ shop = {}, wiki = {}, revision = FIRST, ...more } = {}) {
  const status = { conditions: [{ type: 'FullyApplied', status: 'True' }] };
  return {
    ...decided,
    mode: 'direct',
    revision,
    repository,
    sources: ['shop', 'wiki'],
    standings: [
      { name: 'shop', state: 'current', revision, ...shop },
      { name: 'wiki', state: 'current', revision: OWN, ...wiki },
    ],
    live: { clusters: [], bindings: decided.changes.bindings.map(({ record }) => ({ ...record, status })) },
    pauses: [],
    observed: true,
    ...more,
  };
}

const errorOf = (source, message = 'is not YAML.') => ({
  severity: 'error',
  file: 'typo.yaml',
  line: 2,
  source,
  message,
});
const holdOf = (source) => ({ id: `${source}-id`, reason: 'Too many.', items: ['x'], source });
const halted = (source, revision) => ({
  namespace: source,
  policy: 'careful',
  source,
  revision,
  state: 'Halted',
  message: 'Unhealthy.',
  stages: [],
});

describe('the delivery status', () => {
  test.each([
    ['an error', (source) => ({ problems: [errorOf(source)] }), 'failure'],
    ['a hold', (source) => ({ holds: [holdOf(source)] }), 'pending'],
    ['a halted rollout', (source, revision) => ({ rollouts: [halted(source, revision)] }), 'failure'],
  ])("tells of %s only in its owner's repository", (_, trouble, state) => {
    const [ofShop, ofWiki] = [reportOf(trouble('shop', FIRST)), reportOf(trouble('wiki', OWN))];
    expect([mainPartOf(ofShop), partOfBranch(ofWiki, WIKI)].map((part) => part.outcome().state)).toEqual([
      state,
      state,
    ]);
    for (const part of [mainPartOf(ofWiki), partOfBranch(ofShop, WIKI)]) {
      // Each has one Deployment.
      expect([part.outcome(), part.rollouts ?? []]).toEqual([
        { state: 'success', description: 'Delivered: 1 object.' },
        [],
      ]);
    }
  });

  test('is pending while a tenant of the main repository is built, and waits for no other', () => {
    const building = { state: 'behind', isPending: true };
    expect(mainPartOf(reportOf({ shop: building })).outcome()).toEqual({
      state: 'pending',
      description: 'Still building: shop.',
    });
    expect(mainPartOf(reportOf({ wiki: building })).outcome().state).toBe('success');
    expect(partOfBranch(reportOf({ shop: building }), WIKI).outcome().state).toBe('success');
    expect(partOfBranch(reportOf({ wiki: building }), WIKI)).toBeUndefined();
  });

  test("of a source's refused commit gives its error, without others' names", () => {
    const message = 'ConfigMap wiki/a: clashes with Deployment shop/web (web.yaml) of the source shop.';
    const problems = [errorOf('shop'), errorOf('wiki', message)];
    const part = partOfBranch(reportOf({ wiki: { state: 'behind', refused: THIRD }, problems }), WIKI);
    expect([part.refused, part.refusal()]).toEqual([
      THIRD,
      "Refused: typo.yaml:2 ConfigMap wiki/a: clashes with another repository's Deployment of another source.",
    ]);
  });

  test("fails only the commit that brought a tenant's error, also across a restart", () => {
    const see = (blame, revision, ...problems) => {
      const report = reportOf({ revision, shop: { state: 'behind', refused: revision }, problems });
      return { ...report, failingSince: blame.see(report) };
    };
    const stateOf = (report) => mainPartOf(report).outcome().state;
    const restartedAfter = (report) =>
      new Blame({ status: parseStatus(JSON.stringify(statusOf(report))), live: report.live });
    const [typo, another, blame] = [errorOf('shop'), errorOf('shop', 'is empty.'), new Blame()];
    const brought = see(blame, FIRST, typo);
    const inherited = see(blame, SECOND, { ...typo, line: 9 });
    expect([brought, inherited, see(blame, THIRD, typo, another)].map(stateOf)).toEqual([
      'failure',
      'success',
      'failure',
    ]);
    expect(mainPartOf(inherited).outcome().description).toMatch(/Failing since an earlier commit: shop\.$/);
    expect(
      [
        see(restartedAfter(brought), FIRST, typo),
        see(restartedAfter(brought), SECOND, typo),
        see(restartedAfter(inherited), SECOND, typo),
      ].map(stateOf),
    ).toEqual(['failure', 'success', 'success']);
  });
});

test("a cluster's word on an object is its source's, and a word on the cluster is nobody's", () => {
  const problems = ['Deployment wiki/web on ash: refused', 'Cluster ash: over capacity (Deployment wiki/web)'].map(
    (message) => ({ severity: 'error', message }),
  );
  expect(attributedProblems(repository, problems).map(({ source }) => source)).toEqual(['wiki', undefined]);
});

test("what a source wrote itself is not concealed, though it is another's name too", () => {
  const problem = errorOf('wiki', 'Deployment shop/web: is outside the namespaces of the tenant wiki: wiki.');
  expect(new Concealer(['wiki'], repository).problem(problem)).toEqual(problem);
});

test("an error that a source brings to another's object says nothing of that object", () => {
  const resource = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'web' };
  const problem = { ...errorOf('wiki', 'Deployment shop/web: waits for itself.'), file: 'web.yaml', resource };
  expect(new Concealer(['wiki'], repository).problem(problem)).toEqual({
    severity: 'error',
    source: 'wiki',
    message: expect.stringMatching(/^It clashes with something that is not in this repository/),
  });
});

test('the page and the metrics show how each source stands, and why an object is kept', async () => {
  const plan = { ...decided.plan, bindings: [] };
  const report = reportOf({
    plan,
    shop: { state: 'behind', refused: SECOND },
    wiki: { state: 'unread', isUnreachable: true },
  });
  const page = await fleetPage(report);
  for (const text of ['1 source unread', '1 source refused', 'Out of reach', 'Kept as it was', WIKI.repo, '22222222'])
    expect(page).toContain(text);
  const kept = [...snapshotOf(report).rows.values()].find(({ source }) => source === 'wiki');
  expect(detailsText(report, kept.id)).toContain('until a commit of the source wiki has been read');

  const names = Array.from({ length: 150 }, (_, index) => `team-${index}`);
  const standings = [...names.map((name) => ({ name, state: 'current', revision: FIRST })), ...report.standings];
  const many = { ...report, sources: [...names, ...report.sources], standings };
  const text = await new Metrics().text({ report: many, leading: true, statusPushFailing: false });
  expect(text).toContain('berth_sources{state="current"} 150\n');
  expect(text).toContain(`berth_source_info{source="wiki",state="unread",revision="${OWN}"} 1\n`);
  expect(text.match(/^berth_source_info/gm)).toHaveLength(100);
});
