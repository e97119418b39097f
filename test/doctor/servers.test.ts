import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { KINDS } from '../../src/api/kinds.ts';
import { pathOf, startSandbox } from '../../src/sandbox/sandbox.ts';
import { writeKubeconfig } from '../../src/sandbox/server.ts';
import { until } from '../../src/sandbox/until.ts';
import { helm, parseAll } from '../chart/helm.ts';
import { tokenOf } from '../chart/pod.ts';
import { cluster, crd, objectsIn, on } from '../e2e/objects.ts';
import { berth, projectPath } from '../support/cli.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { doctor, like } from './support.ts';

// One server is both the hub and a member, under an account for each role.
const sandbox = await startSandbox(['hub']);
afterAll(() => sandbox.stop());
const { hub } = sandbox.servers;

const RBAC = 'rbac.authorization.k8s.io';
const { object, deployment, secret } = objectsIn('shop');
const addNamespace = (name) => hub.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
const applyAll = (objects) => Promise.all(objects.map((one) => hub.apply(one)));
const kubeconfigOf = (...contexts) =>
  writeKubeconfig(
    path.join(scratchFolder(), 'config'),
    contexts.map((one) => ({ url: hub.url, ca: hub.ca, ...one })),
  );

async function account(namespace, name) {
  await addNamespace(namespace);
  await hub.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace, name } });
  return tokenOf(hub, namespace, name);
}

let roles = 0;
function grant(namespace, name, rules) {
  const metadata = { name: `granted-${++roles}` };
  const roleRef = { apiGroup: RBAC, kind: 'ClusterRole', ...metadata };
  return applyAll([
    { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata, rules },
    {
      apiVersion: `${RBAC}/v1`,
      kind: 'ClusterRoleBinding',
      metadata,
      roleRef,
      subjects: [{ kind: 'ServiceAccount', namespace, name }],
    },
  ]);
}

/** A kubeconfig with the rights that the chart gives. */
async function chartRole(namespace, values) {
  const token = await account(namespace, 'berth');
  const objects = parseAll(await helm('template berth', values, '-n', namespace, '--show-only', 'templates/rbac.yaml'));
  await applyAll(
    objects.map((one) => (one.kind === 'ServiceAccount' ? { ...one, metadata: { ...one.metadata, namespace } } : one)),
  );
  return ['--kubeconfig', kubeconfigOf({ name: 'hub', token }), '--namespace', namespace];
}

async function sampleRole(file, name) {
  await applyAll(parseAll(fs.readFileSync(projectPath(`charts/berth/samples/${file}`), 'utf8')));
  return tokenOf(hub, 'kube-system', name);
}

const rollout = object('berth.dev/v1alpha1', 'RolloutPolicy', 'careful', { spec: { stages: [{ name: 'all' }] } });
const placing = object('policy.karmada.io/v1alpha1', 'PropagationPolicy', 'all', {
  spec: {
    resourceSelectors: [
      { apiVersion: 'apps/v1', kind: 'Deployment' },
      { apiVersion: 'v1', kind: 'Secret' },
    ],
    placement: on('ash'),
  },
});
const FILES = {
  'apps.yaml': [deployment('web', 2), secret('db', { a: 'b' }), placing, rollout],
  'ash.yaml': cluster('ash'),
};

test.concurrent("the chart's roles and the samples are enough, and nothing is written", async () => {
  const repo = scratchRepository(FILES);
  const [direct, git, writer, reader] = await Promise.all([
    chartRole('direct', {}),
    chartRole('pulled', { deliver: 'git' }),
    sampleRole('member.yaml', 'berth-member'),
    sampleRole('member-read-only.yaml', 'berth-reader'),
  ]);
  const files = () => fs.readdirSync(repo.bare, { recursive: true }).sort();
  const before = files();
  const run = (flags, token) =>
    doctor(['--repo', repo.bare, ...flags, '--members', kubeconfigOf({ name: 'ash', token })]);
  const results = await Promise.all([run(direct, writer), run([...git, '--deliver', 'git'], reader)]);
  for (const { errors, warnings, passed, stdout } of results) {
    expect([errors, warnings]).toEqual([[], []]);
    expect(passed).toEqual(
      expect.arrayContaining(like(/^hub: .*every right/, /^ash: .*every right/, /install the CRDs/)),
    );
    for (const token of [writer, reader]) expect(stdout).not.toContain(token);
  }
  const posts = (await hub.writes()).filter(({ userAgent }) => userAgent === 'berth').map(({ uri }) => uri);
  expect([...new Set(posts)]).toEqual(['/apis/authorization.k8s.io/v1/selfsubjectaccessreviews']);
  expect(files()).toEqual(before);
});

