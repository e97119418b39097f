import { promisify } from 'node:util';
import { brotliCompress, brotliDecompressSync, constants, gunzipSync, gzip } from 'node:zlib';
import { canonicalJson } from '../../api/object.ts';
import { type FleetState, parseState } from '../../api/state.ts';
import { FORMAT, formatNumberFault } from '../../api/stored.ts';
import { remembered, sameItems } from '../../lib/collections.ts';
import { shouldYield, yieldIfDue } from '../../lib/yield.ts';
import type { Hub } from './hub.ts';

const recordText = remembered((record: object) => canonicalJson(record));

/** With a timer on every cluster, gzip would not fit 1,000 rollouts. Brotli's higher qualities gain nothing more. */
const BROTLI = { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } };

const CODECS = {
  templates: { pack: (text: string) => promisify(gzip)(text), unpack: gunzipSync },
  rollouts: { pack: (text: string) => promisify(brotliCompress)(text, BROTLI), unpack: brotliDecompressSync },
};

/** One of the state's long lists, in a ConfigMap of its own. It is compressed, since that holds only a mebibyte. */
export class PackedList<Field extends keyof typeof CODECS> {
  /** The records, and what they were read from or written as. */
  #known?: { format?: string; objects?: string; records: FleetState[Field] };

  constructor(
    private readonly hub: Hub,
    private readonly field: Field,
    private readonly name: string,
    /** What messages call the ConfigMap. */
    private readonly subject: string,
  ) {}

  /** Undefined where none was ever stored. Throws for one that is newer or damaged. */
  read(): FleetState[Field] {
    const { format, objects } = this.hub.recall(this.name);
    if (!this.#known || this.#known.format !== format || this.#known.objects !== objects) {
      // A newer format may be packed in another way.
      const isPacked = (format ?? objects) !== undefined && !formatNumberFault(format);
      const unpack = () => JSON.parse(CODECS[this.field].unpack(Buffer.from(objects ?? '', 'base64')).toString());
      const state = parseState(this.subject, () => ({ format, [this.field]: isPacked ? unpack() : undefined }));
      this.#known = { format, objects, records: state[this.field] };
    }
    return this.#known.records;
  }

  async save(records: NonNullable<FleetState[Field]>): Promise<void> {
    const earlier = this.#known?.records;
    if (earlier && sameItems(earlier, records)) return;
    const texts: string[] = [];
    for (const record of records) {
      texts.push(recordText(record));
      if (shouldYield()) await yieldIfDue();
    }
    if (earlier?.length === texts.length && earlier.every((record, at) => recordText(record) === texts[at])) {
      this.#known = { ...this.#known, records };
      return;
    }
    const objects = (await CODECS[this.field].pack(`[${texts.join(',')}]`)).toString('base64');
    await this.hub.remember(this.name, { format: String(FORMAT), objects }, false);
    this.#known = { format: String(FORMAT), objects, records };
  }
}
