import { withKeygen } from './keygen.ts';
import type { SignersEntry } from './types.ts';

/** The principal of every plain key. Like Git, Berth does not compare a key's name with the commit's author. */
export const ANY_SIGNER = 'signer';

const KEY = String.raw`(?<key>(?:sk-)?(?:ssh|ecdsa)-\S+\s+[A-Za-z0-9+/]+=*)(?:\s.*)?$`;
const FIELD = String.raw`(?:"[^"]*"|[^\s"])+`;
const REVOKED_LINE = new RegExp(String.raw`^@revoked\s+(?:${FIELD}\s+){0,2}?${KEY}`);
const ALLOWED_LINE = new RegExp(String.raw`^(?!@)(?:(?<principals>${FIELD})\s+(?:(?<options>${FIELD})\s+)??)??${KEY}`);
const TIME = String.raw`\d{4}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?(Z|UTC)?`;
const OPTION = `(cert-authority|namespaces="[^"]+"|valid-(after|before)="${TIME}")`;
const OPTIONS = new RegExp(`^${OPTION}(,${OPTION})*$`, 'i');
/** In the principals' place, an option would be taken for a name, and have no effect. */
const MISPLACED = /(^|,)(cert-authority(,|$)|(namespaces|valid-after|valid-before)=)|^revoked$/i;

export interface AllowedSigners {
  /** In the formats of `ssh-keygen -Y verify`'s `-f` and `-r`. */
  readonly allowed: string;
  readonly revoked: string;
  /** The fingerprints of the keys that are revoked. */
  readonly revokedIds: ReadonlySet<string>;
}

interface SignerLine {
  readonly line: number;
  readonly key: string;
  /** Absent for a revoked key. */
  readonly allowed?: string;
}

/** `ssh-keygen` passes over a line that it cannot read, so each is checked here, where the error can name it. */
export async function readAllowedSigners(entries: readonly SignersEntry[]): Promise<AllowedSigners> {
  const lines = entries.map(parseLine);
  const ids = await fingerprintsOf(lines);
  const damaged = lines.find(({ line }) => !ids.has(line));
  if (damaged) throw new Error(`The SSH key on line ${damaged.line} is damaged, or too weak for ssh-keygen.`);
  const revoked = lines.filter(({ allowed }) => !allowed);
  return {
    allowed: lines.map(({ allowed }) => (allowed ? `${allowed}\n` : '')).join(''),
    revoked: revoked.map(({ key }) => `${key}\n`).join(''),
    revokedIds: new Set(revoked.flatMap(({ line }) => ids.get(line) ?? [])),
  };
}

function parseLine({ line, text }: SignersEntry): SignerLine {
  const revoked = REVOKED_LINE.exec(text)?.groups?.key;
  if (revoked) return { line, key: revoked };
  const { principals = '', options = '', key } = ALLOWED_LINE.exec(text)?.groups ?? {};
  // The line is not quoted, since the wrong file may hold a secret.
  if (!key) throw new Error(`Line ${line} is not an allowed_signers line, a comment or part of an OpenPGP key.`);
  if (MISPLACED.test(principals)) {
    throw new Error(`Line ${line} has to start with a name, such as an email address or *, or with @revoked.`);
  }
  if (options && !OPTIONS.test(options)) {
    throw new Error(
      `Line ${line} has an option that is not cert-authority, namespaces="git", valid-after="YYYYMMDD" or valid-before="YYYYMMDD". Join names, and options, by commas with no spaces.`,
    );
  }
  const isAuthority = /(^|,)cert-authority(,|$)/i.test(options);
  return { line, key, allowed: [isAuthority ? principals : ANY_SIGNER, options, key].filter(Boolean).join(' ') };
}

/** By line, of the keys that can be read. */
async function fingerprintsOf(lines: readonly SignerLine[]): Promise<Map<number, string>> {
  if (lines.length === 0) return new Map();
  const keys = lines.map(({ key, line }) => `${key} ${line}\n`).join('');
  const { stdout } = await withKeygen({ keys }, (keygen) => keygen(['-l', '-f', 'keys']));
  return new Map([...stdout.matchAll(/^\d+ (\S+) (\d+) /gm)].map(([, id = '', line]) => [Number(line), id]));
}
