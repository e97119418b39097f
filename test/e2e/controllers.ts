import path from 'node:path';
import { OwnedProcess } from '../../src/sandbox/owned.ts';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { findTool } from '../../src/sandbox/tools.ts';
import { repeat } from './repeat.ts';

/** The real kube-controller-manager, with these controllers. It serves no port. */
export async function startControllers(world, server, controllers, moreFlags = {}) {
  const flags = {
    kubeconfig: server.kubeconfig,
    controllers: controllers.join(','),
    'leader-elect': false,
    'secure-port': 0,
    ...moreFlags,
  };
  const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  const log = path.join(world.sandbox.dir, `${server.name}-controllers.log`);
  const process = new OwnedProcess(await findTool('kube-controller-manager'), args, log);
  world.after(() => process.stop());
}

/** Stands in for a kubelet under the real controllers: it marks each pod that `starts` allows as ready. */
export function standInForPods(world, server, starts) {
  const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
  repeat(world, async () => {
    const { items } = await server.get(`/api/v1/namespaces/${world.namespace}/pods`);
    for (const { metadata } of items.filter((pod) => pod.status.phase === 'Pending' && starts(pod))) {
      await server.merge(`${pathOf({ apiVersion: 'v1', kind: 'Pod', metadata })}/status`, { status });
    }
  });
}
