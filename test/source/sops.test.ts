import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { until } from '../../src/sandbox/until.ts';
import { Reader } from '../../src/source/reader.ts';
import { sopsTextsIn } from '../../src/source/sops/formats.ts';
import { berth } from '../support/cli.ts';
import { scratchFolder } from '../support/files.ts';
import { newKey, PASSWORD, secret } from '../support/sops.ts';
import {
  configMap,
  deployment,
  errorsOf,
  namesOf,
  objectsOf,
  problemsOf,
  read,
  runs,
  SAVED_AS,
  treeOf,
} from './support.ts';

const base64 = (content) => Buffer.from(content).toString('base64');
const SURROGATE = expect.stringMatching(/^encrypted[0-9a-f]{23}$/);

let key;
let sealed;
beforeAll(async () => {
  key = await newKey();
  sealed = key.seal(secret());
});
afterEach(() => vi.unstubAllEnvs());

const giveKey = () => vi.stubEnv('SOPS_AGE_KEY_FILE', key.env.SOPS_AGE_KEY_FILE);
const decrypt = (files, options = {}) => {
  giveKey();
  return read(files, { sops: 'decrypt', ...options });
};
/** Asserts that the encrypted files give what the plain ones give. */
async function expectSame(encrypted, plain) {
  const repository = await decrypt(encrypted);
  expect(problemsOf(repository)).toEqual([]);
  expect(objectsOf(repository)).toEqual(objectsOf(await read(plain)));
  return repository;
}

