import { expect, test } from 'vitest';
import { decide } from '../../src/decide/decide.ts';
import { settled, storedFrom } from '../../src/preview/settled.ts';
import { cluster, objectsIn, on, weighted } from '../e2e/objects.ts';
import { repositoryOf } from '../reconcile/rig.ts';
import { START } from '../support/clock.ts';

const { deployment, policy } = objectsIn('shop');
const web = deployment('web', 12);
const NAMES = ['ash', 'birch', 'cedar'];
const desired = (...names) => ({
  repository: repositoryOf([
    ...NAMES.map((name) => cluster(name)),
    web,
    policy('web', web, { ...on(...names), ...weighted() }),
  ]),
});

test.each([
  [
    [20, 20, 20],
    [99, 99],
    [30, 30],
  ],
  [
    [30, 4, 6],
    [99, 99],
    [33, 7],
  ],
  [
    [20, 20, 20],
    [22, 99],
    [22, 38],
  ],
  [
    [20, 20, 20],
    [22, 25],
    [22, 25],
  ],
])('with %j running under ceilings of %j, draining the third raises the others to %j', (live, ceilings, floors) => {
  const stored = settled(decide(desired(...NAMES), { stored: storedFrom({ clusters: [], bindings: [] }) }, START));
  const copyOn = (index) => ({
    applied: true,
    health: 'Healthy',
    status: { replicas: live[index] },
    autoscaler: { maxReplicas: ceilings[index] ?? 99 },
  });
  const copies = new Map(NAMES.map((name, index) => [name, new Map([['shop/web/Deployment/apps', copyOn(index)]])]));
  const { works } = decide(desired('ash', 'birch'), { stored, copies }, START).changes.bindings[0];
  expect(works.map(({ verb, floor }) => floor ?? verb)).toEqual([...floors, 'keep']);
});
