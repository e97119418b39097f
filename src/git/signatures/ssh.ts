import { type AllowedSigners, ANY_SIGNER } from './allowed-signers.ts';
import { type Keygen, withKeygen } from './keygen.ts';
import {
  type Distrust,
  DOES_NOT_MATCH,
  earlyKey,
  expiredKey,
  hasPassphrase,
  revokedKey,
  type Sign,
  type SignatureCheck,
  unknownKey,
} from './types.ts';

const FOR_GIT = ['-n', 'git'];

/** Git passes the commit's date as `verify-time`, which a signer chooses. Without it, keys are judged as of now. */
export function sshCheck({ allowed, revoked, revokedIds }: AllowedSigners): SignatureCheck {
  return (payload, signature) =>
    withKeygen({ allowed, revoked, signature }, async (keygen) => {
      const checked = await keygen(['-Y', 'check-novalidate', ...FOR_GIT, '-s', 'signature'], payload);
      const id = /SHA256:\S+/.exec(checked.stdout)?.[0];
      if (!checked.ok || !id) return DOES_NOT_MATCH;
      const key = `the SSH key ${id}`;
      return revokedIds.has(id) ? revokedKey(key) : judge(keygen, payload, key);
    });
}

async function judge(keygen: Keygen, payload: Buffer, key: string): Promise<Distrust | undefined> {
  const files = ['-f', 'allowed', '-s', 'signature'];
  const verify = (principal: string, ...more: string[]) =>
    keygen(['-Y', 'verify', ...FOR_GIT, ...files, '-I', principal, ...more], payload);
  // Only with -v does it say why a certificate is not taken.
  const found = await keygen(['-v', '-Y', 'find-principals', ...files]);
  let said = found.stderr;
  for (const principal of found.stdout.match(/[^\n,]+/g) ?? [ANY_SIGNER]) {
    const { ok, stderr } = await verify(principal, '-r', 'revoked');
    if (ok) return undefined;
    if ((await verify(principal)).ok) return revokedKey(`the authority that certified ${key}`);
    said += stderr;
  }
  if (/expired/.test(said)) return expiredKey(key);
  if (/not yet valid/.test(said)) return earlyKey(key);
  if (/namespace/.test(said)) return { cause: 'unfit key', detail: `the namespaces of ${key} leave out git` };
  return unknownKey(key);
}

/** It signs with a copy, because `ssh-keygen` refuses a key that others may read, or that lacks its last line break. */
export async function sshSigner(key: string): Promise<Sign> {
  const run = async (args: readonly string[], input?: Buffer) => {
    const { ok, stdout, stderr } = await withKeygen({ key }, (keygen) => keygen([...args, '-f', 'key'], input), true);
    if (ok) return stdout;
    if (/passphrase/.test(stderr)) throw hasPassphrase();
    throw new Error(`ssh-keygen cannot sign with the key: ${stderr.trim().split('\n').at(-1)}`);
  };
  // This one takes a passphrase, and so never asks for it.
  await run(['-y', '-P', '']);
  return (payload) => run(['-Y', 'sign', ...FOR_GIT], payload);
}
