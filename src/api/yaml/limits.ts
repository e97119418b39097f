export const MAX_NESTING = 100;
/** The parser keeps some 200 bytes for each token of a document, so this is what bounds its memory. */
export const MAX_TOKENS = 600_000;
/** The parser also builds a quoted string a character at a time. No API server takes an object this large. */
export const MAX_DOCUMENT_LENGTH = 4 * 2 ** 20;
const MAX_ALIAS_BYTES = 16 * 2 ** 20;

/** Text that cannot be read. Its wording never includes any of that text, which may be a secret. */
export class YamlError extends Error {
  constructor(
    readonly line: number,
    readonly reason: string,
  ) {
    super(`line ${line}: ${reason}`);
  }
}

/** Text that is refused for its size or shape. Nothing after it in the file is worth reading. */
export class LimitError extends YamlError {}

export const tooDeep = (line: number) =>
  new LimitError(line, `The nesting here is deeper than the limit of ${MAX_NESTING} levels.`);

export const tooManyTokens = (line: number) =>
  new LimitError(line, `This document is past the limit of ${MAX_TOKENS.toLocaleString('en')} tokens. Split it up.`);

export const tooLong = (line: number) =>
  new LimitError(line, `This document is past the limit of ${MAX_DOCUMENT_LENGTH / 2 ** 20} MiB. Split it up.`);

/** Counts what the aliases of one file expand to. */
export class AliasBudget {
  used = 0;

  spend(bytes: number, line: () => number): void {
    this.used += bytes;
    if (this.used <= MAX_ALIAS_BYTES) return;
    throw new LimitError(line(), `The aliases in this file expand past the limit of ${MAX_ALIAS_BYTES / 2 ** 20} MiB.`);
  }
}
