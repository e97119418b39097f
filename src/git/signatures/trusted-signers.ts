import { readAllowedSigners } from './allowed-signers.ts';
import { splitCommit } from './header.ts';
import { KeyFile } from './key-file.ts';
import { splitSigners } from './signers-file.ts';
import { sshCheck } from './ssh.ts';
import { type Distrust, DOES_NOT_MATCH, type SignatureCheck } from './types.ts';

interface SignatureChecks {
  readonly ssh: SignatureCheck;
  readonly openpgp: SignatureCheck;
}

/** The keys of `--trusted-signers`, as the file has them at each moment. */
export class TrustedSigners {
  private constructor(private readonly file: KeyFile<SignatureChecks>) {}

  /** Throws for a file that is empty or cannot be read. */
  static async open(path: string): Promise<TrustedSigners> {
    const file = new KeyFile('--trusted-signers', path, checksOf);
    await file.read();
    return new TrustedSigners(file);
  }

  /** Undefined for a commit that is signed by a key that is trusted now. Throws when that cannot be told. */
  async distrustOf(commit: Buffer): Promise<Distrust | undefined> {
    // A tag's own signature says nothing of the commit that would be read.
    if (commit.toString('latin1', 0, 5) !== 'tree ') return { cause: 'unsigned', detail: 'it is a tag, not a commit' };
    const { payload, signatures } = splitCommit(commit);
    const [signature, another] = signatures;
    if (signature === undefined) return { cause: 'unsigned', detail: 'it has no signature' };
    if (another !== undefined) return { cause: 'bad signature', detail: 'it has more than one signature' };
    const { ssh, openpgp } = await this.file.read();
    if (signature.startsWith('-----BEGIN SSH SIGNATURE-----')) return ssh(payload, signature);
    if (signature.startsWith('-----BEGIN PGP SIGNATURE-----')) return openpgp(payload, signature);
    if (!signature.startsWith('-----BEGIN SIGNED MESSAGE-----')) return DOES_NOT_MATCH;
    return { cause: 'unknown key', detail: 'it has an X.509 signature, and only SSH and OpenPGP are verified' };
  }
}

async function checksOf(text: string): Promise<SignatureChecks> {
  const entries = splitSigners(text);
  const ssh = sshCheck(await readAllowedSigners(entries.ssh));
  // The library is large, so it is loaded for the first key or signature that needs it.
  const load = async () => (await import('./openpgp.ts')).openpgpCheck(entries.openpgp);
  const loaded = entries.openpgp.length > 0 ? await load() : undefined;
  return { ssh, openpgp: loaded ?? (async (payload, signature) => (await load())(payload, signature)) };
}