describe('a manifest', () => {
  test('is planned without the key, and is not decrypted unless that is asked for', async () => {
    giveKey();
    const repository = await read({ 'db.yaml': sealed });
    expect(problemsOf(repository)).toEqual([]);
    expect(repository.objects).toMatchObject([
      { object: { stringData: { password: SURROGATE } }, line: 1, encrypted: [{ file: 'db.yaml' }] },
    ]);
    expect(repository.objects[0].object).not.toHaveProperty('sops');
  });

  test('gives what its plain text gives: several documents, JSON, lists, types and other kinds', async () => {
    const several = `${secret('a', `data:\n  # why\n  b: ${base64('\0\xff')}\nstringData: {empty: "", pem: "1\\n2\\n", "9": "yes", "1": $&}\n`)}---\n${configMap('c', 'data: {c: Grüße}\n')}`;
    const json = JSON.stringify({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'j' }, stringData: { j: 'j' } });
    const custom =
      'apiVersion: example.com/v1\nkind: Database\nmetadata: {name: d}\nspec:\n  port: 5432\n  tls: true\n  users:\n    # first\n    - {name: ann}\n    - {name: bo}\n';
    const list = `apiVersion: v1\nkind: List\nitems:\n  - {apiVersion: v1, kind: Secret, metadata: {name: l}, stringData: {l: l}}\n`;
    const { objects } = await expectSame(
      {
        'a.yaml': key.seal(several),
        'b.json': key.seal(json, 'json'),
        'c.yaml': key.encrypt(custom, 'yaml', '--encrypted-regex', '^spec$'),
        'd.yaml': key.seal(list),
      },
      { 'a.yaml': several, 'b.json': json, 'c.yaml': custom, 'd.yaml': list },
    );
    expect(objects.map(({ encrypted }) => encrypted.length)).toEqual([1, 1, 1, 1, 1]);
  });

  test('may be joined with plain documents, and with others that were encrypted apart', () =>
    expectSame(
      { 'a.yaml': [configMap('c'), sealed, key.seal(secret('b'))].join('---\n') },
      { 'a.yaml': [configMap('c'), secret(), secret('b')].join('---\n') },
    ));

  test.each(Object.entries(SAVED_AS))('saved with %s is the same', (_name, save) =>
    expectSame({ 'a.yaml': save(sealed) }, { 'a.yaml': secret() }),
  );

  test.each([
    ['a field that was edited', (text) => text.replace('name: db', 'name: other'), 'its MAC is wrong'],
    ['a value that was dropped', (text) => text.replace(/ +password: .*\n/, ''), 'its MAC is wrong'],
    ['a value that was moved', (text) => text.replace('password:', 'token:'), 'a value is not the ciphertext'],
    ['plain text among the values', (text) => text.replace(/password: .*/, 'password: hunter2'), 'a value is not'],
  ])('is refused for good with %s', async (_name, edit, why) => {
    for (const sops of ['try', 'decrypt', 'verify']) {
      const repository = await decrypt({ 'db.yaml': edit(sealed) }, { sops });
      expect(errorsOf(repository)).toEqual([expect.stringContaining(`db.yaml cannot be decrypted: ${why}`)]);
      expect([repository.transient, errorsOf(repository)[0].includes('hunter2')]).toEqual([false, false]);
    }
  });

  test('that has lost its metadata, or holds a number, is refused without the key too', async () => {
    const files = {
      'a.yaml': sealed.replace(/^sops:.*/ms, ''),
      'b.yaml': key.seal(secret('b', 'stringData: {pin: 1234}')),
    };
    expect(errorsOf(await read(files))).toEqual([
      expect.stringMatching(/^a.yaml:6 Secret db: stringData.password is encrypted .* sops field .* is missing/),
      'b.yaml:6 Secret b: stringData.pin has to be a string, but is a number. Put it in quotes.',
    ]);
  });

  test('that is encrypted whole is read with the key, and left out with a warning without it', async () => {
    const files = { 'db.yaml': key.encrypt(secret()) };
    await expectSame(files, { 'db.yaml': secret() });
    const keyless = await read(files, { inForce: await read({ 'db.yaml': secret() }) });
    expect([namesOf(keyless), errorsOf(keyless), keyless.incomplete]).toEqual([[], [], ['db.yaml']]);
    expect(problemsOf(keyless)).toEqual([expect.stringMatching(/apiVersion is encrypted.*--encrypted-regex/)]);
  });

  test('is not needed when it is no manifest, or when its own controller decrypts it', async () => {
    const own = key.seal(
      secret('own', '  annotations: {kustomize.toolkit.fluxcd.io/decrypt: Disabled}\ndata: {a: YQ==}\n'),
    );
    const files = { '.sops.yaml': 'creation_rules: [', 'talos.yaml': key.encrypt('node: {kind: a}'), 'own.yaml': own };
    const repository = await read(files, { sops: 'decrypt' });
    expect(problemsOf(repository)).toEqual([]);
    expect(objectsOf(repository)).toMatchObject([{ data: { a: expect.stringMatching(/^ENC\[/) }, sops: {} }]);
  });

  test('cannot be a Cluster or a policy', async () => {
    const cluster = 'apiVersion: cluster.karmada.io/v1alpha1\nkind: Cluster\nmetadata: {name: ash}\nspec: {region: eu}';
    const files = { 'ash.yaml': key.encrypt(cluster, 'yaml', '--encrypted-regex', 'region') };
    for (const repository of [await read(files), await decrypt(files)])
      expect(errorsOf(repository)).toEqual([expect.stringContaining('Cluster ash: cannot be encrypted')]);
  });

  test('is read again once the key has come', async () => {
    const [reader, tree] = [new Reader({ sops: 'decrypt' }), treeOf({ 'db.yaml': sealed })];
    const refused = await reader.read(tree);
    expect(errorsOf(refused)).toEqual([expect.stringMatching(`no key opens it.*SOPS_AGE_KEY_FILE.*${key.recipient}`)]);
    expect(refused.transient).toBe(true);
    expect(errorsOf(await new Reader({ sops: 'try' }).read(tree))).toEqual([]);
    giveKey();
    expect(objectsOf(await reader.read(tree))).toMatchObject([{ stringData: { password: PASSWORD } }]);
  });

  test('says so when sops is missing', async () => {
    vi.stubEnv('PATH', '');
    expect(errorsOf(await decrypt({ 'db.yaml': sealed }))).toEqual([expect.stringContaining('sops is not on PATH')]);
  });
});

