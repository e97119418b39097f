import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, expect } from 'vitest';
import { stamp } from '../../src/api/stamp.ts';
import { toYaml } from '../../src/api/yaml.ts';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { scratchFolder } from '../support/files.ts';
import { buildAsFlux } from '../support/flux-stand-in.ts';
import { newKey } from '../support/sops.ts';
import { statusAt, statusWhere } from './daemon.ts';
import { fleetOf, soon } from './fleet.ts';
import { standInKarmada } from './karmada-stand-in.ts';
import { cluster } from './objects.ts';

const test = fleetOf('ash');

const SENTINEL = 'sentinel-7f3a-never-shown';
/** Also as base64, wherever in a longer text it starts. */
const FORMS = [SENTINEL, ...[0, 1, 2].map((skip) => btoa(SENTINEL.slice(skip)).slice(0, 24))];

let key;
beforeAll(async () => {
  key = await newKey();
});

function fleetFiles({ namespace, secret }) {
  return {
    'ash.yaml': cluster('ash'),
    'berth.yaml': `sources: [{name: app, path: app, namespace: ${namespace}}]`,
    'app/db.yaml': key.seal(toYaml(secret('db', { password: `${SENTINEL}-db` }))),
    'app/env/kustomization.yaml': 'secretGenerator: [{name: env, envs: [app.env], files: [tls.key]}]',
    'app/env/app.env': key.encrypt(`TOKEN=${SENTINEL}-env`, 'dotenv'),
    'app/env/tls.key': key.encrypt(`${SENTINEL}-file`, 'binary'),
  };
}

/** The daemon's key is a file that a test may fill later. */
function startWithKey(world, flags, stateDir = scratchFolder()) {
  const [TMPDIR, SOPS_AGE_KEY_FILE] = [scratchFolder(), path.join(scratchFolder({ key: '' }), 'key')];
  const daemon = world.run(['--interval', '1s', ...flags], { env: { TMPDIR, SOPS_AGE_KEY_FILE }, stateDir });
  return { ...daemon, TMPDIR, giveKey: () => fs.copyFileSync(key.env.SOPS_AGE_KEY_FILE, SOPS_AGE_KEY_FILE) };
}

/** The places, of all that Berth writes to apart from a member, that have one of these texts. */
async function placesWith(texts, { repo, hub }, daemon) {
  const filesIn = (folder) =>
    fs
      .readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => fs.readFileSync(path.join(entry.parentPath, entry.name), 'latin1'));
  const routes = ['/', '/metrics', '/readyz'];
  const onHub = ['/apis/work.karmada.io/v1alpha2/resourcebindings', '/api/v1/events', '/api/v1/configmaps'];
  const places = {
    pages: await Promise.all(routes.map(async (route) => (await daemon.get(route)).text())),
    hub: await Promise.all(onHub.map(async (route) => JSON.stringify(await hub.get(route)))),
    log: [(await daemon.stop()).stderr],
    branches: [
      execFileSync('git', ['cat-file', '--batch-all-objects', '--batch'], { cwd: repo.bare, encoding: 'latin1' }),
    ],
    state: filesIn(daemon.stateDir),
    temporary: filesIn(daemon.TMPDIR),
  };
  expect(places.branches[0]).toContain('"revision"');
  expect(fs.readdirSync(daemon.TMPDIR).filter((name) => name.startsWith('berth-build'))).toEqual([]);
  return Object.keys(places).filter((name) => places[name].some((text) => texts.some((one) => text.includes(one))));
}

const valuesOf = (secrets) => secrets.flatMap(({ data = {} }) => Object.values(data).map(atob)).sort();
const refusalOf = async (repo, revision) =>
  JSON.stringify(
    await statusWhere(repo, 'a refusal', ({ refused }) => JSON.stringify(refused ?? '').includes(revision)),
  );

