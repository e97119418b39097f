import { createHash } from 'node:crypto';
import { createPatch } from 'diff';
import { ancestry } from '../../src/git/history.ts';
import { approvalsBetween, directivesBetween } from '../../src/git/trailers.ts';
import { sleep } from '../../src/lib/clock.ts';

const hash = (text) => createHash('sha1').update(text).digest('hex');

/** A stand-in for a Git server. A commit holds its files as a map. */
export class GitRemote {
  commits = new Map();
  tips = new Map();
  isDown = false;

  constructor(name, now) {
    Object.assign(this, { name, now, url: `https://git.invalid/${name}` });
  }

  /** A forced one replaces the tip. */
  push(branch, files, message, isForced = false) {
    const tip = this.tips.get(branch);
    const parents = isForced ? this.commits.get(tip).parents : tip ? [tip] : [];
    const oid = hash(`${this.name} ${this.commits.size}`);
    this.commits.set(oid, {
      index: this.commits.size,
      files,
      message,
      parents,
      author: 'sim',
      time: this.now(),
      authored: this.now(),
    });
    this.tips.set(branch, oid);
    return oid;
  }
}

/** A stand-in for src/git/store.ts, with the real search for trailers. `folder` is what outlives a process. */
export function gitStore(remote, folder, { clock }, { chance, rules }) {
  const objects = { commit: async (oid) => folder.commits.get(oid) };
  const reach = async () => {
    await sleep(clock, chance.between(5, 300));
    if (remote.isDown) throw new Error('The Git remote does not answer.');
  };
  return {
    verifies: false,
    async fetch(branch) {
      await reach();
      const tip = remote.tips.get(branch);
      const fresh = await ancestry({ commit: async (oid) => remote.commits.get(oid) }, tip ? [tip] : [], {
        stopAt: folder.commits,
      });
      for (const [oid, commit] of fresh) folder.commits.set(oid, commit);
      return tip;
    },
    tree(oid) {
      const { files } = folder.commits.get(oid);
      return {
        list: async () => [...files].map(([path, text]) => ({ path, type: 'file', id: hash(text) })),
        read: async ({ path }) => Buffer.from(files.get(path)),
      };
    },
    async publish(branch, files, { message, check }) {
      await reach();
      check?.();
      const tip = remote.tips.get(branch);
      const earlier = remote.commits.get(tip)?.files;
      const changed = [...new Set([...files.keys(), ...(earlier?.keys() ?? [])])].filter(
        (path) => files.get(path) !== earlier?.get(path),
      );
      if (changed.length === 0) return { tip, committed: false };
      rules.wrote(() =>
        changed.map((path) => createPatch(path, earlier?.get(path) ?? '', files.get(path) ?? '')).join(''),
      );
      return { tip: remote.push(branch, files, message), committed: true };
    },
    has: async (oid) => folder.commits.has(oid),
    pin: async (name, oid) => folder.pins.set(name, oid),
    pinned: async (name) => folder.pins.get(name),
    commitTime: async (oid) => folder.commits.get(oid)?.time,
    distrustOf: async () => undefined,
    approvals: (head, since) => approvalsBetween(objects, head, since),
    directives: (head, since) => directivesBetween(objects, head, since),
    close: async () => {},
  };
}
