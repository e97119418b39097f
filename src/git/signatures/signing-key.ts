import { messageOf } from '../../api/problem.ts';
import { KeyFile } from './key-file.ts';
import { sshSigner } from './ssh.ts';
import type { Sign } from './types.ts';

/** Signs with the key that the file has at each moment. Throws at once for a key that cannot sign. */
export async function openSigningKey(path: string): Promise<Sign> {
  const file = new KeyFile('--signing-key', path, signerOf);
  await file.read();
  return async (payload) => {
    const sign = await file.read();
    return sign(payload).catch((error) => {
      throw new Error(`Cannot sign with --signing-key ${path}: ${messageOf(error)}`);
    });
  };
}

async function signerOf(text: string): Promise<Sign> {
  const start = text.search(/^-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----$/m);
  if (start < 0) {
    throw new Error(
      "The file has no private key. Give an SSH key's file without .pub, or what gpg --armor --export-secret-keys prints.",
    );
  }
  const key = text.slice(start);
  const isOpenpgp = key.startsWith('-----BEGIN PGP');
  const sign = isOpenpgp ? await (await import('./openpgp.ts')).openpgpSigner(key) : await sshSigner(key);
  await sign(Buffer.from('Does the key sign?'));
  return sign;
}
