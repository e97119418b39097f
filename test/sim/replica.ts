import { Controller } from '../../src/daemon/controller.ts';
import { Election } from '../../src/daemon/election.ts';
import { Fetcher } from '../../src/daemon/fetcher.ts';
import { within } from '../../src/lib/clock.ts';
import { obtain } from '../../src/lib/collections.ts';
import { Redactor } from '../../src/lib/redact.ts';
import { gitStore } from './git.ts';

export const HUB_NAMESPACE = 'berth-system';
export const LEASE_MS = 30_000;
const UNHEARD = { observe() {}, inc() {} };

/** One process of Berth: the real election, fetcher and controller, on a clock that can stop, jump or end. */
export class Replica {
  isDead = false;
  /** How far its wall clock is off. */
  skewMs = 0;
  isFrozen = false;
  /** All that was to happen to it while it was frozen, and what has come since. */
  #backlog = [];

  constructor(world, name, disk = new Map()) {
    Object.assign(this, { world, name, disk });
    const { time, chance } = world;
    this.clock = {
      now: () => world.now() + this.skewMs,
      elapsed: () => time.now,
      random: chance.random,
      after: (ms, call) => {
        let isCancelled = false;
        const run = () => this.isDead || isCancelled || call();
        const cancel = time.after(ms, () =>
          this.isFrozen || this.#backlog.length > 0 ? this.#backlog.push(run) : run(),
        );
        return () => {
          isCancelled = true;
          cancel();
        };
      },
    };
    this.#run().catch((error) => world.rules.broke('no crash', error.stack));
  }

  store(dir, remote) {
    return gitStore(
      remote,
      obtain(this.disk, dir, () => ({ commits: new Map(), pins: new Map() })),
      this,
      this.world,
    );
  }

  freeze() {
    this.isFrozen = true;
  }

  thaw() {
    this.isFrozen = false;
    const next = () => {
      if (this.isFrozen || this.#backlog.length === 0) return;
      this.#backlog.shift()();
      this.world.time.after(0, next);
    };
    this.world.time.after(0, next);
  }

  #log() {
    const level = (name) => (fields, text) => {
      if (text === 'leading') this.identity = fields.identity;
      if (!this.isDead) this.world.say(() => `  ${this.name} ${name}: ${text ?? ''} ${JSON.stringify(fields)}`);
    };
    const log = { debug() {}, info: level('info'), warn: level('warn'), error: level('error'), child: () => log };
    return log;
  }

  /** As Daemon does, which also serves HTTP and keeps a cron on the real clock. */
  async #run() {
    const { network, hub, members, remotes, model, contexts } = this.world;
    const ambient = { log: this.#log(), redactor: new Redactor(), clock: this.clock };
    const delivery = {
      mode: model.mode ?? 'direct',
      schedulerName: 'berth',
      hub: { credentials: network.credentials(this, hub), namespace: HUB_NAMESPACE },
      members: {
        hasContext: async (name) => members.has(name),
        credentials: (name) => network.credentials(this, members.get(contexts[name] ?? name)),
      },
    };
    const settings = {
      remote: { url: remotes.main.url },
      sourceRemote: (url) => ({ url, open: (dir) => this.store(dir, remotes.other) }),
      branch: 'main',
      statusBranch: 'berth/status',
      folder: '.',
      stateDir: 'state',
      plugins: [],
      intervalMs: 60_000,
      delivery,
    };
    this.fetcher = new Fetcher(this.store('source', remotes.main), settings, ambient);
    const services = {
      ...ambient,
      settings,
      fetcher: this.fetcher,
      statusStore: this.store('status', remotes.main),
      metrics: { passSeconds: { observe: () => this.onPass?.() }, deliverySeconds: UNHEARD, failedPasses: UNHEARD },
      hooks: { reportDelivery() {} },
      page: { wake() {} },
    };
    const election = new Election(delivery.hub, LEASE_MS, ambient);
    const { signal } = new AbortController();
    while (await election.win(signal, false)) {
      const controller = new Controller(services, () => election.leading);
      this.controller = controller;
      await Promise.race([controller.refused, election.renew(signal)]);
      this.controller = undefined;
      await within(this.clock, 3000, controller.stop());
    }
  }
}
