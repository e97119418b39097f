const MiB = 2 ** 20;

export const MAX_FILE_BYTES = 16 * MiB;
const MAX_TOTAL_BYTES = 128 * MiB;
export const MAX_LIVE_FILE_BYTES = 256 * MiB;
export const MAX_FILES = 500_000;
export const MAX_DOCUMENTS = 100_000;
export const MAX_ERRORS_PER_FILE = 200;
export const MAX_BUILD_OUTPUT_BYTES = 32 * MiB;
export const TOOL_TIMEOUT_MS = 60_000;

export const inMiB = (bytes: number) => `${bytes / MiB} MiB`;

/** The repository as a whole is past a limit, so reading stops. */
export class TooLarge extends Error {}

export const tooManyFiles = () =>
  new TooLarge(`The repository is past the limit of ${MAX_FILES.toLocaleString('en')} files.`);

/** Counts the bytes that one read takes in, cached or not, so that a warm read refuses what a cold one would. */
export class SizeBudget {
  #used = 0;

  spend(bytes: number): void {
    this.#used += bytes;
    if (this.#used <= MAX_TOTAL_BYTES) return;
    throw new TooLarge(
      `The repository's manifests are past the limit of ${inMiB(MAX_TOTAL_BYTES)} in total. ` +
        'Read a smaller folder, or list what is not a manifest under ignore in berth.yaml.',
    );
  }
}
