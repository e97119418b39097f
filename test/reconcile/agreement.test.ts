import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DecisionCache, decide } from '../../src/decide/decide.ts';
import { compare } from '../../src/preview/comparison.ts';
import { settled, storedFrom } from '../../src/preview/settled.ts';
import { recordFiles } from '../../src/report/status-files.ts';
import { START } from '../support/clock.ts';
import { expectForetold, histories, objectsOf } from '../support/fleets.ts';
import { repositoryOf, rig } from './rig.ts';

const HISTORIES = histories(['ash', 'birch', 'cedar'], 5);

test.each(['direct', 'git', 'karmada'])('the preview foretells the changes and holds of %s', async (mode) => {
  const seen = { holds: 0, approvals: 0, removals: 0 };
  const property = fc.asyncProperty(HISTORIES, async (commits) => {
    const { push, memory, reconciler } = rig({ mode });
    let [base, holds] = [[], []];
    for (const commit of commits) {
      const objects = objectsOf(commit, 'shop');
      const approvals = commit.approves ? holds.map(({ id }) => id) : [];
      const before = await memory.read();
      const preview = compare({
        base: repositoryOf(base),
        merged: repositoryOf(objects),
        live: before,
        state: JSON.parse(recordFiles(before, before.state, mode).get('state.json')),
        approvals: new Set(approvals),
        mode,
        now: START,
      });
      ({ holds } = await push(objects, { approvals }));
      expectForetold(preview, { before, after: await memory.read(), holds, mode });
      base = objects;
      seen.holds += holds.length;
      seen.approvals += approvals.length;
      seen.removals += preview.removals.filter(({ held }) => !held).length;
    }
    await reconciler.stop();
  });
  await fc.assert(property, { seed: 12, numRuns: 30, endOnFailure: true });
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(10);
});

test('a decision is plain data, replays from a copy of its input, and owes nothing to a cache', () => {
  const property = fc.property(HISTORIES, (commits) => {
    const cache = new DecisionCache();
    let stored = storedFrom({ clusters: [], bindings: [] });
    for (const commit of commits) {
      const desired = { repository: repositoryOf(objectsOf(commit, 'shop')) };
      // Twice, so that the second finds everything cached.
      for (const copies of [undefined, new Map()]) {
        const decision = decide(desired, { stored, copies }, START, cache);
        expect(decide(structuredClone(desired), structuredClone({ stored, copies }), START)).toEqual(
          structuredClone(decision),
        );
        stored = settled(decision);
      }
    }
  });
  fc.assert(property, { seed: 12, numRuns: 10 });
});
