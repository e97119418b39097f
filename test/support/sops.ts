import { execFileSync } from 'node:child_process';
import os from 'node:os';
import path from 'node:path';
import { pathWithTools } from '../../src/sandbox/tools.ts';
import { scratchFolder } from './files.ts';

export const PASSWORD = 'correct-horse-battery';
export const secret = (name = 'db', rest = `stringData:\n  password: ${PASSWORD}\n`) =>
  `apiVersion: v1\nkind: Secret\nmetadata:\n  name: ${name}\n${rest}`;

export const SECRET_FIELDS = ['--encrypted-regex', '^(data|stringData)$'];

/** Puts the real sops on PATH and makes an age key. sops finds the key only with `env`. */
export async function newKey() {
  process.env.PATH = await pathWithTools(['kustomize', 'helm', 'sops', 'age-keygen']);
  const file = path.join(scratchFolder(), 'key.txt');
  execFileSync('age-keygen', ['-o', file], { stdio: 'pipe' });
  const recipient = execFileSync('age-keygen', ['-y', file], { encoding: 'utf8' }).trim();
  const env = { SOPS_AGE_KEY_FILE: file };
  const sops = (content, format, flags, output = format) => {
    const input = path.join(scratchFolder({ input: content }), 'input');
    const args = ['--config', os.devNull, '--input-type', format, '--output-type', output, ...flags, input];
    return execFileSync('sops', args, { env: { ...process.env, ...env }, stdio: 'pipe' });
  };
  return {
    env,
    recipient,
    sops,
    /** With no flags, every value. */
    encrypt: (content, format = 'yaml', ...flags) =>
      sops(content, format, ['--encrypt', '--age', recipient, ...flags]).toString(),
    /** A manifest, as most people encrypt one. */
    seal: (content, format = 'yaml') =>
      sops(content, format, ['--encrypt', '--age', recipient, ...SECRET_FIELDS]).toString(),
  };
}
