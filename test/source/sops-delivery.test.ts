import fs from 'node:fs';
import path from 'node:path';
import { afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { DEFAULT_CONFIG } from '../../src/api/config.ts';
import { NO_LIVE_STATE } from '../../src/api/repository.ts';
import { runPreviewJob } from '../../src/cli/preview-job.ts';
import { decide } from '../../src/decide/decide.ts';
import { Folders } from '../../src/deliver/git/folders.ts';
import { compare } from '../../src/preview/comparison.ts';
import { decideOn, settled, storedFrom } from '../../src/preview/settled.ts';
import { diffHeadline, diffMarkdown } from '../../src/report/diff-document.ts';
import { run } from '../cli/run.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { buildAsFlux } from '../support/flux-stand-in.ts';
import { newKey, PASSWORD, secret } from '../support/sops.ts';
import { configMap, deployment, errorsOf, problemsOf, read, SAVED_AS } from './support.ts';

const CLUSTER = 'apiVersion: cluster.karmada.io/v1alpha1\nkind: Cluster\nmetadata: {name: ash}\n';
/** A fleet of one cluster, with these files in a source. */
const fleet = (files, settings = '') => ({
  'ash.yaml': CLUSTER,
  'berth.yaml': `sources:\n  - name: app\n    path: app\n    ${settings}`,
  ...Object.fromEntries(Object.entries(files).map(([name, content]) => [`app/${name}`, content])),
});
const override = (overriders) => `apiVersion: policy.karmada.io/v1alpha1
kind: ClusterOverridePolicy
metadata: {name: edit}
spec:
  resourceSelectors: [{apiVersion: v1, kind: Secret}]
  overrideRules: [{overriders: ${overriders}}]
`;
const chartWith = (values) => ({
  ...fleet({}, 'charts: [{path: chart, valuesFiles: [app/secrets.yaml]}]'),
  'chart/Chart.yaml': 'apiVersion: v2\nname: chart\nversion: 1.0.0',
  'chart/templates/all.yaml': `${configMap('url', 'data: {url: "db://{{ .Values.password }}@db"}\n')}{{ if .Values.extra }}---\n${configMap('extra')}{{ end }}`,
  'app/secrets.yaml': values,
});

let key;
let sealed;
beforeAll(async () => {
  key = await newKey();
  sealed = key.seal(secret());
});
afterEach(() => vi.unstubAllEnvs());
const giveKey = () => vi.stubEnv('SOPS_AGE_KEY_FILE', key.env.SOPS_AGE_KEY_FILE);
const readWith = (sops, files) => {
  giveKey();
  return read(files, { sops });
};
const decideForGit = (repository, stored = storedFrom(NO_LIVE_STATE)) =>
  decide({ repository }, { stored, staysEncrypted: true }, 0);
const preview = async (base, merged, rest = {}) =>
  compare({ base: await read(base), merged: await read(merged), now: 0, ...rest });
const errorsIn = ({ problems }) =>
  problems.filter(({ severity }) => severity === 'error').map(({ message }) => message);

/** ash's folder on the deploy branch, given the files that it has now. */
async function folderOf({ plan, changes }, now = {}) {
  const present = { clusters: () => [], has: (_, file) => file in now, formerText: async () => undefined };
  const folder = (await new Folders().wanted(plan, changes, present, { config: DEFAULT_CONFIG, isBlind: false })).get(
    'ash',
  );
  return Object.fromEntries([...folder].map(([file, content]) => [file, content?.text ?? now[file]]));
}

describe('under --deliver git', () => {
  test('Flux decrypts each object to what direct delivery applies', async () => {
    const custom = `apiVersion: example.com/v1\nkind: Database\nmetadata: {name: d}\nspec: {size: 1, login: {port: 5432, users: [${PASSWORD}]}}\n`;
    const files = fleet({
      'kustomization.yaml': `namespace: shop
namePrefix: a-
labels: [{pairs: {data: private}}]
resources: [several.yaml, wide.yaml, custom.yaml, empty.yaml, edit.yaml]
patches:
  - path: patch.yaml
  - patch: '{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {user: ann}}'
secretGenerator:
  - {name: env, envs: [a.env, b.env], literals: [USER=ann], files: [tls.key], type: example.com/login}
  - {name: files, files: [app.yaml, app.ini, .dockerconfigjson=auth.json]}`,
      'several.yaml': key.seal(
        `${secret()}---\n${secret('kept', '  annotations: {berth.dev/on-removal: release}\ndata: {a: YQ==}')}`,
      ),
      'wide.yaml': key.encrypt(
        `${secret('wide')}type: Opaque`,
        'yaml',
        '--unencrypted-regex',
        '^(apiVersion|kind|name)$',
      ),
      'custom.yaml': key.encrypt(custom, 'yaml', '--encrypted-regex', '^login$'),
      'empty.yaml': secret('patched', ''),
      'patch.yaml': key.seal(secret('patched')),
      'edit.yaml': override('{labelsOverrider: [{operator: add, value: {stringData: plain}}]}'),
      'a.env': key.encrypt(`A=${PASSWORD}\nMODE_unencrypted=live\n`, 'dotenv'),
      'b.env': key.encrypt('B=1\nC=x=y\n', 'dotenv'),
      'tls.key': key.encrypt(Buffer.from([0, 255, 10]), 'binary'),
      'app.yaml': key.encrypt(`token: ${PASSWORD}`),
      'app.ini': key.encrypt('[db]\nuser = ann', 'ini'),
      'auth.json': SAVED_AS['UTF-16 and CRLF'](key.encrypt('{"auths": "x"}', 'json')),
    });
    const [verified, decrypted] = [await readWith('verify', files), await readWith('decrypt', files)];
    const decision = decideForGit(verified);
    expect([...errorsOf(verified), ...errorsIn(decision)]).toEqual([]);
    const folder = await folderOf(decision);
    expect(JSON.stringify(folder)).not.toMatch(new RegExp(`${PASSWORD}|${btoa(PASSWORD)}|encrypted[0-9a-f]{23}`));

    const direct = await folderOf(decideOn({ repository: decrypted, live: NO_LIVE_STATE, now: 0 }));
    const sorted = (objects) => objects.toSorted((a, b) => a.metadata.name.localeCompare(b.metadata.name));
    const pulled = buildAsFlux(scratchFolder(folder), key);
    expect(sorted(pulled)).toEqual(sorted(buildAsFlux(scratchFolder(direct), key)));
    expect(pulled.find(({ metadata }) => metadata.name === 'a-db').stringData).toEqual({
      password: PASSWORD,
      user: 'ann',
    });
    expect(pulled).toHaveLength(8);
  });

  test('a file that nothing has touched keeps its MAC', async () => {
    const text = secret('db', `  namespace: shop\nstringData: {password: ${PASSWORD}}`);
    const folder = await folderOf(decideForGit(await readWith('verify', fleet({ 'db.yaml': key.seal(text) }))));
    expect(`${key.sops(folder['shop/secret/db.yaml'], 'yaml', ['--decrypt'])}`).toContain(PASSWORD);
  });

  test('a Secret that waits keeps the files that it is generated from', async () => {
    const files = fleet({
      'kustomization.yaml': 'secretGenerator: [{name: env, envs: [a.env]}]',
      'a.env': key.encrypt('A=1', 'dotenv'),
    });
    const repository = await read(files);
    const decision = decideForGit(repository);
    const folder = await folderOf(decision);
    const paused = { ...settled(decision), pauses: [{ cluster: 'ash', by: 'ann', since: '2026-01-01T00:00:00Z' }] };
    const waiting = decideForGit(repository, paused);
    expect(waiting.changes.bindings.flatMap(({ works }) => works.map(({ verb }) => verb))).toEqual(['keep']);
    expect(await folderOf(waiting, folder)).toEqual(folder);
    expect(Object.keys(folder).filter((file) => file.endsWith('.env'))).toHaveLength(1);
  });

  const kustomized = (text, files = {}) => fleet({ 'kustomization.yaml': text, 'db.yaml': sealed, ...files });
  const variables = 'postBuild: {substituteFrom: [{kind: Secret, name: db}]}';
  test.each([
    ['a values file', () => chartWith(key.encrypt('password: a')), /secrets.yaml is an encrypted values file/],
    ['an encrypted name', () => fleet({ 'db.yaml': key.encrypt(secret()) }), /db.yaml apiVersion is encrypted/],
    [
      'an encrypted count',
      () => fleet({ 'web.yaml': key.encrypt(deployment('web'), 'yaml', '--encrypted-regex', 'replicas') }),
      /web.yaml spec.replicas is encrypted/,
    ],
    [
      'values from two files',
      () =>
        kustomized('resources: [db.yaml]\npatches: [{path: p.yaml}]', {
          'p.yaml': key.seal(secret('db', 'stringData: {b: c}')),
        }),
      /Secret default\/db: .* each with its own data key/,
    ],
    [
      'a value that has moved',
      () =>
        kustomized(`resources: [db.yaml]
patches: [{target: {kind: Secret}, patch: '- {op: move, from: /stringData/password, path: /stringData/token}'}]`),
      /stringData.token was encrypted as stringData.password/,
    ],
    [
      'a generated ConfigMap',
      () => kustomized('configMapGenerator: [{name: a, envs: [a.env]}]', { 'a.env': key.encrypt('A=1', 'dotenv') }),
      /data.A is from app\/a.env, and is not in a Secret's data/,
    ],
    [
      'a key whose ending names another format',
      () => kustomized('secretGenerator: [{name: a, files: [settings=a.yaml]}]', { 'a.yaml': key.encrypt('a: b') }),
      /key settings was encrypted as yaml, but Flux takes it for binary/,
    ],
    [
      'variables',
      () => fleet({ 'db.yaml': sealed, 'url.yaml': configMap('url', `data: {a: "\${password^^}"}`) }, variables),
      /db.yaml is encrypted, and gives variables to postBuild/,
    ],
  ])('%s is refused by name, as the preview says, though direct delivery takes it', async (_name, make, message) => {
    const files = make();
    expect(errorsOf(await readWith('verify', files))).toEqual([expect.stringMatching(message)]);
    expect(errorsOf(await readWith('decrypt', files))).toEqual([]);
    const foreseen = await preview(fleet({ 'a.yaml': configMap('a') }), files, { mode: 'git' });
    expect([foreseen.refused, errorsOf(foreseen)]).toEqual([true, [expect.stringMatching(message)]]);
  });

  test('a placeholder inside an encrypted value is refused, and the preview warns that it cannot tell', async () => {
    const files = fleet(
      { 'db.yaml': key.seal(secret('db', `stringData: {a: "\${cluster.name}"}`)) },
      'substitute: true',
    );
    expect(errorsOf(await readWith('verify', files))).toEqual([
      expect.stringMatching(/stringData.a has a placeholder/),
    ]);
    expect(errorsOf(await readWith('verify', fleet({ 'db.yaml': sealed }, 'substitute: true')))).toEqual([]);
    expect(problemsOf(await preview(files, files, { mode: 'git' }))).toEqual([
      expect.stringContaining('cannot see one'),
    ]);
    const direct = decideOn({ repository: await readWith('decrypt', files), live: NO_LIVE_STATE, now: 0 });
    expect(direct.changes.bindings[0].works[0].manifest.stringData).toEqual({ a: 'ash' });
  });

  test('an override that edits inside an encrypted value holds the copy, and only here', async () => {
    const files = fleet({
      'db.yaml': key.seal(secret('db', `stringData: {a.json: '{"host": "a"}'}`)),
      'edit.yaml': override(
        '{fieldOverrider: [{fieldPath: /stringData/a.json, json: [{subPath: /host, operator: replace, value: b}]}]}',
      ),
    });
    const held = [expect.stringMatching(/Secret default\/db: is held on ash.* is encrypted, and an override edits it/)];
    const decision = decideForGit(await readWith('verify', files));
    expect([errorsIn(decision), Object.keys(await folderOf(decision))]).toEqual([
      held,
      ['empty.yaml', 'kustomization.yaml'],
    ]);
    expect(errorsIn(await preview(files, files, { mode: 'git' }))).toEqual(held);
    expect((await preview(files, files, { mode: 'direct' })).problems).toEqual([]);
  });
});

describe('a preview', () => {
  const liveAfter = async (files) => {
    const repository = await readWith('decrypt', files);
    const { clusters, bindings, state } = settled(decideOn({ repository, live: NO_LIVE_STATE, now: 0 }));
    return { live: { clusters, bindings }, state, mode: 'direct' };
  };

  test('says which encrypted values changed, and shows neither them nor their ciphertext', async () => {
    const before = key.seal(
      `${secret('db', 'stringData: {a: one, b: two}\n')}---\n${configMap('c', 'data: {a: one, b: two}')}`,
    );
    const [, replacement] = / b: (.*)/.exec(key.seal(configMap('c', 'data: {b: three}')));
    const after = before.replaceAll(/ b: .*/g, ` b: ${replacement}`);
    const comparison = await preview(fleet({ 'db.yaml': before }), fleet({ 'db.yaml': after }));
    const markdown = diffMarkdown(comparison);
    expect(diffHeadline(comparison)).toMatch(/^2 workloads changed.*1 encrypted file changed$/);
    expect(markdown).toContain('   a: "(encrypted)"\n-  b: "(encrypted)"\n+  b: "(encrypted, changed)"');
    expect(markdown).toContain('+  b: "(hidden, changed)"');
    expect(markdown + JSON.stringify(comparison)).not.toMatch(/ENC\[|age1|encrypted[0-9a-f]{23}/);
  });

  test.each([
    [
      'a generated Secret',
      () =>
        fleet({
          'kustomization.yaml': 'secretGenerator: [{name: a, envs: [a.env]}]',
          'a.env': key.encrypt('A=1', 'dotenv'),
        }),
    ],
    ['a Secret that is encrypted whole', () => fleet({ 'db.yaml': key.encrypt(secret()) })],
    ['what an encrypted value switches on', () => chartWith(key.encrypt('password: a\nextra: true'))],
  ])("does not take %s for removed from the daemon's state", async (_name, make) => {
    const files = make();
    const comparison = await preview(files, files, await liveAfter(files));
    expect([diffHeadline(comparison), comparison.holds]).toEqual(['No changes', []]);
  });

  test('does not take a Secret that is now encrypted whole for removed', async () => {
    const comparison = await preview(fleet({ 'db.yaml': secret() }), fleet({ 'db.yaml': key.encrypt(secret()) }));
    expect(comparison).toMatchObject({ removals: [], encrypted: [{ file: 'app/db.yaml', complete: false }] });
    expect(diffMarkdown(comparison)).toContain('may do more than is shown');
  });
});

describe('the commands', () => {
  test('without the key plan and explain work, and render says what it left out and why', async () => {
    const folder = scratchFolder(fleet({ 'db.yaml': sealed, 'a.yaml': configMap('a') }));
    expect(await run('plan', folder)).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('Secret default/db'),
      stderr: expect.stringMatching(/Not decrypted.*app\/db.yaml/),
    });
    expect(await run('explain', 'secret/db', folder)).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('Has encrypted values from app/db.yaml'),
    });
    const { status, stdout, stderr } = await run('render', folder, '--cluster', 'ash');
    expect([status, stdout.match(/kind: \w+/g)]).toEqual([1, ['kind: ConfigMap']]);
    expect(stderr).toMatch(/Secret default\/db is left out, because it cannot be decrypted/);
    expect(stderr).toContain('no key opens it');
    giveKey();
    expect(await run('render', folder, '--cluster', 'ash')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(PASSWORD),
    });
  });

  test('plan foresees what --deliver git refuses', async () => {
    const folder = scratchFolder(chartWith(key.encrypt('password: a')));
    giveKey();
    expect((await run('plan', folder)).status).toBe(0);
    expect(await run('plan', folder, '--deliver', 'git')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('is an encrypted values file'),
    });
  });

  test("a diff and a pull request's preview never start sops, even with the key at hand", async () => {
    const repo = scratchRepository(chartWith(key.encrypt('password: old-password')));
    const head = repo.commit({ 'app/secrets.yaml': key.encrypt(`password: ${PASSWORD}`) });
    const bin = scratchFolder({ sops: '#!/bin/sh\ntouch "$0.ran"\n' });
    fs.chmodSync(path.join(bin, 'sops'), 0o755);
    giveKey();
    vi.stubEnv('PATH', bin + path.delimiter + process.env.PATH);
    const { stdout } = await run('diff', repo.work, '--base', 'origin/main');
    expect(stdout).toContain('db://(encrypted, changed)@db');
    repo.git('push', '-q', 'origin', 'HEAD:refs/heads/topic');
    const job = { repoUrl: repo.bare, cacheDir: scratchFolder(), base: 'main', headRef: 'topic', head, folder: '.' };
    expect((await runPreviewJob({ ...job, commentLimit: 9000 })).markdown).toContain('db://(encrypted, changed)@db');
    expect(fs.readdirSync(bin)).toEqual(['sops']);
  });
});

test('variables from an encrypted Secret mark the objects that use them', async () => {
  const files = fleet(
    { 'db.yaml': key.seal(secret('db', `data: {count: ${btoa('3')}}`)), 'web.yaml': deployment('web', `\${count}`) },
    'postBuild: {substituteFrom: [{kind: Secret, name: db}]}',
  );
  expect((await readWith('decrypt', files)).objects.find(({ file }) => file === 'app/web.yaml')).toMatchObject({
    object: { spec: { replicas: 3 } },
    encrypted: [{ file: 'app/db.yaml', use: 'variables' }],
  });
  const keyless = await read(files);
  expect([errorsOf(keyless), keyless.incomplete]).toEqual([[], ['app/web.yaml']]);
});
