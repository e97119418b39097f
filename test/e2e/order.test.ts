import { execFileSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import { json } from 'node:stream/consumers';
import { describe, expect } from 'vitest';
import { parseYaml } from '../../src/api/yaml.ts';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { until } from '../../src/sandbox/until.ts';
import { scratchFolder } from '../support/files.ts';
import { startControllers } from './controllers.ts';
import { problemLike, statusAt, statusOf, statusWhere } from './daemon.ts';
import { fleetOf, soon } from './fleet.ts';
import { clusterPolicy, crd, on } from './objects.ts';
import { pull } from './puller.ts';

const test = fleetOf('ash', 'birch', 'cedar');
const MEMBERS = ['ash', 'birch', 'cedar'];
const everywhere = (value) => Object.fromEntries(MEMBERS.map((name) => [name, value]));
const imageOf = ({ spec }) => spec.template.spec.containers[0].image;

function releasesIn({ object, deployment, policy, clusters }) {
  const migrate = (version) => {
    const pod = { restartPolicy: 'Never', containers: [{ name: 'main', image: `migrate:${version}` }] };
    const spec = { backoffLimit: 0, ttlSecondsAfterFinished: 0, template: { spec: pod } };
    return object('batch/v1', 'Job', 'migrate', { spec }, { annotations: { 'berth.dev/rerun': 'on-change' } });
  };
  const web = (version, replicas = 1) =>
    deployment('web', replicas, {
      image: `web:${version}`,
      metadata: { annotations: { 'berth.dev/depends-on': 'Job/migrate' } },
    });
  return {
    migrate,
    web,
    base: { 'base.yaml': [...clusters, policy('web', web(0)), policy('migrate', migrate(0), on('ash'))] },
    release: (version, replicas) => ({ 'release.yaml': [migrate(version), web(version, replicas)] }),
  };
}

describe('a migration on one cluster, and a Deployment on three', () => {
  test('with the real Job controller: no image before the Job completes, and each Job runs once through kills', async ({
    world,
  }) => {
    const { repo, ash, birch, namespace } = world;
    const { migrate, web, base, release } = releasesIn(world);
    await startControllers(world, ash, ['job', 'ttl-after-finished', 'garbagecollector']);
    const images = () => world.across(web(0), imageOf);
    const pods = async () => (await ash.get(`/api/v1/namespaces/${namespace}/pods`)).items;
    const podOf = (version) =>
      until(
        `the pod of version ${version}`,
        async () => (await pods()).find(({ spec }) => spec.containers[0].image === `migrate:${version}`),
        60_000,
      );
    /** No kubelet runs, so this says how the pod ended. The Job controller does the rest. */
    const end = async (version, phase) =>
      ash.merge(`${pathOf({ apiVersion: 'v1', kind: 'Pod', ...(await podOf(version)) })}/status`, {
        status: { phase },
      });
    const job = () => ash.find(pathOf(migrate(0)));
    const created = async () =>
      (await ash.writes()).filter(
        ({ verb, uri, code }) => verb === 'create' && uri.includes(`${namespace}/pods`) && code === 201,
      ).length;
    let daemon;
    const restart = async (whileDown = () => {}) => {
      await daemon?.kill();
      await whileDown();
      daemon = world.run();
    };

    repo.push({ ...base, ...release(1) });
    await restart();
    await podOf(1);
    await statusWhere(repo, 'a wait', ({ moves }) => /Job .*migrate to complete on ash/.test(moves[0]?.waitingFor));
    expect(await images()).toEqual({});
    await end(1, 'Succeeded');
    await soon(images).toEqual(everywhere('web:1'));
    // Its time to live is 0, which counts from when Berth has recorded the outcome.
    await soon(job).toBeUndefined();

    // The commit arrives while Berth is down, and the Job ends while it is down again.
    await restart(() => repo.push(release(2)));
    await podOf(2);
    expect(await images()).toEqual(everywhere('web:1'));
    await restart(async () => {
      await end(2, 'Succeeded');
      await soon(async () => (await job()).status.completionTime).toBeDefined();
    });
    await soon(images).toEqual(everywhere('web:2'));

    repo.push(release(3));
    await end(3, 'Failed');
    await problemLike(repo, /Job .*migrate has failed on ash \(BackoffLimitExceeded\)/);
    await soon(job).toBeUndefined();
    await restart(() => birch.remove(pathOf(web(0))));
    await statusAt(repo, repo.push(release(3, 4)));
    await soon(() => world.replicas(web(0))).toEqual(everywhere(4));
    const { moves } = await statusWhere(repo, 'the cause', ({ counts }) => counts.errors === 1);
    expect([await images(), moves[0].waitingFor]).toEqual([
      everywhere('web:2'),
      expect.stringMatching(/migrate, which has failed on ash/),
    ]);
    expect([await created(), await job()]).toEqual([3, undefined]);
  }, 240_000);

  test('under --deliver git with --members, files are released step by step', async ({ world }) => {
    const { repo, ash, sandbox } = world;
    const { migrate, web, base, release } = releasesIn(world);
    const fileOf = (cluster, kind) => {
      const files = repo.remote('ls-tree', '-r', '--name-only', 'berth/deploy').split('\n');
      const file = files.find((name) => name.startsWith(`clusters/${cluster}/`) && name.includes(`/${kind}.`));
      return file && /image: (\S+)/.exec(repo.remote('show', `berth/deploy:${file}`))[1];
    };
    const complete = async () => {
      await pull(world, 'ash');
      const at = new Date().toISOString();
      const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
      await ash.merge(`${pathOf(migrate(0))}/status`, {
        status: { conditions, succeeded: 1, startTime: at, completionTime: at },
      });
    };
    const first = repo.push({ ...base, ...release(1) });
    world.start(['--deliver', 'git', '--members', sandbox.kubeconfig(MEMBERS)]);
    await statusAt(repo, first);
    await soon(() => [fileOf('ash', 'job'), fileOf('birch', 'deployment')]).toEqual(['migrate:1', undefined]);
    await complete();
    await soon(() => [fileOf('ash', 'job'), fileOf('birch', 'deployment')]).toEqual([undefined, 'web:1']);

    // The next Job's file waits until the puller has pruned the last one, which this stands in for.
    await statusAt(repo, repo.push(release(2, 3)));
    expect([fileOf('ash', 'job'), fileOf('birch', 'deployment')]).toEqual([undefined, 'web:1']);
    await pull(world, 'birch');
    expect((await world.birch.get(pathOf(web(0)))).spec.replicas).toBe(3);
    await ash.remove(`${pathOf(migrate(0))}?propagationPolicy=Background`);
    await soon(() => fileOf('ash', 'job')).toBe('migrate:2');
    await complete();
    await soon(() => MEMBERS.map((name) => fileOf(name, 'deployment'))).toEqual(['web:2', 'web:2', 'web:2']);
  });
});

test('an operator, its CRD, its webhook and an instance arrive in one commit, with no error left', async ({
  world,
}) => {
  const { repo, ash, object, deployment, clusters } = world;
  const folder = scratchFolder();
  const [key, cert] = [`${folder}/key.pem`, `${folder}/cert.pem`];
  fs.writeFileSync(
    key,
    generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' }),
  );
  execFileSync('openssl', [
    'req',
    '-x509',
    '-key',
    key,
    '-out',
    cert,
    '-subj',
    '/CN=webhook',
    '-addext',
    'subjectAltName=IP:127.0.0.1',
  ]);

  // The webhook is the operator's own, and so fails until the operator's pods are ready.
  let isReady = false;
  const asked = [];
  const server = https.createServer(
    { key: fs.readFileSync(key), cert: fs.readFileSync(cert) },
    async (request, response) => {
      const review = await json(request);
      asked.push([review.request.name, isReady]);
      response.writeHead(isReady ? 200 : 503, { 'content-type': 'application/json' });
      response.end(
        JSON.stringify({ ...review, request: undefined, response: { uid: review.request.uid, allowed: true } }),
      );
    },
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  world.after(() => server.close().closeAllConnections());
  world.kubelets(() => isReady);

  const definition = crd('order.example.com', 'Database');
  const rules = [
    {
      apiGroups: ['order.example.com'],
      apiVersions: ['v1'],
      operations: ['CREATE', 'UPDATE'],
      resources: ['databases'],
    },
  ];
  const clientConfig = {
    url: `https://127.0.0.1:${server.address().port}/`,
    caBundle: fs.readFileSync(cert, 'base64'),
  };
  const webhooks = [
    { name: 'databases.order.example.com', rules, clientConfig, sideEffects: 'None', admissionReviewVersions: ['v1'] },
  ];
  const webhook = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'databases' },
    webhooks,
  };
  const annotations = {
    'berth.dev/depends-on': `Deployment/operator, CustomResourceDefinition/${definition.metadata.name}, ValidatingWebhookConfiguration/databases`,
  };
  const [ordered, plain] = [{ annotations }, {}].map((metadata) =>
    object(
      'order.example.com/v1',
      'Database',
      metadata.annotations ? 'ordered' : 'plain',
      { spec: { size: 1 } },
      metadata,
    ),
  );
  const all = [definition, deployment('operator', 1), webhook, ordered, plain];
  const revision = repo.push({ 'all.yaml': [...clusters, ...all, clusterPolicy('all', all, on('ash'))] });
  world.run();
  await statusWhere(repo, 'a wait', ({ moves }) => /operator to turn healthy/.test(moves[0]?.waitingFor));
  expect(await ash.find(pathOf(ordered))).toBeUndefined();
  isReady = true;
  const status = await statusWhere(repo, 'all healthy', ({ counts }) => counts.healthy === all.length);
  expect([status.revision, status.counts.errors, status.moves]).toEqual([revision, 0, []]);
  expect(asked.filter(([name]) => name === 'ordered')).toEqual([['ordered', true]]);
});

test('under --deliver git without --members, the files say what Argo CD understands, and the rest is warned of', async ({
  world,
}) => {
  const { base, release } = releasesIn(world);
  world.repo.push({ ...base, ...release(1) });
  await world.start(['--deliver', 'git', '--once']).exited;
  const annotationsOf = (file) =>
    parseYaml(world.repo.remote('show', `berth/deploy:clusters/ash/${world.namespace}/${file}.yaml`)).metadata
      .annotations;
  expect(annotationsOf('deployment.apps/web')).toMatchObject({ 'argocd.argoproj.io/sync-wave': '1' });
  expect(annotationsOf('job.batch/migrate')).toMatchObject({
    'argocd.argoproj.io/sync-wave': '0',
    'argocd.argoproj.io/sync-options': 'Force=true,Replace=true',
    'kustomize.toolkit.fluxcd.io/force': 'enabled',
  });
  expect(statusOf(world.repo).problems.map(({ message }) => message)).toEqual([
    expect.stringMatching(/migrate: may run again at any sync.*--members/),
    expect.stringMatching(/web: does not wait for Job .*migrate on other clusters/),
  ]);
});
