import { randomUUID } from 'node:crypto';
import fs from 'node:fs/promises';
import path from 'node:path';
import { digest } from '../../api/object.ts';
import { digestOf } from './archive.ts';
import { idOfChart } from './lock.ts';
import type { ChartReference } from './reference.ts';

const MAX_CACHE_BYTES = 512 * 2 ** 20;

const prefixOf = (reference: ChartReference) => `${digest(idOfChart(reference), 32)}-`;
const fileOf = (reference: ChartReference, sum: string) => `${prefixOf(reference)}${sum.replace(':', '-')}.tgz`;

/**
 * Archives on disk. Each is named by its digest and by the address that served it, so a lock that gives one chart
 * another's digest finds nothing. The folder may vanish or be damaged at any time, which only costs a download.
 */
export class ChartCache {
  constructor(
    private readonly folder: string,
    private readonly maxBytes = MAX_CACHE_BYTES,
  ) {}

  /** Without `sum`, what was last used under that version. */
  async get(reference: ChartReference, sum?: string): Promise<Buffer | undefined> {
    const names = sum ? [fileOf(reference, sum)] : (await this.#list(prefixOf(reference))).map(({ name }) => name);
    for (const name of names) {
      const file = path.join(this.folder, name);
      const archive = await fs.readFile(file).catch(() => undefined);
      if (!archive || fileOf(reference, digestOf(archive)) !== name) continue;
      await fs.utimes(file, new Date(), new Date()).catch(() => {});
      return archive;
    }
    return undefined;
  }

  /** Makes room by dropping what was used longest ago, but nothing that is `inUse`. */
  async put(reference: ChartReference, archive: Uint8Array, inUse: readonly ChartReference[] = []): Promise<void> {
    const partial = path.join(this.folder, `${randomUUID()}.partial`);
    try {
      await fs.mkdir(this.folder, { recursive: true, mode: 0o700 });
      await fs.writeFile(partial, archive, { mode: 0o600 });
      await fs.rename(partial, path.join(this.folder, fileOf(reference, digestOf(archive))));
      const kept = [reference, ...inUse].map(prefixOf);
      let total = 0;
      for (const { name, size } of await this.#list()) {
        total += size;
        if (total <= this.maxBytes || kept.some((prefix) => name.startsWith(prefix))) continue;
        await fs.rm(path.join(this.folder, name), { force: true });
      }
    } catch {
      // A full or read-only disk must not fail a build that has its chart.
      await fs.rm(partial, { force: true }).catch(() => {});
    }
  }

  /** The last used comes first. */
  async #list(prefix = '') {
    const files: { name: string; size: number; usedAt: number }[] = [];
    for (const name of await fs.readdir(this.folder).catch(() => [])) {
      const stats = name.startsWith(prefix) && (await fs.stat(path.join(this.folder, name)).catch(() => undefined));
      if (stats) files.push({ name, size: stats.size, usedAt: stats.mtimeMs });
    }
    return files.sort((a, b) => b.usedAt - a.usedAt);
  }
}
