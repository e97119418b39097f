import fs from 'node:fs/promises';
import path from 'node:path';
import type { Binding } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import { type Fault, formatFault, wrongType } from '../api/fault.ts';
import { type KarmadaKind, KINDS, karmadaKindOf } from '../api/kinds.ts';
import { groupOf, isRecord, type KubeObject, keyOf, refOf, sameJson } from '../api/object.ts';
import { errorIn, formatProblem } from '../api/problem.ts';
import type { Live } from '../api/repository.ts';
import { lineIn } from '../api/yaml/documents.ts';
import { YamlError } from '../api/yaml/limits.ts';
import { shouldYield, yieldIfDue } from '../lib/yield.ts';
import { typeFaults } from './check/identity.ts';
import { capacityFaults, schemaOf } from './check/karmada.ts';
import { headingOf } from './check/object.ts';
import { dropEmptyFields, schemaFaults } from './check/schema.ts';
import { itemsOf } from './documents.ts';
import { Files } from './files.ts';
import { folderTree } from './folder.ts';
import { inMiB, MAX_LIVE_FILE_BYTES } from './limits.ts';
import { encodingProblem } from './manifest.ts';
import { MANIFEST_NAME } from './scan.ts';
import { decode } from './text.ts';
import type { Tree } from './tree.ts';

const STATUS_BRANCH_FILE = /^(clusters|bindings\/[^/]+)\.yaml$/;
const LIVE_KINDS = ['Cluster', 'ResourceBinding', 'ClusterResourceBinding'];
const EXPECTED = 'Give it what kubectl get clusters,resourcebindings,clusterresourcebindings -A -o yaml prints.';

/** The clusters and bindings on a status branch. Throws on anything unreadable: part of the state is no use. */
export async function readLive(tree: Tree): Promise<Live> {
  return (await gather(tree, '', (name) => STATUS_BRANCH_FILE.test(name))).live();
}

/** The same from a file or a folder of what kubectl printed. Objects of other kinds are passed over. */
export async function readLivePath(target: string): Promise<Live> {
  const stats = await fs.stat(target).catch(() => undefined);
  if (!stats) throw new Error(`${target} does not exist.`);
  let state = new LiveCollector();
  if (stats.isDirectory()) {
    const wanted = (name: string) => MANIFEST_NAME.test(name) && !/(^|\/)\./.test(name);
    state = await gather(folderTree(target, { whole: true }), target, wanted);
  } else if (stats.size > MAX_LIVE_FILE_BYTES) {
    throw new Error(`${target} is larger than the limit of ${inMiB(MAX_LIVE_FILE_BYTES)} a file. Split it.`);
  } else await state.add(target, await fs.readFile(target));
  // A failed kubectl leaves an empty file, which must not pass for an empty fleet.
  if (!state.recognised) throw new Error(`${target} holds no Clusters or bindings. ${EXPECTED}`);
  return state.live();
}

async function gather(tree: Tree, shownAs: string, wanted: (name: string) => boolean): Promise<LiveCollector> {
  const files = new Files(tree, await tree.list());
  const state = new LiveCollector();
  for (const { path: name } of files.entries) {
    if (!wanted(name)) continue;
    const place = await files.resolve('', name);
    if (place.type !== 'file') throw new Error(`${path.join(shownAs, name)} ${files.whyNot(place)}`);
    await state.add(path.join(shownAs, name), await files.read(place.entry, MAX_LIVE_FILE_BYTES));
  }
  return state;
}

class LiveCollector {
  /** Whether a file had a cluster, a binding or an empty List. */
  recognised = false;
  readonly #found = new Map<string, { object: KubeObject; file: string }>();

  async add(file: string, bytes: Uint8Array): Promise<void> {
    const failure = (line: number, message: string) => new Error(formatProblem(errorIn(file, message, line)));
    const text = decode(bytes);
    const misread = encodingProblem(file, bytes, text);
    if (misread) throw new Error(formatProblem(misread));
    this.recognised ||= /\bitems"?: *\[\]/.test(text);
    for (const item of itemsOf(text)) {
      if (item instanceof YamlError) throw failure(item.line, item.reason);
      const fault = isRecord(item.value) ? this.#take(item.value, file) : undefined;
      if (fault) throw failure(lineIn(item.position, fault.path), headingOf(item.value) + formatFault(fault));
      if (shouldYield()) await yieldIfDue();
    }
  }

  live(): Live {
    const objects = [...this.#found.values()].map(({ object }) => object);
    return {
      clusters: objects.filter(({ kind }) => kind === 'Cluster') as Cluster[],
      bindings: objects.filter(({ kind }) => kind !== 'Cluster') as Binding[],
    };
  }

  #take(value: Record<string, unknown>, file: string): Fault | undefined {
    const { apiVersion, kind } = value;
    if (typeof kind !== 'string' || !LIVE_KINDS.includes(kind)) return undefined;
    if (typeof apiVersion !== 'string') return { path: ['apiVersion'], text: wrongType('a string', apiVersion) };
    const known = karmadaKindOf({ apiVersion, kind });
    if (!known && kind !== 'Cluster' && groupOf(apiVersion) === groupOf(KINDS.ResourceBinding.apiVersion)) {
      return { path: ['apiVersion'], text: `has to be ${KINDS.ResourceBinding.apiVersion}.` };
    }
    if (!known) return typeFaults(apiVersion, kind)[0];
    const object = value as KubeObject;
    const fault = firstFault(object, known);
    if (fault) return fault;
    if (kind === 'ResourceBinding') object.metadata.namespace ||= 'default';
    const key = keyOf(refOf(object));
    const earlier = this.#found.get(key);
    if (earlier && !sameJson(earlier.object, object)) {
      return { path: [], text: `differs from its other copy in ${earlier.file}. Keep the newer one.` };
    }
    this.#found.set(key, { object, file });
    this.recognised = true;
    return undefined;
  }
}

function firstFault(object: KubeObject, kind: KarmadaKind): Fault | undefined {
  const name = object.metadata?.name;
  if (typeof name !== 'string') return { path: ['metadata', 'name'], text: wrongType('a string', name) };
  dropEmptyFields(schemaOf(kind), object);
  return schemaFaults(schemaOf(kind), object, true)[0] ?? [...capacityFaults(object)][0];
}
