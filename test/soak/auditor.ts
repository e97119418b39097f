import assert from 'node:assert/strict';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { objectsIn } from '../e2e/objects.ts';
import { MEMBERS, NAMESPACE, summaryOf } from './model.ts';

const { deployment, configMap, autoscaler } = objectsIn(NAMESPACE);
const AUDITED = [deployment(), configMap(), autoscaler()].map(({ apiVersion, kind }) => ({ apiVersion, kind }));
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
  #ceilings = new Map();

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

  follow(expected, ceilings) {
    this.#ceilings = ceilings;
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
      for (const type of AUDITED) {
        const { items } = await this.servers[member].get(pathOf(type));
        for (const item of items.filter(({ metadata }) => metadata.namespace.startsWith(NAMESPACE)))
          found.set(`${member}/${type.kind}/${item.metadata.name}`, { ...item, ...type });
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
    const copies = [...new Set([...found.keys(), ...this.#expected.keys()])]
      .map((id) => [id, found.has(id) ? summaryOf(found.get(id)) : undefined, this.#expected.get(id)])
      .filter(isUp);
    const ceilingOn = (member, name) => found.get(`${member}/HorizontalPodAutoscaler/${name}`)?.spec.maxReplicas ?? 0;
    const ceilings = [...this.#ceilings].map(([name, wanted]) => [
      `The ceiling of ${name}`,
      members.reduce((sum, member) => sum + ceilingOn(member, name), 0),
      wanted,
    ]);
    return [...copies, ...ceilings]
      .filter(([, actual, wanted]) => actual !== wanted)
      .map(([id, actual = 'absent', wanted = 'absent']) => `${id} is ${actual}, not ${wanted}`);
  }

  /** Once the daemon has delivered the latest commit, no earlier removal is still to come. */
  settled() {
    this.#unsettled.clear();
  }
}
