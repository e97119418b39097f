import pino from 'pino';
import { onTestFinished } from 'vitest';
import { serve } from '../../src/daemon/http.ts';
import { LivePage } from '../../src/daemon/live-page.ts';
import { systemClock } from '../../src/lib/clock.ts';
import { viewOf } from './page-data.ts';

/** The daemon's own server and stream, over reports that a test gives in place of a controller's. */
export async function servePage(report, rest = {}) {
  let view = viewOf(report, rest);
  let looks = 0;
  const log = pino({ level: 'silent' });
  const page = new LivePage({ clock: systemClock, log }, () => {
    looks++;
    return view;
  });
  const listen = (port) => serve({ host: '127.0.0.1', port }, { page }, log);
  let server = await listen(0);
  const { port } = server.address();
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  onTestFinished(stop);
  return {
    url: `http://127.0.0.1:${port}/`,
    looks: () => looks,
    /** A string says why there is no report. */
    show(next, more = {}) {
      view = typeof next === 'string' ? next : viewOf(next, more);
      page.wake();
    },
    stop,
    async start() {
      server = await listen(port);
    },
  };
}
