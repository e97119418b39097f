import os from 'node:os';
import path from 'node:path';

/** A folder of Berth's in the user's cache. */
export function userCache(...parts: string[]): string {
  return path.resolve(process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache'), 'berth', ...parts);
}
