import fs from 'node:fs';
import { describe, expect } from 'vitest';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { findTool } from '../../src/sandbox/tools.ts';
import { scratchFolder } from '../support/files.ts';
import { EVERY_SECOND, problemLike, statusAt, statusOf, statusWhere } from './daemon.ts';
import { fleetOf, soon } from './fleet.ts';
import { cluster, on, weighted } from './objects.ts';
import { foldersWith, pull } from './puller.ts';

const test = fleetOf('ash', 'birch');
const imageOf = ({ spec }) => spec.template?.spec.containers[0].image;

describe('health belongs to a version', () => {
  for (const mode of ['direct', 'git']) {
    test(`${mode}: the only working copy stays while the new image is not ready`, async ({ world }) => {
      const { repo, deployment, policy } = world;
      world.kubelets((_, object) => imageOf(object) !== 'web:broken');
      const web = deployment('web', 2);
      const release = async (image, ...names) => {
        const objects = [...world.clusters, deployment('web', 2, { image }), policy('web', web, on(...names))];
        const revision = repo.push({ 'all.yaml': objects });
        await statusAt(repo, revision);
        for (const name of mode === 'git' ? names : []) await pull(world, name);
        await soon(async () => (await world.across(web, imageOf)).ash).toBe(image);
      };
      const holders = async () => (mode === 'git' ? foldersWith(world, 'web') : world.holders(web));
      repo.push({});
      const daemon = world.run(['--deliver', mode, ...EVERY_SECOND]);
      await release('web:1', 'ash', 'birch');
      await statusWhere(repo, 'health', ({ counts }) => counts.healthy === 1);

      await release('web:broken', 'ash');
      await daemon.passes(2);
      expect(await holders()).toEqual(['ash', 'birch']);
      expect((await world.across(web, imageOf)).birch).toBe('web:1');
      expect(statusOf(repo).moves).toMatchObject([{ waitingFor: 'ash to turn healthy' }]);

      await release('web:2', 'ash');
      await soon(holders).toEqual(['ash']);
    });
  }
});

test('a drain does not wait for a chart that is still being rendered', async ({ world }) => {
  const { repo, hub, deployment, policy } = world;
  world.kubelets();
  // The real Helm, behind a script that waits to be let go.
  const folder = scratchFolder();
  const script = `touch ${folder}/started\nuntil [ -e ${folder}/go ]; do sleep 0.1; done\nexec ${await findTool('helm')} "$@"`;
  fs.writeFileSync(`${folder}/helm`, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  world.after(() => fs.writeFileSync(`${folder}/go`, ''));
  const web = deployment('web', 4);
  const first = repo.push({ 'all.yaml': [...world.clusters, web, policy('web', web, weighted())] });
  world.run([], { env: { PATH: `${folder}:${process.env.PATH}` } });
  await soon(() => world.replicas(web)).toEqual({ ash: 2, birch: 2 });

  const second = repo.push({
    'berth.yaml': 'charts: [{path: chart}]',
    'chart/Chart.yaml': 'apiVersion: v2\nname: slow\nversion: 1.0.0\n',
    'chart/templates/map.yaml': world.configMap('slow'),
  });
  await soon(() => fs.existsSync(`${folder}/started`)).toBe(true);
  await hub.merge(pathOf(cluster('birch')), { spec: { taints: [{ key: 'drain', effect: 'NoExecute' }] } });
  await soon(() => world.replicas(web)).toEqual({ ash: 4 });
  expect(statusOf(repo).revision).toBe(first);
  fs.writeFileSync(`${folder}/go`, '');
  await statusAt(repo, second);
});

test('credentials that may not list pods are named, with the right that they lack', async ({ world }) => {
  const { repo, hub, ash, namespace, object } = world;
  await Promise.all([hub, ash].map(world.makeNamespace));
  await ash.apply(object('v1', 'ServiceAccount', 'berth'));
  const rbac = (kind, fields) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind,
    metadata: { name: namespace },
    ...fields,
  });
  const allow = (...resources) =>
    ash.apply(rbac('ClusterRole', { rules: [{ apiGroups: [''], resources, verbs: ['get', 'list'] }] }));
  await allow('nodes', 'namespaces');
  await ash.apply(
    rbac('ClusterRoleBinding', {
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: namespace },
      subjects: [{ kind: 'ServiceAccount', name: 'berth', namespace }],
    }),
  );
  const { status } = await ash.send('POST', `/api/v1/namespaces/${namespace}/serviceaccounts/berth/token`, {
    spec: {},
  });
  await hub.apply(world.secret('ash', { token: status.token, caBundle: ash.ca }));
  repo.push({ 'ash.yaml': cluster('ash', { apiEndpoint: ash.url, secretRef: { namespace, name: 'ash' } }) });
  world.start(['--kubeconfig', hub.kubeconfig, '--interval', '500ms']);
  await problemLike(repo, /^Berth may not list pods on ash/);
  await allow('nodes', 'namespaces', 'pods');
  await statusWhere(repo, 'no problem', ({ problems }) => problems.length === 0);
});

