import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { create } from 'tar';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { findTool, pathWithTools } from '../../src/sandbox/tools.ts';
import { scratchFolder } from '../support/files.ts';

function programs(files) {
  const folder = scratchFolder(files);
  for (const name of Object.keys(files)) fs.chmodSync(path.join(folder, name), 0o755);
  return folder;
}

/** A stand-in for the envtest index and its archives, in the published layout. */
async function serveEnvtest({ tamper = false } = {}) {
  const tools = ['etcd', 'kube-apiserver', 'kubectl'].map((tool) => [`controller-tools/envtest/${tool}`, tool]);
  const archive = await create({ cwd: programs(Object.fromEntries(tools)), gzip: true }, ['controller-tools']).concat();
  const hash = createHash('sha512').update(archive).digest('hex');
  const platform = `${process.platform}-${process.arch.replace('x64', 'amd64')}`;
  const requests = [];
  const server = http.createServer(({ url }, response) => {
    requests.push(url);
    if (url !== '/index.yaml') return response.end(tamper ? Buffer.concat([archive, Buffer.of(0)]) : archive);
    const release = (v) => `  ${v}:\n    envtest-${v}-${platform}.tar.gz: {hash: "${hash}", selfLink: "${base}/${v}"}`;
    response.end(['releases:', ...['v1.34.2', 'v1.34.10', 'v1.34.11-rc.0', 'v1.35.0'].map(release)].join('\n'));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const base = `http://127.0.0.1:${server.address().port}`;
  vi.stubEnv('BERTH_ENVTEST_INDEX', `${base}/index.yaml`);
  return requests;
}

const cache = () => path.join(process.env.XDG_CACHE_HOME, 'berth');

beforeEach(() => {
  vi.stubEnv('XDG_CACHE_HOME', scratchFolder());
  vi.stubEnv('PATH', scratchFolder());
  vi.stubEnv('KUBEBUILDER_ASSETS', '');
});
afterEach(() => vi.unstubAllEnvs());

test('looks in KUBEBUILDER_ASSETS, then on PATH, then in the cache', async () => {
  const assets = programs({ etcd: '' });
  const onPath = programs({ etcd: '', helm: '' });
  const home = programs({ 'berth/bin/etcd': '', 'berth/bin/helm': '', 'berth/bin/kustomize': '' });
  vi.stubEnv('KUBEBUILDER_ASSETS', assets);
  vi.stubEnv('PATH', onPath);
  vi.stubEnv('XDG_CACHE_HOME', home);
  expect(await findTool('etcd')).toBe(`${assets}/etcd`);
  expect(await findTool('helm')).toBe(`${onPath}/helm`);
  expect(await pathWithTools(['helm', 'kustomize'])).toBe(`${onPath}:${home}/berth/bin`);
});

test('callers that race download the newest envtest release once', async () => {
  const requests = await serveEnvtest();
  const tools = ['etcd', 'kube-apiserver', 'etcd', 'kubectl'];
  const found = await Promise.all(tools.map((tool) => findTool(tool)));
  expect(found.map((file) => fs.readFileSync(file, 'utf8'))).toEqual(tools);
  expect(requests).toEqual(['/index.yaml', '/v1.34.10']);
  expect(fs.readdirSync(cache())).toEqual(['bin']);
});

test('an archive that does not match its hash installs nothing', async () => {
  await serveEnvtest({ tamper: true });
  await expect(findTool('etcd')).rejects.toThrow('does not match its published SHA-512');
  expect(fs.readdirSync(cache(), { recursive: true })).toEqual(['bin']);
});

test('a package manager that fails gives way to envtest, or says why', async () => {
  await serveEnvtest();
  vi.stubEnv('PATH', programs({ conda: '#!/bin/sh\necho offline >&2; exit 1' }));
  expect(await findTool('etcd')).toBe(`${cache()}/bin/etcd`);
  await expect(findTool('helm')).rejects.toThrow(/helm was not found\. Put it on PATH.*From conda-forge.*offline/s);
});
