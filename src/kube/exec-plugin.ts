import fs from 'node:fs';
import path from 'node:path';
import type { Cluster, User } from '@kubernetes/client-node';
import { each, textAt } from '../api/fault.ts';
import { valueAt } from '../api/object.ts';

const EXTENSION = 'client.authentication.k8s.io/exec';

/**
 * A user whose exec plugin is started as kubectl starts it, which the library does not do: a relative command is
 * found from the kubeconfig's `folder`, and KUBERNETES_EXEC_INFO is set. `content` is the kubeconfig as it is written.
 */
export function withExecInfo(user: User, cluster: Cluster | null, folder: string, content: unknown): User {
  if (!user.exec) return user;
  const { apiVersion, command, env, provideClusterInfo } = user.exec;
  const spec = {
    cluster: provideClusterInfo && cluster ? clusterInfo(cluster, content) : undefined,
    interactive: false,
  };
  const info = { name: 'KUBERNETES_EXEC_INFO', value: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }) };
  // A bare name is looked for on PATH.
  const found = String(command).includes(path.sep) ? path.resolve(folder, command) : command;
  return { ...user, exec: { ...user.exec, command: found, env: [...(env ?? []), info] } };
}

function clusterInfo({ name, caData, caFile, ...cluster }: Cluster, content: unknown) {
  const named = (parent: unknown, list: string, wanted: string) =>
    each(parent, `${list}.*`).find(([entry]) => textAt(entry, 'name') === wanted)?.[0];
  const written = valueAt(named(content, 'clusters', name), ['cluster']);
  return {
    server: valueAt(written, ['server']),
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify || undefined,
    'certificate-authority-data': caData ?? (caFile && fs.readFileSync(caFile, 'base64')),
    'proxy-url': cluster.proxyUrl,
    'disable-compression': valueAt(written, ['disable-compression']) || undefined,
    config: valueAt(named(written, 'extensions', EXTENSION), ['extension']) ?? null,
  };
}
