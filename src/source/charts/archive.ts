import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { quoted, textAt } from '../../api/fault.ts';
import { valueAt } from '../../api/object.ts';
import { YamlError } from '../../api/yaml/limits.ts';
import { itemsOf } from '../documents.ts';
import { inMiB } from '../limits.ts';
import { decode } from '../text.ts';

export const MAX_ARCHIVE_BYTES = 16 * 2 ** 20;
const MAX_UNPACKED_BYTES = 64 * 2 ** 20;
const MAX_ARCHIVE_FILES = 20_000;

/** Why a chart cannot be had. The message finishes a sentence that starts with the chart. */
export class ChartUnavailable extends Error {}

export const digestOf = (archive: Uint8Array) => `sha256:${createHash('sha256').update(archive).digest('hex')}`;

/** The files of a packaged chart, by their paths in the chart. Links are left out, and no path leads out of it. */
export async function unpack(archive: Uint8Array): Promise<Map<string, Buffer>> {
  const notAChart = (why: string) => new ChartUnavailable(`is not a packaged chart: ${why}.`);
  const tarball = await promisify(gunzip)(archive, { maxOutputLength: MAX_UNPACKED_BYTES }).catch((error) => {
    if (error.code !== 'ERR_BUFFER_TOO_LARGE') throw notAChart('it is not a whole gzip file');
    throw new ChartUnavailable(`is past the limit of ${inMiB(MAX_UNPACKED_BYTES)} when unpacked.`);
  });
  // The parser would inflate a second layer of compression by itself, with no limit.
  if (tarball.toString('latin1', 257, 262) !== 'ustar' || !/^[\w./]/.test(tarball.toString('latin1', 0, 1))) {
    throw notAChart('it holds no tar file');
  }
  const entries = await entriesOf(tarball).catch(() => {
    throw notAChart('its tar file is damaged');
  });
  if (entries.length > MAX_ARCHIVE_FILES) {
    throw new ChartUnavailable(`is past the limit of ${MAX_ARCHIVE_FILES.toLocaleString('en')} files.`);
  }
  const files = new Map<string, Buffer>();
  for (const { path, chunks } of entries) {
    const name = posix.normalize(path.replaceAll('\\', '/').replace(/^[^/]*\//, ''));
    if (/^(\/|\.\.?(\/|$))|\/$|\p{Cc}|[^/]{200}|^.{1000}/u.test(name))
      throw notAChart(`it has the path ${quoted(path)}`);
    files.set(name, Buffer.concat(chunks));
  }
  for (const name of files.keys()) {
    for (let folder = posix.dirname(name); folder !== '.'; folder = posix.dirname(folder)) {
      if (files.has(folder)) throw notAChart(`${quoted(folder)} is both a file and a folder`);
    }
  }
  if (!files.has('Chart.yaml')) throw notAChart('it has no Chart.yaml');
  return files;
}

async function entriesOf(tarball: Buffer) {
  const { Parser } = await import('tar');
  const entries: { path: string; chunks: Buffer[] }[] = [];
  await new Promise((resolve, reject) => {
    const parser = new Parser({
      strict: true,
      filter: (_path, entry) => 'type' in entry && entry.type === 'File' && entries.length <= MAX_ARCHIVE_FILES,
      onReadEntry(entry) {
        const chunks: Buffer[] = [];
        entries.push({ path: entry.path, chunks });
        entry.on('data', (chunk) => chunks.push(chunk));
      },
    });
    parser.on('error', reject).on('end', resolve).end(tarball);
  });
  return entries;
}

/** The name and version that a packaged chart gives itself. */
export async function identityOf(archive: Uint8Array): Promise<{ name: string; version: string }> {
  const [item] = itemsOf(decode((await unpack(archive)).get('Chart.yaml') as Buffer));
  if (!item || item instanceof YamlError) throw new ChartUnavailable('has a Chart.yaml that cannot be read.');
  return { name: textAt(item.value, 'name'), version: String(valueAt(item.value, ['version'])) };
}
