import type { GitObject } from '../objects.ts';

/** A header goes on in the lines that start with a space. */
const SIGNATURE_HEADER = /(?<=\n)gpgsig(-sha256)? ([^\n]*\n(?: [^\n]*\n)*)/g;

export interface SignedParts {
  /** What a signature has to cover. */
  readonly payload: Buffer;
  readonly signatures: readonly string[];
}

/** Takes the signatures out of a commit's bytes. Latin-1 keeps every other byte as it is, whatever the encoding. */
export function splitCommit(bytes: Buffer): SignedParts {
  const [headers, rest] = atEndOfHeaders(bytes);
  const signatures: string[] = [];
  const unsigned = headers.replace(SIGNATURE_HEADER, (_header, forSha256: string | undefined, text: string) => {
    if (!forSha256) signatures.push(text.replaceAll('\n ', '\n'));
    return '';
  });
  return { payload: Buffer.concat([Buffer.from(unsigned, 'latin1'), rest]), signatures };
}

export function withSignature({ type, bytes }: GitObject, signature: string): GitObject {
  const [headers, rest] = atEndOfHeaders(bytes);
  const header = `gpgsig ${signature.trim().split(/\r?\n/).join('\n ')}\n`;
  return { type, bytes: Buffer.concat([Buffer.from(headers + header, 'latin1'), rest]) };
}

function atEndOfHeaders(bytes: Buffer): [headers: string, rest: Buffer] {
  const end = bytes.indexOf('\n\n') + 1 || bytes.length;
  return [bytes.toString('latin1', 0, end), bytes.subarray(end)];
}
