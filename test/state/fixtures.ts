import { NO_STATE } from '../../src/api/state.ts';
import { Recorder } from '../../src/reconcile/recorder.ts';

export const versionOf = (id, stringData = { password: `password-of-${id}` }, rest = {}) => ({
  id,
  objects: {
    login: {
      id,
      object: { apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'shop', name: 'login' }, stringData },
      overrides: [],
      ...rest,
    },
  },
});

export const recordOf = (digests, rest = {}) => ({
  policy: 'careful',
  namespace: 'shop',
  target: digests.at(-1),
  versions: Object.fromEntries(digests.map((digest) => [digest, digest])),
  ...rest,
});

/** Gives a function that records a decision which has only these versions, and one rollout that names them. */
export function recorderOf(runtime, store) {
  const recorder = new Recorder(runtime, store, {});
  return async (versions, { named = Object.keys(versions), rollouts = undefined, ...state } = {}) => {
    const decision = {
      clusters: [],
      changes: { bindings: [] },
      state: { ...NO_STATE, revision: 'r1', rollouts: named.length > 0 ? [recordOf(named)] : undefined, ...state },
      versions: new Map(Object.entries(versions)),
      rollouts,
    };
    await recorder.record(decision, await store.read());
    await recorder.dropUnusedVersions(decision.state);
    return store.read();
  };
}

export const digestsIn = ({ versions }) => [...(versions?.keys() ?? [])].sort();
