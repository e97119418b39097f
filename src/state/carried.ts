import { ARRIVING_FILE, type Arrivals, parseArriving, parseVersions, VERSIONS_FILE } from '../report/arrival/format.ts';
import { OUTBOX_FILE, type Outbox, parseOutbox } from '../report/outbox.ts';
import type { Tree } from '../source/tree.ts';
import { textAt } from './published.ts';

/** What one report hands to the next. A file that cannot be read counts as absent, since nothing that runs needs it. */
export async function readCarried(tree: Tree): Promise<{ arrivals?: Arrivals; outbox: Outbox }> {
  const arriving = parseArriving(await textAt(tree, ARRIVING_FILE));
  const files = (await tree.list()).filter(({ path }) => VERSIONS_FILE.test(path));
  const texts = await Promise.all(files.map(async (file) => new TextDecoder().decode(await tree.read(file))));
  return {
    arrivals: arriving && { ...arriving, versions: new Map(texts.flatMap(parseVersions)) },
    outbox: parseOutbox(await textAt(tree, OUTBOX_FILE)),
  };
}
