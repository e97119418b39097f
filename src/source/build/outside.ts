import path from 'node:path';
import type { Place } from '../files.ts';
import type { BuildContext } from './inputs.ts';

/** Where a place outside the tree is on this machine, or why it may not be read. */
export function outsidePath({ files, options }: BuildContext, place: Place): { path: string } | { why: string } {
  if (!options.allowOutside) return { why: 'is outside the repository. Move it in, or pass --allow-outside.' };
  const { location } = files.tree;
  if (location || path.isAbsolute(place.path)) return { path: path.resolve(location ?? '/', place.path) };
  return {
    why: 'is outside the repository, and a commit has no folder around it. Move it in, or give an absolute path.',
  };
}
