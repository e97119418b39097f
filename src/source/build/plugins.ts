import { textAt } from '../../api/fault.ts';
import { isRecord } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { YamlError } from '../../api/yaml/limits.ts';
import { itemsOf } from '../documents.ts';
import { KUSTOMIZATION_NAMES } from '../scan.ts';
import type { TreeEntry } from '../tree.ts';
import { type BuildContext, documentsOf } from './inputs.ts';
import { looksInline } from './references.ts';

const ONLY_LISTS = new Set(['apiVersion', 'kind', 'metadata', 'resources']);

interface PluginSettings {
  /** Absent when only running kustomize could tell what they are. */
  values?: unknown[];
  readonly files: TreeEntry[];
  readonly folders: Set<string>;
  readonly problems: Problem[];
}

/** Which of the names that kustomize knows a folder has a file of. */
export async function kustomizationNames({ files }: BuildContext, folder: string): Promise<string[]> {
  const places = await Promise.all(KUSTOMIZATION_NAMES.map((name) => files.resolve(folder, name)));
  return KUSTOMIZATION_NAMES.filter((_, index) => places[index]?.type !== 'missing');
}

/** What an item of generators, transformers or validators stands for: its own text, a file, or a folder of files. */
export async function pluginSettings(context: BuildContext, from: string, text: string): Promise<PluginSettings> {
  const found: PluginSettings = { values: [], files: [], folders: new Set(), problems: [] };
  const documentsAt = async (folder: string, reference: string) => {
    const place = await context.files.resolve(folder, reference);
    if (place.type !== 'file') return { place, values: [] };
    const { items, problems } = await documentsOf(context, place.entry);
    found.problems.push(...problems);
    return { place, values: items.map(({ value }) => value) };
  };
  const gather = async (folder: string, reference: string): Promise<boolean> => {
    const { place, values } = await documentsAt(folder, reference);
    if (place.type === 'file') {
      found.files.push(place.entry);
      found.values = found.values?.concat(values);
      return true;
    }
    if (place.type !== 'folder' || found.folders.has(place.path)) return false;
    const [name] = await kustomizationNames(context, place.path);
    if (!name) return false;
    found.folders.add(place.path);
    const [listing] = (await documentsAt(place.path, name)).values;
    // Anything more could patch the settings into naming any file or program.
    if (!isRecord(listing) || !Object.keys(listing).every((key) => ONLY_LISTS.has(key))) return false;
    if (!Array.isArray(listing.resources)) return false;
    for (const resource of listing.resources) if (!(await gather(place.path, textAt(resource)))) return false;
    return true;
  };
  if (looksInline(text)) {
    const items = [...itemsOf(text)];
    found.values = items.map((item) => (item instanceof YamlError ? undefined : item.value));
  } else if (!(await gather(from, text))) found.values = undefined;
  return found;
}