describe('stored state', () => {
  const fleetWith = ({ clusters, deployment, policy }, image) => {
    const web = deployment('web', 1, { image });
    return { 'all.yaml': [...clusters, web, policy('web', web, on('ash'))] };
  };

  test('on the hub: a newer or unreadable record stops every write', async ({ world }) => {
    const { repo, hub } = world;
    const once = () => world.run(['--once']).exited;
    repo.push(fleetWith(world, 'web:1'));
    await once();
    repo.push(fleetWith(world, 'web:2'));
    const path = '/api/v1/namespaces/berth-system/configmaps/berth-state';
    const { data } = await hub.get(path);
    for (const [damage, text] of [
      [{ format: '3' }, 'has format 3, and this Berth reads up to 2'],
      [{ routes: '{' }, 'cannot be read'],
    ]) {
      await hub.merge(path, { data: { ...data, ...damage } });
      const writes = await world.watchWrites();
      expect(await once()).toMatchObject({
        status: 2,
        stderr: expect.stringContaining(`berth-state on the hub ${text}`),
      });
      expect(await writes()).toEqual([]);
    }
  });

  test('on the status branch: the same, and nothing is delivered before it is recorded', async ({ world }) => {
    const { repo } = world;
    const once = () => world.start(['--once']).exited;
    repo.push(fleetWith(world, 'web:1'));
    await once();
    repo.push(fleetWith(world, 'web:2'));
    const [status, deployed] = ['berth/status', 'berth/deploy'].map((name) => repo.remote('rev-parse', name));
    repo.git('fetch', '-q');
    for (const [content, text] of [
      ['{"format": 3}', 'state.json has format 3'],
      ['{"format": 2', 'state.json cannot be read'],
    ]) {
      repo.git('checkout', '-q', '-B', 'berth/status', status);
      repo.push({ 'state.json': content });
      const refs = repo.remote('show-ref');
      expect(await once()).toMatchObject({ status: 2, stderr: expect.stringContaining(text) });
      expect(repo.remote('show-ref')).toBe(refs);
    }

    repo.remote('update-ref', 'refs/heads/berth/status', status);
    const hook = `${repo.bare}/hooks/update`;
    fs.writeFileSync(hook, '#!/bin/sh\ntest "$1" != refs/heads/berth/status\n', { mode: 0o755 });
    repo.git('checkout', '-q', 'main');
    repo.push({ 'more.yaml': world.deployment('more', 1) });
    expect((await once()).stderr).toContain('Cannot record the placement on berth/status, so nothing is delivered');
    expect(repo.remote('rev-parse', 'berth/deploy')).toBe(deployed);
    fs.rmSync(hook);
    await once();
    expect(foldersWith(world, 'more')).toEqual(['ash']);
  });
});
