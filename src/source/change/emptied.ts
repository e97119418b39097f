import { errorIn, type Problem } from '../../api/problem.ts';
import type { Repository } from '../../api/repository.ts';
import type { Collected } from '../collect.ts';
import { baseOf, type Files } from '../files.ts';
import { sourceBefore } from './change.ts';

/** A file that is still there but gives nothing was more likely cut short, or commented out, than retired. */
export async function emptiedFiles(inForce: Repository, all: readonly Collected[], files: Files): Promise<Problem[]> {
  const emptied: Problem[] = [];
  // Without the key, what an encrypted file gives is not known.
  const unknown = new Set(
    all.flatMap(({ results }) => results.flatMap(({ name, loaded }) => (loaded.isIncomplete ? name : []))),
  );
  const givesObjects = (file: string) => unknown.has(file) || all.some(({ origins }) => origins.has(file));
  // A file that now reaches the result through a build may have its objects renamed.
  const isPassedOn = (path: string) =>
    all.some(({ layout: { used, builds } }) => used.has(path) && !builds.some(({ name }) => name === files.name(path)));
  for (const { layout, has } of all) {
    const { source } = layout;
    const earlier = sourceBefore(inForce.config, source);
    if (source && !earlier) continue;
    // Each environment has its own copy of an object, so one source's does not stand in for another's.
    const isKept = (key: string) => (source ? has(key) : all.some((other) => other.has(key)));
    for (const [file, keys] of inForce.origins?.get(earlier?.name) ?? []) {
      // Only its entry in berth.yaml brings a chart to a source.
      if (givesObjects(file) || layout.ignores(file) || (source && baseOf(file) === 'Chart.yaml')) continue;
      const lost = keys.filter((key) => !isKept(key)).length;
      if (lost === 0) continue;
      const place = await files.resolve(files.folder, file);
      if (place.type !== 'file' || isPassedOn(place.path)) continue;
      const [objects, them] = lost === 1 ? ['1 object', 'it'] : [`${lost} objects`, 'them'];
      const message =
        `gave ${objects} in the commit in force and now gives none. To remove ${them}, delete the ` +
        `${baseOf(file) === 'Chart.yaml' ? 'chart' : 'file'} or list it under ignore in berth.yaml.`;
      emptied.push(errorIn(file, message));
    }
  }
  return emptied;
}
