import { printable } from '../../report/document.ts';
import { go, type PageRoute } from './route.ts';

export function SearchBox({ route, hint }: { route: PageRoute; hint: string }) {
  return (
    <input
      type="search"
      aria-label="Search"
      placeholder={hint}
      autocomplete="off"
      autocapitalize="off"
      spellcheck={false}
      value={route.q ?? ''}
      onInput={({ currentTarget }) => go({ q: currentTarget.value }, 'replaceState')}
      onKeyDown={(event) => {
        const grid = document.querySelector<HTMLElement>('[role=grid]');
        if (!grid || (event.key !== 'ArrowDown' && event.key !== 'Enter')) return;
        event.preventDefault();
        grid.focus();
      }}
    />
  );
}

interface ChoiceProps {
  readonly route: PageRoute;
  readonly field: 'state' | 'cluster' | 'source';
  readonly options: readonly string[];
}

/** What a link asks for stays in the list even when nothing has it any more, so that it can be seen and cleared. */
export function Choice({ route, field, options }: ChoiceProps) {
  const chosen = route[field] ?? '';
  const all = chosen && !options.includes(chosen) ? [...options, chosen] : options;
  if (all.length === 0) return null;
  return (
    <select aria-label={field} value={chosen} onChange={({ currentTarget }) => go({ [field]: currentTarget.value })}>
      <option value="">Any {field}</option>
      {all.map((option) => (
        <option key={option} value={option}>
          {printable(option)}
        </option>
      ))}
    </select>
  );
}
