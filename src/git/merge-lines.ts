import { diffArrays } from 'diff';

/** Past this many differing lines, a file counts as rewritten. The cost of a diff grows with their square. */
const MAX_EDITS = 4000;

/** The ancestor's lines from `start` up to `end` became `lines`. */
interface Hunk {
  start: number;
  end: number;
  lines: string[];
  side: 'base' | 'head';
}

/** Merges two versions of a file by lines. Where they conflict, the head's lines are taken. */
export function mergeLines(ancestor: Buffer, base: Buffer, head: Buffer): { bytes: Buffer; clean: boolean } {
  if ([ancestor, base, head].some((bytes) => bytes.includes(0))) return { bytes: head, clean: false };
  const original = linesOf(ancestor);
  const hunks = [...hunksOf(original, linesOf(base), 'base'), ...hunksOf(original, linesOf(head), 'head')];
  let clean = true;
  const resolved = touchingGroups(hunks).map(({ start, end, members }) => {
    const [ours, theirs] = (['base', 'head'] as const).map((side) => {
      const own = members.filter((hunk) => hunk.side === side);
      return own.length > 0 ? patched(original, start, end, own) : undefined;
    });
    if (ours !== undefined && theirs !== undefined && ours !== theirs) clean = false;
    return { start, end, lines: [theirs ?? ours ?? ''] };
  });
  return { bytes: Buffer.from(patched(original, 0, original.length, resolved), 'latin1'), clean };
}

/** Latin-1 carries any bytes through unchanged. A working tree may have CRLF where the commits have LF. */
function linesOf(bytes: Buffer): string[] {
  const text = bytes.toString('latin1').replaceAll('\r\n', '\n');
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

function hunksOf(original: string[], changed: string[], side: Hunk['side']): Hunk[] {
  const changes = diffArrays(original, changed, { maxEditLength: MAX_EDITS });
  if (!changes) return [{ start: 0, end: original.length, lines: changed, side }];
  const hunks: Hunk[] = [];
  let start = 0;
  for (const { added, removed, value } of changes) {
    const end = added ? start : start + value.length;
    if (added || removed) hunks.push({ start, end, lines: added ? value : [], side });
    start = end;
  }
  return hunks;
}

/** As in Git, changes to neighbouring lines belong together. */
function touchingGroups(hunks: Hunk[]): { start: number; end: number; members: Hunk[] }[] {
  const groups: ReturnType<typeof touchingGroups> = [];
  for (const hunk of hunks.toSorted((a, b) => a.start - b.start)) {
    const last = groups.at(-1);
    if (last && hunk.start <= last.end) {
      last.end = Math.max(last.end, hunk.end);
      last.members.push(hunk);
    } else {
      groups.push({ start: hunk.start, end: hunk.end, members: [hunk] });
    }
  }
  return groups;
}

function patched(original: string[], start: number, end: number, hunks: Omit<Hunk, 'side'>[]): string {
  let text = '';
  let done = start;
  for (const hunk of hunks) {
    text += original.slice(done, hunk.start).join('') + hunk.lines.join('');
    done = hunk.end;
  }
  return text + original.slice(done, end).join('');
}
