import { errorIn, type Problem } from '../../api/problem.ts';
import type { Repository } from '../../api/repository.ts';
import type { ConfigFile } from '../config.ts';
import { baseOf, type Files } from '../files.ts';

interface Current {
  readonly files: Files;
  readonly settings: ConfigFile;
  /** Whether a file now reaches the result through a build, which may rename its objects. */
  readonly passedOn: (path: string) => boolean;
  readonly sources: ReadonlyMap<string, unknown>;
  readonly has: (key: string) => boolean;
}

/** A file that is still there but gives nothing was more likely cut short, or commented out, than retired. */
export async function emptiedSources(inForce: Repository, current: Current): Promise<Problem[]> {
  const { files, settings, passedOn, sources, has } = current;
  const emptied: Problem[] = [];
  for (const [file, keys] of inForce.sources ?? []) {
    if (sources.has(file) || settings.ignores(file)) continue;
    const lost = keys.filter((key) => !has(key)).length;
    if (lost === 0) continue;
    const place = await files.resolve(files.folder, file);
    if (place.type !== 'file' || passedOn(place.path)) continue;
    const [objects, them] = lost === 1 ? ['1 object', 'it'] : [`${lost} objects`, 'them'];
    const message =
      `gave ${objects} in the commit in force and now gives none. To remove ${them}, delete the ` +
      `${baseOf(file) === 'Chart.yaml' ? 'chart' : 'file'} or list it under ignore in berth.yaml.`;
    emptied.push(errorIn(file, message));
  }
  return emptied;
}
