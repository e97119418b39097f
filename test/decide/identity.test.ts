import { describe, expect, test } from 'vitest';
import { decide } from '../../src/decide/decide.ts';
import { settled, storedFrom } from '../../src/preview/settled.ts';
import { cluster, objectsIn, on, weighted } from '../e2e/objects.ts';
import { repositoryOf, rig } from '../reconcile/rig.ts';
import { START } from '../support/clock.ts';

const { deployment, policy } = objectsIn('shop');
const web = deployment('web', 5);
const at = (name, host) =>
  cluster(name, { apiEndpoint: `https://${host}.example.com`, secretRef: { namespace: 'n', name: host } });
const sharesIn = ({ changes }) =>
  changes.bindings[0].works.map(({ verb, cluster: name, replicas }) => `${verb} ${name} ${replicas}`);

describe('a cluster is known by its UID', () => {
  const pass = (stored, names, ids, placement = weighted()) =>
    decide(
      { repository: repositoryOf([...names.map((name) => cluster(name)), web, policy('web', web, placement)]) },
      { stored, clusterIds: ids && new Map(Object.entries(ids)) },
      START,
    );
  const first = pass(storedFrom({ clusters: [], bindings: [] }), ['ash', 'birch'], { ash: 'a', birch: 'b' });

  test('a rename, a second one and the way back keep every share', () => {
    const [ash, birch] = first.changes.bindings[0].works.map(({ replicas }) => replicas);
    let stored = settled(first);
    for (const name of ['oak', 'yew', 'ash']) {
      const decision = pass(stored, [name, 'birch'], { [name]: 'a' });
      expect(sharesIn(decision).sort()).toEqual([`apply ${name} ${ash}`, `apply birch ${birch}`].sort());
      expect(decision.problems).toEqual([]);
      stored = settled(decision);
    }
  });

  test('a pause follows the new name', () => {
    const stored = { ...settled(first), pauses: [{ cluster: 'ash', by: 'someone', since: '' }] };
    expect(pass(stored, ['oak', 'birch'], { oak: 'a' }).pausedClusters).toEqual(['oak']);
  });

  test('another server under a new name is a move', () => {
    expect(pass(settled(first), ['oak', 'birch'], { oak: 'c' }).changes.removals).toMatchObject([{ cluster: 'ash' }]);
  });

  test('a preview, which has no probe, says how to let it know', () => {
    expect(pass(settled(first), ['oak', 'birch']).problems).toMatchObject([
      { message: expect.stringContaining('give it spec.id: a') },
    ]);
  });

  test('a second name is an error, gets nothing, and takes nothing from the first', () => {
    const decision = pass(
      settled(first),
      ['ash', 'aaa', 'birch'],
      { aaa: 'a' },
      { ...on('aaa', 'birch'), ...weighted() },
    );
    expect(decision.problems).toContainEqual(
      expect.objectContaining({ severity: 'error', message: expect.stringContaining('aaa is the same server as ash') }),
    );
    expect(decision.changes.bindings[0].works.map(({ verb, cluster: name }) => `${verb} ${name}`)).toEqual([
      'keep ash',
      'apply birch',
    ]);
  });
});

describe.each(['direct', 'git', 'karmada'])('with only its address to go by, %s', (mode) => {
  const fleet = (...clusters) => [...clusters, web, policy('web', web, weighted())];
  const placed = ({ memory }) => memory.bindings.values()[0].spec.clusters.map(({ name }) => name);

  test(mode === 'karmada' ? 'refuses a rename by name' : 'follows a rename', async () => {
    const made = rig({ mode });
    await made.push(fleet(at('ash', 'one')));
    const { problems, preview } = await made.merge(fleet(at('oak', 'one')));
    const errors = (list) => list.filter(({ severity }) => severity === 'error').map(({ message }) => message);
    const expected = mode === 'karmada' ? [expect.stringContaining('Karmada cannot rename a cluster')] : [];
    expect([errors(problems), errors(preview.problems), preview.removals]).toEqual([expected, expected, []]);
    expect(placed(made)).toEqual([mode === 'karmada' ? 'ash' : 'oak']);
    expect(made.writes.filter((write) => !write.startsWith('apply'))).toEqual([]);
  });

  test('does not take two clusters behind one gateway for one', async () => {
    const behind = (name) => cluster(name, { apiEndpoint: 'https://gateway.example.com' });
    const made = rig({ mode });
    await made.push(fleet(behind('ash'), behind('birch')));
    const { problems, preview } = await made.merge(fleet(behind('birch')));
    expect([problems, preview.removals.map(({ cluster: name }) => name)]).toEqual([[], ['ash']]);
  });

  test('refuses a second name', async () => {
    const made = rig({ mode });
    await made.push(fleet(at('ash', 'one')));
    const { problems, preview } = await made.merge(fleet(at('ash', 'one'), at('aaa', 'one')));
    for (const list of [problems, preview.problems]) expect(list[0].message).toContain('aaa is the same server as ash');
    expect(placed(made)).toEqual(['ash']);
  });
});
