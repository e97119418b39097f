import fs from 'node:fs/promises';
import path from 'node:path';
import { z } from 'zod';
import { parseStored } from '../api/stored.ts';
import { Pack } from './pack.ts';

const MANIFEST = 'cache.json';
const PACK_FILE = /^pack-[0-9a-f]{40}\.(pack|idx)$/;

const oid = z.string().regex(/^[0-9a-f]{40}$/);
const manifestSchema = z.object({
  remote: z.string(),
  packs: z.array(oid),
  tips: z.array(z.tuple([z.string(), z.object({ oid, depth: z.int().min(1) })])),
  pins: z.array(z.tuple([z.string(), oid])),
});

export interface Contents {
  readonly packs: readonly Pack[];
  /** The last known tip of each ref, and how much of its history is worth keeping. */
  readonly tips: Map<string, { oid: string; depth: number }>;
  readonly pins: Map<string, string>;
}

/**
 * The copy on disk of a cache that lives in memory. A manifest, replaced in one rename, names the packs, and each pack
 * ends in its checksum. So whatever a crash or a bad disk leaves is noticed when it is loaded.
 */
export class CacheFolder {
  /** Packs whose files are known to be whole. */
  #written = new Set<string>();

  constructor(
    private readonly folder: string,
    private readonly remote: string,
  ) {}

  /** Gives the packs up to the first damaged one, since later ones may build on it. */
  async load(): Promise<Contents> {
    await fs.mkdir(this.folder, { recursive: true, mode: 0o700 });
    const manifest = await this.#readManifest();
    const packs: Pack[] = [];
    for (const name of manifest?.packs ?? []) {
      const read = (extension: string) => fs.readFile(this.#pathOf(name, extension)).catch(() => Buffer.alloc(0));
      const pack = Pack.load(await read('pack'), await read('idx'));
      if (pack?.name !== name) break;
      packs.push(pack);
      this.#written.add(name);
    }
    return { packs, tips: new Map(manifest?.tips), pins: new Map(manifest?.pins) };
  }

  async save({ packs: current, tips, pins }: Contents): Promise<void> {
    const packs = [...current];
    const names = packs.map(({ name }) => name);
    const manifest = JSON.stringify({ remote: this.remote, packs: names, tips: [...tips], pins: [...pins] });
    await fs.mkdir(this.folder, { recursive: true, mode: 0o700 });
    const unclaimed = new Set((await fs.readdir(this.folder)).filter((file) => PACK_FILE.test(file)));
    for (const { name, bytes, index } of packs) {
      const present = ['pack', 'idx'].filter((extension) => unclaimed.delete(`pack-${name}.${extension}`));
      if (present.length === 2 && this.#written.has(name)) continue;
      await Promise.all([
        fs.writeFile(this.#pathOf(name, 'pack'), bytes),
        fs.writeFile(this.#pathOf(name, 'idx'), index),
      ]);
    }
    this.#written = new Set(names);
    const target = path.join(this.folder, MANIFEST);
    await fs.writeFile(`${target}.new`, manifest);
    await fs.rename(`${target}.new`, target);
    await Promise.all([...unclaimed].map((file) => fs.rm(path.join(this.folder, file), { force: true })));
  }

  async #readManifest(): Promise<z.infer<typeof manifestSchema> | undefined> {
    const text = await fs.readFile(path.join(this.folder, MANIFEST), 'utf8').catch(() => undefined);
    const manifest = parseStored(manifestSchema, text);
    return manifest?.remote === this.remote ? manifest : undefined;
  }

  #pathOf(name: string, extension: string): string {
    return path.join(this.folder, `pack-${name}.${extension}`);
  }
}
