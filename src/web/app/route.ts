import { useLayoutEffect, useState } from 'preact/hooks';

const FIELDS = ['view', 'q', 'state', 'cluster', 'source', 'object'] as const;

/** All that a reader has chosen. It is in the address's fragment, which works in a file too. */
export type PageRoute = { readonly [field in (typeof FIELDS)[number]]?: string };

function current(): PageRoute {
  const query = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(FIELDS.map((field) => [field, query.get(field) || undefined]));
}

export function linkTo(route: PageRoute): string {
  const chosen = FIELDS.flatMap((field) => (route[field] ? [[field, route[field]]] : []));
  return `#${new URLSearchParams(chosen).toString().replaceAll('%2F', '/')}`;
}

/** Changes some fields. Typing replaces the entry in the history, so that Back is not one letter at a time. */
export function go(change: PageRoute, how: 'pushState' | 'replaceState' = 'pushState'): void {
  history[how](null, '', linkTo({ ...current(), ...change }));
  dispatchEvent(new Event('hashchange'));
}

export function useRoute(): PageRoute {
  const [route, setRoute] = useState(current);
  useLayoutEffect(() => {
    const follow = () => setRoute(current());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}
