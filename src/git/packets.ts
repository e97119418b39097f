export const FLUSH = '0000';
/** Parts the sections of a message in version 2. It is read as an empty packet. */
export const DELIMITER = '0001';

/** One line of Git's wire format, behind its length. */
export function packet(line: string): string {
  return `${(Buffer.byteLength(line) + 5).toString(16).padStart(4, '0')}${line}\n`;
}

export class PacketReader {
  #buffered: Buffer = Buffer.alloc(0);

  constructor(
    private readonly chunks: AsyncIterator<Uint8Array> | Iterator<Uint8Array>,
    private readonly onData?: () => void,
  ) {}

  /** The next packet, or undefined for a flush. The stream's end is an error, since every answer ends in a flush. */
  async next(): Promise<Buffer | undefined> {
    const header = (await this.#take(4)).toString('latin1');
    if (header === FLUSH) return undefined;
    if (header === DELIMITER) return Buffer.alloc(0);
    const length = /^[0-9a-f]{4}$/i.test(header) ? Number.parseInt(header, 16) : 0;
    if (length < 4) throw new Error("the answer is not in Git's protocol. A login script may be printing text.");
    const data = await this.#take(length - 4);
    if (data.toString('latin1', 0, 4) === 'ERR ') throw new Error(data.toString('utf8', 4).trim());
    return data;
  }

  async #take(count: number): Promise<Buffer> {
    while (this.#buffered.length < count) {
      const { done, value } = await this.chunks.next();
      if (done) throw new Error('the connection closed before the answer was complete.');
      this.onData?.();
      this.#buffered = Buffer.concat([this.#buffered, value]);
    }
    const taken = this.#buffered.subarray(0, count);
    this.#buffered = this.#buffered.subarray(count);
    return taken;
  }
}
