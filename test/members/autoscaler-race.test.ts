import { expect, test } from 'vitest';
import { AUTOSCALERS } from '../../src/kube/paths.ts';
import { systemClock } from '../../src/lib/clock.ts';
import { WorkQueue } from '../../src/lib/queue.ts';
import { ClusterView } from '../../src/members/cluster-view.ts';
import { objectsIn } from '../e2e/objects.ts';
import { manualClock } from '../support/clock.ts';

test('an autoscaler that changes while it is being looked for is looked for again, after a pause', async () => {
  const at = (maxReplicas, resourceVersion) => {
    const scaler = objectsIn('shop').autoscaler('web', maxReplicas);
    return {
      ...scaler,
      metadata: { ...scaler.metadata, resourceVersion, annotations: { 'berth.dev/hash': resourceVersion } },
    };
  };
  let stored = at(5, '1');
  let meanwhile = () => {};
  // A stand-in for a server whose answer to a list is overtaken by its watch.
  const client = {
    async *pages() {
      const items = [stored];
      meanwhile();
      yield { items, metadata: { resourceVersion: '1' } };
    },
    stream: () => new Promise(() => {}),
  };
  const view = new ClusterView(
    'ash',
    client,
    { clock: systemClock, intervalMs: 60_000, installation: () => 'own', refreshReport() {} },
    {},
    () => {},
  );
  view.discovery.find = async () => AUTOSCALERS;
  const informer = await view.watch(AUTOSCALERS);
  meanwhile = () => {
    stored = at(2, '2');
    informer.put(stored);
  };
  const found = [];
  const web = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'web' };
  const clock = manualClock();
  const queue = new WorkQueue({ clock }, { run: async () => void found.push(await view.findAutoscaler(web)) });
  queue.add('web');
  await clock.advance(0);
  expect([found, queue.errors.size]).toEqual([[], 0]);
  await clock.advance(1000);
  view.stop();
  expect(found).toEqual([{ maxReplicas: 2 }]);
});
