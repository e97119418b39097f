import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { parseAllDocuments } from 'yaml';

const FORMATS = { '.yaml': 'yaml', '.yml': 'yaml', '.json': 'json', '.env': 'dotenv', '.ini': 'ini' };
const MARKERS = { 'sops_mac=ENC[': 'dotenv', '[sops]': 'ini', '"mac": "ENC[': 'json', 'mac: ENC[': 'yaml' };

/**
 * A stand-in for Flux's kustomize-controller with decryption on, made of the real sops and kustomize. It decrypts what
 * that does and when: a generator's dotenv files before the build, and after it each object with a `sops` field, as
 * JSON, or else each entry of a Secret. It checks no MAC.
 */
export function buildAsFlux(folder, { sops }) {
  const decrypt = (text, format, output) => sops(text, format, ['--decrypt', '--ignore-mac'], output);
  for (const name of fs.readdirSync(folder, { recursive: true, encoding: 'utf8' })) {
    const file = path.join(folder, name);
    if (name.endsWith('.env')) fs.writeFileSync(file, decrypt(fs.readFileSync(file), 'dotenv', 'dotenv'));
  }
  const built = execFileSync('kustomize', ['build', folder], { encoding: 'utf8' });
  return parseAllDocuments(built).map((document) => {
    const object = document.toJS();
    if (object.sops?.mac) return JSON.parse(decrypt(JSON.stringify(object), 'json', 'json'));
    for (const [key, value] of Object.entries(object.kind === 'Secret' ? (object.data ?? {}) : {})) {
      const bytes = Buffer.from(value, 'base64');
      const [, format] = Object.entries(MARKERS).find(([marker]) => bytes.includes(marker)) ?? [];
      const output = key.endsWith('.dockerconfigjson') ? 'json' : (FORMATS[path.extname(key)] ?? 'binary');
      if (format) object.data[key] = decrypt(bytes, format, output).toString('base64');
    }
    return object;
  });
}
