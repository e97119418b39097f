import { execFile } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { Reader } from '../../src/source/reader.ts';
import { trustedMetadata } from '../../src/source/sops/metadata.ts';
import { scratchFolder } from '../support/files.ts';
import { newKey, SECRET_FIELDS } from '../support/sops.ts';
import { errorsOf, objectsOf, read, treeOf } from './support.ts';

const SECRET = 'apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: hunter22}\n';
const TOKEN = 'the-operators-token';

/** A stand-in for Vault's transit engine, whose ciphertext is the plain text with a prefix. */
const vault = { address: '', tokens: [], isDown: false };
const server = http.createServer(async (request, response) => {
  vault.tokens.push(request.headers['x-vault-token']);
  const { plaintext, ciphertext } = JSON.parse(await text(request));
  const data = plaintext
    ? { ciphertext: `vault:v1:${plaintext}` }
    : { plaintext: ciphertext.slice('vault:v1:'.length) };
  response.writeHead(vault.isDown ? 503 : 200, { 'content-type': 'application/json' }).end(JSON.stringify({ data }));
});

let key;
async function encryptForVault(content, format, ...flags) {
  const input = path.join(scratchFolder({ input: content }), 'input');
  const args = ['--encrypt', '--input-type', format, '--output-type', format, ...flags];
  const transit = ['--hc-vault-transit', `${vault.address}/v1/transit/keys/fleet`];
  const env = { ...process.env, VAULT_TOKEN: TOKEN };
  const { stdout } = await promisify(execFile)('sops', [...args, ...transit, input], { env });
  vault.tokens = [];
  return stdout;
}

beforeAll(async () => {
  key = await newKey();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  vault.address = `http://127.0.0.1:${server.address().port}`;
});
afterAll(() => void server.close());
afterEach(() => vi.unstubAllEnvs());

test.each([
  ['yaml', 'a: b'],
  ['json', '{"a": "b"}'],
  ['dotenv', 'a=b'],
  ['ini', '[s]\na = b'],
])("a %s file's Vault gets the token only if the operator names it", async (format, content) => {
  const entry = btoa(await encryptForVault(content, format));
  const files = { 'db.yaml': `apiVersion: v1\nkind: Secret\nmetadata: {name: db}\ndata: {a: ${entry}}` };
  vi.stubEnv('VAULT_TOKEN', TOKEN);
  vi.stubEnv('VAULT_ADDR', `${vault.address}0`);
  expect(errorsOf(await read(files, { sops: 'decrypt' }))).toEqual([
    expect.stringContaining('Vault key was not tried'),
  ]);
  expect(errorsOf(await read(files, { sops: 'try' }))).toEqual([]);
  expect(vault.tokens).toEqual([]);
  vi.stubEnv('VAULT_ADDR', vault.address);
  expect(errorsOf(await read(files, { sops: 'decrypt' }))).toEqual([]);
  expect(vault.tokens).toEqual([TOKEN]);
});

test('another key of the file is still tried, however the Vault is spelt', async () => {
  const both = await encryptForVault(SECRET, 'yaml', '--age', key.recipient, ...SECRET_FIELDS);
  vi.stubEnv('SOPS_AGE_KEY_FILE', key.env.SOPS_AGE_KEY_FILE);
  vi.stubEnv('SOPS_DECRYPTION_ORDER', 'hc_vault,age');
  for (const spelt of [both, both.replace('hc_vault', 'HC_Vault').replace('vault_address', '"Vault\\x5fAddress"')]) {
    expect(objectsOf(await read({ 'db.yaml': spelt }, { sops: 'decrypt' }))).toMatchObject([
      { stringData: { password: 'hunter22' } },
    ]);
  }
  expect(vault.tokens).toEqual([]);
});

test('a key service that is down refuses a commit only until it is back', async () => {
  const tree = treeOf({ 'db.yaml': await encryptForVault(SECRET, 'yaml', ...SECRET_FIELDS) });
  vi.stubEnv('SOPS_HC_VAULT_ALLOWLIST', vault.address);
  vi.stubEnv('VAULT_TOKEN', TOKEN);
  vi.stubEnv('VAULT_MAX_RETRIES', '0');
  const reader = new Reader({ sops: 'decrypt' });
  vault.isDown = true;
  const refused = await reader.read(tree);
  expect([refused.transient, errorsOf(refused)]).toEqual([true, [expect.stringContaining('503')]]);
  vault.isDown = false;
  expect(errorsOf(await reader.read(tree))).toEqual([]);
});

test.each([
  [{ azure_kv: [{ vault_url: 'https://fleet.vault.azure.net' }] }, true],
  [{ azure_kv: [{ vault_url: 'https://fleet.vault.azure.net.example.com' }] }, false],
  [{ key_groups: [{ azure_kv: [{ vault_url: 'https://example.com/a.vault.azure.net' }] }] }, false],
  [{ kms: [{ arn: 'arn:aws:kms:eu-west-1:123456789012:alias/fleet' }] }, true],
  [{ kms: [{ arn: 'arn:aws:kms:example.com/:1:key/a' }] }, false],
  [{ key_groups__list_0__map_kms__list_0__map_arn: 'arn:aws:kms:example.com/:1:key/a' }, false],
])('the key %j is tried: %s', (given, isTried) => {
  const { metadata, refusals } = trustedMetadata(given);
  expect([JSON.stringify(metadata).includes('example.com'), refusals.length]).toEqual([false, isTried ? 0 : 1]);
  if (isTried) expect(metadata).toEqual(given);
});

test('a recipient starts no plugin, no .sops.yaml is read, and a build gets no key', async () => {
  const script = (line) => `#!/bin/sh\n${line}\n`;
  const bin = scratchFolder({ 'age-plugin-demo': script('touch "$0.ran"'), kustomize: script('env > "$0.env"') });
  for (const name of fs.readdirSync(bin)) fs.chmodSync(path.join(bin, name), 0o755);
  const broken = { '.sops.yaml': 'stores: [' };
  vi.stubEnv('TMPDIR', scratchFolder(broken));
  const sealed = key.seal(SECRET).replace(key.recipient, 'age1demo1qqqqqqqqqqqqqqqq');
  vi.stubEnv('PATH', bin + path.delimiter + process.env.PATH);
  vi.stubEnv('SOPS_AGE_KEY_FILE', key.env.SOPS_AGE_KEY_FILE);
  const files = {
    ...broken,
    'db.yaml': sealed,
    'app/db.yaml': sealed,
    'app/kustomization.yaml': 'resources: [db.yaml]',
  };
  const repository = await read(files, { sops: 'decrypt' });
  expect([errorsOf(repository), objectsOf(repository)]).toMatchObject([[], [{ stringData: { password: 'hunter22' } }]]);
  expect(fs.readdirSync(bin)).not.toContain('age-plugin-demo.ran');
  expect(fs.readFileSync(path.join(bin, 'kustomize.env'), 'utf8')).not.toContain('SOPS_');
});
