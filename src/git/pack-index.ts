import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import git from 'isomorphic-git';
import { yieldIfDue } from '../lib/yield.ts';
import { memoryRepository } from './library.ts';

export const PACK_PATH = 'objects/pack/pack.pack';
export const INDEX_PATH = 'objects/pack/pack.idx';

/** isomorphic-git writes an index without a pause, in 256 passes over its objects. Past this many, probes would wait. */
export const MOST_OBJECTS_ON_MAIN_THREAD = 2000;

// Text and not a module, since a thread cannot load TypeScript when Berth runs from source.
const THREAD = `
  const { parentPort, workerData: { library, models, pack } } = require('node:worker_threads');
  const fs = Object.assign(new (require(models).FileSystem)(require('node:fs')), {
    _stat: async () => ({ isDirectory: () => true }),
    read: async (file) => (file === '/pack.pack' ? Buffer.from(pack.buffer, pack.byteOffset, pack.length) : null),
    readdir: async () => [],
    write: async (_, index) => parentPort.postMessage(index),
  });
  require(library).indexPack({ fs, dir: '/', filepath: 'pack.pack' });
`;

export function indexOf(pack: Buffer): Promise<Buffer> {
  return pack.readUInt32BE(8) > MOST_OBJECTS_ON_MAIN_THREAD ? indexInThread(pack) : indexHere(pack);
}

async function indexHere(pack: Buffer): Promise<Buffer> {
  const files = new Map([[PACK_PATH, pack]]);
  const repository = memoryRepository(files);
  await git.indexPack({ ...repository, dir: repository.gitdir, filepath: PACK_PATH, onProgress: yieldIfDue });
  return files.get(INDEX_PATH) as Buffer;
}

async function indexInThread(pack: Buffer): Promise<Buffer> {
  const { resolve } = createRequire(import.meta.url);
  const thread = new Worker(THREAD, {
    eval: true,
    execArgv: [],
    workerData: { library: resolve('isomorphic-git'), models: resolve('isomorphic-git/models'), pack },
    // The defaults reserve hundreds of MiB, which would count against a preview's memory limit.
    resourceLimits: { codeRangeSizeMb: 16, maxYoungGenerationSizeMb: 16 },
  });
  const [{ buffer, byteOffset, length }] = await once(thread, 'message');
  return Buffer.from(buffer, byteOffset, length);
}