test('direct delivery waits for the key, refuses a wrong MAC, and shows plain text only to the member', async ({
  world,
}) => {
  const { repo, ash, namespace, secret, configMap, service } = world;
  const files = {
    ...fleetFiles(world),
    'berth.yaml': `sources: [{name: app, path: app, namespace: ${namespace}, charts: [{path: chart, valuesFiles: [values.yaml]}]}]`,
    'values.yaml': key.encrypt(`token: ${SENTINEL}-values`),
    'chart/Chart.yaml': 'apiVersion: v2\nname: chart\nversion: 1.0.0',
    'chart/templates/url.yaml': toYaml(configMap('url', { url: 'db://{{ .Values.token }}@db' })),
    // The API server refuses this, and quotes the value.
    'chart/templates/bad.yaml': toYaml(service('bad', { type: '{{ .Values.token }}' })),
  };
  const first = repo.push(files);
  const daemon = startWithKey(world, []);
  expect(await refusalOf(repo, first)).toContain('no key opens it');
  daemon.giveKey();
  await statusAt(repo, first);
  const secrets = async () => (await ash.get(`/api/v1/namespaces/${namespace}/secrets`)).items;
  const wanted = ['db', 'env', 'file'].map((name) => `${SENTINEL}-${name}`);
  await soon(async () => valuesOf(await secrets())).toEqual(wanted);
  await soon(async () => (await ash.find(pathOf(configMap('url'))))?.data.url).toBe(`db://${SENTINEL}-values@db`);
  await statusWhere(repo, 'the failed Service', (status) => JSON.stringify(status).includes('[redacted]'));

  const tampered = repo.push({ 'app/db.yaml': files['app/db.yaml'].replace('name: db', 'name: mine') });
  expect(await refusalOf(repo, tampered)).toContain('its MAC is wrong');
  expect(valuesOf(await secrets())).toEqual(wanted);
  const { hash } = stamp(secret('db', { password: wanted[0] }));
  expect(JSON.stringify(await secrets())).toContain(hash);
  expect(await placesWith([...FORMS, hash], world, daemon)).toEqual([]);
});

test('git delivery verifies, keeps the ciphertext, and after a restart waits for the key again', async ({ world }) => {
  const { repo, ash, namespace } = world;
  const files = fleetFiles(world);
  const first = repo.push(files);
  const daemon = startWithKey(world, ['--deliver', 'git']);
  daemon.giveKey();
  await statusAt(repo, first);
  const clone = scratchFolder();
  repo.git('clone', '-q', '--branch', 'berth/deploy', repo.bare, clone);
  for (const object of buildAsFlux(path.join(clone, 'clusters/ash'), key)) await ash.apply(object);
  const { items } = await ash.get(`/api/v1/namespaces/${namespace}/secrets`);
  expect(valuesOf(items)).toEqual(['db', 'env', 'file'].map((name) => `${SENTINEL}-${name}`));

  const deployed = repo.remote('rev-parse', 'berth/deploy');
  const tampered = repo.push({ 'app/env/app.env': `EXTRA_unencrypted=1\n${files['app/env/app.env']}` });
  expect(await refusalOf(repo, tampered)).toContain('its MAC is wrong');
  expect(await placesWith(FORMS, world, daemon)).toEqual([]);

  // The newest commit is refused for good, so only the key's return can bring the one in force back.
  const broken = repo.push({ 'app/db.yaml': 'kind: [', 'app/env': null });
  const restarted = startWithKey(world, ['--deliver', 'git'], daemon.stateDir);
  await restarted.says('commit refused', { revision: broken });
  restarted.giveKey();
  await restarted.says('commit in force', { revision: first });
  await restarted.says('planned');
  expect(repo.remote('rev-parse', 'berth/deploy')).toBe(deployed);
});

test('under Karmada the template on the control plane is decrypted', async ({ world }) => {
  const { repo, hub, secret, policy } = world;
  const db = secret('db', { password: SENTINEL });
  world.after(await standInKarmada(hub));
  await world.makeNamespace(hub);
  const first = repo.push({ 'db.yaml': key.seal(toYaml(db)), 'policy.yaml': policy('db', db) });
  const TMPDIR = scratchFolder();
  const flags = ['--deliver', 'karmada', '--kubeconfig', hub.kubeconfig, '--no-leader-elect'];
  const daemon = world.start(flags, { env: { ...key.env, TMPDIR } });
  await soon(async () => (await hub.find(pathOf(db)))?.data).toEqual({ password: btoa(SENTINEL) });
  await statusAt(repo, first);
  expect(await placesWith([...FORMS, stamp(db).hash], world, { ...daemon, TMPDIR })).toEqual([]);
});
