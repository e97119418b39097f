import crypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';
import zlib from 'node:zlib';
import { yieldIfDue } from '../../src/lib/yield.ts';

/** How many random numbers are made at once. */
const BLOCK = 1024;
const nextTurn = timers.setImmediate;

/** Every choice of a run comes from one of these. */
export function chanceFrom(seed) {
  let count = 0;
  let block = Buffer.alloc(0);
  const random = () => {
    if (count % BLOCK === 0)
      block = crypto
        .createHash('shake128', { outputLength: BLOCK * 4 })
        .update(`${seed} ${count}`)
        .digest();
    return block.readUInt32BE((count++ % BLOCK) * 4) / 2 ** 32;
  };
  const between = (least, most) => least + Math.floor(random() * (most - least + 1));
  const pick = (items) => items[between(0, items.length - 1)];
  const maybe = (share = 0.5) => random() < share;
  const some = (items) => {
    const sure = pick(items);
    return items.filter((item) => item === sure || maybe());
  };
  return { random, between, pick, maybe, some };
}

/** Virtual time. One event runs at a time, and all that it sets off has come to rest before the next. */
export class Time {
  now = 0;
  steps = 0;
  /** The next to run is last. */
  #events = [];

  after(ms, call) {
    const event = { at: this.now + Math.max(0, Math.ceil(ms)), call };
    this.#events.splice(this.#placeOf(event.at), 0, event);
    return () => {
      const place = this.#events.indexOf(event, this.#placeOf(event.at));
      if (place >= 0) this.#events.splice(place, 1);
    };
  }

  /** Of the first event that is due by then. */
  #placeOf(at) {
    let [low, high] = [0, this.#events.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#events[middle].at > at) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  async run(ms, isOver = () => false) {
    const end = this.now + ms;
    await nextTurn();
    while (this.#events.at(-1)?.at <= end && !isOver()) {
      const { at, call } = this.#events.pop();
      this.now = at;
      this.steps++;
      call();
      await nextTurn();
    }
    if (!isOver()) this.now = end;
  }
}

/**
 * Puts what Berth takes from Node, and not from its Clock, on virtual time: deadlines, yielding, zlib's threads and
 * random bytes. It is never undone, so a simulation needs a process of its own.
 */
export async function takeOverNode(time, chance) {
  const start = Math.ceil(performance.now()) + 1000;
  performance.now = () => start + time.now;
  globalThis.setTimeout = (call, ms) => ({ cancel: time.after(ms, call) });
  globalThis.clearTimeout = (timer) => timer?.cancel?.();
  timers.setTimeout = (ms) => new Promise((resolve) => time.after(ms, resolve));
  // Other events get in wherever long work yields.
  timers.setImmediate = () => timers.setTimeout(chance.between(0, 15));
  crypto.randomBytes = (size) => Buffer.from(Array.from({ length: size }, () => chance.between(0, 255)));
  for (const name of ['gzip', 'gunzip', 'brotliCompress']) {
    const atOnce = async (...given) => zlib[`${name}Sync`](...given);
    const value = (...given) => void atOnce(...given.slice(0, -1)).then((out) => given.at(-1)(null, out), given.at(-1));
    Object.defineProperty(zlib, name, { value });
  }
  syncBuiltinESMExports();
  // Or the first slice would date from the run before.
  void yieldIfDue();
  await time.run(15);
}
