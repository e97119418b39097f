import { posix } from 'node:path';
import { textAt } from '../../api/fault.ts';
import { describe, type KubeObject } from '../../api/object.ts';
import { sortedSet } from '../../lib/collections.ts';
import { below, isWithin, joined, parentOf } from '../../source/files.ts';
import { ignoreMatcher, MAX_WILDCARDS, wildcardsIn } from '../../source/ignore.ts';
import { KUSTOMIZATION_NAMES } from '../../source/scan.ts';
import { isSet, listAt, mapAt } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import { patternFor } from '../omit.ts';
import { NotCarried } from '../proposal.ts';
import { plainPath } from './entries.ts';

/** The objects that one cluster is known to get. */
export type ObjectLookup = (kind: string, namespace: string) => readonly KubeObject[];

interface SourceReference {
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

const referenceIn = (fields: unknown, namespace = ''): SourceReference => ({
  kind: textAt(fields, 'kind'),
  namespace: textAt(fields, 'namespace') || namespace,
  name: textAt(fields, 'name'),
});

/** The folder of this repository that a Kustomization builds, and the files there that Flux does not see. */
export async function locate(inventory: Inventory, kustomization: KubeObject, lookup: ObjectLookup) {
  let reference = referenceIn(mapAt(kustomization, 'spec', 'sourceRef'), kustomization.metadata.namespace);
  let path = plainPath(textAt(kustomization, 'spec', 'path'));
  if (reference.kind === 'ExternalArtifact') ({ reference, path } = throughArtifact(reference, path, lookup));
  const source = lookup(reference.kind, reference.namespace).find(({ metadata }) => metadata.name === reference.name);
  const hasFolder = path !== '' && (await inventory.has('', path));
  // What Flux was installed with is this repository, also where a pipeline hands it over as an image.
  if (reference.name !== 'flux-system') checkSource(inventory, reference, source, hasFolder);
  if (isSet(listAt(source, 'spec', 'include')) && !hasFolder) {
    throw new NotCarried(`Its path may come from another repository, which ${describe(reference)} includes.`);
  }
  const folder = await inventory.folderAt(path);
  const isWalked = !(await inventory.has(folder, ...KUSTOMIZATION_NAMES));
  return { folder, ignore: isWalked ? await hiddenIn(inventory, folder, textAt(source, 'spec', 'ignore')) : [] };
}

function checkSource(
  { identity, toCheck }: Inventory,
  reference: SourceReference,
  source: unknown,
  hasFolder: boolean,
) {
  if (!source) {
    if (!hasFolder) throw new NotCarried(`It reads ${describe(reference)}, which this repository does not define.`);
    return toCheck.add('Taken for this repository, which has its folders but does not define it.', describe(reference));
  }
  const url = textAt(source, 'spec', 'url') || describe(reference);
  const revision = ['commit', 'name', 'semver', 'tag', 'branch']
    .map((field) => textAt(source, 'spec', 'ref', field))
    .find(Boolean);
  if (reference.kind === 'GitRepository' && !identity.isThisBranch(revision ?? '')) {
    throw new NotCarried(`It reads ${url} at ${revision}, and Berth reads one branch of one repository.`);
  }
  if (reference.kind !== 'GitRepository' || !identity.isThis(url, hasFolder, toCheck)) {
    throw new NotCarried(`It reads another repository, ${url}.`);
  }
}

/** An ArtifactGenerator copies folders about. That can be undone where they keep their places among each other. */
function throughArtifact(artifact: SourceReference, path: string, lookup: ObjectLookup) {
  for (const generator of lookup('ArtifactGenerator', artifact.namespace)) {
    const made = listAt(generator, 'spec', 'artifacts').find((one) => textAt(one, 'name') === artifact.name);
    if (!made) continue;
    const origins = sortedSet(listAt(made, 'copy').map(originOfCopy));
    const [alias, ...prefix] = origins.join().split('/');
    const source = listAt(generator, 'spec', 'sources').find((one) => `@${textAt(one, 'alias')}` === alias);
    if (origins.length !== 1 || !source) {
      throw new NotCarried(`It reads ${describe(artifact)}, which filters, merges or rearranges files.`);
    }
    return { reference: referenceIn(source, artifact.namespace), path: posix.join(...prefix, path) };
  }
  throw new NotCarried(`It reads ${describe(artifact)}, which no ArtifactGenerator here makes.`);
}

/** The folder that the artifact's root stands for, such as `@repo/apps`. Empty if there is no such folder. */
function originOfCopy(copy: unknown): string {
  const to = plainPath(textAt(copy, 'to').replace(/^@artifact/, ''));
  const [, from, everything] = /^([^*?[{]+?)\/(\*\*)?$/.exec(textAt(copy, 'from')) ?? [];
  if (!from || Object.keys(mapAt(copy)).some((field) => field !== 'from' && field !== 'to')) return '';
  // As with cp, a folder that is named itself is copied into the target.
  const target = everything ? to : joined(to, posix.basename(from));
  if (target === '') return from;
  return from.endsWith(`/${target}`) ? from.slice(0, -target.length - 1) : '';
}

/** The files and kustomizations in a folder that a .sourceignore, or the GitRepository's own list, keeps from Flux. */
async function hiddenIn(inventory: Inventory, folder: string, listed: string): Promise<string[]> {
  const lists = inventory.files.entries.filter(({ path }) => posix.basename(path) === '.sourceignore');
  const texts = await Promise.all(
    lists.map(async ({ path }) => ({ at: parentOf(path), text: await inventory.text(path) })),
  );
  const rules = [...texts.sort((a, b) => a.at.length - b.at.length), { at: '', text: listed }].flatMap(({ at, text }) =>
    text
      .split('\n')
      .map((line) => line.trim())
      .filter((line) => /^!?[^#!]/.test(line) && wildcardsIn(line) <= MAX_WILDCARDS)
      .map((line) => ({ at, hides: !line.startsWith('!'), matches: ignoreMatcher([line.replace(/^!/, '')]) })),
  );
  const isHidden = (path: string) =>
    rules.findLast(({ at, matches }) => isWithin(path, at) && matches(below(at, path)))?.hides;
  const paths = inventory.files.under(folder).map(({ path }) => path);
  return paths.filter((path) => /\.ya?ml$/.test(path) && isHidden(path)).map((path) => patternFor(below(folder, path)));
}
