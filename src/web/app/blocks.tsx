import { type ComponentChildren, Fragment } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { sumOf } from '../../lib/collections.ts';
import { type Block, printable, spansOf, type Text } from '../../report/document.ts';
import { notShown, number } from '../../report/figures.ts';
import { RichText, wordsIn } from './text.tsx';

const FIRST_ITEMS = 8;
const MORE_ITEMS = 200;

interface FoldedProps<T> {
  readonly items: readonly T[];
  readonly first?: number;
  readonly children: (shown: readonly T[]) => ComponentChildren;
}

/** Shows the first of many things, and more at each click. */
export function Folded<T>({ items, first = FIRST_ITEMS, children }: FoldedProps<T>) {
  const [most, setMost] = useState(first);
  const rest = items.length - most;
  return (
    <>
      {children(items.slice(0, most))}
      {(rest > 0 || most > first) && (
        <button type="button" class="link more" onClick={() => setMost(rest > 0 ? most + MORE_ITEMS : first)}>
          {rest <= 0 ? 'Show fewer' : `Show ${rest > MORE_ITEMS ? `${MORE_ITEMS} of ` : ''}${number(rest)} more`}
        </button>
      )}
    </>
  );
}

function Command({ text }: { text: string }) {
  const shown = useRef<HTMLElement>(null);
  const [copied, setCopied] = useState<string>();
  const copy = async () => {
    // Plain HTTP has no clipboard, except on loopback. The command is then left selected.
    getSelection()?.selectAllChildren(shown.current as HTMLElement);
    await navigator.clipboard?.writeText(printable(text)).then(
      () => setCopied(text),
      () => {},
    );
  };
  return (
    <div class="command">
      <code ref={shown}>{printable(text)}</code>
      <button type="button" onClick={copy}>
        {copied === text ? 'Copied' : 'Copy'}
      </button>
    </div>
  );
}

/** In letters, with some for each cell's padding. */
const PHONE_LINE = 44;

function isWide(header: readonly string[], rows: readonly (readonly Text[])[]): boolean {
  const widths = header.map((name, column) =>
    Math.max(name.length, ...rows.map((row) => wordsIn(row[column] ?? '').length)),
  );
  return sumOf(widths, (width) => width + 4) > PHONE_LINE;
}

function Table({ header, items }: Extract<Block, { type: 'table' }>) {
  return (
    <Folded items={items}>
      {(rows) => (
        <div class="panel">
          <table class={isWide(header, rows) ? 'wide' : undefined}>
            <thead>
              <tr>
                {header.map((name) => (
                  <th key={name}>{name}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {rows.map((row, index) => (
                <tr key={index}>
                  {row.map((cell, column) => (
                    <td key={column} data-label={header[column]} class={spansOf(cell).length ? undefined : 'blank'}>
                      <div>
                        <RichText text={cell} />
                      </div>
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </Folded>
  );
}

function BlockView({ block }: { block: Block }) {
  switch (block.type) {
    case 'title':
    case 'heading':
      return (
        <h2>
          <RichText text={block.text} />
        </h2>
      );
    case 'paragraph':
    case 'note':
      return (
        <p class={block.type}>
          <RichText text={block.text} />
        </p>
      );
    case 'command':
      return <Command text={block.text} />;
    case 'list':
      return (
        <Folded items={block.items}>
          {(items) => (
            <ul class="panel">
              {items.map((item, index) => (
                <li key={index}>
                  <RichText text={item} />
                </li>
              ))}
            </ul>
          )}
        </Folded>
      );
    case 'table':
      return <Table {...block} />;
    case 'folds':
      throw new Error('The fleet page shows no manifests.');
  }
}

/** Draws what the terminal and the status branch also show. */
export function Blocks({ blocks }: { blocks: readonly Block[] }) {
  // A block is keyed by its place in its section, so that what a reader has opened stays open as sections come and go.
  let [section, start] = ['', 0];
  return (
    <>
      {blocks.map((block, index) => {
        if (block.type === 'heading') [section, start] = [JSON.stringify(block.text), index];
        const cut = notShown(block);
        return (
          <Fragment key={`${section}${index - start}`}>
            <BlockView block={block} />
            {cut && <p class="note">{cut}</p>}
          </Fragment>
        );
      })}
    </>
  );
}