describe('under kustomize', () => {
  const app = `${deployment('web')}          envFrom: [{secretRef: {name: app}}]\n`;
  const kustomization = (rest) => `namespace: shop\nnamePrefix: a-\nlabels: [{pairs: {team: a}}]\n${rest}`;

  test('resources and patches are decrypted, whatever the transformers add', async () => {
    const patch = `${deployment('web').replace(/ +resources:.*/s, '')}          env: [{name: TOKEN, value: open-sesame}]\n`;
    const files = (db, extra, env) => ({
      'kustomization.yaml': kustomization(
        'resources: [db.yaml, web.yaml]\npatches: [{path: extra.yaml}, {path: env.yaml}]',
      ),
      'web.yaml': `${deployment('web')}          env: [{name: TOKEN, value: old}]\n`,
      ...{ 'db.yaml': db, 'extra.yaml': extra, 'env.yaml': env },
    });
    const extra = secret('db', 'stringData: {user: ann}');
    const encrypted = files(sealed, key.seal(extra), key.encrypt(patch, 'yaml', '--encrypted-regex', '^env$'));
    const { objects } = await expectSame(encrypted, files(secret(), extra, patch));
    expect(objects.map(({ encrypted }) => encrypted.map(({ file }) => file).sort())).toEqual([
      ['db.yaml', 'extra.yaml'],
      ['env.yaml'],
    ]);
    expect(problemsOf(await read(encrypted))).toEqual([]);
  });

  test("a generator's inputs are decrypted, and its name is the same without the key", async () => {
    const plain = {
      'app.env': `# note\nPASSWORD=${PASSWORD}\nURL=a=b\\nc\nEMPTY=\nMODE_unencrypted=live\n`,
      'app.ini': '[db]\nuser = ann\n',
      'store.p12': Buffer.from([0, 255, 13, 10, 200]),
      'app.yaml': 'token: abc\n',
      'auth.json': '{\n\t"auths": "x"\n}\n',
    };
    const formats = { env: 'dotenv', ini: 'ini', p12: 'binary', yaml: 'yaml', json: 'json' };
    const inputs = Object.entries(plain).map(([name, text]) => [name, key.encrypt(text, formats[name.split('.')[1]])]);
    const rest = {
      'web.yaml': app,
      'kustomization.yaml': kustomization(`resources: [web.yaml]
secretGenerator:
  - {name: app, envs: [app.env], files: [app.ini, store.p12, app.yaml, .dockerconfigjson=auth.json, whole=app.yaml]}`),
    };
    const files = { ...rest, ...Object.fromEntries(inputs) };
    const [decrypted, keyless, wanted] = [await decrypt(files), await read(files), await read({ ...rest, ...plain })];
    expect([...problemsOf(decrypted), ...problemsOf(keyless)]).toEqual([]);
    const [generated, web] = objectsOf(decrypted);
    expect(generated.data).toEqual(objectsOf(wanted)[0].data);
    expect(web.spec.template.spec.containers[0].envFrom[0].secretRef.name).toBe(generated.metadata.name);
    expect(namesOf(keyless)).toEqual(namesOf(decrypted));
    // kustomize's own suffix would be a hash of the plain text.
    expect(namesOf(wanted)).not.toEqual(namesOf(decrypted));
    expect(namesOf(await read({ ...files, 'app.env': key.encrypt('PASSWORD=new', 'dotenv') }))).not.toEqual(
      namesOf(keyless),
    );
  });

  test('a replacement may copy an encrypted value, but not a whole encrypted file', async () => {
    const files = (field, env, tls) => ({
      'kustomization.yaml': `resources: [copy.yaml]
generatorOptions: {disableNameSuffixHash: true}
secretGenerator: [{name: app, envs: [app.env], files: [tls]}]
replacements: [{source: {kind: Secret, fieldPath: data.${field}}, targets: [{select: {name: copy}, fieldPaths: [data.a]}]}]`,
      ...{ 'copy.yaml': configMap('copy', 'data: {a: a}'), 'app.env': env, tls },
    });
    const encrypted = [key.encrypt(`A=${PASSWORD}`, 'dotenv'), key.encrypt('key', 'binary')];
    await expectSame(files('A', ...encrypted), files('A', `A=${PASSWORD}`, 'key'));
    expect(errorsOf(await decrypt(files('A', ...encrypted), { sops: 'verify' }))).toEqual([
      expect.stringContaining("data.a is from app.env, and is not in a Secret's data"),
    ]);
    expect(errorsOf(await read(files('tls', ...encrypted)))).toEqual([
      expect.stringContaining('ConfigMap copy: data.a is a copy of an encrypted file'),
    ]);
  });

  test('a file is decrypted once, however many commits go by', async () => {
    giveKey();
    const reader = new Reader({ sops: 'decrypt' });
    const commit = (replicas) =>
      reader.read(
        treeOf({
          'raw.yaml': sealed,
          'app/kustomization.yaml': 'namespace: shop\nresources: [db.yaml, web.yaml]',
          'app/db.yaml': sealed,
          'app/web.yaml': deployment('web', replicas),
        }),
      );
    for (let count = 0; count < 6; count++) await commit(1);
    vi.stubEnv('SOPS_AGE_KEY_FILE', undefined);
    const repository = await commit(2);
    expect(problemsOf(repository)).toEqual([]);
    expect(objectsOf(repository).flatMap(({ stringData }) => stringData?.password ?? [])).toEqual([PASSWORD, PASSWORD]);
  });
});

