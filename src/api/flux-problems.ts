import { optsOutOfPostBuild } from './build-settings.ts';
import {
  ENCRYPT_LESS,
  type EncryptedFile,
  type EncryptedValue,
  formatOfName,
  leavesOf,
  surrogatesIn,
} from './encrypted.ts';
import { formatFault } from './fault.ts';
import { fluxFormOf, UNDER_GIT } from './flux-form.ts';
import { describe, refOf } from './object.ts';
import { errorIn, type Problem } from './problem.ts';
import type { Repository, Sourced } from './repository.ts';
import { substitutes } from './substitution.ts';

type EncryptedContents = Pick<Repository, 'config' | 'objects' | 'encrypted'>;

const about = ({ object, file, line }: Sourced, text: string) =>
  errorIn(file, `${describe(refOf(object))}: ${text}`, line);

/** What in a repository cannot stay encrypted on its way to Flux, whatever cluster it is for. */
export function fluxProblems({ config, objects, encrypted = [] }: EncryptedContents): Problem[] {
  const problems = encrypted.flatMap((file) => {
    const why = fileFault(file);
    return why ? [errorIn(file.file, why)] : [];
  });
  for (const sourced of encrypted.length > 0 ? objects : []) {
    const { object, encrypted: files } = sourced;
    if (!files || files.some(fileFault)) continue;
    const filledIn = substitutedValues(sourced, config).find(({ isTouched }) => isTouched);
    const text = `has a placeholder or a variable inside its encrypted value, which Berth cannot fill in. ${UNDER_GIT}`;
    const form = filledIn ? formatFault({ path: filledIn.path, text }) : fluxFormOf(object, files);
    if (typeof form === 'string') problems.push(about(sourced, form));
  }
  return problems;
}

/** What only the key can settle. */
export function fluxWarnings({ config, objects }: EncryptedContents): Problem[] {
  const text =
    'is encrypted, and has values filled in. Under --deliver git, a placeholder or a variable inside an encrypted value refuses the commit, and a preview cannot see one.';
  return objects
    .filter((sourced) => sourced.encrypted && substitutedValues(sourced, config).length > 0)
    .map((sourced) => ({ ...about(sourced, text), severity: 'warning' }));
}

/** The encrypted values that would have something filled in if they were plain. */
function substitutedValues(sourced: Sourced, { sources }: Repository['config']) {
  const hasPostBuild = sources?.some(({ name, postBuild }) => postBuild && name === sourced.sourceName) === true;
  const takesVariables = hasPostBuild && !optsOutOfPostBuild(sourced.object);
  const takesPlaceholders = substitutes(sourced);
  const isTouched = ({ hasPlaceholder, hasVariable }: EncryptedValue) =>
    (takesPlaceholders && hasPlaceholder) || (takesVariables && hasVariable);
  return [...(takesVariables || takesPlaceholders ? leavesOf(sourced.object) : [])].flatMap(([leaf, path]) => {
    const values = surrogatesIn(leaf).flatMap(
      (word) => sourced.encrypted?.flatMap(({ values }) => values[word] ?? []) ?? [],
    );
    return values.length > 0 ? [{ path, isTouched: values.some(isTouched) }] : [];
  });
}

function fileFault({ use, hides, key = '', format }: EncryptedFile): string | undefined {
  if (use === 'variables') {
    return 'is encrypted, and gives variables to postBuild. Under --deliver git they would be plain text on the deploy branch. Keep them in a ConfigMap, or have the objects refer to the Secret.';
  }
  if (use === 'values') {
    return 'is an encrypted values file. Under --deliver git, what Helm makes of it would be plain text on the deploy branch. Move the values to an encrypted Secret that the chart refers to.';
  }
  if (hides)
    return `${hides} is encrypted. Under --deliver git it would be plain text on the deploy branch. ${ENCRYPT_LESS}`;
  const named = formatOfName(key);
  if (use !== 'entry' || (named === 'binary') === (format === 'binary') || key.endsWith('.json')) return undefined;
  return `The Secret's key ${key} was encrypted as ${format}, but Flux takes it for ${named} by its ending. ${UNDER_GIT} Rename the key, or encrypt the file with --input-type ${named}.`;
}
