import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { Pack, writePack } from '../../src/git/pack.ts';
import { MOST_OBJECTS_ON_MAIN_THREAD } from '../../src/git/pack-index.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { importCommits, times } from './support.ts';

describe.each([10, MOST_OBJECTS_ON_MAIN_THREAD + 1])('a pack of %i files', (count) => {
  const texts = times(count, (index) => `${'a line that deltas can share\n'.repeat(20)}${index}\n`);

  test("gets the same index as Git's own", async () => {
    const repo = scratchRepository();
    importCommits(repo, [{ files: Object.fromEntries(texts.entries()) }]);
    const prefix = path.join(scratchFolder(), 'all');
    const options = { cwd: repo.bare, input: '', encoding: 'utf8' };
    const name = execFileSync('git', ['pack-objects', '-q', '--all', '--delta-base-offset', prefix], options).trim();
    const pack = await Pack.fromBytes(fs.readFileSync(`${prefix}-${name}.pack`));
    expect(pack.size).toBe(count + 2);
    expect(pack.index.equals(fs.readFileSync(`${prefix}-${name}.idx`))).toBe(true);
  });

  test('is refused when its checksum is right but an object is not', async () => {
    const bytes = await writePack(texts.map((text) => ({ type: 'blob', bytes: Buffer.from(text) })));
    bytes.fill(0x7f, 14, 30);
    createHash('sha1')
      .update(bytes.subarray(0, -20))
      .digest()
      .copy(bytes, bytes.length - 20);
    await expect(Pack.fromBytes(bytes)).rejects.toThrow(/Pako error/);
  });
});
