import { posix } from 'node:path';
import type { Config } from '../../api/config.ts';
import { describe, refOf, sameJson } from '../../api/object.ts';
import { errorIn, hasErrors, type Problem } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import type { Source } from '../../api/source.ts';
import { NONE } from '../../lib/collections.ts';
import type { Collected } from '../collect.ts';
import { baseOf, parentOf } from '../files.ts';
import { ignoreMatcher } from '../ignore.ts';
import { KUSTOMIZATION_NAMES } from '../scan.ts';
import { type Change, sourceBefore } from './change.ts';

/** An error for what this change leaves behind, and a warning for each `nested` build that an earlier one may have. */
export function leftBehind(collected: Collected, config: Config, change: Change | undefined): Problem[] {
  const { source, nested } = collected.layout;
  const ignore: readonly string[] = (source ?? config).ignore ?? NONE;
  const earlier = change && (source ? sourceBefore(change.inForce.config, source) : change.inForce.config);
  // Whoever points a new source at a folder means it to be read.
  const problems =
    change && earlier ? orphans(change, collected, takenBack(earlier.ignore ?? NONE, ignore, source)) : [];
  const refused = new Set(problems.map(({ file }) => file));
  for (const [file, around] of nested) {
    if (refused.has(file) || ignore.includes(`!${file}`)) continue;
    const message =
      `is built on its own, since ${around} does not list it. If it is retired, delete the folder or list it under ` +
      `ignore in berth.yaml. If not, add "!${file}" there.`;
    problems.push({ severity: 'warning', file, message });
  }
  return problems;
}

/**
 * Finds what a build has let go of, and is now read on its own. Its author most likely meant to retire it, and it
 * would instead be deployed without the namespace, names and patches that the build gave it.
 */
function orphans(change: Change, collected: Collected, isWanted: (file: string) => boolean): Problem[] {
  const { origins, parts, config } = change.inForce;
  if (!origins || !parts?.size) return [];
  const { source } = collected.layout;
  const wasRead = origins.get(sourceBefore(config, source)?.name);
  let builtFrom: Map<string, Sourced> | undefined;
  const problems: Problem[] = [];
  for (const [file, given] of collected.origins) {
    // A chart is rendered only because berth.yaml lists it.
    if (wasRead?.has(file) || baseOf(file) === 'Chart.yaml' || isWanted(file)) continue;
    const objects = given.map(({ sourced }) => sourced);
    const owner = parts.get(file);
    // A kustomization that was not built because of its errors is now mended.
    if (owner === file && hasErrors(change.inForce.problems)) continue;
    if (owner) {
      const altered = objects.find((sourced) => !isSame(sourced, change.before(sourced)));
      if (altered) problems.push(orphan(file, owner, altered, change.before(altered)));
      continue;
    }
    // It may have been moved aside, as into archive/, in the commit that let go of it.
    for (const sourced of objects) {
      if (sourced.object.metadata.namespace !== 'default' || !sourced.position || change.before(sourced)) continue;
      builtFrom ??= lostByText(change);
      const old = builtFrom.get(textOf(sourced));
      if (!old) continue;
      problems.push(orphan(file, parts.get(old.file ?? '') ?? 'a build', sourced));
      break;
    }
  }
  return problems;
}

const isSame = (sourced: Sourced, before: Sourced | undefined) => !!before && sameJson(sourced.object, before.object);

const textOf = ({ position }: Sourced) => `${position?.base} ${position?.fragment.text}`;

/** The lost objects that a build had put in a namespace, by the text that they were built from. */
function lostByText({ lost, inForce }: Change): Map<string, Sourced> {
  const built = lost.filter(
    ({ object, file = '', position }) =>
      position && object.metadata.namespace !== 'default' && inForce.parts?.has(file),
  );
  return new Map(built.map((sourced) => [textOf(sourced), sourced]));
}

/** A `!` pattern says that a file is meant to be read, if it comes with this change or names the file itself. */
function takenBack(before: readonly string[], ignore: readonly string[], source?: Source): (file: string) => boolean {
  const added = ignore.filter((pattern) => pattern.startsWith('!') && !before.includes(pattern));
  const matches = ignoreMatcher(added.map((pattern) => pattern.slice(1)));
  return (file) =>
    matches(file) || matches(posix.relative(`/${source?.path ?? ''}`, `/${file}`)) || ignore.includes(`!${file}`);
}

function orphan(file: string, owner: string, sourced: Sourced, before?: Sourced): Problem {
  const isBuild = KUSTOMIZATION_NAMES.includes(baseOf(file));
  const was = owner === file ? 'was not built' : `belonged to ${owner}`;
  const effect = `${before ? 'change' : 'deploy'} ${describe(refOf(sourced.object))}`;
  const message =
    `${was} in the commit in force, and would now be ${isBuild ? 'built' : 'read'} on its own and ${effect}. ` +
    `Delete the ${isBuild && parentOf(file) ? 'folder' : 'file'} or list it under ignore in berth.yaml. ` +
    `If it is meant to stand alone, add "!${file}" there instead.`;
  return errorIn(file, message);
}
