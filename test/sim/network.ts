import { EventEmitter } from 'node:events';
import http from 'node:http';
import { Readable } from 'node:stream';
import { Refusal } from './api-server.ts';

const reset = () => Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });

/** Takes the place of `http.request`, so that Berth's real client talks to in-memory servers. No socket is opened. */
export class Network {
  /** By server: `refused`, `silent`, `flaky`, `throttled`, `slow` or `stale`. */
  troubles = new Map();
  watches = new Set();
  /** Each sees a write just before it lands, until one gives true and is dropped. It may set `losesReply`. */
  traps = new Set();
  /** Each takes one of the next calls, and says how it fails: `reset`, `error`, `throttled` or `lost reply`. */
  failures = [];

  constructor(world) {
    this.world = world;
    http.request = (_url, options) => this.#request(options);
  }

  credentials(replica, server) {
    return async () => ({ server: new URL(`http://${server.name}.invalid`), options: { replica, server } });
  }

  #failureOf(call) {
    const { chance } = this.world;
    const trouble = this.troubles.get(call.server.name);
    if (trouble === 'refused') return 'reset';
    if (trouble === 'flaky' && chance.maybe(0.4)) return chance.pick(['reset', 'error', 'lost reply']);
    if (trouble === 'throttled' && chance.maybe(0.4)) return 'throttled';
    return this.failures.length > 0 && chance.maybe() ? this.failures.pop()(call) : undefined;
  }

  #request({ replica, server, method, path, headers }) {
    const { time, chance, rules, hub } = this.world;
    // Every replica writes the Lease, and makes the namespace for it.
    const isWrite = method !== 'GET' && !path.includes('/leases') && !(server === hub && path.includes('/namespaces?'));
    const request = new EventEmitter();
    const trouble = () => this.troubles.get(server.name);
    const latency = () => (trouble() === 'slow' ? chance.between(100, 1500) : chance.between(1, 40));
    let response;
    request.destroy = () => {
      request.destroyed = true;
    };
    // What one connection carries stays in order.
    let last = 0;
    const back = (deliver, delay = 0) => {
      last = Math.max(last, time.now + latency() + delay);
      replica.clock.after(last - time.now, () => request.destroyed || response?.destroyed || deliver());
    };
    const fail = () => back(() => (response ? response.destroy(reset()) : request.emit('error', reset())));
    const answer = (statusCode, body) =>
      back(() => {
        response = Object.assign(new Readable({ read() {} }), {
          statusCode,
          headers: { 'content-type': 'application/json' },
        });
        request.emit(
          'response',
          response.on('error', () => {}),
        );
        if (body === undefined) return;
        response.push(JSON.stringify(body));
        response.push(null);
      });
    const follow = (start) => {
      const watch = { server, isDead: false, isHeard: () => !watch.isDead && !replica.isDead && !response?.destroyed };
      const send = (line) => {
        watch.isDead ||= trouble() === 'silent';
        if (!watch.isDead) back(() => response.push(line), trouble() === 'stale' ? chance.between(1000, 20_000) : 0);
      };
      answer(200);
      const stop = start((event) => send(`${JSON.stringify(event)}\n`));
      const end = (how) => () => this.watches.delete(watch) && [stop(), how()];
      this.watches.add(Object.assign(watch, { cut: end(fail) }));
      time.after(
        Number(/timeoutSeconds=(\d+)/.exec(path)[1]) * 1000,
        end(() => send(null)),
      );
    };
    const arrive = (call) => {
      if (trouble() === 'silent') return;
      const failure = this.#failureOf(call);
      if (failure === 'reset') return fail();
      if (failure === 'error') return answer(500, new Refusal(500, 'InternalError', 'etcd timed out').body);
      if (failure === 'throttled') return answer(429, new Refusal(429, 'TooManyRequests', 'Too many requests').body);
      if (isWrite) {
        this.traps.delete([...this.traps].find((trap) => trap(call)));
        rules.wrote(() => `${method} ${path} on ${server.name}`);
      }
      const { status, body, watch } = server.handle(call);
      if (call.losesReply || failure === 'lost reply') return fail();
      return watch ? follow(watch) : answer(status, body);
    };
    request.end = (body) => {
      if (replica.isDead) return;
      if (isWrite) rules.sending(replica);
      time.after(latency(), () => arrive({ replica, server, method, path, headers, body }));
    };
    return request;
  }
}
