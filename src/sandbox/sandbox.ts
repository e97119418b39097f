import path from 'node:path';
import { OwnedProcess, ownedFolder } from './owned.ts';
import { type Claim, LOOPBACK, reservePort } from './ports.ts';
import { Server, writeKubeconfig } from './server.ts';
import { findTool } from './tools.ts';

export { pathOf } from './client.ts';

export type Sandbox<Name extends string = string> = Awaited<ReturnType<typeof startSandbox<Name>>>;

let serversStarted = 0;

/** Starts one etcd and a real API server for each name, on loopback. Nothing outlives this process, not even `dir`. */
export async function startSandbox<Name extends string>(names: readonly Name[]) {
  const program = await findTool('kube-apiserver');
  const etcdProgram = await findTool('etcd');
  const folder = ownedFolder('berth-sandbox-');
  const servers: Record<Name, Server> = Object.create(null);
  const claims: Claim[] = [];
  let etcd: OwnedProcess | undefined;

  const nextPort = async () => {
    const reserved = await reservePort();
    claims.push(reserved);
    return reserved.port;
  };
  const stop = async () => {
    await Promise.all([etcd?.stop(), ...Object.values<Server>(servers).map((server) => server.kill())]);
    for (const reserved of claims.splice(0)) reserved.release();
    await folder.remove();
  };
  /** The path of a kubeconfig with a context for each name. The first is the current one. */
  const kubeconfig = (chosen: readonly Name[]) => {
    const contexts = chosen.map((name) => servers[name]);
    return writeKubeconfig(path.join(folder.path, `${chosen.join('+')}.kubeconfig`), contexts);
  };

  try {
    const etcdUrl = `http://${LOOPBACK}:${await nextPort()}`;
    etcd = startEtcd(etcdProgram, folder.path, etcdUrl, `http://${LOOPBACK}:${await nextPort()}`);
    await etcd.until('etcd', async () => (await fetch(`${etcdUrl}/version`)).text(), 60_000);
    for (const name of new Set(names)) {
      const address = `203.0.113.${(serversStarted++ % 254) + 1}`;
      const dir = path.join(folder.path, `${name}.server`);
      servers[name] = new Server({ name, program, dir, port: await nextPort(), etcd: etcdUrl, address });
    }
    await Promise.all(names.map((name) => servers[name].start()));
  } catch (error) {
    await stop();
    throw error;
  }
  return { dir: folder.path, servers, kubeconfig, stop };
}

function startEtcd(program: string, dir: string, clientUrl: string, peerUrl: string): OwnedProcess {
  const flags = [
    `--data-dir=${path.join(dir, 'etcd')}`,
    `--listen-client-urls=${clientUrl}`,
    `--advertise-client-urls=${clientUrl}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    '--unsafe-no-fsync',
  ];
  // Settings that only older releases need go in the environment, where newer ones pass over them.
  return new OwnedProcess(program, flags, path.join(dir, 'etcd.log'), {
    // Without it, a watch on a quiet kind fails.
    ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL: '1s',
    ETCD_UNSUPPORTED_ARCH: process.arch,
    PATH: process.env.PATH,
  });
}
