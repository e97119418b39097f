import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { gitEnvironment, notInstalled } from './command.ts';

export interface WalkedCommit {
  readonly oid: string;
  /** The first. Absent for the oldest commit, and at the edge of a shallow clone. */
  readonly parent?: string;
  /** In milliseconds since the epoch. */
  readonly time: number;
  readonly message: string;
}

async function startGit(folder: string, args: readonly string[]): Promise<ChildProcessWithoutNullStreams> {
  const child = spawn('git', ['-C', folder, ...args], { env: gitEnvironment() });
  await once(child, 'spawn').catch((error) => {
    throw error.code === 'ENOENT' ? new Error(notInstalled('git')) : error;
  });
  return child;
}

/** A branch's own commits, newest first. It reads no further than the caller does. */
export async function* walkBranch(folder: string, tip: string): AsyncGenerator<WalkedCommit> {
  const child = await startGit(folder, ['rev-list', '--first-parent', '--format=%P%n%ct%n%B%x00', tip, '--']);
  const ended = Promise.all([once(child, 'close'), text(child.stderr)]);
  try {
    let rest = '';
    for await (const chunk of child.stdout.setEncoding('utf8')) {
      const records = (rest + chunk).split('\0');
      rest = records.pop() as string;
      for (const record of records) {
        const [head = '', oid = '', parent, seconds] = /^\s*commit (\w+)\n(\w*).*\n(\d+)\n/.exec(record) ?? [];
        if (oid)
          yield { oid, parent: parent || undefined, time: Number(seconds) * 1000, message: record.slice(head.length) };
      }
    }
    const [[status], said] = await ended;
    if (status !== 0) throw new Error(said.trim().replace(/^(fatal|error): /, '') || 'git rev-list failed.');
  } finally {
    child.kill();
  }
}

/** Reads many objects through one git process. The library would load a long history's whole pack for the first. */
export class ObjectPipe {
  readonly #chunks: AsyncIterator<Buffer>;
  #buffer: Buffer = Buffer.alloc(0);

  private constructor(private readonly child: ChildProcessWithoutNullStreams) {
    this.#chunks = child.stdout[Symbol.asyncIterator]();
    child.stderr.resume();
    // A read reports the end of the process.
    child.stdin.on('error', () => {});
  }

  static async open(folder: string): Promise<ObjectPipe> {
    return new ObjectPipe(await startGit(folder, ['cat-file', '--batch']));
  }

  /** One at a time. `name` is an id, or such as `ID^{tree}`. */
  async read(name: string): Promise<Buffer> {
    this.child.stdin.write(`${name}\n`);
    while (!this.#buffer.includes(0x0a)) await this.#fill(this.#buffer.length + 1);
    const start = this.#buffer.indexOf(0x0a) + 1;
    const size = Number(this.#buffer.toString('latin1', 0, start).split(' ')[2]);
    const end = Number.isInteger(size) ? start + size + 1 : start;
    await this.#fill(end);
    const bytes = this.#buffer.subarray(start, end - 1);
    this.#buffer = this.#buffer.subarray(end);
    if (end === start) throw new Error(`This clone lacks object ${name}.`);
    return bytes;
  }

  close(): void {
    this.child.stdin.end();
    this.child.stdout.destroy();
  }

  async #fill(length: number): Promise<void> {
    const parts = [this.#buffer];
    for (let total = this.#buffer.length; total < length; ) {
      const { done, value } = await this.#chunks.next();
      if (done) throw new Error('git cat-file ended early.');
      parts.push(value);
      total += value.length;
    }
    if (parts.length > 1) this.#buffer = Buffer.concat(parts);
  }
}
