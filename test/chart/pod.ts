import { once } from 'node:events';
import path from 'node:path';
import { onTestFinished } from 'vitest';
import { until } from '../../src/sandbox/until.ts';
import { spawnBerth, UNBUNDLED } from '../support/cli.ts';
import { scratchFolder, writeFiles } from '../support/files.ts';

const ACCOUNT_MOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

export async function tokenOf(server, namespace, account) {
  const answer = await server.send('POST', `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`, {});
  return answer.status.token;
}

async function filesOf(server, namespace, { secret, configMap }) {
  const base = `/api/v1/namespaces/${namespace}`;
  if (configMap) return (await server.get(`${base}/configmaps/${configMap.name}`)).data;
  if (!secret) return {};
  const { data } = await server.get(`${base}/secrets/${secret.secretName}`);
  return Object.fromEntries(secret.items.map((item) => [item.path, Buffer.from(data[item.key], 'base64')]));
}

/** Has the process find the ServiceAccount's files under the pod's folder. */
function remountAccount(root) {
  const script = `import fs from 'node:fs';
    const mounted = (file) => (String(file).startsWith('${ACCOUNT_MOUNT}') ? ${JSON.stringify(root)} + file : file);
    for (const name of ['readFileSync', 'existsSync', 'statSync']) {
      const real = fs[name];
      fs[name] = (file, ...rest) => real(mounted(file), ...rest);
    }`;
  return `data:text/javascript,${encodeURIComponent(script)}`;
}

/**
 * A stand-in for a kubelet: runs one replica of an installed Deployment as a process, with its own arguments,
 * volumes and ServiceAccount token. Its mounts move into a scratch folder, and it listens on loopback.
 */
export async function startPod(server, { metadata: { namespace }, spec: { template } }) {
  const { containers, volumes, serviceAccountName, automountServiceAccountToken } = template.spec;
  const [container] = containers;
  const root = scratchFolder();
  for (const { name, mountPath } of container.volumeMounts) {
    const volume = volumes.find((candidate) => candidate.name === name);
    writeFiles(path.join(root, mountPath), { '.mounted': '', ...(await filesOf(server, namespace, volume)) });
  }
  if (automountServiceAccountToken) {
    const token = await tokenOf(server, namespace, serviceAccountName);
    writeFiles(path.join(root, ACCOUNT_MOUNT), { token, namespace, 'ca.crt': server.ca });
  }
  const listen = `--listen=:${container.ports[0].containerPort}`;
  const args = container.args.map((arg) => (arg === listen ? '--listen=127.0.0.1:0' : arg.replace('=/', `=${root}/`)));
  const { hostname, port } = new URL(server.url);
  const child = spawnBerth(args, {
    entry: UNBUNDLED,
    nodeArgs: ['--import', remountAccount(root)],
    env: { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port, HOME: path.join(root, 'tmp') },
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const ended = once(child, 'close');
  let log = '';
  child.stderr.setEncoding('utf8').on('data', (text) => (log += text));

  const waitFor = (what, probe) =>
    until(what, probe, 60_000).catch((error) => Promise.reject(new Error(`${error.message}\n${log}`)));
  const [, address] = await waitFor('the pod to listen', () => log.match(/"address":"(.*?)"/));
  const request = (route, options) => fetch(`http://${address}${route}`, options);
  for (const probe of [container.startupProbe, container.livenessProbe, container.readinessProbe]) {
    await waitFor(probe.httpGet.path, async () => (await request(probe.httpGet.path)).ok);
  }
  return {
    request,
    waitFor,
    log: () => log,
    async stop() {
      child.kill('SIGTERM');
      return (await ended)[0];
    },
  };
}
