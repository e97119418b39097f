import path from 'node:path';
import { OwnedProcess } from '../../src/sandbox/owned.ts';
import { findTool } from '../../src/sandbox/tools.ts';

/** The real kube-controller-manager, with these controllers. It serves no port. */
export async function startControllers(world, server, controllers) {
  const flags = {
    kubeconfig: server.kubeconfig,
    controllers: controllers.join(','),
    'leader-elect': false,
    'secure-port': 0,
  };
  const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  const log = path.join(world.sandbox.dir, `${server.name}-controllers.log`);
  const process = new OwnedProcess(await findTool('kube-controller-manager'), args, log);
  world.after(() => process.stop());
}