// It waits for a silent member, beside the test above.
test.concurrent('each member is judged by itself, and no Secret goes to an address that waits for approval', async ({
  onTestFinished,
}) => {
  let heard = 0;
  const listen = async (onConnection) => {
    const server = net.createServer(onConnection).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    return `127.0.0.1:${server.address().port}`;
  };
  const [silent, unapproved] = await Promise.all([listen((socket) => socket.resume()), listen(() => heard++)]);
  await addNamespace('keys');
  await hub.apply(objectsIn('keys').secret('birch', { token: hub.token, caBundle: hub.ca }));
  const bySecret = (name, apiEndpoint, secretName) =>
    cluster(name, { apiEndpoint, secretRef: { namespace: 'keys', name: secretName } });
  const clusters = [
    ...['ash', 'dead', 'unknown'].map((name) => cluster(name)),
    bySecret('birch', hub.url, 'birch'),
    bySecret('held', `http://${unapproved}`, 'birch'),
    bySecret('lost', hub.url, 'absent'),
  ];
  const members = kubeconfigOf(
    { name: 'ash', token: 'expired-token' },
    { name: 'dead', url: `https://${silent}`, token: 'any-token' },
  );
  const flags = [
    '--repo',
    scratchRepository({ 'clusters.yaml': clusters }).bare,
    '--kubeconfig',
    hub.kubeconfig,
    '--repo-moved',
  ];
  const [direct, karmada] = await Promise.all([
    doctor([...flags, '--members', members]),
    doctor([...flags, '--deliver', 'karmada']),
  ]);
  expect(direct.errors).toEqual(
    like(
      /^ash: Unauthorized/,
      /^dead: .*no answer/,
      /^held: .*no credentials/,
      /^lost: .*keys\/absent does not exist/,
      /^unknown: .*context named unknown/,
    ),
  );
  expect(direct.passed).toEqual(
    expect.arrayContaining(like(/^birch: .*by the Secret keys\/birch/, /^birch: .*every right/)),
  );
  expect(direct.warnings).toEqual(
    expect.arrayContaining(like(/would be held. The Cluster held would send credentials/)),
  );
  expect([heard, direct.stdout.includes(hub.token)]).toEqual([0, false]);
  expect(karmada.errors).toEqual(like(/no Karmada control plane: .*PropagationPolicy/));
});

test('the rules that it asks for are enough for a real run, whose state another repository may not have', async () => {
  const tenant = { name: 'blog', path: 'blog', namespaces: ['blog'], serviceAccount: 'deployer' };
  const repo = scratchRepository({
    ...FILES,
    'berth.yaml': { sources: [tenant] },
    'blog/a.yaml': objectsIn('blog').configMap('a'),
  });
  const [hubToken, memberToken] = await Promise.all([
    account('least', 'hub'),
    account('least', 'ash'),
    account('blog', 'deployer'),
  ]);
  const flags = ['--namespace', 'least', '--kubeconfig', kubeconfigOf({ name: 'hub', token: hubToken })];
  flags.push('--members', kubeconfigOf({ name: 'ash', token: memberToken }));
  const examine = () => doctor(['--repo', repo.bare, ...flags]);
  const rulesFor = ({ findings }, subject) =>
    findings.filter(({ check, cluster }) => (cluster ?? check) === subject).flatMap(({ rules = [] }) => rules);

  const first = await examine();
  expect(first.errors).toEqual(
    expect.arrayContaining(
      like(
        /^hub: .*secrets.* in least, so rollouts cannot/,
        /^hub: .*customresourcedefinitions clusters.cluster.karmada.io.*berth crds/,
        /^ash: .*deployments.* in blog, shop, so they cannot be delivered/,
        /^ash: Berth may not impersonate serviceaccounts deployer in blog/,
      ),
    ),
  );
  expect(first.warnings).toEqual(expect.arrayContaining(like(/^ash: Berth may not list, watch nodes, pods/)));
  await Promise.all([grant('least', 'hub', rulesFor(first, 'hub')), grant('least', 'ash', rulesFor(first, 'ash'))]);

  const second = await examine();
  expect(second.errors).toEqual(
    like(/^ash: system:serviceaccount:blog:deployer may not create, patch, delete configmaps in blog/),
  );
  await grant('blog', 'deployer', rulesFor(second, 'ash'));

  const run = await berth(['run', '--repo', repo.bare, ...flags, '--once', '--state-dir', scratchFolder()]);
  expect(run).toMatchObject({ status: 0, stderr: expect.not.stringMatching(/forbidden/i) });
  expect(await hub.find('/api/v1/namespaces/blog/configmaps/a')).toBeDefined();
  const [own, foreign] = await Promise.all([examine(), doctor(['--repo', scratchRepository(FILES).bare, ...flags])]);
  expect([own.errors, own.warnings]).toEqual([[], []]);
  expect(foreign.errors).toEqual(like(/^hub: This hub belongs to the Berth that follows/));
});

test("the chart's role is enough on a control plane, for the kinds that it names", async () => {
  // Plain CRDs stand in for Karmada's, beside those that the run above installed.
  const scopes = { PropagationPolicy: 'Namespaced', ClusterPropagationPolicy: 'Cluster' };
  const crds = Object.entries(scopes).map(([kind, scope]) =>
    crd('policy.karmada.io', kind, { version: 'v1alpha1', plural: KINDS[kind].plural, scope }),
  );
  const [flags] = await Promise.all([chartRole('scheduler', { deliver: 'karmada' }), applyAll(crds)]);
  await until('the CRDs', () =>
    Promise.all(Object.keys(scopes).map((kind) => hub.get(pathOf({ ...placing, kind, metadata: {} })))),
  );
  const repo = scratchRepository({
    ...FILES,
    'more.yaml': [object('v1', 'PodTemplate', 'a'), object('example.com/v1', 'Widget', 'a')],
  });
  const { errors } = await doctor(['--repo', repo.bare, '--deliver', 'karmada', ...flags]);
  expect(errors).toEqual(
    like(/^hub: It has no kind Widget/, /^hub: Berth may not get, create, patch, delete podtemplates in shop/),
  );
});
