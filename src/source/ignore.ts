import picomatch from 'picomatch';

/** Matching time grows as a power of the number of wildcards. */
export const MAX_WILDCARDS = 6;

export const wildcardsIn = (pattern: string) => pattern.match(/\*+|\{/g)?.length ?? 0;

/** Patterns as in .gitignore: one with no inner slash matches at any depth, `!` takes back, and the last match wins. */
export function ignoreMatcher(patterns: readonly string[]): (path: string) => boolean {
  const rules = patterns.map((pattern) => {
    const ignores = !pattern.startsWith('!');
    const body = (ignores ? pattern : pattern.slice(1)).replace(/\/$/, '');
    const glob = (body.includes('/') ? body.replace(/^\.?\//, '') : `**/${body}`).replace(/(?<!\\)[()|+]/g, '\\$&');
    const matches = picomatch([glob || '**', `${glob}/**`], { dot: true, nonegate: true, noextglob: true });
    return { ignores, matches };
  });
  return (path) => rules.findLast(({ matches }) => matches(path))?.ignores ?? false;
}
