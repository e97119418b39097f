import { expect, test, vi } from 'vitest';
import { NO_STATE } from '../../src/api/state.ts';
import { BranchStore } from '../../src/state/branch.ts';
import { MemoryStore } from '../../src/state/memory.ts';
import { runtimeOf } from '../support/clock.ts';
import { digestsIn, recorderOf, versionOf } from './fixtures.ts';

const [a, b] = [versionOf('a'), versionOf('b')];

function setUp(parts = {}) {
  const memory = new MemoryStore({ clusters: [], bindings: [], pauses: [], state: NO_STATE });
  const branch = { record: vi.fn() };
  const store = new BranchStore(branch, memory.stored, memory);
  return { memory, branch, store, record: recorderOf(runtimeOf(parts), store) };
}

test('a version is stored before the state that names it, and dropped after one that does not is durable', async () => {
  const { memory, branch, record } = setUp();
  const seen = [];
  branch.record.mockImplementation(async () => seen.push(digestsIn(memory.stored)));
  expect((await record({ a })).versions.get('a')).toBe(a);
  branch.record.mockRejectedValueOnce(new Error('The branch is protected.'));
  await expect(record({ b })).rejects.toThrow('protected');
  expect(digestsIn(memory.stored)).toEqual(['a', 'b']);
  expect(digestsIn(await record({ b }))).toEqual(['b']);
  expect(seen).toEqual([['a'], ['a', 'b']]);
});

test('a version that the state names stays, though the decision lacks it', async () => {
  const { record } = setUp();
  await record({ a });
  expect(digestsIn(await record({ b }, { named: ['a', 'b'] }))).toEqual(['a', 'b']);
});

test('an equal state writes nothing, and gives the same versions', async () => {
  const { memory, branch, record } = setUp();
  const { versions } = await record({ a });
  const add = vi.spyOn(memory.versions, 'add');
  expect((await record({ a: structuredClone(a) })).versions).toBe(versions);
  expect([add.mock.calls.length, branch.record.mock.calls.length]).toEqual([0, 1]);
});

test('when a version cannot be stored, no state names it', async () => {
  const { memory, store, record } = setUp();
  const { state } = await record({ a });
  vi.spyOn(memory.versions, 'add').mockRejectedValue(new Error('The disk is full.'));
  await expect(record({ a, b })).rejects.toThrow(
    "Cannot store a rollout's version, so nothing is delivered: The disk is full.",
  );
  expect([memory.stored.state, store.saved]).toEqual([state, state]);
});

test('the log has a line for each change of state or stage', async () => {
  const lines = [];
  const at = (level) => (fields, message) => lines.push([level, message, fields.by ?? fields.stage]);
  const { record } = setUp({ log: { info: at('info'), warn: at('warn') } });
  for (const change of [
    { state: 'Complete' },
    { state: 'Progressing', stage: 'canary' },
    { state: 'Progressing', stage: 'canary', message: 'Soaking.' },
    { state: 'Progressing', stage: 'rest', expeditedBy: 'ops' },
    { state: 'RolledBack', stage: 'rest', expeditedBy: 'ops' },
  ]) {
    await record({ a }, { rollouts: [{ policy: 'careful', namespace: 'shop', message: '', ...change }] });
  }
  expect(lines).toEqual([
    ['info', 'rollout progressing', 'canary'],
    ['info', 'rollout expedited', 'ops'],
    ['info', 'rollout progressing', 'rest'],
    ['warn', 'rolled back', 'rest'],
  ]);
});
