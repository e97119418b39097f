import { z } from 'zod';
import { digest as digestOf } from '../api/object.ts';
import { everyForm } from '../api/repository.ts';
import type { UnitVersion, VersionsByDigest } from '../api/rollout-record.ts';
import { FORMAT, formatNumberFault, parseStored } from '../api/stored.ts';
import type { Redactor } from '../lib/redact.ts';

const storedSchema = z.object({
  format: z.int(),
  digest: z.string(),
  checksum: z.string(),
  version: z.custom<UnitVersion>((value) => value !== undefined),
});

/** A digest leaves decrypted values out, so it cannot vouch for the content. The checksum is as secret as they are. */
export function versionText(digest: string, version: UnitVersion): string {
  return `${JSON.stringify({ format: FORMAT, digest, checksum: digestOf(JSON.stringify(version)), version })}\n`;
}

function parseVersion(digest: string, text: string | undefined): UnitVersion | undefined {
  const stored = parseStored(storedSchema, text);
  if (stored?.digest !== digest || formatNumberFault(stored.format)) return undefined;
  return stored.checksum === digestOf(JSON.stringify(stored.version)) ? stored.version : undefined;
}

/** The versions that a store has read or written. A digest keeps its object, since caches go by identity. */
export class KnownVersions {
  readonly #entries = new Map<string, { version?: UnitVersion; isReadable: boolean }>();
  #readable?: VersionsByDigest;

  constructor(private readonly redactor: Redactor) {}

  digests(): Iterable<string> {
    return this.#entries.keys();
  }

  readable(): VersionsByDigest {
    this.#readable ??= new Map(
      [...this.#entries].flatMap(([digest, { version, isReadable }]) =>
        version && isReadable ? [[digest, version] as const] : [],
      ),
    );
    return this.#readable;
  }

  saved(digest: string, version: UnitVersion): void {
    this.#entries.set(digest, { version, isReadable: true });
    this.#readable = undefined;
  }

  /** Takes in what the store has now. With no text, it is gone or not whole. */
  found(digest: string, text: string | undefined): void {
    const [earlier, read] = [this.#entries.get(digest), parseVersion(digest, text)];
    if (earlier?.isReadable === (read !== undefined)) return;
    if (read && !earlier?.version) this.#learn(read);
    this.#entries.set(digest, { version: earlier?.version ?? read, isReadable: read !== undefined });
    this.#readable = undefined;
  }

  forget(digest: string): void {
    if (this.#entries.delete(digest)) this.#readable = undefined;
  }

  /** Git no longer has an old version's Secrets, and a cluster may still quote them. */
  #learn({ objects }: UnitVersion): void {
    for (const versioned of Object.values(objects)) {
      for (const form of everyForm(versioned)) this.redactor.learnFrom(form);
      this.redactor.learnDecrypted(versioned.encrypted);
    }
  }
}
