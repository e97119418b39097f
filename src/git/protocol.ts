import { MAX_BLOB_BYTES, SHA256_UNSUPPORTED } from './objects.ts';
import { DELIMITER, FLUSH, type PacketReader, packet } from './packets.ts';

/** What to ask for, given the commits that are already here and those among them whose parents are not. */
export interface FetchRequest {
  depth: number;
  haves: readonly string[];
  shallows: readonly string[];
}

/** What a server has said of itself and of one ref. */
export interface Greeting {
  /** Berth never asks for version 2, but a server may be set up to speak nothing else. */
  version: 1 | 2;
  tip: string | undefined;
  capabilities: ReadonlySet<string>;
}

export type SendPackets = (body: Buffer, version?: Greeting['version']) => PacketReader;

const MAX_PACK_BYTES = 512 * 2 ** 20;
/** Azure DevOps refuses a fetch without `multi_ack`, though one that is done at once has no use for it. */
const WANTED = ['multi_ack', 'multi_ack_detailed', 'side-band-64k', 'ofs-delta', 'no-progress', 'filter'];

export async function readGreeting(reader: PacketReader, ref: string, send: SendPackets): Promise<Greeting> {
  let first = await reader.next();
  if (first?.toString().startsWith('# service=')) first = (await reader.next()) ?? (await reader.next());
  const [, version] = /^version (\d+)\s*$/.exec(first?.toString() ?? '') ?? [];
  if (version === '2') {
    const capabilities = checked((await readLines(reader)).flatMap((line) => line.replace(/^fetch=/, '').split(' ')));
    const refs = send(command('ls-refs', [`ref-prefix ${ref}`]), 2);
    return { version: 2, capabilities, tip: await tipAmong(await refs.next(), refs, ref) };
  }
  if (version === '1') first = await reader.next();
  else if (version) throw new Error(`the server speaks version ${version} of Git's protocol, which Berth does not.`);
  const capabilities = checked(first?.toString().split('\0')[1]?.trim().split(' '));
  return { version: 1, capabilities, tip: await tipAmong(first, reader, ref) };
}

function checked(names: readonly string[] = []): Set<string> {
  if (names.includes('object-format=sha256')) throw new Error(SHA256_UNSUPPORTED);
  return new Set(names);
}

/** A line that is not understood is an error, since "no such branch" makes Berth start one. */
async function tipAmong(first: Buffer | undefined, rest: PacketReader, ref: string): Promise<string | undefined> {
  let tip: string | undefined;
  for (let line = first; line; line = await rest.next()) {
    const [known, oid, name] = /^shallow |^([0-9a-f]{40}) ([^\0\n ]+)/.exec(line.toString()) ?? [];
    if (!known) throw new Error("the server's list of branches is not in Git's protocol.");
    if (name === ref) tip = oid;
  }
  return tip;
}

export async function fetchPack(
  { version, tip, capabilities }: Greeting,
  request: FetchRequest,
  send: SendPackets,
): Promise<Buffer> {
  const shallow = capabilities.has('shallow');
  const limits = [
    ...(shallow ? [...request.shallows.map((oid) => `shallow ${oid}`), `deepen ${request.depth}`] : []),
    ...(capabilities.has('filter') ? [`filter blob:limit=${MAX_BLOB_BYTES + 1}`] : []),
  ];
  const haves = shallow || request.shallows.length === 0 ? request.haves.map((oid) => `have ${oid}`) : [];
  if (version === 2) {
    const body = command('fetch', ['ofs-delta', 'no-progress', `want ${tip}`, ...limits, ...haves, 'done']);
    return (await readBands(send(body, 2))).data;
  }
  const wants = [`want ${tip} ${WANTED.filter((name) => capabilities.has(name)).join(' ')}`, ...limits];
  const answer = send(Buffer.from([...wants.map(packet), FLUSH, ...haves.map(packet), packet('done')].join('')));
  // The new edge of history comes first. It is not kept, since the commits themselves show it.
  while (shallow && (await answer.next()));
  return (await readBands(answer)).data;
}

function command(name: string, args: readonly string[]): Buffer {
  return Buffer.from([packet(`command=${name}`), DELIMITER, ...args.map(packet), FLUSH].join(''));
}

/** Splits an answer into its data and the server's remarks. What belongs to no band, such as an ACK, is passed over. */
export async function readBands(reader: PacketReader): Promise<{ data: Buffer; remarks: string }> {
  const chunks: Buffer[] = [];
  let size = 0;
  let remarks = '';
  for (let next = await reader.next(); next; next = await reader.next()) {
    const [band, content] = [next[0], next.subarray(1)];
    if (band === 1) chunks.push(content);
    if (band === 2) remarks = (remarks + content).slice(-1000);
    if (band === 3) throw new Error(`${remarks} ${content}`.trim());
    size += content.length;
    if (size > MAX_PACK_BYTES) throw new Error(`the download is larger than ${MAX_PACK_BYTES / 2 ** 20} MiB.`);
  }
  return { data: Buffer.concat(chunks), remarks };
}

export async function readLines(reader: PacketReader): Promise<string[]> {
  const lines: string[] = [];
  for (let line = await reader.next(); line; line = await reader.next()) lines.push(line.toString().trim());
  return lines;
}
