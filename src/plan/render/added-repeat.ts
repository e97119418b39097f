import { formatFault } from '../../api/fault.ts';
import { ANY_OBJECT, BUILT_IN_LISTS, withPodTemplate } from '../../api/list-keys.ts';
import type { KubeObject } from '../../api/object.ts';
import { repeatsIn } from '../../api/repeats.ts';
import type { Item } from '../item.ts';

/** Words a duplicate that overrides have made. One that is in the file already is the reader's to name. */
export function addedRepeat(
  { type, podSpecPath }: Item,
  written: KubeObject,
  manifest: KubeObject,
): string | undefined {
  const schema = BUILT_IN_LISTS.get(type) ?? (podSpecPath ? withPodTemplate(podSpecPath.slice(0, -1)) : ANY_OBJECT);
  const repeats = repeatsIn(manifest, schema);
  if (repeats.length === 0) return undefined;
  const old = new Set(repeatsIn(written, schema).map(({ id }) => id));
  const added = repeats.find(({ id }) => !old.has(id));
  if (!added) return undefined;
  const repeat = formatFault({ path: added.path, text: `repeat ${added.repeated}` });
  return `server-side apply refuses it, since overrides make ${repeat}`;
}
