/** Why a commit is not trusted. */
export interface Distrust {
  readonly cause: 'unsigned' | 'unknown key' | 'expired' | 'not yet valid' | 'revoked' | 'unfit key' | 'bad signature';
  /** It has no time of day in it, so that the same refusal makes no new report. */
  readonly detail: string;
}

/** The trusted keys of one format. Gives undefined for a good signature by a key that is valid now. */
export type SignatureCheck = (payload: Buffer, signature: string) => Promise<Distrust | undefined>;

/** Gives an armoured, detached signature. */
export type Sign = (payload: Buffer) => Promise<string>;

/** A part of the signers' file. */
export interface SignersEntry {
  readonly line: number;
  readonly text: string;
}

export const DOES_NOT_MATCH: Distrust = {
  cause: 'bad signature',
  detail: 'the signature is damaged, or was made for something else',
};

export const unknownKey = (key: string): Distrust => ({
  cause: 'unknown key',
  detail: `${key} is not among the trusted signers`,
});

export const revokedKey = (key: string): Distrust => ({ cause: 'revoked', detail: `${key} has been revoked` });

export const expiredKey = (key: string): Distrust => ({ cause: 'expired', detail: `${key} has expired` });

export const earlyKey = (key: string): Distrust => ({ cause: 'not yet valid', detail: `${key} is not valid yet` });

export function hasPassphrase(): Error {
  return new Error('The key has a passphrase, which Berth cannot ask for. Give it a key of its own, with none.');
}
