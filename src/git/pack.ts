import { createHash } from 'node:crypto';
import { promisify } from 'node:util';
import { deflate, deflateSync } from 'node:zlib';
import { yieldIfDue } from '../lib/yield.ts';
import { memoryRepository, readCommit, readObject } from './library.ts';
import type { GitCommit, GitObject } from './objects.ts';
import { INDEX_PATH, indexOf, PACK_PATH } from './pack-index.ts';

const TYPE_CODES = { commit: 1, tree: 2, blob: 3 };
const INDEX_IDS_START = 1032;
/** isomorphic-git keeps every object that it has unpacked, so its cache is replaced after this many bytes. */
const UNPACKED_BYTES = 16 * 2 ** 20;
const LARGE_OBJECT_BYTES = 64 * 1024;

/** A pack of objects and its index, in memory. It needs no other pack to be read. */
export class Pack {
  readonly name: string;
  readonly #commits = new Map<string, GitCommit>();
  #repository;
  #unpacked = 0;

  private constructor(
    readonly bytes: Buffer,
    readonly index: Buffer,
  ) {
    this.name = checksumOf(bytes).toString('hex');
    this.#repository = memoryRepository(
      new Map([
        [PACK_PATH, bytes],
        [INDEX_PATH, index],
      ]),
    );
  }

  /** Undefined when either file is damaged. */
  static load(bytes: Buffer, index: Buffer): Pack | undefined {
    const whole = isIntact(bytes) && isIntact(index) && index.subarray(-40, -20).equals(checksumOf(bytes));
    return whole ? new Pack(bytes, index) : undefined;
  }

  static async fromBytes(bytes: Buffer): Promise<Pack> {
    if (!isIntact(bytes)) throw new Error('The download from the Git remote was damaged on its way.');
    return new Pack(bytes, await indexOf(bytes));
  }

  get size(): number {
    return this.index.readUInt32BE(INDEX_IDS_START - 4);
  }

  *oids(): Generator<string> {
    for (let at = 0; at < this.size; at++) {
      yield this.index.toString('hex', INDEX_IDS_START + at * 20, INDEX_IDS_START + at * 20 + 20);
    }
  }

  async read(oid: string): Promise<GitObject> {
    if (this.#unpacked > Math.max(UNPACKED_BYTES, this.bytes.length)) {
      this.#repository = { ...this.#repository, cache: {} };
      this.#unpacked = 0;
    }
    const object = await readObject(this.#repository, oid);
    this.#unpacked += object.bytes.length;
    return object;
  }

  async commit(oid: string): Promise<GitCommit> {
    const commit = this.#commits.get(oid) ?? (await readCommit(this.#repository, oid));
    this.#commits.set(oid, commit);
    return commit;
  }
}

/** Packs objects, without deltas. */
export async function writePack(objects: AsyncIterable<GitObject> | Iterable<GitObject>): Promise<Buffer> {
  const header = Buffer.from('PACK\0\0\0\x02\0\0\0\0', 'latin1');
  const parts: Buffer[] = [header];
  let count = 0;
  for await (const { type, bytes } of objects) {
    const large = bytes.length > LARGE_OBJECT_BYTES;
    // zlib's result is a view of a whole chunk, which the default size would make 16 KiB for every small file.
    const packed = large ? await promisify(deflate)(bytes, { level: 1 }) : deflateSync(bytes, { chunkSize: 1024 });
    parts.push(entryHeader(TYPE_CODES[type], bytes.length), packed);
    count++;
    await yieldIfDue();
  }
  header.writeUInt32BE(count, 8);
  const body = Buffer.concat(parts);
  return Buffer.concat([body, createHash('sha1').update(body).digest()]);
}

function entryHeader(type: number, size: number): Buffer {
  const bytes = [(type << 4) | (size & 0xf)];
  for (let rest = size >>> 4; rest > 0; rest >>>= 7) bytes.push(rest & 0x7f);
  return Buffer.from(bytes.map((byte, at) => (at < bytes.length - 1 ? byte | 0x80 : byte)));
}

function checksumOf(file: Buffer): Buffer {
  return file.subarray(-20);
}

function isIntact(file: Buffer): boolean {
  return createHash('sha1').update(file.subarray(0, -20)).digest().equals(checksumOf(file));
}
