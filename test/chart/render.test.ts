import { expect, test } from 'vitest';
import { berth } from '../support/cli.ts';
import { helm, parseAll } from './helm.ts';

const render = async (values) => parseAll(await helm('template berth', values, '--namespace=ops'));
const ofKind = (objects, kind) => objects.find((object) => object.kind === kind);
const podOf = (objects) => ofKind(objects, 'Deployment').spec.template.spec;
const secret = { name: 'berth' };

const EVERYTHING = {
  git: { tokenSecret: secret, sshSecret: secret, deployTokenSecret: secret, username: 'a', resync: '0 * * * *' },
  hub: { kubeconfigSecret: secret },
  forge: { kind: 'gitea', url: 'https://git.example.com', tokenSecret: secret },
  webhook: { signingSecret: secret, ingress: { enabled: true, host: 'berth.example.com', tlsSecretName: 'tls' } },
  prometheus: { url: 'http://prometheus.example.com', tokenSecret: secret },
  plugins: { configMap: 'plugins', files: ['a.mjs'] },
  allow: { exec: true, remoteBases: true, outside: true },
  karmada: { ingressStatus: false },
  sops: { ageKeySecret: secret },
  signing: { trustedSignersSecret: secret, keySecret: secret },
  githubApp: { id: 'Iv23abc', keySecret: secret },
  proxy: { urlSecret: secret, noProxy: ['.svc', '10.0.0.0/8'] },
  decisionsNamespace: 'argocd',
  dryRun: true,
  serviceMonitor: { enabled: true, labels: { release: 'prometheus' } },
  alerts: { enabled: true },
};

test('in each mode, with everything on, it lints and passes only flags that the daemon has', async () => {
  const known = (await berth(['run', '--help'])).stdout.match(/^ +--[a-z-]+/gm).map((flag) => flag.trim());
  for (const deliver of ['direct', 'git', 'karmada']) {
    expect(await helm('lint --strict', { ...EVERYTHING, deliver })).toContain('0 chart(s) failed');
    const [command, ...args] = podOf(await render({ ...EVERYTHING, deliver })).containers[0].args;
    expect(command).toBe('run');
    expect(args).toContain(`--deliver=${deliver}`);
    expect(args).toContain('--prometheus-url=http://prometheus.example.com');
    expect(args).toContain('--prometheus-token-file=/etc/berth/prometheus-token-file/token');
    expect(args.filter((arg) => !known.includes(arg.split('=')[0]))).toEqual([]);
  }
});

test('the Ingress exposes the webhook alone, and the ServiceMonitor finds the Service', async () => {
  const objects = await render(EVERYTHING);
  expect(ofKind(objects, 'Ingress').spec.rules[0].http.paths).toMatchObject([{ path: '/webhook', pathType: 'Exact' }]);
  const [service, monitor] = ['Service', 'ServiceMonitor'].map((kind) => ofKind(objects, kind));
  expect(service.metadata.labels).toMatchObject(monitor.spec.selector.matchLabels);
  expect(monitor.spec.endpoints[0].port).toBe(service.spec.ports[0].name);
  expect(monitor.metadata.labels.release).toBe('prometheus');
  expect(ofKind(objects, 'PrometheusRule').spec.groups[0].rules[0].alert).toBe('BerthHasNoLeader');
});

test('sops finds the age key where it is mounted, and scratch files stay in memory', async () => {
  const { containers, volumes } = podOf(await render({ sops: { ageKeySecret: { name: 'sops-age' } } }));
  const volume = volumes.find((one) => one.secret?.secretName === 'sops-age');
  const { mountPath } = containers[0].volumeMounts.find(({ name }) => name === volume.name);
  expect(volume.secret.items).toEqual([{ key: 'age.agekey', path: 'age.agekey' }]);
  expect(containers[0].env).toContainEqual({ name: 'SOPS_AGE_KEY_FILE', value: `${mountPath}/age.agekey` });
  expect(volumes).toContainEqual({ name: 'tmp', emptyDir: { medium: 'Memory' } });
});

