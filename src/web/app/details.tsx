import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type Block, note, printable } from '../../report/document.ts';
import type { CarriedDetails, PageRow } from '../../report/page/data.ts';
import { Blocks } from './blocks.tsx';
import { titleOf } from './fleet.ts';
import { go } from './route.ts';
import { StateBadge } from './text.tsx';

function unpacked({ pieces, rows }: CarriedDetails, id: string): Block[] {
  return (rows[id] ?? []).map((indexes) => {
    const [block, ...items] = indexes.map((index) => pieces[index]) as [Block, ...never[]];
    return 'items' in block ? { ...block, items } : block;
  });
}

/** Asks again whenever `at` moves, but never twice at once. A failure leaves the last answer, and says so. */
function useFetched(id: string | undefined, at: number): readonly Block[] {
  const [answer, setAnswer] = useState<{ blocks?: Block[]; hasFailed?: boolean; at?: number }>({});
  const isAsking = useRef(false);
  useEffect(() => {
    if (id === undefined || isAsking.current || answer.at === at) return;
    isAsking.current = true;
    void fetch(`api/explain?object=${encodeURIComponent(id)}`, { signal: AbortSignal.timeout(15_000) })
      .then((response): Promise<Block[]> => response.json())
      .catch(() => undefined)
      .then((blocks) => {
        isAsking.current = false;
        setAnswer({ blocks: blocks ?? answer.blocks, hasFailed: !blocks, at });
      });
  }, [id, at, answer]);
  if (answer.hasFailed) return [note('The daemon did not answer.'), ...(answer.blocks ?? [])];
  return answer.blocks ?? [note('Loading…')];
}

interface DetailsProps {
  /** Absent when a link names an object that the fleet does not have. */
  readonly row?: PageRow;
  readonly carried?: CarriedDetails;
  readonly at: number;
  /** Why what it shows may be out of date. The page's own notice is behind it. */
  readonly warning?: string;
}

/** One object's reasons, copies and versions, over the view that it was opened from. */
export function Details({ row, carried, at, warning }: DetailsProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const fetched = useFetched(carried ? undefined : row?.id, at);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: Escape closes a dialog without a handler.
    <dialog
      ref={dialog}
      aria-labelledby="subject"
      onClose={() => go({ object: undefined })}
      onClick={({ target }) => target === dialog.current && close()}
    >
      <div>
        <button type="button" class="close" onClick={close}>
          Close
        </button>
        <h2 id="subject">{row ? printable(titleOf(row)) : 'No such object'}</h2>
        {warning && <p class="lost">{warning}</p>}
        {row?.state && <StateBadge {...row.state} />}
        {row ? <Blocks blocks={carried ? unpacked(carried, row.id) : fetched} /> : <p>It is not in the fleet now.</p>}
      </div>
    </dialog>
  );
}
