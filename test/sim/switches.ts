import { Election } from '../../src/daemon/election.ts';
import { GATES } from '../../src/gates/table.ts';
import { Client } from '../../src/kube/client.ts';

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

const GATE_NAMES = [
  ...['storedFormat', 'keptSource', 'pause', 'suspension', 'credentials', 'oneName', 'unrendered', 'purgeMode'],
  ...['karmadaCatchUp', 'rollout', 'karmadaSuspension', 'dependencies', 'lowerBeforeRaise', 'growBeforeShrink'],
  ...['removalOrder', 'inUse', 'removalHold', 'tenancy'],
];

async function withoutGate(name) {
  const file = name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  const at = GATES.indexOf((await import(`../../src/gates/${file}.ts`))[name]);
  return replace(GATES, at, () => ({ value: {} }));
}

const isOnHub = ({ apiVersion }, { metadata }) =>
  apiVersion.includes('karmada.io') || metadata.namespace === 'berth-system';
const applyingBlindly = (onHub) =>
  withArguments('apply', (resource, object, version, ...rest) => [
    resource,
    object,
    isOnHub(resource, object) === onHub ? undefined : version,
    ...rest,
  ]);

/** Ways to break Berth from outside, each of which the rules should notice. */
export const SWITCHES = {
  ...Object.fromEntries(GATE_NAMES.map((name) => [name, () => withoutGate(name)])),
  deletePrecondition: withArguments('remove', (resource, { namespace, name }, user) => [
    resource,
    { namespace, name },
    user,
  ]),
  memberApplyPrecondition: applyingBlindly(false),
  hubApplyPrecondition: applyingBlindly(true),
  leaseExpiry: () => replace(Election.prototype, 'leading', () => ({ get: () => true })),
};
