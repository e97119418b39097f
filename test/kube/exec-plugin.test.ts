import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { KubeconfigFile } from '../../src/kube/credentials.ts';
import { findTool } from '../../src/sandbox/tools.ts';
import { scratchFolder } from '../support/files.ts';
import { serveTls } from '../support/tls.ts';

const PLUGIN = `#!/bin/sh
printf %s "$KUBERNETES_EXEC_INFO" > "$OUT"
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "from-plugin"}}'
`;

test.each([
  ['a relative command', { command: './bin/login' }],
  ["the cluster's details", { command: 'bin/login', provideClusterInfo: true }],
  ['a command on PATH', { command: 'sh', args: ['-c', PLUGIN] }],
])('an exec plugin with %s is started as kubectl starts it', async (_, fields) => {
  const { url, authority } = await serveTls((_, response) => response.end('ok'));
  const dir = scratchFolder({ 'bin/login': PLUGIN, 'ca.pem': fs.readFileSync(authority) });
  fs.chmodSync(path.join(dir, 'bin/login'), 0o755);
  const [file, out] = [path.join(dir, 'kubeconfig'), path.join(dir, 'out')];
  const apiVersion = 'client.authentication.k8s.io/v1';
  const exec = { apiVersion, interactiveMode: 'Never', env: [{ name: 'OUT', value: out }], ...fields };
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'birch' } }];
  const cluster = { server: url, 'certificate-authority': 'ca.pem', 'tls-server-name': 'git.test', extensions };
  const config = {
    'current-context': 'ash',
    contexts: ['ash', 'birch'].map((name) => ({ name, context: { cluster: name, user: 'me' } })),
    clusters: [
      { name: 'ash', cluster: { server: `${url}/ash` } },
      { name: 'birch', cluster },
    ],
    users: [{ name: 'me', user: { exec } }],
  };
  fs.writeFileSync(file, JSON.stringify(config));
  const told = () => JSON.parse(fs.readFileSync(out, 'utf8'));

  await promisify(execFile)(await findTool('kubectl'), [`--kubeconfig=${file}`, '--context=birch', 'get', '--raw=/']);
  const byKubectl = told();
  fs.rmSync(out);
  const { options } = await new KubeconfigFile(file).credentials('birch')(false);
  expect([options.headers.Authorization, told()]).toEqual(['Bearer from-plugin', byKubectl]);
});