describe('a values file', () => {
  const VALUES = `password: ${PASSWORD}\npin: "4711"\nport: 5432\n`;
  const TEMPLATE = `${secret('db', 'data: {url: {{ printf "db:%s@%v" .Values.password .Values.port | b64enc }}}\n')}---\n${configMap('plain')}`;
  const chart = (values, template = TEMPLATE) => ({
    'berth.yaml': 'charts: [{path: app, valuesFiles: [secrets.yaml]}]',
    'app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0',
    'app/values.yaml': 'port: 1',
    'app/templates/all.yaml': template,
    'secrets.yaml': values,
  });

  test('is decrypted for Helm, and rendered with surrogates without the key', async () => {
    const files = chart(key.encrypt(VALUES));
    for (const { objects, problems } of [await expectSame(files, chart(VALUES)), await read(files)]) {
      expect(problems).toEqual([]);
      expect(objects.map(({ encrypted }) => encrypted?.[0].file)).toEqual(['secrets.yaml', undefined]);
    }
  });

  test("is decrypted for kustomize's helmCharts too", () => {
    const inflated = (values) => ({
      ...chart(values),
      'berth.yaml': '{}',
      'kustomization.yaml':
        'helmGlobals: {chartHome: .}\nhelmCharts: [{name: app, releaseName: a, valuesFile: secrets.yaml}]',
    });
    return expectSame(inflated(key.encrypt(VALUES)), inflated(VALUES));
  });

  test('lies in a private folder, which goes even when Berth is killed in the middle of a build', async () => {
    const [TMPDIR, bin] = [scratchFolder(), scratchFolder({ helm: '#!/bin/sh\nls -ld . > "$0.saw"; kill -9 $PPID\n' })];
    fs.chmodSync(path.join(bin, 'helm'), 0o755);
    const env = { ...key.env, TMPDIR, PATH: bin + path.delimiter + process.env.PATH };
    expect((await berth(['plan', scratchFolder(chart(key.encrypt(VALUES)))], { env })).status).toBeNull();
    expect(fs.readFileSync(path.join(bin, 'helm.saw'), 'utf8')).toMatch(/^drwx------/);
    await until('the folder to go', () => !fs.readdirSync(TMPDIR).some((name) => name.startsWith('berth-')));
  });

  test("is kept out of Helm's complaint, which without the key is only a warning", async () => {
    const files = chart(key.encrypt(VALUES), '{{ fail (printf "bad %s and %s" .Values.password .Values.pin) }}');
    expect(errorsOf(await decrypt(files))).toEqual([expect.stringMatching(/bad \[redacted\] and \[redacted\]$/)]);
    const keyless = await read(files);
    expect([errorsOf(keyless), keyless.incomplete]).toEqual([[], ['app/Chart.yaml']]);
    expect(problemsOf(keyless)).toEqual([expect.stringContaining('for want of the key')]);
  });
});

test('a damaged file is taken for encrypted or not, and never makes the reader throw', () => {
  const texts = [
    sealed,
    key.seal('{"data": {"a": "b"}}', 'json'),
    key.encrypt('A=b', 'dotenv'),
    key.encrypt('[a]\nb=c', 'ini'),
  ];
  const noise = fc.constantFrom('', '\n', '\n---\n', '"', '=', 'sops:', '[sops]', '{', ': ', '- ', '*a');
  return fc.assert(
    fc.asyncProperty(fc.constantFrom(...texts), fc.nat(), fc.nat(40), noise, async (text, at, length, insert) => {
      const damaged = text.slice(0, at % text.length) + insert + text.slice((at % text.length) + length);
      for (const { metadata } of sopsTextsIn(damaged)) expect(metadata).toBeTypeOf('object');
      const entry = secret('entry', `data: {a: "${base64(damaged)}"}`);
      const { objects } = await read({ 'a.yaml': damaged, 'b.yaml': entry });
      expect(objects.some(({ object }) => object.stringData?.password?.startsWith?.('ENC[AES256_GCM,data:'))).toBe(
        false,
      );
    }),
    runs(300),
  );
});
