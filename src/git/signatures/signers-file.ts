import type { SignersEntry } from './types.ts';

const BEGIN = '-----BEGIN PGP PUBLIC KEY BLOCK-----';
const END = '-----END PGP PUBLIC KEY BLOCK-----';
/** What `gpg --list-keys` prints, which KEYS files have above each key. */
const LISTING = /^((pub|sub|uid|sig|rev) {2,}|sig \d |(Key fingerprint = )?[0-9A-F ]{40,}$)/;

/** Tells the file's OpenPGP blocks from its other lines, which have to be SSH's. */
export function splitSigners(text: string): { ssh: SignersEntry[]; openpgp: SignersEntry[] } {
  const [ssh, openpgp]: [SignersEntry[], SignersEntry[]] = [[], []];
  let block: { line: number; text: string } | undefined;
  for (const [index, whole] of text.split('\n').entries()) {
    const line = index + 1;
    if (whole.startsWith('#')) continue;
    if (/-----BEGIN [A-Z ]*PRIVATE KEY/.test(whole)) {
      throw new Error(`Line ${line} starts a private key. Only public keys belong here.`);
    }
    for (const part of partsOf(whole)) {
      if (part === BEGIN && block) throw unfinished(block);
      if (part === BEGIN) block = { line, text: '' };
      if (block) block.text += `${part}\n`;
      else if (part && !LISTING.test(part)) ssh.push({ line, text: part });
      if (block && part === END) {
        openpgp.push(block);
        block = undefined;
      }
    }
  }
  if (block) throw unfinished(block);
  if (ssh.length + openpgp.length === 0) throw new Error('The file has no key, so no commit could be trusted.');
  return { ssh, openpgp };
}

/** `cat` joins a file that lacks its last line break to the first line of the next. */
function partsOf(line: string): string[] {
  return line.split(new RegExp(`(?<=${END})(?=.)|(?=${BEGIN})`)).map((part) => part.trim());
}

function unfinished({ line }: SignersEntry): Error {
  return new Error(`The OpenPGP key on line ${line} has no END line.`);
}
