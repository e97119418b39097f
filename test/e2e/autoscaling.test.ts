import { expect } from 'vitest';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { startControllers } from './controllers.ts';
import { fleetOf, soon } from './fleet.ts';
import { standInMetricsApi } from './metrics-stand-in.ts';
import { weighted } from './objects.ts';

const test = fleetOf('ash', 'birch');

test("the real autoscalers scale a FederatedHPA's members, and the fleet stays within its bounds when one is lost", async ({
  world,
}) => {
  const { ash, birch, repo, namespace, object, deployment, autoscaler, policy } = world;
  const web = deployment('web');
  const spec = {
    scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' },
    minReplicas: 2,
    maxReplicas: 12,
    metrics: [
      {
        type: 'External',
        external: { metric: { name: 'requests' }, target: { type: 'AverageValue', averageValue: 1 } },
      },
    ],
    behavior: {
      scaleUp: { policies: [{ type: 'Pods', value: 20, periodSeconds: 1 }] },
      scaleDown: { stabilizationWindowSeconds: 0 },
    },
  };
  const federated = object('autoscaling.karmada.io/v1alpha1', 'FederatedHPA', 'web', { spec });
  const boundsOf = ({ spec: { minReplicas, maxReplicas } }) => `${minReplicas}-${maxReplicas}`;
  const bounds = () => world.across(autoscaler('web'), boundsOf);
  const flags = { 'horizontal-pod-autoscaler-sync-period': '500ms' };
  const [loadAsh, loadBirch] = await Promise.all(
    [ash, birch].map((server) => standInMetricsApi(server, namespace, 'requests')),
  );
  await Promise.all([ash, birch].map((server) => startControllers(world, server, ['horizontalpodautoscaling'], flags)));
  world.kubelets();

  repo.push({ 'fleet.yaml': [...world.clusters, web, federated, policy('web', web, weighted())] });
  world.run(['--interval', '2s']);
  await soon(bounds).toEqual({ ash: '1-6', birch: '1-6' });
  await soon(() => world.replicas(web)).toEqual({ ash: 1, birch: 1 });
  const writes = await world.watchWrites(['ash', 'birch']);

  await Promise.all([loadAsh(9), loadBirch(1)]);
  await soon(() => world.replicas(web)).toEqual({ ash: 9, birch: 1 });
  expect(await bounds()).toEqual({ ash: '1-10', birch: '1-2' });

  await birch.kill();
  await loadAsh(50);
  const onAsh = async () => [
    boundsOf(await ash.get(pathOf(autoscaler('web')))),
    (await ash.get(pathOf(web))).spec.replicas,
  ];
  await soon(onAsh).toEqual(['2-12', 12]);
  // One write to lend, one to borrow and one to take over, and none to the count.
  const path = pathOf(autoscaler('web'));
  expect(await writes()).toEqual([`ash patch ${path}`, `ash patch ${path}`, `birch patch ${path}`]);
});
