import { useEffect, useState } from 'preact/hooks';
import { HEARTBEAT_MS, type PageStart, type PageUpdate } from '../../report/page/data.ts';
import { FleetAssembler, type ShownFleet } from './fleet.ts';

const RETRY_MS = 1000;
const SILENCE_MS = 3 * HEARTBEAT_MS;

export interface LiveFleet {
  readonly fleet: ShownFleet;
  /** When the daemon last vouched for it. */
  readonly at: number;
  readonly connection: 'file' | 'connecting' | 'live' | 'lost';
  /** Why a daemon that answers has nothing to show. */
  readonly absent?: string;
}

function started({ updates, details }: PageStart): LiveFleet {
  const assembler = new FleetAssembler();
  const fleet = updates.map((update) => assembler.take(update)).at(-1) as ShownFleet;
  return { fleet, at: Date.now(), connection: details ? 'file' : 'connecting' };
}

/** Follows the daemon's stream until the function that it gives is called. */
function follow(build: string, change: (to: Partial<LiveFleet>) => void): () => void {
  let source: EventSource | undefined;
  let timer: number | undefined;
  const after = (ms: number, call: () => void) => {
    clearTimeout(timer);
    timer = window.setTimeout(call, ms);
  };
  const close = () => {
    clearTimeout(timer);
    source?.close();
  };
  // A browser gives up on a stream that a proxy has refused, and never notices one that has gone silent.
  const lose = (absent?: string) => {
    close();
    change({ connection: 'lost', absent });
    after(RETRY_MS, open);
  };
  const open = () => {
    const assembler = new FleetAssembler();
    source = new EventSource('api/events');
    let isUpgraded = false;
    after(SILENCE_MS, () => lose());
    source.onerror = () => lose();
    source.addEventListener('build', ({ data }) => {
      isUpgraded = data !== build;
    });
    source.onmessage = ({ data }) => {
      after(SILENCE_MS, () => lose());
      const update: PageUpdate = JSON.parse(data);
      // The next try may reach the leader, where this one reached a standby.
      if (update.absent) return lose(update.absent);
      if (isUpgraded) return location.reload();
      const fleet = assembler.take(update);
      if (fleet) change({ fleet, at: Date.now(), connection: 'live', absent: undefined });
    };
  };
  // A browser has six connections for a host, so tabs that are out of sight give theirs up.
  const followSight = () => {
    close();
    change({ connection: 'connecting' });
    if (!document.hidden) open();
  };
  document.addEventListener('visibilitychange', followSight);
  followSight();
  return () => {
    document.removeEventListener('visibilitychange', followSight);
    close();
  };
}

export function useLiveFleet(start: PageStart): LiveFleet {
  const [live, setLive] = useState(() => started(start));
  useEffect(
    () => (start.details ? undefined : follow(start.build, (to) => setLive((before) => ({ ...before, ...to })))),
    [start],
  );
  return live;
}
