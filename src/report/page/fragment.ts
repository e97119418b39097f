import { type Block, note, printable, type Span, spansOf, type Text } from '../document.ts';
import { notShown } from '../words.ts';

function escaped(text: string): string {
  return printable(text).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

function spanHtml(span: Span): string {
  if (typeof span === 'string') return escaped(span);
  if ('strong' in span) return `<strong>${escaped(span.strong)}</strong>`;
  if ('state' in span) return `<span class="state ${span.tone}">${escaped(span.state)}</span>`;
  return `<code>${escaped('code' in span ? span.code : span.label)}</code>`;
}

function textHtml(text: Text): string {
  return spansOf(text).map(spanHtml).join('');
}

function blockPieces(block: Block): string[] {
  const tagged = (tag: string) => (text: Text) => `<${tag}>${textHtml(text)}</${tag}>`;
  switch (block.type) {
    case 'title':
    case 'heading':
      return [tagged('h2')(block.text)];
    case 'paragraph':
      return [tagged('p')(block.text)];
    case 'note':
      return [`<p class="note">${textHtml(block.text)}</p>`];
    case 'command':
      return [tagged('pre')(block.text)];
    case 'list':
      return ['<ul class="panel">', ...block.items.map(tagged('li')), '</ul>'];
    case 'table':
      return [
        `<div class="panel"><table><tr>${block.header.map(tagged('th')).join('')}</tr>`,
        ...block.items.map((row) => `<tr>${row.map(tagged('td')).join('')}</tr>`),
        '</table></div>',
      ];
    case 'folds':
      throw new Error('The fleet page shows no manifests.');
  }
}

/** Blocks as a piece of HTML, which is what `/?explain=` answers. The page itself draws them from JSON. */
export function htmlFragment(blocks: readonly Block[]): string {
  const pieces = blocks.flatMap((block) => {
    const cut = notShown(block);
    return cut ? [...blockPieces(block), ...blockPieces(note(cut))] : blockPieces(block);
  });
  return pieces.join('');
}
