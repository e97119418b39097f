import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { code, list, note, paragraph, section, state, strong, table } from '../../src/report/document.ts';
import { toMarkdown } from '../../src/report/markdown.ts';
import { toTerminal } from '../../src/report/terminal.ts';
import { counted, duration } from '../../src/report/words.ts';

const MARKUP = [
  ...['@octocat', '#12', '!3', ':smile:', '/close', 'https://example.com', 'www.example.com', 'a@example.com'],
  ...['<img src=x>', '</details>', '[a](b)', '**', '_', '~~', '$', '&amp;', '`', '```', '\\', '|', '- ', '# ', '1. '],
  ...['\n', '\r', ' ', '\u001b[31m', '\u202e', 'word', 'GH-1', 'deadbeef'],
];
const userText = fc.array(fc.constantFrom(...MARKUP), { minLength: 1, maxLength: 8 }).map((parts) => parts.join(''));
const check = (property) => fc.assert(fc.property(userText, property), { seed: 7, numRuns: 500 });

/** What is left for a forge to act on once code spans are set aside, by CommonMark's rule for them. */
const outsideCode = (line) => line.replace(/(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)/g, '');

describe('Markdown', () => {
  test('sets everything but plain words as code', () => {
    const blocks = [paragraph('Ask @octocat about #12, see https://example.com. It is "fine" (mostly).')];
    expect(toMarkdown(blocks)).toBe('Ask `@octocat` about `#12`, see `https://example.com`. It is "fine" (mostly).\n');
  });

  test('leaves a forge nothing to act on in any text', () => {
    check((text) => {
      for (const span of [text, code(text), [code(text), code(text)], [text, code(text), text]]) {
        const line = toMarkdown([paragraph(span)]).slice(0, -1);
        expect(line).not.toMatch(/[\p{Cc}\u202e]|^\d+\. /u);
        expect(outsideCode(line).replace(/^(\d+)\\/, '$1')).not.toMatch(/[@#!/<>[\]*_~$&`\\|]|:\w|www\.\w|GH-1|beef/);
      }
    });
  });

  test('keeps a table row to its own cells', () => {
    check((text) => {
      const blocks = table('row', [text], { A: (value) => ['x', value], B: (value) => ['x', code(value)] });
      const rows = toMarkdown(blocks).trimEnd().split('\n');
      expect(rows).toHaveLength(3);
      expect(rows[2].replace(/\\./g, '').match(/\|/g)).toHaveLength(3);
    });
  });

  test('lets nothing close a fold or its fence', () => {
    check((text) => {
      const folds = { type: 'folds', noun: 'diff', items: [{ summary: text, patch: text }] };
      const [opening, , fence, ...rest] = toMarkdown([folds]).trimEnd().split('\n');
      expect(opening).toMatch(/^<details><summary><code>[^<>]*<\/code><\/summary>$/);
      const ticks = fence.replace('diff', '');
      expect(rest.filter((line) => line.includes(ticks))).toEqual([ticks]);
    });
  });

  test('fits any limit, in bytes', () => {
    const rows = Array.from({ length: 300 }, (_, index) => `zażółć-${index}-🙂`);
    const blocks = [
      paragraph(strong('Lead')),
      ...section('First', table('row', rows, { Name: code })),
      ...section('Second', list('item', rows, code)),
    ];
    const fits = (limit) => Buffer.byteLength(toMarkdown(blocks, limit)) <= limit;
    fc.assert(fc.property(fc.nat(20_000), fits), { seed: 7, numRuns: 60 });
    const cut = toMarkdown(blocks, 2000);
    const shown = cut.match(/^\| `/gm).length;
    expect(cut).toContain(`${300 - shown} of 300 rows not shown`);
    expect(cut).toContain('297 of 300 items not shown');
    expect(toMarkdown(blocks)).not.toContain('Cut to fit');
  });
});

describe('the terminal', () => {
  test('lines up columns by their width on screen, and drops empty ones', () => {
    const blocks = table('row', ['日本', 'abcdef', 'é'], { Name: code, Empty: () => '', Next: () => 'x' });
    expect(toTerminal(blocks, false)).toBe('NAME    NEXT\n日本    x\nabcdef  x\né       x\n');
  });

  test('wraps cells to its width, with each count beside its name', () => {
    const blocks = table('row', ['web'], { Name: code, Where: () => 'ash 2, birch 2, cedar 2', Why: () => 'it is so' });
    const lines = ['NAME  WHERE     WHY', 'web   ash 2,    it is so', '      birch 2,', '      cedar 2', ''];
    expect(toTerminal(blocks, false, 26)).toBe(lines.join('\n'));
    expect(toTerminal([paragraph('one two three')], false, 8)).toBe('one two\nthree\n');
  });

  test('has the same words with colour as without', () => {
    const blocks = [...table('row', ['a', 'bcd'], { Name: code, State: (name) => state('bad', name) }), note('Note')];
    const coloured = toTerminal(blocks, true);
    expect(coloured).toContain('\u001b[31mbcd');
    expect(coloured.replace(/\p{Cc}\[\d+m/gu, '')).toBe(toTerminal(blocks, false));
  });

  test('passes on no control character', () => {
    check((text) => {
      const output = toTerminal([paragraph(text, code(text), state('bad', text), strong(text))], false);
      expect(output.slice(0, -1)).not.toMatch(/[\p{Cc}\u202e]/u);
    });
  });

  test('says how many rows were left out', () => {
    expect(toTerminal(list('item', ['a', 'b', 'c'], code, 1), false)).toBe('- a\n2 of 3 items not shown.\n');
  });
});

test('counts and ages read naturally', () => {
  const counts = [counted(1, 'copy'), counted(2, 'copy'), counted(12_000, 'ingress'), counted(0, 'day')];
  expect(counts).toEqual(['1 copy', '2 copies', '12,000 ingresses', '0 days']);
  const ages = [-5, 1000, 300_000, 3 * 3_600_000, 5 * 86_400_000].map(duration);
  expect(ages).toEqual(['0 seconds', '1 second', '5 minutes', '3 hours', '5 days']);
});
