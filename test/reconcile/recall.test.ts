import { expect, test } from 'vitest';
import { FORMAT, FORMAT_ANNOTATION, PLACED_AT_ANNOTATION } from '../../src/api/stored.ts';
import { bareBinding } from '../../src/decide/found.ts';
import { Recall } from '../../src/reconcile/recall.ts';

function placedIn(year, clusters = [{ name: 'ash' }], format = FORMAT) {
  const bare = bareBinding({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web' }, undefined);
  const annotations = { [PLACED_AT_ANNOTATION]: `${year}-01-01T00:00:00Z`, [FORMAT_ANNOTATION]: String(format) };
  return { ...bare, metadata: { ...bare.metadata, annotations }, spec: { ...bare.spec, clusters } };
}

test('a binding that someone deletes is recalled until it is back, and not after Berth has deleted that one', () => {
  const [recall, first, emptied] = [new Recall(), placedIn(2030), placedIn(2031, [])];
  recall.saw(undefined, first);
  expect(recall.all()).toEqual([first]);
  recall.saw(emptied, undefined);
  recall.saw(undefined, emptied);
  expect(recall.all()).toEqual([]);
});

test('neither an older binding nor an unreadable one takes the place of what is recalled', () => {
  const newest = placedIn(2031);
  const recall = new Recall([newest]);
  for (const other of [placedIn(2030), placedIn(2032, undefined, 99)]) {
    recall.saw(other, undefined);
    recall.saw(undefined, other);
    expect(recall.all()).toEqual([newest]);
  }
});
