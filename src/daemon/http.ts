import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Logger } from 'pino';
import { Registry } from 'prom-client';
import { messageOf } from '../api/problem.ts';
import { fleetPage } from '../report/page/page.ts';
import type { Report } from '../report/types.ts';

export interface HttpRoutes {
  /** Why this replica should get no traffic, if it should not. */
  unready(): string | undefined;
  metrics(): Promise<string>;
  /** The report, or why there is none. */
  report(): Report | string;
  webhook(request: IncomingMessage, response: ServerResponse): Promise<void>;
}

interface RouteAnswer {
  readonly status: number;
  readonly body: string;
  readonly type?: string;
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
      const report = routes.report();
      if (typeof report === 'string') return { status: 503, body: `${report}\n` };
      return { status: 200, body: fleetPage(report, new URLSearchParams(query)), type: 'text/html; charset=utf-8' };
    }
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
    });
    response.end(body);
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
