import * as openpgp from 'openpgp';
import { messageOf } from '../../api/problem.ts';
import {
  type Distrust,
  DOES_NOT_MATCH,
  earlyKey,
  expiredKey,
  hasPassphrase,
  revokedKey,
  type Sign,
  type SignatureCheck,
  type SignersEntry,
  unknownKey,
} from './types.ts';

const config: openpgp.Config = {
  ...openpgp.config,
  // A key whose life was extended is exported with only its newest self-signature, which its older commits precede.
  allowInsecureVerificationWithReformattedKeys: true,
};

const hexOf = (bytes: Uint8Array) => Buffer.from(bytes).toString('hex').toUpperCase();

export async function openpgpCheck(blocks: readonly SignersEntry[]): Promise<SignatureCheck> {
  const keys = await readKeyring(blocks);
  return async (payload, armoredSignature) => {
    const signature = await openpgp.readSignature({ armoredSignature, config }).catch(() => undefined);
    const [packet, another] = signature?.packets ?? [];
    if (!signature || !packet || another) return DOES_NOT_MATCH;
    const { issuerKeyID, issuerFingerprint, created } = packet;
    const name = `the OpenPGP key ${issuerFingerprint ? hexOf(issuerFingerprint) : issuerKeyID.toHex().toUpperCase()}`;
    const key = keys.find((one) => one.getKeyIDs().some((id) => id.equals(issuerKeyID)));
    if (!key) return unknownKey(name);
    // The library judges the key as of the signature's date, which a signer chooses.
    const now = new Date();
    try {
      await key.getSigningKey(issuerKeyID, now, undefined, config);
    } catch (error) {
      return distrustOfKey(name, messageOf(error));
    }
    try {
      const message = await openpgp.createMessage({ binary: payload });
      // The signer's clock may be ahead of this one.
      const date = created && created > now ? created : now;
      const { signatures } = await openpgp.verify({ message, signature, verificationKeys: key, date, config });
      return (await signatures[0]?.verified) ? undefined : DOES_NOT_MATCH;
    } catch (error) {
      return distrustOfSignature(name, messageOf(error));
    }
  };
}

function distrustOfKey(name: string, said: string): Distrust {
  if (/revoked/.test(said)) return revokedKey(name);
  if (/expired/.test(said)) return expiredKey(name);
  if (/in the future/.test(said)) return earlyKey(name);
  return { cause: 'unfit key', detail: `${name} cannot be used (${said})` };
}

function distrustOfSignature(name: string, said: string): Distrust {
  if (/expired/.test(said)) return expiredKey(`the signature by ${name}`);
  if (/Insecure/.test(said)) return { cause: 'bad signature', detail: `${name} signed with a weak hash (${said})` };
  return DOES_NOT_MATCH;
}

/** Copies of a key are merged, so that an old export does not undo a revocation. */
async function readKeyring(blocks: readonly SignersEntry[]): Promise<openpgp.Key[]> {
  const keys = new Map<string, openpgp.Key>();
  const others: (SignersEntry & { fault: string })[] = [];
  for (const block of blocks) {
    try {
      for (const key of await openpgp.readKeys({ armoredKeys: block.text, config })) {
        const known = keys.get(key.getFingerprint());
        keys.set(key.getFingerprint(), known ? await known.update(key, undefined, config) : key);
      }
    } catch (error) {
      others.push({ ...block, fault: messageOf(error) });
    }
  }
  for (const { line, text, fault } of others) {
    const revocation = await revocationIn(text);
    if (!revocation) {
      throw new Error(`The OpenPGP key on line ${line} is damaged, or of a rare kind such as GnuPG's Ed448: ${fault}`);
    }
    // The library checks it against the key on each use.
    const key = [...keys.values()].find((one) => one.getKeyID().equals(revocation.issuerKeyID));
    key?.revocationSignatures.push(revocation);
  }
  return [...keys.values()];
}

/** A revocation certificate is armoured as a key is, but holds only a signature. */
async function revocationIn(block: string): Promise<openpgp.SignaturePacket | undefined> {
  const armoredSignature = block.replaceAll('PGP PUBLIC KEY BLOCK-----', 'PGP SIGNATURE-----');
  const signature = await openpgp.readSignature({ armoredSignature, config }).catch(() => undefined);
  const [packet, another] = signature?.packets ?? [];
  return !another && packet?.signatureType === openpgp.enums.signature.keyRevocation ? packet : undefined;
}

export async function openpgpSigner(armoredKeys: string): Promise<Sign> {
  const [key, another] = await openpgp.readPrivateKeys({ armoredKeys, config });
  if (!key || another || armoredKeys.split('-----BEGIN ').length > 2) {
    throw new Error('The file has to hold exactly one key. Export it by its fingerprint.');
  }
  const { keyPacket } = await key.getSigningKey(undefined, undefined, undefined, config);
  const secret = keyPacket as openpgp.SecretKeyPacket;
  if (secret.isMissingSecretKeyMaterial()) throw new Error('The secret of the key is elsewhere, as on a smartcard.');
  if (!secret.isDecrypted()) throw hasPassphrase();
  return async (payload) => {
    const message = await openpgp.createMessage({ binary: payload });
    return openpgp.sign({ message, signingKeys: key, detached: true, config });
  };
}
