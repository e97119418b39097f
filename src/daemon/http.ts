import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Logger } from 'pino';
import { Registry } from 'prom-client';
import { messageOf } from '../api/problem.ts';
import { htmlFragment } from '../report/page/fragment.ts';
import { type FleetView, fleetDetails } from '../report/page/page.ts';
import { statusOf } from '../report/status.ts';
import { pageHtml } from '../web/html.ts';
import type { LivePage } from './live-page.ts';

export interface HttpRoutes {
  /** Why this replica should get no traffic, if it should not. */
  unready(): string | undefined;
  metrics(): Promise<string>;
  readonly page: LivePage;
  webhook(request: IncomingMessage, response: ServerResponse): Promise<void>;
}

interface RouteAnswer {
  readonly status: number;
  readonly body: string | ((response: ServerResponse) => Promise<void>);
  readonly type?: string;
}

const HTML = 'text/html; charset=utf-8';

const unavailable = (reason: string): RouteAnswer => ({ status: 503, body: `${reason}\n` });

function jsonOf(view: FleetView | string, answer: (view: FleetView) => unknown): RouteAnswer {
  if (typeof view === 'string') return unavailable(view);
  return { status: 200, body: `${JSON.stringify(answer(view))}\n`, type: 'application/json' };
}

function fragmentOf(view: FleetView | string, id: string): RouteAnswer {
  if (typeof view === 'string') return unavailable(view);
  return { status: 200, body: htmlFragment(fleetDetails(view.report, id)), type: HTML };
}

/** The path is taken as it came. One that is the page once tidied, such as /webhook/.., must not pass a proxy's rule. */
async function answerTo(path: string, query: string, routes: HttpRoutes): Promise<RouteAnswer> {
  switch (path) {
    case '/healthz':
      return { status: 200, body: 'ok\n' };
    case '/readyz': {
      const reason = routes.unready();
      return { status: reason ? 503 : 200, body: `${reason ?? 'ok'}\n` };
    }
    case '/metrics':
      return { status: 200, body: await routes.metrics(), type: Registry.PROMETHEUS_CONTENT_TYPE };
    case '/': {
      const id = new URLSearchParams(query).get('explain');
      if (id) return fragmentOf(routes.page.view(), id);
      const snapshot = await routes.page.snapshot();
      if (typeof snapshot === 'string') return unavailable(snapshot);
      return { status: 200, body: await pageHtml(snapshot), type: HTML };
    }
    case '/api/explain':
      return jsonOf(routes.page.view(), ({ report }) =>
        fleetDetails(report, new URLSearchParams(query).get('object') ?? ''),
      );
    case '/api/status':
      return jsonOf(routes.page.view(), ({ report, git }) => ({ ...statusOf(report), git }));
    case '/api/events':
      if (routes.page.isFull) return unavailable('Too many pages are open.');
      return { status: 200, body: (response) => routes.page.stream(response), type: 'text/event-stream' };
    default:
      return { status: 404, body: 'Not found.\n' };
  }
}

export async function serve(
  listen: { host?: string; port: number },
  routes: HttpRoutes,
  log: Logger,
): Promise<http.Server> {
  const handle = async (request: IncomingMessage, response: ServerResponse) => {
    const [path = '', query = ''] = (request.url ?? '').split('?', 2);
    if (path === '/webhook') return routes.webhook(request, response);
    const reads = request.method === 'GET' || request.method === 'HEAD';
    const answer = reads ? await answerTo(path, query, routes) : { status: 405, body: 'Only GET is served here.\n' };
    const { status, body, type = 'text/plain; charset=utf-8' }: RouteAnswer = answer;
    response.writeHead(status, {
      'content-type': type,
      'cache-control': 'no-store',
      'x-content-type-options': 'nosniff',
      // The page's own policy cannot say this.
      'content-security-policy': "frame-ancestors 'none'",
      // Or else nginx keeps the stream's messages back.
      'x-accel-buffering': 'no',
      // A browser that came too early, or to a standby, tries again.
      ...(path === '/' && status === 503 && { refresh: '3' }),
    });
    if (typeof body === 'string') response.end(body);
    else if (request.method === 'HEAD') response.end();
    else await body(response);
  };
  const server = http.createServer({ requestTimeout: 30_000, headersTimeout: 10_000 }, (request, response) => {
    handle(request, response).catch((error) => {
      log.error({ error: messageOf(error) }, 'cannot answer a request');
      if (!response.headersSent) response.writeHead(500);
      response.end();
    });
  });
  await once(server.listen(listen), 'listening').catch((error) => {
    throw new Error(`Cannot listen: ${messageOf(error)}. Choose another address with --listen.`);
  });
  const { address, family, port } = server.address() as AddressInfo;
  log.info({ address: `${family === 'IPv6' ? `[${address}]` : address}:${port}` }, 'listening');
  return server;
}
