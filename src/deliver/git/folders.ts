import type { EncryptedFile } from '../../api/encrypted.ts';
import { fluxFormOf } from '../../api/flux-form.ts';
import { ON_REMOVAL_ANNOTATION } from '../../api/marks.ts';
import type { KubeObject } from '../../api/object.ts';
import { isReleased, isSecret } from '../../api/roles.ts';
import { toYaml } from '../../api/yaml.ts';
import type { BindingChange, ChangeSet } from '../../decide/types.ts';
import { idOf } from '../../git/objects.ts';
import { obtain, sameItems } from '../../lib/collections.ts';
import { shouldYield, yieldIfDue } from '../../lib/yield.ts';
import { partOn } from '../../plan/sources/parts.ts';
import type { Placements } from '../../plan/types.ts';
import { folderFiles, generatorFile, generatorTexts, neverPruned, objectFile } from './layout.ts';
import { isOffBranch, type Puller, withOrderMarks } from './order-marks.ts';

export interface Content {
  readonly text: string;
  /** Git's id for it. */
  readonly id: string;
}

/** A folder's files by their path within it. Null stands for a file that is to stay as it is. */
export type Folder = Map<string, Content | null>;

/** What the branch has now. */
export interface Present {
  clusters(): Iterable<string>;
  has(cluster: string, file: string): boolean;
  /** A file that a renamed cluster has only in the folder of its former name. */
  formerText(cluster: string, file: string): Promise<string | undefined>;
  /** The text that a released object's file has to have for now, if it has to stay. */
  handOver(cluster: string, change: BindingChange): Promise<string | undefined>;
}

export const isBornProtected = (object: KubeObject): boolean =>
  isReleased(object, object.metadata.annotations?.[ON_REMOVAL_ANNOTATION], false);

const contentOf = (text: string): Content => ({ text, id: idOf({ type: 'blob', bytes: Buffer.from(text) }) });
const printedManifests = new WeakMap<KubeObject, Content[]>();

/** An object's file, and then those of its generator. */
function printed(manifest: KubeObject, encrypted: readonly EncryptedFile[] | undefined): Content[] {
  return obtain(printedManifests, manifest, () => {
    const form = fluxFormOf(isBornProtected(manifest) ? neverPruned(manifest) : manifest, encrypted);
    // The decision holds such a copy, so this is never reached.
    if (typeof form === 'string') throw new Error(form);
    return [toYaml(form.manifest), ...generatorTexts(manifest, form.envFiles)].map(contentOf);
  });
}

/** A Secret whose file stays needs the files that it is generated from. */
async function keepGenerator(folder: Folder, cluster: string, file: string, present: Present): Promise<void> {
  for (let index = 0; ; index++) {
    const beside = generatorFile(file, index);
    const text = present.has(cluster, beside) ? null : await present.formerText(cluster, beside);
    if (text === undefined) return;
    folder.set(beside, text === null ? null : contentOf(text));
  }
}

/** Works out what each cluster's folder has to hold. */
export class Folders {
  readonly #listings = new Map<string, { objectFiles: string[]; files: [string, Content][] }>();

  async wanted(plan: Placements, changes: ChangeSet, present: Present, puller: Puller): Promise<Map<string, Folder>> {
    // A folder outlives its cluster: Argo CD would answer its loss by deleting whatever is still there.
    const names = [...plan.clusters.map(({ name }) => name), ...present.clusters()];
    const folders = new Map(names.map((name): [string, Folder] => [name, new Map()]));
    for (const change of changes.bindings) {
      const file = objectFile(change.resource);
      for (const work of change.works) {
        const { verb, cluster, manifest } = work;
        const folder = folders.get(cluster);
        if (verb === 'apply' && isOffBranch(work)) continue;
        if (verb === 'apply' && manifest) {
          const part = partOn(change.planned, cluster);
          const contents = printed(
            withOrderMarks({ ...work, manifest }, part, plan, puller),
            (work.staging?.source ?? part?.source)?.encrypted,
          );
          for (const [at, content] of contents.entries()) folder?.set(at ? generatorFile(file, at - 1) : file, content);
          continue;
        }
        if (verb === 'keep' && present.has(cluster, file)) folder?.set(file, null);
        else if (verb === 'keep' || verb === 'release') {
          const text = await (verb === 'keep' ? present.formerText(cluster, file) : present.handOver(cluster, change));
          if (text !== undefined) folder?.set(file, contentOf(text));
        }
        if (folder?.has(file) && isSecret(change.resource)) await keepGenerator(folder, cluster, file, present);
      }
      if (shouldYield()) await yieldIfDue();
    }
    for (const [cluster, folder] of folders) {
      for (const [file, content] of this.#listing(cluster, [...folder.keys()])) folder.set(file, content);
      await yieldIfDue();
    }
    return folders;
  }

  #listing(cluster: string, objectFiles: string[]): [string, Content][] {
    const known = this.#listings.get(cluster);
    if (known && sameItems(known.objectFiles, objectFiles)) return known.files;
    const files = folderFiles(cluster, objectFiles).map(([file, text]): [string, Content] => [file, contentOf(text)]);
    this.#listings.set(cluster, { objectFiles, files });
    return files;
  }
}
