import fs from 'node:fs';
import { expect, test } from 'vitest';
import { clusterStatusSchema } from '../../src/api/cluster.ts';
import { cluster, DYNAMIC, Hub, object, policy } from '../plan/support.ts';
import { caseOf, fingerprintOf, RULES } from './cases.ts';
import { statusOf } from './summary.ts';

const { cases } = JSON.parse(fs.readFileSync(new URL('answers.json', import.meta.url), 'utf8'));

/** All the way: from a member's objects, through its stored status, to what `explain` says. */
function roomIn(generated) {
  const spec = { replicas: 1, template: generated.template };
  const web = object('apps/v1', 'Deployment', 'web', { spec }, { namespace: generated.name });
  const hub = new Hub();
  hub.clusters = [cluster('ash', { status: clusterStatusSchema.parse(statusOf(generated, web)) })];
  return hub.plan([web, policy(DYNAMIC, { kind: 'ClusterPropagationPolicy' })]).explain().clusters[0].room;
}

test('the answers were recorded for these very cases', () => {
  expect(cases.length).toBeGreaterThanOrEqual(300);
  const stale = cases.filter(({ seed, fingerprint }) => fingerprintOf(caseOf(seed)) !== fingerprint);
  expect(stale, 'The generator has changed. Run npm run record:scheduler.').toEqual([]);
});

test('room is the number of pods that the real kube-scheduler bound', () => {
  const answers = cases.map((answer) => ({ ...answer, room: roomIn(caseOf(answer.seed)) }));
  expect(answers.filter(({ room, bound }) => room !== bound)).toEqual([]);
});

test.each(RULES)('%s decides at least five of the answers', (rule) => {
  const isSure = ({ seed }) => RULES[seed % RULES.length] === rule;
  let decided = 0;
  for (const { seed, bound } of cases.toSorted((a, b) => isSure(b) - isSure(a))) {
    if (decided < 5 && roomIn(caseOf(seed, rule)) !== bound) decided++;
  }
  expect(decided).toBe(5);
});
