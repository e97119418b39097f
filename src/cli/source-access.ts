import fs from 'node:fs';
import path from 'node:path';
import { type Command, InvalidArgumentError, type OptionValues } from 'commander';
import type { RemoteOptions } from '../git/remote.ts';
import { sourceRemotes } from '../git/source-credentials.ts';
import { userCache } from '../lib/cache-home.ts';
import { SourceTrees } from '../preview/source-trees.ts';

export type SourceAccessFlags = {
  sourceCredentials?: string;
  sourceCheckout?: ReadonlyMap<string, string>;
};

export const CREDENTIALS_OPTION = [
  '--source-credentials <file>',
  "a YAML map from URL prefixes to token files, for sources' repositories",
] as const;

export function addSourceAccessOptions<Args extends unknown[], Flags extends OptionValues>(
  command: Command<Args, Flags>,
) {
  command
    .option(...CREDENTIALS_OPTION)
    .option(
      '--source-checkout <name=path>',
      "read this folder for a source's repository; may be repeated",
      parseCheckout,
    );
  return command as Command<Args, Flags & SourceAccessFlags>;
}

function parseCheckout(text: string, earlier?: ReadonlyMap<string, string>): ReadonlyMap<string, string> {
  const [, name, folder] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!name || !folder) throw new InvalidArgumentError('Write NAME=PATH, as in shop=../shop.');
  if (earlier?.has(name)) throw new InvalidArgumentError(`The source ${name} has a checkout already.`);
  if (!fs.statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw new InvalidArgumentError(`${folder} is not a folder.`);
  return new Map(earlier).set(name, path.resolve(folder));
}

/** `main` is for a source that names the main repository itself. */
export async function openSourceTrees(
  { sourceCredentials: file, sourceCheckout }: SourceAccessFlags,
  { cacheDir = userCache('sources'), main }: { cacheDir?: string; main?: RemoteOptions } = {},
): Promise<SourceTrees> {
  return new SourceTrees(cacheDir, await sourceRemotes({ file, main }), sourceCheckout);
}
