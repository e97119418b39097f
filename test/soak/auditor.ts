import assert from 'node:assert/strict';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { objectsIn } from '../e2e/objects.ts';
import { MEMBERS, NAMESPACE, summaryOf } from './model.ts';

const { deployment, configMap } = objectsIn(NAMESPACE);
const FOREIGN = [
  [configMap('foreign-plain'), 'kubectl'],
  [configMap('foreign-lookalike', { a: '1' }, { labels: { 'berth.dev/managed': 'true' } }), 'kubectl'],
  [
    configMap('foreign-argo', { a: '1' }, { annotations: { 'argocd.argoproj.io/tracking-id': 'other:x' } }),
    'argocd-controller',
  ],
];

/** Looks at the members between faults, and throws at the first broken promise. */
export class Auditor {
  checks = 0;
  /** The UID of each copy that has been in every plan since it was first seen. */
  #uids = new Map();
  /** Copies that left a plan, whose removal may still be on its way. */
  #unsettled = new Set();
  #foreign = new Map();
  #expected = new Map();

  constructor(servers) {
    this.servers = servers;
  }

  async plantForeignObjects() {
    for (const member of MEMBERS) {
      await this.servers[member].apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } });
      for (const [object, manager] of FOREIGN) {
        const { metadata } = await this.servers[member].apply(object, { manager });
        this.#foreign.set(`${member}/ConfigMap/${metadata.name}`, metadata.resourceVersion);
      }
    }
  }

  follow(expected) {
    for (const id of this.#expected.keys()) {
      if (expected.has(id)) continue;
      this.#uids.delete(id);
      this.#unsettled.add(id);
    }
    this.#expected = expected;
  }

  /** Gives what differs from the plan, on the members that are up. */
  async check(members = MEMBERS) {
    const found = new Map();
    for (const member of members) {
      for (const { apiVersion, kind } of [deployment(), configMap()]) {
        const { items } = await this.servers[member].get(
          pathOf({ apiVersion, kind, metadata: { namespace: NAMESPACE } }),
        );
        for (const item of items) found.set(`${member}/${kind}/${item.metadata.name}`, item);
      }
    }
    const isUp = ([id]) => members.includes(id.split('/')[0]);
    for (const [id, version] of [...this.#foreign].filter(isUp)) {
      assert.equal(found.get(id)?.metadata.resourceVersion, version, `${id} is not Berth's, and was touched`);
      found.delete(id);
    }
    for (const [id, uid] of [...this.#uids].filter(isUp)) {
      assert.equal(found.get(id)?.metadata.uid, uid, `${id} stayed in the plan, and was deleted`);
      this.checks++;
    }
    for (const [id, { metadata }] of found) {
      if (this.#expected.has(id) && !this.#unsettled.has(id)) this.#uids.set(id, metadata.uid);
    }
    return [...new Set([...found.keys(), ...this.#expected.keys()])]
      .map((id) => [id, found.has(id) ? summaryOf(found.get(id)) : undefined, this.#expected.get(id)])
      .filter((entry) => isUp(entry) && entry[1] !== entry[2])
      .map(([id, actual = 'absent', wanted = 'absent']) => `${id} is ${actual}, not ${wanted}`);
  }

  /** Once the daemon has delivered the latest commit, no earlier removal is still to come. */
  settled() {
    this.#unsettled.clear();
  }
}
