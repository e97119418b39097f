import { type ComponentChildren, createContext } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { type Omission, printable, type Span, spansOf, type Text, wordsOf } from '../../report/document.ts';
import type { PageLabel } from '../../report/page/data.ts';

/** Where a name leads. `before` is the text in front of it, such as an object's kind. */
export const NameLinks = createContext<(name: string, before: string) => string | undefined>(() => undefined);

export const wordsIn = (text: Text): string => spansOf(text).map(wordsOf).join('');

export function StateBadge({ label, tone }: PageLabel) {
  return <span class={`state ${tone}`}>{printable(label)}</span>;
}

function Name({ name, before }: { name: string; before: string }) {
  const href = useContext(NameLinks)(name, before);
  const shown = <code>{printable(name)}</code>;
  return href ? <a href={href}>{shown}</a> : shown;
}

function Rest({ omitted, rest }: Omission) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      {isOpen && <RichText text={rest} />}{' '}
      <button type="button" class="link" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {isOpen ? 'fewer' : omitted.trim()}
      </button>
    </>
  );
}

function drawn(text: Text, before?: Text): ComponentChildren {
  if (typeof text === 'string') return printable(text);
  if (Array.isArray(text)) return text.map((part, index) => drawn(part, text[index - 1]));
  const span = text as Exclude<Span, string> | Omission;
  if ('omitted' in span) return <Rest {...span} />;
  if ('strong' in span) return <strong>{printable(span.strong)}</strong>;
  if ('state' in span) return <StateBadge label={span.state} tone={span.tone} />;
  return <Name name={'code' in span ? span.code : span.label} before={typeof before === 'string' ? before : ''} />;
}

/** Every string becomes a text node, so nothing from a repository or a cluster is ever markup. */
export function RichText({ text }: { text: Text }) {
  return <>{drawn(text)}</>;
}