test('the trusted signers and the signing key are mounted, and copies of the key stay in memory', async () => {
  const { containers, volumes } = podOf(await render({ signing: EVERYTHING.signing }));
  expect(containers[0].args).toContain('--trusted-signers=/etc/berth/trusted-signers/signers');
  expect(containers[0].args).toContain('--signing-key=/etc/berth/signing-key/key');
  expect(volumes).toContainEqual({ name: 'tmp', emptyDir: { medium: 'Memory' } });
});

test("it listens on no one address, since a kubelet probes the pod's, which may be IPv6", async () => {
  const [{ args, ports }] = podOf(await render({})).containers;
  expect(args).toContain(`--listen=:${ports[0].containerPort}`);
});

test("an App's long ID stays whole, sources' tokens are mounted beside their map, and the proxy is set", async () => {
  const githubApp = { id: 12_345_678, keySecret: secret };
  const git = { sourceCredentialsSecret: { name: 'teams' } };
  const { containers, volumes } = podOf(await render({ git, githubApp, proxy: EVERYTHING.proxy }));
  const [{ args, env }] = containers;
  expect(args).toContain('--github-app-id=12345678');
  expect(args).toContain('--github-app-key-file=/etc/berth/github-app-key-file/private-key');
  expect(args).toContain('--source-credentials=/etc/berth/source-credentials/credentials.yaml');
  expect(volumes).toContainEqual({ name: 'source-credentials', secret: { secretName: 'teams' } });
  expect(env).toContainEqual({ name: 'HTTPS_PROXY', valueFrom: { secretKeyRef: { name: 'berth', key: 'url' } } });
  expect(env).toContainEqual({ name: 'NO_PROXY', value: '.svc,10.0.0.0/8' });
});

test("receivers' addresses are mounted beside their list", async () => {
  const { containers, volumes } = podOf(await render({ notifications: { secret: { name: 'chat' } } }));
  expect(containers[0].args).toContain('--notify=/etc/berth/notify/notify.yaml');
  expect(volumes).toContainEqual({ name: 'notify', secret: { secretName: 'chat' } });
});

test.each([
  ['another hub', { hub: { kubeconfigSecret: secret } }],
  ['no hub', { deliver: 'git', hub: { enabled: false }, replicas: 1 }],
])('with %s, the pod has no role and no token in its own cluster', async (_name, values) => {
  const objects = await render(values);
  expect(objects.filter(({ kind }) => kind.includes('Role'))).toEqual([]);
  expect(podOf(objects).automountServiceAccountToken).toBe(false);
  expect(podOf(objects).containers[0].args).not.toContain('--in-cluster');
});

test.each([
  [{ git: { url: '' } }, 'Set git.url'],
  [{ image: { repository: '' } }, 'Set image.repository'],
  [{ git: { url: 'https://me:secret@git.example.com/fleet' } }, 'A Git URL contains credentials'],
  [{ prometheus: { url: 'https://me:secret@example.com' } }, 'prometheus.url contains credentials'],
  [{ git: { brunch: 'main' } }, 'brunch'],
  [{ githubApp: { id: '1' } }, 'go together'],
  [{ deliver: 'post' }, 'deliver'],
  [{ webhook: { ingress: { enabled: true, host: 'a' } } }, 'needs webhook.signingSecret.name'],
  [{ plugins: { files: ['a.mjs'] } }, 'needs plugins.configMap'],
  [{ deliver: 'karmada', members: { kubeconfigSecret: secret } }, 'Leave out members.kubeconfigSecret'],
  [{ hub: { enabled: false }, replicas: 1 }, 'needs deliver=git'],
  [{ hub: { enabled: false }, deliver: 'git' }, 'Set replicas=1'],
])('%j is refused', async (values, message) => {
  await expect(render(values)).rejects.toMatchObject({ stderr: expect.stringContaining(message) });
});

test('with rbac.rollouts off, no role reaches Secrets or the records of rollouts', async () => {
  const rulesOf = async (values) => JSON.stringify((await render(values)).flatMap(({ rules = [] }) => rules));
  expect(await rulesOf({})).toMatch(/berth-rollouts.*secrets/);
  expect(await rulesOf({ rbac: { rollouts: false } })).not.toMatch(/berth-rollouts|secrets/);
});
