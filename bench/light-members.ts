import { once } from 'node:events';
import fs from 'node:fs';
import type http from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { LOOPBACK } from '../src/sandbox/ports.ts';
import type { Server } from '../src/sandbox/server.ts';
import { FOLLOWED_KINDS } from '../src/sandbox/statuses.ts';
import { ApiServer } from '../test/sim/api-server.ts';

const ROUND_TRIP_MS = 100;
const SLOW_MS = 1000;
/** Of every ten members, one is slow, and one refuses this share of requests. */
const THROTTLE_EVERY = 10;

const deployments = FOLLOWED_KINDS.find(({ kind }) => kind === 'Deployment');

/**
 * Stand-ins for many members: the simulation's in-memory API servers, behind one TLS port. Each answers after a round
 * trip, and has its Deployments ready at once. Their discovery is the real server's.
 */
export class LightMembers {
  throttled = 0;
  readonly names: string[];
  readonly #members: { api: ApiServer; requests: number }[];
  readonly #catalogues = new Map<string, Promise<string>>();
  readonly #server: https.Server;

  constructor(
    private readonly real: Server,
    count: number,
  ) {
    this.names = Array.from({ length: count }, (_, index) => `member-${index}`);
    this.#members = this.names.map((name) => ({ api: withReadyPods(new ApiServer(name, Date.now)), requests: 0 }));
    const key = fs.readFileSync(path.join(path.dirname(real.kubeconfig), 'apiserver.key'));
    // A real server keeps an idle connection for 90 seconds.
    const options = { key, cert: real.ca, keepAliveTimeout: 90_000 };
    this.#server = https.createServer(options, (request, response) => {
      this.#answer(request, response).catch(() => response.destroy());
    });
  }

  get copies(): number {
    return this.#members.reduce((sum, { api }) => sum + api.all('Deployment').length, 0);
  }

  async listen() {
    await once(this.#server.listen({ port: 0, host: LOOPBACK, backlog: 4096 }), 'listening');
    const origin = `https://${LOOPBACK}:${(this.#server.address() as AddressInfo).port}`;
    return this.names.map((name, index) => ({
      name,
      url: `${origin}/${index}`,
      ca: this.real.ca,
      token: `token-of-${name}`,
    }));
  }

  async stop(): Promise<void> {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #answer(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const { method, headers, url = '' } = request;
    const [, number, route = ''] = /^\/(\d+)(.*)/.exec(url) ?? [];
    const index = Number(number);
    const member = this.#members[index] as { api: ApiServer; requests: number };
    const body = await text(request);
    await sleep(index % 10 === 1 ? SLOW_MS : ROUND_TRIP_MS);
    if (index % 10 === 2 && ++member.requests % THROTTLE_EVERY === 0) {
      this.throttled++;
      response.writeHead(429, { 'retry-after': '1' }).end('Too many requests, please try again later.');
      return;
    }
    response.setHeader('content-type', 'application/json');
    if (headers.accept?.includes('APIGroupDiscoveryList')) {
      // It never changes, and a real server then says so.
      if (headers['if-none-match']) response.writeHead(304).end();
      else response.setHeader('etag', '"0"').end(await this.#catalogue(route, headers.accept));
      return;
    }
    const answer = member.api.handle({ method, path: route, headers, body });
    response.statusCode = answer.status;
    if (!answer.watch) {
      response.end(JSON.stringify(answer.body));
      return;
    }
    response.flushHeaders();
    const stop = answer.watch((event: object) => response.write(`${JSON.stringify(event)}\n`));
    const timeout = setTimeout(() => [stop(), response.end()], Number(/timeoutSeconds=(\d+)/.exec(route)?.[1]) * 1000);
    response.on('close', () => [stop(), clearTimeout(timeout)]);
  }

  #catalogue(route: string, accept: string): Promise<string> {
    const ask = () => this.real.connection.stream({ method: 'GET', path: route, headers: { accept } }).then(text);
    const known = this.#catalogues.get(route) ?? ask();
    this.#catalogues.set(route, known);
    return known;
  }
}

function withReadyPods(api: ApiServer): ApiServer {
  api.listeners.add(({ kind, before, after }) => {
    if (kind !== 'Deployment' || !after || after.metadata.generation === before?.metadata.generation) return;
    setImmediate(() => api.put({ ...after, status: deployments?.statusOf(after, true, '') }, 'controller', 'status'));
  });
  return api;
}
