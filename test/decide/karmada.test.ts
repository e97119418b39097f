import { expect, test } from 'vitest';
import { DecisionCache, decide, decideInSteps } from '../../src/decide/decide.ts';
import { cluster, objectsIn, on } from '../e2e/objects.ts';
import { repositoryOf, rig } from '../reconcile/rig.ts';
import { START } from '../support/clock.ts';

const { configMap, policy } = objectsIn('shop');
const maps = (count) => Array.from({ length: count }, (_, index) => configMap(`map-${index}`));
const fleet = (count, ...names) => [
  cluster('ash'),
  cluster('birch'),
  policy('all', maps(1), on(...names)),
  ...maps(count),
];
const karmada = { schedulerName: 'berth' };

/** The stored state once Karmada has copied a policy's move from ash to birch into its bindings. */
async function moved(count) {
  const { push, memory } = rig({ mode: 'karmada' });
  await push(fleet(count, 'ash'));
  const stored = await memory.read();
  const bindings = stored.bindings.map((binding) => ({
    ...binding,
    spec: { ...binding.spec, placement: on('birch') },
  }));
  return [{ repository: repositoryOf(fleet(count, 'birch')) }, { ...stored, bindings }];
}

test('removals wait, with no hold, while Karmada catches up', async () => {
  const [desired, stored] = await moved(8);
  const early = decide(desired, { stored, karmada: { ...karmada, catchingUp: true } }, START);
  expect(early).toMatchObject({ provisional: true, holds: [], wakeAt: START + 500 });
  expect(early.changes.bindings.every(({ frozen }) => frozen)).toBe(true);
  expect(decide(desired, { stored, karmada }, START).holds[0].items).toHaveLength(8);
});

test('a pause of one cluster keeps its bindings and their templates as they are', async () => {
  const [desired, stored] = await moved(1);
  const pauses = [{ cluster: 'ash', by: 'on-call', since: '' }];
  const { changes, templates } = decide(desired, { stored: { ...stored, pauses }, karmada }, START);
  expect(changes.bindings[0].frozen).toBe(true);
  expect(templates.bindings.map(({ resource, works }) => `${works[0].verb} ${resource.name}`)).toEqual([
    'apply all',
    'keep map-0',
  ]);
});

test('an unreadable record of templates stops them, and not the scheduling', async () => {
  const [desired, stored] = await moved(1);
  const decision = decide(desired, { stored: { ...stored, templatesFault: 'it is damaged.' }, karmada }, START);
  expect([decision.templates, decision.problems[0].severity]).toEqual([undefined, 'error']);
  expect(decision.changes.bindings[0].record.spec.clusters).toEqual([{ name: 'birch' }]);
});

test('a large commit is decided in steps, at least one for each template and each binding', async () => {
  const [desired, stored] = await moved(200);
  expect([...decideInSteps(desired, { stored, karmada }, START, new DecisionCache())].length).toBeGreaterThan(400);
});
