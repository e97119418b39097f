import fc from 'fast-check';
import { expect } from 'vitest';
import { keyOf } from '../../src/api/object.ts';
import { cluster, objectsIn, on, weighted } from '../e2e/objects.ts';

/** Histories of a fleet: clusters come and go, apps are added, scaled and dropped, and a hold may be approved. */
export function histories(names, length) {
  const some = fc.subarray(names, { minLength: 1 });
  const app = fc.record({ replicas: fc.integer({ min: 1, max: 7 }), image: fc.constantFrom('app:1', 'app:2') });
  const commit = fc.record({
    clusters: fc.oneof(fc.constant(names), some),
    targets: some,
    divided: fc.boolean(),
    apps: fc.array(app, { minLength: 1, maxLength: 8, size: 'max' }),
    maps: fc.integer({ min: 0, max: 12 }),
    approves: fc.boolean(),
  });
  return fc.array(commit, { minLength: length, maxLength: length });
}

export function objectsOf({ clusters, targets, divided, apps, maps }, namespace) {
  const { deployment, configMap, policy } = objectsIn(namespace);
  return [
    ...clusters.map((name) => cluster(name)),
    ...apps.map(({ replicas, image }, index) => deployment(`app-${index}`, replicas, { image })),
    ...Array.from({ length: maps }, (_, index) => configMap(`map-${index}`)),
    policy('all', [deployment('x'), configMap('x')], { ...on(...targets), ...(divided && weighted()) }),
  ];
}

const sharesOf = (targets = []) =>
  targets
    .map(({ name, replicas }) => `${name} ${replicas ?? 0}`)
    .sort()
    .join();
const placementsOf = ({ bindings }) =>
  new Map(bindings.map(({ spec }) => [keyOf(spec.resource), sharesOf(spec.clusters)]));
const copiesOf = ({ bindings }) =>
  bindings.flatMap(({ spec: { resource, clusters = [], gracefulEvictionTasks = [] } }) =>
    [...clusters.map(({ name }) => name), ...gracefulEvictionTasks.map(({ fromCluster }) => fromCluster)].map(
      (name) => `${name} ${keyOf(resource)}`,
    ),
  );

/** Asserts that a daemon which has come to rest did what the preview said. `before` and `after` are its live state. */
export function expectForetold(preview, { before, after, holds, mode }) {
  const idsOf = (list) => list.map(({ id, items }) => `${id} ${items.toSorted()}`).sort();
  expect(idsOf(holds)).toEqual(idsOf(preview.holds));

  // Karmada's binding stays as it was while any part of it is held.
  const isHeld = (key) => holds.some(({ items }) => items.some((item) => item.includes(`/${key.split('/')[1]} on `)));
  const [was, is] = [placementsOf(before), placementsOf(after)];
  const foretold = new Map(preview.changes.map(({ resource, after: targets }) => [keyOf(resource), sharesOf(targets)]));
  const keys = [...new Set([...was.keys(), ...is.keys(), ...foretold.keys()])];
  const compared = keys.filter((key) => !(mode === 'karmada' && isHeld(key)));
  // What was held at the base is placed nowhere on either side, so it shows only as a removal.
  const goes = (key, share) =>
    preview.removals.some(
      ({ held, cluster: name, resource }) => !held && keyOf(resource) === key && share.startsWith(`${name} `),
    );
  const expected = (key) =>
    foretold.get(key) ??
    (was.get(key) ?? '')
      .split(',')
      .filter((share) => !goes(key, share))
      .join();
  expect(compared.map((key) => `${key}: ${is.get(key) ?? ''}`)).toEqual(
    compared.map((key) => `${key}: ${expected(key)}`),
  );

  const left = new Set(copiesOf(after));
  const idOf = ({ cluster: name, resource }) => `${name} ${keyOf(resource)}`;
  const gone = copiesOf(before).filter((id) => !left.has(id));
  expect(gone.filter((id) => !preview.removals.some((removal) => !removal.held && idOf(removal) === id))).toEqual([]);
  expect(
    preview.removals
      .filter(({ held }) => held)
      .map(idOf)
      .filter((id) => !left.has(id)),
  ).toEqual([]);
}
