import type { UnitVersion, VersionsByDigest } from '../../api/rollout-record.ts';
import { idOf } from '../../git/objects.ts';
import type { Runtime } from '../../lib/runtime.ts';
import { shouldYield, yieldIfDue } from '../../lib/yield.ts';
import { counted } from '../../report/words.ts';
import type { Tree, TreeEntry } from '../../source/tree.ts';
import type { VersionSource } from '../../state/store.ts';
import { KnownVersions, versionText } from '../../state/versions.ts';
import type { DeployBranch } from './branch.ts';
import { digestOfFile, versionFile } from './layout.ts';

/** An object whose file has `plain` holds those values too, so leaving the list out would hide nothing. */
function assertEncrypted({ objects }: UnitVersion): void {
  const opened = Object.values(objects)
    .flatMap(({ encrypted = [] }) => encrypted)
    .find(({ plain }) => plain);
  if (opened) throw new Error(`It has values that were decrypted from ${opened.file}, and those never go to a branch.`);
}

/** Rollouts' versions where there is no hub: on the deploy branch, which holds the fleet's Secrets already. */
export class BranchVersions implements VersionSource {
  readonly #known: KnownVersions;
  /** By digest, the blob that was last read or written. */
  readonly #blobs = new Map<string, string>();

  constructor(
    private readonly branch: DeployBranch,
    private readonly runtime: Pick<Runtime, 'redactor' | 'writer' | 'replan'>,
  ) {
    this.#known = new KnownVersions(runtime.redactor);
    branch.onTip = (entries, tree) => this.#takeIn(entries, tree);
  }

  async read(areNeeded: boolean): Promise<VersionsByDigest> {
    if (areNeeded) await this.branch.loadOnce();
    return this.#known.readable();
  }

  digests(): Iterable<string> {
    return this.#known.digests();
  }

  async add(versions: VersionsByDigest): Promise<void> {
    const texts = new Map<string, string>();
    for (const [digest, version] of versions) {
      assertEncrypted(version);
      texts.set(digest, versionText(digest, version));
      if (shouldYield()) await yieldIfDue();
    }
    await this.runtime.writer.write(undefined, async () => {
      await this.#commit(texts, `Keep ${counted(texts.size, 'version')} for rollouts`);
      for (const [digest, text] of texts) this.#blobs.set(digest, idOf({ type: 'blob', bytes: Buffer.from(text) }));
    });
    // A dry run goes on from the state that it would have stored, so it needs these too.
    for (const [digest, version] of versions) this.#known.saved(digest, version);
  }

  async remove(digests: readonly string[]): Promise<void> {
    const files = new Map(digests.filter((digest) => this.#blobs.has(digest)).map((digest) => [digest, undefined]));
    const subject = `Drop ${counted(files.size, 'version')} that no rollout needs`;
    if (files.size > 0) await this.runtime.writer.write(undefined, () => this.#commit(files, subject));
    for (const digest of digests) {
      this.#blobs.delete(digest);
      this.#known.forget(digest);
    }
  }

  #commit(texts: ReadonlyMap<string, string | undefined>, subject: string): Promise<void> {
    return this.branch.commitBeside(new Map([...texts].map(([digest, text]) => [versionFile(digest), text])), subject);
  }

  async #takeIn(entries: readonly TreeEntry[], tree: Tree | undefined): Promise<void> {
    const earlier = this.#known.readable();
    const gone = new Set(this.#blobs.keys());
    for (const entry of entries) {
      const digest = entry.type === 'file' ? digestOfFile(entry.path) : undefined;
      if (digest === undefined) continue;
      gone.delete(digest);
      if (this.#blobs.get(digest) === entry.id) continue;
      this.#known.found(digest, new TextDecoder().decode(await tree?.read(entry)));
      this.#blobs.set(digest, entry.id);
      if (shouldYield()) await yieldIfDue();
    }
    for (const digest of gone) {
      this.#blobs.delete(digest);
      this.#known.found(digest, undefined);
    }
    // The pass has read the store by now.
    if (this.#known.readable() !== earlier) this.runtime.replan();
  }
}
