import { expect, test } from 'vitest';
import { decide } from '../../src/decide/decide.ts';
import { assess } from '../../src/members/health.ts';
import { settled, storedFrom } from '../../src/preview/settled.ts';
import { cluster, objectsIn, on } from '../e2e/objects.ts';
import { repositoryOf } from '../reconcile/rig.ts';
import { START } from '../support/clock.ts';
import { decideSeeing } from '../support/decide.ts';

const { object, autoscaler, policy } = objectsIn('shop');
const scaler = autoscaler('web', 5);
const gateway = object('gateway.networking.k8s.io/v1', 'Gateway', 'edge', { spec: {} });
const release = object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'db', { spec: {} });
const having = (values) => ({ conditions: Object.entries(values).map(([type, status]) => ({ type, status })) });
const PROGRAMMED = having({ Accepted: 'True', Programmed: 'True' });

test.each([
  [
    'an autoscaler with no metrics',
    scaler,
    having({ AbleToScale: 'True' }),
    having({ AbleToScale: 'True', ScalingActive: 'False' }),
    0,
  ],
  ['a Gateway with no address', gateway, PROGRAMMED, having({ Accepted: 'True', Programmed: 'False' }), 300_000],
  ['a Gateway with no controller there', gateway, PROGRAMMED, undefined, 300_000],
  ['a Gateway with no controller anywhere', gateway, undefined, undefined, 0],
  ['a HelmRelease with no controller anywhere', release, undefined, undefined, 0],
  ['a HelmRelease with no controller there', release, having({ Ready: 'True' }), undefined, Infinity],
  ['a HelmRelease that is not ready', release, undefined, having({ Ready: 'False' }), Infinity],
])('the move of %s', (_, moved, onAsh, onBirch, waitMs) => {
  const desired = (name) => ({
    repository: repositoryOf([cluster('ash'), cluster('birch'), moved, policy('all', moved, on(name))]),
  });
  const stored = settled(decide(desired('ash'), { stored: storedFrom({ clusters: [], bindings: [] }) }, START));
  const leavingAsh = (applied) => {
    const copyOf = (name) => ({
      ...assess({ ...moved, status: name === 'ash' ? onAsh : onBirch }, undefined),
      applied: applied || name === 'ash',
    });
    const { changes, wakeAt } = decideSeeing(desired('birch'), { stored }, START, copyOf);
    const { verb } = changes.bindings[0].works.find((work) => work.cluster === 'ash');
    return verb === 'remove' ? 0 : (wakeAt ?? Infinity) - START;
  };
  expect(leavingAsh(true)).toBe(waitMs);
  expect(leavingAsh(false)).toBe(Infinity);
});
