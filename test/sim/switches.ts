import assert from 'node:assert';
import { readFileSync } from 'node:fs';
import { Election } from '../../src/daemon/election.ts';
import { GATES } from '../../src/gates/table.ts';
import { Client } from '../../src/kube/client.ts';
import { Connection } from '../../src/kube/connection.ts';

/** Each gives a function that puts things back. */
function replace(target, name, make) {
  const original = Object.getOwnPropertyDescriptor(target, name);
  Object.defineProperty(target, name, make(original));
  return () => Object.defineProperty(target, name, original);
}

const withArguments = (method, change) => () =>
  replace(Client.prototype, method, ({ value }) => ({
    value(...given) {
      return value.apply(this, change(...given));
    },
  }));

/** A gate has no name but in the table's source. */
const TABLE = readFileSync(new URL('../../src/gates/table.ts', import.meta.url), 'utf8');
const GATE_NAMES = TABLE.slice(TABLE.indexOf('= [')).match(/\w+/g);
assert.equal(GATE_NAMES.length, GATES.length);

const isOnHub = ({ apiVersion }, { metadata }) =>
  apiVersion.includes('karmada.io') || metadata.namespace === 'berth-system';
const applyingBlindly = (onHub) =>
  withArguments('apply', (resource, object, version, ...rest) => [
    resource,
    object,
    isOnHub(resource, object) === onHub ? undefined : version,
    ...rest,
  ]);

const withoutPauseCheck = (options) => ({
  ...options,
  checked: options.checked ?? options,
  beforeWrite() {
    try {
      this.checked.beforeWrite?.();
    } catch (error) {
      if (!error.message.includes('paused')) throw error;
    }
  },
});

/** Ways to break Berth from outside, each of which the rules should notice. */
export const SWITCHES = {
  ...Object.fromEntries(GATE_NAMES.map((name, at) => [name, () => replace(GATES, at, () => ({ value: {} }))])),
  deletePrecondition: withArguments('remove', (resource, { namespace, name }, user) => [
    resource,
    { namespace, name },
    user,
  ]),
  memberApplyPrecondition: applyingBlindly(false),
  hubApplyPrecondition: applyingBlindly(true),
  pausePrecondition: () =>
    replace(Connection.prototype, 'stream', ({ value }) => ({
      value(call) {
        this.options = withoutPauseCheck(this.options);
        return value.call(this, call);
      },
    })),
  leaseExpiry: () => replace(Election.prototype, 'leading', () => ({ get: () => true })),
};
