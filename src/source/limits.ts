const MiB = 2 ** 20;

export const MAX_FILE_BYTES = 16 * MiB;
export const MAX_LIVE_FILE_BYTES = 256 * MiB;
export const MAX_FILES = 500_000;
export const MAX_SOURCES = 2000;
export const MAX_DOCUMENTS = 100_000;
export const MAX_ERRORS_PER_FILE = 200;
/** Of each severity. */
export const MAX_PROBLEMS = 500;
export const MAX_BUILD_OUTPUT_BYTES = 32 * MiB;
export const TOOL_TIMEOUT_MS = 60_000;

export const inMiB = (bytes: number) => `${bytes / MiB} MiB`;

/** The repository as a whole is past a limit, so reading stops. */
export class TooLarge extends Error {}

export const tooManyFiles = () =>
  new TooLarge(`The repository is past the limit of ${MAX_FILES.toLocaleString('en')} files.`);

/** What some input takes up. Bytes alone do not bound memory: `{},` is 3 of them on disk and 64 on the heap. */
export interface Size {
  readonly bytes: number;
  readonly values: number;
  /** Objects, and the problems that stand in their place. */
  readonly objects: number;
}

const MAX_SIZE: Size = { bytes: 128 * MiB, values: 5_000_000, objects: 250_000 };
/** Lower, since several builds hold their input at once. */
const BUILD_SHARE_OF_VALUES = 0.4;
/** For a commit that has been in force, and so is known to fit in memory. */
export const BYTES_ONLY: Size = { ...MAX_SIZE, values: Infinity, objects: Infinity };

/** Is told how large one file or build has grown, and throws once the whole is too large. */
export type Meter = (soFar: Size) => void;

/** Counts what one read takes in, cached or not, so that a warm read refuses what a cold one would. */
export class SizeBudget {
  readonly #used = { bytes: 0, values: 0, objects: 0 };

  constructor(
    private readonly most = MAX_SIZE,
    private readonly subject = "The repository's manifests",
  ) {}

  /** A budget of its own for the inputs of one build, which are let go of afterwards. */
  forBuild(name: string): SizeBudget {
    return new SizeBudget({ ...this.most, values: this.most.values * BUILD_SHARE_OF_VALUES }, `The inputs of ${name}`);
  }

  spend({ bytes = 0, values = 0, objects = 0 }: Partial<Size> = {}): void {
    const [used, most] = [this.#used, this.most];
    used.bytes += bytes;
    used.values += values;
    used.objects += objects;
    if (used.bytes > most.bytes) throw this.#past(inMiB(most.bytes));
    if (used.values > most.values) throw this.#past(`${most.values.toLocaleString('en')} values`);
    if (used.objects > most.objects) throw this.#past(`${most.objects.toLocaleString('en')} objects and problems`);
  }

  meter(): Meter {
    let last: Size = { bytes: 0, values: 0, objects: 0 };
    return (size) => {
      const { bytes, values, objects } = last;
      last = size;
      this.spend({ bytes: size.bytes - bytes, values: size.values - values, objects: size.objects - objects });
    };
  }

  #past(limit: string): TooLarge {
    return new TooLarge(
      `${this.subject} are past the limit of ${limit} in total. ` +
        'Read a smaller folder, or list what is not a manifest under ignore in berth.yaml.',
    );
  }
}

/** Lower, since the objects of all tenants are in memory at once. */
export const tenantBudget = () =>
  new SizeBudget({ bytes: 32 * MiB, values: 1_000_000, objects: 25_000 }, "The tenant's manifests");

/** How many maps, lists and scalars a parsed value holds, itself included. */
export function valuesIn(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 1;
  let count = 1;
  if (Array.isArray(value)) for (const item of value) count += valuesIn(item);
  else for (const key in value) count += valuesIn((value as Record<string, unknown>)[key]);
  return count;
}
