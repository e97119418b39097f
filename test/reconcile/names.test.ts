import { expect, test } from 'vitest';
import { autoscaler, numbersOf, web } from '../plan/scalers.ts';
import { clusters, on, policy, weights } from '../plan/support.ts';
import { rig } from './rig.ts';

const SCALERS = [{ apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' }];

// Kubernetes allows the second name, and every JavaScript object inherits it.
test.each(['cedar', 'constructor'])('a move from %s raises only the autoscaler of the new cluster', async (name) => {
  const { push, running } = rig({
    healthOf: (cluster) => (cluster === name ? 'Healthy' : 'Progressing'),
    statusOf: (cluster) => ({ replicas: cluster === name ? 9 : 0 }),
    observe: () => ({ staysEncrypted: true }),
  });
  const placedOn = (cluster) => [
    ...clusters('birch', name),
    policy(weights({ [cluster]: 1 })),
    policy(on('birch', name), { name: 'scalers', resourceSelectors: SCALERS }),
    web(2),
    autoscaler(2, 20),
  ];
  await push(placedOn(name));
  await push(placedOn('birch'));
  const boundsOn = (cluster) =>
    numbersOf(running.get(`${cluster} shop/web/HorizontalPodAutoscaler/autoscaling`).manifest.spec);
  expect([boundsOn('birch'), boundsOn(name)]).toEqual(['9-20', '2-20']);
});
